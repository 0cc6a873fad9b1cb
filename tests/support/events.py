"""Small event exports, as plain dicts. Ids are made from numbers: `message(3)` has the id `uuid(3)`."""

import base64
import json
import random
from datetime import UTC, datetime, timedelta
from hashlib import sha256

CORPUS = "c0000000-0000-4000-8000-00000000000c"
LINEAGE = "a0000000-0000-4000-8000-00000000000a"
OTHER = "b0000000-0000-4000-8000-00000000000b"


def uuid(number):
    return f"{number * 2654435761 % 2**32:08x}-0000-4000-8000-{number:012x}"


def header(**fields):
    return {"corpus_id": CORPUS, "history_lineage": LINEAGE, **fields}


def _event(sequence, kind, data, time):
    time = time or (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=sequence % 10**6)).strftime("%FT%TZ")
    return {"schema_version": 1, "sequence": sequence, "type": kind, "occurred_at": time, "data": data}


def message(sequence, conversation=1, time=None, **data):
    fields = {
        "message_id": uuid(sequence),
        "conversation_id": uuid(10**9 + conversation),
        "author": "planner",
        "content_type": "text/plain",
        "body": f"Message number {sequence}.",
    }
    return _event(sequence, "message.created", fields | data, time)


def relationship(sequence, source, target, kind="replies-to", time=None, **data):
    fields = {
        "relationship_id": uuid(sequence),
        "kind": kind,
        "source_message_id": uuid(source),
        "target_message_id": uuid(target),
    }
    return _event(sequence, "relationship.asserted", fields | data, time)


def retraction(sequence, asserted, time=None, **data):
    return _event(sequence, "relationship.retracted", {"relationship_id": uuid(asserted), **data}, time)


def provenance(sequence, **fields):
    """The line that goes before `message(sequence)`."""
    line = {
        "message_id": uuid(sequence),
        "sequence": sequence,
        "importer": "planner",
        "imported_at": "2026-02-01T00:00:00Z",
        "source": {"corpus_id": OTHER, "message_id": uuid(7)},
        "content_mode": "copied",
        "verification_status": "unverified",
    }
    return {"import_provenance": line | fields}


def history(count, body_bytes=40, start=1):
    """`count` messages at every other sequence, three to a conversation. Each one depends on its sequence alone."""
    return [
        message(n, n // 6, title=f"Topic {n // 6}", body=random.Random(n).randbytes(body_bytes // 3).hex(" "))
        for n in range(2 * start, 2 * (start + count), 2)
    ]


def write_export(path, lines, **header_fields):
    path.write_text("".join(json.dumps(line) + "\n" for line in [header(**header_fields), *lines]))
    return path


def attachment(data):
    """The line that goes before the first message that names these bytes."""
    return {"attachment": {"base64": base64.b64encode(data).decode(), "sha256": sha256(data).hexdigest()}}


def naming(*files, suffix="bin", **changes):
    """The metadata of a message that has these files attached."""
    named = [
        {"byte_count": len(data), "name": f"file{number}", "sha256": sha256(data).hexdigest(), "suffix": suffix}
        | changes
        for number, data in enumerate(files)
    ]
    return {"archiver.attachments": json.dumps(named, separators=(",", ":"))}


def with_files(sequence, *files, suffix="bin"):
    """The lines of a message and of its attachments."""
    return [*map(attachment, files), message(sequence, metadata=naming(*files, suffix=suffix))]


def attachment_key(data, suffix="bin"):
    return f"archive/attachments/{sha256(data).hexdigest()}.{suffix}"
