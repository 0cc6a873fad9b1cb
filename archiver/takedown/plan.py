"""What a takedown would do to a corpus. Making a plan changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from archiver.corpus import tokens
from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.view import View, message_of
from archiver.errors import InvalidInput, NotFound
from archiver.format.documents import ImportProvenance
from archiver.format.events import AMENDED_AT, Message, MessageCreated, Relationship, RelationshipAsserted, Retraction
from archiver.format.fields import Malformed
from archiver.format.segment import Record, record_of
from archiver.runtime.progress import Progress
from archiver.takedown.fresh_ids import TellingIds
from archiver.takedown.quotes import Passage, find_quotations

_SHOWN = 80


@dataclass(frozen=True, kw_only=True)
class TakedownRequest:
    message_ids: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    keep_quotes: bool = False


class AffectedMessage(NamedTuple):
    """A message as a plan shows it: without the secrets."""

    message_id: str
    sequence: int
    author: str
    title: str | None


@dataclass
class TakedownPlan:
    edits: dict[int, Record | None] = field(default_factory=dict)
    removed: list[AffectedMessage] = field(default_factory=list)
    blanked: list[AffectedMessage] = field(default_factory=list)
    """They hold a secret."""
    quoting: list[AffectedMessage] = field(default_factory=list)
    """They quote a removed message, and lose those lines unless quotations are kept."""
    quoted_lines: list[str] = field(default_factory=list)
    """The different lines that they lose, for the operator to judge."""
    repeating: list[AffectedMessage] = field(default_factory=list)
    """They have some of a removed message's text, perhaps as their own, and keep it."""
    same_title: list[AffectedMessage] = field(default_factory=list)
    """They keep the title of a removed message that began their conversation."""
    same_message_id: list[AffectedMessage] = field(default_factory=list)
    """They are other mails under the Message-ID of a removed one, and stay."""
    fresh_ids: dict[str, str] = field(default_factory=dict)
    """For each id of a message or conversation that is a digest of the text, the id that takes its place."""
    lasting_ids: list[str] = field(default_factory=list)
    """The ids in `same_message_id` that are no digests of text."""
    passages: list[Passage] = field(default_factory=list, compare=False)
    """The words whose later quotations are to be blanked."""
    already_removed: list[str] = field(default_factory=list)
    unknown_authors: list[str] = field(default_factory=list)
    unknown_texts: list[int] = field(default_factory=list)
    """Their places in the request."""
    dropped_relationships: int = 0
    blanked_relationships: int = 0
    token_names: list[str] = field(default_factory=list)
    """Of the bearer tokens that go because their name does."""
    secret_in_ancestry: bool = False
    digest_in_ancestry: bool = False
    message_ids: tuple[str, ...] = ()
    """For the removals line."""


def make_plan(view: View, request: TakedownRequest, progress: Progress) -> TakedownPlan:
    return _Planner(view, request, progress).run()


class _Planner:
    def __init__(self, view: View, request: TakedownRequest, progress: Progress) -> None:
        self._view = view
        self._request = request
        self._progress = progress
        self._secrets = Secrets(request.texts)
        self._telling_ids = TellingIds(view)
        self._plan = TakedownPlan()
        self._listed: set[str] = set()
        self._authors_seen: set[str | None] = set()

    def run(self) -> TakedownPlan:
        plan, secrets, request = self._plan, self._secrets, self._request
        doomed = dict(sorted((self._named() | self._authored()).items()))
        for sequence, message in doomed.items():
            self._remove(sequence, message)
        if doomed:
            self._treat_quotations(doomed)
            self._note_titles(doomed)
        if secrets or request.authors:
            self._blank_everywhere()
        self._replace_telling_ids()
        plan.unknown_authors = [author for author in request.authors if author not in self._authors_seen]
        plan.unknown_texts = sorted(secrets.unseen)
        names = {token.name for token in tokens.listed(self._view)}
        plan.token_names = sorted(name for name in names if name in request.authors or secrets.found_in(name))
        ancestry = self._view.ancestry()
        plan.secret_in_ancestry = secrets.found_in(ancestry.context if ancestry else None)
        if ancestry and ancestry.source_manifest_sha256 and plan.edits:
            plan.digest_in_ancestry = min(plan.edits) <= ancestry.through_sequence
        listed = self._listed or self._sources_of_edited_relationships()
        plan.message_ids = tuple(sorted(plan.fresh_ids.get(message_id, message_id) for message_id in listed))
        return plan

    def _named(self) -> dict[int, Message]:
        view, found = self._view, {}
        for message_id in dict.fromkeys(self._request.message_ids):
            if sequence := view.sequence_of(message_id):
                found[sequence] = self._message(sequence)
            elif view.was_removed(message_id):
                self._plan.already_removed.append(message_id)
            else:
                raise NotFound(f"{view.name} has no message {message_id}. Nothing was changed; check the id.")
        return found

    def _authored(self) -> dict[int, Message]:
        """A selectively imported copy counts as its claimed author's too."""
        authors, found = set(self._request.authors), {}
        for record in self._view.messages() if authors else ():
            assert isinstance(record.event, MessageCreated)
            claimed = record.provenance.claimed_source_author if record.provenance else None
            if matched := {record.event.data.author, claimed} & authors:
                self._authors_seen |= matched
                found[record.event.sequence] = record.event.data
        return found

    def _record(self, sequence: int) -> Record:
        record = self._view.record(sequence)
        assert record
        return record

    def _message(self, sequence: int) -> Message:
        return message_of(self._view.record(sequence))

    def _touched(self, sequence: int, message: Message) -> AffectedMessage:
        title = message.title and self._secrets.blank(message.title)[:_SHOWN]
        return AffectedMessage(message.message_id, sequence, self._secrets.blank(message.author)[:_SHOWN], title)

    def _remove(self, sequence: int, message: Message) -> None:
        plan = self._plan
        plan.edits[sequence] = None
        plan.removed.append(self._touched(sequence, message))
        self._listed.add(message.message_id)
        for record, retracted in self._view.relationships(message_id=message.message_id):
            plan.dropped_relationships += record.event.sequence not in plan.edits
            plan.edits[record.event.sequence] = None
            if retracted:
                plan.edits[retracted] = None

    def _treat_quotations(self, doomed: dict[int, Message]) -> None:
        plan, found = self._plan, find_quotations(self._view, doomed, self._progress)
        plan.repeating = [self._touched(sequence, self._message(sequence)) for sequence in sorted(found.repeats)]
        twins = [self._record(sequence) for sequence in sorted(found.twins)]
        plan.same_message_id = [self._touched(twin.event.sequence, message_of(twin)) for twin in twins]
        plan.lasting_ids = self._telling_ids.lasting_among(twins)
        if not self._request.keep_quotes:
            plan.passages = found.passages
            lost = self._secrets.blank("\n".join(found.lost)).split("\n")
            plan.quoted_lines = list(dict.fromkeys(filter(None, map(str.strip, lost))))
        for sequence, body in sorted(found.bodies.items()):
            record, message = self._record(sequence), self._message(sequence)
            plan.quoting.append(self._touched(sequence, message))
            if not self._request.keep_quotes:
                self._edit(record, replace(message, body=body))

    def _note_titles(self, doomed: dict[int, Message]) -> None:
        for sequence, message in doomed.items():
            conversation = self._view.conversation(message.conversation_id)
            if message.title and conversation and conversation.sequence == sequence:
                for record in self._view.messages(conversation_id=message.conversation_id):
                    other = record.event
                    assert isinstance(other, MessageCreated)
                    if other.sequence not in doomed and message.title in self._secrets.blank(other.data.title or ""):
                        self._plan.same_title.append(self._touched(other.sequence, other.data))

    def _blank_everywhere(self) -> None:
        plan, secrets = self._plan, self._secrets
        for number, stored in enumerate(self._view.records()):
            if not number % 1024:
                self._progress.step("searching, at sequence", stored.event.sequence, self._view.at)
            record = plan.edits.get(stored.event.sequence, stored)
            if record is not stored and isinstance(stored.event, MessageCreated):
                secrets.from_message(stored.event.data)  # A secret that goes with its message was not mistyped.
            if not record:
                continue
            event = record.event
            if not isinstance(event, MessageCreated):
                link = event.data
                if link.author in self._request.authors:
                    self._authors_seen.add(link.author)
                    link = replace(link, author=None)
                if (link := secrets.from_link(link)) != event.data:
                    plan.blanked_relationships += 1
                    self._edit(record, link)
            elif secrets:
                message = secrets.from_message(event.data)
                if message != event.data or (record.provenance and self._provenance(record) != record.provenance):
                    plan.blanked.append(self._touched(event.sequence, message))
                    self._edit(record, message)

    def _replace_telling_ids(self) -> None:
        plan, renames = self._plan, self._telling_ids.renames_for(self._plan.edits)
        present: set[str] = set()
        for stored in self._view.records() if renames.fresh else ():
            renames.learn_from(stored)
            data = stored.event.data
            present.update((data.message_id, data.conversation_id) if isinstance(data, Message) else ())
            record = plan.edits.get(stored.event.sequence, stored)
            if record and (renamed := renames.applied_to(record)) is not record:
                plan.edits[stored.event.sequence] = renamed
                if isinstance(data, Message):
                    self._listed.add(data.message_id)
        plan.fresh_ids = {old: new for old, new in renames.fresh.items() if old in present}

    def _provenance(self, record: Record) -> ImportProvenance | None:
        with _still_fitting(record):
            return self._secrets.from_provenance(record.provenance) if record.provenance else None

    def _edit(self, record: Record, data: Message | Relationship | Retraction) -> None:
        if isinstance(data, Message) and data.metadata:  # From now on it counts as taken down, not as corrected.
            data = replace(
                data, metadata={key: text for key, text in data.metadata.items() if key != AMENDED_AT} or None
            )
        provenance = self._provenance(record)
        if provenance and provenance.source_manifest_sha256:  # That digest covers the text as it was.
            provenance = replace(provenance, source_manifest_sha256=None)
        with _still_fitting(record):
            edited = record_of(replace(record.event, data=data), provenance)
        self._plan.edits[record.event.sequence] = edited
        if isinstance(data, Message):
            self._listed.add(data.message_id)

    def _sources_of_edited_relationships(self) -> set[str]:
        """A removals line must name a message, and without a line no destination would purge."""
        sources = set()
        for record in filter(None, self._plan.edits.values()):
            assert not isinstance(record.event, MessageCreated)
            standing = self._view.relationship(record.event.data.relationship_id)
            assert standing and isinstance(standing.record.event, RelationshipAsserted)
            sources.add(standing.record.event.data.source_message_id)
        return sources


@contextmanager
def _still_fitting(record: Record) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise InvalidInput(
            f"Sequence {record.event.sequence} would grow too large when blanked: {error}. Remove its message by id."
        ) from None
