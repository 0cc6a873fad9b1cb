"""Stores bytes under keys in a directory or an S3 bucket, and reads them from those or from a web server."""

import re
from pathlib import Path

from archiver.errors import InvalidInput
from archiver.storage.directory import DirectoryStore
from archiver.storage.store import ReadStore, Store


def is_http(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def open_store(location: str, single_writer: bool = False) -> Store:
    """Opens a directory or `s3://bucket/prefix`, without creating or reading anything there."""
    if location.lower().startswith("s3://"):
        from archiver.storage.s3 import S3Store

        return S3Store(location, single_writer)
    if not location or re.match(r"(?i)(?:s3|https?):|[a-z][a-z0-9+.-]+://", location):
        raise InvalidInput(f"Cannot use {location!r} here. Give a directory or s3://bucket/prefix.")
    if Path(location).is_file():
        raise InvalidInput(f"{location} is a file. Give a directory or s3://bucket/prefix.")
    return DirectoryStore(Path(location))


def open_read_store(location: str) -> ReadStore:
    """Works like `open_store`, and also takes an http(s) URL."""
    if is_http(location):
        from archiver.storage.http import HttpStore

        return HttpStore(location)
    return open_store(location)
