"""The options and the report that `publish` and `mirror` share."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from archiver.cli.options import jobs_option, json_option
from archiver.cli.output import counted, size

if TYPE_CHECKING:
    from archiver.publish.destination.transfer import Tally

single_writer_option = click.option(
    "--single-writer", is_flag=True, help="Promise that no other run writes to a bucket without conditional writes."
)
wait_option = click.option(
    "--wait", type=click.FloatRange(0), default=90, metavar="SECONDS", show_default=True,
    help="How long to wait for another run.",
)  # fmt: skip

_OPTIONS = (
    click.option("--no-site", is_flag=True, help="Write the archive only, and no pages."),
    click.option("--title", help="The site's title. Remembered at DEST; '' drops it."),
    click.option("--base-url", metavar="URL", help="The site's public address. Remembered; '' drops it."),
    click.option("--theme", metavar="DIR", help="Templates and CSS that override ours. Remembered; '' drops it."),
    click.option("--rebuild-site", is_flag=True, help="Render every page again, and mend those that differ."),
    single_writer_option,
    wait_option,
    jobs_option,
    json_option,
)


def destination_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_options(given: dict[str, Any]) -> dict[str, Any]:
    """The fields of `RunOptions`."""
    from archiver.publish.destination.settings import SiteOptions

    if given["no_site"] and given["rebuild_site"]:
        raise click.UsageError("--no-site and --rebuild-site contradict each other.")
    site = SiteOptions(
        enabled=not given["no_site"],
        rebuild=given["rebuild_site"],
        title=given["title"],
        base_url=given["base_url"],
        theme=given["theme"],
    )
    return {"site": site, "jobs": given["jobs"], "wait": given["wait"]}


def tally_fields(tally: "Tally") -> dict[str, Any]:
    return asdict(tally)


def tally_text(tally: "Tally") -> str:
    mended = f"Mended {counted(len(tally.mended), 'object')}. " if tally.mended else ""
    if not tally.files_written and not tally.files_deleted:
        return mended.strip() or "No file changed."
    deleted = f" and deleted {tally.files_deleted:,}" if tally.files_deleted else ""
    return f"{mended}Wrote {counted(tally.files_written, 'file')} ({size(tally.bytes_written)}){deleted}."
