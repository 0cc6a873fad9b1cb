"""Finds the uploads that a tool saved in a Slack export. Slack's own exports have only their addresses.

slackdump and slack-advanced-exporter write `__uploads/ID/NAME`. slackdump's other layout is
`CHANNEL/attachments/ID-NAME`. The tools change a name that does not suit a file system, so only the id counts.
"""

import re
from functools import cached_property
from pathlib import PurePath

from archiver.importers.drafts import AttachedFile
from archiver.importers.files import File
from archiver.importers.saved_files import saved_file


class SavedUploads:
    """The uploads of one channel."""

    def __init__(self, day_file: File, top: PurePath) -> None:
        self._day_file = day_file
        self._shared = dict.fromkeys(folder / "__uploads" for folder in (day_file.path.parent.parent, top))
        self._own = day_file.path.parent / "attachments"

    def find(self, file_id: str) -> AttachedFile | None:
        if not re.fullmatch(r"\w+", file_id):
            return None
        for folder in self._shared:
            if names := [name for name in self._day_file.tree.names_in(folder / file_id) if name != ".DS_Store"]:
                return saved_file(self._day_file, folder, f"{file_id}/{min(names)}", "")
        name = self._own_names.get(file_id)
        return saved_file(self._day_file, self._own, name, "") if name else None

    @cached_property
    def _own_names(self) -> dict[str, str]:
        return {name.partition("-")[0]: name for name in sorted(self._day_file.tree.names_in(self._own))}
