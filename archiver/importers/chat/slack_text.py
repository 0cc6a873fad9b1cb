"""Turns Slack's markup, which it calls mrkdwn, into Markdown, with names for the users and channels in it."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from archiver.importers.chat.channels import PRIVATE_CHANNEL, TypedNames, without_private_names
from archiver.importers.chat.days import shown_time
from archiver.importers.chat.layout import Dialect, StyledMarkdown, from_markup, indented, joined_lines, styled
from archiver.importers.chat.slack_emoji import SHORTCODES, from_shortcodes
from archiver.importers.chat.uploads import Uploads
from archiver.importers.markdown import escaped, fenced, link, without_block_markup

_REFERENCE = re.compile(r"<(?P<target>[^<>|\n]++)(?:\|(?P<label>[^<>]*+))?>")
"""A mention or a link in Slack's markup."""

_MENTION = re.compile(r"<([@#][A-Z][A-Z0-9]++)(?:\|([^<>]*+))?>")
_ESCAPED_MENTION = re.compile(r"&lt;#([A-Z][A-Z0-9]++)\|[^&<>\n]*+&gt;")
# Old permalinks hold the channel's name, and new ones its id.
_CHANNEL_LINK = re.compile(
    r"(?:(?:https?://|(?<![\w./-]))(?:[\w-]{1,63}\.){0,3}slack\.com/"
    r"(?:archives/|messages/|client/\w++/|app_redirect\?(?:team=\w++&(?:amp;)?)?channel=)"
    r"|slack://channel\?(?:team=\w++&(?:amp;)?)?id=)"
    r"(?P<channel>[\w%@-]++)(?:[\w/?&;=%.-]*[\w/=])?",
    re.IGNORECASE,
)

_TOKEN = re.compile(
    rf"(?P<code>``[^`\n]++``|`[^`\n]++`)|{_REFERENCE.pattern}|(?P<url>https?://[^\s<>]++)"
    rf"|(?P<emoji>{SHORTCODES.pattern})"
)
_STYLE = re.compile(r"(?<![^\W_])(?:\*(?! )[^*]++(?<! )\*|_(?! )[^_]++(?<! )_|~(?! )[^~]++(?<! )~)(?![^\W_])")
_STYLES = {"*": "bold", "_": "italic", "~": "strike"}
_PLACE = re.compile("\0(\\d+)\0")
# Faces such as >_< and operators such as >= and >> start no quotation.
_QUOTE_LINE = re.compile(r"&gt;(?![_.]&lt;|=|&gt;) ?")
_QUOTE_REST = re.compile(r"^&gt;&gt;&gt;(?!=|&gt;)", re.MULTILINE)


def linked_channel(url: str) -> str | None:
    """Gives the id or name of the channel that a link leads into."""
    match = _CHANNEL_LINK.match(url)
    return unquote(match["channel"]) if match else None


@dataclass
class SlackNames:
    """Holds only the part of the export's lists that the message needs, since it travels to a worker process."""

    users: dict[str, str]
    public: dict[str, str]
    """The name of each public channel, by its id and by its name."""
    typed: TypedNames
    labels: dict[str, str] = field(default_factory=dict)
    """The labels of the mentions in `text`. Blocks have only ids, and no list names the user groups."""
    mentions: list[str] = field(default_factory=list)
    """The names that `mention` has given so far."""
    uploads: Uploads = field(default_factory=Uploads)

    def learn_labels(self, text: str) -> None:
        self.labels |= {target: unescaped(label) for target, label in _REFERENCE.findall(text) if label}

    def mention(self, target: str, label: str = "") -> str:
        """Gives the plain text for a target such as `@U123`, `#C123`, `!here` or `!subteam^S123`."""
        label = label or self.labels.get(target, "")
        kind, _, argument = target[1:].partition("^")
        if target[0] == "#":
            if kind not in self.public:
                return PRIVATE_CHANNEL
            name = "#" + self.public[kind]
        elif target[0] == "@":
            name = "@" + (self.users.get(kind) or label.removeprefix("@") or kind)
        elif kind == "subteam":
            name = "@" + (label.removeprefix("@") or "group")
        elif kind == "date":
            seconds = re.match(r"[0-9]{1,11}\b", argument)
            return shown_time(int(seconds[0])) if seconds else label
        else:
            return "@" + kind if kind in ("here", "channel", "everyone") or not label else label
        self.mentions.append(name)
        return name

    def private_link(self, url: str, label: str) -> str | None:
        """Gives the text that replaces a link into a channel that is not public, and None for any other link."""
        channel = linked_channel(url)
        if channel is None or channel in self.public:
            return None
        if label in ("", url) and re.fullmatch("C[A-Z0-9]{8,}", channel) and not self.typed:
            return None  # An id names nothing, and no list calls it private. It may well be another workspace's.
        # A label may well be the channel's name, so only a phrase stays.
        is_phrase = " " in label.strip() and not re.search("[#/]", label) and channel.lower() not in label.lower()
        is_safe = is_phrase and not any(name.lower() in label.lower() for name in self.typed)
        return f"{label} ({PRIVATE_CHANNEL})" if is_safe else PRIVATE_CHANNEL

    def link(self, label: str, url: str) -> str:
        replacement = self.private_link(url, label)
        return escaped(replacement) if replacement else link(self.plain(label), url)

    def public_markup(self, markup: str) -> str:
        """Removes the links into private channels, with their labels, and the names of those that were typed out."""
        text = _REFERENCE.sub(
            lambda match: self.private_link(match["target"], match["label"] or "") or match[0], markup
        )
        text = _ESCAPED_MENTION.sub(lambda match: match[0] if match[1] in self.public else PRIVATE_CHANNEL, text)
        if "slack" in text.lower():
            text = _CHANNEL_LINK.sub(lambda match: self.private_link(match[0], "") or match[0], text)
        return without_private_names(text, self.typed)

    def plain(self, text: str) -> str:
        """Gives text that has no markup with its mentions resolved, since apps put them anywhere."""

        def resolved(match: re.Match[str]) -> str:
            is_mention = match[1][0] == "#" or match[1][1:] in self.users
            return self.mention(match[1], match[2] or "") if is_mention else match[0]

        return _MENTION.sub(resolved, self.public_markup(text))


def unescaped(markup: str) -> str:
    return markup.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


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

    return unescaped(_REFERENCE.sub(shown, text))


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
