"""A lock made of one object and compare-and-swap, for stores that have no locks.

The holder rewrites the object every few seconds. A rival that watches it stay the same for `LIFETIME` takes it over.
Each side measures only how long it has waited itself, so clocks need not agree.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from archiver.errors import InvalidInput, Unavailable
from archiver.storage.store import STATE, Conflict, LateWrite, LockLost, ObjectTooLarge, Store, Versioned, still_locked

KEY = f"{STATE}lease.json"
LIFETIME = 40.0


def no_conditional_writes(location: str) -> InvalidInput:
    return InvalidInput(
        f"{location} does not honour conditional writes, so two runs at once could lose each other's work. "
        "If you make sure that only one run writes there at a time, say so with --single-writer."
    )


def _now() -> tuple[float, float]:
    """Reads both clocks: the monotonic one stops while a machine sleeps, and the wall clock may be set back."""
    return time.monotonic(), time.time()


def _seconds_since(moment: tuple[float, float]) -> float:
    return max(now - then for now, then in zip(_now(), moment, strict=True))


class Lease:
    """The lease of one run. Its `store` must be one that does not check this lease before each write."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.owner = secrets.token_hex(16)
        self._writes = 0
        self._version: str | None = None
        self._renewed = (0.0, 0.0)
        self._lost = False
        self._mutex = threading.Lock()

    @contextmanager
    def held(self, wait: float) -> Iterator[Callable[[], None]]:
        """Holds the lease, and yields a function to call before each write, which raises `LockLost` if it is lost."""
        stop = threading.Event()
        renewer = threading.Thread(target=self._keep_renewing, args=(stop,), daemon=True)
        self._acquire(wait)
        try:
            self._test_conditions()
            renewer.start()
            yield self._check
        finally:
            stop.set()
            with suppress(Unavailable), self._mutex:  # A lease that cannot be deleted expires.
                if self._is_ours(self._read()):
                    self._store.delete([KEY])

    def _acquire(self, wait: float) -> None:
        start = since = time.monotonic()
        watched, is_alive = None, False
        while True:
            found = self._read()
            version = found.version if found else None
            if version != watched:
                is_alive = watched is not None
                watched, since = version, time.monotonic()
            if not found or time.monotonic() - since >= LIFETIME:
                self._version = version
                if self._write():
                    return
                is_alive = True
            # Even a short wait lasts until we know whether the holder is alive, or a dead one's lease would never end.
            if is_alive and time.monotonic() - start >= wait:
                raise still_locked(self._store.location, wait)
            time.sleep(min(1.0, LIFETIME / 20))

    def _test_conditions(self) -> None:
        """Checks that the store obeys write conditions, as some ignore them: one true and both false ones are tried."""
        stale = self._version
        if not self._write():
            raise no_conditional_writes(self._store.location)
        for version in (None, stale):
            with suppress(Conflict):
                self._store.swap(KEY, self._next_content(), version)
                raise no_conditional_writes(self._store.location)

    def _keep_renewing(self, stop: threading.Event) -> None:
        while not stop.wait(LIFETIME / 5):
            with suppress(Unavailable), self._mutex:
                if not stop.is_set():
                    self._lost = self._lost or not self._write()

    def _check(self) -> None:
        if self._lost or _seconds_since(self._renewed) > LIFETIME / 2:
            with self._mutex:
                self._lost = self._lost or (_seconds_since(self._renewed) > LIFETIME / 2 and not self._write())
            if self._lost:
                raise LockLost(f"This run stalled, and another took over {self._store.location}. Run again.")

    def _write(self) -> bool:
        began, data = _now(), self._next_content()
        try:
            self._version = self._store.swap(KEY, data, self._version)
        except Conflict:
            found = self._read()  # An earlier write of ours may have succeeded although its response was lost.
            if not found or not self._is_ours(found) or found.version == self._version:
                return False
            self._version = found.version
            if found.data != data:
                return self._write()
        self._renewed = began
        return True

    def _next_content(self) -> bytes:
        """Equal bytes would get an equal version, so every write has different bytes."""
        self._writes += 1
        return b'{"owner":"%s","write":%d}' % (self.owner.encode(), self._writes)

    def _is_ours(self, found: Versioned | None) -> bool:
        return bool(found and self.owner.encode() in found.data)

    def _read(self) -> Versioned | None:
        try:
            return self._store.get_versioned(KEY, 4096)
        except ObjectTooLarge:
            raise InvalidInput(f"{self._store.location}: {KEY} is not a lease. Move it away.") from None


class BorrowedLease:
    """A worker's view of its run's lease. The worker cannot renew it, so it reads it before and after its writes."""

    def __init__(self, store: Store, owner: str) -> None:
        self._store = store
        self._owner = owner
        self._seen = (0.0, 0.0)
        self._has_written = False
        self._mutex = threading.Lock()

    @contextmanager
    def watched(self) -> Iterator[Callable[[], None]]:
        """Yields a function to call before each write. Raises `LateWrite` if a write may have come too late."""
        self._look()
        try:
            yield self._check
        finally:
            if self._has_written:
                self._look()

    def _check(self) -> None:
        with self._mutex:
            if _seconds_since(self._seen) > LIFETIME / 40:
                self._look()
            self._has_written = True

    def _look(self) -> None:
        began, found = _now(), self._store.get(KEY, 4096)
        if not found or self._owner.encode() not in found:
            raise (LateWrite if self._has_written else LockLost)(
                f"A worker found that this run does not hold {self._store.location}. If another run has taken over, "
                "run again. Otherwise, check that the workers' AWS_* settings lead to the same bucket."
            )
        self._seen = began
