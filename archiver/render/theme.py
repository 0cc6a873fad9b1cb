"""Checks the names of a theme's files before anything is written."""

import posixpath
import re
from collections.abc import Mapping

import jinja2

from archiver.errors import InvalidInput
from archiver.render.assets import JOINED_SHEET, STATIC, THEME_SHEET, built_in_sheets
from archiver.render.templating import TEMPLATES, templates_of, text_of

_UNSAFE_PATH = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|(?:^|/)(?:\.|/|$)")


def check_theme_files(theme: Mapping[str, bytes]) -> None:
    used = [path for path in theme if path.startswith((STATIC, TEMPLATES))]
    if not used:
        raise InvalidInput(
            f"The theme has no files in {TEMPLATES} or {STATIC}, and nothing else in it is used. "
            f"Put styles in {STATIC}{THEME_SHEET}, and templates such as base.html in {TEMPLATES}."
        )
    for path in used:
        if _UNSAFE_PATH.search(path) or len(path.encode()) > 200:
            raise InvalidInput(f"The theme's {path[:200]!r} cannot be a path of the site. Give it a short, plain name.")
    if STATIC + JOINED_SHEET in theme:
        raise InvalidInput(f"The site makes {JOINED_SHEET} itself. Call the theme's {STATIC}{THEME_SHEET} instead.")

    # A misnamed template or stylesheet would otherwise be ignored silently.
    texts = {TEMPLATES + name: text for name, text in templates_of(theme).items()}
    texts |= {path: text_of(path, data) for path, data in theme.items() if re.fullmatch(f"{STATIC}.*[.]css", path)}
    known = [TEMPLATES + name for name in jinja2.PackageLoader("archiver").list_templates()]
    known += [STATIC + name for name in (THEME_SHEET, *built_in_sheets())]
    for path in sorted(texts.keys() - known):
        folder, name = path.partition("/")[0], posixpath.basename(path)
        if not any(name in text for other, text in texts.items() if other != path):
            names = ", ".join(posixpath.basename(other) for other in known if other.startswith(folder))
            raise InvalidInput(f"Nothing uses the theme's {path}. Delete it, or give it one of these names: {names}.")
