"""Archive objects that wait in a folder, laid out as they will be in the store."""

from collections.abc import Iterator
from pathlib import Path

from archiver.format import keys
from archiver.publish.destination.transfer import Tally, existing, listing_of, send
from archiver.runtime.files import sync
from archiver.runtime.progress import Progress
from archiver.storage.directory import write_public
from archiver.storage.store import Store

# What is referred to goes before what refers to it.
_ORDER = (("segments", "provenance", "removals"), ("manifests",), ("catalogs",), ("snapshots",))
_WORTH_A_LISTING = 64
_WORTH_AN_EARLY_SYNC = 2**19


class Staging:
    """For a directory that is locked, objects wait on its own disk, so that they are written only once."""

    def __init__(self, store: Store, scratch: Path, is_locked: bool) -> None:
        self._store = store
        self._directory = store.disk if is_locked else None
        self.folder = Path(self._directory.staging_folder()) if self._directory else scratch
        self._waiting: dict[str, int] = {}
        for name in (name for names in _ORDER for name in names):
            (self.folder / keys.ROOT / name).mkdir(parents=True, exist_ok=True)

    def add(self, key: str, data: bytes) -> None:
        """Safe to call from several threads."""
        path = f"{self.folder}/{key}"
        try:
            write_public(path, data)
            if self._directory and len(data) >= _WORTH_AN_EARLY_SYNC:
                sync(path)  # The disk works while the next segment is packed.
        except OSError as error:
            error.filename = path
            raise
        self._waiting[key] = len(data)

    def upload(self, tally: Tally, progress: Progress, keep: bool) -> None:
        """A crash leaves objects that nothing refers to yet, which the next run finds and does not send again."""
        store, waiting, self._waiting = self._store, self._waiting, {}
        many = store.is_remote and len(waiting) > _WORTH_A_LISTING
        listing = listing_of(store, keys.ROOT) if many else None
        done = 0

        def within(folders: tuple[str, ...]) -> Iterator[str]:
            nonlocal done
            for key in waiting:
                if key.split("/")[1] in folders:
                    done += 1
                    progress.step("storing objects", done, len(waiting))
                    yield key

        def lacking(names: Iterator[str]) -> Iterator[tuple[str, str]]:
            for key in names:
                found = existing(store, key)
                if found is None or found != (self.folder / key).read_bytes():
                    tally.files_written += 1
                    tally.bytes_written += waiting[key]
                    yield key, str(self.folder / key)

        for folders in _ORDER:
            if self._directory:
                self._directory.adopt(lacking(within(folders)))
            else:
                send(store, ((key, (self.folder / key).read_bytes()) for key in within(folders)), tally, listing)
        for key in () if keep else waiting:
            (self.folder / key).unlink(missing_ok=True)
