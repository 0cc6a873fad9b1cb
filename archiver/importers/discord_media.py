"""Recognises the files that DiscordChatExporter saved, in whatever folder its `--media-dir` named.

They include the uploads to private channels, and an upload may itself be mail. So none is read as a source. The start
of an export shows the folder, because the server's icon and the authors' pictures are saved there too.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PureWindowsPath

_EXPORT = re.compile(r'\W{0,20}"(?:guild|channel)"\s*+:\s*+\{')
_ADDRESS = re.compile(r'"(?:iconUrl|avatarUrl|url)"\s*+:\s*+("(?:[^"\\]|\\.)++")')
# The exporter puts digits of a hash of the file's address before its ending.
_SAVED_NAME = re.compile(r"-(?:[0-9a-f]{5}|[0-9a-f]{16})(?:\.[^./]*+)?$", re.IGNORECASE)


class DiscordMedia:
    """Contains the paths of the saved files within one folder, zip or tar."""

    def __init__(self, documents: Iterable[tuple[str, bytes]]) -> None:
        """`documents` has the path and the first bytes of each JSON file there."""
        self._folders: set[str] = set()
        self._has_media = False
        for path, head in documents:
            for saved in _saved_paths(head.decode(errors="replace")):
                self._has_media = True
                self._folders |= _folders_of(PureWindowsPath(saved), os.path.dirname(path))

    def __contains__(self, path: str) -> bool:
        # The name gives away a file that lies among the exports, or whose own export the operator has taken out.
        is_named_so = self._has_media and not path.endswith(".json") and bool(_SAVED_NAME.search(path))
        return is_named_so or os.path.dirname(path) in self._folders


def _saved_paths(head: str) -> Iterable[str]:
    for quoted in _ADDRESS.findall(head) if _EXPORT.match(head) else ():
        with suppress(ValueError):
            if "://" not in (address := json.loads(quoted)):
                yield address


def _folders_of(saved: PureWindowsPath, beside: str) -> set[str]:
    """Return where a saved file may lie, other than among the exports. An absolute path is another machine's."""
    name = saved.parent.name
    ways = [name, f"../{name}"] * bool(name) if saved.root else [saved.parent.as_posix()]
    return {os.path.normpath(os.path.join(beside, way)) for way in ways} - {os.path.normpath(beside)}
