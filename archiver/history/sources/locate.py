"""Works out what kind of source a location names, and opens it."""

import os
from typing import Literal, cast

from archiver.errors import InvalidInput, NotFound
from archiver.format.documents import expect_identity
from archiver.history.sources.source import Source, WholeSource
from archiver.storage import is_http

SourceKind = Literal["export", "corpus", "archive", "service"]

_SQLITE = b"SQLite format 3\0"


def kind_of(location: str, url: SourceKind = "archive") -> SourceKind:
    """`url` is the kind of source that an http(s) URL names for the calling command."""
    if is_http(location):
        return url
    if location.lower().startswith("s3://") or os.path.isdir(location):
        return "archive"
    if os.path.isfile(location):
        with open(location, "rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                return "corpus"
    return "export"


def open_source(
    location: str, corpus_id: str | None = None, lineage: str | None = None, url: SourceKind = "archive"
) -> Source:
    """Open the source at `location`, if it has the expected identity."""
    kind = kind_of(location, url)
    source: Source
    if kind == "export":
        from archiver.history.sources.export_file import ExportFile

        return ExportFile(location, corpus_id, lineage)
    if kind == "archive":
        from archiver.history.sources.archive import ArchiveSource
        from archiver.reader.archive import open_archive

        return ArchiveSource(open_archive(location, corpus_id, lineage))
    if kind == "corpus":
        from archiver.history.sources.corpus_file import CorpusFile

        source = CorpusFile(location)
    else:
        from archiver.history.sources.feed import ServiceFeed

        source = ServiceFeed(location)
    try:
        expect_identity(source.name, source.header, corpus_id, lineage)
    except BaseException:
        source.close()
        raise
    return source


def open_origin(location: str, corpus_id: str | None, lineage: str | None) -> Source:
    """Open the backup, corpus, archive or event export that a command copies from, if it has the expected identity."""
    if location != "-" and kind_of(location) == "export" and not os.path.exists(location):
        raise NotFound(f"There is no backup, corpus, archive or event export at {location}. Check the location.")
    return open_source(location, corpus_id, lineage)


def open_whole_source(location: str, corpus_id: str | None = None, lineage: str | None = None) -> WholeSource:
    """Open the archive or corpus at `location`, if it has the expected identity."""
    if kind_of(location) == "export":
        if location == "-" or os.path.exists(location):
            raise InvalidInput(f"{location} is neither an archive nor a corpus file. Give one of those.")
        raise NotFound(f"There is no archive or corpus at {location}. Check the location.")
    return cast(WholeSource, open_source(location, corpus_id, lineage))
