"""Makes the draft of one mail."""

import re
from email.message import Message
from hashlib import sha256
from typing import NamedTuple

import msgspec

from archiver.format.events import MAIL_ID_HASH, is_mail_id
from archiver.format.header_ids import message_id_in
from archiver.format.mbox import ENVELOPE_HEADER, SEPARATOR, place_in_series
from archiver.format.old_links import message_id_hash
from archiver.importers.drafts import AttachedFile, Choices, Draft, Excluded, Rejected
from archiver.importers.ids import conversation_begun_by, derived_id, mail_id
from archiver.importers.mail import headers, mailboxes, public_inbox
from archiver.importers.mail.dates import Times, times_of
from archiver.importers.mail.evidence import THREAD_INDEX, Evidence
from archiver.importers.mail.exported import draft_of_exported
from archiver.importers.mail.mime import parse
from archiver.importers.mail.notices import is_private_notice
from archiver.importers.mail.parts import Body, asks_not_to_be_archived
from archiver.importers.mail.relatives import thread_indexes
from archiver.importers.mail.senders import sender_of
from archiver.importers.mail.spelling import spelling_of

_READERS_MARKS = re.compile(
    rb"^(?:status|x-status|x-keywords|x-uid|x-mozilla-\w+|content-length|lines):[^\n]*+\n", re.IGNORECASE | re.MULTILINE
)
# The pattern starts at a literal that base64 all but lacks, so a search passes quickly over attachments.
_OTHER_CHARSET = re.compile(rb"""=(?i:(?:(?<=charset=)["']?|\?)(?!["']|utf-?8|us-ascii)\w)""")


class RawMail(msgspec.Struct, frozen=True, gc=False):
    data: bytes
    place: mailboxes.MailPlace
    separator: bytes = b""
    is_stamped: bool = False
    """Whether the separator's time may be that of this mail's arrival."""
    saved: tuple[AttachedFile, ...] = ()
    """The files of its pipermail tree that the mail names, each with its path as its name."""
    turn: tuple[int, int] = (0, 0)
    """The number of its epoch in a public-inbox, and its place there."""
    is_withdrawn: bool = False
    old_paths: tuple[str, ...] = ()
    """The paths of its pages in a pipermail tree."""


class _Parsed(NamedTuple):
    raw: RawMail
    data: bytes
    mail: Message
    guesses: list[str]


def _parsed(raw: RawMail, choices: Choices) -> _Parsed | Draft:
    data = _with_plain_newlines(raw.data)
    if data.startswith(b">From "):
        data = data.partition(b"\n")[2]
    mail = parse(data)
    if not len(mail):
        raise Rejected("the mail has no headers")
    # Anyone can send a list a mail with this header, so it counts only in a file that is an export.
    if raw.place.is_export and raw.separator == SEPARATOR and ENVELOPE_HEADER in mail:
        return draft_of_exported(mail, choices)
    if reason := mailboxes.excluded_by_marks(mail):
        raise Excluded(reason)
    return _Parsed(raw, data, mail, [])


def _with_body(parsed: _Parsed, choices: Choices) -> tuple[_Parsed, Body]:
    return parsed, Body(parsed.mail, choices, parsed.guesses, parsed.raw.saved)


def _with_times(earlier: tuple[_Parsed, Body], choices: Choices) -> tuple[_Parsed, Body, Times]:
    raw, _, mail, guesses = earlier[0]
    return *earlier, times_of(mail, raw.separator, raw.is_stamped, raw.place.delivered, guesses)


STEPS = (_parsed, _with_body, _with_times)
"""These turn a `RawMail` into what `draft_of` takes."""


def draft_of(earlier: tuple[_Parsed, Body, Times], choices: Choices) -> Draft:
    (raw, data, mail, guesses), body, times = earlier
    own = headers.own_id(mail)
    # An answer to a made-up Message-ID names a message. Exported mails that are read as ordinary ones name each other.
    is_answer = ENVELOPE_HEADER not in mail
    ancestors = [(is_answer and message_id_in(other)) or mail_id(other) for other in headers.ancestor_ids(mail, own)]
    sender = sender_of(mail, guesses)
    message_id = mail_id(own) if own else _id_without_message_id(times.stated or times.sent, ancestors)
    title = headers.field(mail, "subject", guesses) or None
    found = mailboxes.list_of(mail, raw.place)
    is_personal = raw.place.is_personal or bool(mail.get("x-gmail-labels"))
    # A service's mail counts as a list's only if the operator names it.
    is_listed = found and not (is_personal and mailboxes.is_bulk(mail) and not choices.selects(*found[:2]))
    indexes = thread_indexes(index) if (index := mail.get("thread-index")) else []
    is_recoded = any(guess.startswith("charset") for guess in guesses) or (
        not (body.is_ascii and (title or "").isascii()) and bool(_OTHER_CHARSET.search(data))
    )
    evidence = Evidence(
        stated=times.stated,
        arrived=times.arrived,
        has_id=bool(own),
        is_recoded=is_recoded,
        unused=body.unused.encode(errors="replace").decode(),
        thread_indexes=indexes[1:],
        file_sizes=[f"{file.size:,}" for file in body.files if file.size is not None],
        lacks_files=any(file.data is None for file in body.files),
        turn=raw.turn,
    )
    why_private = _why_private(mail, body.text, is_personal and not is_listed, choices)
    # Version 0.1 took an encoded Message-ID as it stands.
    encoded = {headers.own_id(mail, decoded=False)} - {own} if "=?" in mail.get("message-id", "") else ()
    metadata = {THREAD_INDEX: indexes[0]} if indexes else {}
    keeps_id = is_mail_id(own) and (choices.keep_addresses or not sender.shows_in(own))
    if own and not keeps_id:  # The mail's address in HyperKitty is to work all the same.
        metadata[MAIL_ID_HASH] = message_id_hash(own)
    return Draft(
        source="mail",
        message_id=message_id,
        microseconds=times.sent * 10**6,
        rank=place[1] if (place := place_in_series(title)) else 0,  # The patches of a series often have one Date.
        author=sender.author(choices.keep_addresses),
        author_id=sender.id(),
        mail_id=own if keeps_id else None,
        old_paths=list(raw.old_paths),
        body=body.text,
        content_type=body.content_type,
        title=title,
        channel=choices.channel or (found.name if found else mailboxes.UNNAMED_CHANNEL),
        metadata=metadata,
        conversation_id=conversation_begun_by(ancestors[0] if ancestors else message_id),
        ancestors=ancestors,
        parent=ancestors[-1] if ancestors else None,
        # The list's copy is taken before an archive's, and that before the sender's own or one that came directly.
        revision=found.directness if found else 0,
        former_ids=list(map(mail_id, encoded)) if own else _ids_by_bytes(raw.data),
        evidence=msgspec.msgpack.encode(evidence),
        spelling=spelling_of(raw.separator, mail),
        channel_names=[found.name, found.full_name] if found else [],
        unconfirmed=found.full_name if found and is_listed and is_personal else None,
        withdrawn=public_inbox.WITHDRAWN if raw.is_withdrawn else why_private,
        files=body.files,
        # Where attachments are off, pipermail's own notes stay in the text.
        attachments=0 if choices.attachments else body.text.count("-- next part --------------\nA"),
        guesses=guesses,
    )


def _with_plain_newlines(data: bytes) -> bytes:
    """The headers show how the file ends its lines. Any other carriage return is content, as in a patch."""
    if b"\r" not in data:
        return data
    if b"\n" not in data:
        return data.replace(b"\r", b"\n")
    blank = re.search(rb"\n\r?\n", data)
    head, body = (data[: blank.end()], data[blank.end() :]) if blank else (data, b"")
    return head.replace(b"\r\n", b"\n") + (body.replace(b"\r\n", b"\n") if head.endswith(b"\r\n") else body)


def _why_private(mail: Message, text: str, is_personal: bool, choices: Choices) -> str | None:
    if asks_not_to_be_archived(mail, text) and not choices.include_no_archive:
        return "marked X-No-Archive (--include-no-archive takes it)"
    if is_personal:
        return "in a personal mailbox, and not sent through a list"
    return is_private_notice(mail, text)


def _id_without_message_id(seconds: int, ancestors: list[str]) -> str:
    """The id outlives an erasure, so it comes from the time and the parent, and not from the sender or the text."""
    return derived_id(f"mail-without-id:{seconds}:{ancestors[-1] if ancestors else ''}")


def _ids_by_bytes(data: bytes) -> list[str]:
    """Gives the id that version 0.1 derived from a mail's bytes, with and without the marks of mail readers."""
    data = data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")
    head, blank, body = (data.partition(b"\n")[2] if data.startswith(b">From ") else data).partition(b"\n\n")
    heads = dict.fromkeys([head, _READERS_MARKS.sub(b"", head + b"\n")[:-1]])
    return [derived_id("raw-mail:" + sha256((head + blank + body).rstrip()).hexdigest()) for head in heads]
