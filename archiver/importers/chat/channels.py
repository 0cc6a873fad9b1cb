"""Keeps the names of private channels out of public messages."""

import re
from collections.abc import Iterable

PRIVATE_CHANNEL = "#private-channel"

_FIRST_WORD = re.compile(r"\w+|\S")
_AFTER_HASH = re.compile(r"#(?=(\w+|\S))")

TypedNames = dict[str, bool]
"""The channel names that a message may hold as plain text after a #, and whether each is public."""


class ChannelNames:
    """Finds the names of an export's channels in text, in a time that does not grow with their number."""

    def __init__(self, public: Iterable[str], private: Iterable[str]) -> None:
        self._by_first_word: dict[str, TypedNames] = {}
        for name, is_public in (dict.fromkeys(private, False) | dict.fromkeys(public, True)).items():
            if word := _FIRST_WORD.match(name.lower()):
                self._by_first_word.setdefault(word[0], {})[name] = is_public

    def typed_in(self, text: str) -> TypedNames:
        found: TypedNames = {}
        for word in set(_AFTER_HASH.findall(text)):
            found |= self._by_first_word.get(word.lower(), {})
        return found


def without_private_names(text: str, names: TypedNames) -> str:
    """Replaces each `#name` of a private channel. Where one name starts with another, the longer is meant."""
    if all(names.values()):
        return text
    public = {name.lower() for name, is_public in names.items() if is_public}
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(
        rf"(?<![A-Za-z0-9/&<])#({choices})(?![A-Za-z0-9]|[-_]\w)",
        lambda match: match[0] if match[1].lower() in public else PRIVATE_CHANNEL,
        text,
        flags=re.IGNORECASE,
    )
