"""Encodes and reads the tables from message id to sequence and page. site/search/ids.js reads them too.

shard = "ARLK"  entry*
entry = message_id[16]  conversation_id[16]  sequence:u64  page:u32          (big-endian)
"""

import struct
from collections.abc import Iterable

from archiver.errors import Unavailable
from archiver.format.canonical import decode
from archiver.format.fields import MAX_SEQUENCE
from archiver.search import listing
from archiver.search.listing import LookupRun, RunListing
from archiver.storage.store import ObjectTooLarge, ReadStore

MAGIC = b"ARLK"
_ENTRY = struct.Struct(">16s16sQI")
_PRIME = 2**32 - 5
_MAX_RUNS = 5
"""There is one run for each tier and one for the last segment, so a listing with more is not ours."""
_SHARD_LIMIT = 2**22


def shard_of(message_id: str, shards: int) -> int:
    """Mails with one Message-ID have version 8 ids with the same first half, and so share a shard."""
    digits = message_id.replace("-", "")
    return int(digits[:16] if digits[12] == "8" else digits, 16) % _PRIME % shards


def shard_path(run: LookupRun, shard: int) -> str:
    return f"lookup/{run.name}/{shard}.bin"


def encode_shard(entries: Iterable[tuple[str, str, int, int]]) -> bytes:
    return MAGIC + b"".join(
        _ENTRY.pack(_packed(message_id), _packed(conversation_id), sequence, page)
        for message_id, conversation_id, sequence, page in entries
    )


def _packed(uuid: str) -> bytes:
    return bytes.fromhex(uuid.replace("-", ""))


def locate(store: ReadStore, message_id: str) -> int | None:
    """Return the sequence that the site gives for a message, if any. It is only a hint, which the caller must prove.

    This takes one request for the listing and one for each run asked, starting with the oldest and largest.
    """
    try:
        wanted = _packed(message_id)
        first_line = (store.get(listing.PATH, listing.LIMIT) or b"").partition(b"\n")[0]
        for run in decode(first_line, RunListing).lookup[:_MAX_RUNS] if len(wanted) == 16 else ():
            data = store.get(shard_path(run, shard_of(message_id, run.shards)), _SHARD_LIMIT) or b""
            if not data.startswith(MAGIC):
                return None
            for found, _, sequence, _ in _ENTRY.iter_unpack(data[len(MAGIC) :]):
                if found == wanted:
                    return sequence if 1 <= sequence <= MAX_SEQUENCE else None
    except (Unavailable, ObjectTooLarge, ValueError, struct.error):
        pass
    return None
