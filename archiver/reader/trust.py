"""Decides whether a snapshot is signed by a trusted key, and follows the publisher's changes of keys."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from archiver.errors import UnverifiedProvenance
from archiver.format import keys
from archiver.format.documents import Head
from archiver.format.fields import Malformed
from archiver.format.notes import fingerprint_of, is_signed_by
from archiver.format.signatures import MAX_KEY_CHANGES, KeyChange, Pin, SnapshotNote, open_key_change, repinned
from archiver.reader.objects import BadObject, blaming, fetch_note, read_head, read_note
from archiver.storage.store import ReadStore


class Signed(NamedTuple):
    note: SnapshotNote
    pin: Pin
    """The pin to keep from now on. Its key is the note's signer."""
    changes: list[KeyChange]
    """The changes that lead from the key that was trusted to the signer's."""


def to_trust(pinned: Pin | None, given: str | None) -> Pin | None:
    """A key that the user gives replaces the pinned one, unless it has been retired, as in an old cron line."""
    if not given or (pinned and given in pinned.retired_keys):
        return pinned
    # The user chose this key, so the earlier one has not been retired by its publisher, and may be given again.
    return Pin(verifier_key=given, retired_keys=pinned.retired_keys if pinned else ())


def retiring(store: ReadStore, signed: Signed | None, pinned: Pin | None) -> Signed | None:
    """Retires a pinned key that the user replaced by hand, if the publisher's notes lead from it to the signer too."""
    if not signed or not pinned or pinned.verifier_key in signed.pin.retired_keys:
        return signed
    with suppress(BadObject):
        if changes := key_changes(store, signed.note.corpus_id, pinned.verifier_key, signed.note.signer):
            pin = repinned(signed.pin, *(change.old for change in changes), signed.note.signer)
            return Signed(signed.note, pin, list(dict.fromkeys([*changes, *signed.changes])))
    return signed


def check_signature(store: ReadStore, head: Head, pin: Pin | None, cosigners: Sequence[str] = ()) -> Signed | None:
    """Returns None for an unsigned snapshot, if no key is demanded. Without a pin, any signer is accepted."""
    key, note = keys.signature(head.snapshot.sha256), read_note(store, head)
    if not note:
        if demanded := pin.verifier_key if pin else next(iter(cosigners), None):
            raise UnverifiedProvenance(
                f"{store.location} has no signature for its snapshot at sequence {head.at}, where one by "
                f"{fingerprint_of(demanded)} is required: {key} is missing or not public. It may be a forgery, or a "
                "mirror made by an earlier release. Try another host, or tell its operator."
            )
        return None
    changes = key_changes(store, head.corpus_id, pin.verifier_key, note.signer) if pin else []
    if pin and (changes is None or note.signer in pin.retired_keys):
        relation = "a key that was replaced by" if note.signer in pin.retired_keys else "which does not succeed"
        problem = f"is signed by {note.signer}, {relation} the trusted key {pin.verifier_key}"
        error = BadObject.at(store, key, problem)
        error.message = (
            f"{store.location}: {key}: {problem}. It may be a forgery, or a copy from before a change of keys. Give "
            "another key with --trust only if the publisher has announced it somewhere that you trust."
        )
        raise error
    for cosigner in cosigners:
        if cosigner == note.signer:
            raise UnverifiedProvenance(
                f"{fingerprint_of(cosigner)} is the publisher of {store.location}, and its signature is no "
                "cosignature. Give the publisher's key with --trust, and a mirror's key with --cosigner."
            )
        with blaming(store, key):
            if not is_signed_by(note.note, cosigner):
                raise UnverifiedProvenance(
                    f"{store.location} has no cosignature by {fingerprint_of(cosigner)} for its snapshot at sequence "
                    f"{head.at}. Verify at that cosigner's mirror, or at a mirror of it."
                )
    return Signed(note, repinned(pin, *(change.old for change in changes or ()), note.signer), changes or [])


def read_signed_head(
    store: ReadStore, head: Head, pin: Pin | None, cosigners: Sequence[str] = ()
) -> tuple[Head, Signed | None]:
    """Checks the head's signature. If a takedown deleted its note meanwhile, this goes on to the present head."""
    try:
        return head, check_signature(store, head, pin, cosigners)
    except UnverifiedProvenance:
        if (present := read_head(store)) == head:
            raise
    return present, check_signature(store, present, pin, cosigners)


def read_key_change(store: ReadStore, corpus_id: str, old: str) -> KeyChange | None:
    def check(data: bytes) -> KeyChange:
        change = open_key_change(data)
        if (change.corpus_id, change.old) != (corpus_id, old):
            raise Malformed("is the note of another corpus or key")
        return change

    return fetch_note(store, keys.successor(old), check)


def key_changes(store: ReadStore, corpus_id: str, old: str, new: str) -> list[KeyChange] | None:
    """Returns the changes that lead from one key to the other, or None if there is no such chain."""
    changes: list[KeyChange] = []
    while old != new:
        change = read_key_change(store, corpus_id, old)
        if not change or change in changes or len(changes) == MAX_KEY_CHANGES:
            return None
        changes.append(change)
        old = change.new
    return changes


def key_history(store: ReadStore, note: SnapshotNote, earlier_keys: Iterable[str]) -> list[KeyChange]:
    """Returns the sound changes, oldest first, by which any of these keys leads to the note's signer.

    A note is named after the old key, so a reader cannot walk back from the present one. The keys are only hints.
    """
    by_successor: dict[str, KeyChange] = {}
    for old in list(earlier_keys)[-MAX_KEY_CHANGES:]:
        with suppress(BadObject):
            if change := read_key_change(store, note.corpus_id, old):
                by_successor[change.new] = change
    changes, key = list[KeyChange](), note.signer
    while change := by_successor.pop(key, None):
        changes.insert(0, change)
        key = change.old
    return changes
