"""Jinja as the site uses it: always escaping, and in a sandbox once a theme, which is a stranger's code, has a part."""

import shlex
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from archiver.render import labels
from archiver.render.body.text import visible

TEMPLATES = "templates/"
"""The folder of a theme's templates."""


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [abs(value) if isinstance(value, int | float) else len(value) for value in (left, right)]
        repeats = not all(isinstance(value, int | float) for value in (left, right))
        if (operator == "**" and (sizes[1] > 64 or sizes[0] > 2**64)) or (repeats and sizes[0] * sizes[1] > 10**6):
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


def environment_for(overrides: Mapping[str, str]) -> jinja2.Environment:
    """`overrides` are a theme's templates by name. They reach the built-in ones as `default/NAME`."""
    built_in = jinja2.PackageLoader("archiver")
    theme = jinja2.FunctionLoader(lambda name: (overrides[name], TEMPLATES + name, None) if name in overrides else None)
    environment = (_Sandbox if overrides else jinja2.Environment)(
        loader=jinja2.ChoiceLoader([theme, built_in, jinja2.PrefixLoader({"default": built_in})]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    # The same archive must always give the same site.
    del environment.globals["lipsum"], environment.filters["random"]
    environment.filters.update(
        minute=labels.minute,
        day=labels.day,
        month=labels.month,
        number=labels.number,
        counted=labels.count,
        size=labels.size,
        visible=visible,
        shell_word=shlex.quote,
    )
    return environment
