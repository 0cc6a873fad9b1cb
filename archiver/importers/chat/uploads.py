"""Collects the files that a chat message names, while its body is written."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from archiver.importers.drafts import AttachedFile, attachment_mark
from archiver.importers.files import File
from archiver.importers.saved_files import saved_file


@dataclass
class Uploads:
    saved: dict[str, AttachedFile] = field(default_factory=dict)
    """The files that the exporter saved, by the id or address under which the message has each."""
    named: list[AttachedFile] = field(default_factory=list)
    """The files that the body names so far."""

    @property
    def byte_count(self) -> int:
        return sum(len(file.data or b"") for file in self.saved.values())

    def mark(self, name: str, size: int | None = None, key: str = "") -> str:
        """Return the text that stands for a file in the body."""
        saved = self.saved.get(key)
        self.named.append(
            saved._replace(name=name) if saved and saved.data is not None else AttachedFile(name, None, size)
        )
        return attachment_mark(len(self.named) - 1)


def first_saved(export_file: File, folders: Iterable[PurePath], path: str) -> AttachedFile:
    """Read the file at this path in the first of the folders that has one."""
    found = (saved_file(export_file, folder, path, "") for folder in folders)
    return next((saved for saved in found if saved.data is not None), AttachedFile("", None))
