"""The checks that a publisher and a mirror make before one lineage replaces another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from archiver.errors import HistoryDiscontinuity, HistoryLineageMismatch
from archiver.format.documents import Removal
from archiver.publish.destination.marker import Marker
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject

if TYPE_CHECKING:
    from archiver.history.difference.report import Difference


def refuse_replay(name: str, lineage: str, old: Archive, marker: Marker) -> None:
    """Refuses a lineage that the destination has replaced. `name` is the source that offers it."""
    replaced = (archive.snapshot.supersedes for archive in old.lineages(stop_at_damage=True))
    if lineage in marker.retired or any(earlier and earlier.history_lineage == lineage for earlier in replaced):
        raise HistoryLineageMismatch(
            f"{name} has lineage {lineage}, which {old.store.location} has already replaced. A lineage is never used "
            "twice: `archiver restore` gives an old copy a fresh one."
        )


def check_successor(name: str, lineage: str, removals: Sequence[Removal], old: Archive, marker: Marker) -> None:
    """Refuses a lineage that was used before or that lacks a takedown."""
    refuse_replay(name, lineage, old, marker)
    for number, removal in enumerate(old.removals()):
        if number >= len(removals) or removals[number] != removal:
            raise HistoryDiscontinuity(
                f"{name} lacks the takedown of {removal.removed_at} that {old.store.location} records, and could bring "
                "the removed text back. If it is an older backup, restore it with `archiver restore --removals-from "
                f"{old.store.location}`."
            )


def compare_lineages(name: str, old: Archive, new: Archive) -> "Difference | None":
    """Returns the changes, or None if the old archive is too damaged to tell. Refuses one that undoes a takedown."""
    from archiver.history.difference.accounting import compare  # An append does not load this.

    try:
        difference = compare(old, new)
    except BadObject as error:
        if error.store is not old.store:
            raise
        return None
    if returned := difference.first("returned"):
        raise HistoryDiscontinuity(
            f"{name} has {returned}, which a takedown removed or blanked at {old.store.location}. "
            "Remove it from the source with `archiver remove` first."
        )
    return difference


def describe(old: Archive, new_lineage: str, difference: "Difference | None") -> str:
    heading = f"Lineage {new_lineage}, compared with {old.identity.history_lineage} at {old.store.location}:"
    return f"{heading}\n{difference or '  unknown, because the archive there is damaged'}"
