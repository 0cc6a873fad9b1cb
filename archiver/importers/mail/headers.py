"""Reads a mail's headers: their decoded text, its Message-ID, what it answers and who wrote it."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from functools import lru_cache
from typing import NamedTuple

from archiver.importers.mail.charsets import decode
from archiver.importers.privacy.addresses import masked

MAX_REFERENCES = 32

_ENCODED_WORD = re.compile(r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?]{0,2000}\?=")
_ENCODED_RUN = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*")
BRACKETED_ID = re.compile(r"<([^<>]{1,998})>")
_ASIDE = re.compile(r'<[^<>]*+>|(\([^()]*+\)|"[^"]*+")')
# In "Message from Planner <planner@host> of Monday", the brackets hold an address.
_SENDER_IN_PROSE = re.compile(r"\bfrom [^<>,:;]{0,100}<[^<>]*+>|<[^<>]*+>'s\b", re.IGNORECASE)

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


def raw_field(mail: Message, name: str, guesses: list[str]) -> str:
    """Gives a header on one line. Its bytes outside ASCII are read in the body's charset, or in a detected one."""
    value = mail.get(name, "")
    if not value.isascii():
        value = decode(value.encode("utf-8", "surrogateescape"), mail.get_content_charset(), guesses)
    return " ".join(value.split())


def decode_words(value: str, guesses: list[str]) -> str:
    """Decodes the encoded words of RFC 2047. A word that is broken stays as it is."""

    def decode_run(run: re.Match[str]) -> str:
        try:
            words = decode_header(run[0])
        except (HeaderParseError, ValueError):
            return run[0]
        return "".join(
            word if isinstance(word, str) else decode(word, charset and charset.partition("*")[0], guesses)
            for word, charset in words
        )

    return " ".join(_ENCODED_RUN.sub(decode_run, value).split()) if "=?" in value else value


def field(mail: Message, name: str, guesses: list[str]) -> str:
    return decode_words(raw_field(mail, name, guesses), guesses)


def own_id(mail: Message, decoded: bool = True) -> str:
    """Gives the Message-ID without its brackets, or an empty string. `decoded` undoes RFC 2047."""
    value = _id_field(mail, "message-id") if decoded else _utf8(mail.get("message-id", ""))
    found = BRACKETED_ID.search(value)
    return "".join((found[1] if found else value.partition("(")[0].replace("<", "").replace(">", "")).split())


def ancestor_ids(mail: Message, own: str) -> list[str]:
    """Gives the Message-IDs of the thread above the mail, with the parent's last."""
    references = _ids(_id_field(mail, "references"))
    answered = _id_field(mail, "in-reply-to").strip()
    replied = _ids(answered)
    if replied and (not references or BRACKETED_ID.fullmatch(answered)):
        references = [*(other for other in references if other != replied[-1]), replied[-1]]
    chain = [other for other in dict.fromkeys(references) if other and other != own]
    return chain if len(chain) <= MAX_REFERENCES else [chain[0], *chain[1 - MAX_REFERENCES :]]


def _id_field(mail: Message, name: str) -> str:
    """Some libraries, Python's among them, fold a long id by turning it into encoded words."""
    value = _utf8(mail.get(name, ""))
    is_encoded = "=?" in value and not any("=?" in found for found in BRACKETED_ID.findall(value))
    return decode_words(value, []) if is_encoded else value


def _ids(value: str) -> list[str]:
    if "<" not in value:
        return [value.strip()] if "@" in value and re.fullmatch(r"\s*[^\s@]+@\S+\s*", value) else []
    if BRACKETED_ID.sub("", value).strip(", \t\n"):
        value = _SENDER_IN_PROSE.sub("", _ASIDE.sub(lambda match: " " if match[1] else match[0], value))
    return ["".join(found.split()) for found in BRACKETED_ID.findall(value)]


def _utf8(value: str) -> str:
    return value if value.isascii() else value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


class Sender(NamedTuple):
    """A name and an address. `email.utils` cannot read them where pipermail has respelled the address."""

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


def author(mail: Message, guesses: list[str], keep_addresses: bool = False) -> str:
    """Gives the sender's name, or a masked address. Where a list put itself in `From`, the original sender counts."""
    sender = _sender(mail, "from", guesses) or _sender(mail, "sender", guesses) or Sender("", "")
    if " via " in sender.name or "x-original-from" in mail:
        sender = _original_sender(mail, sender, guesses)
    return sender.in_full() if keep_addresses else sender.public()


def _sender(mail: Message, field: str, guesses: list[str]) -> Sender | None:
    """Encoded words are decoded after the split, since a name may hold any character."""
    name, address = _split(value := raw_field(mail, field, guesses))
    return Sender(_unquoted(decode_words(name, guesses).strip()), address.strip()) if value else None


def _original_sender(mail: Message, sender: Sender, guesses: list[str]) -> Sender:
    """Undoes the rewriting that lists do for DMARC, from `Name <address>` to `Name via List <list's address>`."""
    about_list = " ".join(raw_field(mail, name, []) for name in ("list-id", "list-post", "x-beenthere", "to"))
    tag = re.search(r"\[[^\[\]]*+\]", raw_field(mail, "subject", []))
    name = _name_before_list(sender, f"{about_list} {tag[0] if tag else ''}")
    original = _sender(mail, "x-original-from", guesses)
    if original and (name is not None or sender.is_named_in(about_list)):
        return original if original.name or not name else Sender(name, original.address)
    if name is None:
        return sender
    # Mailman keeps the original sender in Reply-To or Cc.
    for field in ("reply-to", "cc"):
        if (other := _sender(mail, field, guesses)) and other.goes_by(name):
            return other
    return Sender("", name.removesuffix("---") + "@") if name.endswith("---") else Sender(name, sender.address)


@lru_cache(1024)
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


@lru_cache(1024)
def _with_at_sign(address: str) -> str:
    return address if "@" in address else _SPELLED.sub(r"\1@\2", address)


def _unquoted(name: str) -> str:
    for _ in range(2):  # Outlook puts single quotation marks within the double ones.
        if len(name) > 1 and name[0] == name[-1] and name[0] in "\"'":
            name = re.sub(r"\\(.)", r"\1", name[1:-1]).strip()
    return name.strip('"') if name.count('"') == 1 else name


def _name_before_list(sender: Sender, about_list: str) -> str | None:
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
