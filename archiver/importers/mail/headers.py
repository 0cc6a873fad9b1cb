"""Reads a mail's headers: their decoded text, its Message-ID, and what it answers."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from archiver.importers.mail.charsets import decode

MAX_REFERENCES = 32

_ENCODED_WORD = re.compile(r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?]{0,2000}\?=")
_ENCODED_RUN = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*")
BRACKETED_ID = re.compile(r"<([^<>]{1,998})>")
_ASIDE = re.compile(r'<[^<>]*+>|(\([^()]*+\)|"[^"]*+")')
# In "Message from Planner <planner@host> of Monday", the brackets hold an address.
_SENDER_IN_PROSE = re.compile(r"\bfrom [^<>,:;]{0,100}<[^<>]*+>|<[^<>]*+>'s\b", re.IGNORECASE)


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
    pieces = BRACKETED_ID.split(value)
    between, ids = pieces[::2], pieces[1::2]
    if "".join(between).strip(", \t\n"):
        value = _SENDER_IN_PROSE.sub("", _ASIDE.sub(lambda match: " " if match[1] else match[0], value))
        ids = BRACKETED_ID.findall(value)
    return ["".join(found.split()) for found in ids]


def _utf8(value: str) -> str:
    return value if value.isascii() else value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
