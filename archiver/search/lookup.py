"""Encodes and reads the tables that say where each message is. site/search/ids.js reads them too.

shard   = "ARLK"  (message | alias)*
message = message_id[16]  conversation_id[16]  sequence:u64  page:u32        (big-endian)
alias   = alias_id[16]    message_id[16]       sequence:u64  0:u32

An alias leads from the key of an old link to its message.
"""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from archiver.errors import Unavailable
from archiver.format.canonical import DECODING_ERRORS
from archiver.format.fields import MAX_SEQUENCE
from archiver.search import listing
from archiver.search.listing import LOOKUP_PARTS, LookupRun
from archiver.storage.store import Forbidden, ObjectTooLarge, ReadStore

MAGIC = b"ARLK"
_ENTRY = struct.Struct(">16s16sQI")
_PRIME = 2**32 - 5
_MAX_RUNS = 5
"""At most this many runs may hold one id, so a listing with more is not ours."""
_SHARD_LIMIT = 2**22


class Entry(NamedTuple):
    leads_to: str
    """The id of a message's conversation, or of an alias's message."""
    sequence: int
    page: int


def spread_of(own_id: str) -> int:
    """Return the number whose remainders give an id's part and shard.

    Mails with one Message-ID have version 8 ids with the same first half, and so share a shard.
    """
    digits = own_id.replace("-", "")
    return int(digits[:16] if digits[12] == "8" else digits, 16) % _PRIME


def _paths_for(runs: Iterable[LookupRun], wanted_id: str) -> list[str]:
    """Return the files that may hold an id, oldest first."""
    spread = spread_of(wanted_id)
    return [shard_path(run, spread % run.shards) for run in runs if run.part in (None, spread % LOOKUP_PARTS)]


def shard_path(run: LookupRun, shard: int) -> str:
    return f"lookup/{run.name}/{shard}.bin"


def encode_shard(entries: Iterable[tuple[str, str, int, int]]) -> bytes:
    return MAGIC + b"".join(
        _ENTRY.pack(_packed(own_id), _packed(leads_to), sequence, page) for own_id, leads_to, sequence, page in entries
    )


def _packed(uuid: str) -> bytes:
    return bytes.fromhex(uuid.replace("-", ""))


def entries(store: ReadStore, wanted_id: str) -> Iterator[Entry]:
    """Yield what the site's tables have under an id. That is only a hint, which the caller must prove.

    This takes one request for the listing and one for each run asked, starting with the oldest.
    """
    with suppress(Unavailable, ObjectTooLarge, ValueError, *DECODING_ERRORS, struct.error):
        wanted = UUID(wanted_id).bytes
        first_line = (store.get(listing.PATH, listing.LIMIT) or b"").partition(b"\n")[0]
        for path in _paths_for(listing.lookup_runs(first_line), wanted_id)[:_MAX_RUNS]:
            data = store.get(path, _SHARD_LIMIT) or b""
            if not data.startswith(MAGIC):
                return
            for found, leads_to, sequence, page in _ENTRY.iter_unpack(data[len(MAGIC) :]):
                if found == wanted and 1 <= sequence <= MAX_SEQUENCE:
                    yield Entry(str(UUID(bytes=leads_to)), sequence, page)


def has_whole_shard(store: ReadStore, run: LookupRun, message_id: str) -> bool:
    """Whether the run's file for this id, if it should have one, is present and ends with a complete entry."""
    with suppress(Forbidden, ObjectTooLarge):
        files = (store.get(path, _SHARD_LIMIT) or b"" for path in _paths_for([run], message_id))
        return all(data.startswith(MAGIC) and not (len(data) - len(MAGIC)) % _ENTRY.size for data in files)
    return False


def locate(store: ReadStore, message_id: str) -> int | None:
    """Return the sequence that the site gives for a message, if any."""
    return next((entry.sequence for entry in entries(store, message_id) if entry.page), None)
