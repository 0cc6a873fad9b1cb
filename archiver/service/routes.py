"""Every path of the service. Both the application and the OpenAPI document are built from these tables."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from archiver.protocol import wire
from archiver.service import reads, search
from archiver.service.channels import Channels
from archiver.service.parameters import FILTERS, SEARCH_FILTERS
from archiver.service.writes import Operation


class Route(NamedTuple):
    name: str
    path: str
    summary: str
    answer: type
    job: Callable[..., Any]
    """A read's job takes a view and the query, and a write's an operation and the body. The ids in the path follow."""
    parameters: tuple[str, ...] = ()
    method: str = "GET"
    body: type | None = None
    status: int = 200


_PAGED = ("after", "at", "limit", *FILTERS)
_LISTED = (*_PAGED, "order", "before")

SEARCH = Route(
    "search", "/corpus/search.json", "Messages by relevance", wire.SearchPage, search.results,
    ("q", "order", "grouped", "offset", "at", "limit", *FILTERS, *SEARCH_FILTERS),
)  # fmt: skip
CHANNELS = Route(
    "channels", "/corpus/channels.json", "The channels, with their totals", wire.ChannelPage, Channels.page,
    ("skip", "limit"),
)  # fmt: skip
STREAM = Route(
    "stream", "/corpus/stream", "The change feed as server-sent events", wire.Start, reads.start_of, ("after", *FILTERS)
)
READS = (
    Route("changes", "/corpus/changes.json", "The change feed", wire.ChangePage, reads.changes, _PAGED),
    Route(
        "snapshot", "/corpus/snapshot.json", "A boundary, and links to the corpus as it stands there",
        wire.CorpusSnapshot, reads.snapshot, ("at", *FILTERS),
    ),
    *(
        Route(name, f"/corpus/{name}.json", f"The {name} at a boundary", page, partial(reads.items, name), _LISTED)
        for name, page in wire.PAGES.items()
    ),
    Route(
        "message", "/corpus/messages/{message_id}.json", "One message, with its reference and provenance",
        wire.MessageItem, reads.message,
    ),
    Route(
        "conversation", "/corpus/conversations/{conversation_id}.json", "One conversation, with its messages",
        wire.ConversationAnswer, reads.conversation, ("skip", "at", "limit"),
    ),
    CHANNELS,
    Route("attachment", "/corpus/attachments/{sha256}.json", "One attachment", wire.AttachmentAnswer, reads.attachment),
    SEARCH,
    Route(
        "forkAncestry", "/corpus/fork-ancestry.json", "What this corpus was forked from", wire.AncestryAnswer,
        reads.fork_ancestry,
    ),
    Route("removals", "/corpus/removals.json", "Every takedown so far", wire.RemovalsAnswer, reads.removals),
    STREAM,
)  # fmt: skip
WRITES = (
    Route(
        "beginConversation", "/corpus/conversations", "Begin a conversation with its first message",
        wire.MessageWritten, Operation.post, method="POST", body=wire.NewMessage, status=201,
    ),
    Route(
        "addMessage", "/corpus/conversations/{conversation_id}/messages", "Add a message to a conversation",
        wire.MessageWritten, Operation.post, method="POST", body=wire.NewMessage, status=201,
    ),
    Route(
        "assertRelationship", "/corpus/relationships", "Assert a relationship between two local messages",
        wire.RelationshipWritten, Operation.relate, method="POST", body=wire.NewRelationship, status=201,
    ),
    Route(
        "retractRelationship", "/corpus/relationships/{relationship_id}", "Retract a relationship",
        wire.RelationshipWritten, Operation.retract, method="DELETE",
    ),
)  # fmt: skip
