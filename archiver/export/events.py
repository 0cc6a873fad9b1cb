"""Selects the events to be exported, and writes them as an event export or as portable segments."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zstandard
from msgspec.structs import replace

from archiver.errors import HistoryDiscontinuity, NotFound
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import identity_of
from archiver.format.export import encode_export
from archiver.format.packing import cut, pack
from archiver.format.segment import Record, attachments_in
from archiver.history.sources.source import WholeSource
from archiver.reader.archive import Archive
from archiver.runtime.files import whole_file, whole_folder
from archiver.runtime.progress import Progress


def superseded_lineage(archive: Archive, lineage: str) -> Archive:
    for candidate in archive.lineages():
        if candidate.identity.history_lineage == lineage:
            return candidate
        if (earlier := candidate.snapshot.supersedes) and not earlier.snapshot:
            raise NotFound(
                f"{archive.store.location} has no lineage {lineage}. A takedown purged lineage "
                f"{earlier.history_lineage} and all before it."
            )
    raise NotFound(
        f"{archive.store.location} has no superseded lineage {lineage}. `archiver status` names the last one."
    )


class ExportRange:
    """The events above `after` and up to `at`. Iterating over them sets `record_count`."""

    def __init__(self, source: WholeSource, after: int, at: int | None, progress: Progress) -> None:
        self.at = source.at if at is None else at
        for name, value in (("--after", after), ("--at", self.at)):
            if value > source.at:
                raise HistoryDiscontinuity(f"{source.name} ends at sequence {source.at}, behind {name} {value}.")
        # The header names the last event up to `after`, because an archive never ends in a gap.
        self.header = replace(source.header, after=source.last_sequence(after), removals=source.header.removals or None)
        self.identity = identity_of(self.header)
        self.corpus_id, self.history_lineage = self.identity.corpus_id, self.identity.history_lineage
        self.record_count = 0
        self.source = source
        self._progress = progress

    def __iter__(self) -> Iterator[Record]:
        for record in self.source.records(self.header.after):
            if record.event.sequence > self.at:
                return
            self.record_count += 1
            if self.record_count % 1024 == 0:
                self._progress.step("exporting events", self.record_count)
            yield record

    def lines(self) -> Iterator[bytes]:
        """Gives the event export."""
        return encode_export(self.header, self, self.source.attachment)

    def saving_attachments(self, folder: Path) -> Iterator[Record]:
        """Gives the records, and on the way writes their attachments to `attachments/` in the folder."""
        for record in self:
            for attachment in attachments_in([record]):
                path = folder / "attachments" / f"{attachment.sha256}.{attachment.suffix}"
                if not path.exists():
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(self.source.attachment(attachment))
            yield record


def write_file(chunks: Iterable[bytes], path: Path) -> None:
    """The file is compressed as its suffix says."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(whole_file(path))
        if path.suffix == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        elif path.suffix == ".zst":
            file = stack.enter_context(zstandard.ZstdCompressor(write_checksum=True).stream_writer(file))
        for chunk in chunks:
            file.write(chunk)


def write_segments(selection: ExportRange, directory: Path) -> int:
    """Each segment can be copied and checked alone, together with its sidecar file."""
    count = 0
    with whole_folder(directory) as folder:
        for piece in cut(selection.saving_attachments(folder)):
            manifest, segment, provenance = pack(selection.identity, piece.records)
            name = f"{manifest.sha256}.v4"
            (folder / name).write_bytes(segment)
            (folder / (name + keys.SIDECAR_SUFFIX)).write_bytes(encode(manifest))
            if provenance:
                (folder / (name + keys.SIDECAR_PROVENANCE_SUFFIX)).write_bytes(provenance)
            count += 1
    return count
