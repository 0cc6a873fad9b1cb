"""Brings the site's files up to date, without touching any file that is someone else's."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.publish.destination.themes import SettingsCopy
from archiver.publish.destination.transfer import KeyListing, Tally, existing, listing_of, remove, send
from archiver.render import ownership, site
from archiver.render.job import Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.render.pages import old_urls
from archiver.runtime.parallel import in_threads
from archiver.storage.store import ListableStore, Store


def refuse_foreign_site_files(store: ListableStore, settings: SiteSettings, corpus_id: str) -> None:
    """Refuses a first site if someone else's file stands where the site needs one of its own."""

    def is_foreign(path: str) -> bool:
        if path.endswith("/"):  # Only in a directory can a file stand where a folder must.
            return store.disk is not None and os.path.isfile(store.disk.path(path[:-1]))
        found = existing(store, path)
        return found is not None and not ownership.is_ours(path, found, corpus_id)

    paths = [*site.fixed_paths(settings), *site.FOLDERS]
    foreign = [path for path, bad in zip(paths, in_threads(is_foreign, paths, store.concurrency), strict=True) if bad]
    if foreign and not has_site(store):  # A site whose marker was lost is not a first one.
        raise InvalidInput(
            f"{store.location} already has a file {foreign[0].rstrip('/')} that archiver did not write, and will not "
            "replace. Move it away, publish to a folder beneath, or pass --no-site."
        )


def has_site(store: ListableStore) -> bool:
    return any(map(ownership.ours_by_name, site_folders(store)))


def site_folders(store: ListableStore) -> set[str]:
    """Returns the paths of all files in the site's folders, whoever wrote them."""
    return _own_part(listing_of(store, *site.FOLDERS))


def site_files(job: SiteJob) -> Generator[SiteFile | Obsolete, None, None]:
    """Yields the site's files exactly as they are stored."""
    if job.since is None and job.settings.needs_copy:
        yield SiteFile(ownership.SETTINGS_COPY, encode(SettingsCopy(job.settings, dict(job.theme))))
    with closing(site.build(job)) as items:
        for item in items:
            yield item if isinstance(item, Obsolete) else SiteFile(item.path, ownership.stamped(item.path, item.data))


def write_site(store: Store, job: SiteJob, tally: Tally, step: Callable[[], AbstractContextManager[None]]) -> None:
    """Each of the three writes runs within `step()`, which lets a purge go on past files that it may not change."""
    corpus_id = job.archive.identity.corpus_id
    listing = listing_of(store, *site.FOLDERS, *old_urls.folders_at(store, job)) if job.since is None else None
    stale = _own_part(listing or {})
    entry_pages: list[SiteFile] = []
    obsolete: list[str] = []
    items = site_files(job)

    def inner_files() -> Iterator[SiteFile]:
        for item in items:
            if isinstance(item, Obsolete):
                obsolete.append(item.path)
                continue
            stale.discard(item.path)
            if "/" in item.path:
                yield item
            else:
                entry_pages.append(item)

    def may_replace(path: str, found: bytes, wanted: bytes) -> bool:
        is_wiped = not found.strip(b"\0")  # A crash or a bad copy can leave a file empty, or full of zeros.
        return is_wiped or ownership.is_ours(path, found, corpus_id, wanted)

    # Top-level pages link to the others, so they are written after them. Obsolete files are deleted last.
    with step(), closing(items):
        send(store, inner_files(), tally, listing, may_replace)
    with step():
        send(store, entry_pages, tally, None, may_replace)
    for path in obsolete:
        stale.update(listing_of(store, path) if path.endswith("/") else [path])
    with step():
        remove(store, ours_among(store, stale, corpus_id), tally)
    for path in tally.left_alone:
        if path not in ownership.OPTIONAL_FILES:
            job.progress.note(
                f"Left {path} as it is: archiver did not write it. To get the site's own, delete it and run with "
                "--rebuild-site."
            )


def _own_part(listing: KeyListing) -> set[str]:
    """Leaves out the files of any other archive that was published to a folder beneath this one."""
    nested = tuple(key.removesuffix(keys.HEAD) for key in listing if key.endswith(f"/{keys.HEAD}"))
    return {key for key in listing if not key.startswith(nested)}


def ours_among(store: ListableStore, paths: Iterable[str], corpus_id: str) -> list[str]:
    def ours(path: str) -> str | None:
        is_ours = ownership.ours_by_name(path) or ownership.is_ours(path, existing(store, path) or b"", corpus_id)
        return path if is_ours else None

    return sorted(filter(None, in_threads(ours, filter(ownership.may_be_ours, paths), store.concurrency)))
