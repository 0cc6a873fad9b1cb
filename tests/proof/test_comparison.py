"""Every honest rendering passes the browser's comparison, and no doctored one does."""

import json
import random
import re

import pytest

from archiver.render.body import render_body
from archiver.render.body.text import REL
from tests.proof import bodies
from tests.support.events import message

MARKDOWN, PLAIN = "text/markdown", "text/plain"

COMPARE = """async (cases) => {
    const { compareBody } = await import("../../static/verify/body/compare.js");
    const { Difference } = await import("../../static/verify/body/text.js");
    const holder = document.querySelector(".message-body");
    return JSON.parse(cases).map(([body, type, html]) => {
        holder.innerHTML = html;
        try {
            return compareBody(holder, body, type) ?? null;
        } catch (error) {
            if (error instanceof Difference) return error.message;
            throw error;
        }
    });
}"""


@pytest.fixture
def compare(site, page):
    """Gives each (body, content type, html) with its difference, on a real conversation page with its styles."""
    page.goto(site.publish([message(1)]).url + site.page_of())
    return lambda cases: list(zip(cases, page.evaluate(COMPARE, json.dumps(cases)), strict=True))


def honest(body, content_type):
    return body, content_type, str(render_body(body, content_type))


def samples(count):
    return [honest(bodies.markdown(seed), MARKDOWN) for seed in range(count)] + [
        honest(bodies.mail(seed), PLAIN) for seed in range(count)
    ]


def test_honest_bodies_pass(compare):
    cases = samples(200)
    assert all('class="markdown"' in html for _, content_type, html in cases if content_type == MARKDOWN)
    cases += [honest(bodies.soup(seed), MARKDOWN if seed % 5 else PLAIN) for seed in range(3000)]
    cases += [honest("", PLAIN), honest(" \n", MARKDOWN), honest(">\na\n" * 3000, PLAIN)]
    assert [entry for entry in compare(cases) if entry[1]] == []


def test_patches_pass_as_plain_text_and_in_a_fence(compare):
    patches = [bodies.patch(seed) for seed in range(1000)]
    fenced = [honest(f"A *fix*:\n\n```diff\n{patch}\n```\n", MARKDOWN) for patch in patches]
    assert all('<pre data-language="diff">' in html for _, _, html in fenced)
    assert [entry for entry in compare([*fenced, *(honest(patch, PLAIN) for patch in patches)]) if entry[1]] == []


def edits_of(text, rng):
    """Other texts, each with one word, number or address changed, added or dropped."""
    for pattern, replacements in [
        (r"\b(?:alpha|not|café|שלום)\b", ["omega", "", "never \\g<0>"]),
        (r"\b42\b|3\.14|1,000", ["43", "", "1\\g<0>", "-\\g<0>"]),
        (r"(?<= )-(?=5)|(?<=3)\.(?=14)", ["", " "]),
        (r"[abcd]\.example", ["evil.example", "\\g<0>.org"]),
    ]:
        if matches := list(re.finditer(pattern, text)):
            match = rng.choice(matches)
            yield from (text[: match.start()] + match.expand(new) + text[match.end() :] for new in replacements)


def test_the_faithful_rendering_of_another_text_fails(compare):
    rng = random.Random(1)
    cases = [
        (body, content_type, honest(edited, content_type)[2])
        for body, content_type, _ in samples(100)
        for edited in edits_of(body, rng)
    ]
    assert len(cases) > 1500
    assert [case for case, difference in compare(cases) if not difference] == []


def test_edited_markup_fails(compare):
    rng = random.Random(2)
    disguises = [
        "<span hidden>{}</span>",
        "<!--{}-->",
        "<del>{}</del>",
        "<details>{}</details>",
        "<template>{}</template>",
    ]
    disguises += ['<a href="http://evil.example">{}</a>', '<bdo dir="rtl">{}</bdo>', "<br>{}", '{}<img alt="not">']
    cases = []
    for body, content_type, html in samples(100):
        start = html.index(">")
        cases += [(body, content_type, html[:start] + edited) for edited in edits_of(html[start:], rng)]
        if word := re.search(r"alpha|not|café", html):
            cases += [(body, content_type, html.replace(word[0], each.format(word[0]), 1)) for each in disguises]
    assert len(cases) > 2500
    assert [case for case, difference in compare(cases) if not difference] == []


def anchor(kind, target, label, title=""):
    return f'<a class="{kind}" href="{target}" title="{title}" {REL}>{label}</a>'


# Whoever doctors a page also chooses its cuts. Each of these passes off words, or marks that matter, as syntax.
FORGED = [
    ("do not go", "0 3 4 2 0", "<p>do </p><p>go</p>"),
    ("not *so*", "4 1 2 1 0", "<p><em>so</em></p>"),
    ("*so* not", "0 1 2 1 4", "<p><em>so</em></p>"),
    ("*so* not", "0 1 2 1 0", "<p><em>so</em></p>"),
    ("-5", "1 1 0", "<ul><li>5</li></ul>"),
    ("7 - 5", "0 1 3 1 0", "<p>7</p><ul><li>5</li></ul>"),
    ("15", "0 1 0 1 0", "<p>1</p><p>5</p>"),
    ("2*3*4", "0 1 1 1 1 1 0", "<p>2<em>3</em>4</p>"),
    ("a * b * c", "0 2 1 3 1 2 0", "<p>a <em> b </em> c</p>"),
    ("a_b_c", "0 1 1 1 1 1 0", "<p>a<em>b</em>c</p>"),
    ("*a*", "0 1 1 1 0", "<p><del>a</del></p>"),
    ("7. a", "3 1 0", "<ol><li>a</li></ol>"),
    ("1. a\n5. b", "3 1 4 1 0", "<ol><li>a</li><li>b</li></ol>"),
    ("# C#", "2 1 1", '<p class="h1">C</p>'),
    ("> x >\n> 5", "2 1 5 1 0", "<blockquote><p>x<br>5</p></blockquote>"),
    ("> theirs\n\nmine", "2 6 2 4 0", "<blockquote><p>theirs</p><p>mine</p></blockquote>"),
    ("> theirs", "2 6 0", "<p>theirs</p>"),
    ("```not\na\n```", "7 1 4", '<pre data-language=""><code>a</code></pre>'),
    ("```\na\n  b\n```", "4 5 4", '<pre data-language=""><code>a\nb</code></pre>'),
    ("```\na\n> b\n```", "4 5 4", '<pre data-language=""><code>a\nb</code></pre>'),
    ("`a` not", "0 7 0", "<p><code>a</code></p>"),
    ("[a]: not", "8", "<p></p>"),
    ("[a](http://h) not (b)", "0 1 1 19 0", f"<p>{anchor('link', 'http://h', 'a')}</p>"),
    ("[a](http://h),[b](c)", "0 1 1 18 0", f"<p>{anchor('link', 'http://h),[b](c', 'a')}</p>"),
    ("[a](http://h (b)) not (c))", "0 1 1 24 0", f"<p>{anchor('link', 'http://h', 'a', 'b)) not (c')}</p>"),
    ("[a](javascript:b)", "0 1 1 15 0", f"<p>{anchor('link', 'javascript:b', 'a')}</p>"),
    ("http://h.example.org", "0 20 0", '<p><a href="http://h.example">http://h.example</a>.org</p>'),
    ("a", "0 1 0", "<details><summary>Long quotation</summary><p>a</p></details>"),
]


def test_forged_cuts_fail(compare):
    def case(body, cuts, html):
        return body, MARKDOWN, f'<div class="markdown" data-cuts="{cuts}">{html}</div>'

    true_one = case("[a](http://h (b))", "0 1 1 15 0", f"<p>{anchor('link', 'http://h', 'a', 'b')}</p>")
    results = compare([true_one, *(case(*forged) for forged in FORGED)])
    assert [case for case, difference in results if not difference] == [true_one]


def test_only_quotes_may_be_folded_or_marked_as_quotes(compare):
    forged = [
        "<details><summary>2 quoted lines</summary><blockquote>> a\nnot</blockquote></details>",
        "<details><summary>9 quoted lines</summary><blockquote>> a\n</blockquote></details>not",
        "<blockquote>> a\nnot</blockquote>",
        "<blockquote>> </blockquote>a\nnot",
        '> a\n<span class="removed">not</span>',
    ]
    results = compare([("> a\nnot", PLAIN, f'<div class="plain">{html}</div>') for html in forged])
    assert [case for case, difference in results if not difference] == []
