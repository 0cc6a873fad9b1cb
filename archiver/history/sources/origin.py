"""The FROM of a lifecycle command."""

import os

from archiver.errors import NotFound
from archiver.history.sources.locate import kind_of, open_source
from archiver.history.sources.source import Source


def open_origin(location: str, corpus_id: str | None, lineage: str | None) -> Source:
    """A backup, a corpus, an archive or an event export, if it has the expected identity."""
    if location != "-" and kind_of(location) == "export" and not os.path.exists(location):
        raise NotFound(f"There is no backup, corpus, archive or event export at {location}. Check the location.")
    return open_source(location, corpus_id, lineage)
