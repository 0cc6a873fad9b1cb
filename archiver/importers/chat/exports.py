"""What the chat formats share: each reads many files that belong to one export."""

from collections.abc import Callable
from typing import Generic, TypeVar

from archiver.importers.drafts import Choices
from archiver.importers.source_format import SourceFormat

Export = TypeVar("Export")


class ChatFormat(SourceFormat, Generic[Export]):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._last: tuple[object, Export] | None = None

    def export_at(self, place: object, read: Callable[[], Export]) -> Export:
        """Calls `read` for an export's lists, unless the previous file came from the same place."""
        if not self._last or self._last[0] != place:
            self._last = place, read()
        return self._last[1]
