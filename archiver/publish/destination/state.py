"""The state of a destination at one moment: its head, its marker and the site settings that apply."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import MAX_OBJECT_BYTES, Snapshot, head_of
from archiver.format.notes import PRIVATE_PREFIX
from archiver.format.signatures import Pin, SnapshotNote
from archiver.publish.destination import marker as markers
from archiver.publish.destination import signing
from archiver.publish.destination.lost_head import true_head
from archiver.publish.destination.settings import GivenSettings, SiteOptions
from archiver.publish.destination.themes import Theme
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache
from archiver.reader.objects import blaming
from archiver.runtime.progress import Progress
from archiver.runtime.workers import Cluster
from archiver.storage.store import ListableStore


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    site: SiteOptions = field(default_factory=SiteOptions)
    jobs: int = 1
    cluster: Cluster | None = None
    wait: float = 90.0
    """The number of seconds to wait for another run."""
    repair: bool = False

    @property
    def rebuilds_site(self) -> bool:
        return self.site.rebuild or self.repair


class Destination:
    """Reads each fact about the destination once, so it never changes afterwards. It never writes."""

    def __init__(self, store: ListableStore, options: RunOptions, given: GivenSettings, progress: Progress) -> None:
        with blaming(store, keys.HEAD):
            stored_head = store.get_versioned(keys.HEAD, MAX_OBJECT_BYTES)
        with blaming(store, markers.KEY):
            stored_marker = store.get_versioned(markers.KEY, MAX_OBJECT_BYTES)
        readable_marker = stored_marker and markers.decode_marker(stored_marker.data, store.location)
        marker = readable_marker or markers.EMPTY
        head, lost_snapshot = true_head(store, stored_head and stored_head.data, marker, options.repair)
        remembered, recovered_theme = marker.settings, Theme()
        if head and not readable_marker:
            from archiver.publish.destination.lost_settings import recover_settings

            remembered, recovered_theme = recover_settings(store, head.corpus_id, options.site, progress)

        self.store: Final = store
        self.options: Final = options
        self.head: Final = head
        self.head_version: Final = stored_head.version if stored_head else None
        self.lost_snapshot: Final = lost_snapshot
        """The head's snapshot, if the stored head or that snapshot is lost and the next commit must put it back."""
        self.marker: Final = marker
        self.marker_version: Final = stored_marker.version if stored_marker else None
        self.settings: Final = given.over(remembered)
        self.given_theme: Final = given.theme
        self.recovered_theme: Final = recovered_theme
        if any(PRIVATE_PREFIX.encode() in data for data in (encode(self.settings), *given.theme.values())):
            raise InvalidInput(
                "The theme or a site setting holds a signing key, which would become public. Take it out."
            )

    @cached_property
    def pin(self) -> Pin | None:
        """The key that the archive here is signed with. Finding it may read the store, so it is done when needed."""
        return signing.find_pin(self.store, self.head, self.marker)

    @cached_property
    def note(self) -> SnapshotNote | None:
        """The note of the head's snapshot, unless that is missing or damaged."""
        return signing.sound_note(self.store, self.head)

    def archive(self, cache: Cache) -> Archive | None:
        if not self.head:
            return None
        known = self.lost_snapshot or self.marker.snapshot
        if known and head_of(known) == self.head:
            return Archive(self.store, known, cache)
        return Archive.under(self.store, self.head, cache)

    def finished_site(self, snapshot: Snapshot) -> markers.FinishedSite:
        """Describes the site that this run would render for the snapshot."""
        from archiver.render.version import site_version  # A run without a site does not pay for this import.

        return markers.FinishedSite(snapshot=snapshot, settings=self.settings, product_version=site_version())

    def is_complete(self) -> bool:
        """Says whether nothing is left to do for the present head, with this run's settings."""
        marker = self.marker
        if self.lost_snapshot or not marker.snapshot or head_of(marker.snapshot) != self.head:
            return False
        if not self.options.site.enabled:
            return marker.settings == self.settings
        is_rendered = marker.site == self.finished_site(marker.snapshot) and not marker.unfinished
        return marker.settings == self.settings and is_rendered and not self.options.rebuilds_site

    def can_extend_site(self, archive: Archive) -> bool:
        """Says whether the archive's later events tell which pages to render, so that no full build is needed."""
        site = self.marker.site
        if not site or self.options.rebuilds_site or site != self.finished_site(site.snapshot):
            return False
        if any(at > archive.snapshot.at for at in self.marker.unfinished):
            return False  # A dead run may have written pages for events that this archive does not have.
        if head_of(site.snapshot) == self.head:
            return site.snapshot.history_lineage == archive.snapshot.history_lineage
        return archive.contains(site.snapshot)
