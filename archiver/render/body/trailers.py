"""Finds the signatures and list footers in a mail, which pages fold away."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise

SIGNATURE, FOOTER = "Signature", "List footer"
MAX_LINES = 30
"""Anything longer stays in view, since it is more likely the mail's own text."""
_MAX_RULES = 50
_MAX_CACHED_LENGTH = 1500

_RULE = re.compile(r"\n(?:(?P<dashes>--[ \xa0]?)|[-_=.*~]{20,}+ *+)(?=\n)")
_LIST_WORDS = re.compile(
    r"mailing list(?: *$| -- )|/listinfo/|\bto unsubscribe\b|unsubscribe from|^unsubscribe:|majordomo|"
    r"you received this message because|^groups\.io links:",
    re.IGNORECASE | re.MULTILINE,
)
# These lines follow a signature without being part of it: a postscript, a footnote, an attachment or another mail.
_AFTERWARDS = re.compile(
    r"\n(?:P\.? ?(?:P\.? ?)?S\b|\[(?:Attachment|Enclosed|[0-9*]{1,3}\])|From: |diff |"
    r"-{2,16} ?(?:next part|original|forwarded|begin)|[^\n]{0,200}wrote: *+(?:\n|\Z))",
    re.IGNORECASE,
)


Trailer = tuple[str, int, int]
"""A label, a start and an end. A trailer consists of whole lines, and begins with the rule above it."""


def trailers_in(text: str, start: int, end: int) -> list[Trailer]:
    """Look in a stretch of the text that has no quotation or patch. The mail's first line never begins a trailer."""
    if not (rule := _RULE.search(text, max(start - 1, 0), end)):
        return []
    start = rule.start()
    find = _cached_trailers if end - start <= _MAX_CACHED_LENGTH else _trailers
    found = find(text[start:end], end < len(text))
    return [(label, start + first, start + last) for label, first, last in found]


@lru_cache(2048)
def _cached_trailers(text: str, has_more: bool) -> list[Trailer]:
    """Most mails end in the same signature and footer as many others."""
    return list(_trailers(text, has_more))


def _trailers(text: str, has_more: bool) -> Iterator[Trailer]:
    """The text begins at the stretch's first rule. `has_more` says whether the mail goes on after it."""
    rules, end = list(islice(_RULE.finditer(text), _MAX_RULES)), len(text)
    # A rule begins a footer if a list's words follow it closely. Any other long rule is decoration.
    starts = []
    for rule, following in pairwise([*rules, None]):
        assert rule
        below = text[rule.end() : min(following.start() if following else end, rule.end() + 1000)].strip("\n")
        is_footer = bool(_LIST_WORDS.search("\n".join(below.split("\n")[:4])))
        if is_footer or rule["dashes"]:
            starts.append((rule, FOOTER if is_footer else SIGNATURE))
    limits = [*(rule.start() + 1 for rule, _ in starts[1:]), end]
    for (rule, label), limit in zip(starts, limits, strict=False):
        after = _AFTERWARDS.search(text, rule.end(), limit)
        stop = after.start() + 1 if after else limit
        lines = text[rule.start() + 1 : stop].rstrip(" \t\n")
        is_followed = bool(after) or (limit == end and has_more)
        if is_followed and not (after and after[0][1] in "[-"):
            if rule["dashes"] == "--" and label == SIGNATURE:
                continue  # Without its space, the mark is also what people type between paragraphs.
            lines = "\n\n".join(lines.split("\n\n")[: 1 if "\n" in lines.partition("\n\n")[0] else 2])
        is_comment = lines.partition("\n")[2].startswith("-- ")  # SQL, Lua and Haskell begin comments so.
        if 1 <= lines.count("\n") <= MAX_LINES and not is_comment:
            line_end = text.find("\n", rule.start() + 1 + len(lines))
            yield label, rule.start() + 1, end if line_end < 0 else line_end + 1
