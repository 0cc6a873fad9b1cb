"""What the chat formats share: each reads many files that belong to one export."""

from collections.abc import Callable
from typing import Generic, TypeVar

from archiver.importers.drafts import Choices
from archiver.importers.privacy import redact
from archiver.importers.source_format import SourceFormat

Export = TypeVar("Export")

_MAX_DESCRIPTION = 4096
"""Discord allows the longest: this many characters, for a forum."""


class ChatFormat(SourceFormat, Generic[Export]):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._last: tuple[object, Export] | None = None

    def export_at(self, place: object, read: Callable[[], Export]) -> Export:
        """Calls `read` for an export's lists, unless the previous file came from the same place."""
        if not self._last or self._last[0] != place:
            self._last = place, read()
        return self._last[1]

    def describe(self, channel_id: str, markdown: str) -> None:
        public, _ = redact(markdown.encode(errors="replace").decode(), keep_addresses=self.choices.keep_addresses)
        self.channel_descriptions[channel_id] = public[:_MAX_DESCRIPTION]

    def wants_files(self, *channel_names: str) -> bool:
        """Whether the saved files of a channel with these names need to be read."""
        return self.choices.attachments and (not self.choices.only or bool(self.choices.selects(*channel_names)))
