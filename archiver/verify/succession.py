"""Finds an earlier state of an archive, against which an auditor can see what a new lineage changed."""

from archiver.errors import HistoryDiscontinuity, HistoryLineageMismatch
from archiver.format.documents import ArchiveCheckpoint, expect_identity
from archiver.history.difference.accounting import compare
from archiver.history.difference.report import Difference
from archiver.reader.archive import Archive, BadObject
from archiver.storage.store import Forbidden

AGAINST = "Give a mirror or a copy from before it with --against, to see what changed."


def compare_with_copy(archive: Archive, copy: Archive) -> Difference | None:
    """Returns None if the copy is of the same lineage, in which case one of the two must contain the other."""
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
