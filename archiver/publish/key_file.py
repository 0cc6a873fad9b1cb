"""Makes and reads the file that holds a signing key. No error repeats anything that could be the key."""

import os
import secrets
from pathlib import Path

from archiver.errors import InvalidInput, NotFound
from archiver.format import keys
from archiver.format.fields import Malformed
from archiver.format.notes import PRIVATE_PREFIX, SigningKey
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
    key = _decoded(data.decode("utf-8-sig", "replace"), str(path))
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
        # A web server follows links, so neither the file nor a link that leads to it may lie in the destination.
        root = Path(destination.location).resolve()
        if any(place.is_relative_to(root) for place in (path.resolve(), path.parent.resolve())):
            raise _would_be_public(path, destination.location)
    return key


def _decoded(text: str, origin: str) -> SigningKey:
    try:
        return SigningKey.decode(text.strip())
    except Malformed:
        raise InvalidInput(
            f"{origin} does not hold a signing key. Give what `archiver key FILE` wrote into FILE, not the verifier "
            "key that it printed."
        ) from None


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
