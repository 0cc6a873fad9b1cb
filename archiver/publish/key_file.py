"""Makes and reads the file that holds a signing key. No error repeats anything that could be the key."""

import codecs
import os
import secrets
from contextlib import suppress
from pathlib import Path

from archiver.errors import InvalidInput, NotFound
from archiver.format import keys
from archiver.format.fields import Malformed
from archiver.format.notes import PRIVATE_PREFIX, SigningKey, check_verifier_key
from archiver.runtime.files import sync
from archiver.runtime.progress import Progress
from archiver.storage.store import ReadStore

DEFAULT_NAME = "archiver"
_MAX_BYTES = 4096


def make_key(path: Path, name: str) -> SigningKey:
    """Writes a new key that only its owner can read. It never replaces a file."""
    _refuse_key_as_name(str(path))
    for folder in (*path.absolute().parents, *path.resolve().parents):
        if os.path.isfile(folder / keys.HEAD):
            raise _would_be_public(path, str(folder))
    try:
        key = SigningKey(name, secrets.token_bytes(32))
    except Malformed as error:
        raise InvalidInput(f"Cannot use that --name: {error}. An example is example.org/lists.") from None
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0) as file:
        try:
            file.write(f"{key.encode()}\n".encode())
            os.fsync(file.fileno())
        except BaseException:
            path.unlink()
            raise
    sync(path.parent)
    return key


def read_key(path: Path, progress: Progress) -> SigningKey:
    _refuse_key_as_name(str(path))
    try:
        with path.open("rb") as file:
            data, mode = file.read(_MAX_BYTES), os.fstat(file.fileno()).st_mode
    except IsADirectoryError:
        raise InvalidInput(f"{path} is a folder. Name the key's file, such as {path / 'archiver.key'}.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound(f"There is no key file at {path}. `archiver key FILE` makes one.") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Windows PowerShell saves text so.
    key = _decoded(data.decode("utf-16" if is_utf16 else "utf-8", "replace"), str(path))
    if mode & 0o044:
        progress.note(f"Other users can read the key file {path}. `chmod 600` makes it private.")
    return key


def key_for(destination: ReadStore, path: Path | None, variable: str, progress: Progress) -> SigningKey | None:
    """Returns the key to sign with at a destination: from the file, or else from the environment variable."""
    if not path:
        text = os.environ.get(variable, "")
        return _decoded(text, variable) if text.strip() else None
    key = read_key(path, progress)
    if destination.disk:
        _refuse_served(path, destination.location)
    return key


def _refuse_served(path: Path, destination: str) -> None:
    """A web server follows links. Only the destination's top is searched for them, because a site has many files."""
    root, file = Path(destination).resolve(), path.resolve()
    if any(place.resolve().is_relative_to(root) for place in (path, path.parent)):
        raise _would_be_public(path, destination)
    for entry in root.iterdir() if root.is_dir() else ():
        with suppress(OSError):  # A link may dangle, and another run may have deleted the entry.
            if entry.samefile(file) or (entry.is_symlink() and any(map(entry.samefile, file.parents))):
                raise InvalidInput(
                    f"{Path(destination, entry.name)} is a link by which anyone could fetch the key file {path}. "
                    "Remove the link, or keep the key elsewhere. If it has been served already, change to a new key."
                )


def _decoded(text: str, origin: str) -> SigningKey:
    """No key holds white space, so a key that was wrapped, or pasted with its quotes, has only one reading."""
    spelled = "".join(text.removeprefix("\ufeff").split()).strip("\"'")
    with suppress(Malformed):
        return SigningKey.decode(spelled)
    raise InvalidInput(
        f"{origin} does not hold a signing key: {_held_instead(text.strip(), spelled)}. Give the line that "
        "`archiver key FILE` wrote into FILE."
    )


def _held_instead(text: str, spelled: str) -> str:
    if not spelled:
        return "it is empty"
    if PRIVATE_PREFIX in spelled:
        return "the key in it is cut short, altered or mixed with other text"
    with suppress(Malformed):
        check_verifier_key(spelled)
        return "it holds a verifier key, which is public and cannot sign"
    return "it holds a file's name, and not that file's contents" if os.path.isfile(text) else "it holds other text"


def _refuse_key_as_name(name: str) -> None:
    if PRIVATE_PREFIX in name:
        raise InvalidInput(
            "A key was given in place of its file's name. Give the file, or put the key in ARCHIVER_KEY."
        )


def _would_be_public(path: Path, destination: str) -> InvalidInput:
    return InvalidInput(
        f"The key file {path} lies inside {destination}, where anyone could fetch it. Keep it elsewhere. If it has "
        "been served already, change to a new key."
    )
