"""Spares a run with an empty cache from downloading its archive more than once, and from using only one core.

Such a run needs every event twice: for its temporary corpus, and for the index from which the pages are planned.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from archiver.errors import ArchiverError
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import Snapshot, Span
from archiver.reader.archive import Archive
from archiver.reader.index.cache import open_cache
from archiver.reader.index.segments import LocalSegments
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.runtime.workers import local_workers
from archiver.storage.directory import DirectoryStore

WORTH_A_WORKER = 10_000
"""For fewer events than this, starting a process takes longer than it saves."""


def on_disk(archive: Archive, folder: Path, progress: Progress) -> Archive:
    """Returns the archive's events on this machine. They are downloaded into `folder` unless they are here already."""
    if archive.store.disk:
        return archive

    def keep(key: str, data: bytes) -> None:
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(data)

    def download(span: Span) -> int:
        manifest = archive.manifest(span)
        keep(keys.manifest(span.sha256), encode(manifest))
        keep(keys.segment(manifest.sha256), archive.segment(manifest))
        if manifest.provenance:
            keep(keys.provenance(manifest.provenance.sha256), archive.provenance(manifest))
        return span.last_sequence

    for span in archive.snapshot.catalogs:
        keep(keys.catalog(span.sha256), encode(archive.catalog(span)))
    for sequence in in_threads(download, archive.spans(), min(archive.store.concurrency, 8)):
        progress.step("downloading the archive, at sequence", sequence, archive.snapshot.at)
    return Archive(DirectoryStore(folder), archive.snapshot)


class IndexJob(NamedTuple):
    """Brings the cache of a destination up to its head, from events that are on this machine."""

    folder: str
    snapshot: Snapshot
    destination_address: str
    for_site: bool

    def run(self) -> None:
        archive = Archive(DirectoryStore(Path(self.folder)), self.snapshot)
        # Publishing does whatever is left undone here, and reports any error that is still there.
        with suppress(ArchiverError), open_cache(self.snapshot, self.destination_address, 0, self.folder) as cache:
            index = cache.index()
            index.follow(archive)
            if self.for_site:
                from archiver.render.updating import update_tables

                update_tables(index.connection, LocalSegments(archive, index, cache.scratch))

    def run_in_worker(self) -> None:
        with suppress(ArchiverError), local_workers(2) as workers:
            workers.start(IndexJob.run, self)()
