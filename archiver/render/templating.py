"""Turns a template and its variables into the bytes of a file."""

import re
import shlex
import traceback
from collections.abc import Mapping, MutableMapping
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape
from msgspec import Struct

from archiver.errors import InvalidInput
from archiver.render import labels
from archiver.render.assets import Assets
from archiver.render.body.text import visible
from archiver.render.compiled import CompiledTemplates
from archiver.render.job import SiteSettings
from archiver.render.settings_text import summary_of


def policy(scripts: str = "'self'", connections: str = "'self'") -> Markup:
    """Return a Content-Security-Policy, given where a page's scripts may come from and where they may connect."""
    return Markup(
        f"default-src 'none'; script-src {scripts}; style-src 'self'; img-src 'self' data:; font-src 'self'; "
        f"connect-src {connections}; form-action 'self'; base-uri 'none'"
    )


TEMPLATES = "templates/"
_TEMPLATE_SUFFIXES = (".html", ".xml", ".atom", ".svg", ".txt", ".jinja", ".j2")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Site(Struct, frozen=True):
    """Every template gets this as `site`. Its paths are relative to `root`."""

    title: str
    corpus_id: str
    base_url: str | None
    stylesheets: tuple[str, ...]
    icon: str
    theme: str
    """The folder of the theme's static files."""
    has_contact: bool
    """Whether about.html says how to ask for a removal."""


def site_of(settings: SiteSettings, corpus_id: str, assets: Assets) -> Site:
    title = labels.site_title(settings.title)
    files = assets.stylesheets, assets.icon, assets.folder
    return Site(title, corpus_id, settings.base_url, *files, has_contact=bool(settings.contact))


def templates_of(theme: Mapping[str, bytes]) -> dict[str, str]:
    return {
        path.removeprefix(TEMPLATES): text_of(path, data)
        for path, data in theme.items()
        if path.startswith(TEMPLATES) and path.endswith(_TEMPLATE_SUFFIXES)
    }


def text_of(path: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"The theme's {path} is not UTF-8 text. Save it as UTF-8.") from None


def _escaped(value: object) -> str:
    """Escape as the filter `e` does, but without making a `Markup`, which takes longer than the escaping."""
    if type(value) is not str:
        return escape(value)
    if "&" in value or "<" in value or ">" in value or "'" in value or '"' in value:
        value = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return value.replace("'", "&#39;").replace('"', "&#34;")
    return value


class _Environment(jinja2.Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Return a plain dict. Jinja's default is a ChainMap, which is slow to copy for each page."""
        return {**self.globals, **(d or {})}


class _BuiltIn(_Environment):
    """Runs a site without a theme. The built-in templates take items only with `[]`, and use `e` only where autoescape
    is off, so both can be done more quickly here than Jinja does them."""

    getattr = staticmethod(getattr)  # type: ignore[assignment]

    def __init__(self, **options: Any) -> None:
        super().__init__(bytecode_cache=CompiledTemplates(__file__), **options)
        self.filters["e"] = _escaped


class _Sandbox(_Environment, ImmutableSandboxedEnvironment):
    """Jinja's sandbox, extended to refuse a multiplication or power whose result would exhaust memory."""

    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [abs(value) if isinstance(value, int | float) else len(value) for value in (left, right)]
        repeats = not all(isinstance(value, int | float) for value in (left, right))
        if (operator == "**" and (sizes[1] > 64 or sizes[0] > 2**64)) or (repeats and sizes[0] * sizes[1] > 10**6):
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


class Renderer:
    """`overrides` are a theme's templates by name. A theme is untrusted code, so it runs in the sandbox."""

    def __init__(self, site: Site, overrides: Mapping[str, str]) -> None:
        self.site, self.overrides = site, overrides
        built_in = jinja2.PackageLoader("archiver")
        theme = jinja2.FunctionLoader({name: (text, TEMPLATES + name, None) for name, text in overrides.items()}.get)
        self._loader = jinja2.ChoiceLoader([theme, built_in, jinja2.PrefixLoader({"default": built_in})])
        self._environment = environment = (_Sandbox if overrides else _BuiltIn)(
            loader=self._loader,
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            optimized=False,  # Folding constants costs each run more time than it saves.
            cache_size=-1,  # An unbounded cache needs no bookkeeping for each page.
        )
        # The same archive must always give the same site.
        del environment.globals["lipsum"], environment.filters["random"]
        environment.globals.update(site=site, policy=policy())
        environment.filters.update(minute=labels.minute, day=labels.day, month=labels.month, counted=labels.count)
        environment.filters.update(number="{:,}".format, size=labels.size, visible=visible, shell_word=shlex.quote)
        environment.filters.update(summary=summary_of, depth_classes=labels.depth_classes)
        environment.tests.update(undated=labels.is_undated)

    def parse(self, template: str) -> nodes.Template:
        """Compile a template, to find its faults, and return its syntax tree."""
        environment = self._environment
        try:
            environment.get_template(template)
            return environment.parse(self._loader.get_source(environment, template)[0])
        except Exception as error:
            self._blame_theme(template, error)

    def render(self, path: str, template: str, variables: Mapping[str, Any]) -> bytes:
        base_url = self.site.base_url
        location = {"path": path, "root": "../" * path.count("/"), "canonical": base_url and base_url + path}
        try:
            pieces = self._environment.get_template(template).generate(location, **variables)
            if path.endswith(".html"):  # Joining first would widen the whole page to suit its widest character.
                return b"".join(map(str.encode, pieces))
            return _NOT_XML.sub("\ufffd", "".join(pieces)).encode()
        except Exception as error:  # A theme's template can raise anything.
            self._blame_theme(template, error)

    def _blame_theme(self, template: str, error: Exception) -> NoReturn:
        if not self.overrides:
            raise error
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(TEMPLATES)]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else f"rendering {template}"
        cause = str(error)[:300]
        if isinstance(error, jinja2.TemplateNotFound):
            cause = f"there is no template {cause}"
        elif isinstance(error, RecursionError):
            cause = 'a template extends or includes itself; the built-in one is called "default/NAME"'
        raise InvalidInput(f"The theme fails at {where}: {cause}. Mend it, or drop it with --theme ''.") from None
