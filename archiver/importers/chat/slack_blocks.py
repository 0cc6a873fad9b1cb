"""Turns Slack's blocks into Markdown. The reader of the JSON bounds their depth."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from archiver.importers.chat.documents import Loose
from archiver.importers.chat.layout import MARKS, ListItem, StyledMarkdown, code_span, joined_lines, nested_list, table
from archiver.importers.chat.slack_emoji import SHORTCODES, from_code_points, from_shortcodes
from archiver.importers.chat.slack_text import SlackNames, finished_line, from_mrkdwn, unescaped
from archiver.importers.markdown import escaped, fenced, paragraphs, quoted

Scalar = str | int | float | bool
"""Integrations send a number where Slack asks for text, and Slack keeps what they sent."""

_MAX_INDENT = 8
_MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]*+)\]\(([^()\s]++)\)")


class Block(Loose):
    """A block, or any element within one."""

    type: str = ""
    text: "Scalar | Block" = ""
    title: "Scalar | Block" = ""
    elements: "tuple[Block, ...]" = ()
    fields: "tuple[Block, ...]" = ()
    rows: "tuple[tuple[Block, ...], ...]" = ()
    style: str | dict[str, Any] = ""
    indent: int = 0
    offset: int | None = None
    border: int = 0
    language: str = ""
    url: str = ""
    title_url: str = ""
    alt_text: str = ""
    value: Any = ""
    name: str = ""
    unicode: str = ""
    skin_tone: int = 0
    range: str = ""
    timestamp: Scalar = ""
    user_id: str = ""
    usergroup_id: str = ""
    channel_id: str = ""


def from_blocks(blocks: Iterable[Block], names: SlackNames) -> str:
    pieces = []
    # A nested list comes as a run of flat lists, each with its indent.
    for (is_list, border), run in groupby(blocks, lambda block: (block.type == "rich_text_list", block.border)):
        if is_list:
            markdown = nested_list(_items(run, names))
            pieces.append(quoted(markdown) if border else markdown)
        else:
            pieces += [_block(block, names) for block in run]
    return paragraphs(*pieces)


def is_readable(blocks: Iterable[Block]) -> bool:
    """Tells whether we can get words from every element of some rich text. Slack adds new kinds now and then."""
    return all(
        is_readable(block.elements)
        if block.type.startswith("rich_text")
        else block.type in ("text", "emoji", "color") or block.text or block.url or _mentioned(block)
        for block in blocks
    )


def _block(block: Block, names: SlackNames) -> str:
    match block.type:
        case "rich_text_section":
            return _inline(block.elements, names)
        case "rich_text_quote":
            return quoted(_inline(block.elements, names))
        case "rich_text_preformatted":
            code = names.plain("".join(_words(element, names) for element in block.elements))
            language = block.language if re.fullmatch(r"[\w+#-]{1,20}", block.language) else ""
            markdown = fenced(code, language) if code.strip() else ""
            return quoted(markdown) if block.border else markdown
        case "mrkdwn":
            return from_mrkdwn(_text(block.text), names)
        case "markdown":
            text = _MARKDOWN_LINK.sub(lambda m: names.private_link(m[2], m[1]) or m[0], _text(block.text))
            return names.plain(text)
        case "header":
            return _inline([Block("plain_text", _text(block.text), style={"bold": True})], names)
        case "context":
            return " ".join(_block(element, names) for element in block.elements if element.type != "image")
        case "image":
            return names.uploads.mark(names.plain(_text(block.title) or block.alt_text))
        case "video":
            return _inline([Block("link", _text(block.title), url=block.title_url)], names)
    if block.rows:
        return table([[_block(cell, names) for cell in row] for row in block.rows])
    if block.url or not (block.elements or block.fields or isinstance(block.text, Block)):
        return _inline([block], names)
    text = _block(block.text, names) if isinstance(block.text, Block) else from_mrkdwn(str(block.text), names)
    return paragraphs(text, from_blocks(block.fields + block.elements, names))


def _items(lists: Iterable[Block], names: SlackNames) -> Iterator[ListItem]:
    counts: dict[int, int] = {}
    for block in lists:
        depth = min(max(block.indent, 0), _MAX_INDENT)
        counts = {above: count for above, count in counts.items() if above <= depth}
        count = counts.get(depth, 0) if block.offset is None else min(max(block.offset, 0), 10**8)
        for element in block.elements:
            count += 1
            # An empty item keeps its place, or the items under it would move up a level.
            yield ListItem(_block(element, names) or "&nbsp;", depth, count if block.style == "ordered" else None)
        counts[depth] = count if block.style == "ordered" else 0


def _inline(elements: Iterable[Block], names: SlackNames) -> str:
    lines: list[list[StyledMarkdown]] = [[]]
    for (styles, is_link), run in groupby(elements, lambda element: (_styles(element), bool(element.url))):
        marks = styles.intersection(MARKS)
        if is_link:
            lines[-1] += [StyledMarkdown(names.link(_text(element.text), element.url), marks) for element in run]
            continue
        text = names.plain("".join(_words(element, names) for element in run))
        for number, line in enumerate(text.replace("\0", "").replace("\r\n", "\n").split("\n")):
            if number:
                lines.append([])
            if "code" in styles and lines[-1] and lines[-1][-1].markdown.endswith("`"):
                lines[-1].append(StyledMarkdown(" "))  # Two code spans that touch would read as one.
            if line:
                lines[-1].append(StyledMarkdown(code_span(line) if "code" in styles else escaped(line), marks))
    return joined_lines(map(finished_line, lines))


def _styles(element: Block) -> frozenset[str]:
    style = element.style
    return frozenset(name for name in (*MARKS, "code") if isinstance(style, dict) and style.get(name))


def _words(element: Block, names: SlackNames) -> str:
    """Gives the plain text of an element that stands within a line."""
    text = _text(element.text)
    if element.url:
        return names.private_link(element.url, text) or text or element.url.removeprefix("mailto:")
    if target := _mentioned(element):
        return names.mention(target)
    if element.type == "emoji":
        tone = f":skin-tone-{element.skin_tone}:" if element.skin_tone > 1 else ""
        return from_code_points(element.unicode) or from_shortcodes(f":{element.name}:{tone}")
    if element.type == "plain_text":
        return SHORTCODES.sub(lambda match: from_shortcodes(match[0]), unescaped(text))
    return text or (str(element.value) if element.type in ("color", "raw_number") else "")


def _mentioned(element: Block) -> str | None:
    """Gives the target that a mention would have in Slack's markup."""
    return {
        "user": f"@{element.user_id}",
        "usergroup": f"!subteam^{element.usergroup_id}",
        "channel": f"#{element.channel_id}",
        "message_mention": f"#{element.channel_id}",
        "broadcast": f"!{element.range}",
        "date": f"!date^{element.timestamp}",
    }.get(element.type)


def _text(text: Scalar | Block) -> str:
    return _text(text.text) if isinstance(text, Block) else str(text)
