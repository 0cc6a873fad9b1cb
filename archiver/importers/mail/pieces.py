"""The pieces that a mail's body is put together from, and the choice among the alternative versions of a mail."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from archiver.format.events import MAX_EVENT_BYTES
from archiver.importers import markdown
from archiver.importers.diffs import diff_spans
from archiver.importers.drafts import AttachedFile, Rejected
from archiver.importers.html import writing
from archiver.importers.html.lines import Line

_LONGEST_STUB = 600
_CLEARLY_LONGER = 100
_NEARLY_ALL = 0.9
_MANY_WORDS = 30
_URL = re.compile(r"https?://\S+")
_POINTS_ELSEWHERE = re.compile(r"html|browser|navigateur|navegador", re.IGNORECASE)


@dataclass
class Allowance:
    """What the HTML parts of one mail may still cost, all together."""

    tags: int = 1_000_000
    lines: int = 1_000_000


@dataclass
class Piece:
    kind: Literal["plain", "html", "patch", "note", "heading"]
    source: str
    """The decoded text, which for the kind `html` is not converted yet."""
    is_extra: bool = False
    """Whether the piece comes in addition to the sender's words, so that it is no version of them."""
    may_repeat: bool = False
    """Whether the piece comes from an invitation or a `winmail.dat`, which often say what the mail's text says."""
    attachment: AttachedFile | None = None
    """The file that a note stands for."""
    allowance: Allowance = field(default_factory=Allowance)

    @cached_property
    def _lines(self) -> list[Line]:
        # Most archives hold no HTML, and need not load its parser.
        from archiver.importers.html.reading import read_lines

        self.allowance.tags -= self.source.count("<")
        if self.allowance.tags < 0 or self.allowance.lines < 0:
            raise Rejected("its HTML has too many tags or lines")
        # The only CRs left are those of a diff, which the parser would drop.
        lines = read_lines(self.source.replace("\r\n", "&#13;\n"))
        self.allowance.lines -= len(lines)
        return lines

    @cached_property
    def _text_of_html(self) -> str:
        return writing.as_plain_text(self._lines)

    @property
    def plain(self) -> str:
        return self._text_of_html if self.kind == "html" else self.source

    @property
    def markdown(self) -> str:
        if self.kind == "html":
            return writing.as_markdown(self._lines)
        text = _ended(self.source)
        return markdown.fenced(text, "diff") if self.kind == "patch" else markdown.from_plain(text)

    @property
    def has_words(self) -> bool:
        return self.kind in ("plain", "html") and bool(self.plain.strip())


def as_markdown(pieces: list[Piece]) -> str:
    """Escaping takes many times the memory of its text, so it stops where the body is sure to be too long."""
    blocks: list[str] = []
    size = 0
    for piece in pieces:
        if size + (0 if piece.kind == "html" else len(piece.source)) > MAX_EVENT_BYTES:
            raise Rejected(f"its text has more than {MAX_EVENT_BYTES:,} characters")
        blocks.append(piece.markdown)
        size += len(blocks[-1])
    return markdown.paragraphs(*blocks)


def joined(pieces: list[Piece]) -> str:
    """Puts an empty line between the pieces. A diff at the end of one keeps its white space and its last newline."""
    texts = [_ended(piece.plain.lstrip("\n")) for piece in pieces if piece.plain.strip()]
    return "".join([text + ("\n" if text.endswith("\n") else "\n\n") for text in texts[:-1]] + texts[-1:])


def ended_diff(text: str) -> str:
    """The line end before a MIME boundary belongs to the boundary, so a hunk may arrive without its last one."""
    if not text.endswith("\n") and any(end == len(text) for _, end in diff_spans(text)):
        return text + ("\r\n" if text.rpartition("\n")[0].endswith("\r") else "\n")
    return text


def _ended(text: str) -> str:
    """Removes the newlines at the end of a text, except those that a diff needs."""
    if not text.endswith("\n"):
        return ended_diff(text)
    return text[: max([len(text.rstrip("\n")), *(end for _, end in diff_spans(text))])]


def without_repeats(pieces: list[Piece]) -> list[Piece]:
    if not any(piece.may_repeat for piece in pieces):
        return pieces
    said = _words(joined([piece for piece in pieces if not piece.may_repeat]))
    return [piece for piece in pieces if not piece.may_repeat or _share(_words(piece.plain), said) < _NEARLY_ALL]


def says_more(piece: Piece, text: str) -> bool:
    """Whether a piece has so many words that the text lacks, that it cannot be another version of it."""
    words, said = _words(piece.plain), _words(text)
    return len(words - said) >= _MANY_WORDS and _share(words, said) < 0.5


def best_version(versions: list[list[Piece]]) -> list[Piece]:
    """The plain version is the best, unless it is empty or only points to the HTML one."""
    own = [[piece for piece in version if not piece.is_extra] for version in versions]
    rich = [index for index, pieces in enumerate(own) if any(piece.kind == "html" for piece in pieces)]
    plain = [index for index, pieces in enumerate(own) if index not in rich and any(one.has_words for one in pieces)]
    if plain and not (rich and _is_stub(own[plain[0]], own[rich[-1]])):
        return versions[plain[0]]
    with_words = (index for index in reversed(rich) if any(piece.has_words for piece in own[index]))
    return versions[next(with_words, len(versions) - 1)]


def _is_stub(plain_version: list[Piece], rich_version: list[Piece]) -> bool:
    source = joined(plain_version)
    plain = _URL.sub("", source).strip()
    if len(plain) > _LONGEST_STUB or diff_spans(source):
        return False
    try:
        rich = _URL.sub("", joined(rich_version)).strip()
    except Rejected:
        return False
    is_much_shorter = len(rich) >= len(plain) + _CLEARLY_LONGER
    differs = _share(_words(plain), _words(rich)) < 0.5
    if rich and _POINTS_ELSEWHERE.search(plain) and len(plain.split()) > 3:
        return is_much_shorter or differs
    return is_much_shorter and differs


def _words(text: str) -> set[str]:
    return {word[0] for word in re.finditer(r"\w+", text.lower())}


def _share(words: set[str], others: set[str]) -> float:
    """Gives the share of `words` that are among `others`."""
    return len(words & others) / len(words) if words else 0
