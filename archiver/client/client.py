"""The client's writes and reads, all checked against one corpus and one lineage."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar
from urllib.parse import parse_qsl, urlsplit

from msgspec import to_builtins
from msgspec.structs import asdict, astuple, replace

from archiver.client.checkpoint import Checkpoint, Context, StreamKind, expect_context, expect_history
from archiver.client.endpoint import Answer, Endpoint, Expectation
from archiver.errors import ArchiverError, InvalidInput, UnverifiedProvenance
from archiver.format.attachments import Attachment
from archiver.format.canonical import convert, digest, encode, in_words
from archiver.format.documents import (
    ForkAncestry,
    Identified,
    Identity,
    ImportClaim,
    Removal,
    expect_identity,
    identity_of,
)
from archiver.format.events import ContentType
from archiver.format.fields import MAX_SEQUENCE, Malformed
from archiver.protocol import wire
from archiver.protocol.reading import (
    Citation,
    Conversation,
    SearchPart,
    SearchResults,
    check_search,
    part_of,
    reference_in,
)
from archiver.protocol.wire import EVERYTHING, Boundary, Category, Change, Channel, Filters, MessageItem, uuid_in


class _LinkedPage(Identified, Protocol):
    @property
    def items(self) -> Sequence[object]: ...
    @property
    def next(self) -> str | None: ...


Item = TypeVar("Item")
Named = TypeVar("Named", bound=Identified)
Linked = TypeVar("Linked", bound=_LinkedPage)
AnyMessage = TypeVar("AnyMessage", bound=MessageItem)
Started = TypeVar("Started", bound=wire.Start)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    checkpoint: Checkpoint
    """This is the reader's position once it has applied all the items."""
    more: bool


class Client(AbstractContextManager["Client"]):
    """Every response must name the given corpus and lineage, or else those of the first. Threads may share a client."""

    def __init__(
        self, url: str, token: str | None = None, *, corpus_id: str | None = None, lineage: str | None = None
    ) -> None:
        self.endpoint = Endpoint(url, token)
        self._expected = Expectation(
            None if corpus_id is None else uuid_in(corpus_id, "corpus_id"),
            None if lineage is None else uuid_in(lineage, "lineage"),
        )

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.endpoint.close()

    @property
    def url(self) -> str:
        return self.endpoint.url

    @property
    def identity(self) -> Identity:
        corpus_id, lineage = self._expected
        if corpus_id and lineage:
            return Identity(corpus_id=corpus_id, history_lineage=lineage)
        return identity_of(self.snapshot())

    def expect(self, identity: Identified, where: str = "The checkpoint") -> Expectation:
        """Require this identity from now on. Raise an error if the client already requires a different one."""
        expect_identity(where, identity, *self._expected)
        self._expected = Expectation(identity.corpus_id, identity.history_lineage)
        return self._expected

    def rebind(self, url: str, checkpoint: Checkpoint | None = None) -> None:
        """Move to `url`, once it has shown the same identity and, given a checkpoint, the same history so far."""
        expected = self.expect(checkpoint or self.identity)
        moved = self.endpoint.moved_to(url)
        try:
            query = {"after": checkpoint.sequence, "at": checkpoint.context.at} if checkpoint else {}
            page = moved.ask(wire.ChangePage, "changes.json", expected, {**query, "limit": 1})
            if checkpoint:
                expect_history(checkpoint, page, moved.url)
            self.endpoint, moved = moved, self.endpoint
        finally:
            moved.close()

    def post(
        self,
        body: str,
        *,
        conversation_id: str | None = None,
        reply_to: str | None = None,
        title: str | None = None,
        channel: str | None = None,
        content_type: ContentType | None = None,
        metadata: Mapping[str, str] | None = None,
        import_provenance: ImportClaim | None = None,
        operation_token: str | None = None,
    ) -> wire.MessageWritten:
        """Add a message to a conversation, or begin one. A reply and its `replies-to` are committed together."""
        path = "conversations"
        if conversation_id is not None:
            path += f"/{uuid_in(conversation_id, 'conversation_id')}/messages"
        message = wire.NewMessage(
            body=body,
            title=title,
            channel=channel,
            content_type=content_type,
            metadata=None if metadata is None else dict(metadata),
            import_provenance=import_provenance,
            reply_to=None if reply_to is None else uuid_in(reply_to, "reply_to"),
        )
        return self._write(wire.MessageWritten, "POST", path, message, operation_token)

    def relate(
        self, source_message_id: str, kind: str, target_message_id: str, *, operation_token: str | None = None
    ) -> wire.RelationshipWritten:
        relationship = wire.NewRelationship(
            source_message_id=uuid_in(source_message_id, "source_message_id"),
            kind=kind,
            target_message_id=uuid_in(target_message_id, "target_message_id"),
        )
        return self._write(wire.RelationshipWritten, "POST", "relationships", relationship, operation_token)

    def retract(self, relationship_id: str, *, operation_token: str | None = None) -> wire.RelationshipWritten:
        path = f"relationships/{uuid_in(relationship_id, 'relationship_id')}"
        return self._write(wire.RelationshipWritten, "DELETE", path, None, operation_token)

    def _write(self, kind: type[Answer], method: str, path: str, document: object, token: str | None) -> Answer:
        token = str(uuid.uuid4()) if token is None else wire.operation_token_in(token)
        try:
            # Without this check, bytes would be sent and published as Base64.
            plain = to_builtins(document, builtin_types=(bytes, bytearray, memoryview))
            body = encode(convert(plain, type(document))) if document else None
        except (Malformed, TypeError, UnicodeError) as error:
            raise InvalidInput(f"Nothing was sent: {in_words(error)}.") from None
        # The identity is fetched first, so that no retry can reach another history than the first attempt.
        expected = self.expect(self.identity)
        headers = {wire.OPERATION_TOKEN: token}
        try:
            return self.endpoint.ask(kind, path, expected, method=method, body=body, headers=headers)
        except ArchiverError as error:
            error.details["operation_token"] = token  # The write may have landed, so a retry needs this token.
            raise

    def snapshot(self) -> wire.CorpusSnapshot:
        """Return the corpus's present position, which is the boundary at which to read its categories."""
        return self._read(wire.CorpusSnapshot, "snapshot.json")

    def message(self, message_id: str) -> MessageItem:
        return self._message(message_id, self.expect(self.identity))

    def resolve(self, reference: Citation) -> MessageItem:
        """Fetch the message as its corpus has it now. A reference outlives lineages, so any lineage is accepted."""
        checked = reference_in(reference, self._expected.corpus_id)
        return self._message(checked.message_id, Expectation(checked.corpus_id, None))

    def _message(self, message_id: str, expected: Expectation) -> MessageItem:
        message_id = uuid_in(message_id, "message_id")
        item = self.endpoint.ask(MessageItem, f"messages/{message_id}.json", expected)
        if (item.message_id, *astuple(item.reference)) != (message_id, expected.corpus_id, message_id):
            raise self.endpoint.fault(f"it is not message {message_id} of corpus {expected.corpus_id}")
        return item

    def attachment(self, attachment: Attachment) -> bytes:
        """Fetch a file that a message lists, and check it against that entry."""
        data = self._read(wire.AttachmentAnswer, f"attachments/{wire.id_in(attachment.sha256, 'sha256')}.json").base64
        if (digest(data), len(data)) != (attachment.sha256, attachment.byte_count):
            raise self.endpoint.fault(f"it is not the attachment {attachment.sha256}")
        return data

    def conversation(self, conversation_id: str, offset: int = 0, limit: int | None = None) -> Conversation:
        """Fetch a conversation's messages, or a part of them, all as they stood at one boundary."""
        conversation_id = uuid_in(conversation_id, "conversation_id")
        path, items, last = f"conversations/{conversation_id}.json", list[MessageItem](), 0
        parents: dict[str, str] = {}
        for page in self._pages(wire.ConversationAnswer, path, _first_part(offset, limit)):
            for item in page.items:
                last = self._check_order(last, self._checked(item).sequence)
            if {page.conversation_id, *(item.conversation_id for item in page.items)} != {conversation_id}:
                raise self.endpoint.fault(f"it is not conversation {conversation_id}")
            items += page.items
            parents |= page.parents
            if limit and len(items) >= limit:
                break
        fields = {name: getattr(page, name) for name in ("conversation_id", "title", "channel", "url", "message_count")}
        items = items[:limit]
        parents = {item.message_id: parents[item.message_id] for item in items if item.message_id in parents}
        return Conversation(**fields, messages=items, parents=parents)

    def channels(self, offset: int = 0, limit: int | None = None) -> list[Channel]:
        """List the channels in order of arrival."""
        pages = self._pages(wire.ChannelPage, "channels.json", _first_part(offset, limit))
        return list(islice((channel for page in pages for channel in page.items), limit))

    def search(
        self,
        query: str,
        filters: Filters = EVERYTHING,
        limit: int = 20,
        *,
        offset: int = 0,
        order: str | None = None,
        grouped: bool = False,
        **terms: str | None,
    ) -> SearchResults:
        """List every match, best first, fetching `limit` at a time, or if `grouped` the best `limit` conversations.

        The terms are author, channel, since and until.
        """
        check_search(query, filters, limit, offset, order, terms)
        parameters: dict[str, Any] = {"q": query, "limit": limit, "offset": offset, "order": order}
        parameters |= {"in_channel" if name == "channel" else name: value for name, value in terms.items()}
        parameters |= {"grouped": 1 if grouped else None, **to_builtins(filters)}

        def fetch(_: int) -> SearchPart:
            nonlocal parameters
            page = self._read(wire.SearchPage, "search.json", parameters)
            results = list(map(self._checked, page.items))
            parameters = _next_parameters(page)
            return SearchPart(
                results=results,
                is_last=not parameters,
                total=page.total or 0,
                is_exact=bool(page.is_exact),
                is_cut_short=page.is_cut_short,
                corrections=page.corrections or {},
                authors=[],
            )

        return SearchResults(fetch, limit, grouped)

    def newest(self, category: Category, filters: Filters = EVERYTHING, limit: int = wire.USUAL_LIMIT) -> Iterator[Any]:
        """List one category as it stands now, newest first, fetching `limit` at a time."""
        parameters = {"order": "newest", "limit": limit, **to_builtins(filters)}
        previous = MAX_SEQUENCE + 1
        pages: Iterator[Any] = self._pages(_page_type(category), f"{category}.json", parameters)
        for item in (item for page in pages for item in page.items):
            self._check_order(item.sequence, previous)
            previous = item.sequence
            yield item

    def _pages(self, kind: type[Linked], path: str, parameters: Mapping[str, Any]) -> Iterator[Linked]:
        while parameters:
            yield (page := self._read(kind, path, parameters))
            parameters = _next_parameters(page)

    def _checked(self, item: AnyMessage) -> AnyMessage:
        if (item.reference.corpus_id, item.history_lineage) != self._expected:
            raise self.endpoint.fault(f"message {item.message_id} names another corpus or lineage")
        if item.reference.message_id != item.message_id:
            raise self.endpoint.fault(f"message {item.message_id} has the reference of another")
        return item

    def fork_ancestry(self) -> ForkAncestry | None:
        try:
            fields = asdict(self._read(wire.AncestryAnswer, "fork-ancestry.json"))
        except wire.ForkAncestryNotFound:
            return None
        return ForkAncestry(**{name: fields[name] for name in ForkAncestry.__struct_fields__})

    def removals(self) -> tuple[Removal, ...]:
        return self._read(wire.RemovalsAnswer, "removals.json").removals

    def beginning(
        self, kind: StreamKind = "changes", filters: Filters = EVERYTHING, boundary: Boundary | None = None
    ) -> Checkpoint:
        """Return the checkpoint before the first event."""
        at, fingerprint = (boundary.at, boundary.at_fingerprint) if boundary else (None, None)
        context = Context(kind=kind, filters=filters, at=at, at_fingerprint=fingerprint)
        identity = identity_of(boundary) if boundary else self.identity
        return Checkpoint(**asdict(identity), checkpoint_version=1, sequence=0, context=context)

    def attest(self, sequence: int, *, corpus_id: str, lineage: str, filters: Filters = EVERYTHING) -> Checkpoint:
        """Turn an older consumer's bare sequence into a checkpoint, if the service has the given identity."""
        if not str(sequence).strip().isdigit():  # A missing sequence would mean the beginning.
            raise InvalidInput(f"The sequence is {sequence!r:.60}. Give the older consumer's number.")
        attested = Expectation(uuid_in(corpus_id, "corpus_id"), uuid_in(lineage, "lineage"))
        page = self.endpoint.ask(
            wire.ChangePage, "changes.json", attested, {"after": str(sequence).strip(), "limit": 1}
        )
        self.expect(page, self.url)
        return replace(self.beginning("changes", filters), sequence=page.after, fingerprint=page.after_fingerprint)

    def changes(
        self,
        checkpoint: Checkpoint | None = None,
        filters: Filters = EVERYTHING,
        boundary: Boundary | None = None,
        limit: int = wire.MAX_LIMIT,
    ) -> Page[Change]:
        """Fetch the page of the change feed that follows the checkpoint."""
        checkpoint = self.checked_checkpoint(checkpoint, "changes", filters, boundary)
        page = self._page(wire.ChangePage, checkpoint, limit)
        checkpoint = replace(checkpoint, fingerprint=page.after_fingerprint)
        for change in page.changes:
            checkpoint = self.advance(checkpoint, change)
        self._check_extent(page, checkpoint.sequence)
        if not page.next:
            if filters == EVERYTHING and checkpoint.fingerprint != page.at_fingerprint:
                raise self.endpoint.fault(f"the feed ends at sequence {checkpoint.sequence}, short of {page.at}")
            checkpoint = replace(checkpoint, sequence=page.at, fingerprint=page.at_fingerprint)
        return Page(page.changes, checkpoint, bool(page.next))

    def fingerprint(self, sequence: int, boundary: Boundary) -> str:
        """Fetch the digest of the boundary's history up to `sequence`."""
        checkpoint = replace(self.beginning(boundary=boundary), sequence=sequence)
        return self._page(wire.ChangePage, checkpoint, 1).after_fingerprint

    def items(
        self,
        category: Category,
        boundary: Boundary,
        checkpoint: Checkpoint | None = None,
        filters: Filters = EVERYTHING,
        limit: int = wire.MAX_LIMIT,
    ) -> Page[Any]:
        """Fetch the page of one category of a snapshot that follows the checkpoint."""
        kind = _page_type(category)
        checkpoint = self.checked_checkpoint(checkpoint, category, filters, boundary)
        page = self._page(kind, checkpoint, limit)
        last = checkpoint.sequence
        for item in page.items:
            last = self._check_order(last, item.sequence)
        self._check_extent(page, last)
        return Page(page.items, replace(checkpoint, sequence=last if page.next else page.at), bool(page.next))

    def checked_checkpoint(
        self, checkpoint: Checkpoint | None, kind: StreamKind, filters: Filters, boundary: Boundary | None = None
    ) -> Checkpoint:
        """Check that the checkpoint was made for this kind of reading. Without one, return the beginning."""
        if checkpoint is None:
            checkpoint = self.beginning(kind, filters, boundary)
        if not isinstance(checkpoint, Checkpoint):
            raise bare_number(repr(checkpoint)[:60])
        expect_context(checkpoint, kind, filters, boundary.at if boundary else None, "The checkpoint")
        self.expect(checkpoint)
        return checkpoint

    def check_start(self, checkpoint: Checkpoint, start: wire.Start) -> None:
        """Refuse a page or a stream that does not go on from the checkpoint."""
        expect_identity(self.url, start, checkpoint.corpus_id, checkpoint.history_lineage)
        context = checkpoint.context
        if start.after != checkpoint.sequence or start.filters != context.filters or context.at not in (None, start.at):
            raise self.endpoint.fault("it has another position, boundary or filters than were asked for")
        expect_history(checkpoint, start, self.url)

    def advance(self, checkpoint: Checkpoint, change: Change) -> Checkpoint:
        """Check the next change, and return the checkpoint that follows it."""
        sequence = self._check_order(checkpoint.sequence, change.event.sequence)
        whole = checkpoint.context.filters == EVERYTHING
        if (
            whole
            and checkpoint.fingerprint
            and _fingerprint_after(checkpoint.fingerprint, change) != change.fingerprint
        ):
            raise self.endpoint.fault(f"sequence {sequence} was altered, or an event before it is missing")
        return replace(checkpoint, sequence=sequence, fingerprint=change.fingerprint)

    def _page(self, kind: type[Started], checkpoint: Checkpoint, limit: int) -> Started:
        context = checkpoint.context
        query = {"after": checkpoint.sequence, "at": context.at, "limit": limit, **to_builtins(context.filters)}
        page = self._read(kind, f"{context.kind}.json", query)
        self.check_start(checkpoint, page)
        return page

    def _check_order(self, last: int, sequence: int) -> int:
        if sequence <= last:
            raise self.endpoint.fault(f"sequence {sequence} follows {last}")
        return sequence

    def _check_extent(self, page: wire.ChangePage | wire.ItemPage, last: int) -> None:
        if last > page.at:
            raise self.endpoint.fault(f"sequence {last} lies beyond the boundary {page.at}")
        if page.next and last == page.after:
            raise self.endpoint.fault("an empty page promises more")

    def _read(self, kind: type[Named], path: str, query: Mapping[str, Any] | None = None) -> Named:
        answer = self.endpoint.ask(kind, path, self._expected, query)
        self.expect(answer, self.url)
        return answer


def _page_type(category: Category) -> type[wire.ItemPage]:
    if category not in wire.CATEGORIES:
        raise InvalidInput(f"There is no category {category!r:.60}. Give one of: {', '.join(wire.CATEGORIES)}.")
    return wire.PAGES[category]


def _first_part(offset: int, limit: int | None) -> dict[str, int]:
    return {"skip": part_of(offset, limit).start, "limit": min(limit or wire.MAX_LIMIT, wire.MAX_LIMIT)}


def _next_parameters(page: _LinkedPage) -> dict[str, str]:
    """Return the query of `next`, if a page follows. Only that is used, so a link cannot lead the token elsewhere."""
    return dict(parse_qsl(urlsplit(page.next).query, keep_blank_values=True)) if page.next and page.items else {}


def bare_number(what: str) -> UnverifiedProvenance:
    return UnverifiedProvenance(
        f"{what} is a bare position: it does not say in which corpus and lineage. If the operator knows them, "
        "`client.attest(sequence, corpus_id=…, lineage=…)` makes it a checkpoint."
    )


def _fingerprint_after(before: str, change: Change) -> str:
    """Hash the previous fingerprint as 32 bytes, then the canonical event, then any canonical provenance."""
    provenance = encode(change.import_provenance) if change.import_provenance else b""
    return digest(bytes.fromhex(before) + encode(change.event) + provenance)
