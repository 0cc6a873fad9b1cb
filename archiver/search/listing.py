"""The schema of search-index.txt, the only search file that ever changes. Its first line names the present runs."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from archiver.format.canonical import Document
from archiver.format.fields import Position, Uuid

PATH = "search-index.txt"
LIMIT = 2**22

FolderName = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class SearchRun(Document, frozen=True, kw_only=True):
    name: FolderName
    messages: int
    first_day: int
    last_day: int
    """Both are counted in days since 1970-01-01."""
    key_bits: int
    message_bits: int
    shard_bits: int


class LookupRun(Document, frozen=True, kw_only=True):
    name: FolderName
    shards: Annotated[int, Meta(ge=1)]


class RunListing(Document, frozen=True, kw_only=True):
    listing_version: Literal[1]
    history_lineage: Uuid
    at: Position
    search: tuple[SearchRun, ...]
    lookup: tuple[LookupRun, ...]
    """Both lists begin with the oldest run."""


def day_number(time: str) -> int:
    return (date.fromisoformat(time[:10]) - date(1970, 1, 1)).days
