"""The options and the report that `publish` and `mirror` share."""

from functools import wraps
from typing import TYPE_CHECKING

import click

from archiver.cli.options import Command, jobs_option, option_group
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

_options = option_group(
    click.option("--no-site", is_flag=True, help="Write the archive only, and no pages."),
    click.option("--title", help="The site's title. Remembered at DEST; '' drops it."),
    click.option("--base-url", metavar="URL", help="The site's public address. Remembered; '' drops it."),
    click.option("--theme", metavar="DIR", help="Templates and CSS that override ours. Remembered; '' drops it."),
    click.option("--rebuild-site", is_flag=True, help="Render every page again, and mend those that differ."),
    single_writer_option,
    wait_option,
    jobs_option,
)


def destination_options(command: Command) -> Command:
    """Give the command `single_writer`, `wait` and `jobs`, and the other options as one `SiteOptions` named `site`."""

    @wraps(command)
    def with_site(
        no_site: bool, rebuild_site: bool, title: str | None, base_url: str | None, theme: str | None, **others: object
    ) -> None:
        from archiver.publish.destination.settings import SiteOptions

        if no_site and rebuild_site:
            raise click.UsageError("--no-site and --rebuild-site contradict each other.")
        site = SiteOptions(enabled=not no_site, rebuild=rebuild_site, title=title, base_url=base_url, theme=theme)
        command(site=site, **others)

    return _options(with_site)


def tally_text(tally: "Tally") -> str:
    mended = f"Mended {counted(len(tally.mended), 'object')}. " if tally.mended else ""
    if not tally.files_written and not tally.files_deleted:
        return mended.strip() or "No file changed."
    deleted = f" and deleted {tally.files_deleted:,}" if tally.files_deleted else ""
    return f"{mended}Wrote {counted(tally.files_written, 'file')} ({size(tally.bytes_written)}){deleted}."
