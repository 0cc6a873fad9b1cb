"""A conversation is listed under every channel that has one of its messages."""

from xml.etree import ElementTree

import pytest

from archiver.format.events import FURTHER_CHANNELS
from tests.site.support import anchor, conversation_path, parse, rewritten, sent_to, stamps
from tests.support.events import message, uuid

BASE = "https://example.org/lists/"
THREAD = [
    message(1, 1, "2026-01-05T10:00:00Z", title="Release", channel="dev", metadata=sent_to("announce", "dev")),
    message(2, 1, "2026-01-06T10:00:00Z", channel="dev"),
    message(3, 1, "2026-02-07T10:00:00Z", channel="users", author="tester"),
    message(4, 1, "2026-03-08T10:00:00Z", channel="users"),
]


def channels_of(site):
    return sorted(parse(site / "channels/index.html").texts(".channels a"))


@pytest.mark.parametrize(
    ("channel", "sequences", "months"),
    [
        ("dev", [4, 3, 2, 1], ["2026-01", "2026-02", "2026-03"]),
        ("announce", [1], ["2026-01"]),
        ("users", [4, 3], ["2026-02", "2026-03"]),
    ],
)
@pytest.mark.lengthy
def test_each_channel_lists_the_conversation_with_its_own_messages(publish, channel, sequences, months):
    site = publish(THREAD, "--base-url", BASE)
    folder = site / "channels" / channel
    assert parse(folder / "index.html").one(".summary").text.startswith(f"{len(sequences)} message")
    assert "in 1 conversation," in parse(folder / "index.html").one(".summary").text
    assert sorted(path.stem for path in folder.glob("*.html")) == [*months, "index"]
    sitemap = (site / "channels/sitemap-1.xml").read_text()
    for page in folder.glob("*.html"):
        assert parse(page).texts(".entry-title") == ["Release"]
        assert sitemap.count(f"{BASE}channels/{channel}/{page.name}") == 1
    ids = [element.text for element in ElementTree.parse(folder / "feed.atom").findall("{*}entry/{*}id")]
    assert ids == [f"urn:uuid:{uuid(sequence)}" for sequence in sequences]


def test_the_whole_site_counts_each_message_once(publish):
    site = publish(THREAD)
    home = parse(site / "index.html")
    assert home.texts(".totals dd") == ["4", "1", "2"]
    assert home.texts(".entry-title") == ["Release"]
    assert home.one("figcaption").text.endswith("with 1")
    assert len(ElementTree.parse(site / "feed.atom").findall("{*}entry")) == 4


def test_the_conversation_names_its_channels_and_a_later_one_opens_where_it_joined(publish):
    site = publish(THREAD)
    page = parse(site / conversation_path(1))
    assert page.texts(".trail a")[0] == "dev"
    assert page.one(".further-channels").text == "Also in announce, users"
    month = parse(site / "channels/users/2026-02.html")
    assert month.one(".entry-title")["href"] == f"../../{conversation_path(1)}{anchor(3)}"
    assert month.one("tbody small").text == "tester · 7 Feb 2026"


def test_a_reply_leaves_the_other_channels_alone(publish):
    site = publish(THREAD)
    before = stamps(site)
    publish([message(5, 1, "2026-03-09T10:00:00Z", channel="dev")], after=4)
    assert [path for path in rewritten(site, before) if "/announce/" in path or "/users/" in path] == []


def test_a_value_in_the_wrong_form_has_no_effect(publish):
    values = ["users", '"users"', '["users",1]', '["a", "b"]', '{"a":"b"}', "[" * 5000, '[""," "]', '["\\ud800"]']
    lines = [message(n, channel="dev", metadata={FURTHER_CHANNELS: value}) for n, value in enumerate(values, 1)]
    lines.append(message(20, channel="dev", body='"archiver.channels":"[\\"users\\"]"'))
    assert channels_of(publish(lines)) == ["dev"]


def test_a_cross_post_without_a_channel_of_its_own_begins_in_its_first(publish):
    assert channels_of(publish([message(1, metadata=sent_to("dev", "users"))])) == ["dev", "users"]


def test_only_the_first_hundred_further_channels_count(publish):
    site = publish([message(1, channel="dev", metadata=sent_to(*(f"list-{n}" for n in range(5000))))])
    assert len(channels_of(site)) == 101
