"""Parses write requests, and carries each out inside its transaction."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from archiver.corpus.creation import new_id
from archiver.corpus.write import Refused, Write
from archiver.errors import ArchiverError, InvalidInput, NotFound
from archiver.format.canonical import convert, encode, in_words
from archiver.format.documents import Reference
from archiver.format.events import REPLIES_TO, Message, Relationship, Retraction
from archiver.format.export import parse_loosely
from archiver.format.fields import Malformed
from archiver.format.segment import Record
from archiver.importers.selective_import import import_prefix
from archiver.protocol import wire
from archiver.service.urls import with_urls

Request = TypeVar("Request")

Written = wire.MessageWritten | wire.RelationshipWritten


def parse_body(body: bytes, kind: type[Request]) -> Request:
    try:
        text = body.decode(json.detect_encoding(body))
        _refuse_too_many_values(text)
        return convert(parse_loosely(text), kind)
    except json.JSONDecodeError as error:
        problem = f"it is not JSON ({error.msg}: line {error.lineno}, column {error.colno})"
    except Malformed as error:
        problem = str(error)
    except (ValueError, OverflowError, RecursionError) as error:
        problem = str(in_words(error))
    raise InvalidInput(f"Cannot use the request's body: {problem}. /openapi.json describes it.")


def _refuse_too_many_values(text: str) -> None:
    """Limit the number of JSON values, by counting the commas and opening brackets outside strings."""
    most = wire.MAX_REQUEST_VALUES
    outside = "".join(text.replace("\\\\", "").replace('\\"', "").split('"', 4 * most + 4)[::2])
    if sum(map(outside.count, ",[{")) > most:
        raise Malformed(f"it has more than {most:,} values")


def _refuse_reserved_keys(metadata: dict[str, str]) -> None:
    """These keys tell the site and `remove` who wrote a message and what was done to it, so no writer may set them."""
    for key in metadata:
        if key.startswith("archiver."):
            raise Refused(f"the metadata key {key!r} is reserved, as are all that begin with `archiver.`; rename it")


class Operation:
    """One caller's write. Under an operation token it happens once, and a repeat gets the first result."""

    def __init__(self, write: Write, author: str, token: str | None, base_url: str | None = None) -> None:
        self._write = write
        self._author = author
        self._token = token
        self._base_url = base_url

    def post(self, new: wire.NewMessage, conversation_id: str | None = None) -> Written:
        new = replace(new, content_type=new.content_type or "text/plain", metadata=new.metadata or None)

        def append() -> Record:
            _refuse_reserved_keys(new.metadata or {})
            fields = asdict(new)
            claim, parent = fields.pop("import_provenance"), fields.pop("reply_to")
            joined = self._conversation_of_parent(parent, conversation_id) if parent else conversation_id
            if joined:
                if not (conversation := self._write.conversation(joined)):
                    raise NotFound(f"This corpus has no conversation {joined}. Check the id, or begin one.")
                if new.channel is None:  # The channel then survives a takedown of the first message.
                    fields["channel"] = conversation.channel
            message_id = self._id_for_import(claim.source.message_id) if claim else new_id()
            message = Message(**fields, message_id=message_id, conversation_id=joined or new_id(), author=self._author)
            record = self._write.append(message, None, to_builtins(claim))
            if parent:
                self._append_reply(message.message_id, parent)
            return record

        written = self._once(["message", conversation_id, new], append)
        assert isinstance(written, wire.MessageWritten)
        if new.reply_to:  # No other relationship can be older than the one that was committed with the message.
            query = "SELECT relationship_id FROM relationships WHERE source = ? ORDER BY sequence LIMIT 1"
            for (relationship_id,) in self._write.connection.execute(query, (written.sequence,)).fetchall():
                written = replace(written, relationship_id=relationship_id)
        return with_urls(self._write, self._base_url, [written])[0]

    def _id_for_import(self, source_id: str) -> str:
        """Name an import as `archiver import-message` does, so that a takedown bars it from coming back either way."""
        prefix = import_prefix(source_id)
        if self._write.was_removed(source_id) or self._write.was_removed(prefix):
            raise Refused(f"message {source_id}, or an import of it, was taken down here, and cannot come back")
        return prefix + new_id()[len(prefix) :]

    def _conversation_of_parent(self, parent: str, named: str | None) -> str:
        if not (conversation_id := self._write.conversation_of(parent)):
            raise NotFound(f"This corpus has no message {parent} to reply to. Nothing was written. Check the id.")
        if named not in (None, conversation_id):
            raise Refused(f"message {parent} is in conversation {conversation_id}, not {named}; give only `reply_to`")
        return conversation_id

    def _append_reply(self, reply: str, parent: str) -> None:
        ends = {"source_message_id": reply, "target_message_id": parent}
        try:
            self._write.append(Relationship(**ends, kind=REPLIES_TO, relationship_id=new_id(), author=self._author))
        except ArchiverError as error:
            # After a refusal, the transaction would still be committed, and the message with it. Any other kind of
            # exception rolls it back.
            raise RuntimeError(f"A reply's relationship was refused: {error.message}") from error

    def relate(self, new: wire.NewRelationship) -> Written:
        relationship = Relationship(**asdict(new), relationship_id=new_id(), author=self._author)
        return self._once(["assertion", new], lambda: self._write.append(relationship))

    def retract(self, _: None, relationship_id: str) -> Written:
        def append() -> Record:
            if not self._write.relationship(relationship_id):
                raise NotFound(f"This corpus has no relationship {relationship_id}. Check the id.")
            return self._write.append(Retraction(relationship_id=relationship_id, author=self._author))

        return self._once(["retraction", relationship_id], append)

    def _once(self, request: list[Any], append: Callable[[], Record]) -> Written:
        write, token = self._write, self._token
        encoded = encode(request) if token else b""
        record = write.replay(self._author, token, encoded) if token else None
        if not record:
            try:
                record = append()
            except Refused as error:
                raise InvalidInput(f"Nothing was written: {error.message}.") from None
            if token:
                write.remember(self._author, token, encoded, record)
        data, sequence = record.event.data, record.event.sequence
        if not isinstance(data, Message):
            return wire.RelationshipWritten(relationship_id=data.relationship_id, sequence=sequence)
        return wire.MessageWritten(
            message_id=data.message_id,
            conversation_id=data.conversation_id,
            sequence=sequence,
            reference=Reference(corpus_id=write.identity.corpus_id, message_id=data.message_id),
            import_provenance=record.provenance,
        )
