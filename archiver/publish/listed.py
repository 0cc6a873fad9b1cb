"""Finds the messages that `removals` lists, but that show no sign of a takedown or a correction."""

from collections.abc import Iterable
from typing import assert_never

from archiver.format.events import MessageCreated, RelationshipAsserted, RelationshipRetracted
from archiver.format.segment import Record
from archiver.history.difference.blanking import ids_mentioned, shows_edit
from archiver.importers.ids import conversation_begun_by
from archiver.runtime.progress import Progress


class UneditedMessages:
    def __init__(self, listed: set[str]) -> None:
        self.listed = listed
        self._suspects: dict[str, tuple[int, set[str]]] = {}
        """The sequence of each listed message that shows no edit itself, and the ids that it mentions."""
        self._sources: dict[str, str] = {}
        """The source message of each relationship that starts at a suspect."""
        self._maybe_fresh = listed | set(map(conversation_begun_by, listed))

    def see(self, records: Iterable[Record]) -> None:
        """The records must come in sequence order. Those for which `rules.concerns` is false may be left out."""
        for record in records if self.listed else ():
            match event := record.event:
                case MessageCreated(data=message):
                    if message.message_id in self.listed and shows_edit(record):
                        self._maybe_fresh.add(message.conversation_id)
                    elif (name := message.message_id) in self.listed:
                        others = ids_mentioned(record) - {name, conversation_begun_by(name)}
                        self._suspects[name] = event.sequence, others
                    continue
                case RelationshipAsserted(data=link):
                    if link.source_message_id in self._suspects:
                        self._sources[link.relationship_id] = link.source_message_id
                case RelationshipRetracted():
                    pass
                case _:
                    assert_never(event)
            # A takedown that blanks only a relationship, or its retraction, lists its source message.
            if event.data.relationship_id in self._sources and shows_edit(record):
                self._suspects.pop(self._sources[event.data.relationship_id], None)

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
