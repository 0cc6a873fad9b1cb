"""A pool of worker processes fails, and never hangs, when a worker dies."""

import os
import signal

import pytest

from archiver.errors import Unavailable
from archiver.runtime.workers import local_workers


class _Fuse:
    """Pickling this kills the process a moment later, when it has begun to send what came before."""

    def __reduce__(self):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        return int, ()


def _work(when):
    if when == "while working":
        os.kill(os.getpid(), signal.SIGKILL)
    return (bytes(2**28), _Fuse()) if when == "while sending its result" else None


@pytest.mark.slow
@pytest.mark.parametrize("when", ["while working", "while sending its result"])
def test_a_worker_that_dies_ends_the_job(when):
    with pytest.raises(Unavailable, match="A worker process died"), local_workers(2) as workers:
        list(workers.map(_work, ["never", "never", when, "never"]))
