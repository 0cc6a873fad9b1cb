from dataclasses import replace
from typing import TYPE_CHECKING

import click

from archiver.cli.import_report import import_lines, report_fields
from archiver.cli.output import one_line, report, terminal_progress
from archiver.cli.source_options import mail_server_statuses, source_options

if TYPE_CHECKING:
    from archiver.importers.reading import Sources


@click.command("import")
@source_options
@click.option("--reread", is_flag=True, help="Also read what is unchanged since an earlier run.")
def command(corpus: str, sources: "Sources", dry_run: bool, reread: bool, as_json: bool) -> None:
    """Add mail or chat archives to a corpus.

    CORPUS is made if absent. Each PATH is a file, folder, zip or tar of mbox, pipermail, Maildir or .eml mail,
    a Slack export, zulip-archive JSON, DiscordChatExporter JSON or messages in JSON Lines. It may also be - for
    standard input, imaps://USER@HOST/MAILBOX, or the URL of a pipermail or HyperKitty archive.
    Importing again reads only what has changed, and adds only what is new.
    """
    from archiver.importers.job import import_sources
    from archiver.importers.sources import STANDARD_INPUT

    with mail_server_statuses(STANDARD_INPUT in sources.paths), terminal_progress() as progress:
        done = import_sources(corpus, replace(sources, reread=reread), dry_run, progress)
    result = {
        "corpus_id": done.identity and done.identity.corpus_id,
        "history_lineage": done.identity and done.identity.history_lineage,
        "at": done.at,
        "record_count": done.record_count,
        "dry_run": dry_run,
        **report_fields(done.report, dry_run),
    }
    report(as_json, result, "\n".join(map(one_line, import_lines(done.report, corpus, dry_run))))
