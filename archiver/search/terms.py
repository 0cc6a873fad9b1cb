"""Builds the files of a run's words, pairs and threads, in two steps that each divide among any number of workers.

First, `index_texts` and `index_labels` turn some of the run's messages into one piece for each bucket. Then
`merge_bucket` turns all the pieces of one bucket into its files. A piece may be empty, and can then be left out.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from archiver.format.events import Message, MessageCreated
from archiver.format.segment import frames_of
from archiver.search.listing import IMPACT_BITS, SearchRun, TableName
from archiver.search.name_lists import Author, author_lists, spelling_lists
from archiver.search.pieces import Bucket, Divider
from archiver.search.postings import Postings, Searchable, labelled, postings_of
from archiver.search.sorting import bucket_contents
from archiver.search.vocabulary import Spellings

_TABLES: tuple[TableName, ...] = ("words", "pairs", "threads")


def bucket_count(run: SearchRun) -> int:
    return len(_buckets(run))


def bucket_files(run: SearchRun, bucket: int) -> list[str]:
    own = _buckets(run)[bucket]
    return list(map(own.file_name, own.shards))


def index_texts(run: SearchRun, segments: Iterable[tuple[int, bytes]]) -> list[bytes]:
    """Return the pieces for checked segments, each of which comes with the run's number of its first message."""
    return index_messages(run, (one for first, data in segments for one in enumerate(_messages_in(data), first)))


def index_messages(run: SearchRun, messages: Iterable[tuple[int, Searchable]]) -> list[bytes]:
    """Return the pieces for messages, each of which comes with its number in the run."""
    return _pieces(run, postings_of(messages), ())


def index_labels(run: SearchRun, channels: Iterable[tuple[int, list[str]]], authors: Iterable[Author]) -> list[bytes]:
    """Return the pieces for the channels of some messages, by their numbers in the run, and for some authors."""
    values = ((number, name) for number, names in channels for name in names if name)
    return _pieces(run, [labelled("words", "channel", values)], authors)


def merge_bucket(
    run: SearchRun, bucket: int, pieces: Iterable[bytes], scratch: Path | None
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and bytes of each of the bucket's files. The pieces may come in any order.

    A large bucket passes through temporary files in the folder `scratch`, which several merges may share.
    """
    return bucket_contents(run, _buckets(run)[bucket], pieces, scratch)


def _whole_table(run: SearchRun, name: TableName) -> Bucket:
    table = run.tables[name]
    return Bucket(name, 0, table.shard_bits, table.key_bits, run.message_bits + IMPACT_BITS)


_parts_of = lru_cache(64)(Bucket.parts)


def _buckets(run: SearchRun) -> list[Bucket]:
    return [bucket for name in _TABLES for bucket in _parts_of(_whole_table(run, name))]


def _pieces(run: SearchRun, found: Iterable[Postings | Spellings], authors: Iterable[Author]) -> list[bytes]:
    dividers = {name: Divider(_whole_table(run, name)) for name in _TABLES}
    for some in found:
        if isinstance(some, Spellings):
            dividers["words"].add_lists(spelling_lists(some, run.tables["words"].shard_bits))
        else:
            key_bits = run.tables[some.table].key_bits
            dividers[some.table].add(some.keys >> np.uint64(64 - key_bits), some.lows.view(np.uint64))
    dividers["words"].add_lists(author_lists(authors, run.tables["words"].shard_bits))
    return [piece for divider in dividers.values() for piece in divider.pieces()]


class _MessageEvent(msgspec.Struct, gc=False):
    data: Message


_decode_message = msgspec.json.Decoder(_MessageEvent).decode


def _messages_in(segment: bytes) -> Iterator[Searchable]:
    """The segment has been checked, so only the frames of messages are decoded."""
    for code, _, event in frames_of(segment):
        if code == MessageCreated.code:
            yield Searchable.of(_decode_message(event).data)
