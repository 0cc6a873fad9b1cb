"""Finds who wrote a mail: the name that is published, and the address by which their mails belong together."""

import re
from contextlib import suppress
from email.message import Message
from email.utils import getaddresses
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from archiver.importers.mail.headers import decode_words, raw_field
from archiver.importers.privacy.addresses import masked

SERVICE = re.compile(r"(?:no[-_.]?reply|notifications?)@", re.IGNORECASE)
"""Matches an address from which a service sends in the name of many people."""

_ANGLED = re.compile(r'(?P<name>"(?:[^"\\]|\\.)*+" ?(?=<)|[^<]*+)<++(?P<address>[^<>]*+)>*+(?P<rest>.*)')
_COMMENTED = re.compile(r"(?P<address>[^()<]*+)\((?P<name>.*?)\)?")
_COMMENT_BEFORE_ADDRESS = re.compile(r"[^\s()<@]++ ?\([^<]*+<[^<>]++>")
_UNBRACKETED = re.compile(r"(?P<name>[^@|]+) (?P<address>[^\s@|]++@[^\s@|>]++)>?")
_HOST = r"(?:[A-Za-z0-9-]++\.)+(?:[a-z]{2,}+|[A-Z]{2,}+)(?![\w-])"
# Pipermail writes "at" in the list's language. Chinese and Japanese lists may have no spaces around it.
_SPELLED = re.compile(
    rf"(?<![^\s<(\"'])([\w.+=%'-]+?)(?: (?:[^\sA-Z]{{1,12}} ){{1,2}}|[^\x00-\u2e7f]{{1,3}}|\(a\))({_HOST})"
)
_SPELLED_WITHOUT_DOMAIN = re.compile(r"([a-z0-9._+-]++) [^\sA-Z]{1,12} ([a-z0-9-]++)")
# A name is never code, so any host makes an address: planner@desk via Plans
_ADDRESS_IN_NAME = re.compile(r"""(?<![^\s<>()",])[^\s<>()",@]++@[^\s<>()",]++""")
# The R project's lists swap letters for @ and |, in three ways: n@me @end|ng |rom ho@t@org.
_MANGLED = re.compile(r"(\S++) (?:@end[i|]ng [f|]rom|m@[il|]{3}[@n]g o[fi|]{2}) (\S++)")
_SWAPPED_LETTERS = str.maketrans("asn.lf|", "@@@@iii")
_FORWARDED = re.compile(r"([^=@]++)=([^=@]++)@groups\.io")
_REWRITINGS = (
    (re.compile(r"(@.*\..*)\.invalid$"), r"\1"),  # Some lists append this for DMARC.
    (re.compile(r"^([^=@]++)=40([^=@]++)@dmarc\.ietf\.org$"), r"\1@\2"),
    (_FORWARDED, r"\1@\2"),  # Groups.io sends as mira=example.org@groups.io.
    (re.compile(r"^srs0[=+-][^=]++=[^=]++=([^=@]++)=([^@]++)@.*"), r"\2@\1"),  # The Sender Rewriting Scheme.
    (re.compile(r"^prvs=[0-9a-z]++="), ""),  # Bounce Address Tag Validation.
    (re.compile(r'^"([\w.+-]++)"@'), r"\1@"),
    (re.compile(r"(@.*)\.$"), r"\1"),
)
"""Each of these turns another spelling of a mailbox, in lower case, into the plain one."""
_OF_MANY_PEOPLE = re.compile(
    r"(?:jira|bugzilla(?:-daemon)?|gitlab|do[-_.]?not[-_.]?reply)@|(?:root|nobody)@localhost\b", re.IGNORECASE
)
"""Matches the address of a tracker, which sends in its users' names, or of a machine that was never set up."""
_SHORT_LOCAL_PART = 3
_REMEMBERED = 4096
"""The caches hold this many senders."""


class Sender(NamedTuple):
    """A name and an address. `email.utils` cannot read them where pipermail has respelled the address."""

    name: str
    address: str
    """The address as the header spells it."""
    is_shared: bool = False
    """Whether the address is that of a list or a service, and so says nothing about who wrote."""

    def author(self, keep_addresses: bool = False) -> str:
        return self.in_full() if keep_addresses else self.public()

    def id(self) -> str:
        """Gives one spelling for all spellings of the address, or an empty string if it identifies nobody."""
        return _id_of(self.address, self.is_shared)

    def shows_in(self, message_id: str) -> bool:
        """Whether a Message-ID holds the address or its local part."""
        if "%" in message_id and not self.id() and re.search(r"%[^@]++@", message_id):
            return True  # Outlook ends an id with % and the sender's address, which the mail's headers do not show.
        address, local_part, is_mangled = _telling_parts(self.address)
        text = unquote(message_id).lower()
        text = text.translate(_SWAPPED_LETTERS) if is_mangled else text
        if len(local_part) >= _SHORT_LOCAL_PART:
            return local_part in text
        # One or two characters stand in most random ids by chance, so they count only as a word or with their host.
        return bool(local_part) and (address in text or local_part in re.split(r"[\W_]", text))

    def in_full(self) -> str:
        if self.name and self.address and not self._is_named_by_address():
            return f"{self.name} <{self.address}>"
        return self.address.removesuffix("@") or self.name or "unknown"

    @lru_cache(_REMEMBERED)  # noqa: B019  A sender is a value, so the cache keeps nothing else alive.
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
        address, text = self.address.lower(), text.lower()
        return bool(address) and address in text and address in re.split(r"[\s<>,:]", text)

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


@lru_cache(_REMEMBERED)
def _telling_parts(address: str) -> tuple[str, str, bool]:
    """Gives the plain address, its local part, and whether the latter has swapped letters."""
    plain = _plain_id(address)
    local_part = plain.rpartition("@")[0] or plain
    if mangled := _MANGLED.fullmatch(address.lower()):
        local_part = mangled[1].translate(_SWAPPED_LETTERS)
    # In mira+lists@example.org, the part before the plus is an address too.
    return plain, local_part.strip('"').partition("+")[0] or local_part, bool(mangled)


@lru_cache(_REMEMBERED)
def _id_of(address: str, is_shared: bool) -> str:
    if mangled := _MANGLED.fullmatch(address.lower()):
        return _mangled_id(*mangled.groups())
    plain = _plain_id(address)
    return plain if re.fullmatch(r"\S+@[^\s@]+", plain) and not is_shared else ""


def sender_ids(address: str) -> list[str]:
    """Gives each `Draft.author_id` that a mail from this address may have. A chat user's id comes back unchanged."""
    if _MANGLED.fullmatch(address.strip().lower()):
        return [Sender("", address.strip()).id()]
    if "@" not in (plain := _plain_id(_split(address.strip())[1])):
        return [address]
    local_part, _, host = plain.rpartition("@")
    return [plain, _mangled_id(local_part, host)]


@lru_cache(_REMEMBERED)
def _plain_id(address: str) -> str:
    plain = _with_at_sign(address.strip()).replace(" at ", "@").lower().removeprefix("mailto:")
    for pattern, replacement in _REWRITINGS:
        plain = pattern.sub(replacement, plain)
    local_part, at_sign, host = plain.rpartition("@")
    with suppress(UnicodeError):
        return f"{local_part}@{host.encode('idna').decode()}" if at_sign and not host.isascii() else plain
    return plain


def _mangled_id(local_part: str, host: str) -> str:
    """The swaps cannot be undone. Applying them to a plain address would merge people, so this id is another one."""
    return f"{local_part} {host}".translate(_SWAPPED_LETTERS)


def sender_of(mail: Message, guesses: list[str]) -> Sender:
    """Where a list put itself in `From`, the original sender counts."""
    sender = _sender(mail, "from", guesses) or _sender(mail, "sender", guesses) or Sender("", "")
    if " via " in sender.name or "x-original-from" in mail:
        sender = _original_sender(mail, sender, guesses)
    posting_addresses = f"{mail.get('list-post', '')} {mail.get('x-beenthere', '')}"
    address = _with_at_sign(sender.address)
    if SERVICE.match(address) or _OF_MANY_PEOPLE.match(address) or sender.is_named_in(posting_addresses):
        return sender._replace(is_shared=True)
    return sender


def _sender(mail: Message, field: str, guesses: list[str]) -> Sender | None:
    if not (value := raw_field(mail, field, guesses)):
        return None
    sender, guessed = _decoded_sender(value)
    guesses += guessed
    return sender


@lru_cache(_REMEMBERED)
def _decoded_sender(value: str) -> tuple[Sender, tuple[str, ...]]:
    """Encoded words are decoded after the split, since a name may hold any character. Also gives the guesses."""
    (name, address), guesses = _split(value), list[str]()
    return Sender(_unquoted(decode_words(name, guesses).strip()), address.strip()), tuple(guesses)


def _original_sender(mail: Message, sender: Sender, guesses: list[str]) -> Sender:
    """Undoes the rewriting that lists do for DMARC, from `Name <address>` to `Name via List <list's address>`."""
    about_list = " ".join(raw_field(mail, name, []) for name in ("list-id", "list-post", "x-beenthere", "to"))
    tag = re.search(r"\[[^\[\]]*+\]", raw_field(mail, "subject", []))
    name = _name_before_list(sender, f"{about_list} {tag[0] if tag else ''}")
    original = _sender(mail, "x-original-from", guesses)
    if original and name is None and sender.name.startswith(f"{original.name} via "):
        name = original.name  # A relay that is no list, such as "Mira via B4 Relay".
    if original and (name is not None or sender.is_named_in(about_list)):
        return original if original.name or not name else Sender(name, original.address)
    if name is None:
        return sender
    # Mailman keeps the original sender in Reply-To or Cc, among other addresses.
    for field in ("reply-to", "cc"):
        for other_name, address in getaddresses([raw_field(mail, field, guesses)]):
            other = Sender(_unquoted(decode_words(other_name, guesses).strip()), address)
            if other.goes_by(name) and address != sender.address:
                return other
    if name.endswith("---"):
        return Sender("", name.removesuffix("---") + "@")
    # Google Groups names the address in a header of its own.
    if (original := _sender(mail, "x-original-sender", guesses)) and original.address:
        return Sender(name, original.address)
    return Sender(name, sender.address, is_shared=not _FORWARDED.fullmatch(_with_at_sign(sender.address)))


def _split(value: str) -> tuple[str, str]:
    # In `Mira (Acme) <mira@example.org>`, the word before the comment is no address.
    commented = None if _COMMENT_BEFORE_ADDRESS.fullmatch(value) else _COMMENTED.fullmatch(value)
    if commented and _is_address(commented["address"]):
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


@lru_cache(_REMEMBERED)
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
