"""The few things taken from a mail's headers: who wrote it, its subject, its list, and what it answers."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from archiver.importers.mail import senders
from archiver.importers.mail.charsets import decode

MAX_REFERENCES = 32

_ENCODED_WORD = re.compile(r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?]{0,2000}\?=")
_ENCODED_RUN = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*")
_ID = re.compile(r"<([^<>]{1,998})>")
_ASIDE = re.compile(r'<[^<>]*+>|(\([^()]*+\)|"[^"]*+")')
# In "Message from Planner <planner@host> of Monday", the brackets hold an address.
_SENDER_IN_PROSE = re.compile(r"\bfrom [^<>,:;]{0,100}<[^<>]*+>|<[^<>]*+>'s\b", re.IGNORECASE)
_LIST_ADDRESS = re.compile(r"\s*+<?(?:mailto:)?([A-Za-z0-9_+-]++)[\w.]*+@")


def raw_field(mail: Message, name: str, guesses: list[str]) -> str:
    """Unfolded, with bytes outside ASCII read in the body's charset or a detected one."""
    value = mail.get(name, "")
    if not value.isascii():
        value = decode(value.encode("utf-8", "surrogateescape"), mail.get_content_charset(), guesses)
    return " ".join(value.split())


def decode_words(value: str, guesses: list[str]) -> str:
    """RFC 2047. A word that is broken stays as it is."""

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


def author(mail: Message, guesses: list[str], keep_addresses: bool = False) -> str:
    """Gives the sender's name, or a masked address. Where a list put itself in `From`, the original sender counts."""
    sender = _sender(mail, "from", guesses) or _sender(mail, "sender", guesses) or senders.Sender("", "")
    if " via " in sender.name or "x-original-from" in mail:
        sender = _original_sender(mail, sender, guesses)
    return sender.in_full() if keep_addresses else sender.public()


def _sender(mail: Message, name: str, guesses: list[str]) -> senders.Sender | None:
    value = raw_field(mail, name, guesses)
    return senders.read(value, lambda words: decode_words(words, guesses)) if value else None


def _original_sender(mail: Message, sender: senders.Sender, guesses: list[str]) -> senders.Sender:
    """Undoes the rewriting that lists do for DMARC, from `Name <address>` to `Name via List <list's address>`."""
    about_list = " ".join(raw_field(mail, name, []) for name in ("list-id", "list-post", "x-beenthere", "to"))
    tag = re.search(r"\[[^\[\]]*+\]", raw_field(mail, "subject", []))
    name = senders.name_before_list(sender, f"{about_list} {tag[0] if tag else ''}")
    original = _sender(mail, "x-original-from", guesses)
    if original and (name is not None or sender.is_named_in(about_list)):
        return original if original.name or not name else senders.Sender(name, original.address)
    if name is None:
        return sender
    # Mailman keeps the original sender in Reply-To or Cc.
    for field_name in ("reply-to", "cc"):
        if (other := _sender(mail, field_name, guesses)) and other.goes_by(name):
            return senders.Sender(other.name, other.address)
    return (
        senders.Sender("", name.removesuffix("---") + "@")
        if name.endswith("---")
        else senders.Sender(name, sender.address)
    )


def list_name(mail: Message) -> str | None:
    """The first label of the List-Id, or of the list's address. With the rest, it would spell that address."""
    if value := mail.get("list-id"):
        found = _ID.findall(value)
        name = re.match(r"([A-Za-z0-9_+-]+)", (found[-1] if found else value).strip())
    else:
        name = _LIST_ADDRESS.match(mail.get("list-post") or mail.get("x-mailing-list", ""))
    return name[1] if name else None


def own_id(mail: Message, decoded: bool = True) -> str:
    """The Message-ID without its brackets; empty where there is none. `decoded` undoes RFC 2047."""
    value = _id_field(mail, "message-id") if decoded else _utf8(mail.get("message-id", ""))
    found = _ID.search(value)
    return "".join((found[1] if found else value.partition("(")[0].replace("<", "").replace(">", "")).split())


def ancestor_ids(mail: Message, own: str) -> list[str]:
    """The Message-IDs of the thread above it, ending in the parent's."""
    references = _ids(_id_field(mail, "references"))
    answered = _id_field(mail, "in-reply-to").strip()
    replied = _ids(answered)
    if replied and (not references or _ID.fullmatch(answered)):
        references = [*(other for other in references if other != replied[-1]), replied[-1]]
    chain = [other for other in dict.fromkeys(references) if other and other != own]
    return chain if len(chain) <= MAX_REFERENCES else [chain[0], *chain[1 - MAX_REFERENCES :]]


def _id_field(mail: Message, name: str) -> str:
    """Some libraries, Python's among them, fold a long id by turning it into encoded words."""
    value = _utf8(mail.get(name, ""))
    if "=?" not in value or any("=?" in found for found in _ID.findall(value)):
        return value
    return decode_words(value, [])


def _ids(value: str) -> list[str]:
    if "<" not in value:
        return [value.strip()] if re.fullmatch(r"\s*[^\s@]+@\S+\s*", value) else []
    if _ID.sub("", value).strip(", \t\n"):
        value = _SENDER_IN_PROSE.sub("", _ASIDE.sub(lambda match: " " if match[1] else match[0], value))
    return ["".join(found.split()) for found in _ID.findall(value)]


def _utf8(value: str) -> str:
    return value if value.isascii() else value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
