"""Lets a temporary corpus leave its attachments in the archive, and fetch one only if it is read.

For such a file, the table `attachments` holds the number of its bytes in place of the bytes. Only the process that
built the corpus knows where to fetch them, so that opening a corpus file can never cause a request by itself.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Fetch = Callable[[str], bytes]
"""This returns the bytes that have the given SHA-256."""

_lenders: dict[str, Fetch] = {}


@contextmanager
def lending(corpus_path: str, fetch: Fetch) -> Iterator[None]:
    _lenders[corpus_path] = fetch
    try:
        yield
    finally:
        del _lenders[corpus_path]


def fetch_borrowed(corpus_path: str, sha256: str) -> bytes | None:
    fetch = _lenders.get(corpus_path)
    return fetch(sha256) if fetch else None
