"""Lists an export's folders, where they alone tell which workspaces or streams it has."""

from collections import defaultdict
from pathlib import Path, PurePath

from archiver.importers.files import File, Unread, files_under


class Folders:
    """An archive has to be read through to be listed, so this keeps what it found."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._children: defaultdict[tuple[str, PurePath], set[str]] = defaultdict(set)

    def within(self, parent: PurePath, file: File, given: str) -> list[str]:
        """Names the folders in `parent`, which lies in the tree of `file`: on disk, or in an archive under `given`."""
        if not file.tree_label:
            return sorted(path.name for path in Path(parent).glob("*/"))
        if given not in self._read:
            self._read.add(given)
            for found in files_under(given):
                if not isinstance(found, Unread) and (other := found[0]).tree_label:
                    for folder in other.path.parents[:-1]:
                        self._children[other.tree_label, folder.parent].add(folder.name)
        return sorted(self._children[file.tree_label, parent])
