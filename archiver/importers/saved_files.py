"""Reads the attachments that an exporter or a web archive saved beside its messages."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path, PurePath

from archiver.format.attachments import MAX_ATTACHMENT_BYTES
from archiver.importers.drafts import AttachedFile
from archiver.importers.files import DAMAGE, File


def saved_file(beside: File, root: PurePath, path: str | PurePath, name: str, size: int | None = None) -> AttachedFile:
    """Read `root/path` in the tree of `beside`. The result has no data if that file is absent or damaged.

    `path` comes from a message, so nothing outside `root` is ever read, neither through `..` nor through a link.
    """
    for form in ("NFC", "NFD"):
        whole = PurePath(os.path.normpath(root / unicodedata.normalize(form, str(path).replace("\\", "/"))))
        if (found := beside.beside(whole)) and _is_within(found, root):
            with suppress(*DAMAGE), found.opener() as stream:
                data = stream.read(MAX_ATTACHMENT_BYTES + 1)
                return AttachedFile(name, data, stream.seek(0, os.SEEK_END))
    return AttachedFile(name, None, size)


def _is_within(file: File, root: PurePath) -> bool:
    if file.tree_label:
        return file.path.is_relative_to(root)
    return Path(file.path).resolve().is_relative_to(Path(root).resolve())
