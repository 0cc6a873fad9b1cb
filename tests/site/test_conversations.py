"""What a conversation's pages say."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.render import posts
from archiver.render.outline import outline
from tests.site.support import anchor, conversation_path, parse
from tests.support.events import OTHER, message, provenance, relationship, retraction, uuid


def test_a_message_has_the_markup_that_the_verifier_reads(publish):
    site = publish([message(7, time="2026-03-04T05:06:07.000008Z", author=" A  <b> ", title="Tides & times")])
    page = parse(site / conversation_path(1))
    article = page.one(anchor(7))
    assert (article["data-message-id"], article["data-sequence"]) == (uuid(7), "7")
    assert article.one(".message-author").raw == " A  <b> "
    time = article.one(".message-time")
    assert (time["datetime"], time.raw) == ("2026-03-04T05:06:07.000008Z", "2026-03-04 05:06 UTC")
    assert article.one(".message-verify")["href"] == f"../../verify.html#sequence=7&message={uuid(7)}"
    assert (page.one("h1").raw, page.one("h1")["data-title-of"]) == ("Tides & times", uuid(7))


def test_the_outline_follows_standing_replies(publish):
    lines = [message(n, author=f"agent-{n}") for n in (1, 2, 3, 4, 5)]
    lines += relationship(6, 2, 4), relationship(7, 4, 1), relationship(8, 3, 1), relationship(9, 5, 3)
    page = parse(publish([*lines, retraction(10, 9, author="moderator")]) / conversation_path(1))
    rows = [(row.one("bdi").text[-1], row["class"].split()[0]) for row in page.all(".outline li")]
    assert rows == [("1", "depth-0"), ("3", "depth-1"), ("4", "depth-1"), ("2", "depth-2"), ("5", "depth-0")]
    assert page.one(f"{anchor(2)} .message-parent")["href"] == anchor(4)
    assert page.all(f"{anchor(5)} .message-parent") == []
    assert page.texts(".retracted") == ["This replies to agent-3 Retracted by moderator, 2026-01-01 00:10 UTC"]


@given(st.dictionaries(st.integers(1, 9), st.integers(1, 12)))
def test_any_parents_give_each_message_once(parents):
    rows = outline(range(1, 10), parents)
    assert sorted(sequence for sequence, _ in rows) == list(range(1, 10))
    above = {}
    for sequence, depth in rows:
        assert depth == 0 or above[depth - 1] == parents[sequence]
        above[depth] = sequence


def test_relationships_between_conversations_show_at_both_ends(publish):
    lines = [message(1, 1, title="One"), message(2, 2, title="Two", author="builder"), relationship(3, 2, 1, "cites")]
    site = publish([*lines, relationship(4, 2, 1)])
    one, two = (parse(site / conversation_path(number)) for number in (1, 2))
    assert one.texts(".relationships li") == ["builder in “Two” cites this", "builder in “Two” replies to this"]
    assert two.texts(".relationships li") == ["This cites planner in “One”"]
    assert two.one(".message-parent")["href"] == f"../../{conversation_path(1)}{anchor(1)}"
    publish([retraction(5, 3)], after=4)
    assert [len(parse(site / conversation_path(number)).all(".retracted")) for number in (1, 2)] == [1, 1]


def test_a_much_cited_message_shows_the_first_citations_and_says_so(publish):
    count = posts.MAX_LINKS + 5
    lines = [message(1, 1), message(2, 2), *(relationship(n, 2, 1, "cites") for n in range(3, 3 + count))]
    items = parse(publish(lines) / conversation_path(1)).texts(".relationships li")
    assert len(items) == posts.MAX_LINKS + 1
    assert "more relationships" in items[-1]


def test_the_claimed_author_stands_apart_from_the_importer(publish):
    site = publish([provenance(1, claimed_source_author="forecaster", content_mode="quoted"), message(1)])
    page = parse(site / conversation_path(1))
    assert page.one(".message-author").text == "planner"
    assert page.one(".message-provenance summary").text == (
        "quoted from another corpus by planner. Claimed author: forecaster."
    )
    assert OTHER in page.one(".message-provenance").text
    assert "Unverified" in page.one(".message-provenance").text


def test_a_title_is_repeated_only_where_the_subject_changes(publish):
    titles = ["[list] Tides", "Re: [list] Tides", "[list] RE:  tides", "Surges (was: Tides)", None]
    site = publish([message(n, title=title) for n, title in enumerate(titles, 1)])
    assert parse(site / conversation_path(1)).texts(".message-title") == ["Surges (was: Tides)"]


def test_a_long_title_is_cut_in_headings_and_whole_on_its_message(publish):
    site = publish([message(1, title="long " * 1000)])
    page = parse(site / conversation_path(1))
    assert len(page.one("h1").text) <= 240
    assert page.one(".message-title").raw == "long " * 1000


@pytest.mark.parametrize(
    ("data", "name"),
    [
        ({"body": "> quoted\nMy own\nwords"}, "My own words"),
        ({"body": "# See **[this](https://example.org)** \\*", "content_type": "text/markdown"}, "See this *"),
        ({"body": "", "title": "  "}, "Untitled"),
    ],
)
@pytest.mark.lengthy
def test_an_untitled_conversation_goes_by_its_opening(publish, data, name):
    site = publish([message(1, **data)])
    assert (
        parse(site / conversation_path(1)).one("h1").text == parse(site / "index.html").one(".entry-title").text == name
    )


def test_chat_groups_an_authors_lines_and_marks_days(publish):
    said = [("a", "01T10:00"), ("a", "01T10:02"), ("b", "01T10:03"), ("b", "01T11:00"), ("b", "02T00:00")]
    lines = [message(n, time=f"2026-01-{time}:00Z", author=author) for n, (author, time) in enumerate(said, 1)]
    lines += [message(n, 2, metadata={"source": "mail"}) for n in (6, 7, 8)]
    site = publish([*lines, message(9, 3, body="long " * 200, metadata={"source": "zulip"})])
    chat = parse(site / conversation_path(1))
    assert [article["data-sequence"] for article in chat.all(".continues")] == ["2"]
    assert chat.texts(".day") == ["1 Jan 2026", "2 Jan 2026"]
    assert [len(parse(site / conversation_path(number)).all(".chat")) for number in (1, 2, 3)] == [1, 0, 1]


def test_a_long_conversation_is_paged(publish):
    site = publish([message(n) for n in range(1, 451)])
    pages = [parse(site / conversation_path(1, page)) for page in (1, 2, 3)]
    shown = [[int(article["data-sequence"]) for article in page.all(".message")] for page in pages]
    assert shown == [list(range(1, 201)), list(range(201, 401)), list(range(401, 451))]
    assert pages[0].one(".summary").text.startswith("450 messages")
    assert len(pages[0].all("#pages a")) == 3
    assert ["Later →" in page.texts(".pager a") for page in pages] == [True, True, False]


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.lengthy
def test_a_nul_does_not_end_a_name(publish, monkeypatch, jobs):
    monkeypatch.setattr("archiver.render.site.WORTH_WORKERS", 0)
    named = {"author": "plan\0ner", "title": "a\0b", "channel": "c\0d"}
    link, undone = relationship(3, 2, 1, "cites", author="link\0er"), retraction(5, 4, author="undo\0er")
    site = publish([message(1, **named), message(2, 2), link, relationship(4, 2, 1), undone], "--jobs", jobs)
    assert parse(site / conversation_path(1)).one("h1").text == "a␀b"
    links = parse(site / conversation_path(2)).texts(".relationships bdi")
    assert links == ["plan␀ner", "a␀b", "link␀er", "plan␀ner", "a␀b", "undo␀er"]
    assert parse(site / "index.html").texts(".entries bdi")[-3:] == ["a␀b", "plan␀ner", "c␀d"]


@pytest.mark.parametrize("has_theme", [False, True])
def test_names_and_titles_are_escaped_once_where_autoescape_is_off(publish, tmp_path, has_theme):
    text = "<i>&amp;'\"</i>"
    options = ["--title", text]
    if has_theme:
        (tmp_path / "theme/templates").mkdir(parents=True)
        (tmp_path / "theme/templates/moved.html").write_text("Moved")
        options += "--theme", tmp_path / "theme"
    fields = {"author": text, "title": text, "body": text, "channel": text}
    further = {"archiver.channels": json.dumps([f"{text}2"], separators=(",", ":"))}
    lines = [message(n, n, **fields) for n in (1, 2, 3)] + [message(4, 2, **fields, metadata=further)]
    site = publish(lines, *options)
    page = parse(site / conversation_path(2))
    for selector in ".message-author", ".outline bdi", ".neighbours bdi":
        assert page.texts(selector) == [text, text]
    assert page.texts("h1") == page.texts(".trail bdi") == page.texts(".brand bdi") == [text]
    assert page.texts(".further-channels bdi") == [f"{text}2"]
    assert page.texts("title") == [f"{text} · {text}"]
    assert [link["title"] for link in page.all(".conversation-tools a")] == [text, text]
    assert [tag.attributes.get("content") for tag in page.all("meta")].count(text) == 4
    assert [path for path in site.rglob("*.html") if "<i>" in path.read_text()] == []
