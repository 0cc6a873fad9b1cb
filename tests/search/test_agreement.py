"""Search finds what a brute-force scan finds, and the browser reads text as Python does."""

import json
import random
import re
from collections import Counter

import pytest

from archiver.errors import InvalidInput
from archiver.reader import open_archive
from archiver.search.folding import folded, origins
from archiver.search.language import forms, searched_text
from archiver.search.query import parse_query
from archiver.search.rules import BUDGET
from tests.conftest import PLAIN_HOST
from tests.search.reading import in_browser, in_python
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
    ('"internationalization"', {"phrases": ["internationalization"]}),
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


def sequences(events):
    return [event["sequence"] for event in events]


def found(archive, query, **options):
    return [result[0] for result in in_python(archive, query, **options)["results"] if not result[2]]


def assert_agrees(archive, query, expected):
    """There is one result in each conversation that has a match, and a count that is called exact is so."""
    results = archive.search(query, limit=1000, grouped=True)
    whole = [result for result in results if not result.left_out]
    assert {result.observation.sequence for result in whole} <= set(sequences(expected)), query
    conversations = Counter(event["data"]["conversation_id"] for event in expected)
    assert sorted(result.conversation_id for result in whole) == sorted(conversations), query
    assert results.total >= len(expected), query
    if results.is_exact:
        assert results.total == len(expected), query
        assert {result.conversation_id: result.more + 1 for result in whole} == conversations, query


@pytest.mark.slow
def test_results_and_counts_agree_with_a_scan(sample):
    archive = open_archive(str(sample[0]))
    for query, meaning in CASES:
        expected = scan(sample[1], **meaning)
        assert expected, query
        assert_agrees(archive, query, expected)
    assert found(archive, "absent") == found(archive, "planner") == []


@pytest.mark.lengthy
def test_random_symbols_agree_with_a_search_for_substrings(publish):
    chance, pieces = random.Random(3), [*"%<[+=$/", "in", "c", " "]
    events = [message(n, n // 2, body="".join(chance.choices(pieces, k=30))) for n in range(1, 60)]
    archive, total = open_archive(str(publish(events))), 0
    for _ in range(60):
        query = "".join(chance.choices(pieces[:-1], k=chance.randint(1, 4)))
        literal = "(?<![a-z])" * query[0].isalpha() + re.escape(query) + "(?![a-z])" * query[-1].isalpha()
        expected = [event for event in events if re.search(literal, event["data"]["body"])]
        assert_agrees(archive, f'"{query}"', expected)
        total += len(expected)
    assert total > 500


@pytest.mark.slow
def test_the_browser_ranks_a_larger_archive_as_python_does(sample, serve, page):
    archive, chance = open_archive(str(sample[0])), random.Random(1)
    # The host is one without crypto.subtle.
    page.goto(serve(sample[0]).replace("127.0.0.1", PLAIN_HOST) + "search.html")
    queries = [query for query, _ in CASES[::2]] + [" ".join(chance.sample(VOCABULARY, size)) for size in (3, 6, 30)]
    for query in queries:
        assert in_browser(page, query, 4) == in_python(archive, query, 4), query
    assert in_browser(page, "error", 12, order="oldest") == in_python(archive, "error", 12, order="oldest")


@pytest.mark.lengthy
def test_common_words_beyond_the_byte_budget_are_checked_in_the_text(sample, monkeypatch):
    monkeypatch.setitem(BUDGET, "mostBytes", 1)
    archive = open_archive(str(sample[0]))
    first = archive.search("the naive", limit=1)
    assert first.total > len(scan(sample[1], ["the", "naïve"])) and not first.is_exact
    assert_agrees(archive, "the naive", scan(sample[1], ["the", "naïve"]))


def test_order_by_date(sample):
    archive = open_archive(str(sample[0]))
    by_time = sorted(scan(sample[1], ["naïve"]), key=lambda event: event["occurred_at"])
    for order, events in ("oldest", by_time), ("newest", by_time[::-1]):
        firsts = {}
        for event in events:
            firsts.setdefault(event["data"]["conversation_id"], event["sequence"])
        assert found(archive, "naive", order=order) == list(firsts.values())


@pytest.mark.slow
def test_both_sides_fold_parse_and_read_markdown_alike(sample, serve, page):
    page.goto(serve(sample[0]) + "search.html")
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, 63)]
    chance = random.Random(2)
    texts = ["".join(f"a{chr(point)}b " for point in points[at : at + 4096]) for at in range(0, len(points), 4096)]
    tricky = "aZ9 ._\n>éß東かが\u3099\uff9e한\u1161ก\u0e31\u0301\u200d\uffff\xa0½🎉𠀀"
    texts += ["".join(chance.choices(tricky, k=2000)) for _ in range(20)]
    markdown = [*"*_`[]()\\\n\r #<>a", "**", "```", "~~", "](", "&amp;", "&#35;", "https://x"]
    bodies = ["".join(chance.choices(markdown, k=25)) for _ in range(1500)]
    grammar = [
        *" '\"-.:()!%é",
        " ",
        " ",
        " OR ",
        "leak",
        "running",
        "title:",
        "author: ",
        "since:2020 ",
        "has:attachment ",
    ]
    queries = ["x" + "".join(chance.choices(grammar, k=chance.choice([4, 9, 40]))) for _ in range(1500)]
    folded_texts, shown, parsed = page.evaluate(
        """async ([texts, bodies, queries]) => {
            const [{ folded, origins }, { searchedText }, { parseQuery }] = await Promise.all(
                ["folding", "language", "query"].map((name) => import(`./static/search/${name}.js`)));
            const plain = (term) => [term.field, term.typed, term.chunks, term.forms];
            const parsed = (q) => {
                try {
                    const { clauses, excluded } = parseQuery(new URLSearchParams({ q }));
                    return [excluded, ...clauses].map((terms) => terms.map(plain));
                } catch (error) {
                    return error.message;
                }
            };
            return [
                texts.map((text) => origins(text).length === folded(text).length + 1 && folded(text)),
                bodies.map((body) => searchedText(body, "text/markdown")[0]),
                JSON.stringify(queries.map(parsed)),
            ];
        }""",
        [texts, bodies, queries],
    )

    def parsed_here(text):
        try:
            query = parse_query(text)
        except InvalidInput as error:
            return error.message
        groups = query.excluded, *query.clauses
        return [[[term.field, term.typed, list(term.chunks), list(term.forms)] for term in terms] for terms in groups]

    assert folded_texts == list(map(folded, texts))
    assert all(len(origins(text)) == len(folded(text)) + 1 for text in texts)
    assert shown == [searched_text(body, "text/markdown")[0] for body in bodies]
    for query, there in zip(queries, json.loads(parsed), strict=True):
        assert there == parsed_here(query), query


@pytest.mark.parametrize(
    "family",
    [
        "package packages packaged packaging",
        "library libraries",
        "class classes",
        "status statuses",
        "index indexes indices indexed",
        "use uses used using",
        "run runs running ran",
        "compile compiles compiled compiling compilation",
        "install installs installed installation",
        "optimise optimize optimized optimisation",
        "cookie cookies",
        "box boxes",
        "add added adding",
    ],
)
def test_each_form_of_a_word_finds_the_others(family):
    assert all(set(family.split()) <= set(forms(word)) for word in family.split())


def test_words_that_only_look_related_stay_apart():
    for one, other in ("note", "not"), ("news", "new"), ("parse", "par"), ("string", "str"), ("format", "form"):
        assert other not in forms(one) and one not in forms(other)


def test_spellings_that_readers_take_for_the_same(publish):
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
    archive = open_archive(str(publish(events)))
    for number, query in enumerate(same.values(), 1):
        assert found(archive, query) == [number], query
    assert found(archive, "カイト") == []
    assert found(archive, "JAVA_HOME v1.2") == [90]
    assert found(archive, "date:0001") == [91]
    assert found(archive, "since:9999-12-31") == [92]


def test_no_pair_is_lost_where_a_long_text_is_cut_or_invented_between_texts(publish):
    words = [f"w{number}" for number in range(400)]
    events = [
        message(1, title="head", body=" ".join(words)),
        message(2, body="next"),
        message(3, body="x" * 5000 + " y" + "\n" * 2000 + "z"),
    ]
    archive = open_archive(str(publish(events)))
    for at in range(0, 399, 40):
        assert found(archive, f'"{" ".join(words[at : at + 41])}"') == [1]
    assert archive.search('"head w0"').total == archive.search('"w399 next"').total == 0
    assert found(archive, '"y z"') == [3]
