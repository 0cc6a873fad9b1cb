"""The page that a host sends in place of a missing file.

A host serves it at the missing file's address, so relative links would lead nowhere. Its links start from the path of
the base URL, or from the top of the host if there is none. A script corrects them where the site lies elsewhere.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote, urlsplit

from markupsafe import Markup

from archiver.render.job import SiteFile
from archiver.render.templating import Renderer, policy

PATH = "404.html"


def not_found(renderer: Renderer) -> SiteFile:
    # The script is inline because the page cannot know the address of a file until the script has run.
    script = (files("archiver") / "templates" / "404.js").read_text(encoding="utf-8")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    folder = urlsplit(renderer.site.base_url or "").path.lstrip("/")
    return renderer.file(
        PATH,
        "404.html",
        root=f"/{quote(folder, safe='/%')}",
        canonical=None,
        policy=policy(scripts=f"'self' 'sha256-{digest}'"),
        script=Markup(script),
    )
