"""Encodes and decodes the lines of an event export. Every spelling of a value gives the same canonical record.

{"corpus_id":…,"history_lineage":…}       first, with optional after, fork_ancestry and removals
{"attachment":{"base64":…,"sha256":…}}    before the first message that names these bytes
{"import_provenance":{…}}                 just before the message that it describes
{"data":{…},"sequence":9,…}               an event
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import msgspec

from archiver.format.attachments import MAX_ATTACHMENT_BYTES, Attachment
from archiver.format.canonical import DECODING_ERRORS, Document, convert, digest, encode, encode_lines, in_words
from archiver.format.documents import (
    MAX_OBJECT_BYTES,
    ForkAncestry,
    Identity,
    ImportProvenance,
    Removal,
    check_ancestry,
)
from archiver.format.events import Event, encode_event, parse_event
from archiver.format.fields import Malformed, Position, normalise_time
from archiver.format.segment import Record, attachments_in, encode_frame, record_of

MAX_LINE_BYTES = 64 * 2**20
"""This leaves room for the largest event with every character written as an escape."""
_ATTACHMENT_LINE = re.compile(rb'\s*\{\s*"attachment"\s*:')


class Header(Identity, frozen=True, kw_only=True):
    """The first line of an export. If its ancestry or removals are None, the archive keeps its existing ones."""

    after: Position = 0
    fork_ancestry: ForkAncestry | None = None
    removals: tuple[Removal, ...] | None = None

    def __post_init__(self) -> None:
        check_ancestry(self.fork_ancestry, self.corpus_id)
        if self.removals and len(encode_lines(self.removals)) > MAX_OBJECT_BYTES:
            raise Malformed(f"removals have at most {MAX_OBJECT_BYTES:,} bytes")


class ProvenanceLine(Document, frozen=True):
    import_provenance: ImportProvenance


class AttachedBytes(Document, frozen=True):
    base64: bytes
    """These are the file's bytes, which JSON spells in base64."""
    sha256: str

    def __post_init__(self) -> None:
        if len(self.base64) > MAX_ATTACHMENT_BYTES:
            raise Malformed(f"an attachment has at most {MAX_ATTACHMENT_BYTES:,} bytes")


class AttachmentLine(Document, frozen=True):
    attachment: AttachedBytes


Line = Record | ImportProvenance | AttachedBytes | Header


def encode_export(
    header: Header, records: Iterable[Record], read_attachment: Callable[[Attachment], bytes | None]
) -> Iterator[bytes]:
    """Yields the lines of an export. An attachment for which `read_attachment` returns None gets no line."""
    yield encode(header) + b"\n"
    written: set[bytes] = set()
    for record in records:
        for attachment in attachments_in([record]):
            name = bytes.fromhex(attachment.sha256)
            if name not in written and (data := read_attachment(attachment)) is not None:
                written.add(name)
                yield encode(AttachmentLine(AttachedBytes(data, attachment.sha256))) + b"\n"
        if record.provenance:
            yield encode(ProvenanceLine(record.provenance)) + b"\n"
        yield record.canonical + b"\n"


def decode_line(line: bytes) -> Line:
    """Decode one line, which must not be blank."""
    try:
        event = parse_event(line)
    except Malformed:
        return _decode_attachment(line) if _ATTACHMENT_LINE.match(line) else _decode_loosely(line)
    canonical = encode_event(event)
    # A repeated key leaves more bytes and more quotes in the line than in the event.
    if len(line) > len(canonical) + 2 and line.count(b'"') != canonical.count(b'"'):
        return _decode_loosely(line)
    return Record(event, encode_frame(event, canonical))


def parse_loosely(text: str) -> dict[str, Any]:
    """Parse a JSON object in any spelling, and bring its ids, digests and times to their canonical form."""
    plain = _normalised(json.loads(text, object_pairs_hook=_without_repeats))
    encode(plain)  # An escape may spell half of a surrogate pair.
    return convert(plain, dict[str, Any])


def _decode_attachment(line: bytes) -> AttachedBytes:
    try:
        attached = msgspec.json.decode(line, type=AttachmentLine).attachment
    except DECODING_ERRORS as error:
        raise in_words(error) from None
    if (found := digest(attached.base64)) != attached.sha256.lower():
        raise Malformed(f"the attachment's SHA-256 is {found}, not the declared {attached.sha256[:64]!r}")
    return AttachedBytes(attached.base64, found)


def _decode_loosely(line: bytes) -> Line:
    try:
        plain = parse_loosely(line.decode())
    except json.JSONDecodeError as error:
        cause = f"{error.msg}: column {error.pos + 1}"
        raise Malformed(f"the line is truncated, or is not one JSON object ending in LF or CRLF ({cause})") from None
    except Malformed:
        raise
    except (*DECODING_ERRORS, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise in_words(error) from None
    if "import_provenance" in plain and "type" not in plain:
        return convert(plain, ProvenanceLine).import_provenance
    if ("corpus_id" in plain or "history_lineage" in plain) and "type" not in plain:
        return convert(plain, Header)
    return record_of(convert(plain, cast(type[Event], Event)))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise Malformed(f"the field `{name[:80]}` appears twice")
    return fields


def _normalised(value: Any, name: str = "") -> Any:
    """Lower-case the ids and digests and bring the times to UTC, by the names of their fields."""
    if isinstance(value, dict) and name != "metadata":
        return {key: _normalised(inner, key) for key, inner in value.items() if (key, inner) != ("after", None)}
    if isinstance(value, list):
        if name == "message_ids" and all(isinstance(item, str) for item in value):
            return sorted({item.lower() for item in value})
        return [_normalised(item) for item in value]
    if isinstance(value, str):
        if name.endswith(("_id", "_lineage", "_sha256")):
            return value.lower()
        if name in ("occurred_at", "imported_at", "forked_at", "removed_at"):
            return normalise_time(value)
    return value
