"""Reads the site settings back from the site itself, when the marker that remembers them is lost or damaged."""

import html
import re
from contextlib import suppress

from archiver.errors import IntegrityFailure
from archiver.format.documents import MAX_OBJECT_BYTES
from archiver.publish.destination.marker import KEY as MARKER
from archiver.publish.destination.pages import site_folders
from archiver.publish.destination.settings import SiteOptions
from archiver.publish.destination.themes import Theme, read_settings_copy
from archiver.render import ownership
from archiver.render.job import SiteSettings
from archiver.render.labels import DEFAULT_TITLE
from archiver.render.paths import SITE_FEED
from archiver.runtime.progress import Progress
from archiver.storage.store import ListableStore, ObjectTooLarge, ReadStore


def recover_settings(
    store: ListableStore, corpus_id: str, given: SiteOptions, progress: Progress
) -> tuple[SiteSettings, Theme]:
    """Refuses if the site has a setting that can be neither read back nor taken from the given options."""
    lost = f"{store.location} has lost {MARKER}, which remembers the site settings."
    if copy := read_settings_copy(store):
        progress.note(f"{lost} They were read back from the site{', with its theme' if copy.theme else ''}.")
        return copy.settings, copy.theme
    settings, ours = settings_in_feed(store, corpus_id), set(filter(ownership.ours_by_name, site_folders(store)))
    unknown = {"--theme": given.theme} if any(path.startswith("theme/") for path in ours) else {}
    if ours and not settings:
        unknown |= {"--title": given.title, "--base-url": given.base_url}
    options = [option for option, value in unknown.items() if value is None]
    if options and not given.rebuild:
        raise IntegrityFailure(
            f"{lost} Give {' and '.join(options)} again for one run, with '' for a setting that the site should not "
            "have."
        )
    if settings:
        progress.note(
            f"{lost} Its title and base URL were read back from the site. If it had a theme with templates only, give "
            "that again with --theme."
        )
    return settings or SiteSettings(), {}


def settings_in_feed(store: ReadStore, corpus_id: str) -> SiteSettings | None:
    """Returns the title and base URL that the site's feed shows, or None if there is no such feed."""
    with suppress(ObjectTooLarge):
        feed = store.get(SITE_FEED, MAX_OBJECT_BYTES) or b""
        heading = feed.partition(b"<entry>")[0].decode(errors="replace")
        if ownership.is_ours(SITE_FEED, feed, corpus_id) and (found := re.search("<title>([^<]*)</title>", heading)):
            title = html.unescape(found[1])
            address = re.search(rf'href="(https?://[^"]*/){SITE_FEED}"', heading)
            return SiteSettings(
                title=None if title == DEFAULT_TITLE else title, base_url=html.unescape(address[1]) if address else None
            )
    return None
