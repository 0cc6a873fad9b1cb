"""The version of a site. A destination whose site has another version is rendered again in full."""

import pkgutil
import unicodedata
from functools import cache
from importlib import metadata
from zlib import crc32

from archiver import __version__, search
from archiver.render import pages

PAGES_VERSION = 2
"""Raise this when the bytes of an existing site file outside search change. tests/site/test_versions.py checks."""

_LIBRARIES = ("Jinja2", "MarkupSafe", "pyromark")


def page_modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(pages.__path__)]


def pages_version() -> str:
    """The version includes the set of page modules, so that existing sites gain a new kind of page by themselves."""
    return f"{PAGES_VERSION}.{crc32(' '.join(page_modules()).encode()):08x}"


@cache
def site_version() -> str:
    """Name everything besides the archive and the settings that decides the bytes of a site.

    A new template engine, Markdown parser or Unicode table can change pages without any change to archiver.
    """
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    ours = f"pages {pages_version()}, search {search.SEARCH_VERSION}"
    return f"{__version__} ({ours}, {libraries}, Unicode {unicodedata.unidata_version})"
