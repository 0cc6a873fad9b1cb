"""Makes the draft of a mail that `archiver export --mbox` wrote, with the ids and the text that the message had."""

import binascii
from datetime import timedelta
from email.message import Message

import msgspec
from msgspec.structs import replace

from archiver.format import events
from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES, attachments_of, split_at_attachments
from archiver.format.canonical import decode
from archiver.format.fields import Malformed, parse_time
from archiver.format.header_ids import DOMAIN
from archiver.format.mbox import ENVELOPE_HEADER, Envelope, place_in_series, put_back
from archiver.importers.drafts import EPOCH, AttachedFile, Choices, Draft, Rejected, attachment_mark
from archiver.importers.mail.evidence import Evidence
from archiver.importers.mail.mime import content_of

# The new corpus works these out anew, by its own settings and from the files that it really gets.
_DERIVED_KEYS = {
    ATTACHMENTS, IMAGE_SIZES, events.AUTHOR_KEY, events.MAIL_ID, events.OLD_PATHS,
    events.MISSING_PARENT, events.AMENDED_AT,
}  # fmt: skip


def draft_of_exported(mail: Message, choices: Choices) -> Draft:
    try:
        envelope = decode(binascii.a2b_base64(mail.get(ENVELOPE_HEADER, "")), Envelope)
    except (ValueError, Malformed):
        raise Rejected(f"its {ENVELOPE_HEADER} header is damaged") from None
    text_part, *file_parts = (part for part in mail.walk() if not part.is_multipart())
    text = content_of(text_part).decode(errors="replace").removesuffix("\n")
    if not file_parts and text_part.get("content-transfer-encoding") == "8bit":
        text = text.removesuffix("\n")  # This is the empty line that ends each mail of an mbox.
    message = replace(envelope.message, body=put_back(text, envelope.indented_from))
    attachments = attachments_of(message)
    if len(attachments) != len(file_parts):
        raise Rejected(f"it has {len(file_parts)} of its {len(attachments)} attachments")
    contents = {one.sha256: content_of(part) for one, part in zip(attachments, file_parts, strict=True)}
    pieces, files = list[str](), list[AttachedFile]()
    for piece in split_at_attachments(message):
        pieces.append(piece if isinstance(piece, str) else attachment_mark(len(files)))
        if not isinstance(piece, str):
            files.append(AttachedFile(piece.name, contents[piece.sha256]))
    metadata, key = message.metadata or {}, events.author_key_of(message)
    moment = parse_time(envelope.occurred_at)
    return Draft(
        source="mail",
        message_id=message.message_id,
        microseconds=(moment - EPOCH) // timedelta(microseconds=1),
        rank=place[1] if (place := place_in_series(message.title)) else 0,
        author=message.author,
        author_id=f"{key}@{DOMAIN}" if key else "",
        body="".join(pieces),
        content_type=message.content_type,
        title=message.title,
        channel=choices.channel or message.channel,
        channel_names=list(events.string_array(metadata.get(events.FURTHER_CHANNELS))),
        metadata={name: value for name, value in metadata.items() if name not in _DERIVED_KEYS},
        conversation_id=message.conversation_id,
        parent=envelope.parent,
        mail_id=events.mail_id_of(message),
        old_paths=list(events.string_array(metadata.get(events.OLD_PATHS))),
        files=files,
        evidence=msgspec.msgpack.encode(Evidence(stated=int(moment.timestamp()), is_exported=True)),
    )
