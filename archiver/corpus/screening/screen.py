"""Blanks taken-down text in an event that is about to be added."""

from msgspec.structs import replace

from archiver.corpus.screening.blanking import PROVENANCE_TEXTS, Secrets
from archiver.corpus.screening.files import without_purged_files, without_secrets
from archiver.corpus.screening.key import Key
from archiver.corpus.screening.passages import RemovedPassages
from archiver.corpus.screening.texts import BlankedTexts
from archiver.corpus.view import View, message_of
from archiver.format.attachments import Files
from archiver.format.documents import ImportProvenance
from archiver.format.events import BLANKED, Message, Relationship, Retraction
from archiver.format.marks import without_lost_mentions


class Screen:
    def __init__(self, view: View, key: Key) -> None:
        self._view = view
        self._key = key
        self._known_authors, self._known_up_to = set[str](), 0
        self._texts = BlankedTexts(view.connection, key)
        self._passages = RemovedPassages(view, key)

    def message(self, message: Message, files: Files) -> Message:
        """`files` has the message's attachments, and receives the blanked copy of one that holds a secret."""

        def secrets_in(*texts: str | None) -> Secrets | None:
            found = self._texts.found_in(*texts)
            return found.sparing([message.author, *self._authors()]) if found and found.has_names else found

        screened = without_purged_files(self._view.connection, self._key, message, files)
        if self._passages.exist:
            screened = replace(screened, body=self._without_quotations(screened))
        if self._texts:
            screened, metadata = without_secrets(screened, files, secrets_in), message.metadata or {}
            fields = (message.author, screened.body, message.title, message.channel, *metadata, *metadata.values())
            if secrets := secrets_in(*fields):
                screened = secrets.from_message(screened)
        if screened == message:
            return message
        return without_lost_mentions(replace(screened, metadata={**(screened.metadata or {}), BLANKED: "true"}))

    def _authors(self) -> set[str]:
        query = "SELECT DISTINCT author FROM messages WHERE sequence > ?"
        self._known_authors.update(author for (author,) in self._view.connection.execute(query, (self._known_up_to,)))
        self._known_up_to = self._view.at
        return self._known_authors

    def _without_quotations(self, message: Message) -> str:
        """The stored body of an existing message is not screened again, so that `amend` finds no change in it."""
        if record := self._view.message(message.message_id):
            stored = message_of(record)
            if stored.body == message.body:
                return message.body
            metadata = {**(stored.metadata or {}), **(message.metadata or {})}
            message = replace(message, conversation_id=stored.conversation_id, metadata=metadata)
        return self._passages.blanked_body(message)

    def link(self, link: Relationship | Retraction) -> Relationship | Retraction:
        secrets = self._texts.found_in(link.author, link.kind if isinstance(link, Relationship) else None)
        return secrets.from_link(link) if secrets else link

    def provenance(self, provenance: ImportProvenance) -> ImportProvenance:
        secrets = self._texts.found_in(*(getattr(provenance, name) for name in PROVENANCE_TEXTS))
        return secrets.from_provenance(provenance) if secrets else provenance
