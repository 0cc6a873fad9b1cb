"""Writes Markdown, either from HTML or around text that must not be read as markup."""

import re
from collections.abc import Iterable, Iterator
from html import unescape

from archiver.importers.diffs import diff_spans, trimmed

LINE_BREAK = "  \n"

_MARKUP = re.compile(r"[\\`*\[\]<~|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{1,32};)")
_MAY_BE_MARKUP = re.compile(r"[\\`*\[\]<~|_&]")
_BLOCK_MARKUP = re.compile(r"^( {0,3}+)(?:([#>+=-])|(\d{1,9})([.)]))", re.MULTILINE)
_BARE_URL = re.compile(r"(https?://[^\s<>`\\]*[^\s<>`\\*_~|])")
_UNFIT_FOR_AUTOLINK = re.compile(r"[\s<>\\]")
_ONE_PLAIN_LINE = re.compile(r"<p>([^<]*+)</p>")


def escaped(text: str) -> str:
    """Return Markdown that shows `text` literally, and leaves its URLs whole."""
    if not _MAY_BE_MARKUP.search(text):
        return text
    pieces = _BARE_URL.split(text)
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def spellings_in(markdown: str, names: Iterable[str]) -> list[str]:
    """Return each of the names as the Markdown spells it: escaped, or literally as in code."""
    spellings = dict.fromkeys(spelling for name in names for spelling in (escaped(name), name))
    return [spelling for spelling in spellings if spelling in markdown]


def without_block_markup(markdown: str) -> str:
    """Escapes the start of each line that looks like a heading, a quotation, a rule or a list."""
    return _BLOCK_MARKUP.sub(lambda match: f"{match[1]}{match[3] or ''}\\{match[2] or match[4]}", markdown)


def link(label: str, url: str) -> str:
    target = re.sub(r"[\s<>()\\]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), url)
    if not re.match(r"(?:https?|ftp)://", target, re.IGNORECASE):
        return escaped(label or url.removeprefix("mailto:"))
    if not label or label == url:
        return f"<{target if _UNFIT_FOR_AUTOLINK.search(url) else url}>"
    return "[" + _MARKUP.sub(r"\\\g<0>", " ".join(label.split())) + f"]({target})"


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    # The blank lines at both ends go, except for a last one that belongs to a diff's hunk.
    code = code[: max(len(code.rstrip("\n")), len(trimmed(code)))].lstrip("\n")
    return "\n".join((fence + language, code.removesuffix("\n"), fence))


def quoted(markdown: str) -> str:
    return "> " + markdown.replace("\n", "\n> ") if markdown else ""


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block.strip())


def split_at_diffs(text: str) -> Iterator[tuple[str, bool]]:
    """Cuts a text into stretches of whole lines, and says of each whether it is a diff."""
    done = 0
    for start, end in diff_spans(text):
        if start > done:
            yield text[done:start], False
        yield text[start:end], True
        done = end
    if done < len(text):
        yield text[done:], False


def from_plain(text: str) -> str:
    """Return Markdown that shows a plain text line by line, with its diffs in code blocks."""
    blocks = (
        fenced(stretch, "diff") if is_diff else without_block_markup(escaped(stretch.strip())).replace("\n", LINE_BREAK)
        for stretch, is_diff in split_at_diffs(text)
    )
    return paragraphs(*blocks)


def from_html(html: str, hidden: tuple[str, ...] = ()) -> str:
    """`hidden` names the elements to leave out, each as `tag` or `.class`. HTML past the limits is `Rejected`."""
    if plain := _ONE_PLAIN_LINE.fullmatch(html):
        # Most chat messages have this form, and need no parser.
        return without_block_markup(escaped(" ".join(unescape(plain[1]).split())))

    # The converter is built on the functions above.
    from archiver.importers.html import reading, writing

    return writing.as_markdown(reading.read_lines(html, hidden))
