"""The version of a site. A destination whose site has another version is rendered again in full."""

import pkgutil
import unicodedata
from functools import cache
from pathlib import Path
from zlib import crc32

import jinja2
import markupsafe
import pyromark

from archiver import __version__, search
from archiver.render import pages

PAGES_VERSION = 2
"""Raise this when the bytes of an existing site file outside search change. tests/site/test_versions.py checks."""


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
    # MarkupSafe states no version, and importlib.metadata is slow to load, so a checksum of its source stands for one.
    markup = crc32(Path(markupsafe.__file__).read_bytes())
    libraries = f"Jinja2 {jinja2.__version__}, MarkupSafe {markup:08x}, pyromark {pyromark.__version__}"
    ours = f"pages {pages_version()}, search {search.SEARCH_VERSION}"
    return f"{__version__} ({ours}, {libraries}, Unicode {unicodedata.unidata_version})"
