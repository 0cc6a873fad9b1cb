"""The home page, channels, months, the chart and the feeds."""

from xml.etree import ElementTree

import pytest

from tests.site.support import anchor, conversation_path, parse
from tests.support.events import message, uuid

ATOM = {"": "http://www.w3.org/2005/Atom"}
LINES = [
    message(1, 1, "2025-12-30T10:00:00Z", title="Old", channel="dev", author="builder"),
    message(2, 2, "2026-01-05T10:00:00Z", title="Quiet", channel="dev"),
    message(3, 3, "2026-02-01T10:00:00Z", title="Elsewhere", channel="notes"),
    message(4, 1, "2026-03-02T10:00:00Z"),
    message(5, 1, "2026-03-01T10:00:00Z", body="a < b\nnext line"),
]


def rows(page):
    return [row.texts("bdi")[:2] + row.texts("td")[1:] for row in page.all(".entries tbody tr")]


def test_home_has_totals_channels_and_the_latest_first(publish):
    home = parse(publish(LINES, "--title", "Tides") / "index.html")
    assert (home.one("h1").text, home.texts(".totals dd")) == ("Tides", ["5", "3", "2"])
    assert home.texts(".channels a") == ["dev", "notes"]
    assert home.texts(".entry-title") == ["Old", "Elsewhere", "Quiet"]
    assert home.all("tbody tr")[0].one(".number a")["href"] == conversation_path(1) + anchor(4)
    assert home.all(".notice") == []


def test_months_list_what_began_and_what_went_on_in_them(publish):
    site = publish(LINES)
    assert rows(parse(site / "channels/dev/2025-12.html")) == [["Old", "builder", "2", "2 Mar 2026"]]
    assert parse(site / "channels/dev/2026-01.html").texts(".pager a") == ["← December 2025", "March 2026 →"]
    march = parse(site / "channels/dev/2026-03.html")
    assert march.texts("h2") == ["Continued from other months"]
    assert march.one(".entry-title")["href"] == f"../../{conversation_path(1)}{anchor(5)}"
    calendar = parse(site / "channels/dev/index.html").all(".calendar a")
    assert [cell["title"] for cell in calendar] == [
        *("January 2026: 1 message", "March 2026: 2 messages", "December 2025: 1 message")
    ]


@pytest.mark.parametrize(
    ("days", "bars"),
    [
        (["2026-01-01", "2026-01-01", "2026-02-03"], ["1 Jan 2026: 2", "3 Feb 2026: 1"]),
        (["2026-01-05", "2026-01-11", "2026-06-01"], ["the week of 5 Jan 2026: 2", "the week of 1 Jun 2026: 1"]),
        (["2020-01-01", "2020-01-31", "2022-05-05"], ["January 2020: 2", "May 2022: 1"]),
        (["0001-01-01", "2026-01-01", "9999-12-31"], ["January 0001: 1", "January 2026: 1", "December 9999: 1"]),
        ([f"{year}-01-01" for year in range(1950, 2020, 2)], [f"{year}: 1" for year in range(1950, 2020, 2)]),
    ],
)
@pytest.mark.lengthy
def test_the_chart_picks_a_unit_and_survives_wrong_dates(publish, days, bars):
    site = publish([message(n, time=f"{day}T00:00:00Z") for n, day in enumerate(days, 1)])
    home = parse(site / "index.html")
    assert home.texts(".bars title") == bars
    assert home.all(".axis text")
    for bar in home.all(".bars rect"):
        assert float(bar["width"]) > 0.5
        assert 0 <= float(bar["x"]) <= 100 - float(bar["width"])


@pytest.mark.parametrize(("base_url", "top"), [("", "../../"), ("https://example.org/a/", "https://example.org/a/")])
def test_a_channels_feed_has_its_newest_arrivals(publish, base_url, top):
    site = publish(LINES, "--base-url", base_url)
    feed = ElementTree.parse(site / "channels/dev/feed.atom").getroot()
    entries = feed.findall("entry", ATOM)
    assert [entry.findtext("id", None, ATOM) for entry in entries] == [f"urn:uuid:{uuid(n)}" for n in (5, 4, 2, 1)]
    assert feed.findtext("updated", None, ATOM) == "2026-03-02T10:00:00Z"
    assert entries[0].findtext("title", None, ATOM) == "Re: Old"
    assert entries[0].find("link", ATOM).get("href") == f"{top}{conversation_path(1)}{anchor(5)}"
    assert parse(entries[0].findtext("content", None, ATOM).encode()).one("pre").raw == "a < b\nnext line"
    whole = ElementTree.parse(site / "feed.atom").getroot()
    assert len(whole.findall("entry", ATOM)) == 5
    assert whole.findtext("id", None, ATOM) != feed.findtext("id", None, ATOM)
