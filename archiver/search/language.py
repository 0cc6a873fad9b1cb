"""Knows the forms of English words, how words are mistyped, and the text that Markdown shows."""

import re
from functools import cache, lru_cache
from itertools import accumulate

from archiver.search.rules import RULES, pattern

_IRREGULAR: dict[str, str] = RULES["irregular"]
_STEPS = [(tuple(endings), pattern(rest), addition) for endings, rest, addition in RULES["stemming"]]
_ENDINGS = tuple(ending for endings, _, _ in _STEPS for ending in endings)
_ENGLISH = re.compile("[a-z]{2,20}")


def stem(word: str) -> str:
    """Return what all forms of a folded word have in common. It need not be a word itself."""
    word = _IRREGULAR.get(word, word)
    return _without_endings(word) if word.endswith(_ENDINGS) else word


@lru_cache(2**15)
def _without_endings(word: str) -> str:
    if word in _IRREGULAR or not _ENGLISH.fullmatch(word):
        return word
    for endings, rest, addition in _STEPS:
        if word.endswith(endings):
            ending = next(filter(word.endswith, endings))
            if found := rest.match(word[: -len(ending)]):
                word = found[1] + addition
    return word


def forms(word: str) -> list[str]:
    """Return the word, and then every other spelling with its stem. Most of those are in no message."""
    if not _ENGLISH.fullmatch(word):
        return [word]
    root = stem(word)
    bases = root, root[:-1], root + root[-1], f"{root}s", f"{root}z"
    guesses = [base + ending for base in bases for ending in RULES["endings"]]
    return list(dict.fromkeys([word, *(guess for guess in (*guesses, *_IRREGULAR) if stem(guess) == root)]))


def slip(typed: str, meant: str) -> int:
    """Return 2 if two neighbouring letters were swapped, 1 for one wrong, missing or extra letter, and else 0."""
    same = next((at for at, pair in enumerate(zip(typed, meant, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return int(abs(len(typed) - len(meant)) == 1)
    typed, meant = typed[same:], meant[same:]
    if typed[1::-1] + typed[2:] == meant:
        return 2
    return int(typed[1:] in (meant, meant[1:]) or typed == meant[1:])


@cache
def _markdown_rules() -> tuple[re.Pattern[str], dict[int, str]]:
    """Return a pattern for all the rules, and the kind of each, by the number of the group that holds all of it."""
    sources, kinds = zip(*RULES["markdown"], strict=True)
    groups = accumulate((1 + pattern(source).groups for source in sources), initial=1)
    either = pattern("|".join(f"({source})" for source in sources), re.MULTILINE | re.DOTALL)
    return either, dict(zip(groups, kinds, strict=False))


def searched_text(body: str, content_type: str, quote_mark: str = ">") -> tuple[str, int]:
    """Return the text that a body shows, followed by the targets of its links, and the length of the shown part.

    `quote_mark` stands for each `>` that begins a quotation in Markdown. Ranking needs those, but snippets do not.
    """
    if content_type != "text/markdown":
        return body, len(body)
    markdown, kinds = _markdown_rules()
    targets: list[str] = []

    def shown(found: re.Match[str]) -> str:
        group = found.lastindex or 0
        kind, inner = kinds[group], found[group + 1]
        if kind == "entity":
            return RULES["entities"].get(inner) or chr(min(int(inner[1:]), 0xD7FF))
        if kind == "quote":
            return inner.replace(">", quote_mark)
        if kind == "link":
            targets.append(found[group + 2])
        return inner if kind == "code" else markdown.sub(shown, inner)

    text = markdown.sub(shown, body)
    return "\n".join([text, *targets]), len(text)
