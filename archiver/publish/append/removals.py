"""Checks a source against its `removals`: a message that they list must be gone, blanked or corrected.

Anyone can write an export's list, so exports get every check. In a corpus, only the edit itself adds to the list.
"""

from collections.abc import Iterable, Iterator, Sequence

from archiver.errors import InvalidInput
from archiver.format.documents import Removal
from archiver.format.marks import is_amended
from archiver.format.segment import Record
from archiver.history.difference.accounting import ids_in
from archiver.history.difference.blanking import fields_of, was_only_blanked
from archiver.history.difference.changes import message_id_of
from archiver.history.difference.report import Difference
from archiver.history.sources.source import Source, place
from archiver.publish.destination.removed import came_back, refuse_removed
from archiver.publish.listed import UneditedMessages
from archiver.reader.archive import Archive
from archiver.storage.store import ReadStore


class ListedMessages:
    """Collects the listed messages among the new events as those are read, and checks them afterwards."""

    def __init__(self, source: Source, removals: Sequence[Removal]) -> None:
        self._source = source
        self._unedited = UneditedMessages(ids_in(removals))
        self._places: dict[str, str] = {}
        self._is_export = False

    @property
    def ids(self) -> set[str]:
        return self._unedited.listed

    def see(self, records: Iterable[Record]) -> None:
        """Take in the next of the new records that concern a listed message."""
        for record in records:
            if (message_id := message_id_of(record)) and message_id in self.ids:
                self._places[message_id] = place(self._source, record)
            if record.line:
                self._is_export = True
                self._unedited.see([record])

    def check_appended(self, store: ReadStore) -> None:
        refuse_removed(store, self._places)
        for message_id in self._unedited.found():
            raise came_back(self._places[message_id], message_id)

    def check_new_lineage(self, old: Archive | None, new: Archive, difference: Difference | None) -> None:
        """Check the listed messages. Up to the end of `old`, `difference` decides, because it saw the old text."""
        unedited, compared_up_to = self._unedited.found(), old.snapshot.at if old and difference else 0
        still_here = [message_id for message_id, sequence in unedited.items() if sequence > compared_up_to]
        if difference and (kept := difference.first("kept")):
            still_here.append(kept.subject["message_id"])
        if old and difference and (unedited.keys() & difference.listed or difference.first("reappeared")):
            for message_id, before, after in _both_versions(old, new, difference.listed & self._places.keys()):
                has_moved = self._is_export and before.event.sequence != after.event.sequence
                if has_moved and not is_amended(after) and not was_only_blanked(before, after):
                    raise came_back(self._places[message_id], message_id)
                if message_id in unedited and _only_metadata_differs(before, after):
                    still_here.append(message_id)
        for message_id in still_here:
            raise InvalidInput(
                f"{self._places[message_id]}: `removals` lists message {message_id}, but it is still here, neither "
                "blanked nor corrected. Leave it out with its relationships, or take it down with `archiver remove`."
            )


def _both_versions(old: Archive, new: Archive, wanted: set[str]) -> Iterator[tuple[str, Record, Record]]:
    earlier = {name: record for record in old.records() if (name := message_id_of(record)) in wanted}
    for record in new.records():
        if (name := message_id_of(record)) and name in earlier:
            yield name, earlier[name], record


def _only_metadata_differs(before: Record, after: Record) -> bool:
    differing = fields_of(before).items() ^ fields_of(after).items()
    return bool(differing) and all(name.startswith("metadata.") for name, _ in differing)
