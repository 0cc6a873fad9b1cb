"""A lock on a directory that the kernel drops when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from archiver.errors import Unavailable
from archiver.storage.store import still_locked


@contextmanager
def locked(directory: Path, wait: float, name: str) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + wait
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise still_locked(name, wait) from None
                time.sleep(0.05)
        if not os.fstat(descriptor).st_nlink:
            raise Unavailable(f"Another run held {name}, and removed it. Run again.")
        yield
    finally:
        os.close(descriptor)
