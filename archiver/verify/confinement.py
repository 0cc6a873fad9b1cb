"""Runs a stranger's theme in a process of its own, within limits on processor time and memory."""

import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

from archiver.errors import ArchiverError, InvalidInput, Unavailable
from archiver.runtime.parallel import WORKER_SETUP
from archiver.runtime.progress import Progress

Result = TypeVar("Result")

MEMORY = 2**30


def confined(work: Callable[[Progress], Result], seconds: int, progress: Progress) -> Result:
    """`work` is a `partial` of a module-level function. Time spent waiting for the network does not count."""
    context = multiprocessing.get_context("spawn")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(work, seconds, MEMORY, WORKER_SETUP, sending))
    process.start()
    sending.close()
    try:
        while True:
            match receiving.recv():
                case ("step", what, done, total):
                    progress.step(what, done, total)
                case ("failure", kind, message, details):
                    raise kind(message, **details)
                case ("result", result):
                    return cast(Result, result)
    except EOFError:
        raise InvalidInput(
            f"The theme was stopped, because it needs more than {seconds:,} s of processor time or "
            f"{MEMORY // 2**20:,} MiB of memory."
        ) from None
    finally:
        process.kill()
        process.join()
        receiving.close()


class _Relay(Progress):
    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._sent_at = 0.0

    def step(self, what: str, done: int, total: int | None = None) -> None:
        if time.monotonic() - self._sent_at > 0.1:
            self._sent_at = time.monotonic()
            self._parent.send(("step", what, done, total))


def _run(
    work: Callable[[Progress], Any], seconds: int, memory: int, setup: set[Callable[[], None]], parent: Connection
) -> None:
    """Runs in the child process, which ends without sending an answer if it reaches a limit."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Otherwise numpy takes memory for each core.
    for prepare in setup:
        prepare()
    for kind, limit in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_DATA, memory)):
        ceiling = resource.getrlimit(kind)[1]
        lowest = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        resource.setrlimit(kind, (lowest, lowest))
    try:
        parent.send(("result", work(_Relay(parent))))
    except ArchiverError as error:
        if not isinstance(error.__context__, MemoryError):
            kind_of_error = next(kind for kind in type(error).__mro__ if kind.__module__ == ArchiverError.__module__)
            parent.send(("failure", kind_of_error, error.message, error.details))
    except OSError as error:
        parent.send(("failure", Unavailable, f"{error}. Mend that and run again.", {}))
    except MemoryError:
        pass
