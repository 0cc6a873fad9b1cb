"""Turns messages into postings. A posting is a key, a message's number and an impact.

A key is the hash of a token, of a short series of tokens, or of a filter's value, as keys.py defines it. All
arithmetic is on integers, so every machine builds the same index.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from archiver.format.attachments import attachments_of
from archiver.format.events import Message
from archiver.search import keys
from archiver.search.folding import fold
from archiver.search.hashing import K1, K2, Amounts, Hashes, Offsets, totals
from archiver.search.language import searched_text
from archiver.search.listing import IMPACT_BITS, IN_TITLE, TableName
from archiver.search.tokens import Occurrences, Tokens
from archiver.search.vocabulary import Spellings, Vocabulary, Words

_BATCH_BYTES = 2**18
"""Arrays for this much text stay in the processor's cache. A longer text is cut into parts."""
_BYTES_PER_TEXT = 16
"""A text counts as this much longer, since some arrays of a batch grow with the number of its texts."""
_VOCABULARY_SIZE = 2**21
"""A vocabulary is stemmed once it has this size, which takes about 12 MiB of mail."""

_NEXT_WORD = re.compile(rb"[^0-9A-Za-z\x80-\xff]([0-9A-Za-z\x80-\xff]+)[!-/:-@\[-`{-~]{0,2}")
_LONG_GAP = re.compile(rb"(?<![^0-9A-Za-z\x80-\xff])[^0-9A-Za-z\x80-\xff]{10000,}")

_QUOTED, _OWN, _TITLE = 1, 4, 12
"""The weight of one occurrence of a word in a quotation, in the author's own text, and in a title."""
_LENGTH_CLASSES = 25
_MAX_WEIGHT = 255

_COUNT_SHIFT = 44
_IN_TITLE, _ONCE = 2**24, 2**_COUNT_SHIFT
"""A tally adds up three fields for a key in a message: its weight, its occurrences in the title, and all of them."""


def _impacts() -> Amounts:
    """Tabulate BM25's term factor in eight steps, by the bit length of a text's size and a key's weight in it.

    k1 is 1.25 occurrences and b is one half. The usual length is taken to be 1 KiB, since a run never changes.
    """
    size, weight = 2 ** np.arange(_LENGTH_CLASSES, dtype=np.int64)[:, None], np.arange(_MAX_WEIGHT + 1)
    impacts: Amounts = 8 * weight * 2048 // (weight * 2048 + 5 * (1024 + size * 3 // 4))
    return impacts.ravel()


_IMPACTS = _impacts()


class Searchable(Struct, gc=False):
    title: str
    body: str
    author: str
    conversation_id: str
    has_attachment: bool = False

    @classmethod
    def of(cls, message: Message) -> "Searchable":
        body, _ = searched_text(message.body, message.content_type)
        attached = bool(attachments_of(message))
        return cls(message.title or "", body, message.author, message.conversation_id, attached)


class Postings(NamedTuple):
    """Some postings of one table, in no order."""

    table: TableName
    keys: Hashes
    """Each key is in the top bits, and the other bits mean nothing."""
    lows: Amounts
    """Each is a message's number, followed by the bits of the impact."""


class _Text(Struct, gc=False):
    message: int
    weight: int
    length_class: int
    folded: bytes


def postings_of(messages: Iterable[tuple[int, Searchable]]) -> Iterator[Postings | Spellings]:
    """Yield the postings and spellings of numbered messages. Only a text that was cut into parts repeats a key."""
    authors: list[_Text] = []
    attachments: list[tuple[int, str]] = []
    conversations: list[tuple[int, str]] = []

    def texts() -> Iterator[_Text]:
        for number, message in messages:
            length_class = min(len(message.body).bit_length(), _LENGTH_CLASSES - 1)
            yield _Text(number, _TITLE, length_class, fold(message.title))
            yield _Text(number, _OWN, length_class, fold(message.body))
            authors.append(_Text(number, _OWN, length_class, fold(message.author)))
            conversations.append((number, message.conversation_id))
            if message.has_attachment:
                attachments.append((number, "attachment"))

    batches = _batches(texts())
    for first in batches:
        yield from _text_postings(chain([first], batches))
    for batch in _batches(authors):
        weigher = _Weigher(batch, keys.AUTHOR_SALT)
        words = weigher.weighed(weigher.tokens.words)
        yield Postings("words", words.hashes * K2, words.lows)
        yield from weigher.series("words")
    yield labelled("words", "has", attachments)
    yield labelled("threads", "conversation", conversations)


def _text_postings(batches: Iterator[list[_Text]]) -> Iterator[Postings | Spellings]:
    """Index as many of the batches as one vocabulary holds."""
    vocabulary, lows = Vocabulary(), []
    for batch in batches:
        weigher = _Weigher(batch)
        tokens, words = weigher.tokens, weigher.weighed(weigher.tokens.words)
        yield from weigher.series("pairs")
        spans = tokens.starts.take(words.places), tokens.ends.take(words.places)
        vocabulary.add(Words(tokens.data, words.hashes, *spans, words.tallies >> _COUNT_SHIFT))
        lows.append(words.lows)
        if vocabulary.size >= _VOCABULARY_SIZE:
            break
    word_keys, spellings = vocabulary.finish()
    yield from (Postings("words", *some) for some in zip(word_keys, lows, strict=True))
    yield spellings


_label_key = lru_cache(256)(keys.label_key)


def labelled(table: TableName, field: str, values: Iterable[tuple[int, str]]) -> Postings:
    """Return the postings of a filter, given its values with their messages' numbers."""
    found = {(_label_key(field, value), number) for number, value in values}
    label_keys, numbers = np.fromiter(chain.from_iterable(found), np.int64).reshape(-1, 2).T
    return Postings(table, label_keys.view(np.uint64) << np.uint64(64 - 40), numbers << IMPACT_BITS)


def _batches(texts: Iterable[_Text]) -> Iterator[list[_Text]]:
    batch: list[_Text] = []
    size = 0
    for text in texts:
        if size >= _BATCH_BYTES and text.message != batch[-1].message:
            yield batch
            batch, size = [], 0
        if len(text.folded) > _BATCH_BYTES:
            yield from ([replace(text, folded=part)] for part in _parts(text.folded))
        elif text.folded:
            batch.append(text)
            size += len(text.folded) + _BYTES_PER_TEXT
    if batch:
        yield batch


def _parts(folded: bytes) -> Iterator[bytes]:
    """Each part begins with the last word of the one before, so that no series of tokens is lost.

    A text can only be cut at a word, so the middle of a stretch of 10,000 bytes without one is left out.
    """
    folded = _LONG_GAP.sub(lambda gap: gap[0][:1000] + b"\n" + gap[0][-1000:], folded)
    start = 0
    while shared := _NEXT_WORD.search(folded, start + _BATCH_BYTES):
        yield folded[start : shared.end()]
        start = shared.start(1)
    yield folded[start:]


class _Found(NamedTuple):
    """One entry for each hash in each message."""

    hashes: Hashes
    lows: Amounts
    places: Offsets
    """Each is the position of one of the occurrences that were weighed."""
    tallies: Amounts


class _Weigher:
    """Merges the occurrences of a hash in a message of one batch into one entry, with its impact."""

    def __init__(self, batch: list[_Text], salt: int = 0) -> None:
        self.tokens = Tokens([text.folded for text in batch], salt)
        facts = [text.message for text in batch], [text.weight for text in batch], [text.length_class for text in batch]
        messages, weights, length_classes = np.array(facts, np.int64).repeat(2, axis=1)  # A text has two sections.
        self._lows, self._rows = messages << IMPACT_BITS, length_classes * (_MAX_WEIGHT + 1)
        tallies = weights + (weights == _TITLE) * _IN_TITLE + _ONCE
        tallies[1::2] -= _OWN - _QUOTED
        self._tallies = np.append(tallies, 0)  # What has section -1 does not count.
        self._marks = np.append(messages, -1).view(np.uint64) * K1
        """Adding its message's mark to a hash sets it apart from the same hash in other messages."""

    def weighed(self, occurrences: Occurrences) -> _Found:
        hashes, sections, counts = occurrences
        marked = self._marks.take(sections)
        marked += hashes
        tallies = self._tallies.take(sections)
        distinct, tallies, _ = totals(marked, tallies if counts is None else tallies * counts)
        sections = sections.take(distinct)
        lows = _IMPACTS.take(self._rows.take(sections) + np.minimum(tallies & _IN_TITLE - 1, _MAX_WEIGHT))
        lows |= (tallies & _ONCE - _IN_TITLE != 0) * np.int8(IN_TITLE)
        lows |= self._lows.take(sections)
        return _Found(hashes.take(distinct), lows, distinct, tallies)

    def series(self, table: TableName) -> Iterator[Postings]:
        """Yield the postings of all but single words."""
        for occurrences in self.tokens.word_pairs, self.tokens.with_symbols:
            found = self.weighed(occurrences())
            yield Postings(table, found.hashes * K2, found.lows)
