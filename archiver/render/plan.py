"""What a kind of page declares, and the tasks that it plans. The kinds themselves are in pages/."""

import sqlite3
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from archiver.reader.archive import Archive
from archiver.reader.index.messages import MessageReader
from archiver.render.earlier import EVERYTHING, Comparison, Dependencies, EarlierSite, Row
from archiver.render.job import SiteSettings
from archiver.render.lineage import first_snapshot
from archiver.render.tables import RETITLED
from archiver.runtime.progress import Progress

Variables = Mapping[str, Any]


@dataclass(frozen=True)
class SiteUpdate:
    """The inputs from which a kind of page plans its tasks."""

    database: sqlite3.Connection
    """The index, up to date and read-only."""
    archive: Archive
    settings: SiteSettings
    since: int
    """The published pages show the events up to this sequence."""
    is_full_build: bool
    """Whether every file is to be written. `since` is then 0."""
    progress: Progress
    earlier: EarlierSite | None = None
    """In a full build, the site that the destination has, if pages that show the same facts there may be kept."""

    @cached_property
    def first_snapshot(self) -> Archive | None:
        """The snapshot with which this lineage replaced another, if it did and that snapshot can be found."""
        return first_snapshot(self.archive)

    def stale_pages(self, dependencies: Dependencies, **values: object) -> Container[Row]:
        """Return the keys of the pages that the earlier site may not have as they are now. Without one, that is all."""
        return self._comparison.stale_pages(dependencies, **values) if self._comparison else EVERYTHING

    @cached_property
    def _comparison(self) -> Comparison | None:
        return self.earlier and Comparison(self.earlier, self.database)

    def changed_channels(self) -> sqlite3.Cursor:
        """Return the number, name and label of each channel that has a new message or a retitled conversation."""
        changed = (
            "SELECT channel FROM site_message_channels WHERE sequence > :since"
            f" UNION SELECT channel FROM site_memberships WHERE conversation IN {RETITLED}"
        )
        return self.database.execute(
            f"SELECT number, name, label FROM site_channels WHERE number IN ({changed})", {"since": self.since}
        )


class PageContext(NamedTuple):
    """The inputs for rendering a task. They do not say which events are new, so a page cannot depend on that."""

    database: sqlite3.Connection
    messages: MessageReader
    settings: SiteSettings


class Together(NamedTuple):
    """A way of reading a page that is quicker for many at once. `read_all` gets the keys of a batch's pages."""

    read_all: Callable[[list[Any], PageContext], list[Variables]]
    key: Any


class PageTask(NamedTuple):
    """One file to render. A task may be sent to another process, so everything in it must be picklable."""

    path: str
    template: str
    read: Callable[[PageContext], Variables] | Together | None = None
    """Reads the template's variables from the index and the segments."""
    known: Variables = {}  # noqa: RUF012
    """Further variables, which planning already knows."""
    segments: Collection[int] = ()
    """The ordinals of the segments from which `read` takes messages."""
    size: int = 2**16
    """An estimate of the file's size in bytes, by which tasks are batched."""
    trailer: str = ""
    """Text that follows the template's output, whatever the theme."""
    is_unchanged: bool = False
    """Whether the earlier site has these very bytes, so that the file need only be rendered if it is missing."""


class PageKind(NamedTuple):
    plan: Callable[[SiteUpdate], Iterable[PageTask]]
    """Yields one task for each file whose bytes the new events may change."""
    samples: Callable[[bool], Iterable[tuple[str, Variables]]]
    """Yields templates with variables to test a theme on. The argument says whether optional values are present."""
    fixed_paths: tuple[str, ...] = ()
    """The files that every site needs. A first publish refuses to start if someone else's file is at one of them."""
    folders: tuple[str, ...] = ()
    """The top-level folders that it writes to. A full build deletes our obsolete files in them."""
    needs_base_url: bool = False
