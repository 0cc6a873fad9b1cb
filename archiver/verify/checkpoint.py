"""Holds an archive against an earlier state of it: a saved checkpoint, or a copy.

The holder of a checkpoint can prove, at any mirror, that nothing seen before has changed. A copy also shows what a new
lineage changed.
"""

import codecs
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from archiver.errors import HistoryDiscontinuity, HistoryLineageMismatch, InvalidInput
from archiver.format.canonical import DECODING_ERRORS, encode, encode_lines, in_words
from archiver.format.documents import MAX_OBJECT_BYTES, ArchiveCheckpoint, blob_of, expect_identity, head_of
from archiver.format.fields import Malformed
from archiver.format.signatures import Pin, open_snapshot_note
from archiver.history.evidence import Claim
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject
from archiver.reader.trust import Signed
from archiver.runtime.files import write_whole
from archiver.storage.store import Forbidden, ReadStore

if TYPE_CHECKING:
    from archiver.history.difference.report import Difference

AGAINST = "Give a mirror or a copy from before it with --against, to see what changed."


def load_checkpoint(path: Path) -> ArchiveCheckpoint | None:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OBJECT_BYTES).removeprefix(codecs.BOM_UTF8)
        return msgspec.json.decode(data, type=ArchiveCheckpoint)
    except FileNotFoundError:
        return None
    except DECODING_ERRORS as error:
        raise InvalidInput(
            f"{path} is not a saved checkpoint: {in_words(error)}. "
            "Put back a good copy, or name a new file to start afresh."
        ) from None


def pin_of(checkpoint: ArchiveCheckpoint | None) -> Pin | None:
    if not checkpoint or not checkpoint.verifier_key:
        return None
    return Pin(verifier_key=checkpoint.verifier_key, retired_keys=checkpoint.retired_keys)


def claim_of(checkpoint: ArchiveCheckpoint, store: ReadStore) -> Claim:
    """Returns the saved snapshot with its note. The objects beneath it are looked for in `store`."""
    archive = Archive(store, checkpoint.snapshot)
    with suppress(Malformed):
        return Claim(archive, open_snapshot_note((checkpoint.note or "").encode(), head_of(checkpoint.snapshot)))
    return Claim(archive, None)


def prove_continuity(archive: Archive, checkpoint: ArchiveCheckpoint, path: Path) -> None:
    there, snapshot = archive.store.location, archive.snapshot
    expect_identity(there, snapshot, checkpoint.corpus_id, checkpoint.history_lineage)
    if snapshot.at < checkpoint.sequence:
        raise HistoryDiscontinuity(
            f"{there} is at sequence {snapshot.at}, behind {path}, which saw {checkpoint.sequence}. Either it is a "
            "stale copy or events were withdrawn. Try again later, or at another mirror."
        )
    if not archive.contains(checkpoint.snapshot):
        raise HistoryDiscontinuity(
            f"{there} does not contain the history that {path} saw up to sequence {checkpoint.sequence}: it was "
            "rewritten within its lineage. Keep the checkpoint as evidence, and tell the archive's operator."
        )


def save_checkpoint(archive: Archive, signed: Signed | None, earlier: ArchiveCheckpoint | None, path: Path) -> None:
    checkpoint = ArchiveCheckpoint(
        checkpoint_version=1,
        corpus_id=archive.identity.corpus_id,
        history_lineage=archive.identity.history_lineage,
        sequence=archive.snapshot.at,
        snapshot=archive.snapshot,
    )
    if signed:
        known = [*_retired_lineages(earlier), earlier.history_lineage] if earlier else []
        checkpoint = msgspec.structs.replace(
            checkpoint,
            checkpoint_version=2,
            verifier_key=signed.pin.verifier_key,
            note=signed.note.data.decode(),
            retired_keys=signed.pin.retired_keys,
            retired_lineages=tuple(sorted(set(known) - {checkpoint.history_lineage})),
        )
    if checkpoint != earlier:
        write_whole(path, encode(checkpoint))


def compare_with_copy(archive: Archive, copy: Archive) -> "Difference | None":
    """Returns None if the copy is of the same lineage, in which case one of the two must contain the other."""
    from archiver.history.difference.accounting import compare  # This import would slow down a plain `verify`.

    expect_identity(copy.store.location, copy.snapshot, archive.identity.corpus_id)
    if copy.identity != archive.identity:
        return compare(copy, archive)
    earlier, later = sorted((copy, archive), key=lambda one: one.snapshot.at)
    if not later.contains(earlier.snapshot):
        difference = compare(copy, archive)
        raise HistoryDiscontinuity(
            f"{archive.store.location} and {copy.store.location} hold different histories within one lineage.\n"
            f"{difference}",
            **difference.as_json(),
        )
    return None


def _retired_lineages(checkpoint: ArchiveCheckpoint) -> list[str]:
    replaced = checkpoint.snapshot.supersedes
    return [*checkpoint.retired_lineages, *([replaced.history_lineage] if replaced else [])]


def check_lineage(
    archive: Archive, saved: ArchiveCheckpoint, path: Path, accepted: str | None, copy: Archive | None
) -> None:
    """Refuses a new lineage unless it is the accepted one, and shows what changed if the old events can be had."""
    there, lineage = archive.store.location, archive.identity.history_lineage
    if lineage == saved.history_lineage:
        return
    if lineage in _retired_lineages(saved):
        raise HistoryLineageMismatch(
            f"{there} holds lineage {lineage}, which {path} has seen replaced. It is an out-of-date copy, or a replay "
            "of one, and may hold text that was taken down. Try another host."
        )
    if lineage == accepted:
        seen = saved.snapshot.removals
        if seen and blob_of(encode_lines(archive.removals())[: seen.byte_count]) != seen:
            raise HistoryDiscontinuity(
                f"{there} lacks a takedown that {path} saw, and could bring the removed text back. Tell its operator."
            )
        return
    try:
        expect_identity(there, archive.snapshot, saved.corpus_id, saved.history_lineage)
    except HistoryLineageMismatch as error:
        error.message += f" To follow the new history, pass --accept-lineage {lineage}."
        try:
            difference = compare_with_copy(archive, copy or Archive(archive.store, saved.snapshot))
        except (BadObject, Forbidden):
            difference = None
        error.message += f"\n{difference}" if difference else f" The old lineage is no longer there. {AGAINST}"
        error.details |= difference.as_json() if difference else {}
        raise
