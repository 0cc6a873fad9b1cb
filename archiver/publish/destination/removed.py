"""Keeps a removed message from being appended again.

`removals` does not say whether a message was removed or only blanked, and a blanked one may arrive in a later part of
its lineage. So a destination notes the ids that it saw go. They are public in `removals` already.
"""

from collections.abc import Mapping

from archiver.errors import HistoryDiscontinuity
from archiver.publish.destination.transfer import existing
from archiver.storage.store import STATE, ReadStore, Store

KEY = f"{STATE}removed.txt"


def note_removed(store: Store, message_ids: set[str]) -> None:
    if message_ids:
        store.put([(KEY, "".join(f"{name}\n" for name in sorted(_noted(store) | message_ids)).encode())])


def refuse_removed(store: ReadStore, appended: Mapping[str, str]) -> None:
    """`appended` maps each new message that `removals` lists to its place in the source."""
    removed = _noted(store) if appended else set()
    for message_id, place in appended.items():
        if message_id in removed:
            raise came_back(place, message_id)


def came_back(place: str, message_id: str) -> HistoryDiscontinuity:
    return HistoryDiscontinuity(
        f"{place}: message {message_id} was taken down, as `removals` records, and cannot be added again. "
        "Its source has to leave it out."
    )


def _noted(store: ReadStore) -> set[str]:
    return set((existing(store, KEY) or b"").decode(errors="replace").split())
