"""Reads a sender's name and address. `email.utils` cannot, where pipermail has respelled the address."""

import re
from collections.abc import Callable
from typing import NamedTuple

from archiver.importers.privacy.addresses import masked

_ANGLED = re.compile(r'(?P<name>"(?:[^"\\]|\\.)*+" ?(?=<)|[^<]*+)<++(?P<address>[^<>]*+)>*+(?P<rest>.*)')
_COMMENTED = re.compile(r"(?P<address>[^()<]*+)\((?P<name>.*?)\)?")
_UNBRACKETED = re.compile(r"(?P<name>[^@|]+) (?P<address>[^\s@|]++@[^\s@|>]++)>?")
_HOST = r"(?:[A-Za-z0-9-]++\.)+(?:[a-z]{2,}+|[A-Z]{2,}+)(?![\w-])"
# Pipermail writes "at" in the list's language. Chinese and Japanese lists may have no spaces around it.
_SPELLED = re.compile(
    rf"(?<![^\s<(\"'])([\w.+=%'-]+?)(?: (?:[^\sA-Z]{{1,12}} ){{1,2}}|[^\x00-\u2e7f]{{1,3}}|\(a\))({_HOST})"
)
_SPELLED_WITHOUT_DOMAIN = re.compile(r"([a-z0-9._+-]++) [^\sA-Z]{1,12} ([a-z0-9-]++)")
# A name is never code, so any host makes an address: planner@desk via Plans
_ADDRESS_IN_NAME = re.compile(r"""(?<![^\s<>()",])[^\s<>()",@]++@[^\s<>()",]++""")


class Sender(NamedTuple):
    name: str
    address: str
    """The address as the header spells it."""

    def in_full(self) -> str:
        if self.name and self.address and not self._is_named_by_address():
            return f"{self.name} <{self.address}>"
        return self.address.removesuffix("@") or self.name or "unknown"

    def public(self) -> str:
        if not self.name or self._is_named_by_address():
            return masked(_with_at_sign(self.address)) if self.address else "unknown"
        name = self.name.replace(self.address, _with_at_sign(self.address))
        # Pipermail respells an address in the place of the name too, with the same word.
        if (spelled := _SPELLED.fullmatch(name)) and name[spelled.end(1) : spelled.start(2)] in self.address:
            name = _with_at_sign(name)
        return _ADDRESS_IN_NAME.sub(lambda match: masked(match[0]), name)

    def goes_by(self, name: str) -> bool:
        """Mailman names a sender who gave no name by the local part of the address and three hyphens."""
        return name == self.name or name.removesuffix("---").lower() == self.local_part.lower()

    def is_named_in(self, text: str) -> bool:
        return bool(self.address) and self.address.lower() in re.split(r"[\s<>,:]", text.lower())

    @property
    def local_part(self) -> str:
        return _with_at_sign(self.address).partition("@")[0].partition(" ")[0]

    def _is_named_by_address(self) -> bool:
        """`Mira <mira@…>` has a name. `mira <mira@…>` and `Mira.Voss <mira.voss@…>` only repeat the address."""
        # Groups.io sends as mira=example.org@groups.io.
        local_part = self.local_part.partition("=")[0]
        is_one_word = self.name.isalpha() and not self.name.islower()
        return self.name.lower() == self.address.lower() or (
            self.name.lower() == local_part.lower() and not is_one_word
        )


def read(value: str, decode_words: Callable[[str], str]) -> Sender:
    """Encoded words are decoded after the split, since a name may hold any character."""
    name, address = _split(value)
    return Sender(_unquoted(decode_words(name).strip()), address.strip())


def _split(value: str) -> tuple[str, str]:
    if (commented := _COMMENTED.fullmatch(value)) and _is_address(commented["address"]):
        return commented["name"], commented["address"]
    if angled := _ANGLED.fullmatch(value):
        if ">" not in value and (commented := _COMMENTED.fullmatch(angled["address"])):
            return commented["name"], commented["address"]
        return angled["name"].strip() or angled["rest"].strip(" ()"), angled["address"]
    if unbracketed := _UNBRACKETED.fullmatch(value):
        return unbracketed["name"], unbracketed["address"]
    return ("", value) if _is_address(value, has_comment=False) else (value, "")


def _is_address(text: str, has_comment: bool = True) -> bool:
    if "@" in text or " at " in text or _SPELLED.fullmatch(text.strip()):
        return True
    if has_comment and _SPELLED_WITHOUT_DOMAIN.fullmatch(text.strip()):
        return True
    return bool(re.fullmatch(r"\S+ ?", text) and re.search(r"[!%]| $", text))


def _with_at_sign(address: str) -> str:
    return address if "@" in address else _SPELLED.sub(r"\1@\2", address)


def _unquoted(name: str) -> str:
    for _ in range(2):  # Outlook puts single quotation marks within the double ones.
        if len(name) > 1 and name[0] == name[-1] and name[0] in "\"'":
            name = re.sub(r"\\(.)", r"\1", name[1:-1]).strip()
    return name.strip('"') if name.count('"') == 1 else name


def name_before_list(sender: Sender, about_list: str) -> str | None:
    """Gives `Name` of `Name via List`. It gives None unless something shows that the last words name a list."""
    name, via, list_name = sender.name.rpartition(" via ")
    if not via or not name:
        return None
    words = re.findall(r"\w+", list_name.lower())
    is_list = (
        name.endswith("---")
        or name != _unquoted(name)
        or sender.is_named_in(about_list)
        or ("@" not in name and words == re.findall(r"\w+", sender.local_part.lower()))
        or set(words) <= set(re.findall(r"\w+", about_list.lower()))
        # No surname looks like R-devel or groups.io.
        or re.fullmatch(r"\w+(?:[-_.][a-z0-9]+)+", list_name)
    )
    return _unquoted(name) if is_list else None
