"""Checks the names of a theme's files and blocks before anything is written."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

import jinja2
from jinja2 import nodes

from archiver.errors import InvalidInput
from archiver.render.assets import JOINED_SHEET, STATIC, THEME_SHEET, built_in_sheets
from archiver.render.templating import TEMPLATES, Renderer, templates_of, text_of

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


def check_blocks(renderer: Renderer) -> None:
    """Refuse a block that no extended template has, which Jinja would ignore silently."""
    for name in renderer.overrides:
        trees = [renderer.parse(name)]
        extended = {name}
        while (extends := trees[-1].find(nodes.Extends)) and isinstance(extends.template, nodes.Const):
            if extends.template.value in extended:
                break  # Rendering reports the cycle.
            extended.add(extends.template.value)
            trees.append(renderer.parse(extends.template.value))
        if len(trees) == 1 or trees[-1].find(nodes.Extends):  # The name of its parent may be computed.
            continue
        inherited = {block.name for tree in trees[1:] for block in tree.find_all(nodes.Block)}
        # A template can also show a block by calling `self.NAME()`.
        called = {call.attr for tree in trees for call in tree.find_all(nodes.Getattr) if _is_self(call.node)}
        for block in _outer_blocks(trees[0]):
            if block.name not in inherited | called:
                nearest = get_close_matches(block.name, inherited, n=1)
                guess = f'Did you mean "{nearest[0]}"? ' if nearest else ""
                raise InvalidInput(
                    f'The theme fails at {TEMPLATES}{name}, line {block.lineno}: no page shows a block "{block.name}". '
                    f"{guess}The blocks that it can fill are: {', '.join(sorted(inherited))}."
                )


def _is_self(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) and node.name == "self"


def _outer_blocks(node: nodes.Node) -> Iterator[nodes.Block]:
    """Yield the blocks that are not inside another. One that is inside another is shown with it."""
    for child in node.iter_child_nodes():
        yield from [child] if isinstance(child, nodes.Block) else _outer_blocks(child)
