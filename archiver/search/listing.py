"""The schema of search-index.txt, the only search file that ever changes. Its first line names the present runs."""

from datetime import date
from struct import Struct
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from archiver.format.canonical import Document
from archiver.format.fields import Position, SequenceNumber, Uuid

PATH = "search-index.txt"
LIMIT = 2**22

FolderName = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
TableName = Literal["words", "pairs", "threads"]

MAGIC = b"ARSX"
SLOT_BITS = 8
"""A file of postings has 2**8 slots of them."""
IMPACT_BITS = 4
IN_TITLE = 8
"""This bit of an impact says that the key is in the message's title."""
NAMES_SLOT = 2**SLOT_BITS
"""A file of words has a slot of authors after its postings, and then one of spellings for each length of word."""
SPELLED_LENGTHS = range(3, 21)
PLACES_IN_SLOT = 4
PLACES_IN_FILE = 2048
PAGES_IN_FILE = 512
PAGE_ENTRY = Struct(">16sQI")
"""A message's conversation id, sequence and page."""
LOOKUP_PARTS = 32


class PostingsTable(Document, frozen=True, kw_only=True):
    """The shape of one of a run's three tables of postings."""

    key_bits: Annotated[int, Meta(ge=28, le=40)]
    shard_bits: Annotated[int, Meta(ge=0, le=20)]


class SearchRun(Document, frozen=True, kw_only=True):
    name: FolderName
    messages: Annotated[int, Meta(ge=1, le=2**30)]
    byte_count: int
    """The size of the run's segments, from which a reader estimates that of its files."""
    first_day: int
    last_day: int
    """Both are counted in days since 1970-01-01."""
    tables: dict[TableName, PostingsTable]

    @property
    def message_bits(self) -> int:
        return (self.messages - 1).bit_length()


class LookupRun(Document, frozen=True, kw_only=True):
    name: FolderName
    shards: Annotated[int, Meta(ge=1)]
    part: Annotated[int, Meta(ge=0, lt=LOOKUP_PARTS)] | None = None
    """The run holds only the ids of this part. Without one, it holds all the ids of its segments."""


class RunListing(Document, frozen=True, kw_only=True):
    listing_version: Literal[2]
    history_lineage: Uuid
    at: Position
    search: tuple[SearchRun, ...]
    lookup: tuple[LookupRun, ...]
    """Search runs come oldest first, and so do the lookup runs that may hold one id."""
    base_url: str | None = None
    author_pages: bool = False
    channel_labels: tuple[tuple[str, str], ...] = ()
    """The name that the index has for a renamed channel, with each of its later names. Pages show the last of them."""
    titles: tuple[tuple[Uuid, SequenceNumber, str], ...] = ()
    """Each conversation that an earlier mail has renamed, with that mail's sequence and title.

    Runs never change, so they have the title with which a conversation arrived.
    """


class _LookupPart(msgspec.Struct):
    lookup: tuple[LookupRun, ...]


def lookup_runs(first_line: bytes) -> tuple[LookupRun, ...]:
    """Read only the lookup runs of a listing, which every version of it has."""
    return msgspec.json.decode(first_line, type=_LookupPart).lookup


def day_number(time: str) -> int:
    return (date.fromisoformat(time[:10]) - date(1970, 1, 1)).days
