"""One run of `publish`."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from archiver.errors import CorpusIdentityMismatch, HistoryDiscontinuity, HistoryLineageMismatch, Unavailable
from archiver.format import keys
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import Blob, Removal, Snapshot, Supersedes, blob_of
from archiver.format.export import Header
from archiver.format.segment import Record
from archiver.history.difference.report import Difference
from archiver.history.sources.rereading import Rereader
from archiver.history.sources.source import Source
from archiver.publish.append.continuity import Reading
from archiver.publish.append.removals import ListedMessages
from archiver.publish.append.staging import stage_events
from archiver.publish.destination import succession
from archiver.publish.destination.repair import Extent, beyond_repair, end_is_sound, repair, with_repairs
from archiver.publish.destination.run import Destination, RunOptions
from archiver.publish.destination.transfer import Tally
from archiver.reader.archive import Archive
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.directory import DirectoryStore
from archiver.storage.store import Store


@dataclass(frozen=True, kw_only=True)
class PublishOptions(RunOptions):
    dry_run: bool = False
    supersede: str | None = None
    """The lineage at the destination that the source's may replace."""


@dataclass(frozen=True)
class Published:
    snapshot: Snapshot
    tally: Tally
    difference: Difference | None = None
    """From the lineage that was replaced."""


def publish(
    open_source: Callable[[], Source], store: Store, options: PublishOptions, progress: Progress = SILENT
) -> Published:
    tally = Tally()

    def attempt(extent: Extent) -> Published:
        # The head is read before the source, or a live source could seem to be behind a run that overtook this one.
        destination = Destination(store, options, progress, tally)
        source = sources.open()
        _Job(source, destination, options, progress).check_identity()
        with destination.working_on(source.header):
            # A look at the archive's end is free on a disk. A pipe needs it, because it cannot be read a second time,
            # and so does a new lineage, because it would pass over the damage.
            looks_first = not store.is_remote or sources.is_pipe or options.supersede
            if looks_first and not extent and not options.dry_run:
                archive = destination.archive()
                extent = Extent.END if archive and not end_is_sound(store, archive) else extent
            if extent:
                lost = repair(destination, _SourceAsSpares(sources, source.header), extent, progress)
                if lost and options.repair and not options.supersede:
                    raise beyond_repair(store, lost, "Run it with a source that has the whole history.")
                source = sources.open()
            job = _Job(source, destination, options, progress)
            job.check_identity()
            return job.run()

    with Rereader(open_source) as sources:
        return with_repairs(attempt, store, options.repair, lambda: not options.dry_run and sources.can_reopen())


class _SourceAsSpares:
    def __init__(self, sources: Rereader, header: Header) -> None:
        self._sources = sources
        self._header = header

    def copy_of(self, key: str) -> None:
        return None

    def removals(self) -> Sequence[Removal]:
        return self._header.removals or ()

    def records(self, after: int) -> Iterator[Record]:
        return self._sources.open().records(max(after, self._header.after))


class _Job:
    def __init__(self, source: Source, destination: Destination, options: PublishOptions, progress: Progress) -> None:
        self._source = source
        self._header = source.header
        self._destination = destination
        self._options = options
        self._progress = progress
        self._there = destination.store.location

    def check_identity(self) -> None:
        head, header, name = self._destination.head, self._header, self._source.name
        if head and head.corpus_id != header.corpus_id:
            raise CorpusIdentityMismatch(
                f"{self._heading()}: this is corpus {header.corpus_id}, but {self._there} holds corpus "
                f"{head.corpus_id}. Check both, or publish to another destination. If that corpus was deleted and "
                f"imported afresh, get it back with `archiver restore {shlex.quote(self._there)} NEW.db`, import into "
                f"that, and publish it with --supersede {head.history_lineage}."
            )
        if head and head.history_lineage not in (header.history_lineage, self._options.supersede):
            raise HistoryLineageMismatch(
                f"{self._heading()}: this is lineage {header.history_lineage}, but {self._there} holds lineage "
                f"{head.history_lineage}. If {name} is meant to replace that history, after a restore or a takedown, "
                f"pass --supersede {head.history_lineage}."
            )
        at = head.at if head and head.history_lineage == header.history_lineage else 0
        if header.after > at:
            raise HistoryDiscontinuity(
                f"{self._heading()}: the events start after sequence {header.after}, but {self._there} has this "
                f"lineage only up to {at}. Those between may be lost. Publish an export with `after` at most {at}."
            )

    def run(self) -> Published:
        destination, source = self._destination, self._source
        base, replaced = self._archives()
        reading = Reading(source, self._first_to_read(base))
        if base:
            reading.skip_published(base, self._progress)
            if reading.position < base.snapshot.at:
                raise reading.behind(base)
            if not reading.next and (destination.is_complete() or self._options.dry_run):
                destination.forget_removed(base.snapshot)
                return Published(base.snapshot, destination.tally)
        if not self._options.dry_run:
            seen = destination.head
            destination.lock()
            if destination.head != seen:
                base, replaced = self._catch_up(base, reading)
        destination.check_room()
        if base and not reading.next:
            if not destination.is_complete():
                self._commit(base.snapshot)
            return Published(base.snapshot, destination.tally)

        listed = ListedMessages(source, base.removals() if base else self._header.removals or ())
        snapshot = self._stage(listed.watching(reading.rest()), base, replaced)
        difference = None
        if replaced:
            staged = Archive(DirectoryStore(destination.staging.folder), snapshot)
            difference = succession.compare_lineages(source.name, replaced, staged)
        if base:
            listed.check_appended(destination.store)
        else:
            listed.check_new_lineage(difference, replaced.snapshot.at if replaced and difference else 0)
        if replaced:
            self._progress.note(succession.describe(replaced, snapshot.history_lineage, difference))
        destination.tally.new_events = snapshot.record_count - (base.snapshot.record_count if base else 0)
        if not self._options.dry_run:
            self._commit(snapshot, difference)
        return Published(snapshot, destination.tally, difference)

    def _archives(self) -> tuple[Archive | None, Archive | None]:
        """The archive to append to, or else the one to replace."""
        archive, header = self._destination.archive(), self._header
        if not archive:
            return None, None
        snapshot = archive.snapshot
        if header.fork_ancestry and snapshot.fork_ancestry != header.fork_ancestry:
            raise self._contradiction("fork_ancestry", "A corpus's ancestry never changes")
        if snapshot.history_lineage != header.history_lineage:
            marker = self._destination.marker
            succession.check_successor(
                self._source.name, header.history_lineage, header.removals or (), archive, marker
            )
            return None, archive
        if header.removals is not None and self._removals()[1] != snapshot.removals:
            raise self._contradiction("removals", "A takedown needs a new lineage")
        return archive, None

    def _first_to_read(self, base: Archive | None) -> int:
        """A source that is as it was at the last run need only show its last events again."""
        marker = self._destination.marker
        if base and marker.snapshot == base.snapshot and marker.fingerprint:
            last = next(base.spans(after=base.snapshot.at - 1), None)
            if last and self._source.fingerprint(base.snapshot.at) == marker.fingerprint:
                return max(last.first_sequence - 1, self._header.after)
        return self._header.after

    def _catch_up(self, seen: Archive | None, reading: Reading) -> tuple[Archive | None, Archive | None]:
        """Another run committed while this one waited. It may have got further than this source goes."""
        self.check_identity()
        base, replaced = self._archives()
        if seen and not (base and base.contains(seen.snapshot)):
            raise Unavailable(f"Another run replaced the history at {self._there} during this one. Run again.")
        if base:
            reading.skip_published(base, self._progress)
        return base, replaced

    def _stage(self, records: Iterable[Record], base: Archive | None, replaced: Archive | None) -> Snapshot:
        destination, header = self._destination, self._header
        published_at = clock.now()
        catalogs, open_span = stage_events(self._source, records, base, destination, self._options.jobs, self._progress)
        ancestry, supersedes = header.fork_ancestry, None
        if base:
            ancestry, supersedes, removals = (
                base.snapshot.fork_ancestry,
                base.snapshot.supersedes,
                base.snapshot.removals,
            )
        else:
            lines, removals = self._removals()
            if removals:
                destination.staging.add(keys.removals(removals.sha256), lines)
        if replaced:
            old = replaced.snapshot
            ancestry = old.fork_ancestry
            kept = replaced.blob if removals == old.removals else None
            supersedes = Supersedes(history_lineage=old.history_lineage, at=old.at, snapshot=kept)
        spans = (*catalogs, open_span) if open_span else catalogs
        snapshot = Snapshot(
            snapshot_version=1,
            corpus_id=header.corpus_id,
            history_lineage=header.history_lineage,
            at=spans[-1].last_sequence if spans else 0,
            record_count=sum(span.record_count for span in spans),
            published_at=published_at,
            catalogs=catalogs,
            open=open_span,
            previous=base.blob if base else None,
            supersedes=supersedes,
            fork_ancestry=ancestry,
            removals=removals,
        )
        document = encode(snapshot)
        sha256 = blob_of(document).sha256
        destination.staging.add(keys.snapshot(sha256), document)
        destination.cache.keep(sha256, document)
        return snapshot

    def _commit(self, snapshot: Snapshot, difference: Difference | None = None) -> None:
        self._destination.commit(snapshot, fingerprint=self._source.fingerprint(snapshot.at), difference=difference)

    def _removals(self) -> tuple[bytes, Blob | None]:
        lines = encode_lines(list(self._header.removals or ()))
        return lines, blob_of(lines) if lines else None

    def _heading(self) -> str:
        return (
            f"{self._source.name}, line {self._source.header_line}" if self._source.header_line else self._source.name
        )

    def _contradiction(self, name: str, rule: str) -> HistoryDiscontinuity:
        return HistoryDiscontinuity(
            f"{self._heading()}: `{name}` differs from what {self._there} has published. {rule}; check the source."
        )
