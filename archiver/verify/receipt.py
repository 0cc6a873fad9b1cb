"""Makes and checks a receipt: one file with everything from a signed snapshot down to one message."""

import codecs
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from archiver.errors import IntegrityFailure, InvalidInput
from archiver.format import keys
from archiver.format.attachments import attachments_of
from archiver.format.canonical import DECODING_ERRORS, Document, digest, encode, in_words
from archiver.format.documents import Catalog, Manifest, Snapshot, head_of
from archiver.format.events import MessageCreated
from archiver.format.fields import Malformed, SequenceNumber, Uuid
from archiver.format.segment import Record, attachments_in
from archiver.format.signatures import open_key_change
from archiver.history.proof import prove_message
from archiver.publish.destination.marker import keys_left_behind, refuse_later_version
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject
from archiver.reader.trust import Signed, check_signature, key_history, to_trust
from archiver.storage.store import ReadStore

MAX_RECEIPT_BYTES = 256 * 2**20
MAX_ATTACHED_BYTES = 64 * 2**20
"""If a message's attachments are larger than this together, its receipt has only their digests."""
_LATER_KEY = " If the publisher has changed keys since the receipt was saved, give --trust the key of that time."


class Receipt(Document, frozen=True, kw_only=True):
    """JSON spells each field of bytes in base64."""

    receipt_version: Literal[1]
    message_id: Uuid
    sequence: SequenceNumber
    note: str | None = None
    successors: tuple[str, ...] = ()
    snapshot: Snapshot
    catalog: Catalog | None = None
    manifest: Manifest
    segment: bytes
    provenance: bytes | None = None
    attachments: tuple[bytes, ...] = ()


class CheckedReceipt(NamedTuple):
    snapshot: Snapshot
    signed: Signed | None
    event: MessageCreated
    record: Record
    attachments_checked: int


def make_receipt(archive: Archive, message_id: str) -> Receipt:
    """One hash covers a whole segment, and one its provenance, so a proof can leave out no part of either."""
    record, manifest, _ = prove_message(archive, message_id)
    event, note, attachments = record.event, archive.note(), list(attachments_in([record]))
    changes = key_history(archive.store, note, keys_left_behind(archive.store)) if note else []
    catalog = next((one for one in archive.snapshot.catalogs if one.last_sequence >= event.sequence), None)
    fits = sum(attachment.byte_count for attachment in attachments) <= MAX_ATTACHED_BYTES
    return Receipt(
        receipt_version=1,
        message_id=message_id,
        sequence=event.sequence,
        note=note.data.decode() if note else None,
        successors=tuple(change.data.decode() for change in changes),
        snapshot=archive.snapshot,
        catalog=archive.catalog(catalog) if catalog else None,
        manifest=manifest,
        segment=archive.segment(manifest),
        provenance=archive.provenance(manifest) or None,
        attachments=tuple(map(archive.attachment, attachments)) if fits else (),
    )


class _ReceiptStore(ReadStore):
    """Answers each key with the receipt's one object of that kind, so that the usual reader checks the whole path."""

    concurrency = 1
    is_remote = False

    def __init__(self, receipt: Receipt, location: str) -> None:
        self.location = location
        self._by_kind = {
            keys.signature: None if receipt.note is None else receipt.note.encode(),
            keys.catalog: encode(receipt.catalog) if receipt.catalog else None,
            keys.manifest: encode(receipt.manifest),
            keys.segment: receipt.segment,
            keys.provenance: receipt.provenance,
        }
        changes = [open_key_change(text.encode()) for text in receipt.successors]
        self._by_key = {keys.successor(change.old): change.data for change in changes}

    def get(self, key: str, limit: int) -> bytes | None:
        return self._by_kind.get(kind) if (kind := keys.find_kind(key)) else self._by_key.get(key)


def check_receipt(path: Path, trust: str | None, cosigners: tuple[str, ...]) -> CheckedReceipt:
    """Uses nothing but the file."""
    try:
        receipt = _load(path)
        archive = Archive(_ReceiptStore(receipt, str(path)), receipt.snapshot)
        signed = check_signature(archive.store, head_of(receipt.snapshot), to_trust(None, trust), cosigners)
        span = next(archive.spans(after=receipt.sequence - 1), None)
        records = archive.read(span)[1] if span else []
        record = next((record for record in records if record.event.sequence == receipt.sequence), None)
        event = record.event if record else None
        if not record or not isinstance(event, MessageCreated) or event.data.message_id != receipt.message_id:
            raise Malformed(f"it has no message {receipt.message_id} at sequence {receipt.sequence}")
        declared = [(attachment.sha256, attachment.byte_count) for attachment in attachments_of(event.data)]
        if receipt.attachments and [(digest(data), len(data)) for data in receipt.attachments] != declared:
            raise Malformed("its attachments are not those that the message names")
    except BadObject as error:
        advice = _LATER_KEY if trust and error.key.startswith(keys.signature.prefix) else ""
        raise IntegrityFailure(
            f"{path} proves nothing: {error.key}: {error.problem}.{advice}", **error.details
        ) from None
    except Malformed as error:
        raise IntegrityFailure(f"{path} proves nothing: {error}.") from None
    return CheckedReceipt(receipt.snapshot, signed, event, record, len(receipt.attachments))


def _load(path: Path) -> Receipt:
    if path.stat().st_size > MAX_RECEIPT_BYTES:
        raise _not_a_receipt(path)
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(data, type=Receipt)
    except DECODING_ERRORS as error:
        if b'"receipt_version"' not in data:
            raise _not_a_receipt(path) from None
        refuse_later_version(data, "receipt_version", str(path))
        raise in_words(error) from None


def _not_a_receipt(path: Path) -> InvalidInput:
    return InvalidInput(
        f"{path} is a file, but not a receipt. Give a receipt, a directory, s3://bucket/prefix or a URL."
    )
