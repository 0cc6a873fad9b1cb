"""robots.txt, which keeps crawlers out of the search index and points them to the sitemap."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from archiver.render.plan import PageKind, PageTask, SiteUpdate
from archiver.render.samples import variables_of


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    if update.is_full_build:
        yield PageTask("robots.txt", "robots.txt", known={"folder": urlsplit(update.settings.base_url or "/").path})


# The file is not a fixed path, because the operator may have their own.
KIND = PageKind(plan, variables_of("robots.txt", folder=str))
