"""The reading tools. A class's docstring and fields are what the model is told, so they hold only our own words."""

import re
from itertools import islice
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import asdict, replace

from archiver.errors import HistoryDiscontinuity, InvalidInput, UnverifiedProvenance
from archiver.format.documents import ImportProvenance, expect_identity
from archiver.format.events import Event, MessageCreated
from archiver.format.fields import MAX_SEQUENCE
from archiver.format.ids import mail_id
from archiver.format.old_links import parse_link
from archiver.mcp import results, uris
from archiver.mcp.results import clipped, fitting, shown
from archiver.mcp.sources import Present
from archiver.protocol.reading import MAX_OFFSET, SEARCH_FILTERS, Reader, SearchResult, reference_in
from archiver.protocol.wire import uuid_in
from archiver.storage import is_http

Offset = Annotated[int, Meta(ge=0, le=MAX_SEQUENCE, description="The `next_offset` of the previous result.")]
FoldQuotes = Annotated[bool, Meta(description="Leave out long runs of lines that begin with `>`, to save room.")]
Day = Annotated[str, Meta(description="A year, month or day in UTC, such as 2021-06, which is included.")]


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class SearchMessages(Arguments, kw_only=True):
    """Search all messages. Each result is the best message of one conversation, as a snippet: read on with
    get_conversation or get_message, and cite the `url`."""

    query: Annotated[
        str,
        Meta(
            description='Words, which must all occur, "exact phrases", OR, -word, title:word, author:name, '
            "channel:name, has:attachment, since:2021 and until:2022-06. A whole error message may be pasted."
        ),
    ]
    limit: Annotated[int, Meta(ge=1, le=50)] = 10
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="The `next_offset` of the previous result.")] = 0
    order: Literal["best", "newest", "oldest"] = "best"
    author: str | None = None
    channel: str | None = None
    since: Day | None = None
    until: Day | None = None

    def run(self, present: Present) -> results.SearchAnswer:
        terms = {name: getattr(self, name) for name in SEARCH_FILTERS}
        found = present.reader.search(
            self.query, limit=self.limit, offset=self.offset, order=self.order, grouped=True, **terms
        )
        hits = fitting(map(_hit, found))
        end = self.offset + len(hits)
        may_have_more = len(hits) < len(found) or len(found) == self.limit
        return results.SearchAnswer(
            **_heading(present),
            total=found.total,
            is_exact=found.is_exact,
            is_cut_short=found.is_cut_short,
            corrections={clipped(typed): clipped(meant) for typed, meant in found.corrections.items()},
            results=hits,
            next_offset=end if may_have_more and end <= MAX_OFFSET else None,
        )


class GetMessage(Arguments, kw_only=True):
    """Read one message, with all that is needed to cite it. A long body comes in parts."""

    message_id: Annotated[
        str, Meta(description="A message's id, its reference as JSON, its permalink or URI, or a mail's Message-ID.")
    ]
    fold_quotes: FoldQuotes = False
    offset: Annotated[int, Meta(ge=0, le=MAX_SEQUENCE, description="The message's `next_body_offset`.")] = 0

    def run(self, present: Present) -> results.MessageAnswer:
        item = present.reader.message(message_id_in(self.message_id, present.reader))
        message = shown(item, results.LONGEST_BODY, self.fold_quotes, self.offset)
        return results.MessageAnswer(**_heading(present), **asdict(message))


class GetConversation(Arguments, kw_only=True):
    """Read a conversation's messages in the order in which they were archived, each with the `parent_id` that it
    replies to. A long conversation comes in pages."""

    conversation_id: Annotated[str, Meta(description="A conversation's id, its URI or the URL of its page.")]
    fold_quotes: FoldQuotes = False
    offset: Offset = 0
    limit: Annotated[int, Meta(ge=1, le=100, description="Fewer messages come if they would not fit.")] = 20

    def run(self, present: Present) -> results.ConversationExcerpt:
        corpus_id, named = present.reader.identity.corpus_id, self.conversation_id.strip()
        if named.startswith(uris.SCHEME):
            named = uris.resource_in(named, corpus_id).id
        elif (link := parse_link(named.partition("#")[0])) and link.kind == "conversation":
            named = link.target
        found = present.reader.conversation(named, self.offset, self.limit)
        messages = fitting(
            results.ThreadedMessage(
                **asdict(shown(item, results.LISTED_BODY, self.fold_quotes)),
                parent_id=found.parents.get(item.message_id),
            )
            for item in found
        )
        end = self.offset + len(messages)
        return results.ConversationExcerpt(
            **_heading(present),
            conversation_id=found.conversation_id,
            uri=uris.Resource("conversations", found.conversation_id).uri(corpus_id),
            title=clipped(found.title),
            channel=found.channel and clipped(found.channel),
            url=found.url,
            message_count=found.message_count,
            messages=messages,
            next_offset=end if end < found.message_count else None,
        )


class ListChannels(Arguments, kw_only=True):
    """List the mailing lists and chat channels, with the size and time span of each."""

    offset: Offset = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 100

    def run(self, present: Present) -> results.ChannelsAnswer:
        found = present.reader.channels(self.offset, self.limit + 1)
        channels = fitting(
            results.ShownChannel(**asdict(replace(one, name=clipped(one.name), label=clipped(one.label))))
            for one in found[: self.limit]
        )
        next_offset = self.offset + len(channels) if len(channels) < len(found) else None
        return results.ChannelsAnswer(**_heading(present), channels=channels, next_offset=next_offset)


class GetChanges(Arguments, kw_only=True):
    """Read the events of the corpus in order: new messages, with the start of each body, and relationships that were
    asserted or retracted. It starts at the first event unless `cursor`, `after` or `latest` says otherwise."""

    cursor: Annotated[str | None, Meta(description="The `cursor` of an earlier result.")] = None
    after: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_SEQUENCE)] | None,
        Meta(description="Start above this sequence. It needs the `history_lineage` that the number came with."),
    ] = None
    history_lineage: str | None = None
    latest: Annotated[bool, Meta(description="Start at most `limit` events before the end.")] = False
    limit: Annotated[int, Meta(ge=1, le=100)] = 20

    def run(self, present: Present) -> results.ChangesAnswer:
        identity, after = present.reader.identity, self._start(present)
        events = islice(present.changes(after, self.limit), self.limit)
        changes = fitting(_change(present, *change) for change in events)
        end = changes[-1].sequence if changes else after
        cursor = f"{identity.corpus_id}/{identity.history_lineage}/{end}"
        return results.ChangesAnswer(**_heading(present), changes=changes, more=end < present.at, cursor=cursor)

    def _start(self, present: Present) -> int:
        if (self.cursor is not None) + (self.after is not None) + self.latest > 1:
            raise InvalidInput("Give only one of `cursor`, `after` and `latest`.")
        corpus_id, lineage, after = None, self.history_lineage, self.after or 0
        if self.cursor is not None:
            if not (match := re.fullmatch(r"([^/]+)/([^/]+)/([0-9]{1,16})", self.cursor.strip())):
                raise InvalidInput("That is no cursor. Give the `cursor` of an earlier result, unchanged.")
            corpus_id, lineage, after = uuid_in(match[1], "The cursor's corpus"), match[2], int(match[3])
        if after and not lineage:
            raise UnverifiedProvenance(
                "A bare sequence does not say which history it belongs to. Give `history_lineage` too, or a `cursor`."
            )
        expect_identity("This server", present.reader.identity, corpus_id, lineage and uuid_in(lineage, "The lineage"))
        if after > present.at:
            raise HistoryDiscontinuity(f"The corpus ends at sequence {present.at}, before {after}. Ask its operator.")
        return max(0, present.at - self.limit) if self.latest else after


def message_id_in(text: str, reader: Reader) -> str:
    """Return the id of the message that a model names, in any of the forms that results and pages show."""
    text, corpus_id = text.strip(), reader.identity.corpus_id
    if text.startswith("{"):
        return reference_in(text, corpus_id).message_id
    if text.startswith(uris.SCHEME):
        return uris.resource_in(text, corpus_id).id or uuid_in(text, "message_id")
    if (link := parse_link(text)) and link.kind == "message":
        return link.target
    if link and link.kind == "conversation":
        raise InvalidInput("That is a conversation's page. Give it to get_conversation, or a message's `url` here.")
    return mail_id(text.strip("<>")) if "@" in text else uuid_in(text, "message_id")


def _heading(present: Present) -> dict[str, Any]:
    verification = results.Verification(present.is_verified, present.signer, present.is_signer_trusted)
    return {**asdict(present.reader.identity), "at": present.at, "verification": verification}


def _hit(found: SearchResult) -> results.Hit:
    url = found.url if found.url and is_http(found.url) else None  # A relative link cannot be cited.
    return results.Hit(
        **results.cited(replace(found, url=url)),
        title=clipped(found.conversation_title),
        channels=fitting(map(clipped, found.channels), 1000),
        snippet=clipped(found.snippet, 600),
        more=found.more,
        left_out=fitting(map(clipped, found.left_out), 1000),
    )


def _change(present: Present, event: Event, provenance: ImportProvenance | None) -> results.ListedChange:
    change = results.ListedChange(
        sequence=event.sequence, type=str(event.__struct_config__.tag), occurred_at=event.occurred_at
    )
    if isinstance(event, MessageCreated):
        change.message = shown(present.item_of(event, provenance), results.CHANGED_BODY)
    else:
        author = event.data.author and clipped(event.data.author)
        change.relationship = results.ShownRelationship(**to_builtins(event.data) | {"author": author})
    return change
