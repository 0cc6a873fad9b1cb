"""The values that templates are given. Themes depend on these attribute names, and docs/site.md lists the types.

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
    """This, `author` and `conversation` describe the other message."""
    author: str
    conversation: str | None = None
    """The title of its conversation, or None if that is the conversation being shown."""
    asserted_by: str | None = None
    retracted_at: str | None = None
    retracted_by: str | None = None


class OfferedFile(Struct, gc=False):
    name: str
    path: str
    byte_count: int
    kind: str
    """This is "image", "text" or "file"."""
    width: int | None = None
    height: int | None = None
    """The size at which an image is shown, if its message records one."""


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
    """The message's title, if it differs from the conversation's."""
    body: Markup
    links: list[RelationshipLink]
    more_links: bool = False
    parent: RelationshipLink | None = None
    provenance: ImportProvenance | None = None
    depth: int = 0
    """How deep the message is in the outline of replies."""
    starts_day: bool = False
    continues: bool = False
    """Whether the same author wrote the message just before, a moment earlier."""
    corrected_at: str | None = None
    author_path: str | None = None
    """The author's page, if they have one."""
    attachments: list[OfferedFile] = []
    reply: str | None = None
    """A `mailto:` URL that answers this mail on its list."""
    thread_replies: int = 0
    """The number of replies that follow this root of a Slack thread."""
    in_thread: bool = False


class ConversationView(Struct, gc=False):
    """One page of a conversation. Only page 1 has totals, so that an append leaves the middle pages alone."""

    conversation_id: str
    title: str
    title_of: str | None
    """The id of the message on this page whose title that is."""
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
    """This is set only if the conversation has one page."""
    pages: list[tuple[str, str]]
    """The first of several pages has each page's href here, with the time of its first message."""
    further_channels: list[PageLink] = []
    """The first page has the conversation's other channels here."""
    description: str = ""
    """The opening words of the page."""
    image: str | None = None
    """The path of the first image on the page."""
    earlier: PageLink | None = None
    later: PageLink | None = None
    """The first and last page have the channel's previous and next conversation here."""
    has_patches: bool = False
    """Whether the page has a patch or a text file, for which a script adds buttons."""
    depth: int = 0
    """The greatest depth in the outline."""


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
    preview: str = ""


class AuthorSummary(Struct, gc=False):
    name: str
    initials: str
    colour: int
    path: str


class AuthorTotals(Struct, gc=False):
    conversation_count: int
    message_count: int
    first_at: str
    last_at: str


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
    """A bar of a chart. `x` and `height` are percentages of the chart's size."""

    x: float
    height: float
    label: str
    messages: int
    path: str
    """The page of the period's first month that has messages."""


class Chart(Struct, gc=False):
    unit: str
    bar_width: float
    bars: list[Bar]
    peak: Bar
    ticks: list[tuple[float, str]]
    breaks: list[float]
    """The positions at which long periods without messages are cut out."""


class CalendarMonth(Struct, gc=False):
    """A month in a channel's calendar."""

    month: str
    path: str
    messages: int
    level: int
    """How busy the month was, from 1 to 4."""


Years = dict[str, list[CalendarMonth | None]]
"""A channel's calendar: twelve months for each year, with None where a month has no messages."""


class Pager(Struct, gc=False):
    page: int
    first: str
    previous: str | None
    next: str | None
    pages: list[str]
    """The first of several pages has the path of each page here."""


class FeedEntry(Struct, gc=False):
    message_id: str
    title: str
    author: str
    occurred_at: str
    path: str
    html: str
