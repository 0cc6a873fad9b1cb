"""The Markdown settings, Reply links, descriptions for search engines and robots.txt."""

from shutil import rmtree
from urllib.parse import parse_qs, urlsplit
from urllib.robotparser import RobotFileParser

import pytest

from archiver.format.events import MAIL_ID
from archiver.storage.store import STATE
from tests.site.support import conversation_path, parse, sent_to
from tests.support.events import message, relationship, uuid

BASE = "https://example.org/lists/"


def tags(page):
    named = [tag for tag in page.all("meta") if "content" in tag.attributes]
    return {tag.attributes.get("property") or tag.attributes.get("name"): tag["content"] for tag in named}


@pytest.mark.lengthy
def test_the_texts_are_plain_markdown_and_outlive_a_lost_marker(publish, cli, export, tmp_path):
    intro = tmp_path / "intro.md"
    intro.write_text("# Hello\nThe *harbour's*\nlist {{ 7 * 7 }} [x](javascript:go)\n\n<div>\n<script>go()</script>")
    options = "--introduction", intro, "--contact", "help@example.org", "--channel-description", "dev=[a=b](about.html)"
    site = publish([message(1, channel="dev")], *options)
    assert "'deb'" in cli("publish", export([], after=1), site, "--channel-description", "deb=Mistyped").err
    intro.unlink()
    rmtree(site / STATE)
    publish([message(2, channel="dev")], after=1)
    cli.ok("verify", site, "--site")
    home = parse(site / "index.html")
    assert home.one(".prose").text == "Hello The harbour's list {{ 7 * 7 }} x <div> <script>go()</script>"
    assert (len(home.all("h1")), home.one(".prose em").text, home.one(".prose a")["href"]) == (1, "harbour's", "#")
    assert tags(home)["description"].startswith("Hello The harbour's list")
    assert parse(site / "channels/dev/index.html").one(".prose a")["href"] == "../../about.html"
    assert parse(site / "about.html").one(".prose a")["href"] == "mailto:help@example.org"
    assert "Request a removal" in parse(site / conversation_path(1)).texts(".colophon a")

    publish([], "--introduction", "", "--contact", "", "--channel-description", "dev=", after=2)
    assert not any(parse(site / path).all(".prose") for path in ("index.html", "about.html", "channels/dev/index.html"))


@pytest.mark.parametrize(
    "option",
    [
        ("--introduction", "absent.md"),
        ("--contact", "x" * 20_001),
        ("--posting-address", "dev=a@example.org,b@example.org"),
        ("--posting-address", "a@example.org\nBcc: b@example.org"),
        ("--old-url-folder", "../up"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(cli, export, tmp_path, option):
    cli.fails(3, "invalid_input", "publish", export([message(1)]), tmp_path / "public", *option)
    assert not (tmp_path / "public").exists()


def test_a_reply_link_goes_to_the_mails_own_list_and_threads(publish):
    def mail(sequence, channel, title, **metadata):
        return message(sequence, channel=channel, title=title, metadata={"source": "mail", **metadata})

    lines = [mail(1, "dev", "A & b?\nBcc: x", **{MAIL_ID: "1+a%@example.org"}), mail(2, "users", "Re: A")]
    lines += mail(3, "other", "A", **sent_to("dev")), mail(4, "other", "A"), message(5, channel="dev")
    addresses = "--posting-address", "dev=dev@example.org", "--posting-address", "users=users@example.org"
    site = publish([*lines, relationship(6, 2, 1)], *addresses)
    links = [urlsplit(link["href"]) for link in parse(site / conversation_path(1)).all(".message-reply")]
    assert [link.path for link in links] == ["dev@example.org", "users@example.org", "dev@example.org"]
    first, made_up = "<1+a%@example.org>", f"<{uuid(2)}@archiver.invalid>"
    assert [parse_qs(link.query) for link in links[:2]] == [
        {"subject": ["Re: A & b? Bcc: x"], "In-Reply-To": [first], "References": [first]},
        {"subject": ["Re: A"], "In-Reply-To": [made_up], "References": [f"{first} {made_up}"]},
    ]
    publish([], "--posting-address", "all@example.org", after=6)
    assert len(parse(site / conversation_path(1)).all(".message-reply")) == 4


def test_every_page_describes_itself(publish):
    lines = [message(n, n, title='"A" <b>', body='Say "hi" & <go>', channel=f"list-{n}") for n in (1, 2)]
    site = publish(lines, "--base-url", BASE, "--title", 'R&D "talk"')
    for path in site.rglob("*.html"):
        found = tags(parse(path))
        assert found["description"] == found["og:description"] != "" != found["og:title"], path
        assert found["og:site_name"] == 'R&D "talk"'
    found = tags(parse(site / conversation_path(1)))
    assert (found["og:title"], found["description"]) == ('"A" <b>', 'Say "hi" & <go>')
    assert found["og:url"] == BASE + conversation_path(1)


def test_robots_txt_allows_pages_and_yields_to_the_operators_own(publish, cli):
    site = publish([message(1)], "--base-url", BASE)
    robots = RobotFileParser()
    robots.parse((site / "robots.txt").read_text().splitlines())
    assert robots.site_maps() == [f"{BASE}sitemap.xml"]
    assert robots.can_fetch("any", BASE + conversation_path(1)) and not robots.can_fetch("any", f"{BASE}search/a.bin")
    (site / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    publish([message(1)], "--rebuild-site")
    assert (site / "robots.txt").read_text() == "User-agent: *\nDisallow: /\n"
    cli.ok("verify", site, "--site")
