"""Which build of the product wrote a site or a cache."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from archiver import __version__


@cache
def edition() -> str:
    """The version and a digest of the code and assets that shape pages: installs from git share version numbers."""
    package, digest = Path(__file__).parent, sha256()
    for folder in ("reader/index", "render", "search", "site", "templates"):
        for path in sorted((package / folder).rglob("*.*")):
            if path.suffix in (".py", ".html", ".xml", ".atom", ".css", ".js", ".svg", ".txt"):
                digest.update(f"{path.relative_to(package)}\0".encode() + path.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:12]}"
