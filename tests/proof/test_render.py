import re

import pytest

from archiver.render.body import markdown as markdown_module
from archiver.render.body import render_body
from archiver.render.body.text import REL


def inside(body, content_type):
    return re.fullmatch(r"<div[^>]*>(.*)</div>", str(render_body(body, content_type)), re.S)[1].replace(f" {REL}", "")


def link(url):
    return f'<a href="{url}">{url}</a>'


@pytest.mark.parametrize(
    ("body", "html"),
    [
        ("<script>&amp;", "&lt;script>&amp;amp;"),
        ("\n a\r\nb\rc\x00\x1b\u202ed \n", " a\nb\nc␀␛\ufffdd"),
        ("(see http://a.example/x_(y)).", f"(see {link('http://a.example/x_(y)')})."),
        ('<https://a.example/?a&b>"x', f'&lt;{link("https://a.example/?a&amp;b")}>"x'),
        ("javascript://x and http://.", "javascript://x and http://."),
        ("a\n> b\n  > c\nd > e", "a\n<blockquote>> b\n  > c\n</blockquote>d > e"),
        (
            "a" + "\n>" * 10,
            "a\n<details><summary>10 quoted lines</summary><blockquote>" + ">\n" * 9 + "></blockquote></details>",
        ),
        (
            ">\n" * 10 + "a",
            "<details><summary>7 quoted lines</summary><blockquote>" + ">\n" * 7 + "</blockquote></details>"
            "<blockquote>>\n>\n>\n</blockquote>a",
        ),
        (
            "@@ -1 +1 @@\n a\n-b\n+c\nd",
            '<div class="patch"><span class="hunk">@@ -1 +1 @@\n</span> a\n<span class="removed">-b\n</span>'
            '<span class="added">+c\n</span></div>d',
        ),
        (
            "x\ndiff a b\nindex 1..2\n--- a/f\n+++ b/f\n@@ -1 +0 @@\n-b\n--- a/g\n+++ b/g\n@@ -0 +1 @@\n+c",
            'x\n<div class="patch"><span class="file">diff a b\nindex 1..2\n--- a/f\n+++ b/f\n</span>'
            '<span class="hunk">@@ -1 +0 @@\n</span><span class="removed">-b\n</span>'
            '<span class="file">--- a/g\n+++ b/g\n</span><span class="hunk">@@ -0 +1 @@\n</span>'
            '<span class="added">+c</span></div>',
        ),
        ("diff is a tool\n--- so\n+++ what\nthen", "diff is a tool\n--- so\n+++ what\nthen"),
    ],
)
def test_plain(body, html):
    assert inside(body, "text/plain") == html


@pytest.mark.parametrize(
    ("body", "html"),
    [
        ("# Use **R**", '<p class="h1">Use <strong>R</strong></p>'),
        ("*a*\nb", "<p><em>a</em><br>b</p>"),
        ("*a*\\\n\\\nb", "<p><em>a</em><br><br>b</p>"),
        ("2*3*4, ~/a~ and ~~b~~", "<p>2*3*4, ~/a~ and <del>b</del></p>"),
        ("a <img src=x onerror=y>", "<p>a &lt;img src=x onerror=y></p>"),
        ("<script>\nx\n</script>", "<p>&lt;script><br>x<br>&lt;/script></p>"),
        ("[a](javascript:x) [b](//h) [c](data:,x)", "<p>[a](javascript:x) [b](//h) [c](data:,x)</p>"),
        ("[a](java&#115;cript:x) <javascript:x>", "<p>[a](javascript:x) &lt;javascript:x></p>"),
        ("[a](http://h/\\\"b 't')", '<p><a class="link" href="http://h/&quot;b" title="t">a</a></p>'),
        ("![a](https://h/i.png)", '<p><a class="image" href="https://h/i.png">a</a></p>'),
        ("<a@h.example>", '<p><a class="auto" href="mailto:a@h.example">a@h.example</a></p>'),
        (
            "[a]\n\n[a]: http://h",
            f'<p><a class="link" href="http://h">a</a></p><p class="definitions">[a]: {link("http://h")}</p>',
        ),
        ("1. a\n1. b\n7. c", '<ol><li>a</li><li>b</li><li value="7">c</li></ol>'),
        ('> ```r"\n> > x\n>   y', '<blockquote><pre data-language="r&quot;"><code>> x\n  y</code></pre></blockquote>'),
        ("- שלום", '<ul dir="auto"><li>שלום</li></ul>'),
        ("&#0;&#x202e;&copy;", "<p>␀\ufffd©</p>"),
        ("a|b\n-|-\n1|2|the parser drops this", "a|b\n-|-\n1|2|the parser drops this"),
    ],
)
def test_markdown(body, html):
    assert inside(body, "text/markdown") == html


def test_a_long_markdown_quote_is_folded():
    assert inside("> a\n" * 12, "text/markdown").startswith("<details><summary>Long quotation</summary><blockquote>")


@pytest.mark.parametrize("content_type", ["text/plain", "text/markdown"])
@pytest.mark.parametrize("unit", [">", "@", "[", ">\na\n", "http://a ", "@@ -1\n+\n-\n", "diff \n--- \n+++ \n"])
@pytest.mark.lengthy
def test_the_largest_bodies_hardly_grow(unit, content_type):
    body = unit * (2**23 // len(unit))
    assert len(body) <= len(render_body(body, content_type)) < 1.02 * len(body)


@pytest.mark.parametrize(
    "body", [">" * 5000 + "a", "*a " * 5000 + "a* " * 5000, "a|" * 500 + "\n" + "-|" * 500 + "\nb" * 50]
)
def test_markdown_out_of_proportion_is_shown_as_source(body):
    assert render_body(body, "text/markdown") == render_body(body, "text/plain")


def test_a_panic_in_the_parser_costs_only_the_formatting(monkeypatch):
    def panic(*arguments, **options):
        raise type("PanicException", (BaseException,), {})

    monkeypatch.setattr(markdown_module.pyromark, "events_with_range", panic)
    assert inside("*a*", "text/markdown") == "*a*"


@pytest.mark.parametrize(
    ("lines", "shown"),
    [
        (" a\r\n-b\r\n+c\r\n-- \n2.43\n", " a\n-b\n+c\n-- \n2.43"),
        ("-b\r\n+b\n", "-b␍\n+b"),
        ("+a\r-b\n+c\n", "+a␍-b\n+c"),
        (" \f\n-a \n+a\t\n \n+b\n\nThanks\r\nAnn", " ␌\n-a \n+a\t\n \n+b\n\nThanks\nAnn"),
    ],
    ids=["a file with CRLF", "a change of line ending", "a return within a line", "form feeds and trailing space"],
)
def test_the_control_characters_of_a_patch(lines, shown):
    html = render_body(f"@@ -1 +1 @@\n{lines}", "text/plain")
    assert re.sub("<.*?>", "", str(html)) == f"@@ -1 +1 @@\n{shown}"
