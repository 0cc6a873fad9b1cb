"""Hands each change to a function, and remembers how far it got."""

import os
from collections.abc import Callable
from contextlib import closing

from msgspec.structs import replace

from archiver.client.checkpoint import Checkpoint
from archiver.client.client import Client, Page
from archiver.client.consumer import Consumer
from archiver.protocol.wire import EVERYTHING, Change, Filters

Handler = Callable[[Change], object]


class Follower(Consumer):
    """A change counts as handled when the handler returns. After a kill, the current change is handled again."""

    _role = "follower"
    _application_id = int.from_bytes(b"ArFo")

    def __init__(
        self,
        client: Client,
        path: str | os.PathLike[str],
        filters: Filters = EVERYTHING,
        *,
        start: Checkpoint | None = None,
    ) -> None:
        """`start` is where to begin if the file has no checkpoint yet."""
        if start is not None:
            client.checked_checkpoint(start, "changes", filters)
        super().__init__(client, path, filters)
        if start and not self.checkpoint:
            self._save(start)

    def catch_up(self, handle: Handler) -> None:
        """Handle what is new, and return."""
        with self._running():
            for page in self._pages():
                self._handle(page, handle)

    def follow(self, handle: Handler) -> None:
        """Handle changes as they come, until `stop`."""
        with self._running(), closing(self._live_pages(lambda: None)) as pages:
            for page in pages:
                self._handle(page, handle)

    def _handle(self, page: Page[Change], handle: Handler) -> None:
        # Each saved checkpoint survives a kill. The file is synced to disk only once for each page.
        with self._translating_errors():
            self._db.execute("PRAGMA synchronous = NORMAL")
        before = self.checkpoint
        try:
            for change in page.items:
                if self._stopping.is_set():
                    return
                handle(change)
                self._save(replace(page.checkpoint, sequence=change.event.sequence, fingerprint=change.fingerprint))
            if page.checkpoint != self.checkpoint:
                self._save(page.checkpoint)
        finally:
            with self._translating_errors():
                if self.checkpoint != before:
                    self._db.execute("PRAGMA wal_checkpoint")
                self._db.execute("PRAGMA synchronous = FULL")
