"""The writes of a commit, in their order. Only `Transaction.commit` calls this.

Readers follow the head, so they see the old archive until step 5 and the new one after it. Every later step is safe to
repeat, and the next run repeats them all unless step 9 has recorded that they are done.
"""

import logging
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING

from archiver.errors import ArchiverError, IntegrityFailure
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import Blob, Snapshot, head_of
from archiver.publish.destination import marker as markers
from archiver.publish.destination import retention, themes
from archiver.publish.destination.signing import Signatures
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.swap import swap_head, swap_marker
from archiver.publish.destination.themes import Theme
from archiver.publish.destination.transfer import listing_of, remove, send
from archiver.reader.archive import Archive
from archiver.reader.index.cache import forget_removed_text
from archiver.reader.index.segments import LocalSegments
from archiver.render.job import SiteJob
from archiver.storage.store import Store

if TYPE_CHECKING:
    from archiver.history.difference.report import Difference
    from archiver.publish.destination.purge import Purge
    from archiver.publish.destination.sealed_state import StateFile
    from archiver.render.earlier import EarlierSite

_log = logging.getLogger(__name__)


def commit(
    store: Store,
    staging: Staging,
    snapshot: Snapshot,
    fingerprint: str | None,
    history: Blob | None,
    difference: "Difference | None",
    signatures: Signatures | None,
    state_file: "StateFile | None",
) -> None:
    tally, progress = staging.tally, staging.progress
    before, archive = staging.destination, Archive(store, snapshot, staging.cache)
    is_new = head_of(snapshot) != before.head
    purge = None
    if markers.purge_is_due(before.marker, snapshot):
        from archiver.publish.destination.purge import Purge

        purge = Purge(store, before, tally)
    renders = before.options.site.enabled or bool(purge and purge.has_site)
    theme, unstored_theme = _find_theme(staging, renders)
    index = staging.index if is_new else None

    # 1. Store the objects. A crash leaves objects that nothing refers to, which the next run does not send again.
    _log.debug("Storing any objects that %s lacks for sequence %d", store.location, snapshot.at)
    staging.upload()
    theme_key = before.settings.theme and themes.theme_key(before.settings.theme)
    if unstored_theme and theme_key:
        send(store, [(theme_key, encode(unstored_theme))], tally)

    # 2. Record what a takedown removes, while the old lineage can still be read. A crash leaves only these notes.
    if purge and is_new:
        purge.prepare(before.archive(staging.cache), archive, difference)

    # 3. Announce the commit in the marker. After a crash, the next run knows which head and pages may have changed.
    marker, version = markers.announce(before.marker, before.head, snapshot, before.settings), before.marker_version
    if renders:
        marker = markers.begin_site(marker, snapshot.at, extends=before.can_extend_site(archive))
    elif snapshot.supersedes and history != before.marker.history:
        # The site says when the history was replaced, and a mirror learns that date from the earlier snapshots.
        marker = markers.outdate_site(marker, snapshot.at)
    if marker != before.marker:
        marker, version = swap_marker(store, marker, version)

    # 4. Store the private state and the signatures, as late as can be. A crash leaves them for a snapshot that no head
    # has named.
    if state_file:
        send(store, [state_file], tally, listing={})
    if signatures:
        send(store, [(keys.successor(change.old), change.data) for change in signatures.changes], tally)
        send(store, [(keys.signature(archive.blob.sha256), signatures.note)] if signatures.note else [], tally)

    # 5. Swap the head. This is the commit point: a crash after it leaves the new archive, with old pages.
    _log.debug("Making sequence %d the head" if is_new else "Sequence %d is the head already", snapshot.at)
    if lost := before.lost_snapshot:
        send(store, [(keys.snapshot(head_of(lost).snapshot.sha256), encode(lost))], tally)
    is_current = swap_head(store, snapshot, before.head_version) if is_new or lost else True
    if lost:
        tally.note_mended(keys.HEAD, progress)
    if index:
        index.bind(snapshot)
    if not is_current:
        return  # Another run has already built on this commit, and takes over the remaining steps.

    # 6. Delete what a takedown removed, and earlier private states, before the pages, which may fail. After a crash
    # the purge is still due.
    if purge:
        purge.delete_old_objects(snapshot, staging.cache)
    if state_file:
        from archiver.publish.destination.sealed_state import outdated_files

        with purge.tolerating_denials() if purge else nullcontext():
            remove(store, outdated_files(store), tally)
    with ExitStack() as stack:
        earlier = None
        if renders and difference:
            from archiver.publish.destination.earlier_site import open_earlier_site

            earlier = open_earlier_site(before, staging.cache, difference, stack)
        forget_removed_text(snapshot)

        # 7. Write the pages. A crash leaves old and new pages, each whole, and the marker still asks for them all.
        if renders:
            _log.debug("Writing the site")
            _write_site(store, staging, archive, marker, theme, purge, earlier)
            marker = markers.finish_site(marker, before.finished_site(snapshot))
    if purge:
        purge.finish()

    # 8. Delete old open segments and themes. A crash leaves some, and the marker still lists the heads that had them.
    remove(store, retention.superseded_open_objects(archive, marker.former), tally)
    if before.options.site.theme is not None:
        remove(store, sorted(listing_of(store, themes.FOLDER).keys() - {theme_key}), tally)

    # 9. Record that everything is done, so that the next run with nothing new writes nothing.
    pin = signatures.pin if signatures else None
    swap_marker(store, markers.complete(marker, snapshot, fingerprint, history, pin), version)


def _find_theme(staging: Staging, renders: bool) -> tuple[Theme, Theme]:
    """Returns the theme to render with, and the theme that the destination may lack. Either may be empty."""
    before, sha256 = staging.destination, staging.destination.settings.theme
    if before.given_theme or not sha256 or not renders:
        return before.given_theme, before.given_theme or before.recovered_theme
    try:
        return themes.stored_theme(before.store, sha256), {}
    except IntegrityFailure:
        copy = themes.read_settings_copy(before.store)
        if not copy or copy.settings.theme != sha256:
            raise
        staging.tally.note_mended(themes.theme_key(sha256), staging.progress)
        return copy.theme, copy.theme


def _write_site(
    store: Store,
    staging: Staging,
    archive: Archive,
    marker: markers.Marker,
    theme: Theme,
    purge: "Purge | None",
    earlier: "EarlierSite | None",
) -> None:
    from archiver.publish.destination.pages import write_site  # A run without a site does not load the renderer.

    before, index, site = staging.destination, staging.cache.index(), marker.site
    try:
        index.follow(archive, staging.progress)
        job = SiteJob(
            archive=archive,
            index=index,
            segments=LocalSegments(archive, index, staging.cache.scratch),
            settings=before.settings,
            theme=theme,
            since=site.snapshot.at if site else None,
            unfinished=tuple(at for at in marker.unfinished if site and at != archive.snapshot.at),
            earlier=earlier,
            jobs=before.options.jobs,
            cluster=before.options.cluster,
            progress=staging.progress,
        )
        write_site(store, job, staging.tally, purge.tolerating_denials if purge else nullcontext)
    except ArchiverError as error:
        if purge:
            error.message += " The takedown is not finished: pages may hold the text until a run succeeds."
        raise
