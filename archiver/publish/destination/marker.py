"""The marker records what has been finished at a destination, and what a run that died may have begun.

Each change to it is a pure function here. A commit calls `announce` and `begin_site` before it swaps the head, and
`finish_site` and `complete` afterwards.
"""

from contextlib import suppress
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.format.canonical import DECODING_ERRORS, Document
from archiver.format.documents import MAX_OBJECT_BYTES, Blob, Head, Snapshot, head_of
from archiver.format.fields import Position, Uuid
from archiver.format.signatures import Pin
from archiver.render.job import SiteSettings
from archiver.storage.store import STATE, Forbidden, ObjectTooLarge, ReadStore

Item = TypeVar("Item")

KEY = f"{STATE}marker.json"
KEPT_HEADS = 3
"""The open segments of this many heads before the current one are kept, for readers that are still using them."""


class FinishedSite(Document, frozen=True, kw_only=True):
    snapshot: Snapshot
    settings: SiteSettings
    product_version: str


class FormerHead(Document, frozen=True, kw_only=True):
    history_lineage: Uuid
    snapshot: Blob


class Marker(Document, frozen=True, kw_only=True):
    marker_version: Literal[1]
    revision: int = 0
    """This rises with each write, so that the marker never returns to earlier bytes and so to an earlier ETag."""
    settings: SiteSettings = msgspec.field(default_factory=SiteSettings)
    snapshot: Snapshot | None = None
    """The last snapshot whose commit ran to its end."""
    fingerprint: str | None = None
    """The hash of the source's events up to that snapshot. A mirror records here that it has their attachments."""
    site: FinishedSite | None = None
    """The last site that was written completely. None makes the next run render every page."""
    unfinished: tuple[Position, ...] = ()
    """The sequences of the snapshots after `site` for which some pages may have been written."""
    former: tuple[FormerHead, ...] = ()
    """Earlier heads whose open segments may still be stored, oldest first."""
    retired: tuple[Uuid, ...] = ()
    """Lineages that this destination has replaced, and therefore never accepts again."""
    history: Blob | None = None
    """At a mirror, the snapshot up to which it has every earlier snapshot."""
    pin: Pin | None = None
    """The publisher's key, once the archive is signed."""

    @property
    def mentions_site(self) -> bool:
        return bool(self.site or self.unfinished)


EMPTY = Marker(marker_version=1)


def announce(marker: Marker, head: Head | None, snapshot: Snapshot, settings: SiteSettings) -> Marker:
    """Records that `snapshot` is about to take the place of `head`."""
    marker = replace(marker, settings=settings)
    if not head:  # The archive that the marker described has been deleted, if there was one.
        return replace(marker, snapshot=None, former=(), retired=(), history=None, pin=None)
    if head == head_of(snapshot):  # A dead run may have announced that it would replace this head.
        return replace(marker, former=tuple(old for old in marker.former if old.snapshot != head.snapshot))
    if head.history_lineage != snapshot.history_lineage:
        marker = replace(marker, retired=_adding(marker.retired, head.history_lineage))
    replaced = FormerHead(history_lineage=head.history_lineage, snapshot=head.snapshot)
    return replace(marker, former=_adding(marker.former, replaced))


def begin_site(marker: Marker, at: int, extends: bool) -> Marker:
    """Records that pages are about to be written for sequence `at`: only the changed ones, if it `extends` the site."""
    return outdate_site(marker, at) if extends else replace(marker, site=None, unfinished=(at,))


def outdate_site(marker: Marker, at: int) -> Marker:
    """Records that the finished site, if there is one, needs an update at sequence `at`."""
    return replace(marker, unfinished=_adding(marker.unfinished, at)) if marker.site else marker


def finish_site(marker: Marker, site: FinishedSite) -> Marker:
    return replace(marker, site=site, unfinished=())


def complete(
    marker: Marker, snapshot: Snapshot, fingerprint: str | None, history: Blob | None, pin: Pin | None = None
) -> Marker:
    """Records that the commit of `snapshot` ran to its end, and forgets the heads whose objects it has deleted."""
    former = marker.former[-KEPT_HEADS:]
    if purge_is_due(marker, snapshot):
        former = tuple(head for head in former if head.history_lineage == snapshot.history_lineage)
    return replace(marker, snapshot=snapshot, former=former, fingerprint=fingerprint, history=history, pin=pin)


def disown_site(marker: Marker, at: int) -> Marker:
    """Withdraws every claim that work is finished, but remembers whether there is a site."""
    return replace(marker, snapshot=None, site=None, unfinished=(at,) if marker.mentions_site else ())


def purge_is_due(marker: Marker, snapshot: Snapshot) -> bool:
    """A takedown's purge is due until a commit with the same removals has run to its end."""
    return bool(snapshot.removals) and not (marker.snapshot and marker.snapshot.removals == snapshot.removals)


def _adding(items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    return items if item in items else (*items, item)


def refuse_later_version(data: bytes, version_field: str, location: str) -> None:
    """Raises if a head or marker has a later version, so that it is not mistaken for a damaged one and replaced."""
    with suppress(*DECODING_ERRORS):
        version = msgspec.json.decode(data, type=dict[str, object]).get(version_field)
        if isinstance(version, int) and version > 1:
            raise InvalidInput(f"{location} was written by a later version of archiver. Upgrade this one.")


def decode_marker(data: bytes, location: str) -> Marker | None:
    """Returns None if the marker is damaged."""
    refuse_later_version(data, "marker_version", location)
    with suppress(*DECODING_ERRORS):
        return msgspec.json.decode(data, type=Marker)
    return None


def keys_left_behind(store: ReadStore) -> tuple[str, ...]:
    """Returns the signing keys that another host says it has left. That is a hint, which its notes must bear out."""
    with suppress(Forbidden, InvalidInput):
        if pin := read_marker(store).pin:
            return pin.retired_keys
    return ()


def read_marker(store: ReadStore) -> Marker:
    """Returns the empty marker if the stored one is absent or damaged."""
    with suppress(ObjectTooLarge):
        return decode_marker(store.get(KEY, MAX_OBJECT_BYTES) or b"", store.location) or EMPTY
    return EMPTY
