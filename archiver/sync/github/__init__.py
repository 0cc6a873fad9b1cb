"""Makes the files with which GitHub Actions runs `sync` on a schedule."""

import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

WORKFLOW = ".github/workflows/archiver.yml"
BRANCH_SCRIPT = ".github/archive-branch.sh"
SOURCES_ASSET = "sources.tar.gz"


def workflow_files(folder: str | None, paths: Sequence[str], passwords: Sequence[str]) -> dict[str, str]:
    """Returns the text of each file.

    `folder` is the destination that GitHub Pages serves, or None for a bucket. `paths` are the sources that are files
    or folders, and `passwords` the environment variables that the others need.
    """
    # GitHub's expressions and the shell use the braces that Jinja does by default.
    templates = Environment(
        loader=PackageLoader(__name__, "."), undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True,
        variable_start_string="<<", variable_end_string=">>", comment_start_string="<#", comment_end_string="#>",
    )  # fmt: skip
    workflow = templates.get_template("workflow.yml.jinja").render(
        folder=folder,
        script=BRANCH_SCRIPT,
        asset=SOURCES_ASSET,
        is_missing=" || ".join(f"[ ! -e {shlex.quote(path)} ]" for path in paths),
        passwords=passwords,
        minute=1 + secrets.randbelow(59),  # GitHub delays or drops the runs that crowd the start of an hour.
    )
    script = Path(__file__).with_name("archive-branch.sh").read_text()
    return {WORKFLOW: workflow} | ({BRANCH_SCRIPT: script} if folder else {})
