import json
import sys
from contextlib import closing
from pathlib import Path

import click

from archiver.cli.options import POSITION, UUID, identity_options
from archiver.cli.output import counted, report_at, terminal_progress
from archiver.errors import InvalidInput

_PATH = click.Path(path_type=Path)


@click.command("export")
@click.argument("location", metavar="FROM")
@click.option("--after", type=POSITION, default=0, metavar="N", help="Only events above this sequence.")
@click.option("--at", type=POSITION, metavar="N", help="Only events up to this sequence.")
@click.option(
    "--output", type=_PATH, metavar="FILE", help="Write the event export to this new file: plain, .gz or .zst."
)
@click.option("--state", type=_PATH, metavar="DIR", help="Write conversations, messages and standing relationships.")
@click.option("--segments", type=_PATH, metavar="DIR", help="Write portable segments with their sidecars.")
@click.option("--superseded", type=UUID, metavar="LINEAGE", help="Export this lineage, which the archive replaced.")
@identity_options
def command(
    location: str, after: int, at: int | None, output: Path | None, state: Path | None, segments: Path | None,
    superseded: str | None, corpus_id: str | None, lineage: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Get the events out, as an event export on standard output.

    FROM is an archive (a directory, s3://bucket/prefix or a URL) or a corpus file.
    """
    from archiver.export.events import ExportRange, superseded_lineage, write_events, write_segments
    from archiver.export.state import write_state
    from archiver.format.export import encode_export
    from archiver.history.sources.archive import ArchiveSource
    from archiver.history.sources.locate import open_whole_source

    targets = [target for target in (output, state, segments) if target]
    if len(targets) > 1:
        raise click.UsageError("Give only one of --output, --state and --segments.")
    if as_json and not targets:
        raise click.UsageError("The events fill standard output, so --json needs --output, --state or --segments.")
    if after and (state or (at is not None and at < after)):
        raise click.UsageError("--after cannot go with --state, which starts at the beginning, nor lie above --at.")
    if output and output.exists():
        raise InvalidInput(f"{output} exists. Name a new file.")

    source = open_whole_source(location, corpus_id, lineage)
    with closing(source), terminal_progress() as progress:
        if superseded:
            if not isinstance(source, ArchiveSource):
                raise InvalidInput(f"{location} is a corpus, which holds one lineage. Give the archive.")
            source = ArchiveSource(superseded_lineage(source.archive, superseded))
        selection = ExportRange(source, after, at, progress)
        details: dict[str, object] = {}
        if state:
            details = write_state(selection, state)
        elif segments:
            details = {"segments": write_segments(selection, segments)}
        elif output:
            write_events(selection, output)
        else:
            lines = encode_export(selection.header, selection)
            sys.stdout.buffer.writelines(map(_escaped, lines) if sys.stdout.isatty() else lines)
            return
    report_at(as_json, selection, details, f"Exported {counted(selection.record_count, 'event')} to {targets[0]}.")


def _escaped(line: bytes) -> bytes:
    """Write the same JSON in ASCII, so that no character in it can control a terminal."""
    return json.dumps(json.loads(line), separators=(",", ":")).encode() + b"\n"
