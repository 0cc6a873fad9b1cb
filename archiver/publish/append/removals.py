"""Checks a source against its `removals`: a message that they list must be gone, blanked or corrected."""

from collections.abc import Iterable, Iterator, Sequence

from archiver.errors import InvalidInput
from archiver.format.documents import Removal
from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.format.segment import Record
from archiver.history.difference.accounting import ids_in
from archiver.history.difference.blanking import ids_mentioned, shows_edit
from archiver.history.difference.report import Difference
from archiver.history.sources.source import Source, place
from archiver.importers.ids import conversation_begun_by
from archiver.publish.destination.removed import came_back, refuse_removed
from archiver.storage.store import ReadStore


class ListedMessages:
    """Collects the listed messages among the new events as those are read, and checks them afterwards."""

    def __init__(self, source: Source, removals: Sequence[Removal]) -> None:
        self._source = source
        self._listed = ids_in(removals)
        self._places: dict[str, str] = {}
        self._unedited: dict[str, int] = {}
        """The sequence of each listed message that shows no sign of an edit."""

    def watching(self, records: Iterable[Record]) -> Iterable[Record]:
        return self._watch(records) if self._listed else records

    def _watch(self, records: Iterable[Record]) -> Iterator[Record]:
        # A takedown that blanks only a relationship, or its retraction, lists the relationship's source message.
        sources: dict[str, str] = {}
        # A takedown also lists each message that only had an id replaced: its conversation's, or one that it cites.
        mentions: dict[str, set[str]] = {}
        maybe_fresh = self._listed | set(map(conversation_begun_by, self._listed))
        for record in records:
            event = record.event
            if not isinstance(event, MessageCreated):
                if isinstance(event, RelationshipAsserted) and event.data.source_message_id in self._unedited:
                    sources[event.data.relationship_id] = event.data.source_message_id
                if event.data.relationship_id in sources and shows_edit(record):
                    self._unedited.pop(sources[event.data.relationship_id], None)
            elif event.data.message_id in self._listed:
                message_id = event.data.message_id
                self._places[message_id] = place(self._source, record)
                if shows_edit(record):
                    maybe_fresh.add(event.data.conversation_id)
                elif record.line:  # Anyone can write an export's list. In a corpus, only the edit itself adds to it.
                    self._unedited[message_id] = event.sequence
                    mentions[message_id] = ids_mentioned(record) - {message_id, conversation_begun_by(message_id)}
            yield record
        for message_id, mentioned in mentions.items():
            if not maybe_fresh.isdisjoint(mentioned):
                self._unedited.pop(message_id, None)

    def check_appended(self, store: ReadStore) -> None:
        refuse_removed(store, self._places)
        for message_id in self._unedited:
            raise came_back(self._places[message_id], message_id)

    def check_new_lineage(self, difference: Difference | None, compared_up_to: int) -> None:
        """Up to `compared_up_to`, the comparison with the replaced lineage decides, because it knows the old text."""
        still_here = [message_id for message_id, sequence in self._unedited.items() if sequence > compared_up_to]
        if difference and (kept := difference.first("kept")):
            still_here.append(kept.subject["message_id"])
        for message_id in still_here:
            raise InvalidInput(
                f"{self._places[message_id]}: `removals` lists message {message_id}, but it is still here, neither "
                "blanked nor corrected. Leave it out with its relationships, or take it down with `archiver remove`."
            )
