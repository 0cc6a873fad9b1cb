"""Turns messages into sorted postings, without making a Python object for each word.

    posting = key:40  message:20  impact:4          (one unsigned 64-bit integer)

A token is a word or one symbol. A key is the hash of a token, of a short series of tokens, or of a filter's value, as
keys.py defines it. All arithmetic is on integers, so every machine builds the same index.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import punctuation

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from archiver.format.attachments import attachments_of
from archiver.format.events import Message
from archiver.search import keys
from archiver.search.folding import fold
from archiver.search.language import searched_text, stem
from archiver.search.listing import IMPACT_BITS, IN_TITLE, SPELLED_LENGTHS, TableName
from archiver.search.rules import RULES

Postings = NDArray[np.uint64]
_Offsets = NDArray[np.intp]

MESSAGE_BITS = 20
LOW_BITS = MESSAGE_BITS + IMPACT_BITS

_BATCH_BYTES = 2**18
"""Arrays for this much text stay in the processor's cache. A longer text is cut into parts."""

_K1, _K2, _K3 = map(np.uint64, (keys.K1, keys.K2, keys.K3))
_KEY = np.uint64(2**64 - 2**LOW_BITS)
_STEM = np.uint64(2**64 - 2 ** (LOW_BITS + keys.FORM_BITS))
_TOUCHING = np.uint64(keys.JOINERS[""])
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)

_SPACE, _SYMBOL, _LETTER = range(3)
_KINDS = bytes(
    _LETTER if byte > 127 or chr(byte).isalnum() else _SYMBOL if chr(byte) in punctuation else _SPACE
    for byte in range(256)
)
_JOINERS = np.array([keys.JOINERS.get(chr(byte), 0) for byte in range(256)], np.uint64)
_UNPAIRED_AFTER_WORD, _UNPAIRED_BEFORE_WORD = (
    np.array([chr(byte) in RULES["unpaired"][side] for byte in range(256)]) for side in ("afterWord", "beforeWord")
)
_NEXT_WORD = re.compile(rb"[^0-9A-Za-z\x80-\xff]([0-9A-Za-z\x80-\xff]+)[!-/:-@\[-`{-~]{0,2}")
_LONG_GAP = re.compile(rb"(?<![^0-9A-Za-z\x80-\xff])[^0-9A-Za-z\x80-\xff]{10000,}")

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
    conversation_id: str
    has_attachment: bool = False

    @classmethod
    def of(cls, message: Message) -> "Searchable":
        body, _ = searched_text(message.body, message.content_type)
        attached = bool(attachments_of(message))
        return cls(message.title or "", body, message.author, message.conversation_id, attached)


class _Text(Struct, gc=False):
    message: int
    weight: int
    folded: bytes


class Vocabulary:
    """Counts the words of some messages, from which readers get spellings."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}

    def add(self, words: list[str], counts: list[int]) -> None:
        known = self.counts
        for word, count in zip(words, counts, strict=True):
            if word in known:
                known[word] += count
            elif len(word) in SPELLED_LENGTHS and word.isalpha():
                known[word] = count


def postings_of(messages: list[Searchable], vocabulary: Vocabulary) -> Iterator[tuple[TableName, Postings]]:
    """Yield sorted arrays, with the messages numbered from 0. Only a text that was cut into parts repeats a key."""
    texts: list[_Text] = []
    authors: list[_Text] = []
    sizes = np.array([min(len(message.body).bit_length(), _LENGTH_CLASSES - 1) for message in messages], np.intp)
    rows = sizes * (_MAX_WEIGHT + 1)
    for number, message in enumerate(messages):
        texts += _Text(number, _TITLE, fold(message.title)), _Text(number, _OWN, fold(message.body))
        authors.append(_Text(number, _OWN, fold(message.author)))
    for batch in _batches(texts):
        tokens = _Tokens(batch)
        yield "words", _weighed(tokens.words(vocabulary), rows)
        yield "pairs", _weighed(np.concatenate([tokens.word_pairs(), *tokens.symbols()]), rows)
    for batch in _batches(authors):
        tokens = _Tokens(batch, keys.AUTHOR_SALT)
        yield "words", _weighed(np.concatenate([tokens.words(None), tokens.word_pairs(), *tokens.symbols()]), rows)
    numbered = list(enumerate(messages))
    yield "words", labelled("has", ((number, "attachment") for number, message in numbered if message.has_attachment))
    yield "threads", labelled("conversation", ((number, message.conversation_id) for number, message in numbered))


_label_key = lru_cache(256)(keys.label_key)


def labelled(field: str, values: Iterable[tuple[int, str]]) -> Postings:
    """Return the sorted postings of a filter, given its values with their messages' numbers."""
    postings = {_label_key(field, value) << LOW_BITS | number << IMPACT_BITS for number, value in values}
    return np.array(sorted(postings), np.uint64)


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
    """Each part begins with the last word of the one before, so that no series of tokens is lost.

    A text can only be cut at a word, so the middle of a stretch of 10,000 bytes without one is left out.
    """
    folded = _LONG_GAP.sub(lambda gap: gap[0][:1000] + b"\n" + gap[0][-1000:], folded)
    start = 0
    while shared := _NEXT_WORD.search(folded, start + _BATCH_BYTES):
        yield folded[start : shared.end()]
        start = shared.start(1)
    yield folded[start:]


class _Tokens:
    """The words and symbols of some texts. Each method returns unsorted postings, with a weight as the impact."""

    def __init__(self, batch: list[_Text], salt: int = 0) -> None:
        self._data = b"\n".join([b"", *[text.folded for text in batch], bytes(8)]).lower()
        self._bytes = np.frombuffer(self._data, np.uint8)
        kinds = np.frombuffer(self._data.translate(_KINDS), np.uint8)
        is_edge = (kinds[1:] != kinds[:-1]) | (kinds[1:] == _SYMBOL)
        self._starts = starts = np.flatnonzero(is_edge & (kinds[1:] != _SPACE)) + 1
        self._ends = np.flatnonzero(is_edge & (kinds[:-1] != _SPACE)) + 1
        self._hashes = _hashes(self._data, starts, self._ends) + np.uint64(salt)
        self._is_symbol = kinds.take(starts) == _SYMBOL
        self._words = np.flatnonzero(~self._is_symbol)

        counts = np.diff(np.searchsorted(starts, np.cumsum([1, *[len(text.folded) + 1 for text in batch]])))
        self._text = np.repeat(np.arange(len(batch), dtype=np.int32), counts)
        self._low = np.repeat(np.array([text.message << 4 | text.weight for text in batch], np.uint64), counts)
        lines = np.flatnonzero(self._bytes == ord("\n"))
        quoted = np.repeat(self._bytes[lines[:-1] + 1] == ord(">"), np.diff(np.searchsorted(starts, lines)))
        self._low -= quoted * np.uint8(_OWN - _QUOTED)

    def _postings(self, hashes: Postings, tokens: _Offsets) -> Postings:
        return hashes * _K2 & _KEY | self._low.take(tokens)

    def words(self, vocabulary: Vocabulary | None) -> Postings:
        """With a vocabulary, the words are counted in it, and the top of each key is that of the word's stem."""
        found = self._postings(self._hashes.take(self._words), self._words)
        if vocabulary is None or not len(found):
            return found
        # Sorting each key together with its position finds the distinct words, so that each is stemmed only once.
        marked = np.sort(found & _KEY | np.arange(len(found), dtype=np.uint64))
        positions = (marked & ~_KEY).view(np.int64)
        firsts = np.flatnonzero(np.append(True, (marked[1:] ^ marked[:-1]) & _KEY != 0))
        counts = np.diff(firsts, append=len(found))
        samples, data = self._words.take(positions.take(firsts)), self._data
        spans = zip(self._starts.take(samples).tolist(), self._ends.take(samples).tolist(), strict=True)
        words = b" ".join([data[start:end] for start, end in spans]).decode().split(" ")
        vocabulary.add(words, counts.tolist())
        stems = " ".join(map(stem, words)).encode() + b" " + bytes(8)
        ends = np.flatnonzero(np.frombuffer(stems, np.uint8) == ord(" "))
        tops = _hashes(stems, np.append(0, ends[:-1] + 1), ends) * _K2 & _STEM
        stemmed: Postings = found.take(positions) & ~_STEM
        stemmed |= np.repeat(tops, counts)
        return stemmed

    def word_pairs(self) -> Postings:
        """Pair each word with the next of its text, whatever symbols lie between them."""
        left, right = self._words[:-1], self._words[1:]
        gaps = self._ends.take(left)
        joiners = _JOINERS.take(self._bytes.take(gaps)) * (self._starts.take(right) - gaps == 1)
        found = self._postings(self._hashes.take(left) * _K3 + self._hashes.take(right) + joiners, left)
        return found.compress(self._text.take(left) == self._text.take(right))

    def symbols(self) -> list[Postings]:
        """Index each symbol, and the series of touching tokens for which `is_indexed` in probes.py is true."""
        hashes, is_symbol, first_bytes = self._hashes, self._is_symbol, self._bytes.take(self._starts)
        after_word = ~is_symbol[:-1] & _UNPAIRED_AFTER_WORD.take(first_bytes[1:])
        before_word = ~is_symbol[1:] & _UNPAIRED_BEFORE_WORD.take(first_bytes[:-1])
        touches = self._starts[1:] == self._ends[:-1]
        pairs = hashes[:-1] * _K3 + hashes[1:] + _TOUCHING
        doubled = is_symbol[:-1] & (hashes[:-1] == hashes[1:])
        repeats = doubled[:-1] | doubled[1:] | is_symbol[:-2] & (hashes[:-2] == hashes[2:]) & ~after_word[1:]
        ones, twos = np.flatnonzero(is_symbol), np.flatnonzero(touches & ~after_word & ~before_word)
        threes = np.flatnonzero(touches[:-1] & touches[1:] & repeats)
        return [
            self._postings(hashes.take(ones), ones),
            self._postings(pairs.take(twos), twos),
            self._postings(pairs.take(threes) * _K3 + hashes.take(threes + 2) + _TOUCHING, threes),
        ]


def _hashes(data: bytes, starts: _Offsets, ends: _Offsets) -> Postings:
    """Hash each token's first 16 bytes, last 8 bytes and length."""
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


def _weighed(occurrences: Postings, rows: _Offsets) -> Postings:
    """Merge a key's occurrences in a message into one posting. `rows` gives each message's offset in `_IMPACTS`."""
    occurrences.sort()
    own_weights = (occurrences & np.uint64(15)).view(np.int64)
    occurrences >>= np.uint64(4)
    is_last = np.ones(len(occurrences), np.bool_)
    np.not_equal(occurrences[1:], occurrences[:-1], out=is_last[:-1])
    lasts = np.flatnonzero(is_last)
    postings, weights = occurrences.take(lasts), np.cumsum(own_weights).take(lasts)
    weights[1:] = np.diff(weights)
    np.minimum(weights, _MAX_WEIGHT, out=weights)
    weights += rows.take(postings.view(np.int64) & 2**MESSAGE_BITS - 1)
    postings <<= np.uint64(4)
    postings |= _IMPACTS.take(weights)
    postings |= (own_weights.take(lasts) > _OWN) * np.uint8(IN_TITLE)  # A title's occurrences sort last.
    return postings
