"""Chooses the Content-Type and Cache-Control that each key is served with."""

import mimetypes
import posixpath
import re

from archiver.format import keys
from archiver.storage.store import STATE

DIGEST_NAMED = re.compile(
    r"search/[0-9a-f]{32}/(?:(?:words|pairs|threads|pages|places|terms)-[0-9]+|days)\.bin"
    r"|lookup/[0-9a-f]{32}/[0-9]+\.bin"
    r"|theme/archiver-[0-9a-f]{16}/.+"
)
"""Matches the site files that never change, because their folder is named by a digest of all their inputs."""

_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".gif": "image/gif",
    ".jpg": "image/jpeg",
    ".note": "text/plain; charset=utf-8",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".webp": "image/webp",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".jsonl": "application/jsonl",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".v4": "application/octet-stream",
    ".bin": "application/octet-stream",
    ".xml": "application/xml",
    ".atom": "application/atom+xml",
    ".zst": "application/zstd",
}


def content_type(key: str) -> str:
    return _TYPES.get(posixpath.splitext(key)[1]) or mimetypes.guess_type(key)[0] or "application/octet-stream"


def is_download(key: str) -> bool:
    """An attachment of an unknown type may be HTML. A browser that is told to save it never guesses its type."""
    return key.startswith(keys.ATTACHMENTS) and key.endswith(".bin")


def cache_control(key: str) -> str:
    if key.startswith((keys.signature.prefix, keys.SUCCESSORS)):  # A mirror adds cosignatures to a note.
        return "no-cache"
    if keys.find_kind(key) or DIGEST_NAMED.fullmatch(key):
        return "public, max-age=31536000, immutable, no-transform"
    if key == keys.HEAD or key.startswith(STATE):
        return "no-cache"
    if key.endswith(".html"):  # Some hosts rewrite a page unless told not to, and then it cannot be verified.
        return "public, max-age=60, no-transform"
    return "public, max-age=60"
