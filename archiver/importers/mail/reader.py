"""Makes the draft of one mail."""

import re
from email.message import Message
from hashlib import sha256

import msgspec

from archiver.importers.drafts import Choices, Draft, Excluded, Rejected
from archiver.importers.ids import conversation_begun_by, derived_id, mail_id
from archiver.importers.mail import headers, mailboxes
from archiver.importers.mail.dates import times_of
from archiver.importers.mail.evidence import THREAD_INDEX, Evidence
from archiver.importers.mail.mime import parse
from archiver.importers.mail.notices import is_private_notice
from archiver.importers.mail.parts import Body, asks_not_to_be_archived
from archiver.importers.mail.relatives import thread_indexes
from archiver.importers.mail.spelling import spelling_of

_READERS_MARKS = re.compile(
    rb"^(?:status|x-status|x-keywords|x-uid|x-mozilla-\w+|content-length|lines):[^\n]*+\n", re.IGNORECASE | re.MULTILINE
)
_OTHER_CHARSET = re.compile(rb"""(?:charset=["']?|=\?)(?!["']|utf-?8|us-ascii)\w""", re.IGNORECASE)


class RawMail(msgspec.Struct, frozen=True, gc=False):
    data: bytes
    place: mailboxes.MailPlace
    separator: bytes = b""
    is_stamped: bool = False
    """Whether the separator's time may be that of this mail's arrival."""


def draft_of(raw: RawMail, choices: Choices) -> Draft:
    data = _with_plain_newlines(raw.data)
    if data.startswith(b">From "):
        data = data.partition(b"\n")[2]
    mail = parse(data)
    if not len(mail):
        raise Rejected("the mail has no headers")
    if reason := mailboxes.excluded_by_marks(mail):
        raise Excluded(reason)
    guesses: list[str] = []
    body = Body(mail, choices, guesses)
    times = times_of(mail, raw.separator, raw.is_stamped, raw.place.delivered, guesses)
    own = headers.own_id(mail)
    ancestors = [mail_id(other) for other in headers.ancestor_ids(mail, own)]
    author = headers.author(mail, guesses, choices.keep_addresses)
    message_id = mail_id(own) if own else _id_without_message_id(mail, times.stated, ancestors)
    title = headers.field(mail, "subject", guesses) or None
    found = mailboxes.list_of(mail, raw.place)
    is_personal = raw.place.is_personal or bool(mail.get("x-gmail-labels"))
    # A service's mail counts as a list's only if the operator names it.
    is_listed = found and not (is_personal and mailboxes.is_bulk(mail) and not choices.selects(*found[:2]))
    indexes = thread_indexes(index) if (index := mail.get("thread-index")) else []
    is_recoded = any(guess.startswith("charset") for guess in guesses) or (
        not (body.text.isascii() and (title or "").isascii()) and bool(_OTHER_CHARSET.search(data))
    )
    unused = body.unused.encode(errors="replace").decode()
    # Version 0.1 took an encoded Message-ID as it stands.
    encoded = {headers.own_id(mail, decoded=False)} - {own} if "=?" in mail.get("message-id", "") else ()
    return Draft(
        source="mail",
        message_id=message_id,
        microseconds=times.sent * 10**6,
        author=author,
        body=body.text,
        content_type=body.content_type,
        title=title,
        channel=choices.channel or (found.name if found else mailboxes.UNNAMED_CHANNEL),
        metadata={THREAD_INDEX: indexes[0]} if indexes else {},
        conversation_id=conversation_begun_by(ancestors[0] if ancestors else message_id),
        ancestors=ancestors,
        parent=ancestors[-1] if ancestors else None,
        # The list's copy is taken before an archive's, and that before the sender's own or one that came directly.
        revision=found.directness if found else 0,
        former_ids=list(map(mail_id, encoded)) if own else _ids_by_bytes(raw.data),
        evidence=msgspec.msgpack.encode(
            Evidence(times.stated, times.arrived, bool(own), is_recoded, unused, indexes[1:])
        ),
        spelling=spelling_of(raw.separator, mail),
        channel_names=[found.name, found.full_name] if found else [],
        unconfirmed=found.full_name if found and is_listed and is_personal else None,
        withdrawn=_why_private(mail, body.text, is_personal and not is_listed, choices),
        # Pipermail has put its own note, with name and size, in the place of each attachment.
        attachments=body.attachments + body.text.count("-- next part --------------\nA"),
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


def _id_without_message_id(mail: Message, stated: int, ancestors: list[str]) -> str:
    """Derives an id from the Date, the parent and two letters of the sender, and from none of the mail's text."""
    initials = re.sub(r"[^a-z]", "", mail.get("from", "").lower())[:2]
    return derived_id(f"mail-without-id:{stated}:{initials}:{ancestors[-1] if ancestors else ''}")


def _ids_by_bytes(data: bytes) -> list[str]:
    """Gives the id that version 0.1 derived from a mail's bytes, with and without the marks of mail readers."""
    data = data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")
    head, blank, body = (data.partition(b"\n")[2] if data.startswith(b">From ") else data).partition(b"\n\n")
    heads = dict.fromkeys([head, _READERS_MARKS.sub(b"", head + b"\n")[:-1]])
    return [derived_id("raw-mail:" + sha256((head + blank + body).rstrip()).hexdigest()) for head in heads]
