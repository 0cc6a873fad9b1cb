"""HTML becomes Markdown that shows the same words in the same order, at a bounded cost."""

import re
from html import escape, unescape

import pyromark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.importers.drafts import Rejected
from archiver.importers.markdown import from_html


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<blockquote>a</blockquote><blockquote>b</blockquote>", "> a\n\n> b"),
        ("<blockquote>a<blockquote>b</blockquote>c</blockquote>d", "> a\n> > b\n>\n> c\n\nd"),
        ("10<sup>3</sup> x<sub>n+1</sub> 1<sup>st</sup> 2<sup>-1</sup>", "10^3 x\\_(n+1) 1st 2^-1"),
        (
            "<b>Note:</b>this 中<b>“重”</b>内 <b>so </b>and <i><b>both</b></i>",
            "Note:this 中“重”内 **so** and ***both***",
        ),
        ("2<em>3</em>4", "2*3*4"),
        ("a  b <code>c  d</code>", "a b `c  d`"),
        ("<b>mira</b>.voss@example.org", "mira.voss@example.org"),
        ('a <span style="font-weight: 700">b</span> <span><code>c`</code></span>', "a **b** `` c` ``"),
        ("<div>a</div>\n<div>b<br>\nc</div><div><br></div><div># d</div>", "a  \nb  \nc\n\n\\# d"),
        ("<p class=MsoNormal>a</p><p class=MsoNormal>&nbsp; b</p>", "a  \n\xa0\xa0b"),
        ("<ol start=9><li>a<ul><li>b</ul><li>c</ol>", "9. a\n   - b\n10. c"),
        ("<ul><li>a</li><ul><li>b</li></ul><li>c<pre>x\n y</pre></ul>", "- a\n  - b\n- c\n\n  ```\n  x\n   y\n  ```"),
        ('<pre><code class="language-c">a <b>*</b>\n```</code></pre>', "````c\na *\n```\n````"),
        ('Hi!<a href="https://example.org/a b">x <b>y</b></a>', "Hi\\![x **y**](https://example.org/a%20b)"),
        ('<a href="https://example.org/(a)">https://example.org/(a)</a>', "<https://example.org/(a)>"),
        ('<a href="tel:123">call</a> <a href="javascript:x()">run</a> <img src="cid:1" alt="leaf">', "call run leaf"),
        (
            '<img src="https://example.org/a" alt="a"><img src="https://example.org/b" width=1>',
            "![a](https://example.org/a)",
        ),
        ('<title>a</title><!--b--><div style="display: none">c</div>d</html>e', "de"),
        (
            "<table><tr><th>a<th align=right>b<tr><td rowspan=2>c|d<td>1<tr><td>2<tr><td colspan=2>e</table>",
            "| a | b |\n| --- | ---: |\n| c\\|d | 1 |\n|  | 2 |\n| e |  |",
        ),
        ("<table><tr><td><p>a<p>b<td>c<tr><td>d<td>e</table>", "a\n\nb\n\nc\n\nd\n\ne"),
        ("<table><tr><th colspan=99999999 rowspan=99999999>a<th>b<tr><td>c<td>d</table>", "a\n\nb\n\nc\n\nd"),
    ],
)
def test_markup(html, markdown):
    assert from_html(html) == markdown


def test_hidden_elements_are_left_out():
    assert from_html('a <math>b</math><span class="x y">c</span><code>d</code>', ("math", ".y")) == "a `d`"


TEXTS = st.sampled_from(
    ["a", "b c", " ", "é", "中", "“", ".", "!", "(", "*", "_", "`", "~", "[", "<", "\\", "# ", "- "]
)
TAGS = st.sampled_from(["b", "i", "s", "code", "div", "blockquote", "li", "h2", 'a href="https://example.org"'])
DOCUMENTS = st.recursive(
    TEXTS.map(escape),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.builds(lambda tag, html: f"<{tag}>{html}</{tag.split()[0]}>", TAGS, inner),
    ),
    max_leaves=12,
)


def characters(html):
    return "".join(unescape(re.sub("<[^>]*>", "", html)).split())


@settings(derandomize=True, max_examples=200)
@given(DOCUMENTS)
def test_the_markdown_shows_the_same_characters_and_no_marks(html):
    shown = pyromark.html(from_html(html), options=pyromark.Options.ENABLE_STRIKETHROUGH)
    assert characters(shown) == characters(html)


@pytest.mark.parametrize(
    "html",
    [
        "<blockquote>" * 300 + "x<br>" * 40_000,
        "<ol start=99999999><li>" * 300 + "<pre>" + "x\n" * 40_000,
        "<div>" * 5000 + "x<br>" * 40_000,
        f'<a href="https://a.org/{"a" * 50_000}">' + "x<br>" * 40_000,
        "<table><tr><th colspan=60>" + "<tr><td>x" * 40_000,
    ],
    ids=["quotations", "lists", "depth", "link", "table"],
)
@pytest.mark.slow
def test_costly_html_keeps_its_words_and_stays_small(html):
    markdown = from_html(html)
    assert markdown.count("x") == 40_000
    assert len(markdown) < 10 * len(html)


def test_too_many_tags_are_refused():
    with pytest.raises(Rejected, match="more than 500,000 tags"):
        from_html("<br>" * 500_001)
