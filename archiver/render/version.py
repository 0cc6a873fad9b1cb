"""The version of a site. A destination whose site has another version is rendered again in full."""

import unicodedata
from functools import cache
from importlib import metadata

from archiver import __version__, search

PAGES_VERSION = 1
"""Raise this when the bytes of any site file outside search change. tests/site/test_versions.py checks."""

_LIBRARIES = ("Jinja2", "MarkupSafe", "pyromark")


@cache
def site_version() -> str:
    """Name everything besides the archive and the settings that decides the bytes of a site.

    A new template engine, Markdown parser or Unicode table can change pages without any change to archiver.
    """
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    ours = f"pages {PAGES_VERSION}, search {search.SEARCH_VERSION}"
    return f"{__version__} ({ours}, {libraries}, Unicode {unicodedata.unidata_version})"
