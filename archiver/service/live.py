"""Runs the service's transactions. Each first checks that the file still has the identity that is served."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.errors import (
    ArchiverError,
    CorpusIdentityMismatch,
    HistoryLineageMismatch,
    InternalError,
    LineageUnavailable,
)
from archiver.format.documents import Identity
from archiver.runtime.progress import Progress
from archiver.service.pool import Pool

Result = TypeVar("Result")

_TICK_SECONDS = 0.05
_TICKS_PER_POLL = 5
"""After this many ticks, streams look for what other programs, such as an import, have written."""
_LARGEST_GROUP = 64
_QUIET_SECONDS = 60
"""After a message on one topic, the log has no other on that topic for this long."""


class LiveCorpus:
    def __init__(self, path: Path, identity: Identity, progress: Progress) -> None:
        self.identity = identity
        self.stopping = False
        self.streams = 0
        """This many streams are open."""
        self.news = asyncio.Event()
        """This event is set and replaced whenever the corpus may have new events."""
        self._progress = progress
        self._pool = Pool(path)
        self._write_threads = ThreadPoolExecutor(2)
        """One thread commits while the other checks writers' tokens. Slow reads cannot occupy them."""
        self._waiting: list[tuple[Callable[[Write], Any], asyncio.Future[Any]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._logged_at: dict[str, float] = {}

    async def read(self, job: Callable[[View], Result]) -> Result:
        return await asyncio.to_thread(self.read_now, job)

    async def read_for_writer(self, job: Callable[[View], Result]) -> Result:
        return await asyncio.wrap_future(self._write_threads.submit(self.read_now, job))

    def read_now(self, job: Callable[[View], Result]) -> Result:
        with ExitStack() as stack:
            try:
                corpus = stack.enter_context(self._pool.corpus())
                view = stack.enter_context(corpus.read(self.identity.corpus_id, self.identity.history_lineage))
            except ArchiverError as error:
                raise self._unavailable(error) from None
            result = job(view)
            corpus.check_undisturbed()
            return result

    async def write(self, job: Callable[[Write], Result]) -> Result:
        """Returns once the write is on disk. A job that raises an `ArchiverError` must have written nothing."""
        outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, outcome))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return await outcome

    async def run_timers(self) -> None:
        """Close idle connections and wake the streams regularly, for as long as the service runs."""
        try:
            while True:
                for _ in range(_TICKS_PER_POLL):
                    await asyncio.sleep(_TICK_SECONDS)
                    if self._pool.is_idle:
                        await asyncio.to_thread(self._pool.close)
                self._announce()
        finally:
            self._write_threads.shutdown()
            self._pool.close()

    def as_failure(self, error: Exception) -> ArchiverError:
        """Return the error for the caller. The details of an internal error go only to the operator's log."""
        if isinstance(error, ArchiverError):
            return error
        self.log(type(error).__name__, f"A request failed with {error!r:.500}. This is a fault in archiver.")
        return InternalError("This is a fault in archiver. The service's log has more.")

    def log(self, topic: str, text: str) -> None:
        """Log the text unless its topic came up recently, so that a flood of requests cannot fill a disk."""
        now = time.monotonic()
        if topic not in self._logged_at or now - self._logged_at[topic] > _QUIET_SECONDS:
            self._logged_at[topic] = now
            self._progress.note(text)

    def end_streams(self) -> None:
        self.stopping = True
        self._announce()

    def _announce(self) -> None:
        self.news.set()
        self.news = asyncio.Event()

    async def _drain(self) -> None:
        """Commit the waiting writes in groups. Those that arrive during one commit share the next and its fsync."""
        while group := self._waiting[:_LARGEST_GROUP]:
            del self._waiting[: len(group)]
            try:
                results = await asyncio.wrap_future(self._write_threads.submit(self._commit, [job for job, _ in group]))
            except Exception as error:
                results = [error] * len(group)
            for (_, outcome), result in zip(group, results, strict=True):
                if not outcome.cancelled():
                    (outcome.set_exception if isinstance(result, Exception) else outcome.set_result)(result)
            self._announce()

    def _commit(self, jobs: list[Callable[[Write], Any]]) -> list[Any]:
        results = []
        with ExitStack() as stack:
            try:
                corpus = stack.enter_context(self._pool.corpus())
            except ArchiverError as error:
                raise self._unavailable(error) from None
            try:
                write = stack.enter_context(corpus.write(self.identity.corpus_id, self.identity.history_lineage))
            except (LineageUnavailable, CorpusIdentityMismatch, HistoryLineageMismatch) as error:
                raise self._unavailable(error) from None
            for job in jobs:
                try:
                    results.append(job(write))
                except ArchiverError as error:
                    results.append(error)
        return results

    def _unavailable(self, cause: ArchiverError) -> LineageUnavailable:
        """Log the cause. The caller is told no identity, because the service cannot confirm any."""
        self.log(
            cause.code,
            f"Answering 503 lineage_unavailable: {cause.message.partition('. ')[0]}. If that is meant, start the "
            "service again, with no --corpus-id and --lineage or with the new ones.",
        )
        return LineageUnavailable(
            "The corpus's identity witness is missing, or is not the one that this service was started for, as after "
            "a restore or a takedown. Its operator must look, and start the service again."
        )
