"""The conformance cases. `python -m tests.conformance.cases FOLDER` writes them out for any other verifier.

Each is a folder with an `archive/` and an `expected.json`: `verdict` is "ok", "mismatch", "missing" or "unsigned", and
`objects` lists the keys to blame. `twins` marks a case that only a verifier which reads the zstd twins can judge, and
`signatures` one that takes Ed25519. `trust` is the verifier key to pin, and `cosigner` one whose cosignature is
demanded. `signer` is the key that a good archive is signed with.
"""

import json
import sys
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path

import zstandard

from tests.conformance.builder import (
    CORPUS,
    LINEAGE,
    MAGIC,
    OTHER,
    TIME,
    Built,
    Key,
    Plan,
    attached,
    message,
    uuid,
    with_attachments,
)

GONE = object()


@dataclass
class Case:
    blamed: list = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)
    damage: dict = field(default_factory=dict)
    """By name: what happens to a file once everything is hashed."""
    trust: Key | None = None
    cosigner: Key | None = None
    lacks_signature: bool = False

    def write(self, folder):
        built = Built(self.plan)
        for name, change in self.damage.items():
            data = built.files.pop(built.keys[name])
            if change is not GONE:
                built.files[built.keys[name]] = change(data)
        only_missing = {*self.damage.values()} == {GONE}
        verdict = "ok" if not self.blamed else "missing" if only_missing else "mismatch"
        expected = {
            "verdict": "unsigned" if self.lacks_signature else verdict,
            "objects": sorted(built.keys[name] for name in self.blamed),
            "twins": any(name.startswith("twin") for name in self.blamed),
            "signatures": bool(self.plan.keys),
            "trust": self.trust and self.trust.verifier,
            "cosigner": self.cosigner and self.cosigner.verifier,
            "signer": self.plan.keys[-1].verifier if self.plan.keys and not self.blamed else None,
        }
        (built.write(folder) / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        return expected


def damaged(name, change):
    return Case([name], damage={name: change})


def lie(where, hook, blamed=None):
    """Every hash is correct."""
    return Case([blamed or where.removesuffix(" bytes")], Plan(hooks={where: hook}))


def bad_event(hook, where="event 10"):
    return lie(where, hook, "segment 1")


def setting(*path, **fields):
    def hook(value):
        for step in path:
            value = value[step]
        for name, new in fields.items():
            value.pop(name) if new is GONE else value.update({name: new})

    return hook


def replacing(old, new):
    def hook(data):
        assert old in data
        return data.replace(old, new, 1)

    return hook


def flip(data):
    return data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]


def singles(count):
    return [[message(sequence)] for sequence in range(1, count + 1)]


ANCESTRY = {"source_corpus_id": OTHER, "source_history_lineage": LINEAGE, "through_sequence": 4, "forked_at": TIME}
SUPERSEDES = {"history_lineage": OTHER, "at": 30}
KINDS = ["snapshot", "removals", "catalog 0", "manifest 1", "segment 1", "provenance 1", "manifest 2", "segment 2"]

GOOD = {
    "good": Case(),
    "good-empty": Case(plan=Plan([], removals=False)),
    "good-with-no-open-segment": Case(plan=Plan(last_is_open=False)),
    "good-with-two-catalogs": Case(plan=Plan(singles(258))),
    "good-at-the-highest-sequence": Case(plan=Plan([[message(2**32, body=""), message(1) | {"sequence": 2**53 - 1}]])),
    "good-fork-in-a-new-lineage": Case(
        plan=Plan(hooks={"snapshot": setting(fork_ancestry=ANCESTRY, supersedes=SUPERSEDES)})
    ),
}

DAMAGE = {
    **{
        f"{name.replace(' ', '-')}-{what}": damaged(name, change)
        for name in KINDS
        for what, change in [
            ("one-bit-flipped", flip),
            ("cut-short", lambda data: data[:-1]),
            ("longer-than-declared", lambda data: data + b" "),
            ("missing", GONE),
        ]
    },
    "segment-emptied": damaged("segment 0", lambda data: b""),
    "three-objects-at-once": Case(
        ["removals", "segment 0", "manifest 2"], damage={"removals": flip, "segment 0": flip, "manifest 2": GONE}
    ),
    "segment-and-its-provenance": Case(["segment 1", "provenance 1"], damage={"segment 1": flip, "provenance 1": flip}),
    "catalog-and-open-segment": Case(["catalog 0", "segment 2"], damage={"catalog 0": flip, "segment 2": flip}),
    "twin-missing": damaged("twin 1", GONE),
    "twin-cut-short": damaged("twin 1", lambda data: data[:-1]),
    "twin-of-other-bytes": damaged("twin 1", lambda data: zstandard.compress(flip(zstandard.decompress(data)))),
    "twin-of-two-frames": damaged("twin 1", lambda data: data + zstandard.compress(b"")),
    "twin-that-decodes-to-too-much": damaged("twin 1", lambda data: zstandard.compress(bytes(2**25))),
}

HEADS = {
    "head-not-json": lie("head bytes", lambda data: b"<!doctype html>"),
    "head-with-a-final-newline": lie("head bytes", lambda data: data + b"\n"),
    "head-with-a-byte-order-mark": lie("head bytes", lambda data: b"\xef\xbb\xbf" + data),
    "head-over-4-kib": lie("head bytes", lambda data: data + b" " * 4096),
    "head-of-unknown-version": lie("head", setting(head_version=2)),
    "head-with-unknown-field": lie("head", setting(signature="none")),
    "head-at-another-sequence": lie("head", setting(at=20)),
    "head-of-another-corpus": lie("head", setting(corpus_id=OTHER), "snapshot"),
    "head-of-another-lineage": lie("head", setting(history_lineage=OTHER), "snapshot"),
    "head-with-a-path-for-a-digest": lie("head", setting("snapshot", sha256="../../expected")),
    "head-with-an-upper-case-digest": lie("head", setting("snapshot", sha256="A" * 64)),
    "head-with-a-newline-after-its-digest": lie("head", setting("snapshot", sha256="a" * 64 + "\n")),
    "head-declaring-over-16-mib": lie("head", setting("snapshot", byte_count=2**24 + 1)),
    "snapshot-with-wrong-count": lie("snapshot", setting(record_count=9)),
    "snapshot-beyond-its-last-event": lie("snapshot", setting(at=22)),
    "snapshot-with-null": lie("snapshot", setting(previous=None)),
    "snapshot-without-catalogs": lie("snapshot", setting(catalogs=GONE)),
    "snapshot-of-unknown-version": lie("snapshot", setting(snapshot_version=True)),
    "snapshot-with-overlapping-spans": lie("snapshot", setting("open", first_sequence=14)),
    "snapshot-with-an-overfull-span": lie("snapshot", setting("open", first_sequence=21)),
    "snapshot-superseding-itself": lie("snapshot", setting(supersedes=SUPERSEDES | {"history_lineage": LINEAGE})),
    "snapshot-forked-from-itself": lie("snapshot", setting(fork_ancestry=ANCESTRY | {"source_corpus_id": CORPUS})),
    "snapshot-with-an-oversized-ancestry": lie("snapshot", setting(fork_ancestry=ANCESTRY | {"context": "é" * 2048})),
    "snapshot-misdescribing-a-catalog": lie("snapshot", setting("catalogs", 0, first_sequence=2), "catalog 0"),
    "removals-unsorted": lie("removals", setting(0, message_ids=[uuid(8), uuid(7)])),
    "removals-of-nothing": lie("removals", setting(0, message_ids=[])),
    "removals-without-final-newline": lie("removals bytes", lambda data: data[:-1]),
}

LISTS = {
    "catalog-of-another-corpus": lie("catalog 0", setting(corpus_id=OTHER)),
    "catalog-out-of-order": lie("catalog 0", lambda catalog: catalog["manifests"].reverse()),
    "catalog-omitting-a-manifest": lie("catalog 0", lambda catalog: catalog["manifests"].__delitem__(0)),
    "catalog-of-nothing": lie("catalog 0", setting(manifests=[])),
    "catalog-short-but-not-last": Case(["catalog 0"], Plan(catalog_length=1)),
    "catalog-of-257": Case(["catalog 0"], Plan(singles(258), catalog_length=257)),
    "catalog-misdescribing-a-manifest": lie("span 1", setting(first_sequence=9), "manifest 1"),
    "manifest-of-another-corpus": lie("manifest 1", setting(corpus_id=OTHER)),
    "manifest-of-another-lineage": lie("manifest 2", setting(history_lineage=OTHER)),
    "manifest-with-wrong-members": lie("manifest 1", setting(sequences=[10, 11, 14]), "segment 1"),
    "manifest-with-wrong-count": lie("manifest 1", setting(record_count=4)),
    "manifest-with-a-member-twice": lie("manifest 1", setting(sequences=[10, 10, 14])),
    "manifest-of-format-3": lie("manifest 1", setting(format_version=3)),
    "manifest-with-a-path-for-a-digest": lie("manifest 1", setting(sha256="../head")),
    "manifest-not-canonical": lie("manifest 1 bytes", replacing(b",", b", ")),
    "provenance-of-another-message": lie("provenance 1", setting(0, message_id=uuid(12))),
    "provenance-of-a-relationship": lie("provenance 1", setting(1, sequence=14, message_id=uuid(4))),
    "provenance-of-another-segment": lie("provenance 1", setting(1, sequence=20, message_id=uuid(20))),
    "provenance-out-of-order": lie("provenance 1", list.reverse),
    "provenance-twice": lie("provenance 1", lambda lines: [lines[0], lines[0]]),
    "provenance-with-half-an-observation": lie("provenance 1", setting(0, source_sequence=3)),
    "provenance-claiming-authorship": lie("provenance 1", setting(0, verification_status="author_verified")),
    "provenance-oversized": lie("provenance 1", setting(0, verification_detail="é" * 2048)),
    "provenance-with-a-blank-line": lie("provenance 1 bytes", lambda data: data + b"\n"),
}

FRAMES = {
    "segment-of-version-3": lie("segment 1 bytes", replacing(MAGIC, b"EVLOG\0\0\3")),
    "segment-with-no-frames": lie("segment 1", list.clear),
    "segment-with-bytes-after-its-frames": lie("segment 1 bytes", lambda data: data + b"\0"),
    "segment-lacking-its-last-member": lie("segment 1", lambda frames: frames[:-1]),
    "segment-out-of-order": lie("segment 1", list.reverse),
    "segment-with-a-frame-twice": lie("segment 1", lambda frames: [frames[0], *frames]),
    "segment-with-an-unlisted-member": Case(
        ["segment 0"],
        Plan(
            [[message(1), message(2)]],
            hooks={
                "manifest 0": setting(sequences=[1], record_count=1),
                "span 0": setting(last_sequence=1, record_count=1),
            },
        ),
    ),
    "frame-with-wrong-crc": bad_event(lambda data: data[:-1] + bytes([data[-1] ^ 1]), "frame 10 bytes"),
    "frame-with-another-sequence": bad_event(setting(sequence=11), "frame 10"),
    "frame-with-high-sequence-bits": bad_event(setting(sequence=10 + 2**63), "frame 10"),
    "frame-with-another-type": bad_event(setting(code=2), "frame 10"),
    "frame-longer-than-its-segment": bad_event(setting(length=2**32 - 1), "frame 10"),
    "event-with-another-sequence": bad_event(setting(sequence=11)),
    "event-of-unknown-version": bad_event(setting(schema_version=2)),
    "event-of-unknown-type": bad_event(setting(type="constructor")),
    "event-with-unknown-field": bad_event(setting("data", colour="red")),
    "event-with-a-corpus": bad_event(setting(corpus_id=CORPUS)),
    "event-without-author": bad_event(setting("data", author=GONE)),
    "event-with-null": bad_event(setting("data", title=None)),
    "event-in-html": bad_event(setting("data", content_type="text/html")),
    "event-with-upper-case-uuid": bad_event(setting("data", conversation_id=OTHER.upper())),
    "event-with-bad-metadata-key": bad_event(setting("data", metadata={"Source": "mail"})),
    "event-with-a-number-in-metadata": bad_event(setting("data", metadata={"count": 1})),
    "event-with-a-list-for-metadata": bad_event(setting("data", metadata=[])),
    "event-with-bad-kind": lie("event 4", setting("data", kind="Replies-To"), "segment 0"),
    "event-over-8-mib": bad_event(setting("data", body="x" * 2**23)),
    **{
        f"event-{name}": bad_event(setting(occurred_at=time))
        for name, time in {
            "with-an-offset": "2026-03-01T12:00:00+00:00",
            "with-a-zero-fraction": "2026-03-01T12:00:00.000000Z",
            "with-milliseconds": "2026-03-01T12:00:00.123Z",
            "on-29-february-2026": "2026-02-29T12:00:00Z",
            "at-hour-24": "2026-03-01T24:00:00Z",
            "in-a-leap-second": "2016-12-31T23:59:60Z",
            "in-year-0": "0000-03-01T12:00:00Z",
        }.items()
    },
    **{
        f"event-{name}": bad_event(replacing(old, new), "event 10 bytes")
        for name, (old, new) in {
            "with-a-needless-escape": (b"Hello", b"\\u0048ello"),
            "with-an-upper-case-escape": (b"Hello", b"\\u001F"),
            "with-half-a-surrogate-pair": (b"Hello", b"\\ud800"),
            "not-in-utf-8": (b"Hello", b"H\xe9llo"),
            "with-a-key-twice": (b'"body":', b'"body":"Goodbye.","body":'),
            "with-keys-out-of-order": (b'"author":"planner","body":"Hello."', b'"body":"Hello.","author":"planner"'),
            "with-a-fraction-for-an-integer": (b'"sequence":10', b'"sequence":10.0'),
            "nested-deeply": (b'"Hello."', b"[" * 50_000 + b"]" * 50_000),
        }.items()
    },
}

FILES = ((b"<!doctype html><script>1</script>", "txt"), (bytes(range(256)), "bin"))
PAGE, BINARY = (attached(f"file {number}", *file) for number, file in enumerate(FILES))


def naming(*metadata):
    """Each message, in a segment of its own, has one of these as its metadata."""
    return Plan([[message(n, metadata=each)] for n, each in enumerate(metadata, 1)], attachments=FILES)


SHARED = naming(with_attachments(PAGE, BINARY), with_attachments(PAGE | {"name": "é/../\n"}))
ABSENT = attached("absent", b"This file is not stored.")

ATTACHMENTS = {
    "good-with-attachments": Case(plan=SHARED),
    **{
        f"attachment-{what}": Case(["attachment 0"], SHARED, {"attachment 0": change})
        for what, change in [
            ("one-bit-flipped", flip),
            ("cut-short", lambda data: data[:-1]),
            ("longer-than-declared", lambda data: data + b" "),
            ("missing", GONE),
        ]
    },
    "attachment-with-a-second-size": Case(
        ["attachment 0"], naming(with_attachments(PAGE), with_attachments(PAGE | {"byte_count": 99}))
    ),
    "attachment-and-a-segment": Case(["attachment 0", "segment 0"], SHARED, {"attachment 0": flip, "segment 0": flip}),
    # A value that lacks the exact form is ordinary metadata, so the file that it seems to name is not looked for.
    **{
        f"good-with-attachments-{what}": Case(plan=naming(metadata))
        for what, metadata in {
            "of-another-suffix": with_attachments(ABSENT | {"suffix": "html"}),
            "with-a-path-for-a-digest": with_attachments(ABSENT | {"sha256": "../head"}),
            "over-25-mib": with_attachments(ABSENT | {"byte_count": 25 * 2**20 + 1}),
            "with-an-unknown-field": with_attachments(ABSENT | {"type": "text/plain"}),
            "of-which-one-is-malformed": with_attachments(ABSENT, {}),
            "not-canonical": {"archiver.attachments": json.dumps([ABSENT])},
            "not-json": {"archiver.attachments": "[" * 50_000},
        }.items()
    },
}

FIRST, SECOND, THIRD = (Key(f"lists.example/{year}") for year in (2024, 2025, 2026))
NAMESAKE, MIRROR = Key(FIRST.name, "another seed"), Key("spiegel.example/büro")


def signed(*keys, **fields):
    return Plan(keys=keys, **fields)


def bad_note(where, hook):
    return Case(["note"], signed(FIRST, hooks={where: hook}))


def bad_successor(where, hook, blamed="successor 0"):
    return Case([blamed], signed(FIRST, SECOND, hooks={where: hook}), trust=FIRST)


def with_line(number, text):
    return lambda lines: lines.__setitem__(number, text)


def with_last_signature(change):
    def hook(note):
        start, encoded = note.rsplit(b" ", 1)
        return start + b" " + b64encode(change(b64decode(encoded))) + b"\n"

    return hook


WRONG_ID = FIRST.verifier.replace(FIRST.id.hex(), "00000000")

SIGNATURES = {
    "good-signed": Case(plan=signed(FIRST)),
    "good-signed-and-empty": Case(plan=Plan([], removals=False, keys=(FIRST,)), trust=FIRST),
    "good-signed-by-the-trusted-key": Case(plan=signed(FIRST), trust=FIRST),
    "good-after-two-key-changes": Case(plan=signed(FIRST, SECOND, THIRD), trust=FIRST),
    "good-key-change-signed-in-either-order": Case(
        plan=signed(FIRST, SECOND, hooks={"successor 0 signers": list.reverse}), trust=FIRST
    ),
    "good-cosigned": Case(plan=signed(FIRST, cosigners=(NAMESAKE, MIRROR)), trust=FIRST, cosigner=MIRROR),
    "good-with-100-signatures": Case(plan=signed(FIRST, cosigners=tuple(Key(f"m{n}") for n in range(99)))),
    "good-with-a-strangers-wrong-signature": Case(
        plan=signed(FIRST, cosigners=(MIRROR,), hooks={"note bytes": with_last_signature(flip)}), trust=FIRST
    ),
    "unsigned-though-a-key-is-trusted": Case(trust=FIRST, lacks_signature=True),
    "unsigned-by-the-cosigner": Case(plan=signed(FIRST), trust=FIRST, cosigner=MIRROR, lacks_signature=True),
    "cosignature-wrong": Case(
        ["note"],
        signed(FIRST, cosigners=(MIRROR,), hooks={"note bytes": with_last_signature(flip)}),
        trust=FIRST,
        cosigner=MIRROR,
    ),
    "note-by-another-key": Case(["note"], signed(SECOND), trust=FIRST),
    "note-by-another-key-of-the-same-name": Case(["note"], signed(NAMESAKE), trust=FIRST),
    "note-by-a-retired-key": Case(
        ["note"],
        signed(FIRST, SECOND, hooks={"note": with_line(5, FIRST.verifier), "note signers": lambda keys: [FIRST]}),
        trust=SECOND,
    ),
    "note-with-a-wrong-signature": bad_note("note bytes", with_last_signature(flip)),
    "note-with-a-short-signature": bad_note("note bytes", with_last_signature(lambda data: data[:-1])),
    "note-signed-by-a-cosigner-alone": bad_note("note signers", lambda keys: [MIRROR]),
    "note-with-the-publisher-second": bad_note("note signers", lambda keys: [MIRROR, FIRST]),
    "note-with-no-signature": bad_note("note signers", list.clear),
    "note-with-101-signatures": bad_note("note signers", lambda keys: [FIRST, *(Key(f"m{n}") for n in range(100))]),
    "note-of-unknown-version": bad_note("note", with_line(0, "archiver/snapshot/v2")),
    "note-of-another-corpus": bad_note("note", with_line(1, OTHER)),
    "note-of-another-lineage": bad_note("note", with_line(2, OTHER)),
    "note-at-another-sequence": bad_note("note", with_line(3, "20")),
    "note-with-a-padded-sequence": bad_note("note", with_line(3, "021")),
    "note-of-another-snapshot": bad_note("note", with_line(4, "0" * 64)),
    "note-naming-another-key": bad_note("note", with_line(5, SECOND.verifier)),
    "note-naming-a-wrong-key-id": bad_note("note", with_line(5, WRONG_ID)),
    "note-with-a-seventh-line": bad_note("note", lambda lines: [*lines, "more"]),
    "note-with-a-blank-line": bad_note("note", lambda lines: [*lines, ""]),
    "note-empty": bad_note("note bytes", lambda data: b""),
    "note-without-final-newline": bad_note("note bytes", lambda data: data[:-1]),
    "note-with-crlf": bad_note("note bytes", lambda data: data[:-1] + b"\r\n"),
    "note-with-a-hyphen-for-the-dash": bad_note("note bytes", replacing("— ".encode(), b"- ")),
    "note-with-unpadded-base64": bad_note("note bytes", lambda data: data[:-2] + b"\n"),
    "note-not-in-utf-8": bad_note("note bytes", lambda data: data + "— ".encode() + b"\xe9 AAAAAAAA\n"),
    "note-over-64-kib": bad_note("note bytes", lambda data: data + "— m ".encode() + b"A" * 2**16 + b"\n"),
    "successor-signed-by-the-old-key-alone": bad_successor("successor 0 signers", lambda keys: keys[:1]),
    "successor-signed-by-the-new-key-alone": bad_successor("successor 0 signers", lambda keys: keys[1:]),
    "successor-with-a-wrong-signature": bad_successor("successor 0 bytes", with_last_signature(flip)),
    "successor-of-another-corpus": bad_successor("successor 0", with_line(1, OTHER)),
    "successor-of-another-old-key": bad_successor("successor 0", with_line(2, THIRD.verifier)),
    "successors-in-a-circle": Case(
        ["note"],
        signed(
            FIRST,
            SECOND,
            THIRD,
            hooks={"successor 1": with_line(3, FIRST.verifier), "successor 1 signers": lambda keys: [SECOND, FIRST]},
        ),
        trust=FIRST,
    ),
}

CASES = GOOD | DAMAGE | HEADS | LISTS | FRAMES | ATTACHMENTS | SIGNATURES

if __name__ == "__main__":
    for name, case in CASES.items():
        case.write(Path(sys.argv[1]) / name)
