"""Finds whatever has the form of an address: a name, something that may stand for the at sign, and a host.

Each pattern starts with a literal, which `re` finds quickly, and takes a host of bounded length. The name before it is
then read backwards, also to a bound, so the work is linear in the text.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Spelling(NamedTuple):
    """How a source rewrote the addresses in its texts. `Spelling()` means that it rewrote nothing."""

    signs: tuple[str, ...] = ()
    """What the source wrote in place of the at sign, with its spaces, such as " at ", " en " or "(a)".

    U+FFFD stands for a byte outside ASCII whose character set is unknown.
    """


class Sign(Enum):
    """What the thing between the name and the host says by itself."""

    PLAIN = auto()
    """It is the at sign, an encoding of it, or a symbol that the source put in its place."""
    DISGUISED = auto()
    """It serves only to hide an address, like "[at]"."""
    LIKELY = auto()
    """It is a word that the source wrote for the at sign, or one that prose seldom has, like "AT"."""
    POSSIBLE = auto()
    """It is an ordinary word, in a source that did not use it for the at sign."""
    GLUED = auto()
    """It is a pair of capitals within a word, as in nameAThost."""


class Candidate(NamedTuple):
    start: int
    name_end: int
    end: int
    sign: Sign
    host: str


_MAX_NAME = 160
# Scripts that are written without spaces are left out, or a name would take the sentence around it along.
_LETTER = r"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
# Markdown puts a backslash before punctuation.
_LABEL = rf"[{_LETTER}][{_LETTER}-]{{0,62}}+(?:\\-[{_LETTER}-]{{0,62}}+){{0,5}}+"
_SPELLED_DOT = (
    r"(?i: {0,3}\\?[\[({<] ?(?:dot|\.) ?\\?[\])}>] {0,3}| dot | ?_dot_ ?| -dot- |%2e"
    r"| \. (?=(?:com|org|net|edu)(?![a-z])))"
)
_NAMED_HOST = rf"{_LABEL}(?:(?:\\?\.|{_SPELLED_DOT}){_LABEL}){{1,9}}|(?:gmail|hotmail|yahoo)(?![A-Za-z0-9])"
_HOST = rf"(?P<host>{_NAMED_HOST})"
_NUMERIC_HOST = r"\\?\[(?:\d{1,3}(?:\.\d{1,3}){3}|IPv6:[0-9A-Fa-f:.]{2,45}+)\\?\]"
# A mailer may wrap the line at a space, and later replies quote both halves.
_GAP = r"(?:[ \t\xa0]{0,8}+\n[ \t>|]{0,40}+|[ \t\xa0]{1,8}+)"
# This host was wrapped in the middle, before any ending that would show it to be whole.
_WRAPPED_HOST = rf"{_LABEL}\.?\n[ >]{{0,20}}+(?:{_LABEL}\.){{0,4}}(?:com|org|net|edu|gov|[a-z]{{2}}(?=>| wrote))\b"

DOTS = re.compile(rf"{_SPELLED_DOT}|\\?\.|_?DOT_?")
ANOTHER_HOST = re.compile(rf"@[{_LETTER}]|{_GAP}at{_GAP}{_HOST}")


def _word(word: str) -> str:
    """The word stands between spaces, or between brackets, hyphens or underscores."""
    opened = rf"(?:(?<=[\[({{<_-]{word})|(?<=[\[({{<] {word}))"
    closed = r" ?(?:--|\\?[\])}>_-])"
    return rf"{word}(?<![a-z]{word})(?:(?<=[\s>|]{word}){_GAP}|(?P<bracket>{opened}{closed}){_GAP}?){_HOST}"


class _Form(NamedTuple):
    hint: str
    """A text without this need not be searched. One character is found much faster than a pattern."""
    pattern: re.Pattern[str]
    sign: Sign
    spaced: bool = False


_AT_WORD = _Form("a", re.compile(_word("at")), Sign.POSSIBLE, spaced=True)
_FORMS = (
    _Form(
        "@",
        re.compile(rf"@(?P<host>(?:\n[ >]{{0,20}}+)?(?:{_NAMED_HOST})|{_NUMERIC_HOST}|{_WRAPPED_HOST})"),
        Sign.PLAIN,
    ),
    _Form("@", re.compile(rf"@(?: |(?P<bracket>(?<=[\[({{]@)\\?[\])}}]) ?){_HOST}"), Sign.LIKELY, spaced=True),
    _Form("A", re.compile(_word("A[Tt]")), Sign.LIKELY, spaced=True),
    _Form("T", re.compile(r"AT(?<=[a-z0-9]AT)_?(?P<host>[a-z](?:[a-z0-9-]|\.(?=[a-z])|_?DOT_?){3,100}+)"), Sign.GLUED),
    # The R project's lists write this word on their pages. Pipermail turns a no-break space into a question mark.
    _Form("using", re.compile(rf"using(?<=[ ?]using)(?:{_GAP}|\?){_HOST}"), Sign.POSSIBLE, spaced=True),
    _Form("(", re.compile(rf"\(a\\?\){_HOST}"), Sign.LIKELY),
    _Form("＠", re.compile(rf"＠ ?{_HOST}"), Sign.DISGUISED, spaced=True),
    _Form("%", re.compile(rf"%(?:25){{0,3}}40{_HOST}"), Sign.PLAIN),
    _Form("&", re.compile(rf"&(?:#0{{0,4}}64|#[xX]0{{0,4}}40|commat);{_HOST}"), Sign.PLAIN),
    _Form("=", re.compile(rf"=40{_HOST}"), Sign.PLAIN),
    _Form("\\", re.compile(rf"\\(?:u00|x)40{_HOST}"), Sign.PLAIN),
    # Proofpoint's link wrapper encodes with a hyphen.
    _Form("urldefense", re.compile(rf"-(?:25){{0,3}}40{_HOST}"), Sign.PLAIN),
)
# Outlook's link wrapper names the recipient between bars, and may be wrapped anywhere.
_WRAPPED_RECIPIENT = re.compile(
    r"%7[Cc]((?:[\w.+-]|\n[> ]{0,40}+){1,80}+)%40(?:[\w.-]|\n[> ]{0,40}+(?=[\w.-]{0,80}+%7)){0,80}+"
)
# The R project's lists swap letters for @ and |, also in the words between name and host: n@me @end|ng |rom ho@t@org.
MANGLED = re.compile(
    rf"@(?:(?<=\s@)end[i|]ng{_GAP}[f|]rom|(?<=\sm@)[il|]{{3}}[@n]g{_GAP}o[fi|]{{2}}){_GAP}[\w@|.-]{{1,200}}+"
)

_BACKWARDS_PLAIN_NAME = re.compile(r"( ?)[A-Za-z0-9]++(?:[._-][A-Za-z0-9]++)*+(?=[\n<:]| (?![\])}>]?(?i:tod)))")
_BACKWARDS_NAME = re.compile(rf"@?\\?(?:[{_LETTER}._%+'=*~-]++\\?)++|\w++")
_BACKWARDS_SPELLED_NAME = re.compile(rf"(?:[{_LETTER}._%+'=-]++\\?|(?i: ?[\])}}>]tod[\[({{<] ?| tod ))++")
# Papers list their authors as {planner,builder}@example.org.
_BACKWARDS_QUOTED_NAME = re.compile(r'"[^"\n]{1,64}"|\\?\}[\w ,.|-]{1,150}\{\\?(?!\$)')
_BACKWARDS_MANGLED_NAME = re.compile(r"[\w@|.+=-]++")
_BACKWARDS_GAP = re.compile(r"[ \t>|]{0,40}\n[ \t\xa0]{0,8}|\?|[ \t\xa0]{0,8}")
_BACKWARDS_BRACKET = re.compile(r" ?(?:--|[\[({<_-]\\?)")
_SIMPLE_NAME = re.compile(r"[^\W_]++(?:[._-][^\W_]++)*+")
# This precedes the name within one run of its characters: `email=`, or an encoded separator such as %7C.
# In a bounce address, name=host.org@list, what precedes the equals sign is another address.
_LEAD_IN = re.compile(
    r"(?:.*(?:%(?:25)*(?!25|2[BbEeDd]|5[Ff]|40)[0-7][0-9A-Fa-f]|\.\.))?"
    r"(?:(?:[a-z_]+|[A-Z_]+)=(?![\w.-]+\.[a-z]{2,3}$))?(?:\\.|[^\w\\]|_)*(?=.)"
)


def sign_pattern(sign: str) -> str:
    """Return the pattern for one of a `Spelling`'s signs. Unknown bytes may have been decoded as any characters."""
    pattern = re.escape(sign).replace(r"\)", r"\\?\)").replace("\\ ", _GAP)
    return re.sub("\ufffd+", lambda run: rf"[^\x00-\x3e\x40-\x7f]{{1,{len(run[0])}}}", pattern)


@lru_cache(maxsize=64)
def _forms(spelling: Spelling) -> tuple[_Form, ...]:
    forms = [*_FORMS, _AT_WORD._replace(sign=Sign.LIKELY) if " at " in spelling.signs else _AT_WORD]
    for sign in spelling.signs:
        if sign != " at ":
            # Mailman rewrites only between ASCII characters, so prose in other scripts is not in doubt.
            pattern = re.compile(rf"(?<=[A-Za-z0-9_+-]){sign_pattern(sign)}(?=[A-Za-z0-9]){_HOST}")
            forms.append(_Form("", pattern, Sign.PLAIN if sign == "(a)" else Sign.LIKELY))
    return tuple(forms)


def candidates(text: str, spelling: Spelling) -> Iterator[Candidate]:
    """They come in no order, and may overlap."""
    for form in _forms(spelling):
        for match in form.pattern.finditer(text) if form.hint in text else ():
            if candidate := _with_name(text, match, form):
                yield candidate


def certain_addresses(text: str) -> Iterator[Candidate]:
    """Finds the forms that nothing but an address has, whatever their hosts."""
    for match in _WRAPPED_RECIPIENT.finditer(text) if "%" in text else ():
        yield Candidate(*match.span(1), match.end(), Sign.PLAIN, "")
    for match in MANGLED.finditer(text) if "@" in text else ():
        name_end = _back(text, match.start() - (text[match.start() - 1] == "m"), _BACKWARDS_GAP)
        yield Candidate(_back(text, name_end, _BACKWARDS_MANGLED_NAME), name_end, match.end(), Sign.DISGUISED, "")


def _back(text: str, end: int, backwards: re.Pattern[str]) -> int:
    """Return the start of the text before `end` that the pattern matches when it is read backwards."""
    match = backwards.match(text[max(0, end - _MAX_NAME) : end][::-1])
    return end - match.end() if match else end


def _with_name(text: str, match: re.Match[str], form: _Form) -> Candidate | None:
    sign, name_end = form.sign, match.start()
    # Most names are plain, and stand right before the sign or one space before it.
    plain = _BACKWARDS_PLAIN_NAME.match(text[max(0, name_end - 64) : name_end][::-1])
    if plain and form.spaced == bool(plain[1]):
        start, name_end = name_end - plain.end(), name_end - len(plain[1])
        return Candidate(start, name_end, match.end(), sign, match["host"])
    if form.spaced:
        if form.pattern.groups > 1 and match["bracket"]:
            sign, name_end = Sign.DISGUISED, _back(text, name_end, _BACKWARDS_BRACKET)
        name_end = _back(text, name_end, _BACKWARDS_GAP)
        start = _back(text, name_end, _BACKWARDS_SPELLED_NAME)
    else:
        start = _back(text, name_end, _BACKWARDS_NAME)
    if start == name_end:
        start = _back(text, name_end, _BACKWARDS_QUOTED_NAME) if sign is Sign.PLAIN else start
    elif not _SIMPLE_NAME.fullmatch(text, start, name_end) and (lead_in := _LEAD_IN.match(text, start, name_end)):
        start = lead_in.end()
    return Candidate(start, name_end, match.end(), sign, match["host"]) if start < name_end else None
