"""Separates an author's own text from quotations and signatures.

Mail programs wrap what they quote, so text is compared as runs of words. A message's own words are those that it
did not take from elsewhere: not what it quotes itself, and not a signature or footer.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from archiver.format.marks import MARK

QUOTE_MARKS = " \t\r>|"
RUN = 5
"""A run is this many words in a row, which do not recur by chance within a conversation."""
MIN_LINE = 30
"""A line of this many characters is distinctive enough to look for in other conversations."""
NEARLY_ALL = 0.9
"""A quotation outside its thread must have this fraction of a message."""
_PASSAGE = 12
"""This many matching words in a row are shown to the operator, wherever they stand."""
_DISTINCTIVE_MESSAGE = 10
"""A message with fewer letters, such as "thanks", is too common to look for."""

_WORD = re.compile(r"[^\W_]+")
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()
_PREFIX = re.compile(r"[ \t]*+(?:(?:[>|]|&gt;|[A-Za-z]{1,12}> )(?:[ \t>|]|&gt;)*+)?")
_CODE = re.compile(r"\w\(|<-|=")
_QUOTED_BELOW = re.compile(r"[ \t]*+(?:-{2,12} ?(?:original|forwarded) message|\*{0,2}(?:from|von|de):\*{0,2} )", re.I)

Words = tuple[str, ...]


class BodyLine(NamedTuple):
    text: str
    prefix: str
    words: Words
    marked: bool
    """The line starts with a quotation mark such as `>`."""
    quoted: bool
    """The line is marked, or stands under the heading of a quoted or forwarded mail."""

    @property
    def bare(self) -> str:
        return self.text.strip(QUOTE_MARKS)


def lines_of(body: str) -> list[BodyLine]:
    return [_line(*found) for found in quoting_in(body)]


def quoting_in(body: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each line's text, its prefix, and whether it stands under the heading of a quoted or forwarded mail."""
    below, introduced = False, False
    for text in body.split("\n"):
        if not text:
            yield "", "", below
            continue
        prefix = match[0] if (match := _PREFIX.match(text)) else ""
        if below or text.isspace():
            yield text, prefix, below
        elif prefix.strip():
            introduced = False
            yield text, prefix, False
        else:
            yield text, prefix, introduced
            below = introduced or bool(_QUOTED_BELOW.match(text))
            introduced = text.rstrip().endswith("wrote:")


@lru_cache(256)  # A body of millions of lines has very few different ones.
def _line(text: str, prefix: str, below: bool) -> BodyLine:
    marked = bool(prefix.strip())
    return BodyLine(text, prefix, tuple(words_in(text[len(prefix) :])), marked, marked or below)


def words_in(text: str) -> list[str]:
    """Return the runs of letters and digits, in lower case."""
    text = text.replace("…", " ")  # In most mail, masked addresses are all that is not ASCII.
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return list(map(str.lower, _WORD.findall(text)))


def _covered(lines: list[BodyLine], runs: Container[Words]) -> bytearray:
    """Return a flag for each word of the lines, which says whether it is part of one of the runs."""
    covered = bytearray(sum(len(line.words) for line in lines))
    for start, words in enumerate(runs_of(lines)):
        if words in runs:
            covered[start : start + RUN] = b"\1" * RUN
    return covered


def runs_of(lines: Iterable[BodyLine], length: int = RUN) -> Iterator[Words]:
    return runs_in([word for line in lines for word in line.words], length)


def runs_in(words: list[str], length: int) -> Iterator[Words]:
    return zip(*(words[start:] for start in range(length)), strict=False)


class Share(NamedTuple):
    sequence: int
    """This is the sequence of the message that the words come from."""
    runs: int
    fraction: float


class Blanked(NamedTuple):
    body: str
    lost: list[str]
    """These are the blanked lines as they were, without their quotation marks."""
    doubtful: bool
    """This is true if a line was kept that may be a quotation."""


class OwnWords:
    """The own words of the messages to be removed from one conversation, each with the sequence that first had it."""

    def __init__(self, messages: dict[int, list[BodyLine]], common: set[str]) -> None:
        self.sequence = min(messages)
        self.claimed: dict[Words, int] = {}
        """These runs and lines include those under a quotation's heading, where some people write their answers."""
        self._certain: dict[Words, int] = {}
        """These runs stand above any such heading."""
        self._others: set[Words] = set()
        """These are the short lines of later messages, and the runs of those that share some of these phrases."""
        self._phrases: set[Words] = set()
        """These are all words and pairs of words, whether quoted or not."""
        self._short: set[Words] = set()
        self.said: dict[int, list[BodyLine]] = {}
        """These are each message's own lines above any quotation's heading."""
        self._quoted_lines: list[BodyLine] = []
        for sequence, lines in messages.items():
            own = [line for line in lines if line.words and not line.marked and line.bare not in common]
            certain = [line for line in own if not line.quoted]
            self.said[sequence] = certain
            self._phrases.update(runs_of(lines, 1), runs_of(lines, 2))
            self._quoted_lines += [line for line in lines if line.quoted]
            for words in chain(runs_of(own), (line.words for line in own)):
                self.claimed.setdefault(words, sequence)
            for words in runs_of(certain):
                self._certain.setdefault(words, sequence)
            whole = tuple(word for line in certain for word in line.words)
            if len(whole) < RUN and len("".join(whole)) >= _DISTINCTIVE_MESSAGE:
                self._short.add(whole)
        self._sizes = Counter(self._certain.values())

    @cached_property
    def fragments(self) -> set[Words]:
        """Return every sequence of these words that is shorter than a run, unless the messages also quote it."""
        own, lengths = list(chain(*self.said.values())), range(1, RUN)
        quoted = {words for length in lengths for words in runs_of(self._quoted_lines, length)}
        return {words for length in lengths for words in runs_of(own, length)} - quoted

    def runs_by_message(self) -> dict[int, list[Words]]:
        """Return the runs that each message still claims as its own."""
        runs = defaultdict(list)
        for words, sequence in self._certain.items():
            if words in self.claimed:
                runs[sequence].append(words)
        return runs

    def disown(self, lines: list[BodyLine], sequence: int) -> None:
        """Record that these lines were written at `sequence`, so that no later message claims their words."""
        for words in self.claimed.keys() & chain(runs_of(lines), (line.words for line in lines)):
            if self.claimed[words] > sequence:
                del self.claimed[words]

    def note_other_message(self, lines: list[BodyLine]) -> None:
        """Record another message's own lines. A quotation that fits them better is not blanked."""
        self._others.update(line.words for line in lines if len(line.words) < RUN)
        if not self.claimed.keys().isdisjoint(runs_of(lines)):
            self._others.update(runs_of(lines))

    def shares_in(self, lines: Iterable[BodyLine]) -> list[Share]:
        """Return how much of each removed message these lines contain."""
        counts = Counter(self._certain[words] for words in self._certain.keys() & runs_of(lines))
        return [Share(sequence, runs, runs / self._sizes[sequence]) for sequence, runs in counts.items()]

    def short_message_in(self, body: str) -> bool:
        """Whether the body has the whole of a message that is too short for a run."""
        lines = lines_of(body) if self._short else []
        return any(not self._short.isdisjoint(runs_of(lines, length)) for length in range(1, RUN))

    def passage_in(self, body: str) -> bool:
        """Whether the body has more of these words in a row than a stock phrase would explain."""
        return b"\1" * _PASSAGE in _covered(lines_of(body), self.claimed)

    def blanker(self) -> "Blanker":
        return Blanker(self.claimed, self._others, self._phrases, lambda words: words in self.fragments)


@dataclass
class Blanker:
    """Blanks quoted lines. It only asks whether given words are known, so digests of them serve as well."""

    claimed: Container[Words]
    """These are the runs and lines of the removed messages."""
    others: Container[Words]
    """These are the runs and short lines that other messages have as their own."""
    phrases: Container[Words]
    """These are the words and pairs of words of the removed messages."""
    is_fragment: Callable[[Words], bool]
    """Whether a stretch that is shorter than a run is in the removed messages."""
    others_win_ties: bool = False

    def blanked_in(self, lines: list[BodyLine], reply: bool) -> Blanked:
        """Put one mark in the place of each stretch of quoted lines that mostly consist of the removed words."""
        quoted = [line for line in lines if line.quoted]
        covered, contested = _covered(quoted, self.claimed), _covered(quoted if self.others else [], self.others)
        kept: list[str] = []
        lost: list[str] = []
        position, after_mark, doubtful = 0, 0, False
        for line in lines:
            count = len(line.words) if line.quoted else 0
            span = slice(position, position + count)
            position += count
            text = line.text
            if count and covered[span].count(1) >= max(count // 2 + 1, contested[span].count(1) + self.others_win_ties):
                text = self._without_removed_words(line, covered[span])
            elif 0 < count < RUN and self._is_short_quotation(line, reply):
                if _CODE.search(line.text):  # "> sessionInfo()" may be the reply's own, typed at a prompt.
                    doubtful = True
                else:
                    text = line.prefix + MARK
            elif count >= RUN and line.words in self.claimed:  # The line is in a removed message and also in another.
                doubtful = True
            if text != line.text:
                lost.append(line.text[len(line.prefix) :])
            if text == line.text or text != line.prefix + MARK:
                kept.append(text)
                after_mark = after_mark if line.quoted and not line.words else 0
            elif after_mark:
                del kept[after_mark:]
            else:
                kept.append(text)
                after_mark = len(kept)
        return Blanked("\n".join(kept), lost, doubtful)

    def _without_removed_words(self, line: BodyLine, covered: bytearray) -> str:
        """Blank only the removed words of a line, because people also answer on the very line that they quote."""
        matches, pieces, start = list(_WORD.finditer(line.text, len(line.prefix))), [], 0
        for ours, stretch in groupby(covered):
            end = start + len(list(stretch))
            words = [word for word in line.words[start:end] if word != "mailto"]
            if not ours and not all(map(self.phrases.__contains__, zip(words) if len(words) == 1 else pairwise(words))):
                left = matches[start].start() if start else len(line.prefix)
                pieces.append(line.text[left : matches[end].start() if end < len(matches) else None].strip())
            elif pieces[-1:] != [MARK]:
                pieces.append(MARK)
            start = end
        return line.prefix + " ".join(pieces)

    def _is_short_quotation(self, line: BodyLine, reply: bool) -> bool:
        """A direct reply's first level of quotation is its parent's text. Elsewhere, "Cheers" may be anyone's."""
        if reply and line.marked and line.prefix.count(">") <= 1 and self.is_fragment(line.words):
            return True
        return line.words in self.claimed and line.words not in self.others
