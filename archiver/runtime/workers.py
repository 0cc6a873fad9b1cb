"""Runs a job's tasks in this process, in worker processes, or on a cluster, through one small interface.

A task is a module-level function, or a `partial` of one, and one item. Both are pickled. A task may run twice, so it
must give the same result each time.
"""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from archiver.runtime.parallel import in_order, in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Value = TypeVar("Value")

_TASKS_PER_WORKER = 4
"""A map keeps this many tasks under way for each worker, so that none waits and few items are in memory."""

_numbers = count()
_made: dict[str, dict[tuple[int, int], Any]] = {}
"""In a worker, this has the `PerWorker` values of each job, by their number and the thread that made them."""


class PerWorker(Generic[Value]):
    """A value that cannot travel, such as a connection. Each worker makes its own when a task first needs it."""

    def __init__(self, job: str, number: int, make: Callable[[], Value], own: Value | None = None) -> None:
        self._job, self._number, self._make, self._own = job, number, make, own

    def get(self) -> Value:
        if self._own is not None:
            return self._own
        values, key = _made.setdefault(self._job, {}), (self._number, threading.get_ident())
        if key not in values:
            values[key] = self._make()
        value: Value = values[key]
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return PerWorker, (self._job, self._number, self._make)


def forget_jobs(is_over: Callable[[str], bool]) -> None:
    """Drop the values that this worker has made for jobs that are over."""
    for job in filter(is_over, list(_made)):
        del _made[job]


class Workers:
    """Runs each task in the calling thread. Subclasses send the tasks elsewhere."""

    count = 1
    shares_disk = True
    """Whether the workers can open the main process's files."""
    _job = ""

    def per_worker(self, own: Value, make: Callable[[], Value]) -> PerWorker[Value]:
        """Return a value to put into tasks, which is `own` in this process. `make` must be picklable."""
        return PerWorker(self._job, next(_numbers), make, own)

    def shared_file(self, path: Path) -> PerWorker[Path]:
        """Let the workers read a file, which must not change any more."""
        return self.per_worker(path, partial(Path, path))

    def scratch_folder(self, path: Path) -> PerWorker[Path]:
        """Give the workers a folder for temporary files. It is `path` if they share the main process's disk."""
        return self.per_worker(path, partial(Path, path))

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """Yield the results in the order of the items."""
        yield from map(work, items)

    def map_unordered(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """Yield each result as soon as it is ready, so that one long task holds up no others."""
        return self.map(work, items)

    def start(self, work: Callable[[Item], Result], item: Item) -> Callable[[], Result]:
        """Begin a task while the caller goes on. Call the returned function once, to wait for the result."""
        return partial(work, item)


IN_THIS_PROCESS = Workers()


class Threads(Workers):
    """Runs the tasks of `map` in threads of this process, which suits tasks that mostly wait."""

    def __init__(self, count: int) -> None:
        self.count = count

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        yield from in_threads(work, items, self.count)


class Pool(Workers):
    """Sends tasks to `count` workers through the `submit` of an executor."""

    def __init__(self, submit: Callable[[Callable[[], Any]], Future[Any]], count: int) -> None:
        self._submit, self.count = submit, count

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        yield from in_order(partial(self.start, work), items, lambda: _TASKS_PER_WORKER * self.count)

    def map_unordered(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        pending: dict[Future[Result], Callable[[], Result]] = {}

        def until_fewer_than(limit: int) -> Iterator[Result]:
            while len(pending) >= limit:
                for future in self._wait(pending):
                    yield self._result(future, pending.pop(future))

        for item in items:
            task = partial(work, item)
            pending[self._submit(task)] = task
            yield from until_fewer_than(_TASKS_PER_WORKER * self.count)
        yield from until_fewer_than(1)

    def start(self, work: Callable[[Item], Result], item: Item) -> Callable[[], Result]:
        task = partial(work, item)
        return partial(self._result, self._submit(task), task)

    def _wait(self, futures: Iterable[Future[Result]]) -> set[Future[Result]]:
        """Wait until some of the futures are done, and return those."""
        return wait(futures, return_when=FIRST_COMPLETED).done

    def _result(self, future: Future[Result], task: Callable[[], Result]) -> Result:
        return future.result()


class Cluster(Protocol):
    """Workers on other machines. `runtime/cluster.py` has the implementation, which needs an optional extra."""

    def workers(self, locked: str | None = None) -> AbstractContextManager[Workers]:
        """`locked` is the address of the destination that this job has locked. Other jobs there are then over."""


def local_workers(jobs: int) -> AbstractContextManager[Workers]:
    """Starting processes takes about a fifth of a second, so pass `jobs=1` for a small amount of work."""
    return _in_processes(jobs) if jobs > 1 else nullcontext(IN_THIS_PROCESS)


@contextmanager
def _in_processes(jobs: int) -> Iterator[Workers]:
    from archiver.runtime.processes import process_pool  # A small job does not load multiprocessing.

    with process_pool(jobs) as submit:
        yield Pool(submit, jobs)
