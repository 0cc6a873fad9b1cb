"""Works out which key a destination is signed with, and what a publisher may sign there."""

from contextlib import suppress
from typing import NamedTuple

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.documents import Head, Snapshot, head_of
from archiver.format.fields import Malformed
from archiver.format.notes import SigningKey, fingerprint_of
from archiver.format.signatures import (
    MAX_KEY_CHANGES,
    KeyChange,
    Pin,
    SnapshotNote,
    open_key_change,
    open_snapshot_note,
    repinned,
    sign_key_change,
    sign_snapshot,
)
from archiver.publish.destination.marker import EMPTY, Marker
from archiver.publish.destination.transfer import existing
from archiver.reader.objects import BadObject, read_note
from archiver.storage.store import ListableStore


class Signatures(NamedTuple):
    """What a commit writes just before the head, and the pin that it then records in the marker."""

    note: bytes | None
    """This is None only at a mirror that keeps an unsigned snapshot, because its signed origin is behind it."""
    pin: Pin
    changes: list[KeyChange]


class PublisherKeys(NamedTuple):
    key: SigningKey | None = None
    old_key: SigningKey | None = None
    """The key that `key` takes over from."""
    abandoned: str | None = None
    """The verifier key of a lost or stolen key that `key` replaces, without its signature."""

    def check(self, pin: Pin | None, location: str) -> None:
        """Refuses the run unless these keys may sign at a destination that has this pin."""
        if not pin:
            return
        present = pin.verifier_key
        if not self.key:
            raise InvalidInput(
                f"{location} is signed by {present}, and its mirrors would refuse an unsigned snapshot. Give that "
                "key with --key FILE, as `key_file` in a configuration, or in ARCHIVER_KEY."
            )
        ours = self.key.verifier_key
        if ours in pin.retired_keys:
            raise InvalidInput(
                f"{location} has replaced the key {fingerprint_of(ours)}, and never takes it again. It is now signed "
                f"by {present}."
            )
        if present not in (ours, self.abandoned, self.old_key and self.old_key.verifier_key):
            raise InvalidInput(
                f"{location} is signed by {present}, but this run's key is {ours}. Give the right key. To change "
                "keys, give the present one too, with --old-key FILE or in ARCHIVER_OLD_KEY. If that is lost, use "
                "`archiver publish` with --abandon-key VERIFIER_KEY."
            )
        if present != ours and len(pin.retired_keys) >= MAX_KEY_CHANGES:
            raise InvalidInput(f"{location} has changed keys {MAX_KEY_CHANGES} times, and readers follow no more.")

    def signed(self, note: SnapshotNote | None) -> bool:
        """Says whether the note is the publisher's own, so that what it covers needs no second look."""
        return bool(note and note.signer in [key.verifier_key for key in (self.key, self.old_key) if key])

    def sign(self, snapshot: Snapshot, pin: Pin | None) -> Signatures | None:
        key, old = self.key, self.old_key
        if not key:
            return None
        pin = repinned(pin, key.verifier_key)
        # If an earlier run has changed the keys already, this one writes the same note, which mends a lost one.
        is_change = old and pin.retired_keys[-1:] == (old.verifier_key,)
        changes = [sign_key_change(snapshot.corpus_id, old, key)] if old and is_change else []
        return Signatures(sign_snapshot(head_of(snapshot), key), pin, changes)


def sound_note(store: ListableStore, head: Head | None) -> SnapshotNote | None:
    with suppress(BadObject):
        return read_note(store, head) if head else None
    return None


def find_pin(store: ListableStore, head: Head | None, marker: Marker) -> Pin | None:
    """The marker has the pin, unless a run died or the marker was lost. The stored notes then show it."""
    if not head:
        marker = EMPTY  # The archive that it described has been deleted, or has lost its head and must show its notes.
    if marker.pin and marker.snapshot and head_of(marker.snapshot) == head:
        return marker.pin
    if not (signer := _latest_signer(store, head, marker)):
        return marker.pin
    retired = []
    for entry in sorted(store.list(keys.SUCCESSORS), key=lambda entry: entry.modified):
        with suppress(Malformed):
            retired.append(open_key_change(existing(store, entry.key) or b"").old)
    return repinned(marker.pin, *retired, signer)


def _latest_signer(store: ListableStore, head: Head | None, marker: Marker) -> str | None:
    if not marker.pin and not any(store.list(keys.signature.prefix)):
        return None
    if note := sound_note(store, head):
        return note.signer
    # The head's note is lost, or a release that cannot sign has published since.
    for entry in () if marker.pin else sorted(store.list(keys.signature.prefix), key=lambda entry: -entry.modified):
        with suppress(Malformed):
            note = open_snapshot_note(existing(store, entry.key) or b"")
            if not head or note.corpus_id == head.corpus_id:
                return note.signer
    return None
