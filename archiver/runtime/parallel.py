"""Provides a map in threads that keeps only a few items in memory, and the settings of our own processes."""

import atexit
import gc
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_SETUP: set[Callable[[], None]] = set()
"""The module-level functions that each worker process calls when it starts."""


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Map work that waits or releases the GIL over `items`, which is consumed in the caller's thread."""
    if threads <= 1:
        yield from map(work, items)
        return
    failed_at = math.inf

    def work_unless_failed(one: tuple[int, Item]) -> Result:
        """Skip the items after a failure. Nobody gets their results, and a stalled server would delay each one."""
        nonlocal failed_at
        number, item = one
        if number > failed_at:
            raise CancelledError
        try:
            return work(item)
        except Exception:
            failed_at = min(failed_at, number)
            raise

    pool, numbered = ThreadPoolExecutor(threads), enumerate(items)
    try:
        yield from in_order(lambda one: pool.submit(work_unless_failed, one).result, numbered, lambda: 2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def tune_interpreter() -> None:
    """Tune one of our own processes, which make many short-lived objects and few reference cycles."""
    gc.set_threshold(100_000, 20, 20)  # Loading every module makes fewer objects, so a small run never collects.
    gc.enable()
    atexit.register(gc.freeze)  # Python would otherwise search every loaded module for garbage as it exits.
    # Threads that hash, compress or wait need the interpreter only for moments, but would queue 5 ms for each.
    sys.setswitchinterval(0.0005)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a spinning thread for each core.
    # When a second Ctrl-C kills the process, multiprocessing's helper frees the pool's semaphores and warns about it.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")


def in_order(
    start: Callable[[Item], Callable[[], Result]], items: Iterable[Item], window: Callable[[], int]
) -> Iterator[Result]:
    """Yield the results in order, with `window()` items under way. `start` returns a function that waits for one."""
    pending: deque[Callable[[], Result]] = deque()
    for item in items:
        pending.append(start(item))
        if len(pending) >= window():
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()
