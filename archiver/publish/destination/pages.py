"""Brings the site's files up to date, without touching any file that is someone else's."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.publish.destination.delegation import Batch, Delegate, collect, may_replace, write_batch
from archiver.publish.destination.themes import SettingsCopy
from archiver.publish.destination.transfer import KeyListing, Tally, existing, lacking, listing_of, remove
from archiver.render import ownership, site
from archiver.render.job import Kept, Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.render.pages import old_urls
from archiver.render.tasks import FileTask
from archiver.runtime.parallel import in_threads
from archiver.storage.store import UNFINISHED, ListableStore, Store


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


def site_items(job: SiteJob, build: site.Build, stored: Collection[str] = ()) -> Iterator[FileTask | Kept | Obsolete]:
    """Yields the build's plan, and the copy of the settings with which the site can be checked and rebuilt."""
    if job.since is None and job.settings.needs_copy:
        yield FileTask.of(SiteFile(ownership.SETTINGS_COPY, encode(SettingsCopy(job.settings, dict(job.theme)))))
    yield from build.plan(stored)


def write_site(store: Store, job: SiteJob, tally: Tally, step: Callable[[], AbstractContextManager[None]]) -> None:
    """Each write runs within `step()`, which lets a purge go on past files that it may not change."""
    corpus_id, obsolete = job.archive.identity.corpus_id, list[str]()
    entry_pages: list[SiteFile] = []

    def tasks() -> Iterator[FileTask]:
        for item in site_items(job, build, listing or ()):
            if isinstance(item, Obsolete):
                obsolete.append(item.path)
                continue
            stale.difference_update(item.paths)
            if isinstance(item, FileTask):
                yield item

    with (
        site.with_workers(job, store.address) as job,
        site.build(job, delegate := Delegate.of(store, job.workers)) as build,
    ):
        listing = listing_of(store, *site.FOLDERS, *old_urls.folders_at(store, job)) if job.since is None else None
        stale = _own_part(listing or {})
        batches = (Batch.of(some, listing) for some in build.batches(tasks()))
        results = job.workers.map_unordered(partial(write_batch, delegate, build.context, corpus_id), batches)
        with step():
            collect(store, results, tally, entry_pages)

    # Top-level pages link to the others, so they are written after them. Obsolete files are deleted last.
    with step():
        store.put(lacking(store, sorted(entry_pages), tally, None, partial(may_replace, corpus_id)))
    for path in obsolete:
        stale.update(listing_of(store, path) if path.endswith("/") else [path])
    with step():
        remove(store, ours_among(store, stale, corpus_id), tally)
    if store.is_remote and (listing is not None or not job.workers.shares_disk):
        with step():  # The workers of a cluster have left these, in this run or in one that died.
            store.delete(listing_of(store, f"{UNFINISHED}/"))
    tally.left_alone.sort()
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
