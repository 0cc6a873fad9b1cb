"""Continues the lineage of an archive that is the only copy of its corpus.

    with working_corpus(store, options, progress) as working:
        if anything_new(working.cursors):       # The cursors cost no segment.
            import_sources(working.path(), ...)  # The first call takes a corpus from the cache, or builds one.
        result = working.publish()

The corpus is published only onto the head that it was built from. If another run gets there first, `HeadMoved` is
raised and none of this run's events are published. The caller then starts again with a new working corpus.

A run that was killed just before it swapped the head has already signed its snapshot. Other events at those sequences
would look like a forged history, so the next corpus is built from that snapshot, and publishes its events too.
"""

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from archiver.backup import cached_corpus, cold_start
from archiver.backup.cold_start import IndexJob, on_disk
from archiver.corpus.borrowed_files import lending
from archiver.corpus.creation import creating
from archiver.corpus.database import Corpus
from archiver.corpus.private_state import PrivateState, add_private_tables, continue_numbering
from archiver.corpus.write import Write
from archiver.errors import (
    ArchiverError,
    HistoryDiscontinuity,
    IntegrityFailure,
    InvalidInput,
    NotFound,
    Unavailable,
)
from archiver.format import keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import encode
from archiver.format.documents import Head, head_of
from archiver.format.segment import attachments_in
from archiver.history.sources.corpus_file import CorpusFile
from archiver.publish.append.job import Continuation, PublishOptions, publish
from archiver.publish.destination import sealed_state
from archiver.publish.destination.marker import Marker, purge_is_due
from archiver.publish.destination.retention import stored_snapshots
from archiver.publish.destination.swap import HeadMoved
from archiver.publish.destination.transaction import DestinationRun, RunResult
from archiver.publish.repair.job import mend_from_itself
from archiver.reader.archive import Archive
from archiver.reader.index.cache import forget_removed_text
from archiver.reader.objects import BadObject, read_head
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.flock import locked
from archiver.storage.store import LockLost, Store

__all__ = ["HeadMoved", "WorkingCorpus", "working_corpus"]

_FOLDER_PREFIX = "archiver-working-"


class WorkingCorpus:
    def __init__(self, store: Store, options: PublishOptions, progress: Progress, stack: ExitStack) -> None:
        self._store = store
        self._options = options
        self._keys = options.keys.key, options.keys.old_key
        self._progress = progress
        self._stack = stack
        self._run = DestinationRun(store, options, progress)
        self._path: str | None = None
        self._is_published = False
        self._seen = sealed_state.last_seen(store)  # This comes first, or a run beside this one could seem ahead.
        self._destination = self._run.read_destination()
        self._state: PrivateState | None = None
        self._uncommitted: frozenset[str] = frozenset()
        self._index_job: IndexJob | None = None
        self._indexing: Future[None] | None = None
        self._adopted: Archive | None = None
        """The snapshot of a killed run, which the corpus is built from in place of the head's."""
        self.head: Head | None = self._destination.head
        """The head that this corpus continues. It is None at an empty destination, where a new corpus begins."""

    @property
    def cursors(self) -> dict[str, bytes]:
        """The table `source_cursors` of the corpus, before this run's imports."""
        return self._state.cursors if self._state else {}

    def path(self) -> str:
        """Returns the corpus file, for an import or a takedown. It lasts until the block ends."""
        if not self._path:
            path = str(self._stack.enter_context(_private_folder()) / "corpus.db")
            try:
                self._build(path)
            except BadObject:
                if self._options.dry_run or self._has_moved():
                    raise
                assert self.head
                self._finish_index(is_needed=False)
                mend_from_itself(self._run, self.head)
                self._build(path)
            self._path = path
        return self._path

    def publish(self) -> RunResult:
        """Publishes the events and the private state together, and finishes whatever a killed run left undone.

        If `path` was never called and nothing is unfinished, this makes no write and reads no segment.
        """
        if not self._path and (result := self._unchanged()):
            return result
        path = self.path()
        with Corpus(path) as corpus, corpus.read() as view:
            is_rewritten = bool(self.head and self.head.history_lineage != view.identity.history_lineage)
        self._finish_index(is_needed=not is_rewritten)
        options = dataclasses.replace(
            self._options,
            continuation=Continuation(self.head, self._uncommitted),
            supersede=self.head.history_lineage if self.head and is_rewritten else None,
        )
        try:
            result = publish(lambda: CorpusFile(path), self._store, options, self._progress)
        except LockLost as error:
            if is_rewritten:
                raise  # The takedown may have been committed, so it must not simply be made again.
            raise HeadMoved(error.message) from None
        if not options.dry_run:
            self.head, self._is_published = head_of(result.snapshot), True
        result.tally.mended[:0] = self._run.tally.mended
        return result

    def _unchanged(self) -> RunResult | None:
        destination, key = self._destination, self._options.keys.key
        snapshot = destination.marker.snapshot
        if not (snapshot and key and destination.is_complete()) or self._options.repair or self._adopted:
            return None
        if not destination.note or destination.note.signer != key.verifier_key:
            return None
        forget_removed_text(snapshot)
        return RunResult(snapshot, self._run.tally, signer=key.verifier_key)

    def _read_state(self) -> None:
        """Reads the head's private state. Only the key's holder can have sealed it, so the head is genuine too."""
        head, there = self.head, self._store.location
        self._options.keys.check(self._destination.pin, there)
        if not head:
            return
        if not (sealed := sealed_state.read_sealed(self._store, head, self._keys)):
            raise (IntegrityFailure if any(self._store.list(sealed_state.FOLDER)) else InvalidInput)(
                f"{there} has no private state for its head ({sealed_state.key_of(head)}), so a run without a corpus "
                "file would forget who wrote what, who opted out and what was taken down. If you have the corpus file, "
                "name it as `corpus` in the configuration and run `archiver sync` once, which stores the state. "
                "Otherwise see docs/private-state.md."
            )
        if _marker_is_ahead(self._destination.marker, head) or self._has_seen_later(head):
            raise HistoryDiscontinuity(
                f"{there} has gone back to an older head, at sequence {head.at}. Continuing it would give published "
                "sequences a second meaning, and could undo takedowns. Put the latest files back, or start a new "
                "lineage with `archiver restore`."
            )
        sealed_state.note_seen(self._store, head, sealed.state)
        self._state = sealed.state
        self._uncommitted = sealed_state.uncommitted_files(self._destination)
        self._adopt_uncommitted(head)

    def _adopt_uncommitted(self, head: Head) -> None:
        """Each killed run has adopted the one before it, so the furthest snapshot has the work of all."""
        found = []
        names = (keys.snapshot(Path(key).stem) for key in self._uncommitted)
        for archive in stored_snapshots(self._store, names):
            with suppress(sealed_state.WrongKey, IntegrityFailure):
                sealed = sealed_state.read_sealed(self._store, head_of(archive.snapshot), self._keys)
                if sealed and sealed.replaced == head.snapshot.sha256:
                    found.append((archive, sealed))
        if found:
            self._adopted, sealed = max(found, key=lambda pair: pair[1].attempt)
            self._state = sealed.state

    def _has_seen_later(self, head: Head) -> bool:
        """Says whether this machine's cache knows of a commit that the head does not follow."""
        seen = self._seen
        if not seen or seen.head.corpus_id != head.corpus_id or seen.head == head:
            return False
        if seen.head.history_lineage != head.history_lineage:
            return head.history_lineage in seen.used_lineages
        with suppress(BadObject):  # If an earlier snapshot is lost, only the sequences can be compared.
            since = takewhile(lambda earlier: earlier.snapshot.at >= seen.head.at, self._archive(head).predecessors())
            return all(earlier.blob != seen.head.snapshot for earlier in since)
        return head.at < seen.head.at

    def _archive(self, head: Head) -> Archive:
        lost = self._destination.lost_snapshot
        return Archive(self._store, lost) if lost else Archive.under(self._store, head)

    def _build(self, path: str) -> None:
        if not self.head or not self._state:
            with creating(path):
                return
        archive = self._adopted or self._archive(self.head)
        key, is_dry = self._options.keys.key, self._options.dry_run
        if key and not self._adopted and cached_corpus.take(self._store.address, self.head, key, path, is_dry):
            with Corpus(path) as cached, cached.write() as write:
                _add_private_state(write, archive, self._state, self._destination.marker)
        else:
            self._read_archive(archive, self._state, path)
        self._stack.enter_context(lending(path, lambda sha256: archive.attachment(self._attachments[sha256])))

    def _read_archive(self, archive: Archive, state: PrivateState, path: str) -> None:
        local = on_disk(archive, Path(path).with_name("events"), self._progress)
        if not self._adopted:
            self._plan_index(local)
        with creating(path, archive.identity) as corpus:
            for _, records in local.segments():
                for attachment in attachments_in(records):
                    corpus.borrow_attachment(attachment)
                for record in records:
                    corpus.copy(record)
                self._progress.step("reading the archive", corpus.record_count, archive.snapshot.record_count)
            corpus.fork_ancestry = archive.snapshot.fork_ancestry
            continue_numbering(corpus, state)
            _add_private_state(corpus, archive, state, self._destination.marker)

    @cached_property
    def _attachments(self) -> dict[str, Attachment]:
        """The files that the corpus names, by their SHA-256. Most runs read none, and so never search for them."""
        with Corpus(self.path()) as corpus, corpus.read() as view:
            files: dict[str, Attachment] = {}
            for attachment in attachments_in(view.messages_with_attachments()):
                files.setdefault(attachment.sha256, attachment)  # A later message may not be published yet.
            return files

    def _keep_in_cache(self) -> None:
        if self._is_published and self._path and self.head and (key := self._options.keys.key):
            cached_corpus.keep(self._store.address, self.head, key, self._path)

    def _plan_index(self, local: Archive) -> None:
        """A large archive is indexed on another core while the corpus is built and the caller imports into it."""
        job = IndexJob(local.store.location, local.snapshot, self._store.address, self._options.site.enabled)
        if self._options.jobs > 1 and local.snapshot.record_count >= cold_start.WORTH_A_WORKER:
            self._indexing = self._stack.enter_context(ThreadPoolExecutor(1)).submit(job.run_in_worker)
        else:
            self._index_job = job

    def _finish_index(self, is_needed: bool) -> None:
        """Waits for the worker even if its index is not needed, since a takedown must be able to delete that."""
        if self._indexing:
            self._indexing.result()
        elif self._index_job and is_needed:
            self._index_job.run()
        self._indexing = self._index_job = None

    def _has_moved(self) -> bool:
        with suppress(BadObject, NotFound):
            return read_head(self._store) != self.head
        return False


@contextmanager
def working_corpus(store: Store, options: PublishOptions, progress: Progress = SILENT) -> Iterator[WorkingCorpus]:
    """Reads the destination's head and private state. `options.keys` must have a key."""
    if not options.keys.key:
        raise InvalidInput(
            f"Without a corpus file, the private state is kept at {store.location}, and a key must encrypt it. "
            "Make one with `archiver key FILE`, and name it as `key_file` or put its contents in ARCHIVER_KEY."
        )
    with ExitStack() as stack:
        working = WorkingCorpus(store, options, progress, stack)
        is_read = False
        try:
            working._read_state()
            is_read = True
            yield working
            working._keep_in_cache()
        except ArchiverError as error:
            # A run that overtakes this one deletes the old head's state, and after a takedown its objects too.
            if (not is_read or isinstance(error, BadObject)) and working._has_moved():
                raise HeadMoved.at(store) from None
            if isinstance(error, BadObject) and working._adopted:
                file = sealed_state.key_of(head_of(working._adopted.snapshot))
                error.message += f" If only a killed run's snapshot needs it, delete {file} to give that snapshot up."
            if working._path:
                error.message = error.message.replace(working._path, store.location)
            raise


def _marker_is_ahead(marker: Marker, head: Head) -> bool:
    """Says whether the last finished commit is neither the head nor one that a later run set out to replace."""
    finished = head_of(marker.snapshot).snapshot if marker.snapshot else head.snapshot
    return finished != head.snapshot and all(former.snapshot != finished for former in marker.former)


def _add_private_state(corpus: Write, archive: Archive, state: PrivateState, marker: Marker) -> None:
    """Adds all that a cached corpus lacks."""
    snapshot = archive.snapshot
    for removal in archive.removals():
        corpus.add_removal(removal, state.reasons.get(encode(removal)))
    add_private_tables(corpus, state)
    if snapshot.supersedes and purge_is_due(marker, snapshot):
        # This marks the takedown as unfinished, so that the same `remove` may be repeated although nothing matches.
        corpus.connection.execute("INSERT INTO unscrubbed VALUES (?)", (snapshot.supersedes.history_lineage,))


@contextmanager
def _private_folder() -> Iterator[Path]:
    """Gives a temporary folder, and deletes those of killed runs, which hold the secret and may hold removed text."""
    for other in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError, Unavailable):
            # A folder is empty until its run has locked it.
            if other.lstat().st_uid == os.getuid() and any(other.iterdir()):
                with locked(other, 0, str(other)):
                    shutil.rmtree(other)
    with tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX) as folder, locked(Path(folder), 0, folder):
        yield Path(folder)
