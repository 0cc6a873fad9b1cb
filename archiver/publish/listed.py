"""Finds the messages that `removals` lists, but that show no sign of a takedown or a correction."""

from collections.abc import Container, Iterable

from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.format.segment import Record
from archiver.history.difference.blanking import ids_mentioned, shows_edit
from archiver.importers.ids import conversation_begun_by
from archiver.runtime.progress import Progress


def concerns(record: Record, listed: Container[str]) -> bool:
    """Says whether `UneditedMessages` needs to see this record."""
    event = record.event
    if isinstance(event, MessageCreated):
        return event.data.message_id in listed
    return event.data.source_message_id in listed if isinstance(event, RelationshipAsserted) else True


class UneditedMessages:
    def __init__(self, listed: set[str]) -> None:
        self.listed = listed
        self._suspects: dict[str, tuple[int, set[str]]] = {}
        """The sequence of each listed message that shows no edit itself, and the ids that it mentions."""
        self._sources: dict[str, str] = {}
        self._maybe_fresh = listed | set(map(conversation_begun_by, listed))

    def see(self, records: Iterable[Record]) -> None:
        """The records must come in sequence order."""
        for record in records if self.listed else ():
            event = record.event
            if not isinstance(event, MessageCreated):
                # A takedown that blanks only a relationship, or its retraction, lists its source message.
                if isinstance(event, RelationshipAsserted) and event.data.source_message_id in self._suspects:
                    self._sources[event.data.relationship_id] = event.data.source_message_id
                if event.data.relationship_id in self._sources and shows_edit(record):
                    self._suspects.pop(self._sources[event.data.relationship_id], None)
            elif (message_id := event.data.message_id) in self.listed:
                if shows_edit(record):
                    self._maybe_fresh.add(event.data.conversation_id)
                else:
                    mentioned = ids_mentioned(record) - {message_id, conversation_begun_by(message_id)}
                    self._suspects[message_id] = event.sequence, mentioned

    def found(self) -> dict[str, int]:
        """Maps ids to sequences. A message is excused if it mentions an id that a takedown may have replaced."""
        return {name: at for name, (at, mentioned) in self._suspects.items() if self._maybe_fresh.isdisjoint(mentioned)}

    def warn(self, location: str, progress: Progress) -> None:
        """In a published archive this proves no fault, because an honest takedown may drop a metadata key unmarked."""
        for message_id, sequence in self.found().items():
            progress.note(
                f"{location}, sequence {sequence}: `removals` lists message {message_id}, but it is still there and "
                "shows no edit. Ask the operator, or compare with an earlier copy by `archiver verify --against`."
            )
