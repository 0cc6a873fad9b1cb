import json
import sys
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from archiver.cli.options import POSITION, UUID, identity_options
from archiver.cli.output import counted, printable, report_at, terminal_progress
from archiver.errors import InvalidInput

_PATH = click.Path(path_type=Path)
_DAY = click.DateTime(["%Y-%m-%d"])


@click.command("export")
@click.argument("location", metavar="FROM")
@click.option("--after", type=POSITION, default=0, metavar="N", help="Only events above this sequence.")
@click.option("--at", type=POSITION, metavar="N", help="Only events up to this sequence.")
@click.option(
    "--output", type=_PATH, metavar="FILE", help="Write the event export or mbox to this new file: plain, .gz or .zst."
)
@click.option("--state", type=_PATH, metavar="DIR", help="Write conversations, messages and standing relationships.")
@click.option("--base-url", metavar="URL", help="With --state, the site's address for the `url` column.")
@click.option("--segments", type=_PATH, metavar="DIR", help="Write portable segments with their sidecars.")
@click.option("--mbox", is_flag=True, help="Write the messages as mail, with their attachments, in one mboxrd file.")
@click.option(
    "--channel", "channels", multiple=True, metavar="NAME", help="With --mbox, only this channel. Repeatable."
)
@click.option(
    "--conversation", "conversations", multiple=True, metavar="ID",
    help="With --mbox, only this conversation, by its id, its address or the Message-ID of a mail in it. Repeatable.",
)  # fmt: skip
@click.option("--since", type=_DAY, metavar="DAY", help="With --mbox, only from this day on, as YYYY-MM-DD in UTC.")
@click.option("--until", type=_DAY, metavar="DAY", help="With --mbox, only up to the end of this day.")
@click.option("--superseded", type=UUID, metavar="LINEAGE", help="Export this lineage, which the archive replaced.")
@identity_options
def command(
    location: str, after: int, at: int | None, output: Path | None, state: Path | None, segments: Path | None,
    mbox: bool, channels: tuple[str, ...], conversations: tuple[str, ...], since: datetime | None,
    until: datetime | None, superseded: str | None, base_url: str | None, corpus_id: str | None, lineage: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Get the events out, as an event export or an mbox on standard output.

    FROM is an archive (a directory, s3://bucket/prefix or a URL) or a corpus file.
    """
    from archiver.export.events import ExportRange, superseded_lineage, write_file, write_segments
    from archiver.export.mbox import MailSelection, Mbox
    from archiver.export.state import write_state
    from archiver.history.references import conversation_id_in
    from archiver.history.sources.archive import ArchiveSource
    from archiver.history.sources.locate import open_whole_source

    targets = [target for target in (output, state, segments) if target]
    if len(targets) > 1:
        raise click.UsageError("Give only one of --output, --state and --segments.")
    if as_json and not targets:
        raise click.UsageError("The export fills standard output, so --json needs --output, --state or --segments.")
    if after and (state or (at is not None and at < after)):
        raise click.UsageError("--after cannot go with --state, which starts at the beginning, nor lie above --at.")
    if base_url is not None and not state:
        raise click.UsageError("--base-url fills a column of the state export, so it needs --state.")
    wanted = MailSelection(channels, conversations, since and since.date(), until and until.date())
    if mbox and (state or segments):
        raise click.UsageError("--mbox writes one file. Name it with --output, or take it from standard output.")
    if not mbox and wanted != MailSelection():
        raise click.UsageError("--channel, --conversation, --since and --until select mail, so they need --mbox.")
    if since and until and since > until:
        raise click.UsageError("--since lies after --until, so nothing would be exported.")
    if output and output.exists():
        raise InvalidInput(f"{output} exists. Name a new file.")

    source = open_whole_source(location, corpus_id, lineage)
    with closing(source), terminal_progress() as progress:
        if superseded:
            if not isinstance(source, ArchiveSource):
                raise InvalidInput(f"{location} is a corpus, which holds one lineage. Give the archive.")
            source = ArchiveSource(superseded_lineage(source.archive, superseded))
        wanted = replace(wanted, conversations=tuple(conversation_id_in(source, what) for what in conversations))
        selection = ExportRange(source, after, at, progress)
        mails = Mbox(selection, wanted)
        chunks = iter(mails) if mbox else selection.lines()
        details: dict[str, object] = {}
        if state:
            details = write_state(selection, state, base_url)
        elif segments:
            details = {"segments": write_segments(selection, segments)}
        elif output:
            write_file(chunks, output)
            details = {"messages": mails.message_count} if mbox else {}
        else:
            escaped = _escaped_mail if mbox else _escaped
            sys.stdout.buffer.writelines(map(escaped, chunks) if sys.stdout.isatty() else chunks)
            return
    amount = counted(mails.message_count, "message") if mbox else counted(selection.record_count, "event")
    report_at(as_json, selection, details, f"Exported {amount} to {targets[0]}.")


def _escaped_mail(chunk: bytes) -> bytes:
    return printable(chunk.decode()).encode()


def _escaped(line: bytes) -> bytes:
    """Write the same JSON in ASCII, so that no character in it can control a terminal."""
    return json.dumps(json.loads(line), separators=(",", ":")).encode() + b"\n"
