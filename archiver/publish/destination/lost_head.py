"""Works out what a missing or damaged `head.json` said, so that a run still checks identity and history."""

from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.documents import Head, Snapshot, head_of
from archiver.format.fields import Malformed
from archiver.publish.destination.marker import Marker, refuse_later_version
from archiver.publish.destination.retention import stored_snapshots
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject
from archiver.storage.store import ListableStore


def true_head(
    store: ListableStore, data: bytes | None, marker: Marker, repairing: bool
) -> tuple[Head | None, Snapshot | None]:
    """Returns the real head, given the stored bytes, and also its snapshot if that head has to be put back.

    Unless the run is repairing, a destination whose whole archive was deleted counts as empty. One that has seen a
    takedown never does, because an older backup could then bring the removed text back.
    """
    if data is None:
        snapshot = _last_commit(store, marker)
        if snapshot and (repairing or _was_published(store, marker)):
            return head_of(snapshot), snapshot
        return None, None
    try:
        head = decode(data, Head)
    except Malformed as error:
        refuse_later_version(data, "head_version", store.location)
        if snapshot := _last_commit(store, marker):
            return head_of(snapshot), snapshot
        if repairing:
            return None, None
        raise BadObject.at(store, keys.HEAD, f"{error}, and no snapshot is left to put it back from") from None
    if not marker.snapshot or head != head_of(marker.snapshot):
        try:
            Archive.under(store, head)
        except BadObject:
            # The head may be sound and its snapshot lost. Going back to an earlier one would withdraw events.
            if snapshot := _last_commit(store, marker):
                ends_alike = (snapshot.history_lineage, snapshot.at) == (head.history_lineage, head.at)
                if ends_alike or head_of(snapshot).snapshot == head.snapshot:
                    return head_of(snapshot), snapshot
    return head, None


def _last_commit(store: ListableStore, marker: Marker) -> Snapshot | None:
    """Returns the marker's last commit. If that is lost, or a dead run announced another, uses the newest snapshot."""
    finished = marker.snapshot
    if finished and all(former.snapshot != head_of(finished).snapshot for former in marker.former):
        return finished
    stored = [archive.snapshot for archive in stored_snapshots(store)]
    if finished:
        stored = [finished, *(snapshot for snapshot in stored if snapshot.corpus_id == finished.corpus_id)]
    replaced = {snapshot.supersedes.history_lineage for snapshot in stored if snapshot.supersedes}
    followed = {snapshot.previous for snapshot in stored}  # Signing adds a snapshot that has no further events.

    def lateness(one: Snapshot) -> tuple[str, bool, int, bool]:
        return one.published_at, one.history_lineage not in replaced, one.at, head_of(one).snapshot not in followed

    return max(stored, key=lateness, default=None)


def _was_published(store: ListableStore, marker: Marker) -> bool:
    """A first run that died before its commit leaves a snapshot too, but neither pages nor a finished marker."""
    if marker.snapshot:
        return bool(marker.snapshot.removals) or any(keys.find_kind(entry.key) for entry in store.list(keys.ROOT))
    from archiver.publish.destination.pages import has_site

    return has_site(store)
