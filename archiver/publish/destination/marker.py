"""The marker: what has been finished at a destination, and what a run that died may have begun."""

from typing import Literal

import msgspec

from archiver.errors import InvalidInput
from archiver.format.canonical import DECODING_ERRORS, Document
from archiver.format.documents import MAX_OBJECT_BYTES, Blob, Snapshot
from archiver.format.fields import Position, Uuid
from archiver.render.job import SiteSettings
from archiver.storage.store import STATE, ObjectTooLarge, ReadStore

KEY = f"{STATE}marker.json"
LIMIT = MAX_OBJECT_BYTES


class WholeSite(Document, frozen=True, kw_only=True):
    snapshot: Snapshot
    settings: SiteSettings
    product_version: str


class FormerHead(Document, frozen=True, kw_only=True):
    history_lineage: Uuid
    snapshot: Blob


class Marker(Document, frozen=True, kw_only=True):
    marker_version: Literal[1]
    revision: int = 0
    """Rises with each write, so that the marker never returns to earlier bytes."""
    settings: SiteSettings = msgspec.field(default_factory=SiteSettings)
    snapshot: Snapshot | None = None
    """The last one for which a run got to its end."""
    fingerprint: str | None = None
    """The source's, at that snapshot."""
    site: WholeSite | None = None
    unfinished: tuple[Position, ...] = ()
    """Positions since `site` for which pages may have been written."""
    former: tuple[FormerHead, ...] = ()
    """Heads whose open segments may still be here, oldest first."""
    retired: tuple[Uuid, ...] = ()
    """Lineages that were here once, and so may not come again."""
    history: Blob | None = None
    """A mirror has every snapshot up to this one."""


def decode_marker(data: bytes, location: str) -> Marker | None:
    """None if it is damaged."""
    try:
        version = msgspec.json.decode(data, type=dict[str, object]).get("marker_version")
        if isinstance(version, int) and version > 1:
            raise InvalidInput(f"{location} was written by a later version of archiver. Upgrade this one.")
        return msgspec.json.decode(data, type=Marker)
    except DECODING_ERRORS:
        return None


def read_marker(store: ReadStore) -> Marker:
    """One that is absent or damaged claims nothing."""
    try:
        data = store.get(KEY, LIMIT) or b""
    except ObjectTooLarge:
        data = b""
    return decode_marker(data, store.location) or Marker(marker_version=1)
