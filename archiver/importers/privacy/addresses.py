"""Masks e-mail addresses. `address_forms` finds what looks like one, and `address_evidence` decides."""

import re
from functools import lru_cache

from archiver.importers.privacy.address_evidence import is_address
from archiver.importers.privacy.address_forms import Sign, Spelling, candidates, certain_addresses
from archiver.importers.privacy.findings import Edit

MASK = "…@…"

_MAIL_TARGET = re.compile(r"\]\(<?mailto:")
_MAIL_LINK = re.compile(r"\[((?:[^\[\]\\\n]|\\.){0,300}+)\]\(<?mailto:[^()\n]{0,2000}+\)")


@lru_cache(maxsize=1024)
def masked(address: str) -> str:
    """Keeps at most three characters, and at most half, of the name, which is enough to follow who is who."""
    name = address.partition("@")[0].partition(" ")[0]
    shown = name[: min(3, len(name) // 2)]
    return (shown if shown.isalnum() else re.split(r"[\W_]", shown)[0]) + MASK


def mail_links(text: str) -> list[Edit]:
    """With its address masked, a Markdown link would lead nowhere, so only its label is kept."""
    if "]" not in text or not _MAIL_TARGET.search(text):
        return []
    return [Edit(*link.span(), "mail link", link[1]) for link in _MAIL_LINK.finditer(text)]


def masked_addresses(text: str, spelling: Spelling) -> list[Edit]:
    found = [candidate for candidate in candidates(text, spelling) if is_address(text, candidate)]
    return [
        Edit(start, end, "address" if sign is Sign.PLAIN else "spelled address", masked(text[start:name_end]))
        for start, name_end, end, sign, _ in (*certain_addresses(text), *found)
    ]
