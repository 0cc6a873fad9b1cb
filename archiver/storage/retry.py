"""Makes a request across a network under a deadline, and tries it again after a transient failure."""

import random
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from archiver.errors import Unavailable
from archiver.storage import deadline

Result = TypeVar("Result")

PAUSES: tuple[float, ...] = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)
STALLED_SECONDS = 45.0
"""A try that stalls is the last one if the tries have, between them, gone this long without moving data."""
WAITING_SECONDS = 125.0
"""No try begins later than this, counting pauses and time without data. A Retry-After of two minutes still fits."""
TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})


class TransientError(Exception):
    """A failure that may not happen again."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def retrying(request: Callable[[], Result], what: str) -> Result:
    """Calls `request`, which must read its whole answer, and report a large body to `deadline.received`."""
    pauses = iter(PAUSES)
    idle = paused = 0.0
    while True:
        limit = deadline.Deadline()
        try:
            with closing(limit), limit.running():
                return request()
        except (TransientError, deadline.Overdue) as error:
            idle_in_try = time.monotonic() - limit.progressed_at
            idle += idle_in_try
            has_stalled = idle_in_try >= deadline.STEP_SECONDS and idle > STALLED_SECONDS
            longest = next(pauses, None)
            retry_after = error.retry_after if isinstance(error, TransientError) else 0
            pause = max(retry_after, (longest or 0) * random.uniform(0.5, 1))
            paused += pause
            if longest is None or has_stalled or idle + paused > WAITING_SECONDS:
                raise Unavailable(f"Cannot {what}: {error}. Try again later.") from error
            time.sleep(pause)
