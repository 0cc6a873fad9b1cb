"""The options and the report that `publish` and `mirror` share."""

from dataclasses import fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from archiver.cli.cluster_option import cluster_option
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


def _descriptions(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in value for value in values):
        raise click.BadParameter("Give the channel too, as in 'dev=Where we discuss patches.'")
    return dict(value.split("=", 1) for value in values)


def _addresses(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    return dict(value.split("=", 1) if "=" in value else ["", value] for value in values)


_options = option_group(
    click.option("--no-site", is_flag=True, help="Write the archive only, and no pages."),
    click.option("--title", help="The site's title. Remembered at DEST; '' drops it."),
    click.option("--base-url", metavar="URL", help="The site's public address. Remembered; '' drops it."),
    click.option("--theme", metavar="DIR", help="Templates and CSS that override ours. Remembered; '' drops it."),
    click.option("--introduction", metavar="FILE", help="Markdown for the home page. Remembered; '' drops it."),
    click.option("--contact", metavar="TEXT", help="Markdown on how to ask for a removal. Remembered; '' drops it."),
    click.option(
        "--channel-description", "channel_descriptions", metavar="CHANNEL=TEXT", multiple=True, callback=_descriptions,
        help="Markdown for a channel's page. Repeatable and remembered; CHANNEL= drops it.",
    ),
    click.option(
        "--posting-address", "posting_addresses", metavar="[LIST=]ADDRESS", multiple=True, callback=_addresses,
        help="Give each mail of the list, or of all lists, a Reply link. Repeatable and remembered; LIST= drops it.",
    ),
    click.option(
        "--author-pages/--no-author-pages", default=None,
        help="Write a page for each author of several messages. On at first; remembered.",
    ),
    click.option(
        "--old-url-pages/--no-old-url-pages", default=None,
        help="Write a forwarding page at each old path. Off at first; remembered.",
    ),
    click.option(
        "--old-url-folder", "old_url_folders", metavar="PATH", multiple=True,
        callback=lambda context, parameter, folders: folders or None,
        help="A folder of DEST for those pages, such as pipermail/. Repeatable and remembered; '' drops it.",
    ),
    click.option("--rebuild-site", is_flag=True, help="Render every page again, and mend those that differ."),
    single_writer_option,
    wait_option,
    jobs_option,
    cluster_option,
)  # fmt: skip


def destination_options(command: Command) -> Command:
    """Give the command `single_writer`, `wait`, `jobs` and `cluster`, and the rest as a `SiteOptions` named `site`."""

    @wraps(command)
    def with_site(no_site: bool, rebuild_site: bool, **given: Any) -> None:
        from archiver.publish.destination.settings import SiteOptions

        if no_site and rebuild_site:
            raise click.UsageError("--no-site and --rebuild-site contradict each other.")
        settings = {field.name: given.pop(field.name) for field in fields(SiteOptions) if field.name in given}
        command(site=SiteOptions(enabled=not no_site, rebuild=rebuild_site, **settings), **given)

    return _options(with_site)


def tally_text(tally: "Tally") -> str:
    mended = f"Mended {counted(len(tally.mended), 'object')}. " if tally.mended else ""
    if not tally.files_written and not tally.files_deleted:
        return mended.strip() or "No file changed."
    deleted = f" and deleted {tally.files_deleted:,}" if tally.files_deleted else ""
    return f"{mended}Wrote {counted(tally.files_written, 'file')} ({size(tally.bytes_written)}){deleted}."
