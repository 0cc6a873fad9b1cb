"""Renders the site again from verified events, and compares it with what is served."""

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, cast

from archiver.errors import InvalidInput
from archiver.format.documents import MAX_OBJECT_BYTES, Snapshot
from archiver.publish.destination import retention, themes
from archiver.publish.destination.lost_settings import settings_in_feed
from archiver.publish.destination.marker import Marker, read_marker
from archiver.publish.destination.pages import ours_among, site_folders, site_items
from archiver.publish.destination.purge import leftovers
from archiver.reader.archive import Archive
from archiver.reader.in_workers import archive_per_worker
from archiver.reader.index.cache import cache_in
from archiver.reader.index.segments import LocalSegments
from archiver.reader.objects import BadObject, blaming, fetch
from archiver.render import ownership, site
from archiver.render.job import SiteFile, SiteJob, SiteSettings
from archiver.render.tasks import FileTask, TaskContext, files_of
from archiver.render.version import site_version
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.runtime.workers import PerWorker
from archiver.storage import is_http, open_read_store
from archiver.storage.store import Forbidden, ListableStore, ObjectTooLarge
from archiver.verify.archive import Scope
from archiver.verify.confinement import confined
from archiver.verify.findings import Findings

THEME_SECONDS = 10
"""The processor time that a theme gets for its sample pages. A whole site gets more, by the size of the archive."""

_CLOUDFLARE = re.compile(rb"/cdn-cgi/|data-cfemail|cloudflareinsights\.com")
_NETLIFY = re.compile(rb"/\.netlify/|netlify\.app|data-netlify")
_LINK_TO_PAGE = re.compile(rb"""<a\b[^<>]*\bhref=["']?[^\s"'<>]*\.html""")

_REWRITING_ADVICE = {
    "Cloudflare": "Cloudflare has rewritten the pages. Their operator sends `Cache-Control: no-transform` with them, "
    "or turns off Email Address Obfuscation, Rocket Loader and Web Analytics.",
    "Netlify": "The host has rewritten the pages, as Netlify does. Their operator turns off Pretty URLs and snippet "
    "injection.",
    "any": "Every page differs and no other file does, so the host probably rewrites HTML, as Cloudflare and Netlify "
    "do. Its operator sends `Cache-Control: no-transform` with pages, or turns the rewriting off.",
}


class CheckedSite(NamedTuple):
    files: int
    themed: bool


@dataclass
class _Comparison:
    wanted: set[str] = field(default_factory=set)
    findings: Findings = field(default_factory=Findings)
    rewriters: dict[str, str | None] = field(default_factory=dict)
    """Maps each page that exists but differs to the host that seems to have rewritten it."""


def verify_site(archive: Archive, byte_count: int, scope: Scope, progress: Progress) -> CheckedSite:
    """`byte_count` is the size of the archive's segments."""
    store, snapshot, marker = archive.store, archive.snapshot, read_marker(archive.store)
    settings, theme = _settings(archive, marker)
    with tempfile.TemporaryDirectory(prefix="archiver-") as folder:
        compare = partial(_compare, store.locator(), snapshot, settings, theme, Path(folder))
        if not theme:
            compared = compare(scope, progress)
        else:
            seconds = 2 * THEME_SECONDS + snapshot.record_count // 400 + byte_count // 2**21
            try:
                confined(partial(_try_theme, theme), THEME_SECONDS, progress)
                compared = confined(partial(compare, Scope()), seconds, progress)
            except InvalidInput as error:
                cause = error.message.removesuffix(" Mend it, or drop it with --theme ''.")  # Only its owner can.
                error.message = f"The events at {store.location} are sound, but its pages cannot be checked. {cause}"
                raise
    findings = compared.findings
    if store.can_list:
        listable = cast(ListableStore, store)
        strays = ours_among(listable, site_folders(listable) - compared.wanted, snapshot.corpus_id)
        findings.bad |= dict.fromkeys(strays, "is no part of the site")
        findings.bad |= dict.fromkeys(retention.unpurged_objects(listable, archive), "is left from before a takedown")
    advice = _advice(archive, marker, compared)
    if snapshot.removals and (left := leftovers(store)):
        findings.bad |= dict.fromkeys(left, "may hold text that was taken down")
        advice = (
            "Its operator deletes each file that may hold the text, and runs the takedown's publish or mirror again."
        )
    findings.raise_if_any(store.location, advice)
    return CheckedSite(len(compared.wanted), bool(theme))


def _settings(archive: Archive, marker: Marker) -> tuple[SiteSettings, themes.Theme]:
    store, settings = archive.store, marker.settings
    if marker.revision:
        return settings, themes.stored_theme(store, settings.theme) if settings.theme else {}
    if copy := themes.read_settings_copy(store):
        return copy.settings, copy.theme
    return settings_in_feed(store, archive.identity.corpus_id) or settings, {}


def _try_theme(theme: themes.Theme, progress: Progress) -> None:
    site.check_theme(theme)


def _compare(
    locator: str,
    snapshot: Snapshot,
    settings: SiteSettings,
    theme: themes.Theme,
    folder: Path,
    scope: Scope,
    progress: Progress,
) -> _Comparison:
    """Without a cluster every argument can be pickled, because a site with a theme is rendered in another process."""
    archive, result = Archive(open_read_store(locator), snapshot), _Comparison()
    with cache_in(folder) as local:
        index = local.index()
        index.follow(archive, progress)
        segments = LocalSegments(archive, index, local.scratch)
        job = SiteJob(
            archive, index, segments, settings, theme, jobs=scope.jobs, cluster=scope.cluster, progress=progress
        )
        with site.with_workers(job) as job, site.build(job) as build:
            tasks = (item for item in site_items(job, build) if isinstance(item, FileTask))
            work = partial(_compare_files, archive_per_worker(archive, job.workers), build.context)
            for part in job.workers.map_unordered(work, build.batches(tasks)):
                result.wanted |= part.wanted
                result.findings.include(part.findings)
                result.rewriters |= part.rewriters
    result.findings.bad = dict(sorted(result.findings.bad.items()))
    return result


def _compare_files(archive: PerWorker[Archive], context: PerWorker[TaskContext], tasks: list[FileTask]) -> _Comparison:
    store, corpus_id, result = archive.get().store, archive.get().identity.corpus_id, _Comparison()

    @cache
    def home_page() -> bytes | None:
        with suppress(ObjectTooLarge, Forbidden):
            return store.get("index.html", MAX_OBJECT_BYTES)
        return None

    def compare(file: SiteFile) -> tuple[str, Findings] | None:
        path, found = file.path, Findings()
        with found.noting(), blaming(store, path):
            served = fetch(store, path, 2 * len(file.data) + 2**20)
            if path in ownership.OPTIONAL_FILES and not ownership.is_ours(path, served, corpus_id):
                return None
            if served != file.data:
                if path != "index.html" and served == home_page():  # Some hosts send it for every unknown path.
                    raise BadObject.at(store, path, "is missing", missing=True)
                if path.endswith(".html"):
                    result.rewriters[path] = _rewriter_of(served, file.data)
                raise BadObject.at(store, path, "differs from what the verified events give")
        return path, found

    for path, found in filter(None, in_threads(compare, files_of(tasks, context.get()), store.concurrency)):
        result.wanted.add(path)
        result.findings.include(found)
    return result


def _rewriter_of(served: bytes, expected: bytes) -> str | None:
    """Names the host that changed a page on its way out, which no rebuild can mend."""
    # Traces are counted, because messages may mention the same words.
    for host, traces in (("Cloudflare", _CLOUDFLARE), ("Netlify", _NETLIFY)):
        if len(traces.findall(served)) > len(traces.findall(expected)):
            return host
    links, expected_links = served.count(b"<a "), expected.count(b"<a ")
    lost_suffixes = len(_LINK_TO_PAGE.findall(served)) < len(_LINK_TO_PAGE.findall(expected))
    return "Netlify" if links == expected_links and lost_suffixes else None


def _advice(archive: Archive, marker: Marker, compared: _Comparison) -> str:
    rebuild = "Its operator mends them by running publish or mirror with --rebuild-site."
    made_by = marker.site.product_version if marker.site else ""
    if not marker.site or marker.site.snapshot != archive.snapshot:
        rebuild = f"No run has finished a site for this snapshot, so pages are expected to differ. {rebuild}"
    elif made_by != site_version():
        rebuild = f"They were made by archiver {made_by[:200]!r}, and this is {site_version()!r}. {rebuild}"
    if not is_http(archive.store.location):
        return rebuild
    pages, bad = {path for path in compared.wanted if path.endswith(".html")}, compared.findings.bad.keys()
    host = next(filter(None, compared.rewriters.values()), None)
    if not host and made_by == site_version() and compared.rewriters.keys() == pages == bad:
        host = "any"
    if not host:
        return rebuild
    advice = f"{_REWRITING_ADVICE[host]} Until then, these pages cannot be told from doctored ones."
    return advice if bad == compared.rewriters.keys() else f"{advice} Other files fail too. {rebuild}"
