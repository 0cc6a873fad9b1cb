import os
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from archiver.cli.import_report import section
from archiver.cli.options import jobs_option, yes_option
from archiver.cli.output import ask, counted, one_line, report, terminal_progress

if TYPE_CHECKING:
    from archiver.sync.init import Initialised, SurveyedSource


@click.command("init")
@click.argument("places", metavar="[PATH]...", nargs=-1)
@click.option("--destination", metavar="DEST", help="A directory or s3://bucket/prefix.  [default: public]")
@click.option("--corpus", metavar="FILE", help="Keep a corpus file.  [default: the archive is the only copy]")
@click.option("--title", help="The site's title.")
@click.option("--base-url", metavar="URL", help="The site's public address.")
@click.option("--github", is_flag=True, help="Also write a workflow that runs sync on GitHub Actions.")
@yes_option
@jobs_option
def command(yes: bool, as_json: bool, **options: Any) -> None:
    """Look at the sources, and write archiver.toml and a key.

    Each PATH is what `import` takes. At a terminal, this asks which channels to publish. It publishes nothing.
    """
    from archiver.sync.init import InitRequest, init

    with terminal_progress() as progress:

        def decline(source: "SurveyedSource") -> list[str]:
            if yes or as_json or not source.channels or not (sys.stdin and sys.stdin.isatty()):
                return []
            if ask(progress, "\n".join([*map(one_line, _found_lines(source)), "Publish all of these channels?"])):
                return []
            names = dict.fromkeys(channel.name for channel in source.channels)
            return [name for name in names if not ask(progress, one_line(f"Publish {name}?"))]

        done = init(InitRequest(**options), decline, progress)
    channels = [
        {"source": source.place, "channel": name, "messages": messages}
        for source in done.found
        for name, messages, _ in source.channels
    ]
    result = {"config": str(done.config.path), "files": done.files, "verifier_key": done.verifier_key}
    lines = [*(line for source in done.found for line in (*_found_lines(source), "")), *_outcome(done)]
    lines += _github_steps(done) if options["github"] else ()
    report(as_json, {**result, "channels": channels}, "\n".join(map(one_line, lines)))


def _found_lines(source: "SurveyedSource") -> Iterator[str]:
    from archiver.sync.options import in_terms_of_the_file

    if not source.report.read:
        yield f"{source.place} will be read by `archiver sync`."
        return
    yield f"{source.place} has {counted(len(source.channels), 'public channel')}:"
    for name, messages, _ in source.channels:
        yield f"  {messages:>7,}  {name}" + " (not to be published)" * (name in source.declined)
    # The look at a source holds back its chat, which is therefore among the exclusions.
    left_out = [item for item in source.report.exclusions.most_common() if not item[0].endswith("not named yet")]
    lines = [f"{count:>7,}  {in_terms_of_the_file(reason)}" for reason, count in left_out]
    yield from section("It also has these, which stay out", lines)


def _outcome(done: "Initialised") -> Iterator[str]:
    yield f"Wrote {', '.join(done.files)}."
    if done.verifier_key:
        yield f"Keep {done.config.tables.key_file} secret, and keep a copy. Its verifier key, which is public, is:"
        yield f"  {done.verifier_key}"
        yield ""
        yield f"Check the {'channels' if done.found else 'settings, and add the sources,'} in {done.config.path}. Then:"
        yield "  archiver sync --dry-run    # shows what would become public"
        yield from ["  archiver sync              # publishes it"] * (not any("/" in name for name in done.files))


def _github_steps(done: "Initialised") -> Iterator[str]:
    from archiver.sync.github import BRANCH_SCRIPT, SOURCES_ASSET
    from archiver.sync.init import local_paths, password_variables

    is_pages, paths = BRANCH_SCRIPT in done.files, local_paths(done.config)
    secrets = [*password_variables(done.config), *(() if is_pages else ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))]
    yield from ("", "To run it on GitHub:")
    yield "  pip wheel --no-deps PATH/TO/ARCHIVER    # then commit and push this folder, with that wheel"
    yield f"  gh secret set ARCHIVER_KEY < {shlex.quote(done.config.tables.key_file or 'KEY_FILE')}"
    yield from (f"  gh secret set {name}" for name in secrets)
    if paths:
        yield f"  tar -czf {SOURCES_ASSET} -- {shlex.join(paths)}"
        yield f"  gh release create sources --draft --notes 'Never publish this draft.' {SOURCES_ASSET}"
        yield "Never commit the sources: they hold private text, and git would keep what is taken down."
    if is_pages and os.path.isdir(folder := done.config.destination):
        yield f"To continue the archive that is here, push it first: sh {BRANCH_SCRIPT} push {folder}"
    if is_pages:
        yield "In the repository's settings, under Pages, choose GitHub Actions as the source."
