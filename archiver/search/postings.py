"""Turns messages into sorted postings, without making a Python object for each word.

    posting = key:40  message:20  impact:4          (one unsigned 64-bit integer)

A key is the hash of a word, of two neighbouring words with what joins them, or of a channel. site/search/keys.js
computes the same. All arithmetic is on integers, so every machine builds the same index.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from archiver.search.folding import fold

Postings = NDArray[np.uint64]

MESSAGE_BITS = 20
LOW_BITS = MESSAGE_BITS + 4

_BATCH_BYTES = 2**18
"""Arrays for this much text stay in the processor's cache. A longer text is cut into parts."""

_K1, _K2, _K3 = map(np.uint64, (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xC2B2AE3D27D4EB4F))
_KEY = np.uint64(2**64 - 2**LOW_BITS)
_AUTHOR_SALT = np.uint64(256)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)

# Separators become bytes below "0". Four kinds keep a value of their own, because the indexer needs them.
_DOT, _UNDERSCORE, _NEWLINE, _QUOTE = 1, 2, 4, 8
_SIGNS = {ord("."): _DOT, ord("_"): _UNDERSCORE, ord("\n"): _NEWLINE, ord(">"): _QUOTE}
_CLASSES = bytes(
    bytes([byte]).lower()[0] if byte > 127 or chr(byte).isalnum() else _SIGNS.get(byte, 0) for byte in range(256)
)
_FIRST_LETTER = ord("0")
_NEXT_WORD = re.compile(rb"[\0-/]([0-\xff]+)")
_LONG_GAP = re.compile(rb"(?<![^0-9A-Za-z\x80-\xff])[^0-9A-Za-z\x80-\xff]{1000,}")

_QUOTED, _OWN, _TITLE = 1, 4, 12
"""The weight of one occurrence of a word in a quotation, in the author's own text, and in a title."""
_LENGTH_CLASSES = 25
_MAX_WEIGHT = 255


def _impacts() -> NDArray[np.uint64]:
    """Tabulate BM25's term factor in eight steps, by the bit length of a text's size and a key's weight in it.

    k1 is 1.25 occurrences and b is one half. The usual length is taken to be 1 KiB, since a run never changes.
    """
    size, weight = 2 ** np.arange(_LENGTH_CLASSES, dtype=np.int64)[:, None], np.arange(_MAX_WEIGHT + 1)
    return (8 * weight * 2048 // (weight * 2048 + 5 * (1024 + size * 3 // 4))).astype(np.uint64).ravel()


_IMPACTS = _impacts()


class Searchable(Struct, gc=False):
    title: str
    body: str
    author: str
    channels: list[str]


class _Text(Struct, gc=False):
    message: int
    weight: int
    folded: bytes


def postings_of(messages: list[Searchable], first: int) -> Iterator[Postings]:
    """Yield sorted arrays for messages numbered from `first`. Only a text that was cut into parts repeats a key."""
    texts: list[_Text] = []
    authors: list[_Text] = []
    sizes = np.array([min(len(message.body).bit_length(), _LENGTH_CLASSES - 1) for message in messages], np.intp)
    rows = sizes * (_MAX_WEIGHT + 1)
    for number, message in enumerate(messages):
        texts += _Text(number, _TITLE, fold(message.title)), _Text(number, _OWN, fold(message.body))
        authors.append(_Text(number, _OWN, fold(message.author)))
    for group, salt in ((texts, np.uint64(0)), (authors, _AUTHOR_SALT)):
        for batch in _batches(group):
            if len(occurrences := _occurrences(batch, salt)):
                yield _weighed(occurrences, rows) + np.uint64(first << 4)
    channels = {
        _channel_key(name) | number << 4
        for number, message in enumerate(messages, first)
        for name in message.channels
        if name
    }
    yield np.array(sorted(channels), np.uint64)


@lru_cache(64)
def _channel_key(name: str) -> int:
    return int.from_bytes(sha256(name.encode().strip().lower()).digest()[:5]) << LOW_BITS


def _batches(texts: Iterable[_Text]) -> Iterator[list[_Text]]:
    batch: list[_Text] = []
    size = 0
    for text in texts:
        if size >= _BATCH_BYTES and text.message != batch[-1].message:
            yield batch
            batch, size = [], 0
        if len(text.folded) > _BATCH_BYTES:
            yield from ([_Text(text.message, text.weight, part)] for part in _parts(text.folded))
        elif text.folded:
            batch.append(text)
            size += len(text.folded)
    if batch:
        yield batch


def _parts(folded: bytes) -> Iterator[bytes]:
    """Each part begins with the last word of the one before, so that no pair is lost."""
    folded = _LONG_GAP.sub(b"\n", folded)
    classes, start = folded.translate(_CLASSES), 0
    while shared := _NEXT_WORD.search(classes, start + _BATCH_BYTES):
        yield folded[start : shared.end()]
        start = shared.start(1)
    yield folded[start:]


def _occurrences(batch: list[_Text], salt: np.uint64) -> Postings:
    """Return an unsorted posting for each word and each pair of words, with a weight in place of the impact."""
    data = b"\n".join([b"", *[text.folded for text in batch], bytes(8)]).translate(_CLASSES)
    classes = np.frombuffer(data, np.uint8)
    is_letter = classes >= _FIRST_LETTER
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1]) + 1
    starts, ends = np.ascontiguousarray(edges.reshape(-1, 2).T)
    count = len(starts)
    if not count:
        return np.empty(0, np.uint64)
    hashes = _hashes(data, starts, ends) + salt

    bounds = np.searchsorted(starts, np.cumsum([1, *[len(text.folded) + 1 for text in batch]]))
    low = np.repeat(np.array([text.message << 4 | text.weight for text in batch], np.uint64), np.diff(bounds))
    lines = np.flatnonzero(classes == _NEWLINE)
    line_bounds = np.searchsorted(starts, lines)
    quoted = np.repeat(classes[lines[:-1] + 1] == _QUOTE, np.diff(line_bounds))
    low -= quoted * np.uint8(_OWN - _QUOTED)

    found = np.empty(2 * count - 1, np.uint64)
    words, pairs = found[:count], found[count:]
    np.multiply(hashes, _K2, out=words)
    np.multiply(hashes[:-1], _K3, out=pairs)
    pairs += hashes[1:]
    pairs += (classes.take(ends[:-1]) & (_DOT | _UNDERSCORE)) * (starts[1:] - ends[:-1] == 1)
    pairs *= _K2
    found &= _KEY
    words |= low
    pairs |= low[:-1]
    # Drop the pairs that span two texts: overwrite them with the array's first entries, then cut those entries off.
    across = bounds[1:][(np.diff(bounds) > 0) & (bounds[1:] < count)] - 1
    pairs[across] = found[: len(across)]
    return found[len(across) :]


def _hashes(data: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Postings:
    """Hash each word's first 16 bytes, last 8 bytes and length."""
    eight_at: Postings = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    lengths = ends - starts
    hashes = _mixed(eight_at[starts] & _FIRST_BYTES.take(lengths, mode="clip"))
    long = np.flatnonzero(lengths > 8)
    last = ends[long] - 8
    middle = eight_at[np.minimum(starts[long] + 8, last)]
    hashes[long] = _mixed(_mixed(hashes[long] ^ middle) ^ eight_at[last]) + lengths[long].astype(np.uint64) * _K3
    return hashes


def _mixed(values: Postings) -> Postings:
    values *= _K1
    values ^= values >> np.uint64(32)
    return values


def _weighed(occurrences: Postings, rows: NDArray[np.intp]) -> Postings:
    """Merge a key's occurrences in a message into one posting. `rows` gives each message's offset in `_IMPACTS`."""
    occurrences.sort()
    running = np.cumsum(occurrences & np.uint64(15)).view(np.int64)
    occurrences >>= np.uint64(4)
    is_last = np.ones(len(occurrences), np.bool_)
    np.not_equal(occurrences[1:], occurrences[:-1], out=is_last[:-1])
    lasts = np.flatnonzero(is_last)
    postings, weights = occurrences.take(lasts), running.take(lasts)
    weights[1:] = np.diff(weights)
    np.minimum(weights, _MAX_WEIGHT, out=weights)
    weights += rows.take(postings.view(np.int64) & 2**MESSAGE_BITS - 1)
    postings <<= np.uint64(4)
    postings |= _IMPACTS.take(weights)
    return postings
