"""Imports one message of another corpus as a new local message, with a record of where it came from."""

import re
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import Any

from archiver.corpus.creation import new_id
from archiver.corpus.database import Corpus
from archiver.corpus.view import CorpusPosition, View, position_of
from archiver.corpus.write import Refused
from archiver.errors import IdempotencyConflict, InvalidInput, NotFound, Unavailable
from archiver.format.attachments import (
    ATTACHMENTS,
    IMAGE_SIZES,
    Attachment,
    attachment_line,
    attachments_of,
    image_sizes,
)
from archiver.format.canonical import encode
from archiver.format.documents import ContentMode
from archiver.format.events import MAX_EVENT_BYTES, ContentType, Message, MessageCreated
from archiver.format.fields import UUID_PATTERN
from archiver.format.segment import Record
from archiver.history.proof import no_such_message, prove_message
from archiver.history.references import message_id_in
from archiver.history.sources.archive import ArchiveSource
from archiver.history.sources.corpus_file import CorpusFile
from archiver.history.sources.locate import open_origin
from archiver.history.sources.source import Source

_MAX_CLAIM_BYTES = 2048


@dataclass(frozen=True)
class ImportRequest:
    """A retry with an operation token must repeat these fields and the source's corpus, but not its location."""

    message_id: str
    importer: str
    mode: ContentMode = "copied"
    body: str | None = None
    content_type: ContentType | None = None
    conversation_id: str | None = None
    title: str | None = None
    channel: str | None = None


@dataclass(frozen=True)
class ImportedMessage:
    position: CorpusPosition
    record: Record
    repeated: bool


def import_message(
    path: str, origin: str, request: ImportRequest, token: str, corpus_id: str | None = None, lineage: str | None = None
) -> ImportedMessage:
    """Import the message into the corpus at `path`. The origin must have `corpus_id` and `lineage`, if given."""
    request = replace(request, message_id=_message_id(origin, request.message_id, corpus_id, lineage))
    try:
        encoded = encode({"import-message": asdict(request)})
    except UnicodeError:
        raise InvalidInput("The importer, title and channel must be valid UTF-8. Check the arguments.") from None
    with Corpus(path) as corpus:
        with corpus.write() as write:
            first = write.replay(request.importer, token, encoded)
        if first:
            if not corpus_id:  # A retry gets its answer even if the source has gone meanwhile.
                with suppress(NotFound, Unavailable), closing(open_origin(origin, None, lineage)) as source:
                    corpus_id = source.header.corpus_id
            return _repeated(write, first, corpus_id)

        with closing(open_origin(origin, corpus_id, lineage)) as source:
            original, evidence = _observe(source, request.message_id)
            files = {kept.sha256: source.attachment(kept) for kept in _kept_attachments(request, original)}
        with corpus.write() as write:
            if first := write.replay(request.importer, token, encoded):
                return _repeated(write, first, source.header.corpus_id)
            if write.was_removed(request.message_id) or write.was_removed(import_prefix(request.message_id)):
                raise InvalidInput(
                    f"Message {request.message_id}, or an import of it, was taken down in {path}, and cannot come back."
                )
            try:
                provenance = {**evidence, "content_mode": request.mode}
                record = write.append(_local_message(write, request, original), provenance=provenance, files=files)
            except Refused as error:
                raise InvalidInput(f"Cannot import message {request.message_id}: {error}. Shorten the input.") from None
            write.remember(request.importer, token, encoded, record)
    return ImportedMessage(position_of(write), record, repeated=False)


def _message_id(origin: str, what: str, corpus_id: str | None, lineage: str | None) -> str:
    """Return the id of the message that the user named. A plain id needs no origin, which may be gone on a retry."""
    if re.match(UUID_PATTERN, plain := what.strip().lower()):
        return plain
    with closing(open_origin(origin, corpus_id, lineage)) as source:
        return message_id_in(source, what)


def read_body(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            body = file.read(MAX_EVENT_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError) as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Give a text file.") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not UTF-8. Save it in that encoding.") from None
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidInput(f"{path} is larger than the limit of {MAX_EVENT_BYTES:,} bytes. Give a shorter text.")
    if "\0" in body or not body.strip():
        raise InvalidInput(f"{path} is empty, binary or UTF-16. Give a text file in UTF-8.")
    return body


def _repeated(view: View, first: Record, source_corpus_id: str | None) -> ImportedMessage:
    assert first.provenance
    if source_corpus_id not in (None, first.provenance.source.corpus_id):
        raise IdempotencyConflict(
            f"This operation token imported a message of corpus {first.provenance.source.corpus_id}, not of "
            f"{source_corpus_id}. Use a new token for a new operation."
        )
    return ImportedMessage(position_of(view), first, repeated=True)


def _observe(source: Source, message_id: str) -> tuple[Message, dict[str, Any]]:
    """Return the source's message, and the fields of its provenance that this run has checked itself."""
    evidence: dict[str, Any] = {"verification_status": "unverified"}
    record: Record | None
    if isinstance(source, ArchiveSource):
        record, _, span = prove_message(source.archive, message_id)
        detail = "The source message was checked against its segment, manifest and snapshot."
        if note := source.archive.note():
            detail += f" The snapshot was signed by {note.signer}."
        evidence = {
            "verification_status": "integrity_verified",
            "source_manifest_sha256": span.sha256,
            "verification_detail": detail,
        }
    elif isinstance(source, CorpusFile):
        record = source.message(message_id)
    else:
        record = next((r for r in source.records(0) if getattr(r.event.data, "message_id", None) == message_id), None)
    if not record:
        raise no_such_message(source.name, source.header.corpus_id, message_id)
    assert isinstance(record.event, MessageCreated)
    message = record.event.data
    if 0 < len(encode(message.author)) - 2 <= _MAX_CLAIM_BYTES:  # A claim that is cut short would be another claim.
        evidence["claimed_source_author"] = message.author
    return message, {
        **evidence,
        "source": {"corpus_id": source.header.corpus_id, "message_id": message_id},
        "source_history_lineage": source.header.history_lineage,
        "source_sequence": record.event.sequence,
    }


def import_prefix(source_message_id: str) -> str:
    """All imports of one message start alike, so any copy of the removals tells that one of them was taken down."""
    digits = sha256(f"import-message:{source_message_id}".encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}"


def _kept_attachments(request: ImportRequest, original: Message) -> list[Attachment]:
    """A copy keeps every attachment, and a new body keeps those whose lines it has."""
    content_type = request.content_type or "text/plain"
    return [
        attachment
        for attachment in attachments_of(original)
        if request.body is None or attachment_line(attachment, content_type) in request.body
    ]


def _local_message(view: View, request: ImportRequest, original: Message) -> Message:
    """Build the new message. The source's channel and other metadata are left out, since they mean nothing here."""
    title, channel = request.title or original.title, request.channel
    if request.conversation_id:
        conversation = view.conversation(request.conversation_id)
        if not conversation:
            raise NotFound(f"{view.name} has no conversation {request.conversation_id}. Leave it out to begin one.")
        channel = channel or conversation.channel
    metadata = {}
    if kept := _kept_attachments(request, original):
        metadata[ATTACHMENTS], known_sizes = encode(kept).decode(), image_sizes(original)
        if sizes := {file.sha256: known_sizes[file.sha256] for file in kept if file.sha256 in known_sizes}:
            metadata[IMAGE_SIZES] = encode(sizes).decode()
    prefix = import_prefix(request.message_id)
    return Message(
        message_id=prefix + new_id()[len(prefix) :],
        conversation_id=request.conversation_id or new_id(),
        author=request.importer,
        body=original.body if request.body is None else request.body,
        content_type=request.content_type or (original.content_type if request.body is None else "text/plain"),
        title=title,
        channel=channel,
        metadata=metadata or None,
    )
