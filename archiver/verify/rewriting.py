"""Recognises pages that a host changed on their way out. No rebuild can mend those."""

import re

_CLOUDFLARE = re.compile(rb"/cdn-cgi/|data-cfemail|cloudflareinsights\.com")
_NETLIFY = re.compile(rb"/\.netlify/|netlify\.app|data-netlify")
_LINK_TO_PAGE = re.compile(rb"""<a\b[^<>]*\bhref=["']?[^\s"'<>]*\.html""")

ADVICE = {
    "Cloudflare": "Cloudflare has rewritten the pages. Their operator sends `Cache-Control: no-transform` with them, "
    "or turns off Email Address Obfuscation, Rocket Loader and Web Analytics.",
    "Netlify": "The host has rewritten the pages, as Netlify does. Their operator turns off Pretty URLs and snippet "
    "injection.",
    "any": "Every page differs and no other file does, so the host probably rewrites HTML, as Cloudflare and Netlify "
    "do. Its operator sends `Cache-Control: no-transform` with pages, or turns the rewriting off.",
}


def rewriter_of(served: bytes, expected: bytes) -> str | None:
    """Returns the host's key in `ADVICE`. Traces are counted, because messages may mention the same words."""
    for host, traces in (("Cloudflare", _CLOUDFLARE), ("Netlify", _NETLIFY)):
        if len(traces.findall(served)) > len(traces.findall(expected)):
            return host
    links, expected_links = served.count(b"<a "), expected.count(b"<a ")
    lost_suffixes = len(_LINK_TO_PAGE.findall(served)) < len(_LINK_TO_PAGE.findall(expected))
    return "Netlify" if links == expected_links and lost_suffixes else None
