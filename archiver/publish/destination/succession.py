"""What must hold before one lineage takes another's place, for a publisher and for a mirror."""

from collections.abc import Sequence

from archiver.errors import HistoryDiscontinuity, HistoryLineageMismatch
from archiver.format.documents import Removal
from archiver.history.difference.accounting import compare
from archiver.history.difference.report import Difference
from archiver.publish.destination.marker import Marker
from archiver.publish.destination.retention import with_superseded
from archiver.reader.archive import Archive, BadObject


def check_successor(name: str, lineage: str, removals: Sequence[Removal], old: Archive, marker: Marker) -> None:
    """`name` is where the new lineage comes from."""
    used = {
        *marker.retired,
        *(
            a.snapshot.supersedes.history_lineage
            for a in with_superseded(old, past_damage=True)
            if a.snapshot.supersedes
        ),
    }
    if lineage in used:
        raise HistoryLineageMismatch(
            f"{name} has lineage {lineage}, which {old.store.location} has already replaced. A lineage is never used "
            "twice: `archiver restore` gives an old copy a fresh one."
        )
    for number, removal in enumerate(old.removals()):
        if number >= len(removals) or removals[number] != removal:
            raise HistoryDiscontinuity(
                f"{name} lacks the takedown of {removal.removed_at} that {old.store.location} records, and could bring "
                "the removed text back. If it is an older backup, restore it with `archiver restore --removals-from "
                f"{old.store.location}`."
            )


def compare_lineages(name: str, old: Archive, new: Archive) -> Difference | None:
    """Tally the changes, and refuse one that undoes a takedown. None if the old archive is too damaged to tell."""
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


def describe(old: Archive, new_lineage: str, difference: Difference | None) -> str:
    heading = f"Lineage {new_lineage}, compared with {old.identity.history_lineage} at {old.store.location}:"
    return f"{heading}\n{difference or '  unknown, because the archive there is damaged'}"
