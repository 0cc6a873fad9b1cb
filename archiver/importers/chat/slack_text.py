"""Turns Slack's markup, which it calls mrkdwn, into Markdown."""

import re

from archiver.importers.chat.layout import Dialect, StyledMarkdown, from_markup, indented, joined_lines, styled
from archiver.importers.chat.slack_emoji import SHORTCODE, from_shortcodes
from archiver.importers.chat.slack_names import REFERENCE, SlackNames, unescaped
from archiver.importers.markdown import escaped, fenced, link, without_block_markup

_TOKEN = re.compile(
    rf"(?P<code>``[^`\n]++``|`[^`\n]++`)|{REFERENCE.pattern}|(?P<url>https?://[^\s<>]++)"
    rf"|(?<![0-9:])(?P<emoji>(?:{SHORTCODE}){{1,200}}+)(?![A-Za-z0-9:])"
)
_STYLE = re.compile(r"(?<![^\W_])(?:\*(?! )[^*]++(?<! )\*|_(?! )[^_]++(?<! )_|~(?! )[^~]++(?<! )~)(?![^\W_])")
_STYLES = {"*": "bold", "_": "italic", "~": "strike"}
_PLACE = re.compile("\0(\\d+)\0")
# Faces such as >_< and operators such as >= and >> start no quotation.
_QUOTE_LINE = re.compile(r"&gt;(?![_.]&lt;|=|&gt;) ?")
_QUOTE_REST = re.compile(r"^&gt;&gt;&gt;(?!=|&gt;)", re.MULTILINE)


def from_mrkdwn(text: str, names: SlackNames) -> str:
    if not text:
        return ""
    dialect = Dialect(
        _QUOTE_LINE,
        _QUOTE_REST,
        prose=lambda lines: joined_lines(finished_line(_line(line, names)) for line in lines),
        code=lambda code: fenced(_code(code, names)),
    )
    return from_markup(names.public_markup(text), dialect)


def finished_line(spans: list[StyledMarkdown]) -> str:
    """A line of Slack may start like a heading, a rule or a list, but it never is one."""
    return without_block_markup(indented(styled(spans)))


def _code(text: str, names: SlackNames) -> str:
    def shown(match: re.Match[str]) -> str:
        target, label = match["target"], match["label"] or ""
        return names.mention(target, label) if target[0] in "@#!" else label or target.removeprefix("mailto:")

    return unescaped(REFERENCE.sub(shown, text))


def _line(line: str, names: SlackNames) -> list[StyledMarkdown]:
    # Links, code and emoji stand aside while the styles, which may span them, are read.
    finished: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        finished.append(_token(match, names))
        return f"\0{len(finished) - 1}\0"

    spans = []
    for text, styles in _styled_runs(_TOKEN.sub(set_aside, line), frozenset()):
        for index, piece in enumerate(_PLACE.split(text)):
            if piece:
                spans.append(StyledMarkdown(finished[int(piece)] if index % 2 else escaped(unescaped(piece)), styles))
    return spans


def _token(match: re.Match[str], names: SlackNames) -> str:
    if match["code"]:
        return _code(match["code"], names)
    if match["emoji"]:
        return escaped(from_shortcodes(match["emoji"]))
    if match["url"]:
        return escaped(unescaped(match["url"]))
    target, label = unescaped(match["target"]), unescaped(match["label"] or "")
    return escaped(names.mention(target, label)) if target[0] in "@#!" else link(label, target)


def _styled_runs(text: str, styles: frozenset[str]) -> list[tuple[str, frozenset[str]]]:
    """A style cannot hold its own mark, so this goes at most three deep."""
    runs, done = [], 0
    for match in _STYLE.finditer(text):
        runs.append((text[done : match.start()], styles))
        runs += _styled_runs(match[0][1:-1], styles | {_STYLES[match[0][0]]})
        done = match.end()
    return [*runs, (text[done:], styles)]
