"""Works out what a missing or damaged `head.json` said, so that identity and history still bind."""

from contextlib import suppress

import msgspec

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import DECODING_ERRORS, decode
from archiver.format.documents import Head, Snapshot, head_of
from archiver.format.fields import Malformed
from archiver.publish.destination.marker import Marker
from archiver.publish.destination.retention import stored_snapshots
from archiver.reader.archive import Archive, BadObject
from archiver.storage.store import Store


def true_head(store: Store, data: bytes | None, marker: Marker, insist: bool) -> tuple[Head | None, Snapshot | None]:
    """The head that holds, given the stored bytes; and its snapshot, if that head has to be put back.

    Without `insist`, a destination whose whole archive was deleted counts as empty.
    """
    if data is None:
        snapshot = _last_commit(store, marker)
        if snapshot and (insist or _was_published(store, marker)):
            return head_of(snapshot), snapshot
        return None, None
    try:
        head = decode(data, Head)
    except Malformed as error:
        _refuse_later_version(store, data)
        if snapshot := _last_commit(store, marker):
            return head_of(snapshot), snapshot
        if insist:
            return None, None
        raise BadObject.at(store, keys.HEAD, f"{error}, and no snapshot is left to put it back from") from None
    if not marker.snapshot or head != head_of(marker.snapshot):
        try:
            Archive.under(store, head)
        except BadObject:
            # The head may be sound and its snapshot lost. Going back to an earlier one would withdraw events.
            snapshot = _last_commit(store, marker)
            if snapshot and (head_of(snapshot).snapshot == head.snapshot or _ends_alike(snapshot, head)):
                return head_of(snapshot), snapshot
    return head, None


def _ends_alike(snapshot: Snapshot, head: Head) -> bool:
    return (snapshot.history_lineage, snapshot.at) == (head.history_lineage, head.at)


def _last_commit(store: Store, marker: Marker) -> Snapshot | None:
    """The marker knows it, unless the marker is lost too or a later run died after it announced a commit."""
    finished = marker.snapshot
    if finished and all(former.snapshot != head_of(finished).snapshot for former in marker.former):
        return finished
    listed = [entry.key for entry in store.list(f"{keys.ROOT}snapshots/")]
    stored = [archive.snapshot for archive in stored_snapshots(store, listed)]
    if finished:
        stored = [finished, *(snapshot for snapshot in stored if snapshot.corpus_id == finished.corpus_id)]
    replaced = {snapshot.supersedes.history_lineage for snapshot in stored if snapshot.supersedes}
    return max(stored, key=lambda s: (s.published_at, s.history_lineage not in replaced, s.at), default=None)


def _was_published(store: Store, marker: Marker) -> bool:
    """A first run that died before its commit leaves a snapshot too, but neither pages nor a finished marker."""
    if marker.snapshot:
        return any(keys.OBJECT_KEY.fullmatch(entry.key) for entry in store.list(keys.ROOT))
    from archiver.publish.destination.pages import has_site

    return has_site(store)


def _refuse_later_version(store: Store, data: bytes) -> None:
    with suppress(*DECODING_ERRORS):
        version = msgspec.json.decode(data, type=dict[str, object]).get("head_version")
        if isinstance(version, int) and version > 1:
            raise InvalidInput(f"{store.location} was written by a later version of archiver. Upgrade this one.")
