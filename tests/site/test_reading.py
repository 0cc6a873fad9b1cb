"""Order, neighbours, threads, previews, undated messages and renamed channels."""

import pytest

from archiver.format.events import CHANNEL_DESCRIPTION, CHANNEL_ID, CHANNEL_NAME
from archiver.render import placement
from tests.site.support import UNDATED, anchor, conversation_path, parse
from tests.support.events import message, relationship, uuid

MAIL, SLACK = {"source": "mail"}, {"source": "slack"}


def on(day):
    return f"2026-{day}T10:00:00Z"


def sequences(node):
    return [int(article["data-sequence"]) for article in node.all(".message")]


def neighbours(site, number):
    return parse(site / conversation_path(number)).texts(".neighbours a")


def test_a_whole_second_comes_before_its_fractions(publish):
    times = "2026-01-01T10:00:00Z", "2026-01-01T10:00:00.500000Z"
    site = publish([message(n, 1, time, title=f"Title {n}", metadata=MAIL) for n, time in enumerate(times, 1)])
    page = parse(site / conversation_path(1))
    assert (sequences(page), page.one("h1").text) == ([1, 2], "Title 1")


def test_earlier_mail_that_arrives_later_starts_the_conversation(publish):
    lines = [
        message(n, n, on(day), title=f"T{n}", channel="dev") for n, day in enumerate(("02-01", "03-01", "04-01"), 1)
    ]
    site = publish(lines)
    assert neighbours(site, 2) == ["← Previous T1", "Next → T3"]
    publish([message(4, 3, on("01-15"), author="starter", body="It began here.")], after=3)
    page = parse(site / conversation_path(3))
    assert sequences(page) == [4, 3]
    assert page.one(".summary").text.endswith("15 Jan 2026 to 1 Apr 2026")
    assert page.texts(".trail a") == ["dev", "January 2026"]
    january = parse(site / "channels/dev/2026-01.html")
    assert january.one("tbody small").text == "starter · 15 Jan 2026" and january.all("h2") == []
    assert january.one(".entry-preview").text.startswith("It began here.")
    assert parse(site / "channels/dev/2026-04.html").texts("h2") == ["Continued from other months"]
    expected = [["← Previous T3", "Next → T2"], ["← Previous T1"], ["Next → T1"]]
    assert [neighbours(site, number) for number in (1, 2, 3)] == expected


@pytest.mark.lengthy
def test_earlier_mail_that_arrives_later_names_the_conversation_everywhere(publish, cli):
    def mail(number, conversation, day, title, channel="dev", author="bob"):
        return message(number, conversation, on(day), title=title, channel=channel, author=author, metadata=MAIL)

    lines = [mail(1, 1, "03-01", "Re: Tides"), mail(2, 1, "04-01", "Re: Tides", "ops")]
    lines += mail(3, 2, "05-01", "Cites it", "ops"), mail(4, 3, "06-01", "Is cited", "misc")
    site = publish([*lines, relationship(5, 3, 1, "cites"), relationship(6, 2, 4, "cites")])
    publish([mail(7, 1, "02-01", "Tides", author="ann")], after=6)
    heading = parse(site / conversation_path(1)).one("h1")
    assert (heading.text, heading["data-title-of"]) == ("Tides", uuid(7))
    assert [page for page in site.rglob("*.html") if "Re: Tides" in page.read_text()] == []
    # A reply from a computer whose clock is wrong comes first, but does not name the conversation.
    publish([mail(8, 1, "01-01", "[dev] RE: Tides")], after=7)
    assert parse(site / conversation_path(1)).one("h1").text == "Tides"
    cli.ok("verify", site, "--site")


def test_slack_replies_stand_under_their_roots(publish, monkeypatch):
    monkeypatch.setattr(placement, "PAGE_MESSAGES", 6)
    lines = [message(n, time=on("01-04") if n > 5 else None, metadata=SLACK) for n in range(1, 8)]
    lines += relationship(8, 3, 1), relationship(9, 4, 2), relationship(10, 6, 1), relationship(11, 7, 2)
    page = parse(publish(lines) / conversation_path(1))
    assert sequences(page) == [1, 3, 6, 2, 4, 5]
    assert [sequences(thread) for thread in page.all(".thread")] == [[3, 6], [4]]
    assert page.texts(".day") == ["1 Jan 2026"]
    assert page.one(f"{anchor(2)} .relationships a")["href"] == f"../../{conversation_path(1, 2)}{anchor(7)}"


@pytest.mark.parametrize(
    ("bodies", "metadata", "preview"),
    [
        (["hi", "<b>anyone</b> here?"], SLACK, "hi · <b>anyone</b> here?"),
        (["Dear all,\n\nAnn wrote:\n> quoted\nMy own\nwords\n-- \nsignature", "A reply"], MAIL, "My own words"),
        (["word " * 100, "more"], SLACK, "word " * 31 + "word…"),
    ],
)
@pytest.mark.lengthy
def test_lists_show_what_was_said(publish, bodies, metadata, preview):
    site = publish([message(n, title="T", body=body, metadata=metadata) for n, body in enumerate(bodies, 1)])
    for path in "index.html", "channels/no_channel/index.html", "channels/no_channel/2026-01.html":
        assert parse(site / path).one(".entry-preview").text == preview


@pytest.mark.lengthy
def test_an_undated_mail_dates_nothing(publish):
    lines = [message(1, 1, on("03-01")), message(2, 1, UNDATED, author="late"), message(3, 2, UNDATED)]
    site = publish(lines)
    assert sequences(parse(site / conversation_path(1))) == [1, 2]
    for path in "index.html", "channels/no_channel/index.html", "channels/no_channel/1970-01.html":
        assert "1970" not in parse(site / path).one("main").text
    assert "from March 2026." in parse(site / "index.html").one(".hero p").text
    assert "1970" not in parse(publish(lines[2:], to=site.with_name("only")) / "index.html").one("main").text


@pytest.mark.lengthy
def test_each_bar_leads_to_its_month(publish):
    site = publish([message(1, 1, on("01-30"), channel="dev"), message(2, 2, on("02-02"), channel="dev")])
    hrefs = [bar["href"] for bar in parse(site / "index.html").all(".bars a")]
    assert hrefs == ["channels/dev/2026-01.html", "channels/dev/2026-02.html"]
    publish([message(3, 3, on("02-03"), channel="users")], after=2)
    months = [parse(site / bar["href"]).texts(".channels a") for bar in parse(site / "index.html").all(".bars a")]
    assert months == [["dev"], ["dev", "users"], ["dev", "users"]]


@pytest.mark.lengthy
def test_a_renamed_channel_keeps_its_pages_and_shows_its_latest_name(publish):
    def named(sequence, day, name, **more):
        metadata = {CHANNEL_ID: "C1", CHANNEL_NAME: name, **more}
        return message(sequence, sequence, on(day), channel="dev", metadata=metadata)

    site = publish([message(1, 1, on("01-01"), channel="dev")])
    description = {CHANNEL_DESCRIPTION: "For *builders* <script>"}
    publish([named(2, "03-01", "core", **description), named(3, "02-01", "older")], after=1)
    channel = parse(site / "channels/dev/index.html")
    assert (channel.one("h1").text, channel.one(".prose").text) == ("core", "For builders <script>")
    assert parse(site / conversation_path(1)).texts(".trail a")[0] == "core"
    assert b'content="0; url=../../channels/dev/index.html"' in (site / "channels/core/index.html").read_bytes()
    publish([], "--channel-description", "core=Ours", after=3)
    assert parse(site / "channels/dev/index.html").one(".prose").text == "Ours"
    publish([message(4, 4, channel="core")], after=3)
    assert parse(site / "channels/core/index.html").one(".summary").text.startswith("1 message")
