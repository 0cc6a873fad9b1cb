"""What templates are given. Themes are written against these names; docs/site.md lists them.

Every `path` is relative to the top of the site, and every `href` to the page that it is on.
"""

from markupsafe import Markup
from msgspec import Struct

from archiver.format.documents import ImportProvenance


class PageLink(Struct, gc=False):
    name: str
    path: str


class RelationshipLink(Struct, gc=False):
    """A relationship, seen from one of its two messages."""

    kind: str
    outgoing: bool
    href: str
    """Of the other message, as are `author` and `conversation`."""
    author: str
    conversation: str | None
    """Its title, unless it is this one."""
    asserted_by: str | None
    retracted_at: str | None
    retracted_by: str | None


class Post(Struct, gc=False):
    """A message on its page."""

    message_id: str
    sequence: int
    author: str
    name: str
    """The author, shortened to a line."""
    initials: str
    colour: int
    occurred_at: str
    title: str | None
    """Only where the conversation's title does not already say it."""
    body: Markup
    links: list[RelationshipLink]
    more_links: bool = False
    parent: RelationshipLink | None = None
    provenance: ImportProvenance | None = None
    depth: int = 0
    """In the outline."""
    starts_day: bool = False
    continues: bool = False
    """Whether the same author wrote the message just before, a moment earlier."""
    corrected_at: str | None = None


class ConversationPage(Struct, gc=False):
    """One page of a conversation. Only page 1 has totals, so that an append leaves the middle pages alone."""

    conversation_id: str
    title: str
    title_of: str | None
    """The message whose title that is, to the letter."""
    channel: PageLink
    month: PageLink
    started_at: str
    is_chat: bool
    posts: list[Post]
    outline: list[Post]
    page: int
    href: str
    first: str
    previous: str | None
    next: str | None
    message_count: int | None
    last_at: str | None
    author_count: int | None
    """Only where there is just one page."""
    pages: list[tuple[str, str]]
    """On the first of several pages: each page's href, and the time of its first message."""
    further_channels: list[PageLink] = []
    """On the first page: the channels beside `channel` that have a message of the conversation."""


class ConversationEntry(Struct, gc=False):
    """A conversation in a list."""

    title: str
    path: str
    starter: str
    initials: str
    colour: int
    channel: PageLink
    started_at: str
    replies: int
    last_at: str
    latest: str | None
    """The path of the message that `last_at` is from."""


class ChannelSummary(Struct, gc=False):
    name: str
    path: str
    feed: str
    search: str | None
    conversation_count: int
    message_count: int
    first_at: str
    last_at: str


class Bar(Struct, gc=False):
    """Lengths are percentages of the chart."""

    x: float
    height: float
    label: str
    messages: int


class Chart(Struct, gc=False):
    unit: str
    bar_width: float
    bars: list[Bar]
    peak: Bar
    ticks: list[tuple[float, str]]
    breaks: list[float]
    """Where long silences are cut out."""


class CalendarMonth(Struct, gc=False):
    """A month in a channel's calendar."""

    month: str
    path: str
    messages: int
    level: int
    """1 to 4, by how busy it was."""


class Pager(Struct, gc=False):
    page: int
    first: str
    previous: str | None
    next: str | None
    pages: list[str]
    """On the first of several pages: the path of each."""


class FeedEntry(Struct, gc=False):
    message_id: str
    title: str
    author: str
    occurred_at: str
    path: str
    html: str
