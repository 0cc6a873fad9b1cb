"""Describes what an import is asked to read, and what fetching has found there."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from archiver.errors import ArchiverError, InvalidInput
from archiver.importers.cursors import Cursor, FileMark
from archiver.importers.drafts import Choices
from archiver.importers.files import Unread
from archiver.importers.settings import Settings

STANDARD_INPUT = "-"
PASSWORD_VARIABLE = "ARCHIVER_IMAP_PASSWORD"


class UnreadableInput(InvalidInput):
    """The fault lies in the messages that were given, so another try with the same ones would fail too."""


class SourceFile(NamedTuple):
    """A file on this machine that belongs to a source, or that was downloaded from it."""

    label: str
    path: str
    now: FileMark | None = None
    """Its present size and digest, without parts. Only the files of a local source have this."""
    earlier: FileMark | None = None
    """What the last run noted, if the file still begins with all the bytes that it had then."""
    status: tuple[int, ...] = ()
    """The value of `status_of` just before its digest was taken."""


@dataclass
class Fetched:
    """The files of one source that a run may have to read."""

    label: str
    files: Sequence[SourceFile | Unread]
    has_news: bool
    is_remote: bool = False
    lists: bytes = b""
    """The digest of a chat export's lists of channels and users."""
    position: Callable[[Set[str]], bytes] = lambda rejected: b""
    """Gives the next value of `Cursor.position`, from the labels of the files in which a record was rejected."""
    cursor_name: str | None = None
    """This is None for a source that has no cursor."""
    cursor: Cursor = field(default_factory=Cursor)
    stored_cursor: bytes | None = None


@dataclass(frozen=True)
class Sources:
    """The places that the operator asks to read, and the options for reading them."""

    paths: Sequence[str]
    """Each is a file, a folder, the URL of a web archive or an IMAP mailbox, or `STANDARD_INPUT`."""
    choices: Choices
    strict: bool = False
    jobs: int = 1
    settings: Settings = field(default_factory=dict)
    """The settings that this run changes. They override the same fields of `choices`, as those of the corpus do."""
    base: str | None = None
    """Cursors know a path by its place relative to this folder, so that the folder may move between runs."""
    password_env: str = PASSWORD_VARIABLE
    reread: bool = False
    """Whether to read also what an earlier run has read."""
    fetched: Sequence[Fetched] | None = None
    """`fetching` sets this."""
    beside: Sequence["Sources"] = ()
    """Further sources with options of their own, but the same settings. They are read in the same pass, so that the
    best copy of a message wins, and so that what one marks as private or deleted is not published from another."""
    on_failure: Callable[[ArchiverError | OSError], None] | None = None
    """This is told of an error in reading these paths before it is raised, so that a caller can try without them."""

    @staticmethod
    def together(all_sources: Sequence["Sources"]) -> "Sources":
        return replace(all_sources[0], beside=all_sources[1:])

    @property
    def has_news(self) -> bool:
        """Whether these paths could add anything. Until the sources are fetched, it could."""
        return self.fetched is None or any(source.has_news for source in self.fetched)
