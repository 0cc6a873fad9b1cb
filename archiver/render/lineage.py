"""Finds the first snapshot of a lineage that replaced another. Its time is the date of the replacement.

The chain of snapshots grows with every run. So about.html ends with a note that names the first one, and the next run
goes straight there, with or without a cache. The note is only a hint: the snapshot is checked like any other.
"""

import re
from contextlib import suppress

from archiver.format.documents import MAX_OBJECT_BYTES, Blob
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject
from archiver.render import paths
from archiver.storage.store import Forbidden, ObjectTooLarge

MAX_WALK = 256
"""Without a note, a run reads at most this many snapshots."""
NOTE = "<!-- The first snapshot of lineage {}: {} {} -->\n"


def first_snapshot(archive: Archive) -> Archive | None:
    if not archive.snapshot.supersedes:
        return None
    if not archive.snapshot.previous:
        return archive
    with suppress(BadObject, Forbidden, ObjectTooLarge):
        pattern = NOTE.format(archive.identity.history_lineage, "([0-9a-f]{64})", "([1-9][0-9]{0,6})")
        if note := re.search(pattern.encode(), archive.store.get(paths.ABOUT, MAX_OBJECT_BYTES) or b""):
            first = archive.beside(Blob(sha256=note[1].decode(), byte_count=int(note[2])), archive.identity)
            if not first.snapshot.previous and first.snapshot.supersedes == archive.snapshot.supersedes:
                return first
    with suppress(BadObject, Forbidden):  # A mirror need not have earlier snapshots.
        for _ in range(MAX_WALK):
            if not (earlier := archive.previous()):
                return archive
            archive = earlier
    return None
