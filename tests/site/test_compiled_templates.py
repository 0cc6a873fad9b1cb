"""Compiled templates are kept between runs, and no state of that cache changes a page."""

import jinja2
import pytest

from archiver.render import compiled_templates, samples
from archiver.render.assets import Assets
from archiver.render.compiled_templates import CompiledTemplates
from archiver.render.job import SiteSettings
from archiver.render.templating import Renderer, site_of


@pytest.fixture
def render(tmp_path):
    """Gives the output of a template, and whether it had to be compiled."""

    def run(source="Hello, {{ name }}", options=""):
        compiled = []

        class Counting(jinja2.Environment):
            def compile(self, *arguments):
                compiled.append(arguments)
                return super().compile(*arguments)

        cache = CompiledTemplates(tmp_path / "compiled", options)
        template = Counting(loader=jinja2.DictLoader({"a": source}), bytecode_cache=cache).get_template("a")
        return template.render(name="Ada"), bool(compiled)

    return run


def test_a_template_is_compiled_again_only_if_it_or_the_compiler_changes(render, monkeypatch):
    assert [render(), render()] == [("Hello, Ada", True), ("Hello, Ada", False)]
    assert render("Bye, {{ name }}") == ("Bye, Ada", True)
    assert render("Bye, {{ name }}", options="other") == ("Bye, Ada", True)
    monkeypatch.setattr(compiled_templates, "site_version", lambda: "later")
    assert render("Bye, {{ name }}", options="other") == ("Bye, Ada", True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"Hello", b"Jello")),
        lambda path: path.write_bytes(path.read_bytes()[:100]),
        lambda path: path.write_bytes(b""),
        lambda path: path.chmod(0o666),
    ],
    ids=["altered", "cut", "empty", "writable by others"],
)
def test_a_file_that_cannot_be_trusted_is_replaced(render, tmp_path, spoil):
    render()
    spoil(*(tmp_path / "compiled").iterdir())
    assert [render(), render()] == [("Hello, Ada", True), ("Hello, Ada", False)]


def test_a_cache_that_cannot_be_written_is_done_without(render, tmp_path):
    (tmp_path / "compiled").write_text("This is not a folder.")
    assert [render(), render()] == [("Hello, Ada", True)] * 2


def test_a_theme_neither_fills_the_cache_nor_uses_it(tmp_path):
    def robots(overrides):
        renderer = Renderer(site_of(SiteSettings(), samples.ID, Assets({})), overrides, tmp_path / "compiled")
        return renderer.render("robots.txt", "robots.txt", {"folder": "/"})

    theme = {"robots.txt": "Ours"}
    assert robots(theme) == b"Ours" and not (tmp_path / "compiled").exists()
    built_in = robots({})
    assert len(list((tmp_path / "compiled").iterdir())) == 1
    assert (robots(theme), robots({})) == (b"Ours", built_in)
