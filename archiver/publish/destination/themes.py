"""A theme is kept at the destination, so that a runner without its folder renders the same site."""

import os
from contextlib import suppress
from itertools import chain
from pathlib import Path

import msgspec

from archiver.errors import IntegrityFailure, InvalidInput
from archiver.format.canonical import DECODING_ERRORS, Document, digest, encode
from archiver.format.documents import MAX_OBJECT_BYTES
from archiver.render.job import SiteSettings
from archiver.render.ownership import SETTINGS_COPY
from archiver.storage.store import STATE, ObjectTooLarge, ReadStore

FOLDER = f"{STATE}themes/"
MAX_THEME_BYTES = 8 * 2**20
MAX_THEME_FILES = 1000

Theme = dict[str, bytes]


class SettingsCopy(Document, frozen=True):
    """A site holds this file if it has settings that cannot be read back from its pages, such as a theme."""

    settings: SiteSettings
    theme: Theme


def read_settings_copy(store: ReadStore) -> SettingsCopy | None:
    with suppress(ObjectTooLarge, *DECODING_ERRORS):
        copy = msgspec.json.decode(store.get(SETTINGS_COPY, MAX_OBJECT_BYTES) or b"", type=SettingsCopy)
        return copy if copy.settings.theme == theme_digest(copy.theme) else None
    return None


def read_theme_folder(folder: str) -> Theme:
    """Reads only the files that a site can use, and no hidden ones, because everything read becomes public."""
    if not os.path.isdir(folder):
        raise InvalidInput(f"The theme {folder} is not a directory.")
    theme: Theme = {}
    size = 0
    for parent, folders, names in chain(*(os.walk(Path(folder, part)) for part in ("static", "templates"))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".") and not name.endswith("~")):
            if not path.resolve().is_relative_to(Path(folder).resolve()) or not path.is_file():
                raise InvalidInput(f"{path} is not a file within the theme, and would become public. Copy it there.")
            size += path.stat().st_size
            if size > MAX_THEME_BYTES or len(theme) == MAX_THEME_FILES:
                raise InvalidInput(
                    f"The theme {folder} has over {MAX_THEME_FILES:,} files or 8 MiB. Is it the right folder?"
                )
            theme[path.relative_to(folder).as_posix()] = path.read_bytes()
    return theme


def theme_digest(theme: Theme) -> str | None:
    return digest(encode(theme)) if theme else None


def theme_key(sha256: str) -> str:
    return f"{FOLDER}{sha256}.json"


def stored_theme(store: ReadStore, sha256: str) -> Theme:
    with suppress(ObjectTooLarge, *DECODING_ERRORS):
        if (data := store.get(theme_key(sha256), MAX_OBJECT_BYTES)) and digest(data) == sha256:
            return msgspec.json.decode(data, type=Theme)
    raise IntegrityFailure(
        f"{store.location}: the remembered theme, {theme_key(sha256)}, is missing or damaged. "
        "Its operator gives it again with --theme DIR, or drops it with --theme ''."
    )
