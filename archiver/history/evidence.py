"""Saves and checks the proof that a publisher signed two snapshots of one lineage that contradict each other.

The proof is a folder with `earlier.note`, `later.note`, and the few objects of `archive/` that the test of continuity
reads. Anyone can repeat that test without a network.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from archiver.errors import ArchiverError, HistoryDiscontinuity, IntegrityFailure
from archiver.format import keys
from archiver.format.canonical import decode, encode
from archiver.format.documents import MAX_OBJECT_BYTES, Snapshot, head_of
from archiver.format.notes import MAX_NOTE_BYTES
from archiver.format.signatures import KeyChange, SnapshotNote, open_snapshot_note
from archiver.reader.archive import Archive
from archiver.reader.objects import blaming, fetch, fetch_checked
from archiver.reader.trust import key_changes
from archiver.runtime.files import write_whole
from archiver.storage.directory import DirectoryStore
from archiver.storage.store import ReadStore

NOTE_FILES = ("earlier.note", "later.note")


class Claim(NamedTuple):
    """A snapshot, and its note if it is signed."""

    archive: Archive
    note: SnapshotNote | None


class _RecordingStore(ReadStore):
    concurrency = 1
    is_remote = False  # A reader then fetches segments, as it will from the saved folder, and not their twins.

    def __init__(self, store: ReadStore) -> None:
        self.location = store.location
        self.objects: dict[str, bytes] = {}
        self._store = store

    def get(self, key: str, limit: int) -> bytes | None:
        if (data := self._store.get(key, limit)) is not None:
            self.objects[key] = data
        return data


@contextmanager
def saving_evidence(one: Claim, other: Claim, parent: Path) -> Iterator[None]:
    """If the block finds a discontinuity that both notes prove, saves the proof beneath `parent` and says where."""
    try:
        yield
    except HistoryDiscontinuity as error:
        earlier, later = sorted((one, other), key=lambda claim: claim.archive.snapshot.at)
        files = None
        with suppress(ArchiverError):  # Only a checkpoint knows the later snapshot, for example, and not its objects.
            files = _proof(earlier, later)
        if files:
            folder = parent / f"archiver-evidence-{earlier.archive.blob.sha256[:12]}-{later.archive.blob.sha256[:12]}"
            error.details["notes"] = [files[name].decode() for name in NOTE_FILES]
            error.message += f"\nThe publisher has signed both histories. {_save(files, folder, error)}"
        raise


def _proof(earlier: Claim, later: Claim) -> dict[str, bytes] | None:
    if not earlier.note or not later.note or earlier.archive.identity != later.archive.identity:
        return None
    changes = _link(earlier.note, later.note, [later.archive.store, earlier.archive.store])
    recorder = _RecordingStore(later.archive.store)
    if changes is None or Archive(recorder, later.archive.snapshot).contains(earlier.archive.snapshot):
        return None
    files = recorder.objects | {keys.successor(change.old): change.data for change in changes}
    for name, archive, note in zip(
        NOTE_FILES, (earlier.archive, later.archive), (earlier.note, later.note), strict=True
    ):
        files |= {name: note.data, keys.snapshot(archive.blob.sha256): encode(archive.snapshot)}
    return files


def _link(one: SnapshotNote, other: SnapshotNote, stores: list[ReadStore]) -> list[KeyChange] | None:
    """Returns the changes of keys that show both signers to be one publisher, or None if there are none."""
    for store in stores:
        for old, new in ((one.signer, other.signer), (other.signer, one.signer)):
            if (changes := key_changes(store, one.corpus_id, old, new)) is not None:
                return changes
    return None


def _save(files: dict[str, bytes], folder: Path, error: HistoryDiscontinuity) -> str:
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(folder / name, data)
    except (OSError, ArchiverError):
        return f"The evidence could not be written to {folder}. Run again with --evidence DIR."
    error.details["evidence"] = str(folder)
    return f"Both notes are saved as evidence, which anyone can check: archiver verify {shlex.quote(str(folder))}"


def is_evidence(folder: Path) -> bool:
    return any((folder / name).exists() for name in NOTE_FILES) and not (folder / keys.HEAD).exists()


def check_evidence(folder: Path, trust: str | None) -> HistoryDiscontinuity:
    """Returns the failure that the folder proves. Raises `IntegrityFailure` if it proves nothing."""
    store = DirectoryStore(folder)
    notes = [fetch_checked(store, name, MAX_NOTE_BYTES, open_snapshot_note) for name in NOTE_FILES]
    earlier, later = (_signed_archive(store, note) for note in notes)
    changes = _link(notes[0], notes[1], [store])
    signers = sorted({note.signer for note in notes})
    if earlier.identity != later.identity or earlier.snapshot.at > later.snapshot.at:
        flaw = "its snapshots are not an earlier and a later one of the same lineage"
    elif changes is None:
        flaw = "its notes are signed by unrelated keys"
    elif trust and trust not in (*signers, *(change.old for change in changes)):
        flaw = f"its notes are not signed by {trust}"
    elif later.contains(earlier.snapshot):
        flaw = "the later snapshot contains the earlier one"
    else:
        return HistoryDiscontinuity(
            f"{folder} proves that {' and '.join(signers)} signed two histories of lineage "
            f"{later.identity.history_lineage} of corpus {later.identity.corpus_id}: the snapshot at sequence "
            f"{later.snapshot.at} does not contain the one at sequence {earlier.snapshot.at}.",
            signers=signers,
        )
    raise IntegrityFailure(f"{folder} is not evidence against a publisher: {flaw}.")


def _signed_archive(store: ReadStore, note: SnapshotNote) -> Archive:
    with blaming(store, key := keys.snapshot(note.sha256)):
        snapshot = decode(fetch(store, key, MAX_OBJECT_BYTES), Snapshot)
        open_snapshot_note(note.data, head_of(snapshot))
    return Archive(store, snapshot)
