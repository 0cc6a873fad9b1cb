"""Blanks quotations of removed messages in a new message, although the corpus has only digests of their words.

A passage is what one conversation lost in one takedown. As in `remove`, a quotation is blanked in
the same thread or under the same title, and elsewhere only if it has most of a removed message.
A whole copy of a removed message is blanked even where it is not marked as a quotation.
"""

import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from sqlite3 import Connection
from zlib import crc32

import msgspec

from archiver.corpus.screening.key import Key
from archiver.corpus.screening.words import (
    MIN_LINE,
    NEARLY_ALL,
    RUN,
    Blanker,
    BodyLine,
    OwnWords,
    Words,
    lines_of,
    runs_of,
)
from archiver.corpus.view import PREFIX_LENGTH, View, message_of
from archiver.format.events import MISSING_ANCESTORS, MISSING_PARENT, Message

_SHORTEST_OPENING, _OPENING = 16, 20
"""An opening is a line's first 16 to 20 bytes. However a quotation is wrapped, it keeps some of the openings."""
_NOT_IN_OPENINGS = (string.punctuation + " \t\r").encode()
_SHORTEST_FRAGMENT = 3
"""A fragment has at least this many words. Digests of one or two words could be looked up in a dictionary."""
_LONG_QUOTATION = 8
"""This many runs make twelve words in a row."""
_PASSAGES_PER_CLUE = 4
"""A clue is a digest under which a passage is indexed. A bot may repeat one in thousands, and a few are enough."""


class _Passage(msgspec.Struct, array_like=True):
    """The text that one conversation lost in one takedown. Every number here is a keyed digest."""

    places: frozenset[int]
    """These are the conversations, ids and titles of the removed messages."""
    words: frozenset[int]
    """These are their own runs of words and their own short lines."""
    fragments: frozenset[int]
    """These are the short excerpts that a direct reply may quote."""
    messages: list[frozenset[int]]
    """These are the runs of each message that is long enough to be recognised outside its thread."""


def remember_passage(connection: Connection, key: Key, messages: Iterable[Message], own: OwnWords) -> None:
    """`messages` are the removed ones, and any that stay under the same Message-ID."""
    digest = lru_cache(None)(lambda words: key.number("words", " ".join(words)))
    threads, titles = set(), set()
    for message in messages:
        threads |= {key.number("conversation", message.conversation_id), _id_digest(key, message.message_id)}
        titles |= _title_digests(key, message)
    distinctive = {
        sequence: [line.bare for line in lines if len(line.bare) >= MIN_LINE and line.words in own.claimed]
        for sequence, lines in own.said.items()
    }
    words = frozenset(digest(words) for words in own.claimed if len(words) <= RUN)
    passage = _Passage(
        frozenset(threads | titles),
        words,
        frozenset(digest(words) for words in own.fragments if len(words) >= _SHORTEST_FRAGMENT or words in own.claimed),
        [frozenset(map(digest, runs)) for sequence, runs in own.runs_by_message().items() if distinctive[sequence]],
    )
    if not passage.words and not passage.fragments:
        return
    # Sets are written in the order of their digests, which says nothing of the order of the words.
    encoded = msgspec.msgpack.encode(passage, order="deterministic")
    number = connection.execute("INSERT INTO removed_passages VALUES (NULL, ?)", (encoded,)).lastrowid
    openings = _openings("\n".join(chain(*distinctive.values())))
    insert = "INSERT OR IGNORE INTO passage_clues SELECT ?1, ?2"
    connection.executemany(insert, ((clue, number) for clue in sorted(threads)))
    connection.executemany(
        f"{insert} WHERE (SELECT count(*) FROM passage_clues WHERE digest = ?1) < {_PASSAGES_PER_CLUE}",
        ((clue, number) for clue in sorted({*titles, *openings, *words})),
    )


@dataclass
class _ConversationWords:
    """The word runs and short lines that a conversation's authors wrote themselves, up to the sequence `at`."""

    words: set[Words] = field(default_factory=set)
    at: int = 0


@dataclass
class _Digests:
    """A set that supports `words in …` although it holds only digests of the words."""

    digest: Callable[[Words], int]
    known: frozenset[int]

    def __contains__(self, words: object) -> bool:
        return isinstance(words, tuple) and self.digest(words) in self.known


class RemovedPassages:
    def __init__(self, view: View, key: Key) -> None:
        self._view = view
        self._key = key
        self.exist = bool(view.connection.execute("SELECT 1 FROM removed_passages").fetchone())
        self._passage = lru_cache(256)(self._load)
        self._own_words = lru_cache(64)(lambda conversation_id: _ConversationWords())
        self._digest = lru_cache(2**14)(lambda words: key.number("words", " ".join(words)))

    def blanked_body(self, message: Message) -> str:
        key, body, metadata = self._key, message.body, message.metadata or {}
        parent = {_id_digest(key, other) for other in metadata.get(MISSING_PARENT, "").split()}
        ancestors = parent | {_id_digest(key, other) for other in metadata.get(MISSING_ANCESTORS, "").split()}
        conversation = {key.number("conversation", message.conversation_id)}
        places = ancestors | conversation | _title_digests(key, message)
        thread = ancestors if parent else ancestors | conversation
        numbers = self._passages_with([*places, *_openings(body)])
        if not numbers:  # Most messages end here, before their words are read.
            return body
        lines = _lines_with_inline_quotations(body)
        copied = self._copied_in([line for line in lines if not line.quoted])
        quoted_lines = [line for line in lines if line.quoted]
        runs = set(map(self._digest, runs_of(quoted_lines)))
        quoted = runs | set(map(self._digest, _short_lines(quoted_lines)))
        for number in sorted(numbers | self._passages_with(quoted) | copied if quoted else copied):
            passage = self._passage(number)
            reply = not passage.places.isdisjoint(parent)
            if not passage.places.isdisjoint(thread):
                is_quoted = reply or not quoted.isdisjoint(passage.words)
            elif not passage.places.isdisjoint(places):  # A short line such as "Thanks for your help" may be anyone's.
                is_quoted = not runs.isdisjoint(passage.words)
            else:
                is_quoted = _has_most(runs, passage)
            if not is_quoted and number not in copied:
                continue
            fragments = _Digests(self._digest, passage.fragments)
            blanker = Blanker(
                claimed=_Digests(self._digest, passage.words),
                others=self._own_words_in(message.conversation_id),
                phrases=frozenset(),
                is_fragment=fragments.__contains__,
                others_win_ties=not reply,
            )
            candidates = [line._replace(quoted=True) for line in lines] if number in copied else lines
            if (blanked := blanker.blanked_in(candidates, reply)).lost:
                body, lines = blanked.body, _lines_with_inline_quotations(blanked.body)
        return body

    def _copied_in(self, lines: list[BodyLine]) -> set[int]:
        """Find the passages with a message of at least twelve words that these lines repeat nearly whole."""
        numbers = self._passages_with(_openings("\n".join(line.text for line in lines)))
        found = set(map(self._digest, runs_of(lines))) if numbers else set()
        return {
            number
            for number in numbers
            for runs in self._passage(number).messages
            if len(found & runs) >= max(NEARLY_ALL * len(runs), _LONG_QUOTATION)
        }

    def _passages_with(self, clues: Iterable[int]) -> set[int]:
        query = "SELECT passage FROM json_each(?) CROSS JOIN passage_clues ON digest = value"
        return {
            number for (number,) in self._view.connection.execute(query, (msgspec.json.encode(list(clues)).decode(),))
        }

    def _load(self, number: int) -> _Passage:
        query = "SELECT digests FROM removed_passages WHERE number = ?"
        try:
            [(encoded,)] = self._view.connection.execute(query, (number,))
            return msgspec.msgpack.decode(encoded, type=_Passage)
        except (ValueError, msgspec.DecodeError):
            raise self._view.damaged("the digests of a takedown cannot be read") from None

    def _own_words_in(self, conversation_id: str) -> set[Words]:
        """Return the words that the conversation's other messages wrote, apart from copies of a removed mail."""
        said = self._own_words(conversation_id)
        for record in self._view.messages(after=said.at, conversation_id=conversation_id):
            message, said.at = message_of(record), record.event.sequence
            if not self._passages_with([_id_digest(self._key, message.message_id)]):
                own = [line for line in lines_of(message.body) if not line.quoted]
                said.words.update(runs_of(own), _short_lines(own))
        return said.words


def _has_most(quoted: set[int], passage: _Passage) -> bool:
    """Whether half of a removed message is quoted. `remove` would ask the operator, but here nobody can be asked."""
    shares = ((len(quoted & runs), len(runs)) for runs in passage.messages)
    extra = RUN - 1  # A text has this many more words than runs.
    return any(found >= min(NEARLY_ALL * size, max((size - extra) / 2, _LONG_QUOTATION)) for found, size in shares)


def _short_lines(lines: list[BodyLine]) -> Iterable[Words]:
    return (line.words for line in lines if 0 < len(line.words) < RUN)


def _lines_with_inline_quotations(body: str) -> list[BodyLine]:
    """Some mail programs join a quotation to its introduction: "On Monday Bob wrote: > My neighbour…"."""
    lines = lines_of(body)
    for number, line in enumerate(lines):
        if not line.quoted and (found := line.text.find("wrote: >")) >= 0:
            start = line.text.index(">", found)
            [quotation] = lines_of(line.text[start:])
            lines[number] = quotation._replace(text=line.text, prefix=line.text[:start] + quotation.prefix)
    return lines


def _openings(text: str) -> set[int]:
    """Checksum the starts of lines. Every new message needs this, and digests would slow an import by half."""
    spelled = text.encode(errors="replace").replace(b"&gt;", b"").replace("\xa0".encode(), b"")
    lines = spelled.translate(None, _NOT_IN_OPENINGS).split(b"\n")
    return {crc32(line[:_OPENING]) for line in lines if len(line) >= _SHORTEST_OPENING}


def _id_digest(key: Key, message_id: str) -> int:
    """Return the digest of an id's prefix. The prefix stands for the Message-ID, by which replies name a mail."""
    return key.number("message", message_id[:PREFIX_LENGTH])


def _title_digests(key: Key, message: Message) -> set[int]:
    return {key.number("title", message.title.removeprefix("Re: "))} if message.title else set()
