"""One run's hold on a destination, and the order of its writes.

    objects → marker (what is about to begin) → head → a takedown's purge → pages → old open segments
    → marker (what is complete)

Readers follow the head, so they see the old archive until it is swapped and the new one after. Whatever comes after
the head can be done twice, and the next run does it again unless the last write says that it is complete.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from archiver.errors import ArchiverError, IntegrityFailure
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import MAX_OBJECT_BYTES, Blob, Head, Identified, Snapshot, head_of
from archiver.history.difference.report import Difference
from archiver.publish.destination import marker as markers
from archiver.publish.destination import retention, themes
from archiver.publish.destination.lost_head import true_head
from archiver.publish.destination.marker import FormerHead, Marker, WholeSite
from archiver.publish.destination.removed import note_removed
from archiver.publish.destination.settings import GivenSettings, SiteOptions
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.swap import swap_head, swap_own
from archiver.publish.destination.transfer import Tally, listing_of, remove, send
from archiver.reader.archive import Archive, blaming
from archiver.reader.index.cache import Cache, forget_other_lineages, open_cache
from archiver.reader.index.segments import LocalSegments
from archiver.render.job import SiteJob, SiteSettings
from archiver.render.ownership import NOT_FOUND_PAGE
from archiver.render.version import site_version
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import Conflict, LockLost, Store

if TYPE_CHECKING:
    from archiver.publish.destination.leftovers import Purge

DEFAULT_WAIT = 90.0


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    site: SiteOptions = field(default_factory=SiteOptions)
    jobs: int = 1
    wait: float = DEFAULT_WAIT
    """Seconds to wait for another run."""
    repair: bool = False


class Destination:
    """Reads the head and the marker at once, and writes nothing before `lock`."""

    cache: Cache

    def __init__(self, store: Store, options: RunOptions, progress: Progress, tally: Tally) -> None:
        self.store = store
        self.tally = tally
        self._options = options
        self._progress = progress
        self._given = GivenSettings(options.site)
        self._stack = ExitStack()
        self._locked = False
        self._rebuild = options.site.rebuild or options.repair
        self._recovered_theme: themes.Theme = {}
        self._read()

    def _read(self) -> None:
        store = self.store
        with blaming(store, keys.HEAD):
            head = store.get_versioned(keys.HEAD, MAX_OBJECT_BYTES)
        with blaming(store, markers.KEY):
            marker = store.get_versioned(markers.KEY, markers.LIMIT)
        known = markers.decode_marker(marker.data, store.location) if marker else None
        self.marker = known or Marker(marker_version=1)
        self.head, self._lost_snapshot = true_head(store, head and head.data, self.marker, self._options.repair)
        self._head_version = head.version if head else None
        self._marker_version = marker.version if marker else None
        remembered = self._recover_settings(self.head) if self.head and not known else self.marker.settings
        self.settings = self._given.over(remembered)

    def _recover_settings(self, head: Head) -> SiteSettings:
        from archiver.publish.destination.lost_settings import recover_settings

        # The destination is read again under the lock, and one note is enough.
        progress = self._progress if self._locked else SILENT
        settings, self._recovered_theme = recover_settings(self.store, head.corpus_id, self._options.site, progress)
        return settings

    @contextmanager
    def working_on(self, identity: Identified) -> Iterator[None]:
        """Holds the cache for this lineage, and the lock once it is taken."""
        store, self._corpus_id = self.store, identity.corpus_id
        try:
            with open_cache(identity, store.address, self._options.wait, store.location) as self.cache, self._stack:
                yield
        except LockLost:
            self._disown_site()
            raise

    @cached_property
    def staging(self) -> Staging:
        return Staging(self.store, self.cache.scratch, self._locked)

    def archive(self) -> Archive | None:
        if not self.head:
            return None
        marked = self._lost_snapshot or self.marker.snapshot
        if marked and head_of(marked) == self.head:
            return Archive(self.store, marked, self.cache)
        return Archive.under(self.store, self.head, self.cache)

    def is_complete(self) -> bool:
        """Whether nothing is left to do for the present head, with these settings."""
        marker, site = self.marker, self._options.site
        if self._lost_snapshot or not marker.snapshot or head_of(marker.snapshot) != self.head:
            return False
        if marker.settings != self.settings:
            return False
        whole = WholeSite(snapshot=marker.snapshot, settings=self.settings, product_version=site_version())
        return not site.enabled or (marker.site == whole and not marker.unfinished and not self._rebuild)

    def lock(self) -> None:
        """Keep other runs out, and see what they did meanwhile."""
        if not self._locked:
            self._stack.enter_context(self.store.exclusive(self._options.wait))
            self._locked = True
            self._read()

    def check_room(self) -> None:
        """Refuse, before anything is written, what would keep the site from being made."""
        if self._options.site.enabled and not self.marker.site and not self.marker.unfinished:
            from archiver.publish.destination.pages import refuse_foreign_files

            refuse_foreign_files(self.store, self.settings, self._corpus_id)

    def note_mended(self, key: str) -> None:
        self.tally.mended.append(key)
        self._progress.note(f"Mended {key}, which was missing or damaged.")

    def upload(self) -> None:
        """Store what is staged. Where that crosses a network, the copies stay for rendering."""
        keep = self._options.site.enabled and self.store.is_remote
        self.staging.upload(self.tally, self._progress, keep)

    def commit(
        self,
        snapshot: Snapshot,
        fingerprint: str | None = None,
        history: Blob | None = None,
        difference: Difference | None = None,
    ) -> None:
        """Make `snapshot` the head, unless it is already, and finish all that follows from it.

        All beneath it is staged or stored. If it is new, the index holds its events, not yet bound.
        `fingerprint` and `history` go into the final marker. `difference` is that from the lineage it replaces.
        """
        archive, is_new = Archive(self.store, snapshot, self.cache), head_of(snapshot) != self.head
        purge = self._purge_for(snapshot)
        render = self._options.site.enabled or bool(purge and self._has_site())
        theme = self._theme() if render else {}
        self.upload()
        if purge and is_new:
            self._prepare_purge(archive, difference)
        if snapshot.supersedes and history != self.marker.history and self.marker.site and not render:
            # The site says when the history was replaced, which a mirror learns from the earlier snapshots.
            self.marker = replace(self.marker, unfinished=(*self.marker.unfinished, snapshot.at))
        self._announce(archive, is_new, render)
        if lost := self._lost_snapshot:
            send(self.store, [(keys.snapshot(head_of(lost).snapshot.sha256), encode(lost))], self.tally)
        if is_new or lost:
            self._head_version = swap_head(self.store, snapshot, self._head_version)
            self.head, self._lost_snapshot = head_of(snapshot), None
        if lost:
            self.note_mended(keys.HEAD)
        if is_new:
            self.cache.index().bind(snapshot)
        if not self._head_version:
            return
        marker = self.marker
        if purge:  # Before the pages, which may fail.
            with purge.step():
                remove(self.store, retention.objects_from_before_takedown(self.store, archive), self.tally)
        self.forget_removed(snapshot)
        if render:
            try:
                self._write_site(archive, theme, purge)
            except ArchiverError as error:
                if purge:
                    error.message += " The takedown is not finished: pages may hold the text until a run succeeds."
                raise
            whole = WholeSite(snapshot=snapshot, settings=self.settings, product_version=site_version())
            marker = replace(marker, site=whole, unfinished=())
        if purge:
            purge.finish()
        remove(self.store, retention.superseded_open_objects(archive, marker.former), self.tally)
        if self._options.site.theme is not None:
            current = self.settings.theme and themes.theme_key(self.settings.theme)
            remove(self.store, sorted(listing_of(self.store, themes.FOLDER).keys() - {current}), self.tally)
        former = marker.former[-retention.KEPT_HEADS :]
        if purge:
            former = tuple(head for head in former if head.history_lineage == snapshot.history_lineage)
        self._write_marker(replace(marker, snapshot=snapshot, former=former, fingerprint=fingerprint, history=history))

    def _purge_for(self, snapshot: Snapshot) -> "Purge | None":
        """A purge is due until a run with these removals has got to its end."""
        finished = self.marker.snapshot
        if not snapshot.removals or (finished and finished.removals == snapshot.removals):
            return None
        from archiver.publish.destination.leftovers import Purge

        return Purge(self.store)

    def _prepare_purge(self, new: Archive, difference: Difference | None) -> None:
        """Note what only the old lineage can tell, before the purge deletes it."""
        from archiver.publish.destination.leftovers import note_leftovers

        if difference:
            note_removed(self.store, difference.removed_ids)
        if (old := self.archive()) and old.snapshot.removals != new.snapshot.removals and self._has_site():
            note_leftovers(self.store, old, new, difference)

    def forget_removed(self, snapshot: Snapshot) -> None:
        """Another machine may have carried out the takedown, so every run sees to its own cache."""
        if snapshot.removals:
            forget_other_lineages(snapshot)

    def _announce(self, archive: Archive, is_new: bool, render: bool) -> None:
        """Record what the next run must know if this one dies. Alone, it changes nothing that readers see."""
        marker, snapshot = replace(self.marker, settings=self.settings), archive.snapshot
        if (theme := self._given.theme or self._recovered_theme) and self.settings.theme:
            send(self.store, [(themes.theme_key(self.settings.theme), encode(theme))], self.tally)
        if not self.head:
            marker = replace(marker, snapshot=None, former=(), retired=(), history=None)
        elif is_new:
            former = FormerHead(history_lineage=self.head.history_lineage, snapshot=self.head.snapshot)
            marker = replace(marker, former=tuple(dict.fromkeys((*marker.former, former))))
            if former.history_lineage != snapshot.history_lineage:
                marker = replace(marker, retired=tuple(dict.fromkeys((*marker.retired, former.history_lineage))))
        else:  # A run may have died between announcing a commit and making it.
            marker = replace(marker, former=tuple(head for head in marker.former if head.snapshot != archive.blob))
        if render:
            # Pages of a position beyond this one, or of another history, cannot be told from the events.
            extends = all(at <= snapshot.at for at in marker.unfinished) and self._extends_site(archive)
            unfinished = (*marker.unfinished, snapshot.at) if extends else (snapshot.at,)
            marker = replace(marker, site=marker.site if extends else None, unfinished=tuple(dict.fromkeys(unfinished)))
        if marker != self.marker:
            self._write_marker(marker)

    def _extends_site(self, archive: Archive) -> bool:
        site = self.marker.site
        if not site or self._rebuild or (site.settings, site.product_version) != (self.settings, site_version()):
            return False
        if head_of(site.snapshot) == self.head:
            return site.snapshot.history_lineage == archive.snapshot.history_lineage
        return archive.contains(site.snapshot)

    def _has_site(self) -> bool:
        from archiver.publish.destination.pages import has_site

        return bool(self.marker.site or self.marker.unfinished) or has_site(self.store)

    def _write_site(self, archive: Archive, theme: themes.Theme, purge: "Purge | None") -> None:
        from archiver.publish.destination.pages import write_site

        index, site = self.cache.index(), self.marker.site
        index.follow(archive, self._progress)
        job = SiteJob(
            archive=archive,
            index=index,
            segments=LocalSegments(archive, index, self.cache.scratch),
            settings=self.settings,
            theme=theme,
            since=site.snapshot.at if site else None,
            unfinished=tuple(at for at in self.marker.unfinished if site and at != archive.snapshot.at),
            jobs=self._options.jobs,
            progress=self._progress,
        )
        write_site(self.store, job, self.tally, purge.step if purge else nullcontext)
        for path in (path for path in self.tally.left_alone if path != NOT_FOUND_PAGE):
            self._progress.note(
                f"Left {path} as it is: archiver did not write it. To get the site's own, delete it and run with "
                "--rebuild-site."
            )

    def _theme(self) -> themes.Theme:
        if self._given.theme or not self.settings.theme:
            return self._given.theme
        try:
            return themes.stored_theme(self.store, self.settings.theme)
        except IntegrityFailure:
            from archiver.publish.destination.lost_settings import read_settings_copy

            copy = read_settings_copy(self.store)
            if not copy or copy.settings.theme != self.settings.theme:
                raise
            self._recovered_theme = copy.theme
            self.note_mended(themes.theme_key(self.settings.theme))
            return copy.theme

    def _write_marker(self, marker: Marker) -> None:
        marker = replace(marker, revision=marker.revision + 1)
        try:
            self._marker_version = swap_own(self.store, markers.KEY, encode(marker), self._marker_version)
        except Conflict:
            raise LockLost(f"Another run wrote to {self.store.location} during this one. Run again.") from None
        self.marker = marker

    def _disown_site(self) -> None:
        """A write of this stalled run may have landed on its successor's, so have the next run look at everything."""
        for _ in range(3 if self.tally.files_written else 0):
            with suppress(Conflict, ArchiverError):
                self._read()
                at = self.head.at if self.head else 0
                unfinished = (at,) if self.marker.site or self.marker.unfinished else ()
                self._write_marker(replace(self.marker, snapshot=None, site=None, unfinished=unfinished))
                return
