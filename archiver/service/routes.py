"""Every path of the service. Both the application and the OpenAPI document are built from these tables."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from archiver.protocol import wire
from archiver.service import reads, search
from archiver.service.parameters import FILTERS
from archiver.service.writes import Operation


class ReadRoute(NamedTuple):
    name: str
    path: str
    summary: str
    answer: type
    job: Callable[..., Any]
    """The job takes a view, the query and the ids in the path."""
    parameters: tuple[str, ...] = ()


class WriteRoute(NamedTuple):
    name: str
    method: str
    path: str
    summary: str
    body: type | None
    status: int
    answer: type
    job: Callable[..., Any]
    """The job takes an operation, the body and the ids in the path."""


_PAGED = ("after", "at", "limit", *FILTERS)

SEARCH = ReadRoute(
    "search", "/corpus/search.json", "Messages by relevance", wire.SearchPage, search.results,
    ("q", "offset", "at", "limit", *FILTERS),
)  # fmt: skip
STREAM = ReadRoute(
    "stream", "/corpus/stream", "The change feed as server-sent events", wire.Start, reads.start_of, ("after", *FILTERS)
)
READS = (
    ReadRoute("changes", "/corpus/changes.json", "The change feed", wire.ChangePage, reads.changes, _PAGED),
    ReadRoute(
        "snapshot", "/corpus/snapshot.json", "A boundary, and links to the corpus as it stands there",
        wire.CorpusSnapshot, reads.snapshot, ("at", *FILTERS),
    ),
    *(
        ReadRoute(name, f"/corpus/{name}.json", f"The {name} at a boundary", page, partial(reads.items, name), _PAGED)
        for name, page in wire.PAGES.items()
    ),
    ReadRoute(
        "message", "/corpus/messages/{message_id}.json", "One message, with its reference and provenance",
        wire.MessageItem, reads.message,
    ),
    SEARCH,
    ReadRoute(
        "forkAncestry", "/corpus/fork-ancestry.json", "What this corpus was forked from", wire.AncestryAnswer,
        reads.fork_ancestry,
    ),
    ReadRoute("removals", "/corpus/removals.json", "Every takedown so far", wire.RemovalsAnswer, reads.removals),
    STREAM,
)  # fmt: skip
WRITES = (
    WriteRoute(
        "beginConversation", "POST", "/corpus/conversations", "Begin a conversation with its first message",
        wire.NewMessage, 201, wire.MessageWritten, Operation.post,
    ),
    WriteRoute(
        "addMessage", "POST", "/corpus/conversations/{conversation_id}/messages", "Add a message to a conversation",
        wire.NewMessage, 201, wire.MessageWritten, Operation.post,
    ),
    WriteRoute(
        "assertRelationship", "POST", "/corpus/relationships", "Assert a relationship between two local messages",
        wire.NewRelationship, 201, wire.RelationshipWritten, Operation.relate,
    ),
    WriteRoute(
        "retractRelationship", "DELETE", "/corpus/relationships/{relationship_id}", "Retract a relationship",
        None, 200, wire.RelationshipWritten, Operation.retract,
    ),
)  # fmt: skip
