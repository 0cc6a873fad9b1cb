"""`_headers`, from which Netlify and Cloudflare Pages take the response headers that a bucket gets on upload.

Cloudflare joins the values of all rules that match a path, so no two rules that may match one path set one header.
"""

from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from archiver.format import keys
from archiver.render.job import SiteFile
from archiver.render.plan import SiteUpdate
from archiver.storage.headers import cache_control
from archiver.storage.store import STATE

PATH = "_headers"

_DIGEST = "0" * 64
_EXAMPLES = {
    keys.HEAD: keys.HEAD,
    f"{keys.SUCCESSORS}*": keys.successor(""),
    **{f"{kind.prefix}*": kind(_DIGEST) for kind in keys.KINDS},
    f"{STATE}*": STATE,
    "search/:run/:file": f"search/{_DIGEST[:32]}/days.bin",
    "lookup/:run/:file": f"lookup/{_DIGEST[:32]}/0.bin",
    **dict.fromkeys(("", ":page", "c/*", "channels/*", "authors/*"), "index.html"),
}
"""Each pattern gets the Cache-Control of its example. `:name` matches one part of a path, and `*` all the rest."""


def build(update: SiteUpdate) -> Iterator[SiteFile]:
    if update.is_full_build:
        root = quote(urlsplit(update.settings.base_url or "/").path, safe="/%~")
        yield SiteFile(PATH, "".join(f"{root}{pattern}\n  {header}\n" for pattern, header in _rules()).encode())


def _rules() -> Iterator[tuple[str, str]]:
    # CORS lets the verify page of one host check another.
    yield f"{keys.ROOT}*", "Access-Control-Allow-Origin: *\n  X-Content-Type-Options: nosniff"
    for pattern, example in _EXAMPLES.items():
        yield pattern, f"Cache-Control: {cache_control(example)}"
