"""The browser finds what a brute-force scan finds."""

import random
import re
from hashlib import sha256

from archiver.search.folding import fold
from archiver.search.postings import _CLASSES
from tests.conftest import PLAIN_HOST, AnyHostHandler
from tests.search.reading import all_results
from tests.search.scan import VOCABULARY, scan
from tests.support.events import message

CASES = [
    ("memory leak", {"phrases": ["memory", "leak"]}),
    ("MEMORY", {"phrases": ["memory"]}),
    ('"memory leak"', {"phrases": ["memory leak"]}),
    ("“the of the”", {"phrases": ["the of the"]}),
    ('"of the a" out', {"phrases": ["of the a", "out"]}),
    ("read.table", {"phrases": ["read.table"]}),
    ('"read table', {"phrases": ["read table"]}),
    ("R_HOME", {"phrases": ["r_home"]}),
    ("r.home", {"phrases": ["r.home"]}),
    ("4.2.1", {"phrases": ["4.2.1"]}),
    ("cafe STRASSE", {"phrases": ["café", "Straße"]}),
    ("naive", {"phrases": ["naïve"]}),
    ("東京", {"phrases": ["東京"]}),
    ("東京都", {"phrases": ["東京都"]}),
    ("索", {"phrases": ["索"]}),
    ("국어", {"phrases": ["국어"]}),
    ("ΕΛΛΑΔΑ Привет", {"phrases": ["Ελλάδα", "привет"]}),
    ("שלום", {"phrases": ["שלום"]}),
    ("internationalization", {"phrases": ["internationalization"]}),
    (VOCABULARY[-1], {"phrases": [VOCABULARY[-1]]}),
    ("only1", {"phrases": ["only1"]}),
    ("only400", {"phrases": ["only400"]}),
    ("only700", {"phrases": ["only700"]}),
    ("author:planner leak", {"phrases": ["leak"], "author": "planner"}),
    ('author:"redacteur en chef"', {"author": "Rédacteur en chef"}),
    ("from:翻訳 error", {"phrases": ["error"], "author": "翻訳"}),
    ("channel:general check", {"phrases": ["check"], "channel": "general"}),
    ('channel:"ops room"', {"channel": "Ops Room"}),
    ("since:2020-02-29 until:2020-06", {"since": "2020-02-29", "until": "2020-06"}),
    ("date:2018", {"until": "2018"}),
    ("the after:2019 before:2020-03-02", {"phrases": ["the"], "since": "2020", "until": "2020-03-01"}),
]


class NoRanges(AnyHostHandler):
    def do_GET(self):
        del self.headers["Range"]
        super().do_GET()


def sequences(events):
    return [event["sequence"] for event in events]


def test_results_and_counts_agree_with_a_scan(sample, serve, page):
    site, events = sample
    # Whole files are fetched once, which keeps thousands of results quick. The host is one without crypto.subtle.
    page.goto(serve(site, NoRanges).replace("127.0.0.1", PLAIN_HOST) + "search.html")
    for query, meaning in CASES:
        expected = sequences(scan(events, **meaning))
        count, is_exact, found = all_results(page, q=query)
        assert expected, query
        assert sorted(found) == expected, query
        assert count == len(expected) if is_exact else count >= len(expected), query


def test_random_queries_agree_with_a_scan_when_read_by_range(sample, serve, page):
    site, events = sample
    page.goto(serve(site) + "search.html")
    chance, total = random.Random(1), 0
    for _ in range(12):
        phrases = [" ".join(chance.sample(VOCABULARY[:12], 2)), chance.choice(VOCABULARY)]
        expected = sequences(scan(events, phrases))
        assert sorted(all_results(page, q=" ".join(f'"{phrase}"' for phrase in phrases))[2]) == expected, phrases
        total += len(expected)
    assert total > 30
    assert all_results(page, q="absent") == [0, True, []]
    assert all_results(page, q="planner") == [0, True, []]


def test_common_words_beyond_the_byte_budget_are_checked_in_the_text(sample, serve, page):
    site, events = sample
    page.goto(serve(site, NoRanges) + "search.html")
    expected = sequences(scan(events, ["the", "naïve"]))
    count, is_exact, found = all_results(page, budget=1, q="the naive")
    assert (count, is_exact, sorted(found)) == (len(scan(events, ["naïve"])), False, expected)
    assert count > len(expected)


def test_order_by_date(sample, serve, page):
    site, events = sample
    page.goto(serve(site, NoRanges) + "search.html")
    expected = sequences(sorted(scan(events, ["error"]), key=lambda event: event["occurred_at"]))
    assert expected != sorted(expected)
    assert all_results(page, q="error", order="oldest")[2] == expected
    assert all_results(page, q="error", order="newest")[2] == expected[::-1]


def test_both_sides_cut_all_of_unicode_into_the_same_words(sample, serve, page):
    page.goto(serve(sample[0]) + "search.html")
    points = [point for point in range(0x110000) if not 0xD800 <= point <= 0xDFFF]
    chance = random.Random(2)
    texts = ["".join(f"a{chr(point)}b " for point in points[at : at + 4096]) for at in range(0, len(points), 4096)]
    tricky = "aZ9 ._\n>éß東かが\u3099\uff9e한\u1161ก\u0e31\u0301\u200d\uffff\xa0½🎉𠀀"
    texts += ["".join(chance.choices(tricky, k=2000)) for _ in range(20)]
    in_browser = page.evaluate(
        """async (texts) => {
            const { wordsOf } = await import("./static/search/words.js");
            const { sha256Hex } = await import("./static/verify/sha256.js");
            const spelled = (text) => Array.from(wordsOf(text), (word) => word.joiner + word.text).join("");
            return Promise.all(texts.map((text) => sha256Hex(new TextEncoder().encode(spelled(text)))));
        }""",
        texts,
    )

    def spelled(text):
        classes = re.sub(rb"\A[\0-/]+|[\0-/]+\Z", b"", fold(text).translate(_CLASSES))
        return b" " + re.sub(rb"[\0-/]+", lambda gap: {b"\1": b".", b"\2": b"_"}.get(gap[0], b" "), classes)

    assert in_browser == [sha256(spelled(text)).hexdigest() for text in texts]


def test_spellings_that_readers_take_for_the_same(publish, serve, page):
    same = {
        "Łódź Ørsted": "lodz orsted",
        "İstanbul": "istanbul",
        "ﬁle ＡＢＣ": "file abc",
        "hy\xadphen": "hyphen",
        "ｶﾞｲﾄﾞ": "ガイド",
        "\u1112\u1161\u11ab\u1100\u1173\u11af": "한글",
        "مَرْحَبًا": "مرحبا",
        "ภาษาไทยง่าย": "ไทย",
        "don’t": "don't",
        "हिन्दी": "हिन्दी",
        "R言語で": "r 言語",
    }
    events = [message(number, body=body) for number, body in enumerate(same, 1)]
    events.append(message(90, body=r"Set JAVA\_HOME, see v1\.2", content_type="text/markdown"))
    events += [message(91, body="old", time="0001-01-01T00:00:00Z"), message(92, time="9999-12-31T23:59:59Z")]
    page.goto(serve(publish(events)) + "search.html")
    for number, query in enumerate(same.values(), 1):
        assert all_results(page, q=query)[2] == [number], query
    assert all_results(page, q="カイト")[2] == []
    assert all_results(page, q="JAVA_HOME v1.2")[2] == [90]
    assert all_results(page, q="date:0001")[2] == [91]
    assert all_results(page, q="since:9999-12-31")[2] == [92]


def test_no_pair_is_lost_where_a_long_text_is_cut_or_invented_between_texts(publish, serve, page):
    words = [f"w{number}" for number in range(400)]
    events = [
        message(1, title="head", body=" ".join(words)),
        message(2, body="next"),
        message(3, body="x" * 5000 + " y" + "\n" * 2000 + "z"),
    ]
    page.goto(serve(publish(events), NoRanges) + "search.html")
    for at in range(0, 399, 40):
        assert all_results(page, q=f'"{" ".join(words[at : at + 41])}"')[2] == [1]
    assert all_results(page, q='"head w0"')[0] == all_results(page, q='"w399 next"')[0] == 0
    assert all_results(page, q='"y z"')[2] == [3]
