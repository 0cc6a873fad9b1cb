"""The page that a host sends in place of a missing file.

A host serves it at the missing file's address, so relative links would lead nowhere. Its links start from the path of
the base URL, or from the top of the host if there is none. A script corrects them where the site lies elsewhere.
"""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote, urlsplit

from markupsafe import Markup

from archiver.render.plan import PageKind, PageTask, SiteUpdate
from archiver.render.templating import policy


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    if not update.is_full_build:
        return
    # The script is inline because the page cannot know the address of a file until the script has run.
    script = (files("archiver") / "templates" / "404.js").read_text(encoding="utf-8")
    allowed = policy(scripts=f"'self' 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'")
    root = "/" + quote(urlsplit(update.settings.base_url or "").path.lstrip("/"), safe="/%")
    known = {"root": root, "canonical": None, "policy": allowed, "script": Markup(script)}
    yield PageTask("404.html", "404.html", known=known)


# The page is not a fixed path, because the operator may have their own.
KIND = PageKind(plan, lambda full: [("404.html", {"script": ""})])
