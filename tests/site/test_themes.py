"""Themes override templates and styles, inside a sandbox, and a bad one is refused before anything is written."""

import runpy
from pathlib import Path

import pytest

from archiver.errors import InvalidInput
from archiver.render import pages, site, version
from archiver.storage.store import STATE
from tests.site.support import conversation_path, parse
from tests.support.events import message, write_export
from tests.support.places import overwrite, tree

ROOT = Path(__file__).parents[2]
EXTENDS = '{%% extends "default/%s" %%}'


@pytest.fixture
def theme(tmp_path):
    def write(files):
        for path, data in files.items():
            overwrite(tmp_path / "theme", path, data if isinstance(data, bytes) else data.encode())
        return "--theme", tmp_path / "theme"

    return write


def sheets(folder):
    links = parse(folder / "index.html").all("link")
    return [(folder / link["href"]).read_text() for link in links if link["rel"] == "stylesheet"]


@pytest.mark.lengthy
def test_a_theme_extends_templates_and_adds_files_until_it_is_dropped(publish, theme, tmp_path):
    footer = '{% block footer %}<footer>{{ site.title }}<img src="{{ root }}{{ site.theme }}a/logo.png"></footer>'
    files = {
        "templates/base.html": '\ufeff{% extends "default/base.html" %}\r\n' + footer + "{% endblock %}",
        "static/theme.css": ":root { --accent: purple }",
        "static/a/logo.png": b"\x89PNG",
        "templates/Thumbs.db": b"\xd0\xcf",
        "index.html": "stray",
    }
    publish([message(1)], *theme(files), "--title", "<Tides>")
    folder = publish([message(1), message(2, 2)])
    page = folder / conversation_path(2)
    assert parse(page).all("footer")[-1].text == "<Tides>"
    assert (page.parent / parse(page).one("footer img")["src"]).read_bytes() == b"\x89PNG"
    assert "--muted" in sheets(folder)[0] and sheets(folder)[1] == files["static/theme.css"]
    assert not any(data.startswith(b"stray") for data in tree(folder).values())

    publish([], "--theme", "", after=2)
    plain = publish([message(1), message(2, 2)], "--title", "<Tides>", to=tmp_path / "plain")
    for prefix in ("theme/", "static/", "c/", "channels/"):
        assert tree(folder, prefix) == tree(plain, prefix)


def test_a_stylesheet_of_the_same_name_replaces_the_built_in_one(publish, theme):
    (sheet,) = sheets(publish([message(1)], *theme({"static/site.css": "body { color: purple }"})))
    assert "color: purple" in sheet and ".calendar" in sheet and ".colophon" not in sheet


@pytest.mark.lengthy
def test_copies_of_the_built_in_templates_give_the_same_pages_in_the_sandbox(cli, theme, tmp_path):
    copies = {f"templates/{path.name}": path.read_bytes() for path in (ROOT / "templates").iterdir()}
    for name, options in (("themed", theme(copies)), ("plain", ())):
        cli.ok("publish", ROOT / "examples/events.jsonl", tmp_path / name, "--base-url", "https://x.example", *options)
    themed, plain = (tree(tmp_path / name) for name in ("themed", "plain"))
    assert [path for path in plain if not path.startswith(STATE) and themed[path] != plain[path]] == []


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("templates/home.html", "\n{% if %}", "templates/home.html, line 2"),
        ("templates/parts.html", "{{ 1 | nonesuch }}", "nonesuch"),
        ("templates/index.html", "", "home.html"),
        (
            "templates/home.html",
            EXTENDS % "home.html" + "\n{% block introductoin %}{% endblock %}",
            'n "introduction"?',
        ),
        ("templates/base.html", EXTENDS % "base.html" + "\n{% block foter %}{% endblock %}", "base.html, line 2"),
        ("static/style.css", "", "theme.css"),
        ("static/site.css", "é".encode("utf-16"), "not UTF-8"),
        ("templates/month.html", "\n\n{{ mnth }}", "templates/month.html, line 3: 'mnth' is undefined"),
        ("templates/provenance.html", "{{ post.provenance.typo }}", "typo"),
        ("templates/conversation.html", "{{ conversation.message_count + 1 }}", "NoneType"),
        ("templates/base.html", '{% extends "base.html" %}', "default/NAME"),
        ("templates/about.html", '{% include "../pyproject.toml" %}', "there is no template"),
        ("templates/home.html", "{{ site.__class__ }}", "unsafe"),
        ("templates/home.html", "{{ entries.append(1) }}", "unsafe"),
        ("templates/home.html", "{{ 'x' * 10**9 }}", "too large"),
        ("templates/home.html", "{{ [1, 2] | random }}", "random"),
        ("templates/home.html", "{{ '\\ud800' }}", "home.html"),
        ("templates/home.html", "é".encode("utf-16"), "not UTF-8"),
        ("base.html", "", "no files in templates/ or static/"),
        ("static/all.css", "", "theme.css"),
    ],
)
@pytest.mark.lengthy
def test_a_bad_theme_is_refused_with_its_cause(cli, theme, tmp_path, path, text, cause):
    export = write_export(tmp_path / "events.jsonl", [message(1)])
    error = cli.fails(3, "invalid_input", "publish", export, tmp_path / "public", *theme({path: text}))
    assert cause in error["message"]
    assert not (tmp_path / "public").exists()


@pytest.mark.parametrize("path", ["static/../../index.html", "static//a", "static/a\\b", "static/" + "a" * 300])
def test_a_stored_theme_cannot_name_other_places(path):
    with pytest.raises(InvalidInput, match="cannot be a path"):
        site.check_theme({path: b""})


def test_a_new_page_module_changes_the_version_and_a_helper_module_is_no_kind(tmp_path, monkeypatch):
    before, kinds = version.pages_version(), site.KINDS
    (tmp_path / "helper.py").write_text("WIDTH = 3\n")
    monkeypatch.setattr(pages, "__path__", [*pages.__path__, str(tmp_path)])
    assert version.pages_version() != before
    assert runpy.run_path(site.__file__)["KINDS"] == kinds


def test_a_theme_may_bring_blocks_of_its_own(publish, theme):
    footer = "{% block footer %}{% block legal %}{% endblock %}{{ self.extra() }}{% endblock %}"
    files = {
        "templates/base.html": EXTENDS % "base.html" + footer + "{% block extra %}<aside>B</aside>{% endblock %}",
        "templates/home.html": EXTENDS % "home.html" + "{% block legal %}<aside>A</aside>{% endblock %}",
    }
    assert parse(publish([message(1)], *theme(files)) / "index.html").texts("aside") == ["A", "B"]
