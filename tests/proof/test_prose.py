"""Links, mentions, signatures and list footers in a rendered body, and the browser's check of them."""

import json
import random

import pytest

from archiver.render.body import render_body
from tests.proof.test_comparison import compare  # noqa: F401
from tests.site.support import parse

MARKDOWN, PLAIN = "text/markdown", "text/plain"
MAIL = {"source": "mail"}
CHAT = {
    "source": "slack",
    "archiver.mentions": json.dumps(["@Mira", "@Mira Voss", "#dev\\_ops"], separators=(",", ":")),
}
HERE = f"../../c/ab/{'a' * 36}.html#m-{'b' * 36}"
HREFS = {"dev/2010-april/000068.html": HERE, "narrow/stream/7/near/5": HERE}
OLD = "https://old.example/pipermail/dev/2010-April/000068.html"
RULE = "_" * 47
FOOTER = f"{RULE}\nDev mailing list\nhttps://old.example/mailman/listinfo/dev"


def rendered(body, content_type=PLAIN, metadata=MAIL):
    return parse(str(render_body(body, content_type, metadata, HREFS)).encode())


URLS = [
    ("詳細は", "https://example.org/page", "を見てください。"),
    ("", "https://example.org/docs/", "をご覧ください"),
    ("", "https://example.org/a.html", "参照"),
    ("", "https://example.org/?q=1", "ページです"),
    ("", "https://example.org/page", "에서 확인"),
    ("请看", "https://example.org/page", "里面的内容"),
    ("", "https://ja.wikipedia.org/wiki/東京", "を見て"),
    ("", "https://ja.wikipedia.org/wiki/千と千尋", " "),
    ("", "https://日本語.jp/a", "。"),
    ("", "https://fr.wikipedia.org/wiki/Été", "."),
]


@pytest.mark.parametrize(("before", "url", "after"), URLS)
def test_a_url_ends_where_an_unspaced_sentence_goes_on(before, url, after):
    assert rendered(before + url + after).one("a")["href"] == url


FOLDS = [
    ("Hi\n\n-- \nMira\nHarbour Office", [("Signature", "-- Mira Harbour Office")]),
    ("Hi\n--\nMira", [("Signature", "-- Mira")]),
    (f"Hi\n{FOOTER}", [("List footer", " ".join(FOOTER.split()))]),
    (
        f"Hi\n-- \nMira\n{'=' * 30}\nOffice\n\n{FOOTER}",
        [("Signature", f"-- Mira {'=' * 30} Office"), ("List footer", " ".join(FOOTER.split()))],
    ),
    (
        "Hi\n--\nTo unsubscribe from this list: send a line",
        [("List footer", "-- To unsubscribe from this list: send a line")],
    ),
    ("Yes.\n-- \nMira\n\nOn Monday, Teo wrote:\n> Is it?", [("Signature", "-- Mira")]),
    ("Yes.\n-- \nMira\n\nAnd to this:\n> Is it?\nNo.", [("Signature", "-- Mira")]),
    ("Hi\n-- \nMira\n\nP.S. Do not run it.", [("Signature", "-- Mira")]),
    ("Hi\n-- \nMira\n[Attachment: plan.pdf, 3 bytes]", [("Signature", "-- Mira")]),
    ("See [1].\n-- \nMira\n\n[1] The manual", [("Signature", "-- Mira")]),
    ("-- \nThe whole mail", []),
    ("Hi\n-- \n" + "a long text\n" * 40, []),
    ("One thing\n--\nAnother\n> Is it?", []),
    ("The query:\n--\n-- all rows\nSELECT 1", []),
    (f"Hi\n{RULE}\nI asked on the mailing list before.", []),
]


@pytest.mark.parametrize(("body", "folds"), FOLDS, ids=range(len(FOLDS)))
def test_signatures_and_footers_are_folded_and_nothing_else(body, folds):
    found = [(fold.one("summary").text, fold.one(".trailer").text) for fold in rendered(body).all("details")]
    assert found == folds
    assert not rendered(body, PLAIN, CHAT).all(".trailer")


def test_a_signature_is_folded_in_a_mail_that_was_html():
    fold = rendered("Hi *all*\n\n\\-- \nMira\\\nOffice\n\nP.S. Mind this.", MARKDOWN).one("details")
    assert fold.raw == "Signature--MiraOffice"


def test_mentions_are_marked_outside_code_and_links():
    body = "@Mira Voss and @Mira, not @Miranda or x@Mira or `@Mira` or https://a.example/@Mira, in #dev\\_ops"
    assert rendered(body, MARKDOWN, CHAT).texts(".mention") == ["@Mira Voss", "@Mira", "#dev_ops"]
    assert rendered("@Mira Voss <b>", MARKDOWN, CHAT).texts(".mention") == ["@Mira Voss"]
    assert rendered("Thanks @teo.l. See x@data or m…@host", MARKDOWN, {"source": "slack"}).texts(".mention") == [
        "@teo.l"
    ]
    assert not rendered("@param x", PLAIN, MAIL).all(".mention")


def test_the_search_for_mentions_is_bounded():
    long_name = "@" + "a" * 500
    metadata = {"source": "slack", "archiver.mentions": json.dumps(["@Mira", long_name], separators=(",", ":"))}
    body = f"{long_name} @Mira {'@ ' * 2000}@Mira"
    assert rendered(body, PLAIN, metadata).texts(".mention") == ["@Mira"]


def test_the_browser_accepts_all_of_it_and_refuses_forgeries(compare):  # noqa: F811
    pieces = [OLD, f"<{OLD}>", f"[a]({OLD})", "[b](#narrow/stream/7/near/5)", "[c](#narrow/stream/7/near/6)", "*", "> "]
    pieces += ["@Mira Voss", "@teo", "#dev\\_ops", "\n-- \n", "\n\n\\--\n", f"\n{FOOTER}\n", "\n", "\n\n", " ", "word"]
    pieces += ["P.S.", "を", "東京", "の", "/", "\n@@ -1 +1 @@\n", "\\\n", "&#10;"]
    rng = random.Random(1)
    bodies = [body for body, _ in FOLDS] + ["".join(parts) for parts in URLS]
    bodies += ["".join(rng.choices(pieces, k=rng.randint(1, 14))) for _ in range(700)]
    kinds = (PLAIN, MAIL), (MARKDOWN, MAIL), (MARKDOWN, CHAT)
    honest = [(body, kind, str(render_body(body, kind, data, HREFS))) for body in bodies for kind, data in kinds]
    assert [entry for entry in compare(honest) if entry[1]] == []

    forged = []
    for body, kind, old, new in [
        (OLD, PLAIN, HERE, "https://evil.example/"),
        (OLD, PLAIN, "in this archive", "is false"),
        ("[b](#narrow/stream/7/near/5)", MARKDOWN, HERE, "https://evil.example/"),
        ("a not", PLAIN, "not", '<span class="mention">not</span>'),
        ("a not", PLAIN, "not", f'not<a class="here" href="{HERE}">in this archive</a>'),
        ("a\nnot", PLAIN, "not", '<details><summary>Signature</summary><div class="trailer">not</div></details>'),
        ("a\n-- \nMira", PLAIN, "Signature", "Retracted"),
    ]:
        html = str(render_body(body, kind, MAIL, HREFS))
        assert old in html
        forged.append((body, kind, html.replace(old, new)))
    assert [case for case, difference in compare(forged) if not difference] == []
