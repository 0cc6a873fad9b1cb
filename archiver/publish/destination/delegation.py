"""Lets workers write a site's files for the run that holds the lock.

On a disk, a worker only stages its files, and the main process moves them into place. In a bucket it stores them
itself, for as long as it sees the run's lease there.
"""

import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from archiver.errors import Unavailable
from archiver.publish.destination.swap import disown_site
from archiver.publish.destination.transfer import KeyListing, Tally, lacking
from archiver.render import ownership
from archiver.render.job import SiteFile
from archiver.render.tasks import FileTask, TaskContext, files_of
from archiver.runtime.exchange import Piece
from archiver.runtime.parallel import in_threads
from archiver.runtime.workers import PerWorker, Workers
from archiver.storage import open_store
from archiver.storage.store import UNFINISHED, Denied, LateWrite, Store


class Delegate(NamedTuple):
    """A worker's right to write. It is also the `Exchange` of workers that share nothing but the bucket."""

    store: PerWorker[Store]
    holder: str | None

    @classmethod
    def of(cls, store: Store, workers: Workers) -> "Delegate":
        return cls(workers.per_worker(store, partial(open_store, store.locator())), store.lock_holder())

    @contextmanager
    def writing(self) -> Iterator[Store]:
        store = self.store.get()
        try:
            with store.on_behalf_of(self.holder):
                yield store
        except LateWrite:
            disown_site(store)  # The main process may be dead, and then nobody else knows of the write.
            raise

    def put(self, data: Iterable[bytes]) -> str:
        key = f"{UNFINISHED}/{secrets.token_hex(16)}"
        try:
            with self.writing() as store:
                store.put([(key, b"".join(data))])
        except Denied as error:  # A purge goes on past a protected page, but no search run can be built without this.
            raise Unavailable(error.message) from None
        return key

    def read(self, pieces: Iterable[Piece]) -> Iterator[bytes]:
        store = self.store.get()

        def read(piece: Piece) -> bytes:
            part = store.get_range(*piece)
            if len(data := part.data if part else b"") != piece.end - piece.start:
                raise Unavailable(f"The temporary file {piece.name} at {store.location} is gone. Run again.")
            return data

        return in_threads(read, pieces, store.concurrency)


class Batch(NamedTuple):
    tasks: list[FileTask]
    listing: KeyListing | None
    """What the store has at the tasks' paths, if it has been listed."""

    @classmethod
    def of(cls, tasks: list[FileTask], whole: KeyListing | None) -> "Batch":
        paths = (path for task in tasks for path in task.paths)
        return cls(tasks, None if whole is None else {path: whole[path] for path in paths if path in whole})


class Written(NamedTuple):
    tally: Tally
    staged: list[tuple[str, str]]
    """The key and temporary path of each file that waits on the store's disk."""
    entry_pages: list[SiteFile]
    """The top-level files, which are not written yet, because they link to all the others."""
    denied: dict[str, str]


def write_batch(delegate: Delegate, context: PerWorker[TaskContext], corpus_id: str, batch: Batch) -> Written:
    """Makes the batch's files, and writes those that the store lacks."""
    written = Written(Tally(), [], [], {})

    def inner_files() -> Iterator[SiteFile]:
        for file in files_of(batch.tasks, context.get()):
            if "/" in file.path:
                yield file
            else:
                written.entry_pages.append(file)

    with delegate.writing() as store:
        files = lacking(store, inner_files(), written.tally, batch.listing, partial(may_replace, corpus_id))
        try:
            if store.disk:
                written.staged.extend(store.disk.stage(files))
            else:
                store.put(files)
        except Denied as error:
            written.denied.update(error.reasons)
    return written


def collect(store: Store, results: Iterable[Written], tally: Tally, entry_pages: list[SiteFile]) -> None:
    """Takes in every result, in the main process. Only then does it raise `Denied`, if a write was not allowed."""
    denied: dict[str, str] = {}

    def staged_files() -> Iterator[tuple[str, str]]:
        for written in results:
            tally.add_writes_of(written.tally)
            entry_pages.extend(written.entry_pages)
            denied.update(written.denied)
            yield from written.staged

    if store.disk:
        store.disk.adopt(staged_files())
    else:
        deque(staged_files(), maxlen=0)
    if denied:
        raise Denied(dict(sorted(denied.items())))


def may_replace(corpus_id: str, path: str, found: bytes, wanted: bytes) -> bool:
    is_wiped = not found.strip(b"\0")  # A crash or a bad copy can leave a file empty, or full of zeros.
    return is_wiped or ownership.is_ours(path, found, corpus_id, wanted)
