"""Writes a user's output files and folders atomically, so that each appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from archiver.errors import InvalidInput, Unavailable


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".archiver-{secrets.token_hex(6)}.unfinished")


def sync(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file, which replaces `path` if the block raises no exception."""
    target = path.resolve()
    temporary = _temporary_beside(target)
    try:
        with temporary.open("xb") as file:
            yield file
        sync(temporary)
        temporary.replace(target)
        sync(target.parent)
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}. Mend that and run again.") from error
    finally:
        if os.path.exists(temporary):
            temporary.unlink()


def write_whole(path: Path, data: bytes) -> None:
    with whole_file(path) as file:
        file.write(data)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Make a temporary folder, which becomes `path` if the block succeeds. `path` must be absent or empty."""
    target = path.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InvalidInput(f"{path} exists and is not an empty directory. Name a new one.")
    # A folder that exists may be a mount point or someone's working directory, so it is filled instead of replaced.
    in_place = target.exists()
    temporary = _temporary_beside(target / "_" if in_place else target)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        files = sorted(temporary.iterdir())
        for file in (*files, temporary):
            sync(file)
        for source, destination in (
            [(file, target / file.name) for file in files] if in_place else [(temporary, target)]
        ):
            source.rename(destination)
        sync(target if in_place else target.parent)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
