"""Builds the files of a run's words, pairs and threads, in two steps that each divide among any number of workers.

First, `index_texts` and `index_labels` turn some of the run's messages into one piece for each bucket. Then
`merge_bucket` turns all the pieces of one bucket into its files. A piece may be empty, and can then be left out.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from archiver.format.events import Message, MessageCreated
from archiver.format.segment import FRAME_OVERHEAD, MAGIC
from archiver.search.listing import IMPACT_BITS, SearchRun, TableName
from archiver.search.name_lists import Author
from archiver.search.pieces import Bucket, Divider
from archiver.search.postings import LOW_BITS, Postings, Searchable, Vocabulary, labelled, postings_of
from archiver.search.sorting import bucket_contents

_TABLES: tuple[TableName, ...] = ("words", "pairs", "threads")
_LABELS_AT_ONCE = 2**16


def bucket_count(run: SearchRun) -> int:
    return len(_buckets(run))


def bucket_files(run: SearchRun, bucket: int) -> list[str]:
    own = _buckets(run)[bucket]
    return list(map(own.file_name, own.shards))


def index_texts(run: SearchRun, segments: Iterable[tuple[int, bytes]]) -> list[bytes]:
    """Return the pieces for checked segments, each of which comes with the run's number of its first message."""
    return index_messages(run, ((first, list(_messages_in(data))) for first, data in segments))


def index_messages(run: SearchRun, series: Iterable[tuple[int, list[Searchable]]]) -> list[bytes]:
    """Return the pieces for series of messages, each of which comes with the run's number of its first message."""
    tables, vocabulary = _Tables(run), Vocabulary()
    for first, messages in series:
        for name, postings in postings_of(messages, vocabulary):
            tables.add(name, postings, first)
    tables.dividers["words"].spellings.update(vocabulary.counts)
    return tables.pieces()


def index_labels(run: SearchRun, channels: Iterable[tuple[int, list[str]]], authors: Iterable[Author]) -> list[bytes]:
    """Return the pieces for the channels of some messages, by their numbers in the run, and for some authors."""
    tables = _Tables(run)
    blocks: dict[int, list[tuple[int, str]]] = {}
    for number, names in channels:
        block, place = divmod(number, _LABELS_AT_ONCE)
        blocks.setdefault(block, []).extend((place, name) for name in names if name)
    for block, values in blocks.items():
        tables.add("words", labelled("channel", values), block * _LABELS_AT_ONCE)
    tables.dividers["words"].authors += authors
    return tables.pieces()


def merge_bucket(
    run: SearchRun, bucket: int, pieces: Iterable[bytes], scratch: Path | None
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and bytes of each of the bucket's files. The pieces may come in any order.

    A large bucket passes through temporary files in the folder `scratch`, which several merges may share.
    """
    return bucket_contents(run, _buckets(run)[bucket], pieces, scratch)


def _whole_table(run: SearchRun, name: TableName) -> Bucket:
    table = run.tables[name]
    return Bucket(name, table.shard_bits, 0, table.shard_bits, table.key_bits, run.message_bits + IMPACT_BITS)


def _buckets(run: SearchRun) -> list[Bucket]:
    return [bucket for name in _TABLES for bucket in _whole_table(run, name).parts()]


class _Tables:
    def __init__(self, run: SearchRun) -> None:
        self._run = run
        self.dividers = {name: Divider(_whole_table(run, name)) for name in _TABLES}

    def add(self, name: TableName, postings: Postings, first: int) -> None:
        keys = postings >> np.uint64(64 - self._run.tables[name].key_bits)
        self.dividers[name].add(keys, (postings & np.uint64(2**LOW_BITS - 1)) + np.uint64(first << IMPACT_BITS))

    def pieces(self) -> list[bytes]:
        return [piece for divider in self.dividers.values() for piece in divider.pieces()]


class _MessageEvent(msgspec.Struct, gc=False):
    data: Message


_decode_message = msgspec.json.Decoder(_MessageEvent).decode


def _messages_in(segment: bytes) -> Iterator[Searchable]:
    """The segment has been checked, so only the frames of messages are decoded."""
    view, start = memoryview(segment), len(MAGIC)
    while start < len(segment):
        end = start + int.from_bytes(segment[start : start + 4]) + FRAME_OVERHEAD
        if segment[start + 4] == MessageCreated.code:
            yield Searchable.of(_decode_message(view[start + FRAME_OVERHEAD - 4 : end - 4]).data)
        start = end
