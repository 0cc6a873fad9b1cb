"""The built-in templates are compiled once for an installation, and nothing else is ever run from there."""

import sys
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
import pytest

from archiver.render import compiled, templating
from archiver.render.assets import Assets
from archiver.render.job import SiteSettings
from tests.support.events import CORPUS


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (found := Path(cache_from_source(templating.__file__)).parent).mkdir(parents=True)
    return found


@pytest.fixture
def render(monkeypatch):
    """`render()` gives a page from a new renderer, and the number of templates that were compiled for it."""
    names, compile_ = [], jinja2.Environment.compile
    monkeypatch.setattr(jinja2.Environment, "compile", lambda *given: names.append(given[2]) or compile_(*given))

    def page(overrides=None):
        names.clear()
        renderer = templating.Renderer(templating.site_of(SiteSettings(), CORPUS, Assets({})), overrides or {})
        return renderer.render("lookup.html", "lookup.html", {}), len(names)

    return page


def test_a_second_run_compiles_nothing_until_a_version_changes(folder, render, monkeypatch):
    page, count = render()
    assert count == 2
    assert render() == (page, 0)
    monkeypatch.setattr(compiled, "site_version", lambda: "later")
    assert render() == (page, 2)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:200], lambda data: data.replace(b"</", b"<-"), lambda data: data[::-1]],
)
def test_a_damaged_entry_is_compiled_again(folder, render, damage):
    first = render()
    for entry in folder.glob("templating.*.*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert render() == first


def test_a_site_with_a_theme_neither_reads_nor_writes_entries(folder, render):
    theme = {"base.html": "{% block content %}{% endblock %}"}
    render(theme)
    assert not list(folder.glob("templating.*.*"))
    render()
    assert render(theme)[1] == 2


def test_nothing_is_kept_where_python_keeps_no_bytecode(folder, render, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    first = render()
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    folder.rmdir()
    assert render() == render() == first
