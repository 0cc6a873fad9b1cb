"""`verify --site` on sites whose theme is costly, or whose host rewrites them."""

import re
import urllib.request

import pytest
from msgspec.structs import replace

from archiver.format.canonical import encode
from archiver.publish.destination import marker, themes
from archiver.storage import open_store
from archiver.storage.headers import cache_control
from tests.support.events import history
from tests.support.places import overwrite, published

pytestmark = pytest.mark.slow

ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
SWELLING = "{% set s = namespace(t='x') %}{% for a in range(40) %}{% set s.t = s.t ~ s.t %}{% endfor %}"


@pytest.fixture
def out(cli, export, tmp_path):
    cli.ok("publish", export(history(3)), tmp_path / "out", "--title", "Real")
    return tmp_path / "out"


@pytest.mark.parametrize("template", [ENDLESS, SWELLING, "{% if site.title == 'Real' %}" + ENDLESS + "{% endif %}"])
def test_a_theme_is_stopped_at_its_limits(cli, out, monkeypatch, template):
    monkeypatch.setattr("archiver.verify.site.THEME_SECONDS", 2)
    monkeypatch.setattr("archiver.verify.confinement.MEMORY", 2**28)
    theme, known = {"templates/home.html": template.encode()}, marker.read_marker(open_store(str(out)))
    settings = replace(known.settings, theme=themes.theme_digest(theme))
    overwrite(out, themes.theme_key(settings.theme), encode(theme))
    overwrite(out, marker.KEY, encode(replace(known, settings=settings)))
    assert "The theme was stopped" in cli.fails(3, "invalid_input", "verify", out, "--site")["message"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (rb"</body>", b'<script src="/cdn-cgi/scripts/email-decode.min.js"></script></body>', "Cloudflare has"),
        (rb'(<a [^>]*href=)"([^"]*)\.html', rb'\1"\2', "Pretty URLs"),
        (rb"\n", b" ", "probably rewrites"),
        (rb"planner", b"someone", "--rebuild-site"),
    ],
)
def test_a_host_that_rewrites_pages_is_named(cli, out, serve, pattern, replacement, cause):
    for key, data in published(out).items():
        if key.endswith(".html"):
            overwrite(out, key, re.sub(pattern, replacement, data))
    advice = cli.fails(8, "integrity_failure", "verify", serve(out), "--site")["message"]
    assert cause in advice and ("--rebuild-site" in advice) == (cause == "--rebuild-site")


def test_pages_are_sent_with_no_transform(out, serve):
    with urllib.request.urlopen(serve(out)) as page:
        assert "no-transform" in page.headers["Cache-Control"] and "no-transform" in cache_control("index.html")


def test_the_home_page_in_place_of_another_counts_as_missing(cli, out, serve):
    overwrite(out, "about.html", (out / "index.html").read_bytes())
    error = cli.fails(8, "integrity_failure", "verify", serve(out), "--site")
    assert error["objects"] == [{"object": "about.html", "problem": "is missing"}]


def test_an_auditor_is_not_told_to_drop_a_failing_theme(cli, out):
    theme, known = {"templates/home.html": b"{{ 1 / 0 }}"}, marker.read_marker(open_store(str(out)))
    settings = replace(known.settings, theme=themes.theme_digest(theme))
    overwrite(out, themes.theme_key(settings.theme), encode(theme))
    overwrite(out, marker.KEY, encode(replace(known, settings=settings)))
    message = cli.fails(3, "invalid_input", "verify", out, "--site")["message"]
    assert "The theme fails" in message and "--theme" not in message
