"""Collects the objects and events of a new snapshot locally, where they wait until they are committed."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import count, groupby
from operator import attrgetter
from pathlib import Path

from archiver.format import keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import digest
from archiver.format.documents import Manifest, Snapshot
from archiver.format.segment import Record
from archiver.publish.destination.staging_folder import StagedStore, StagingFolder
from archiver.publish.destination.state import Destination
from archiver.publish.destination.transfer import KeyListing, Tally, existing, listing_of, send
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache
from archiver.reader.index.event_rows import EventRows
from archiver.reader.index.tables import Index
from archiver.runtime.batches import batches
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.storage.store import ReadStore, Store

_WORTH_A_LISTING = 64
"""For more objects than this, listing a bucket is cheaper than asking it for each."""


class Staging:
    """Keeps objects in a folder, under their keys: on the destination's disk, to write them once, or in the cache.

    `Transaction.stage` makes one that can be committed, and gives it `locked_store`, which raises once the transaction
    has ended. A dry run makes its own, which has no store.
    """

    def __init__(
        self,
        destination: Destination,
        cache: Cache,
        corpus_id: str,
        base: Archive | None,
        tally: Tally,
        progress: Progress,
        locked_store: Callable[[], Store | None] = lambda: None,
    ) -> None:
        if destination.options.site.enabled and not destination.marker.mentions_site:
            from archiver.publish.destination.pages import refuse_foreign_site_files

            refuse_foreign_site_files(destination.store, destination.settings, corpus_id)
        self.destination = destination
        self.cache = cache
        self.at = base.snapshot.at if base else 0
        """The sequence of the last event in the base or in an added segment."""
        self._locked_store = locked_store
        self._disk = store.disk if (store := locked_store()) else None
        folder = Path(self._disk.staging_folder()) if self._disk else cache.scratch
        self.objects = StagingFolder(folder, Path(destination.store.address) if self._disk else None)
        """Whoever writes there without `add_object` must add the object to `waiting`."""
        self.tally = tally
        self.progress = progress
        self._base = base
        self.waiting: dict[str, int] = {}
        """The size of each object that has not been uploaded yet."""
        self._attachments_seen: set[bytes] = set()
        for kind in keys.KINDS:
            (folder / kind.prefix).mkdir(parents=True, exist_ok=True)

    @cached_property
    def index(self) -> Index:
        """The index, with the events of the base and of every segment added since."""
        index = self.cache.index()
        index.follow(self._base, self.progress)
        return index

    def add_segment(self, manifest: Manifest, records: list[Record], closed: bool) -> int:
        """Indexes the next segment and counts its new events. Raises `BrokenRule` if one contradicts an earlier one."""
        self._locked_store()
        return self.add_rows(manifest, EventRows.of(records, self.index.next_ordinal(), self.at), closed, records.copy)

    def add_rows(self, manifest: Manifest, rows: EventRows, closed: bool, read: Callable[[], list[Record]]) -> int:
        """Works like `add_segment`, for a segment whose rows were made elsewhere."""
        self._locked_store()
        self.at = manifest.at
        return self.index.add(manifest, rows, closed, read)

    def add_object(self, key: str, data: bytes) -> None:
        """Several threads may call this at once. On a disk, an object that is there already is not written again."""
        self._locked_store()
        if self.objects.write(key, data):
            self.waiting[key] = len(data)

    def lacking(self, attachments: Iterable[Attachment]) -> list[Attachment]:
        """Returns the attachments that the caller must add: each once, and only if the destination does not have it."""
        store, new = self.destination.store, walk.distinct(attachments, self._attachments_seen)
        if store.is_remote and len(self._attachments_seen) > _WORTH_A_LISTING:
            # An upload is atomic and has a checksum. Downloading every file would make each takedown cost gigabytes.
            return [one for one in new if self._stored_sizes.get(walk.key_of(one)) != one.byte_count]

        def if_lacking(attachment: Attachment) -> Attachment | None:
            return None if has_attachment(store, attachment) else attachment

        groups = batches(new, attrgetter("byte_count"))
        return [one for group in groups for one in in_threads(if_lacking, group, store.concurrency) if one]

    def archive(self, snapshot: Snapshot) -> Archive:
        """Opens a staged snapshot, which the destination need not have yet."""
        return Archive(StagedStore(self.objects.path, self.destination.store), snapshot)

    @cached_property
    def _stored_sizes(self) -> dict[str, int]:
        return {entry.key: entry.size for entry in self.destination.store.list(keys.ATTACHMENTS)}

    def upload(self) -> None:
        """Stores the waiting objects that the store lacks, each before any object that refers to it."""
        if not (store := self._locked_store()):
            return
        sizes, self.waiting = self.waiting, {}
        attachments = {key for key in sizes if key.startswith(keys.ATTACHMENTS)}  # These are known to be lacking.
        others = sorted((key for key in sizes if key not in attachments), key=keys.rank_of)
        listing = listing_of(store, keys.ROOT) if store.is_remote and len(others) > _WORTH_A_LISTING else None
        numbers = count(1)

        def reporting(group: Iterable[str]) -> Iterator[str]:
            for key in group:
                self.progress.step("storing objects", next(numbers), len(sizes))
                yield key

        def to_move(group: Iterable[str]) -> Iterator[tuple[str, str]]:
            for key in group:
                self.tally.count_write(sizes[key])
                yield key, str(self.objects.path / key)

        def store_group(group: Iterable[str], listing: KeyListing | None) -> None:
            if self._disk:
                self._disk.adopt(to_move(reporting(group)))
            else:
                send(
                    store,
                    ((key, (self.objects.path / key).read_bytes()) for key in reporting(group)),
                    self.tally,
                    listing,
                )

        for batch in batches(sorted(attachments), sizes.__getitem__):
            store_group(batch, {})
        for _, group in groupby(others, keys.rank_of):
            store_group(group, listing)
        saves_a_download = store.is_remote and self.destination.options.site.enabled  # The pages need the segments.
        for key in attachments if saves_a_download else sizes:
            (self.objects.path / key).unlink(missing_ok=True)


def has_attachment(store: ReadStore, attachment: Attachment) -> bool:
    found = existing(store, walk.key_of(attachment))
    return found is not None and (len(found), digest(found)) == (attachment.byte_count, attachment.sha256)
