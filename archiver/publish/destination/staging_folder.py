"""The folder in which objects wait until they are committed. Threads and worker processes may write to it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from archiver.format import keys
from archiver.format.canonical import digest, encode
from archiver.format.packing import Packed
from archiver.format.twin import encode_twin
from archiver.publish.destination.transfer import existing
from archiver.runtime.files import sync
from archiver.storage.directory import DirectoryStore, write_public
from archiver.storage.store import ReadStore

_WORTH_AN_EARLY_SYNC = 2**19


class StagingFolder(NamedTuple):
    path: Path
    destination: Path | None
    """The directory to which the objects will be moved. This is None if they will be uploaded, or only checked."""

    def write(self, key: str, data: bytes) -> bool:
        """Returns False, and writes nothing, if the destination's directory has the object already."""
        if self.destination and existing(DirectoryStore(self.destination), key, len(data)) == data:
            return False  # A new lineage has most of its segments in common with the old one.
        path = f"{self.path}/{key}"
        try:
            write_public(path, data)
            if self.destination and len(data) >= _WORTH_AN_EARLY_SYNC:
                sync(path)  # Syncing now lets the disk write while the next segment is packed.
        except OSError as error:
            error.filename = path
            raise
        return True


def packed_objects(packed: Packed) -> Iterator[tuple[str, bytes]]:
    """Yields the key and bytes of a newly packed segment, its twin, its provenance and its manifest."""
    manifest = packed.manifest
    yield keys.segment(manifest.sha256), packed.segment
    yield keys.twin(manifest.sha256), encode_twin(packed.segment)
    if manifest.provenance:
        yield keys.provenance(manifest.provenance.sha256), packed.provenance
    document = encode(manifest)
    yield keys.manifest(digest(document)), document


class StagedStore(ReadStore):
    """Reads a destination as it is with the objects in a staging folder, none of which is then downloaded."""

    def __init__(self, folder: Path, store: ReadStore) -> None:
        self.location, self.concurrency, self.is_remote = store.location, store.concurrency, store.is_remote
        self._staged, self._store = DirectoryStore(folder), store

    def get(self, key: str, limit: int) -> bytes | None:
        staged = self._staged.get(key, limit)
        return self._store.get(key, limit) if staged is None else staged
