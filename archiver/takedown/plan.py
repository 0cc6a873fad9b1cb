"""Works out what a takedown would do to a corpus. Making a plan changes nothing."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

from msgspec.structs import replace

from archiver.corpus import tokens
from archiver.corpus.screening.blanking import PROVENANCE_TEXTS, Secrets
from archiver.corpus.view import View, message_of
from archiver.errors import InvalidInput, NotFound
from archiver.format.events import AMENDED_AT, Message, MessageCreated, Relationship, Retraction
from archiver.format.fields import Malformed
from archiver.format.segment import Record, record_of
from archiver.runtime.progress import Progress
from archiver.takedown.fresh_ids import RevealingIds
from archiver.takedown.quotes import Passage, find_quotations

_MAX_SHOWN_CHARACTERS = 80


@dataclass(frozen=True, kw_only=True)
class TakedownRequest:
    message_ids: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    keep_quotes: bool = False
    bar: bool = False
    """If this is true, the texts are kept out of later messages even if no event has them now."""


class AffectedMessage(NamedTuple):
    """A message as a plan shows it, with the secrets blanked."""

    message_id: str
    author: str
    title: str | None


@dataclass
class TakedownPlan:
    edits: dict[int, Record | None] = field(default_factory=dict)
    removed: list[AffectedMessage] = field(default_factory=list)
    blanked: list[AffectedMessage] = field(default_factory=list)
    """These messages hold a secret."""
    quoting: list[AffectedMessage] = field(default_factory=list)
    """These messages quote a removed message, and lose those lines unless quotations are kept."""
    quoted_lines: list[str] = field(default_factory=list)
    """The distinct lines that the quoting messages lose, for the operator to judge."""
    repeating: list[AffectedMessage] = field(default_factory=list)
    """These messages have some of a removed message's text, perhaps as their own words, and keep it."""
    same_title: list[AffectedMessage] = field(default_factory=list)
    """These messages keep the title of a removed message that began their conversation."""
    same_message_id: list[AffectedMessage] = field(default_factory=list)
    """These mails share the Message-ID of a removed one, and stay."""
    fresh_ids: dict[str, str] = field(default_factory=dict)
    """For each id of a message or conversation that is a digest of the text, the id that takes its place."""
    lasting_ids: list[str] = field(default_factory=list)
    """The ids in `same_message_id` that are no digests of text."""
    passages: list[Passage] = field(default_factory=list, compare=False)
    """The words whose later quotations are to be blanked."""
    already_removed: list[str] = field(default_factory=list)
    unknown_authors: list[str] = field(default_factory=list)
    unknown_texts: list[int] = field(default_factory=list)
    """The indexes in the request of the texts that were not found."""
    dropped_relationships: int = 0
    blanked_relationships: int = 0
    token_names: list[str] = field(default_factory=list)
    """The bearer tokens of these names are deleted, because the names are taken down."""
    secret_in_ancestry: bool = False
    digest_in_ancestry: bool = False
    message_ids: tuple[str, ...] = ()
    """The ids that the new line in `removals` lists."""


class TakedownPlanner:
    """`make_plan` runs once, and fills in the plan step by step."""

    def __init__(self, view: View, request: TakedownRequest, progress: Progress) -> None:
        self._view = view
        self._request = request
        self._progress = progress
        self._secrets = Secrets(request.texts)
        self._revealing_ids = RevealingIds(view)
        self._plan = TakedownPlan()
        self._listed: set[str] = set()
        self._authors_seen: set[str | None] = set()

    def make_plan(self) -> TakedownPlan:
        plan, secrets, request = self._plan, self._secrets, self._request
        removed = dict(sorted((self._selected_by_id() | self._selected_by_author()).items()))
        for sequence, message in removed.items():
            self._remove(sequence, message)
        if removed:
            self._blank_quotations(removed)
            self._note_titles(removed)
        if request.texts or request.authors:
            self._blank_everywhere()
        self._replace_revealing_ids()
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

    def _selected_by_id(self) -> dict[int, Message]:
        view, found = self._view, {}
        for message_id in dict.fromkeys(self._request.message_ids):
            if sequence := view.sequence_of(message_id):
                found[sequence] = message_of(view.record(sequence))
            elif view.was_removed(message_id):
                self._plan.already_removed.append(message_id)
            else:
                raise NotFound(f"{view.name} has no message {message_id}. Nothing was changed; check the id.")
        return found

    def _selected_by_author(self) -> dict[int, Message]:
        """Find the requested authors' messages. A selectively imported copy also counts as its claimed author's."""
        authors, found = set(self._request.authors), {}
        for record in self._view.messages() if authors else ():
            claimed = record.provenance.claimed_source_author if record.provenance else None
            if matched := {message_of(record).author, claimed} & authors:
                self._authors_seen |= matched
                found[record.event.sequence] = message_of(record)
        return found

    def _message_at(self, sequence: int) -> Message:
        return message_of(self._view.record(sequence))

    def _affected(self, message: Message) -> AffectedMessage:
        blank = self._secrets.blank
        title = message.title and blank(message.title)[:_MAX_SHOWN_CHARACTERS]
        return AffectedMessage(message.message_id, blank(message.author)[:_MAX_SHOWN_CHARACTERS], title)

    def _remove(self, sequence: int, message: Message) -> None:
        plan = self._plan
        plan.edits[sequence] = None
        plan.removed.append(self._affected(message))
        self._listed.add(message.message_id)
        for record, retracted in self._view.relationships(message_id=message.message_id):
            plan.dropped_relationships += record.event.sequence not in plan.edits
            plan.edits[record.event.sequence] = None
            if retracted:
                plan.edits[retracted] = None

    def _blank_quotations(self, removed: dict[int, Message]) -> None:
        plan, found = self._plan, find_quotations(self._view, removed, self._progress)
        plan.repeating = [self._affected(self._message_at(sequence)) for sequence in sorted(found.repeats)]
        for message in map(self._message_at, sorted(found.same_message_id)):
            plan.same_message_id.append(self._affected(message))
            plan.lasting_ids += [] if self._revealing_ids.is_digest_of_its_text(message) else [message.message_id]
        if not self._request.keep_quotes:
            plan.passages = found.passages
            lost = self._secrets.blank("\n".join(found.lost)).split("\n")
            plan.quoted_lines = list(dict.fromkeys(filter(None, map(str.strip, lost))))
        for record in filter(None, map(self._view.record, sorted(found.bodies))):
            plan.quoting.append(self._affected(message_of(record)))
            if not self._request.keep_quotes:
                self._edit(record, replace(message_of(record), body=found.bodies[record.event.sequence]))

    def _note_titles(self, removed: dict[int, Message]) -> None:
        for sequence, message in removed.items():
            conversation = self._view.conversation(message.conversation_id)
            if message.title and conversation and conversation.sequence == sequence:
                for record in self._view.messages(conversation_id=message.conversation_id):
                    position, other = record.event.sequence, message_of(record)
                    if position not in removed and message.title in self._secrets.blank(other.title or ""):
                        self._plan.same_title.append(self._affected(other))

    def _blank_everywhere(self) -> None:
        plan, secrets = self._plan, self._secrets
        for number, stored in enumerate(self._view.records()):
            if not number % 1024:
                self._progress.step("searching, at sequence", stored.event.sequence, self._view.at)
            record = plan.edits.get(stored.event.sequence, stored)
            if record is not stored and isinstance(stored.event, MessageCreated):
                secrets.from_message(stored.event.data)  # This counts a secret in a removed message as found.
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
            elif self._request.texts:
                message = secrets.from_message(event.data)
                provenance = [getattr(record.provenance, name) for name in PROVENANCE_TEXTS if record.provenance]
                if message != event.data or any(map(secrets.found_in, provenance)):
                    plan.blanked.append(self._affected(message))
                    self._edit(record, message)

    def _replace_revealing_ids(self) -> None:
        plan, renames = self._plan, self._revealing_ids.renames_for(self._plan.edits)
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

    def _edit(self, record: Record, data: Message | Relationship | Retraction) -> None:
        if isinstance(data, Message) and data.metadata:  # From now on it counts as taken down, not as corrected.
            metadata = {key: text for key, text in data.metadata.items() if key != AMENDED_AT}
            data = replace(data, metadata=metadata or None)
        try:
            provenance = record.provenance and self._secrets.from_provenance(record.provenance)
            if provenance:  # The manifest's digest covers the text as it was.
                provenance = replace(provenance, source_manifest_sha256=None)
            self._plan.edits[record.event.sequence] = record_of(replace(record.event, data=data), provenance)
        except Malformed as error:
            raise InvalidInput(
                f"Sequence {record.event.sequence} would grow too large when blanked: {error}. "
                "Remove its message by id."
            ) from None
        if isinstance(data, Message):
            self._listed.add(data.message_id)

    def _sources_of_edited_relationships(self) -> set[str]:
        """Return the source messages of edited relationships. A destination purges only if a message is listed."""
        ids = (cast(Retraction, record.event.data).relationship_id for record in self._plan.edits.values() if record)
        asserted = filter(None, map(self._view.relationship, ids))
        return {cast(Relationship, stored.record.event.data).source_message_id for stored in asserted}
