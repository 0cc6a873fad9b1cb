"""The styles, scripts and images of a site: the product's own, and a theme's."""

from collections.abc import Mapping
from pathlib import Path

from archiver.format.canonical import digest, encode

_BUILT_IN = Path(__file__).parent.parent / "site"
STATIC = "static/"
JOINED_SHEET = "all.css"
THEME_SHEET = "theme.css"


def built_in_sheets() -> list[str]:
    """Return the names of the built-in stylesheets, in the order in which they are joined."""
    names = sorted(path.relative_to(_BUILT_IN).as_posix() for path in _BUILT_IN.rglob("*.css"))
    return sorted(names, key=lambda name: name != "site.css")


class Assets:
    """A theme's files lie in a folder named by their digest, which marks files of any type as the site's own."""

    def __init__(self, theme: Mapping[str, bytes]) -> None:
        themed = {path.removeprefix(STATIC): data for path, data in theme.items() if path.startswith(STATIC)}
        sheets = [themed.get(name, (_BUILT_IN / name).read_bytes()) for name in built_in_sheets()]
        self._in_folder = {JOINED_SHEET: b"\n".join(sheet.removeprefix(b"\xef\xbb\xbf") for sheet in sheets)} | themed
        self.folder = f"theme/archiver-{digest(encode(sorted(self._in_folder.items())))[:16]}/" if themed else STATIC
        self.stylesheets = tuple(self.folder + name for name in (JOINED_SHEET, THEME_SHEET) if name in self._in_folder)
        self.icon = f"{self.folder if 'icon.svg' in themed else STATIC}icon.svg"

    def files(self) -> dict[str, bytes]:
        """Return the contents of each file, by its path in the site."""
        built_in = [path for path in sorted(_BUILT_IN.rglob("*.*")) if path.suffix in (".js", ".svg")]
        files = {STATIC + path.relative_to(_BUILT_IN).as_posix(): path.read_bytes() for path in built_in}
        return files | {self.folder + name: data for name, data in self._in_folder.items()}
