"""A checkpoint is a position in a corpus, with the identity, filters and boundary under which it was reached."""

from typing import Literal

from archiver.errors import HistoryDiscontinuity, InvalidInput
from archiver.format.canonical import Document, encode
from archiver.format.documents import Identity
from archiver.format.fields import Digest, Position
from archiver.protocol.wire import Category, Filters, Start

StreamKind = Literal["changes"] | Category


class Context(Document, frozen=True, kw_only=True):
    kind: StreamKind
    """The reader is in the change feed, or in one category of a snapshot."""
    filters: Filters
    at: Position | None = None
    """This is the sequence at which the reading ends, if it has a fixed end."""
    at_fingerprint: Digest | None = None


class Checkpoint(Identity, frozen=True, kw_only=True):
    checkpoint_version: Literal[1]
    sequence: Position
    fingerprint: Digest | None = None
    """This is the digest of the history up to `sequence`. Within a snapshot it is None, and the boundary's is used."""
    context: Context


def expect_context(checkpoint: Checkpoint, kind: StreamKind, filters: Filters, at: int | None, where: str) -> None:
    context = checkpoint.context
    if (context.kind, context.filters, context.at) != (kind, filters, at):
        raise InvalidInput(
            f"{where} belongs to {_in_words(context.kind, context.filters, context.at)}, not to "
            f"{_in_words(kind, filters, at)}. Its sequence would skip or repeat events there. Use it as it was made, "
            "or start afresh."
        )


def expect_history(checkpoint: Checkpoint, start: Start, url: str) -> None:
    """Refuse a page or stream from a copy that has the checkpoint's ids, but other events."""
    context = checkpoint.context
    for sequence, known, found in (
        (checkpoint.sequence, checkpoint.fingerprint, start.after_fingerprint),
        (context.at, context.at_fingerprint, start.at_fingerprint),
    ):
        if known not in (None, found):
            raise HistoryDiscontinuity(
                f"{url} has the expected corpus and lineage, but up to sequence {sequence} it has other events than "
                "were read before. It may be a copy that took writes of its own. Ask its operator what happened."
            )


def _in_words(kind: StreamKind, filters: Filters, at: int | None) -> str:
    return f"the {kind} with filters {encode(filters).decode()}" + ("" if at is None else f" up to sequence {at}")
