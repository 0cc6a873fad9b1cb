"""A pool of worker processes that ends with its parent, and that fails promptly if one of its workers dies."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any

from archiver.errors import Unavailable
from archiver.runtime.parallel import WORKER_SETUP, tune_interpreter

_PATIENCE = 1.0
"""An executor that is going to notice a worker's death has done so within this many seconds."""


@contextmanager
def process_pool(jobs: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Yield a function that sends a picklable task to one of `jobs` processes. Each starts when it is first needed."""
    context, ended = _WatchedContext(), threading.Event()
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (WORKER_SETUP,))
    # Submitting a task may start a worker. That happens in a thread that blocks SIGINT, because the worker inherits the
    # block from its first instruction on, and because Ctrl-C cannot interrupt such a thread with a worker half started.
    starter = ThreadPoolExecutor(1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, [signal.SIGINT]))
    threading.Thread(target=context.watch, args=(ended,), daemon=True).start()
    try:
        yield lambda task: starter.submit(pool.submit, task).result()
    except BrokenExecutor as error:
        raise Unavailable("A worker process died, perhaps for lack of memory. Run again with fewer --jobs.") from error
    finally:
        starter.shutdown()
        pool.shutdown(cancel_futures=True)
        ended.set()


class _WatchedContext(SpawnContext):
    """Starts workers afresh, since forking would copy the caller's locks, threads' state and SQLite connections.

    If a worker dies halfway through sending a result, the executor waits for the rest for ever. It sees the end of that
    pipe only when nobody can write to it any more, so this keeps track of the workers and of their queue of results.
    """

    def __init__(self) -> None:
        self._workers: list[SpawnProcess] = []
        self._queues: list[Any] = []

    def Process(self, *arguments: Any, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self._workers.append(worker := SpawnProcess(*arguments, **options))
        return worker

    def SimpleQueue(self) -> Any:
        self._queues.append(queue := super().SimpleQueue())
        return queue

    def watch(self, ended: threading.Event) -> None:
        """Until the pool has ended, look for a dead worker. If there is one, stop the others and close the queue."""
        has_died = False
        while not ended.wait(_PATIENCE):
            started = [worker for worker in self._workers if worker.pid]
            if has_died:
                for worker in started:
                    worker.kill()
                for queue in self._queues:
                    queue.close()
                return
            with suppress(ValueError):  # A worker that has just got its pid may not have its sentinel yet.
                has_died = bool(wait([worker.sentinel for worker in started], 0))


def _start_worker(setup: set[Callable[[], None]]) -> None:
    """Prepare a worker process, and make it end when its parent ends, even by SIGKILL."""
    for prepare in (tune_interpreter, *setup):
        prepare()
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
