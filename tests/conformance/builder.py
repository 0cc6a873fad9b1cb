"""A second, small writer of the format, which shares no code with archiver and lies when told to.

A `Plan` says what goes in. Each hook changes one thing before it is hashed, so all digests above it stay correct.
"""

import hashlib
import json
import struct
import zlib
from base64 import b64encode
from dataclasses import dataclass, field
from itertools import pairwise

import zstandard
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

CORPUS = "c0000000-0000-4000-8000-00000000000c"
LINEAGE = "a0000000-0000-4000-8000-00000000000a"
OTHER = "b0000000-0000-4000-8000-00000000000b"
TIME = "2026-03-01T12:00:00Z"
MAGIC = b"EVLOG\0\0\4"
CODES = {"message.created": 1, "relationship.asserted": 2, "relationship.retracted": 3}
FOLDERS = {
    "snapshot": "snapshots/{}.json",
    "catalog": "catalogs/{}.json",
    "manifest": "manifests/{}.json",
    "segment": "segments/{}.v4",
    "provenance": "provenance/{}.jsonl",
    "removals": "removals/{}.jsonl",
}


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def uuid(number):
    return f"00000000-0000-4000-8000-{number:012x}"


def event(sequence, kind, /, **data):
    return {"schema_version": 1, "sequence": sequence, "type": kind, "occurred_at": TIME, "data": data}


def message(sequence, **data):
    fields = {"message_id": uuid(sequence), "conversation_id": uuid(0), "author": "planner", "body": "Hello."}
    return event(sequence, "message.created", **(fields | {"content_type": "text/plain"} | data))


def attached(name, data, suffix="txt"):
    return {"byte_count": len(data), "name": name, "sha256": hashlib.sha256(data).hexdigest(), "suffix": suffix}


def with_attachments(*entries):
    return {"archiver.attachments": canonical(entries).decode()}


class Key:
    """A test key, which follows from its name and seed."""

    def __init__(self, name, seed=""):
        self.name = name
        self._private = Ed25519PrivateKey.from_private_bytes(hashlib.sha256((name + seed).encode()).digest())
        public = b"\1" + self._private.public_key().public_bytes_raw()
        self.id = hashlib.sha256(f"{name}\n".encode() + public).digest()[:4]
        self.verifier = f"{name}+{self.id.hex()}+{b64encode(public).decode()}"

    def line(self, text):
        return f"— {self.name} {b64encode(self.id + self._private.sign(text.encode())).decode()}\n"


def imported(sequence):
    return {
        "message_id": uuid(sequence),
        "sequence": sequence,
        "importer": "planner",
        "imported_at": TIME,
        "source": {"corpus_id": OTHER, "message_id": uuid(99)},
        "content_mode": "copied",
        "verification_status": "unverified",
    }


def usual_segments():
    """Two closed segments and an open one, with gaps, all three types, and text that is easy to encode wrongly."""
    awkward = 'é "\\/ \x00\x1f\x7f\b\t\n \u2028\ufeff\uffff 😀'
    link = {"source_message_id": uuid(2), "target_message_id": uuid(1), "kind": "replies-to"}
    return [
        [
            message(1, title="Plans", channel="general", metadata={"10": "a", "9": "b", "__proto__": "c"}),
            message(2, body=awkward, author="", content_type="text/markdown"),
            event(4, "relationship.asserted", relationship_id=uuid(4), **link),
        ],
        [message(10), message(12), event(14, "relationship.retracted", relationship_id=uuid(4), author="planner")],
        [message(20), message(21) | {"occurred_at": "2024-02-29T23:59:59.000001Z"}],
    ]


@dataclass
class Plan:
    segments: list = field(default_factory=usual_segments)
    last_is_open: bool = True
    imports: tuple = (10, 12, 20)
    catalog_length: int = 256
    corpus_id: str = CORPUS
    lineage: str = LINEAGE
    removals: bool = True
    attachments: tuple = ()
    """The bytes and suffix of each file to be stored. Events name them by themselves."""
    keys: tuple = ()
    """The publisher's keys, oldest first. Each hands over to the next, and the last signs the snapshot."""
    cosigners: tuple = ()
    hooks: dict = field(default_factory=dict)
    """By name, such as "event 10", "frame 10", "manifest 1" or "snapshot", and the same with " bytes" after it.

    "note" and "successor 0" take the lines of a note's text, and with " signers" after them its keys.
    """


class Built:
    """`files` has the bytes under each key, and `keys` the key of each name."""

    def __init__(self, plan):
        self.files, self.keys, self._unused, self._plan = {}, {}, dict(plan.hooks), plan
        self._identity = {"corpus_id": plan.corpus_id, "history_lineage": plan.lineage}
        spans = [self._segment(number, events) for number, events in enumerate(plan.segments)]
        snapshot = self._identity | {
            "snapshot_version": 1,
            "at": spans[-1]["last_sequence"] if spans else 0,
            "record_count": sum(span["record_count"] for span in spans),
            "published_at": TIME,
        }
        if spans and plan.last_is_open:
            snapshot["open"] = spans.pop()
        step = plan.catalog_length
        snapshot["catalogs"] = [self._catalog(i // step, spans[i : i + step]) for i in range(0, len(spans), step)]
        if plan.removals:
            snapshot["removals"] = self._lines("removals", [{"message_ids": [uuid(7), uuid(8)], "removed_at": TIME}])
        blob = self._store("snapshot", canonical(self._hooked("snapshot", snapshot)))
        head = self._hooked("head", self._identity | {"head_version": 1, "at": snapshot["at"], "snapshot": blob})
        self.keys["head"] = "archive/head.json"
        self.files["archive/head.json"] = self._hooked("head bytes", canonical(head))
        self.snapshot = snapshot
        for number, (data, suffix) in enumerate(plan.attachments):
            key = self.keys[f"attachment {number}"] = f"archive/attachments/{hashlib.sha256(data).hexdigest()}.{suffix}"
            self.files[key] = data
        self.keys["note"] = f"archive/signatures/{blob['sha256']}.note"
        if plan.keys:
            facts = [plan.corpus_id, plan.lineage, str(snapshot["at"]), blob["sha256"], plan.keys[-1].verifier]
            self._note("note", ["archiver/snapshot/v1", *facts], [plan.keys[-1], *plan.cosigners])
        for number, (old, new) in enumerate(pairwise(plan.keys)):
            name = f"successor {number}"
            self.keys[name] = f"archive/keys/{hashlib.sha256(old.verifier.encode()).hexdigest()}.note"
            self._note(name, ["archiver/successor/v1", plan.corpus_id, old.verifier, new.verifier], [old, new])
        assert not self._unused, f"nothing is called {list(self._unused)}"

    def write(self, folder):
        for key, data in self.files.items():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(data)
        return folder

    def _hooked(self, name, value):
        """A hook gives a new value, or changes the one it is given."""
        changed = self._unused.pop(name, lambda value: None)(value)
        return value if changed is None else changed

    def _store(self, name, data):
        data = self._hooked(f"{name} bytes", data)
        sha256 = hashlib.sha256(data).hexdigest()
        key = self.keys[name] = "archive/" + FOLDERS[name.split()[0]].format(sha256)
        self.files[key] = data
        if name.startswith("segment"):
            twin = self.keys[name.replace("segment", "twin")] = key + ".zst"
            self.files[twin] = zstandard.compress(data)
        return {"sha256": sha256, "byte_count": len(data)}

    def _note(self, name, lines, signers):
        text = "".join(f"{line}\n" for line in self._hooked(name, lines))
        signatures = "".join(signer.line(text) for signer in self._hooked(f"{name} signers", signers))
        self.files[self.keys[name]] = self._hooked(f"{name} bytes", f"{text}\n{signatures}".encode())

    def _lines(self, name, lines):
        return self._store(name, b"".join(canonical(line) + b"\n" for line in self._hooked(name, lines)))

    def _frame(self, event):
        sequence, code = event["sequence"], CODES[event["type"]]
        data = self._hooked(f"event {sequence} bytes", canonical(self._hooked(f"event {sequence}", event)))
        start = self._hooked(f"frame {sequence}", {"length": len(data), "code": code, "sequence": sequence})
        frame = struct.pack(">IBQ", *start.values()) + data
        return self._hooked(f"frame {sequence} bytes", frame + struct.pack(">I", zlib.crc32(frame)))

    def _segment(self, number, events):
        sequences = [event["sequence"] for event in events]
        span = {"first_sequence": sequences[0], "last_sequence": sequences[-1], "record_count": len(sequences)}
        frames = self._hooked(f"segment {number}", [self._frame(event) for event in events])
        manifest = self._identity | self._store(f"segment {number}", MAGIC + b"".join(frames))
        manifest |= {"manifest_version": 1, "format_version": 4, "record_count": len(events), "sequences": sequences}
        if lines := [imported(sequence) for sequence in sequences if sequence in self._plan.imports]:
            manifest["provenance"] = self._lines(f"provenance {number}", lines)
        name = f"manifest {number}"
        return self._hooked(f"span {number}", span | self._store(name, canonical(self._hooked(name, manifest))))

    def _catalog(self, number, spans):
        span = {
            "first_sequence": spans[0]["first_sequence"],
            "last_sequence": spans[-1]["last_sequence"],
            "record_count": sum(span["record_count"] for span in spans),
        }
        catalog = self._hooked(f"catalog {number}", self._identity | {"catalog_version": 1, "manifests": spans})
        return span | self._store(f"catalog {number}", canonical(catalog))
