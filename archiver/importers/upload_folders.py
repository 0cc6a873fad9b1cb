"""Recognises the files that chat exporters save beside their messages.

They include the uploads to private channels, and an upload may itself be mail. So none is read as a source.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import PureWindowsPath

_USUAL_FOLDER = re.compile(r"/(?:__|user_)uploads/|/uploads/\d++/\w\w?/|\.json_Files/|/attachments/F[A-Z0-9]++-")
_DISCORD_EXPORT = re.compile(r'\W{0,20}"(?:guild|channel)"\s*+:\s*+\{')
_ADDRESS = re.compile(r'"(?:iconUrl|avatarUrl|url)"\s*+:\s*+("(?:[^"\\]|\\.)++")')
# DiscordChatExporter puts digits of a hash of the file's address before its ending.
_SAVED_NAME = re.compile(r"-(?:[0-9a-f]{5}|[0-9a-f]{16})(?:\.[^./]*+)?$", re.IGNORECASE)


class UploadFolders:
    """Knows which files of one folder, zip or tar are uploads, once it has seen the start of each JSON file there.

    DiscordChatExporter saves to any folder that `--media-dir` names. The start of an export shows which, because the
    server's icon and the authors' pictures go there too.
    """

    def __init__(self) -> None:
        self._folders: set[str] = set()
        self._exports: set[str] = set()

    def learn_from(self, path: str, head: bytes) -> None:
        text = head.decode(errors="replace")
        if not _DISCORD_EXPORT.match(text):
            return
        for quoted in _ADDRESS.findall(text):
            with suppress(ValueError):
                if "://" not in (address := json.loads(quoted)):
                    self._exports.add(path)
                    self._folders |= _folders_of(PureWindowsPath(address), os.path.dirname(path))

    def holds(self, path: str, tree_label: str) -> bool:
        if _USUAL_FOLDER.search(f"{tree_label}/{path}") or os.path.dirname(path) in self._folders:
            return True
        # The name gives away a file beside the exports, and one whose own export the operator has taken out.
        return bool(self._exports) and not path.endswith(".json") and bool(_SAVED_NAME.search(path))


def _folders_of(saved: PureWindowsPath, beside: str) -> set[str]:
    """Return where a saved file may lie, other than among the exports. An absolute path is another machine's."""
    name = saved.parent.name
    ways = [saved.parent.as_posix()] if not saved.root else [name, f"../{name}"] * bool(name)
    return {os.path.normpath(os.path.join(beside, way)) for way in ways} - {os.path.normpath(beside)}
