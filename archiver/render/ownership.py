"""Decides which files at a destination are the site's own, and so may be replaced or deleted.

Ownership follows from a file's name and content, so it is known after a crash, a lost cache, a lost `archiver-state/`
or a copy to another host. Each file ends in a comment that says whose it is. A minifier strips comments, so each kind
of file is also recognised by something that a minifier has to keep.
"""

import posixpath
import re
import uuid

from archiver.storage.headers import DIGEST_NAMED

NOT_FOUND_PAGE = "404.html"
OPTIONAL_FILES = (NOT_FOUND_PAGE, "robots.txt", "llms.txt", "_redirects", "_headers")
"""The site works without these, so the operator may have their own."""
SETTINGS_COPY = "theme/archiver-settings.json"

_WORDS = "Written by archiver, and replaced by it."
_STAMPS = {
    **dict.fromkeys((".html", ".xml", ".atom", ".svg"), f"<!-- {_WORDS} -->\n".encode()),
    **dict.fromkeys((".css", ".js"), f"/* {_WORDS} */\n".encode()),
    **dict.fromkeys((".txt", ".conf", ""), f"# {_WORDS}\n".encode()),  # `_headers` has no suffix.
}
_CORPUS_ATTRIBUTE = re.compile(rb"""<html\b[^<>]*\bdata-corpus-id=["']?[0-9a-f-]{36}""")
_MARK_ELEMENT = b"<template data-written-by-archiver></template>\n"
_MARK_ATTRIBUTE = re.compile(rb"<template data-written-by-archiver\b")

_CONVERSATION = r"c/([0-9a-f]{2})/\1[0-9a-f]{6}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-[0-9]+)?\.html"
_AUTHOR = r"authors/[0-9a-f]{32}(?:-[0-9]+)?\.html"
_MONTH = r"[0-9]{4}-[0-9]{2}"
_LIST = rf"channels/(?:index|page-[0-9]+|{_MONTH}|[a-z0-9_-]+/(?:index|{_MONTH}(?:-page-[0-9]+)?))\.html"
_SITEMAP_PART = r"sitemap-top\.xml|(?:c|channels)/sitemap-[0-9]+\.xml"
_CONVERSATION_PAGE = re.compile(_CONVERSATION)
_SUMMARY = re.compile(
    rf"{_LIST}|{_AUTHOR}|(?:index|about)\.html|(?:channels/[a-z0-9_-]+/)?feed\.atom|sitemap\.xml|{_SITEMAP_PART}"
)
_IN_SITEMAP = re.compile(rf"/(?:{_CONVERSATION}|{_LIST}|index\.html|about\.html)\Z")
_IN_SITEMAP_INDEX = re.compile(rf"/(?:{_SITEMAP_PART})\Z")
_LONG_NAME = rb"[A-Za-z]{4,}"
_COMMENT = re.compile(rb"<!--.*?-->|/\*.*?\*/|(?<!\S)// [^\n]*", re.DOTALL)


def stamped(path: str, data: bytes) -> bytes:
    """Return the data with our comment added. A file needs none if its name shows that it is ours."""
    if DIGEST_NAMED.fullmatch(path) or path == SETTINGS_COPY:
        return data
    if path == NOT_FOUND_PAGE or (path.endswith(".html") and not _CORPUS_ATTRIBUTE.search(data)):
        data += _MARK_ELEMENT
    return data + _stamp_of(path)


def _stamp_of(path: str) -> bytes:
    """llms.txt is Markdown, in which `#` would begin a heading."""
    return _STAMPS[".html" if path == "llms.txt" else posixpath.splitext(path)[1]]


def ours_by_name(path: str) -> bool:
    return bool(DIGEST_NAMED.fullmatch(path) or _CONVERSATION_PAGE.fullmatch(path)) or path == SETTINGS_COPY


def may_be_ours(path: str) -> bool:
    return ours_by_name(path) or posixpath.splitext(path)[1] in _STAMPS


def is_summary(path: str) -> bool:
    """Whether a site may have a list, feed or sitemap here. These show messages, but have names that anyone may use."""
    return bool(_SUMMARY.fullmatch(path))


def is_ours(path: str, found: bytes, corpus_id: str, wanted: bytes | None = None) -> bool:
    """`found` is what the file holds, and `wanted` is what the site has at that path now, if anything."""
    if ours_by_name(path):
        return True
    if path == NOT_FOUND_PAGE:  # The operator's own page may be a copy of one of ours, and so have our comment.
        return bool(_MARK_ATTRIBUTE.search(found))
    suffix = posixpath.splitext(path)[1]
    if suffix in _STAMPS and _stamp_of(path).strip() in found:
        return True
    if wanted is None and not is_summary(path):
        return False
    match suffix:
        case ".html":
            return bool(_CORPUS_ATTRIBUTE.search(found) or _MARK_ATTRIBUTE.search(found))
        case ".atom":
            return uuid.uuid5(uuid.UUID(corpus_id), path).urn.encode() in found
        case ".xml":
            ours = _IN_SITEMAP_INDEX if path == "sitemap.xml" else _IN_SITEMAP
            locations = re.findall(r"<loc>([^<]*)</loc>", found.decode(errors="replace"))
            return bool(locations) and all(map(ours.search, locations))
        case ".txt" | ".conf" | "":
            own_words = re.sub(rb"<!--.*" if path == "llms.txt" else rb"#.*", b"", wanted or b"").split()
            return b'"listing_version"' in found or (bool(own_words) and found.split() == own_words)
        case ".css" | ".js":
            # A minifier shortens local names only, and a later version of a file keeps most of the others.
            theirs, own = (set(_tokens(_LONG_NAME, code)) for code in (found, wanted or b""))
            return 2 * len(theirs & own) > len(theirs | own)
    drawings = [(set(_tokens(_LONG_NAME, image)), _tokens(rb"[0-9]+", image)) for image in (found, wanted or b"")]
    return drawings[0] == drawings[1]


def _tokens(pattern: bytes, code: bytes) -> list[bytes]:
    return re.findall(pattern, _COMMENT.sub(b"", code))
