"""Pools the connections to a corpus file that may be replaced at any moment.

SQLite finds a file's log by name, and would play it into whatever file is moved to that name. So connections are
closed as soon as they are idle, which empties the log, and no connection to a new file opens beside one to the old.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from archiver.corpus.database import Corpus

WAIT_SECONDS = 10
"""The service waits this long for another writer, such as an import."""
_IDLE_SECONDS = 0.1


class Pool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._changed = threading.Condition()  # Its lock is reentrant, so `corpus` may call `close`.
        self._idle: list[Corpus] = []
        self._lent = 0
        self._used_at = 0.0
        self._file: os.stat_result | None = None

    @contextmanager
    def corpus(self) -> Iterator[Corpus]:
        with self._changed:
            self._changed.wait_for(lambda: not self._lent or self._in_place())
            if not self._in_place():
                self.close()
                self._file = self._stat()
            opened = self._idle.pop() if self._idle else None
            self._lent += 1
        try:
            opened = opened or Corpus(self._path, WAIT_SECONDS)
            opened.name = self._path.name  # The name appears in responses, which must not reveal the server's folders.
            yield opened
        finally:
            with self._changed:
                if opened:
                    self._idle.append(opened)
                self._lent -= 1
                self._used_at = time.monotonic()
                self._changed.notify_all()

    @property
    def is_idle(self) -> bool:
        return bool(self._idle) and not self._lent and time.monotonic() - self._used_at > _IDLE_SECONDS

    def close(self) -> None:
        """Close the connections that are not in use. The pool stays usable."""
        with self._changed:
            if self._idle and not self._in_place():
                self._idle[0].empty_log()  # Closing alone would leave the log behind, beside the new file.
            while self._idle:
                self._idle.pop().close()

    def _stat(self) -> os.stat_result | None:
        try:
            return self._path.stat()
        except OSError:
            return None

    def _in_place(self) -> bool:
        now = self._stat()
        return os.path.samestat(now, self._file) if now and self._file else now is self._file
