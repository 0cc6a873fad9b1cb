"""Each person who wrote several messages has a page of their conversations."""

import pytest

from archiver.format.events import AUTHOR_KEY
from archiver.render import paths
from archiver.render.pages import author
from tests.site.support import anchor, conversation_path, parse, rewritten, stamps
from tests.support.events import message
from tests.support.places import tree

ANN, OTHER_ANN = "a" * 32, "b" * 32


def by(key, sequence, conversation, name="Ann Lee", time=None, **metadata):
    data = {"author": name, "title": f"Topic {conversation}", "metadata": {AUTHOR_KEY: key, **metadata}}
    return message(sequence, conversation, time, **data)


def author_links(site, conversation):
    return [
        link["href"].removeprefix("../../")
        for link in parse(site / conversation_path(conversation)).all(".author-link")
    ]


def test_a_key_makes_one_person_of_several_names_and_two_of_one(publish):
    lines = [by(ANN, 1, 1, "A. Lee"), by(OTHER_ANN, 2, 1), by(ANN, 3, 2), by(ANN, 4, 2, "ann@…"), by(OTHER_ANN, 5, 3)]
    lines += by(ANN, 6, 1, "Annie", "2001-01-01T00:00:00Z"), by("no key", 7, 3), message(8, 3, author="Ann Lee")
    site = publish(lines)
    page = parse(site / paths.author(ANN))
    assert (page.one("h1").text, page.texts(".entry-title")) == ("Ann Lee", ["Topic 2", "Topic 1"])
    assert page.one(".summary").text == "4 messages in 2 conversations · 1 Jan 2001 to 1 Jan 2026"
    assert page.all(".entry-title")[1]["href"] == f"../{conversation_path(1)}{anchor(6)}"
    by_name = paths.author(paths.author_identity(None, "Ann Lee"))
    assert author_links(site, 3) == [paths.author(OTHER_ANN), by_name, by_name]
    assert parse(site / "index.html").texts(".totals dd")[2] == "3"


@pytest.mark.lengthy
def test_the_second_message_brings_the_page_and_other_peoples_replies_leave_it_alone(publish):
    site = publish([by(ANN, 1, 1)])
    assert not tree(site, "authors/") and author_links(site, 1) == []
    publish([by(ANN, 2, 2, source="slack")], after=1)
    assert author_links(site, 1) == [paths.author(ANN)]
    assert parse(site / paths.author(ANN)).texts(".entry-preview")[0] == "Message number 2."
    before = stamps(site)
    publish([by(OTHER_ANN, 3, 1)], after=2)
    assert not [path for path in rewritten(site, before) if path.startswith("authors/")]


def test_numbered_pages_hold_all_of_a_prolific_authors_conversations(publish, monkeypatch):
    monkeypatch.setattr(author, "ENTRIES", 3)
    monkeypatch.setattr(author, "RECENT", 2)
    site = publish([by(ANN, n, n) for n in range(1, 9)])
    main = parse(site / paths.author(ANN))
    assert main.texts(".entry-title") == ["Topic 8", "Topic 7"]
    listed = [parse(site / "authors" / link["href"]).texts(".entry-title") for link in main.all(".pager a")]
    assert listed == [[f"Topic {n}" for n in numbers] for numbers in ((3, 2, 1), (6, 5, 4), (8, 7))]


@pytest.mark.lengthy
def test_the_operator_can_turn_the_pages_off_and_on(publish):
    lines = [by(ANN, 1, 1), by(ANN, 2, 1)]
    publish(lines)
    publish(lines, "--no-author-pages")
    site = publish([*lines, by(ANN, 3, 1)])
    assert not tree(site, "authors/") and author_links(site, 1) == []
    assert list(tree(publish([*lines, by(ANN, 3, 1)], "--author-pages"), "authors/")) == [paths.author(ANN)]
