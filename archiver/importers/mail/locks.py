"""Waits for a mail server that is writing to an mbox, and keeps it out while the mbox is read."""

import errno
import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from archiver.errors import Unavailable
from archiver.importers.files import File

WAIT_SECONDS = 30.0
STALE_SECONDS = 600
"""Mail servers take a lock file that is some minutes old for the remains of a crash."""


@contextmanager
def locked(file: File) -> Iterator[None]:
    """Servers use fcntl, flock or a file NAME.lock. Only the first two are taken, so that reading writes nothing."""
    if file.tree_label:
        yield  # No server writes into a zip or a tar.
        return
    with open(file.path, "rb") as stream:
        deadline = time.monotonic() + WAIT_SECONDS
        while not _take(stream, Path(f"{file.path}.lock")):
            if time.monotonic() >= deadline:
                raise Unavailable(
                    f"A mail server or reader has locked {file.label}, and did not finish within {WAIT_SECONDS:g} s. "
                    "Nothing was changed. Run again."
                )
            time.sleep(0.1)
        yield


def _take(stream: IO[bytes], lock_file: Path) -> bool:
    with suppress(OSError):
        if time.time() - lock_file.lstat().st_mtime < STALE_SECONDS:
            return False
    try:
        fcntl.lockf(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            return True  # This file system has no locks, so no server can hold one.
        # A server that takes the two in the other order would wait for us.
        fcntl.lockf(stream, fcntl.LOCK_UN)
        return False
    return True
