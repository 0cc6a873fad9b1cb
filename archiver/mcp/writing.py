"""The writing tools, which a server has only for a corpus service and a token."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict, replace

from archiver.client import Client
from archiver.errors import InvalidInput
from archiver.format.attachments import attachments_of
from archiver.format.documents import ContentMode, ImportClaim, Observation, Reference, expect_identity
from archiver.format.events import ContentType
from archiver.mcp import results
from archiver.mcp.reading import Arguments, message_id_in
from archiver.protocol import wire
from archiver.protocol.reading import reference_in
from archiver.reader import Archive, open_archive
from archiver.storage import is_http

_MAX_CLAIMED_AUTHOR = 500
_FILE_LINE_START = re.compile(r"\[Attachment: (?=.{1,600}, [0-9,]{1,12} bytes\\?\])")
"""This begins the text by which a body names an attached file, in plain text and in Markdown."""


@dataclass(frozen=True)
class Origins:
    """The archives that `import_message` may read. What it reads is published, so a model may not name just any."""

    locations: Sequence[str] = ()
    allows_any_url: bool = False

    def open(self, corpus_id: str, location: str | None) -> Archive | None:
        """Open the named archive, or else the listed one that has the corpus."""
        if location is None:
            return next((one for one in map(open_archive, self.locations) if one.identity.corpus_id == corpus_id), None)
        if location not in self.locations and not (self.allows_any_url and is_http(location)):
            raise InvalidInput(
                "This server may not read that archive. Its operator can allow it with --import-from. Otherwise leave "
                "`archive` out and give the `body`."
            )
        return open_archive(location, corpus_id)


class WriteArguments(Arguments, kw_only=True):
    operation_token: Annotated[
        str | None,
        Meta(
            description="Any unique text without spaces. Repeating a call with the same token and input writes "
            "nothing new. Without one, a token is made, and is returned even with an error."
        ),
    ] = None
    corpus_id: Annotated[str | None, Meta(description="Write only if the corpus is this one.")] = None
    history_lineage: Annotated[str | None, Meta(description="Write only if the lineage is still this one.")] = None

    def _begin(self, client: Client) -> str:
        """Check the expected identity, which the client then sends with the write, and return the operation token."""
        given = {"corpus_id": self.corpus_id, "history_lineage": self.history_lineage}
        expected = [None if value is None else wire.uuid_in(value, name) for name, value in given.items()]
        expect_identity("This server", client.identity, *expected)
        return str(uuid.uuid4()) if self.operation_token is None else self.operation_token


class _NewMessage(WriteArguments, kw_only=True):
    conversation_id: Annotated[
        str | None,
        Meta(description="Without this or `reply_to`, a conversation begins."),
    ] = None
    reply_to: Annotated[str | None, Meta(description="The id of the message that this one answers.")] = None
    title: str | None = None
    channel: str | None = None
    content_type: ContentType | None = None

    def _post(self, client: Client, token: str, body: str, **fields: Any) -> results.Posted:
        fields |= {"conversation_id": self.conversation_id, "channel": self.channel}
        reply_to = None if self.reply_to is None else message_id_in(self.reply_to, client)
        written = client.post(body, reply_to=reply_to, operation_token=token, **fields)
        identity = client.identity
        observation = Observation(
            reference=written.reference, history_lineage=identity.history_lineage, sequence=written.sequence
        )
        return results.Posted(**asdict(identity), **asdict(written), observation=observation, operation_token=token)


class PostMessage(_NewMessage, kw_only=True):
    """Add a message, under the name of the user's token. It cannot be edited or deleted, and may be published for
    good, so it must hold no secret. A reply and its link to the parent are one write."""

    body: str
    metadata: dict[str, str] | None = None

    def run(self, client: Client, _: Origins) -> results.Posted:
        fields = {"title": self.title, "content_type": self.content_type, "metadata": self.metadata}
        return self._post(client, self._begin(client), self.body, **fields)


class ImportMessage(_NewMessage, kw_only=True):
    """Bring in a message of another corpus as a new message, with a record of where it came from. If the server can
    read the source's archive, it checks the message there and copies it. Otherwise give the `body`, and the import is
    recorded as unverified. Attached files are not copied: the body says so, and then counts as transformed. The message
    cannot be edited or deleted, and may be published for good."""

    source: Annotated[Reference, Meta(description="The reference of the message in its own corpus.")]
    archive: Annotated[str | None, Meta(description="The URL of the archive that has the message.")] = None
    body: Annotated[str | None, Meta(description="The text, if it is not the source's own or cannot be read.")] = None
    content_mode: Annotated[ContentMode, Meta(description="How the body relates to the source's.")] = "copied"

    def run(self, client: Client, origins: Origins) -> results.Posted:
        token, source = self._begin(client), reference_in(self.source, None)
        claim = ImportClaim(source=source, content_mode=self.content_mode, verification_status="unverified")
        body, title, content_type = self.body, self.title, self.content_type
        may_name_files = True
        if body is None and self.content_mode != "copied":
            raise InvalidInput(f"A message that is {self.content_mode} needs its `body`.")
        if archive := origins.open(source.corpus_id, self.archive):
            original = archive.resolve(source)
            if self.content_mode == "copied":
                if body not in (None, original.body):
                    raise InvalidInput("The body is not the source's. Leave it out, or give another `content_mode`.")
                body, content_type = original.body, content_type or original.content_type
            claim, title = _with_evidence(claim, archive, original), title or original.title
            may_name_files = bool(attachments_of(original))
        if body is None:
            raise InvalidInput(f"This server knows no archive of corpus {source.corpus_id}. Give `archive` or `body`.")
        if may_name_files:
            body, claim = _without_files(body, claim)
        return self._post(client, token, body, title=title, content_type=content_type, import_provenance=claim)


class RelateMessages(WriteArguments, kw_only=True):
    """Assert a relationship from one message of this corpus to another."""

    source_message_id: str
    kind: Annotated[str, Meta(description="Lower-case words with hyphens, such as replies-to, cites or supersedes.")]
    target_message_id: str

    def run(self, client: Client, _: Origins) -> results.Written:
        token = self._begin(client)
        source, target = (message_id_in(one, client) for one in (self.source_message_id, self.target_message_id))
        return _written(client, token, client.relate(source, self.kind, target, operation_token=token))


class RetractRelationship(WriteArguments, kw_only=True):
    """Retract a relationship. Its assertion stays in the history, and its messages stay as they are."""

    relationship_id: str

    def run(self, client: Client, _: Origins) -> results.Written:
        token = self._begin(client)
        return _written(client, token, client.retract(self.relationship_id, operation_token=token))


def _written(client: Client, token: str, written: wire.RelationshipWritten) -> results.Written:
    return results.Written(**asdict(client.identity), **asdict(written), operation_token=token)


def _without_files(body: str, claim: ImportClaim) -> tuple[str, ImportClaim]:
    """A service takes no files, so name each as an importer names one that it leaves out. That is no longer a copy."""
    body, count = _FILE_LINE_START.subn("[Attachment not archived: ", body)
    if count and claim.content_mode == "copied":
        detail = " ".join(filter(None, (claim.verification_detail, "Only the lines that name attached files differ.")))
        claim = replace(claim, content_mode="transformed", verification_detail=detail)
    return body, claim


def _with_evidence(claim: ImportClaim, archive: Archive, original: wire.MessageItem) -> ImportClaim:
    """Record only what stays the same as the source grows, so that a retry repeats the same input."""
    detail = "The source message was checked against its segment, manifest and snapshot."
    if note := archive.note():
        detail += f" The snapshot was signed by {note.signer}."
    author = original.author  # A claim that is cut short would be another claim.
    return replace(
        claim,
        verification_status="integrity_verified",
        verification_detail=detail,
        source_history_lineage=original.history_lineage,
        source_sequence=original.sequence,
        claimed_source_author=author if author and results.size_of(author) <= _MAX_CLAIMED_AUTHOR else None,
    )
