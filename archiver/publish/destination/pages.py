"""Bringing the site's files up to date, while touching no file that is someone else's."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.publish.destination.lost_settings import settings_copy
from archiver.publish.destination.transfer import Listing, Tally, existing, listing_of, remove, send
from archiver.render import ownership, site
from archiver.render.job import Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.runtime.parallel import in_threads
from archiver.storage.store import Store


def refuse_foreign_files(store: Store, settings: SiteSettings, corpus_id: str) -> None:
    """Before a site is first made: it would be broken without these files."""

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


def has_site(store: Store) -> bool:
    return any(map(ownership.ours_by_name, site_folders(store)))


def site_folders(store: Store) -> set[str]:
    """The paths of all files in the site's folders, whoever wrote them."""
    return _own_part(listing_of(store, *site.FOLDERS))


def site_files(job: SiteJob) -> Generator[SiteFile | Obsolete, None, None]:
    """What `site.build` gives, as it is stored."""
    if job.since is None and job.theme:
        yield SiteFile(ownership.SETTINGS_COPY, settings_copy(job.settings, job.theme))
    with closing(site.build(job)) as items:
        for item in items:
            yield item if isinstance(item, Obsolete) else SiteFile(item.path, ownership.stamped(item.path, item.data))


def write_site(
    store: Store, job: SiteJob, tally: Tally, step: Callable[[], AbstractContextManager[None]] = nullcontext
) -> None:
    """A crash leaves a mix of old and new pages, each whole; the marker still asks for all of them.

    Each of the three steps runs within `step()`, by which a purge goes on past files that it may not change.
    """
    corpus_id = job.archive.identity.corpus_id
    listing = listing_of(store, *site.FOLDERS) if job.since is None else None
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
        return ownership.is_ours(path, found, corpus_id, wanted)

    # Top-level pages lead to the rest, so they follow it; what the old ones led to goes last.
    with step(), closing(items):
        send(store, inner_files(), tally, listing, may_replace)
    with step():
        send(store, entry_pages, tally, None, may_replace)
    for path in obsolete:
        stale.update(listing_of(store, path) if path.endswith("/") else [path])
    with step():
        remove(store, sorted(_ours_among(store, stale, corpus_id)), tally)


def stray_files(store: Store, wanted: set[str], corpus_id: str) -> list[str]:
    """Files that archiver wrote, but that the site does not have."""
    return sorted(_ours_among(store, site_folders(store) - wanted, corpus_id))


def _own_part(listing: Listing) -> set[str]:
    """Another archive may have been published to a folder beneath this one."""
    nested = tuple(key.removesuffix(keys.HEAD) for key in listing if key.endswith(f"/{keys.HEAD}"))
    return {key for key in listing if not key.startswith(nested)}


def _ours_among(store: Store, paths: Iterable[str], corpus_id: str) -> Iterator[str]:
    def ours(path: str) -> str | None:
        is_ours = ownership.ours_by_name(path) or ownership.is_ours(path, existing(store, path) or b"", corpus_id)
        return path if is_ours else None

    return filter(None, in_threads(ours, filter(ownership.may_be_ours, paths), store.concurrency))
