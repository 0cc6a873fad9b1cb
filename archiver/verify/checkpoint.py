"""Holds an archive against an earlier state of it: a saved checkpoint, or a copy.

The holder of a checkpoint can prove, at any mirror, that nothing seen before has changed. A copy also shows what a new
lineage changed.
"""

import codecs
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from archiver.errors import HistoryDiscontinuity, HistoryLineageMismatch, InvalidInput
from archiver.format.canonical import DECODING_ERRORS, encode, in_words
from archiver.format.documents import MAX_OBJECT_BYTES, ArchiveCheckpoint, expect_identity
from archiver.reader.archive import Archive, BadObject
from archiver.runtime.files import write_whole
from archiver.storage.store import Forbidden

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


def save_checkpoint(archive: Archive, earlier: ArchiveCheckpoint | None, path: Path) -> None:
    checkpoint = ArchiveCheckpoint(
        checkpoint_version=1,
        corpus_id=archive.identity.corpus_id,
        history_lineage=archive.identity.history_lineage,
        sequence=archive.snapshot.at,
        snapshot=archive.snapshot,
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


def check_lineage(archive: Archive, saved: ArchiveCheckpoint, copy: Archive | None) -> None:
    """Refuses a lineage other than the checkpoint's, and shows what changed if the old events can still be had."""
    try:
        expect_identity(archive.store.location, archive.snapshot, saved.corpus_id, saved.history_lineage)
    except HistoryLineageMismatch as error:
        try:
            difference = compare_with_copy(archive, copy or Archive(archive.store, saved.snapshot))
        except (BadObject, Forbidden):
            difference = None
        error.message += f"\n{difference}" if difference else f" The old lineage is no longer there. {AGAINST}"
        error.details |= difference.as_json() if difference else {}
        raise
