"""Purges a destination after a takedown, and reports the files that may still hold the removed text.

Those are files that the store protects, and leftovers: files that archiver does not own. Only the old lineage can tell
whether a file holds the removed text, and the purge deletes that lineage. So leftovers are found before the commit and
noted in `archiver-state/`. Each one counts until it is deleted or changed.
"""

import gzip
import html
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import msgspec
import zstandard

from archiver.errors import InvalidInput, Unavailable
from archiver.format import keys
from archiver.format.canonical import DECODING_ERRORS, digest, encode
from archiver.format.documents import Snapshot
from archiver.history.difference.accounting import newly_listed
from archiver.history.difference.blanking import fields_of
from archiver.history.difference.changes import changes_between
from archiver.history.difference.phrases import Phrase, lost_phrases, phrases_in
from archiver.history.difference.report import Difference
from archiver.publish.destination import retention
from archiver.publish.destination.pages import has_site, site_folders
from archiver.publish.destination.removed import note_removed
from archiver.publish.destination.staging_folder import StagedStore
from archiver.publish.destination.state import Destination
from archiver.publish.destination.transfer import Tally, existing, listing_of, remove
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache
from archiver.reader.objects import BadObject
from archiver.render import ownership
from archiver.runtime.parallel import in_threads
from archiver.storage.store import STATE, Denied, ObjectTooLarge, ReadStore, Store

KEY = f"{STATE}leftovers.json"
_LIMIT = 2**28
_COMPRESSED = (".gz", ".zst", ".br")
"""Web servers answer for a page from a copy beside it that has one of these suffixes."""
_TOP_LEVEL = ("index.html", "about.html", "feed.atom", "sitemap.xml")


def _note_leftovers(store: Store, old: Archive, new: Archive, difference: Difference | None) -> None:
    """Notes the files at the site's paths that may hold what `new` takes down, and that the purge will not touch."""
    suspects = dict(_foreign_files(store, new.identity.corpus_id))
    if not suspects:
        return
    readable = [path for path, is_text in suspects.items() if is_text]
    harmless: set[str] = set()
    with suppress(BadObject):  # If the old lineage is too damaged to tell, every file stays a suspect.
        listed = difference.listed if difference else newly_listed(old, new)
        lost = set(lost_phrases(changes_between(old, new), listed)) if readable else set()
        held = {path: lost & _phrases(store, path) for path in readable}
        gone = _absent_from(new, set().union(*held.values()))
        harmless = {path for path in readable if not held[path] & gone}
    _note(store, suspects.keys() - harmless)


def _note(store: Store, paths: Collection[str]) -> None:
    if paths:
        store.put([(KEY, encode(_noted(store) | {path: digest(existing(store, path) or b"") for path in paths}))])


def leftovers(store: ReadStore) -> list[str]:
    """Returns the noted files that have not changed since."""

    def unchanged(entry: tuple[str, str]) -> str | None:
        with suppress(ObjectTooLarge, ValueError):  # A stranger's note may name something that is not a key.
            return entry[0] if digest(store.get(entry[0], _LIMIT) or b"") == entry[1] else None
        return None

    return sorted(filter(None, in_threads(unchanged, _noted(store).items(), store.concurrency)))


class Purge:
    """The steps that a takedown adds to a commit. They do all that they can, and then fail if anything is left."""

    def __init__(self, store: Store, before: Destination, tally: Tally) -> None:
        self.has_site = before.marker.mentions_site or has_site(store)
        self._store = store
        self._tally = tally
        self._denied: list[Denied] = []

    def prepare(self, old: Archive | None, new: Archive, difference: Difference | None) -> None:
        if difference:
            note_removed(self._store, difference.removed_ids)
        if old and old.snapshot.removals != new.snapshot.removals and self.has_site:
            _note_leftovers(self._store, old, new, difference)

    def delete_old_objects(self, snapshot: Snapshot, cache: Cache) -> None:
        """Also notes each compressed copy of an object that is gone, such as `gzip -k` makes for a web server."""
        store, listed = self._store, listing_of(self._store, keys.ROOT).keys()
        archive = Archive(StagedStore(cache.scratch, store), snapshot, cache)
        obsolete = retention.objects_from_before_takedown(store, archive, listed)
        kept = listed - obsolete
        originals = {
            key: key.rpartition(".")[0] for key in kept if key.endswith(_COMPRESSED) and not keys.find_kind(key)
        }
        with self.tolerating_denials():
            remove(store, obsolete, self._tally)
        _note(store, [copy for copy, key in originals.items() if keys.find_kind(key) and key not in kept])

    @contextmanager
    def tolerating_denials(self) -> Iterator[None]:
        try:
            yield
        except Denied as error:
            self._denied.append(error)

    def finish(self) -> None:
        store = self._store
        protected, foreign = sorted(key for error in self._denied for key in error.reasons), leftovers(store)
        if not protected and not foreign:
            store.delete([KEY] if _noted(store) else [])
            return
        lines = [f"The takedown is committed, but its text may still be in these files at {store.location}:"]
        lines += [f"  {path}: could not be replaced or deleted" for path in protected]
        lines += [f"  {path}: is not archiver's own, so it was left as it is" for path in foreign]
        lines += [error.message for error in self._denied[:1]]
        lines.append("Delete each file, or take the text out of it, and run the same command again.")
        raise (Unavailable if protected else InvalidInput)("\n".join(lines), files=[*protected, *foreign])


def _noted(store: ReadStore) -> dict[str, str]:
    with suppress(ObjectTooLarge, *DECODING_ERRORS):
        return msgspec.json.decode(store.get(KEY, _LIMIT) or b"{}", type=dict[str, str])
    return {}


def _foreign_files(store: Store, corpus_id: str) -> Iterator[tuple[str, bool]]:
    """Yields foreign files that are compressed copies or at a list's or feed's path, and whether each is searchable."""

    def examine(path: str) -> tuple[str, bool] | None:
        found = existing(store, path)
        if not found or ownership.is_ours(path, found, corpus_id):
            return None
        return path, _text(path, found) is not None

    def is_candidate(path: str) -> bool:
        original = path.rpartition(".")[0] if path.endswith(_COMPRESSED) else None
        if original and not path.startswith("theme/") and ownership.ours_by_name(original):
            return True
        return ownership.is_summary(original or path)

    paths = site_folders(store) | {name + suffix for name in _TOP_LEVEL for suffix in ("", *_COMPRESSED)}
    return filter(None, in_threads(examine, filter(is_candidate, paths), store.concurrency))


def _text(path: str, data: bytes) -> str | None:
    """Returns None for what cannot be searched: Brotli, damaged data, and the packed words of the search index."""
    if path.endswith(".br") or ".bin." in path:
        return None
    with suppress(OSError, EOFError, zlib.error, zstandard.ZstdError):
        if path.endswith(".gz"):
            data = gzip.decompress(data)
        elif path.endswith(".zst"):
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return data.decode(errors="replace")
    return None


def _phrases(store: Store, path: str) -> set[Phrase]:
    """A feed escapes its text twice, and tags may stand within a phrase or around it."""
    markup = html.unescape(_text(path, existing(store, path) or b"") or "")
    return {*phrases_in(html.unescape(markup)), *phrases_in(html.unescape(re.sub("<[^<>]*>", " ", markup)))}


def _absent_from(archive: Archive, phrases: set[Phrase]) -> set[Phrase]:
    """A phrase that other messages still have, such as a title that replies repeat, was not taken down."""
    for record in archive.records() if phrases else ():
        phrases.difference_update(phrases_in("\n".join(fields_of(record).values())))
        if not phrases:
            break
    return phrases
