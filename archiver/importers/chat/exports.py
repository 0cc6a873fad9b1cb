"""What the chat formats share: each reads many files that belong to one export."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Generic, TypeVar

from archiver.importers.drafts import Choices
from archiver.importers.files import File, Unread, files_under
from archiver.importers.source_format import SourceFormat

Export = TypeVar("Export")


class ChatFormat(SourceFormat, Generic[Export]):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._last: tuple[object, Export] | None = None
        self._listed: set[str] = set()
        self._children: defaultdict[tuple[str, PurePath], set[str]] = defaultdict(set)

    def export_at(self, place: object, read: Callable[[], Export]) -> Export:
        """Calls `read` for an export's lists, unless the previous file came from the same place."""
        if not self._last or self._last[0] != place:
            self._last = place, read()
        return self._last[1]

    def folders_in(self, parent: PurePath, file: File, given: str) -> list[str]:
        """Names the folders in `parent`, which lies in the tree of `file`: on disk, or in an archive under `given`."""
        if not file.tree_label:
            return sorted(path.name for path in Path(parent).glob("*/"))
        # An archive has to be read through to be listed, so that is done only once.
        if given not in self._listed:
            self._listed.add(given)
            for found in files_under(given):
                if not isinstance(found, Unread) and (other := found[0]).tree_label:
                    for folder in other.path.parents[:-1]:
                        self._children[other.tree_label, folder.parent].add(folder.name)
        return sorted(self._children[file.tree_label, parent])
