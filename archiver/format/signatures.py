"""The two things that a publisher signs: a snapshot, and a change of keys.

archiver/snapshot/v1            archiver/successor/v1
<corpus_id>                     <corpus_id>
<history_lineage>               <the old verifier key>
<at>                            <the new verifier key>
<sha256 of the snapshot>
<the publisher's verifier key>
"""

import re
from typing import NamedTuple

from archiver.format.canonical import Document
from archiver.format.documents import Head
from archiver.format.fields import Malformed
from archiver.format.notes import (
    MAX_NOTE_BYTES,
    MAX_SIGNATURES,
    Note,
    SigningKey,
    decode_note,
    encode_note,
    fingerprint_of,
    is_signed_by,
)

MAX_KEY_CHANGES = 100

_SNAPSHOT = re.compile(
    r"archiver/snapshot/v1\n([-0-9a-f]{36})\n([-0-9a-f]{36})\n(0|[1-9][0-9]{0,15})\n([0-9a-f]{64})\n(.+)\n"
)
_SUCCESSOR = re.compile(r"archiver/successor/v1\n([-0-9a-f]{36})\n(.+)\n(.+)\n")


class Pin(Document, frozen=True, kw_only=True):
    """The key that a destination or a checkpoint trusts, and the keys that it has left and no longer accepts."""

    verifier_key: str
    retired_keys: tuple[str, ...] = ()


def repinned(pin: Pin | None, *verifier_keys: str) -> Pin:
    """Returns the pin after it has moved through these keys, of which it now trusts the last."""
    *earlier, present = *(pin.retired_keys if pin else ()), *([pin.verifier_key] if pin else []), *verifier_keys
    return Pin(verifier_key=present, retired_keys=tuple(key for key in dict.fromkeys(earlier) if key != present))


class SnapshotNote(NamedTuple):
    """A snapshot's note, whose first signature has been checked against the key that it names itself."""

    corpus_id: str
    history_lineage: str
    at: int
    sha256: str
    signer: str
    note: Note

    @property
    def data(self) -> bytes:
        return encode_note(self.note)

    @property
    def claimed_cosigners(self) -> list[str]:
        """The fingerprints of the further signatures, which only a holder of their verifier keys can check."""
        claimed = dict.fromkeys(signature.fingerprint for signature in self.note.signatures)
        return list(claimed)[1:]


def sign_snapshot(head: Head, key: SigningKey) -> bytes:
    lines = (
        "archiver/snapshot/v1",
        head.corpus_id,
        head.history_lineage,
        head.at,
        head.snapshot.sha256,
        key.verifier_key,
    )
    text = "".join(f"{line}\n" for line in lines)
    return encode_note(Note(text, (key.sign(text),)))


def open_snapshot_note(data: bytes, head: Head | None = None) -> SnapshotNote:
    """Checks the publisher's signature, and that the note is that of this head's snapshot, if one is given."""
    note = decode_note(data)
    if not (found := _SNAPSHOT.fullmatch(note.text)):
        raise Malformed("is not the note of a snapshot")
    opened = SnapshotNote(found[1], found[2], int(found[3]), found[4], found[5], note)
    if not is_signed_by(note, opened.signer) or note.signatures[0].fingerprint != fingerprint_of(opened.signer):
        raise Malformed("its first signature is not by the key that it names")
    if head and opened[:4] != (head.corpus_id, head.history_lineage, head.at, head.snapshot.sha256):
        raise Malformed("is the note of another snapshot")
    return opened


def cosigned(note: SnapshotNote, earlier: SnapshotNote | None, key: SigningKey | None) -> bytes:
    """Returns a mirror's copy of a note: with the cosignatures of its `earlier` copy, and with its own last."""
    text, (publishers, *others) = note.note
    kept = earlier.note.signatures if earlier and earlier.note.text == text else ()
    own = [key.sign(text)] if key and key.verifier_key != note.signer else []
    further = {signature.fingerprint: signature for signature in (*kept, *others)}
    for signature in (publishers, *own):
        further.pop(signature.fingerprint, None)
    lines = list(further.values())[: MAX_SIGNATURES - 1 - len(own)]
    # An origin cannot crowd out the mirror's own line by filling the note.
    while len(data := encode_note(Note(text, (publishers, *lines, *own)))) > MAX_NOTE_BYTES and lines:
        lines.pop()
    return data


class KeyChange(NamedTuple):
    corpus_id: str
    old: str
    new: str
    data: bytes


def sign_key_change(corpus_id: str, old: SigningKey, new: SigningKey) -> KeyChange:
    text = f"archiver/successor/v1\n{corpus_id}\n{old.verifier_key}\n{new.verifier_key}\n"
    data = encode_note(Note(text, (old.sign(text), new.sign(text))))
    return KeyChange(corpus_id, old.verifier_key, new.verifier_key, data)


def open_key_change(data: bytes) -> KeyChange:
    note = decode_note(data)
    if not (found := _SUCCESSOR.fullmatch(note.text)):
        raise Malformed("is not the note of a change of keys")
    if not is_signed_by(note, found[2]) or not is_signed_by(note, found[3]):
        raise Malformed("is not signed by both the old key and the new one")
    return KeyChange(found[1], found[2], found[3], data)
