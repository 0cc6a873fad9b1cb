"""Provides checked segments as local files, for reading single messages and for worker processes."""

from collections.abc import Iterable
from pathlib import Path

from archiver.format import keys
from archiver.format.documents import Blob, Span
from archiver.reader.archive import Archive, fetch_blob
from archiver.reader.index.tables import Index
from archiver.runtime.parallel import in_threads


class LocalSegments:
    """Finds a segment in the run's scratch folder or the archive's own directory, or fetches it into the former."""

    def __init__(self, archive: Archive, index: Index, scratch: Path) -> None:
        self._archive = archive
        self._index = index
        self.scratch = scratch
        self._paths: dict[int, str] = {}

    def paths(self, ordinals: Iterable[int]) -> dict[int, str]:
        """Return a path for each segment, valid until the run ends. Missing segments are fetched in parallel."""
        wanted = set(ordinals)
        rows = [self._row(ordinal) for ordinal in sorted(wanted - self._paths.keys())]
        self._paths.update(in_threads(self._obtain, rows, min(len(rows), max(2, self._archive.store.concurrency // 2))))
        return {ordinal: self._paths[ordinal] for ordinal in wanted}

    def _row(self, ordinal: int) -> tuple[int, Blob, Span]:
        row = self._index.connection.execute(
            "SELECT sha256, byte_count, manifest_sha256, manifest_byte_count, first_sequence, last_sequence,"
            " record_count FROM segments WHERE ordinal = ?",
            (ordinal,),
        ).fetchone()
        span = Span(sha256=row[2], byte_count=row[3], first_sequence=row[4], last_sequence=row[5], record_count=row[6])
        return ordinal, Blob(sha256=row[0], byte_count=row[1]), span

    def _obtain(self, row: tuple[int, Blob, Span]) -> tuple[int, str]:
        ordinal, blob, span = row
        archive, key = self._archive, keys.segment(blob.sha256)
        if not (path := self.scratch / key).exists():
            if archive.store.disk and span != archive.snapshot.open:
                fetch_blob(archive.store, key, blob)  # This checks the file, which is then read where it lies.
                return ordinal, archive.store.disk.path(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.segment(archive.manifest(span)))
        return ordinal, str(path)
