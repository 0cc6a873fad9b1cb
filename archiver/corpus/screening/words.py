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

MARKS = " \t\r>|"
RUN = 5
"""So many words in a row do not recur by chance within a conversation."""
TELLING_LINE = 30
"""Characters. A line this long leads to quotations in other conversations."""
NEARLY_ALL = 0.9
"""The part of a message that a quotation outside its thread must have."""
_PASSAGE = 12
"""Words in a row. So many are worth an operator's look, wherever they stand."""
_TELLING_MESSAGE = 10
"""Letters. A shorter message, such as "thanks", says nothing that is its own."""

_WORD = re.compile(r"[^\W_]+")
_PREFIX = re.compile(r"[ \t]*+(?:(?:[>|]|&gt;|[A-Za-z]{1,12}> )(?:[ \t>|]|&gt;)*+)?")
_CODE = re.compile(r"\w\(|<-|=")
_QUOTED_BELOW = re.compile(r"[ \t]*+(?:-{2,12} ?(?:original|forwarded) message|\*{0,2}(?:from|von|de):\*{0,2} )", re.I)

Words = tuple[str, ...]


class BodyLine(NamedTuple):
    text: str
    prefix: str
    words: Words
    marked: bool
    """It starts with a quotation mark."""
    quoted: bool
    """It is marked, or stands under the heading of a quoted or forwarded mail."""

    @property
    def bare(self) -> str:
        return self.text.strip(MARKS)


def lines_of(body: str) -> list[BodyLine]:
    lines, below, introduced = [], False, False
    for text in body.split("\n"):
        line = _line(text, below)
        if not below and text.strip():
            if introduced and not line.marked:
                line, below = _line(text, True), True
            introduced = not line.marked and text.rstrip().endswith("wrote:")
            below = below or bool(_QUOTED_BELOW.match(text))
        lines.append(line)
    return lines


@lru_cache(256)  # A body of millions of lines has very few different ones.
def _line(text: str, below: bool) -> BodyLine:
    prefix = match[0] if (match := _PREFIX.match(text)) else ""
    marked = bool(prefix.strip())
    return BodyLine(text, prefix, tuple(map(str.lower, _WORD.findall(text, len(prefix)))), marked, marked or below)


def _covered(lines: list[BodyLine], runs: Container[Words]) -> bytearray:
    """For each word of the lines, whether it is part of one of the runs."""
    covered = bytearray(sum(len(line.words) for line in lines))
    for start, words in enumerate(runs_of(lines)):
        if words in runs:
            covered[start : start + RUN] = b"\1" * RUN
    return covered


def runs_of(lines: Iterable[BodyLine], length: int = RUN) -> Iterator[Words]:
    words = [word for line in lines for word in line.words]
    return zip(*(words[start:] for start in range(length)), strict=False)


class Share(NamedTuple):
    sequence: int
    """Of the message whose words they are."""
    runs: int
    fraction: float


class Blanked(NamedTuple):
    body: str
    lost: list[str]
    """The lines as they were, without their quotation marks."""
    doubtful: bool
    """A line stays that may be a quotation."""


class OwnWords:
    """Those of the messages that one conversation is to lose, each with the sequence that first had it."""

    def __init__(self, messages: dict[int, list[BodyLine]], common: set[str]) -> None:
        self.sequence = min(messages)
        self.claimed: dict[Words, int] = {}
        """Runs and whole lines, also under a quotation's heading, where some people write their answers."""
        self._certain: dict[Words, int] = {}
        """Runs above any such heading."""
        self._rival: set[Words] = set()
        """The short lines of later messages, and the runs of those that use some of the same phrases."""
        self._phrases: set[Words] = set()
        """Every word and pair of words, borrowed or not."""
        self._short: set[Words] = set()
        self.said: dict[int, list[BodyLine]] = {}
        """Each message's own lines above any such heading."""
        self._borrowed: list[BodyLine] = []
        for sequence, lines in messages.items():
            own = [line for line in lines if line.words and not line.marked and line.bare not in common]
            certain = [line for line in own if not line.quoted]
            self.said[sequence] = certain
            self._phrases.update(runs_of(lines, 1), runs_of(lines, 2))
            self._borrowed += [line for line in lines if line.quoted]
            for words in chain(runs_of(own), (line.words for line in own)):
                self.claimed.setdefault(words, sequence)
            for words in runs_of(certain):
                self._certain.setdefault(words, sequence)
            whole = tuple(word for line in certain for word in line.words)
            if len(whole) < RUN and len("".join(whole)) >= _TELLING_MESSAGE:
                self._short.add(whole)
        self._sizes = Counter(self._certain.values())

    @cached_property
    def fragments(self) -> set[Words]:
        """Every stretch of these words that is shorter than a run, unless the messages also quote it."""
        own, lengths = list(chain(*self.said.values())), range(1, RUN)
        borrowed = {words for length in lengths for words in runs_of(self._borrowed, length)}
        return {words for length in lengths for words in runs_of(own, length)} - borrowed

    def runs_by_message(self) -> dict[int, list[Words]]:
        """The runs that each message still claims."""
        runs = defaultdict(list)
        for words, sequence in self._certain.items():
            if words in self.claimed:
                runs[sequence].append(words)
        return runs

    def disown(self, lines: list[BodyLine], sequence: int) -> None:
        """These lines stand at `sequence`, so no later message can claim their words."""
        for words in self.claimed.keys() & chain(runs_of(lines), (line.words for line in lines)):
            if self.claimed[words] > sequence:
                del self.claimed[words]

    def note_rival(self, lines: list[BodyLine]) -> None:
        """These lines are another message's own. A quotation that fits them better is not ours."""
        self._rival.update(line.words for line in lines if len(line.words) < RUN)
        if not self.claimed.keys().isdisjoint(runs_of(lines)):
            self._rival.update(runs_of(lines))

    def shares_in(self, lines: Iterable[BodyLine]) -> list[Share]:
        """How much of each message these lines have."""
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
        return Blanker(self.claimed, self._rival, self._phrases, lambda words: words in self.fragments)


@dataclass
class Blanker:
    """Blanks quoted lines. It only asks whether given words are known, so digests of them serve as well."""

    claimed: Container[Words]
    """The runs and lines of the removed messages."""
    rival: Container[Words]
    """The runs and short lines that other messages have as their own."""
    phrases: Container[Words]
    """The words and pairs of words of the removed messages."""
    is_fragment: Callable[[Words], bool]
    """Whether a stretch that is shorter than a run is in the removed messages."""
    rival_wins_ties: bool = False

    def blanked_in(self, lines: list[BodyLine], reply: bool) -> Blanked:
        """One mark takes the place of each stretch of quoted lines that are mostly these words."""
        quoted = [line for line in lines if line.quoted]
        covered, contested = _covered(quoted, self.claimed), _covered(quoted if self.rival else [], self.rival)
        kept: list[str] = []
        lost: list[str] = []
        position, after_mark, doubtful = 0, 0, False
        for line in lines:
            count = len(line.words) if line.quoted else 0
            span = slice(position, position + count)
            position += count
            text = line.text
            if count and covered[span].count(1) >= max(count // 2 + 1, contested[span].count(1) + self.rival_wins_ties):
                text = self._without_ours(line, covered[span])
            elif 0 < count < RUN and self._is_short_quotation(line, reply):
                if _CODE.search(line.text):  # "> sessionInfo()" may be the reply's own, typed at a prompt.
                    doubtful = True
                else:
                    text = line.prefix + MARK
            elif count >= RUN and line.words in self.claimed:  # Ours word for word, but another message's too.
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

    def _without_ours(self, line: BodyLine, covered: bytearray) -> str:
        """People answer on the very line that they quote. What the removed messages never said stays."""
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
        """What a direct reply quotes one level deep is its parent's. Elsewhere, "Cheers" may be anyone's."""
        if reply and line.marked and line.prefix.count(">") <= 1 and self.is_fragment(line.words):
            return True
        return line.words in self.claimed and line.words not in self.rival
