"""Says what to show for the users, groups and channels that one Slack message refers to."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from archiver.importers.chat.channels import PRIVATE_CHANNEL, TypedNames, without_private_names
from archiver.importers.chat.days import shown_time

REFERENCE = re.compile(r"<(?P<target>[^<>|\n]++)(?:\|(?P<label>[^<>]*+))?>")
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

    def learn_labels(self, text: str) -> None:
        self.labels |= {target: unescaped(label) for target, label in REFERENCE.findall(text) if label}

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

    def public_text(self, text: str) -> str:
        """Removes the links into private channels from text, and the names of those that were typed out."""
        if "slack" in text.lower():
            text = _CHANNEL_LINK.sub(lambda match: self.private_link(match[0], "") or match[0], text)
        return without_private_names(text, self.typed)

    def public_markup(self, markup: str) -> str:
        """Does the same for text in Slack's markup, where a link goes together with its label."""
        without_links = REFERENCE.sub(
            lambda match: self.private_link(match["target"], match["label"] or "") or match[0], markup
        )
        return self.public_text(
            _ESCAPED_MENTION.sub(lambda match: match[0] if match[1] in self.public else PRIVATE_CHANNEL, without_links)
        )

    def plain(self, text: str) -> str:
        """Gives text that has no markup with its mentions resolved, since apps put them anywhere."""

        def resolved(match: re.Match[str]) -> str:
            is_mention = match[1][0] == "#" or match[1][1:] in self.users
            return self.mention(match[1], match[2] or "") if is_mention else match[0]

        return _MENTION.sub(resolved, self.public_markup(text))


def unescaped(markup: str) -> str:
    return markup.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
