"""The search index and the lookup tables. docs/search.md describes their files.

`archiver show` reads the listing, so importing this package must stay cheap.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archiver.render.job import Obsolete, SiteFile, SiteJob

SEARCH_VERSION = 1
SUGGESTED_CHANNELS = 500
SAMPLE_CONTEXT: dict[str, object] = {"channel_names": ["general"]}


def build(job: SiteJob) -> Iterator[SiteFile | Obsolete]:
    """The runs that `job.since` did not have, and the listing. The catalogue must have caught up."""
    from archiver.search.update import changes

    return changes(job)


def page_context(job: SiteJob) -> dict[str, object]:
    """For search.html and lookup.html. It changes only when a channel is added."""
    # A name with a NUL can be neither typed nor held in an attribute.
    rows = job.index.connection.execute(
        "SELECT name FROM site_channels WHERE length(name) BETWEEN 1 AND 100 AND NOT instr(name, char(0))"
        " ORDER BY number LIMIT ?",
        (SUGGESTED_CHANNELS,),
    )
    return {"channel_names": sorted(name for (name,) in rows)}
