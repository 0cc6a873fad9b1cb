"""The inputs and outputs of building a site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from archiver.format.canonical import Document
from archiver.format.fields import Digest
from archiver.reader.archive import Archive
from archiver.reader.index.segments import LocalSegments
from archiver.reader.index.tables import Index
from archiver.render.earlier import EarlierSite
from archiver.runtime.progress import SILENT, Progress
from archiver.runtime.workers import Cluster, Workers


class SiteSettings(Document, frozen=True, kw_only=True):
    """The operator's choices, which the destination remembers between runs."""

    title: str | None = None
    base_url: str | None = None
    """An http(s) URL that ends in `/`."""
    theme: Digest | None = None
    """The digest of the theme's files."""
    introduction: str | None = None
    """Markdown for the home page."""
    contact: str | None = None
    """Markdown that says how to ask for a removal."""
    channel_descriptions: dict[str, str] = msgspec.field(default_factory=dict)
    """Markdown by the name of a channel."""
    posting_addresses: dict[str, str] = msgspec.field(default_factory=dict)
    """The address that replies go to, by the name of a list. The one under the empty name serves all other lists."""
    author_pages: bool = True
    old_url_pages: bool = False
    old_url_folders: tuple[str, ...] = ()

    @property
    def needs_copy(self) -> bool:
        """Whether the site must hold a copy of its settings. The title and base URL can be read back from its feed."""
        return self != SiteSettings(title=self.title, base_url=self.base_url)


@dataclass(frozen=True)
class SiteJob:
    archive: Archive
    index: Index
    """The index of the archive's snapshot. It may have been rebuilt since the site was last written."""
    segments: LocalSegments
    settings: SiteSettings
    theme: Mapping[str, bytes] = field(default_factory=dict)
    """The files of `--theme DIR`, by their paths within it."""
    since: int | None = None
    """The position of the destination's complete site, or None unless it has this lineage, settings and version."""
    unfinished: tuple[int, ...] = ()
    """Each later position for which an interrupted run may have written a part of the site."""
    earlier: EarlierSite | None = None
    """In a full build, the site that the destination has, if its unchanged pages and runs may be kept."""
    jobs: int = 1
    cluster: Cluster | None = None
    progress: Progress = SILENT

    @property
    def workers(self) -> Workers:
        return self.segments.workers


class SiteFile(NamedTuple):
    path: str
    data: bytes


class Kept(NamedTuple):
    """Files that the site needs, and that the destination has already."""

    paths: Sequence[str]


class Obsolete(NamedTuple):
    """A file, or with a final `/` a folder, that an earlier position needed and this one does not."""

    path: str
