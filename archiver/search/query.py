"""Parses what a reader typed, as site/search/query.js does."""

import calendar
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NoReturn

from archiver.errors import InvalidInput
from archiver.format.ids import mail_id
from archiver.search.folding import folded
from archiver.search.keys import plain_label
from archiver.search.language import forms
from archiver.search.listing import day_number
from archiver.search.rules import LETTER, LIMITS, PATTERNS, RULES, pattern

LABELS = ("channel", "has", "conversation")
"""These fields are matched by their whole value, and the others by words and symbols."""
WORD = re.compile(f"{LETTER}+")
IDENTIFIER = re.compile(f"{LETTER}+(?:[._]{LETTER}+)*")

_TERM = pattern(PATTERNS["term"], re.IGNORECASE)
_CAPITALIZED = pattern(PATTERNS["capitalized"])
_SPACES = pattern(PATTERNS["space"] + "+")
_PROSE = [(pattern(source), replacement.replace("$", "\\")) for source, replacement in RULES["prose"]]
_ALL_DAYS = -(2**31), 2**31 - 1


@dataclass(frozen=True)
class Term:
    field: str
    """One of `text`, `title`, `author` and the labels."""
    typed: str
    chunks: tuple[str, ...]
    """The folded text, cut at white space. A label has one chunk."""
    is_quoted: bool = False
    forms: tuple[str, ...] = ()
    """Where the term is one word that may be inflected: that word, and then its other forms."""


Clause = tuple[Term, ...]
"""A message meets a clause if it has any of its terms."""


@dataclass
class Query:
    clauses: list[Clause] = field(default_factory=list)
    excluded: list[Term] = field(default_factory=list)
    first_day: int = _ALL_DAYS[0]
    last_day: int = _ALL_DAYS[1]
    order: str = "best"
    is_pasted: bool = False


def refuse(message: str, value: str = "") -> NoReturn:
    raise InvalidInput(RULES["messages"][message].replace("{}", value[:200]))


def mail_named_by(text: str) -> str | None:
    """If the text looks like a Message-ID, return the id that the mail would have."""
    found = re.match(f"{PATTERNS['mailId']}|{PATTERNS['bareMailId']}", text.strip(), re.IGNORECASE)
    return mail_id(found[found.lastindex or 0]) if found else None


def term_of(field: str, typed: str, is_quoted: bool = False) -> Term:
    """Make a term. The punctuation of prose is dropped from it, and every other symbol has to match."""
    if field in LABELS:
        value = plain_label(typed[: LIMITS["channelLength"]])
        if field == "has" and value not in ("attachment", "attachments"):
            refuse("badHas", typed)
        return Term(field, typed, ("attachment" if field == "has" else value,))
    chunks: list[str] = []
    for chunk in _SPACES.split(folded(typed)):
        for prose, replacement in _PROSE:
            chunk = prose.sub(replacement, chunk)
        chunks += filter(None, chunk.split(" "))
    is_inflected = len(chunks) == 1 and not is_quoted and field != "author" and WORD.fullmatch(chunks[0])
    return Term(field, typed, tuple(chunks), is_quoted, tuple(forms(chunks[0])) if is_inflected else ())


def with_renamed_channels(query: Query, labels: Iterable[tuple[str, str]]) -> Query:
    """Let a channel be found by its later names, and with the `#` of chat. The index knows it by its first name."""
    renames = [(name, plain_label(label)) for name, label in labels]

    def other_names(term: Term) -> list[str]:
        typed, bare = term.chunks[0], term.chunks[0].removeprefix("#")
        return [bare] * (bare != typed) + [name for name, label in renames if label in (typed, bare)]

    def widened(terms: Sequence[Term]) -> Clause:
        channels = [term for term in terms if term.field == "channel"]
        return (
            *terms,
            *(replace(term, chunks=(plain_label(name),)) for term in channels for name in other_names(term)),
        )

    return replace(query, clauses=list(map(widened, query.clauses)), excluded=list(widened(query.excluded)))


def _days(text: str) -> dict[str, int] | None:
    """Return the first and last day of a year, a month or a day, and the days on either side."""
    if not (found := re.fullmatch(PATTERNS["date"], text)):
        return None
    year, month, day = found.groups()
    try:
        start = date(int(year), int(month or 1), int(day or 1))
    except ValueError:
        return None
    last_month = int(month or 12)
    end = start if day else date(start.year, last_month, calendar.monthrange(start.year, last_month)[1])
    first, last = day_number(start.isoformat()), day_number(end.isoformat())
    return {"previous": first - 1, "first": first, "last": last, "next": last + 1}


def _limit_days(query: Query, name: str, text: str) -> None:
    days = _days(text) or refuse("badDate", text)
    first, last = RULES["dates"][name]
    query.first_day = max(query.first_day, days.get(first, query.first_day))
    query.last_day = min(query.last_day, days.get(last, query.last_day))


def _is_pasted(text: str, parts: list[re.Match[str]]) -> bool:
    """Whether the text is an error or a passage, in which quotes, OR and a minus are not meant as operators."""
    plain = sum(-1 if part[0] == "OR" else 1 for part in parts if not part[2])
    words = sum(len(re.findall("[A-Za-z]+", part[5] or "")) for part in parts if not part[2] and part[0] != "OR")
    return "\n" in text or plain > LIMITS["typedTerms"] or (plain > 3 and words > LIMITS["typedWords"])


def _read_pasted(query: Query, parts: list[re.Match[str]]) -> None:
    """Filters count only before and after the text, because an error may itself say `channel:2` or `from:0`."""
    plain = [number for number, part in enumerate(parts) if not part[2] or part[3]]
    for number, part in enumerate(parts):
        name, value = (part[2] or "").lower(), part[4] or part[5] or ""
        is_filter = not plain or not plain[0] <= number <= plain[-1]
        if is_filter and name in RULES["dates"] and _days(value):
            if part[1]:
                refuse("datesAlone")
            _limit_days(query, name, value)
        elif is_filter and name in RULES["fields"]:
            term = term_of(RULES["fields"][name], value, bool(part[4]))
            if part[1]:
                query.excluded.append(term)
            else:
                query.clauses.append((term,))
        else:
            query.clauses += [(term_of("text", word),) for word in IDENTIFIER.findall(folded(part[0]))]


def _read_typed(query: Query, parts: list[re.Match[str]]) -> None:
    follows_term = joins = follows_name = False
    # Alone, or in a short error such as `ld: cannot find -lblas`, a word with a minus is a program's option.
    is_alone = sum((part[2] or "").lower() != "conversation" for part in parts) == 1
    has_options = is_alone or any(not part[2] and re.search(PATTERNS["errorLabel"], part[0]) for part in parts)
    for number, part in enumerate(parts):
        minus, name, space, quoted, bare = part.groups("")
        name, value = name.lower(), (quoted or bare).strip(" ")
        if part[0] == "OR" and follows_term and number + 1 < len(parts):
            follows_term, joins, follows_name = False, True, False
            continue
        if part[0] == "AND" and 0 < number < len(parts) - 1:
            continue
        # In `author: Release Planner`, a capitalized word may be the rest of the name as well as a word of the text.
        is_capitalized = not minus and bool(_CAPITALIZED.match(bare))
        may_be_name = is_capitalized and follows_name and not name
        follows_name = may_be_name or (is_capitalized and RULES["fields"].get(name) == "author")
        if name in RULES["dates"] and (_days(value) or not space):
            if minus or joins or [later[0] for later in parts[number + 1 : number + 2]] == ["OR"]:
                refuse("datesAlone")
            _limit_days(query, name, value)
        elif name in RULES["dates"]:
            query.clauses += (term_of("text", name),), (term_of("text", value, bool(quoted)),)
        elif value and not (bare and not name and len(parts) > 1 and re.match(PATTERNS["loneProse"], bare)):
            term = term_of(RULES["fields"].get(name, "text"), value, bool(quoted))
            if minus and has_options and not name and bare:
                query.clauses.append((term_of("text", part[0]),))
            elif minus:
                query.excluded.append(term)
            elif may_be_name:
                query.clauses.append((term, term_of("author", value)))
            else:
                query.clauses.append((*(query.clauses.pop() if joins else ()), term))
        follows_term, joins = bool(query.clauses) and not minus, False


def parse_query(text: str, filters: Mapping[str, str | None] | None = None, order: str | None = None) -> Query:
    """Parse a query. `filters` may give `author`, `channel`, `since` and `until` apart from the text."""
    given = {name: value.strip() for name, value in (filters or {}).items() if value and value.strip()}
    if any(len(part) > LIMITS["characters"] for part in (text, *given.values())):
        refuse("tooLong")
    text = text.strip(" \t\r\n")
    parts = list(_TERM.finditer(text))
    query = Query(is_pasted=_is_pasted(text, parts))
    (_read_pasted if query.is_pasted else _read_typed)(query, parts)
    for name, value in given.items():
        if name in RULES["dates"]:
            _limit_days(query, name, value)
        else:
            query.clauses.append((term_of(name, value),))

    distinct: dict[object, Clause] = {}
    for clause in query.clauses:
        if terms := tuple(term for term in clause if term.chunks):
            distinct.setdefault(tuple(replace(term, typed="") for term in terms), terms)
    had_empty_filter = any(not term.chunks and term.field != "text" for clause in query.clauses for term in clause)
    query.clauses, query.excluded = list(distinct.values()), [term for term in query.excluded if term.chunks]
    if had_empty_filter or (not query.clauses and (query.first_day, query.last_day) == _ALL_DAYS):
        refuse("onlyExcluded" if query.excluded else "nothing")
    if query.first_day > query.last_day:
        refuse("noDays")
    has_text = any(term.field in ("text", "title") for clause in query.clauses for term in clause)
    query.order = order if order in ("newest", "oldest") else "best" if has_text else "newest"
    return query
