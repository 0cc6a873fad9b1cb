"""Works out what a takedown would do to a corpus. Making a plan changes nothing."""

import re
from collections.abc import Iterable
from typing import cast

from msgspec.structs import replace

from archiver.corpus import tokens
from archiver.corpus.screening.blanking import PROVENANCE_TEXTS, Secrets
from archiver.corpus.screening.files import text_of, without_files, without_secrets
from archiver.corpus.screening.patterns import ADDRESS_SIGNS, person
from archiver.corpus.view import View, message_of
from archiver.errors import InvalidInput, NotFound
from archiver.format.attachments import Attachment, Files, attachments_of
from archiver.format.events import AMENDED_AT, Message, MessageCreated, Relationship, Retraction, is_author_key
from archiver.format.fields import Malformed
from archiver.format.marks import COMPLETED, paired_attachments, without_lost_mentions
from archiver.format.segment import Record, record_of
from archiver.history.references import message_id_in
from archiver.runtime.progress import Progress
from archiver.takedown import channels
from archiver.takedown.attachments import files_named
from archiver.takedown.fresh_ids import RevealingIds
from archiver.takedown.names import Names, forms_of
from archiver.takedown.people import ErasedPerson, People
from archiver.takedown.plan import AffectedFile, AffectedMessage, Erasure, TakedownPlan
from archiver.takedown.quotes import find_quotations
from archiver.takedown.request import TakedownRequest

_MAX_SHOWN_CHARACTERS = 80
_DAY_TITLE = re.compile(r"#.*, \d{4}-\d\d-\d\d")


class TakedownPlanner:
    """`make_plan` runs once, and fills in the plan step by step."""

    def __init__(self, view: View, request: TakedownRequest, files: Files, progress: Progress) -> None:
        """The blanked copies of attachments are put into `files`."""
        self._view = view
        self._request = request
        self._files = files
        self._progress = progress
        self._people = People(view, request)
        addresses = [person(text) for one in self._people.erased for text in _spellings_of(one)]
        self._secrets = Secrets([*request.texts, *addresses])
        self._names: Names | None = None
        self._revealing_ids = RevealingIds(view)
        self._plan = TakedownPlan()
        self._listed: set[str] = set()
        self._link_authors: set[str | None] = set()

    def make_plan(self) -> TakedownPlan:
        plan, secrets, request, people = self._plan, self._secrets, self._request, self._people
        named, gone_channels = self._selected_by_id(), channels.channels_named(self._view, request.channels)
        selected = people.selected | self._selected_by_channel(gone_channels)
        selected |= set() if request.attachments else named
        removed = {sequence: self._message_at(sequence) for sequence in sorted(selected)}
        for sequence, message in removed.items():
            self._remove(sequence, message)
        if removed:
            self._blank_quotations(removed)
        self._leave_channels(gone_channels)
        if request.attachments:
            self._remove_attachments(named)
        self._note_people(removed)
        if request.texts or request.authors or request.senders:
            self._blank_everywhere()
        self._note_titles(removed)
        self._note_files()
        self._replace_revealing_ids()
        plan.unknown_authors = [author for author in people.unknown_authors if author not in self._link_authors]
        plan.unknown_texts = [number for number, text in enumerate(request.texts) if text.strip() not in secrets.seen]
        names = {token.name for token in tokens.listed(self._view)}
        plan.token_names = sorted(name for name in names if name in request.authors or secrets.found_in(name))
        ancestry = self._view.ancestry()
        plan.secret_in_ancestry = secrets.found_in(ancestry.context if ancestry else None)
        if ancestry and ancestry.source_manifest_sha256 and plan.edits:
            plan.digest_in_ancestry = min(plan.edits) <= ancestry.through_sequence
        listed = self._listed or self._sources_of_edited_relationships()
        plan.message_ids = tuple(sorted(plan.fresh_ids.get(message_id, message_id) for message_id in listed))
        return plan

    def _selected_by_id(self) -> set[int]:
        view, found = self._view, set()
        for message_id, given in {message_id_in(view, given): given for given in self._request.message_ids}.items():
            if sequence := view.sequence_of(message_id):
                found.add(sequence)
            elif view.was_removed(message_id):
                self._plan.already_removed.append(message_id)
            else:
                raise NotFound(f"{view.name} has no message {given}. Nothing was changed; check the id.")
        return found

    def _selected_by_channel(self, gone: set[str]) -> set[int]:
        records = self._view.messages() if gone else ()
        return {record.event.sequence for record in records if not channels.outside(message_of(record), gone)}

    def _as_planned(self, stored: Iterable[Record | None]) -> Iterable[Record]:
        """Give the records as the plan has them so far, without those that it removes."""
        return filter(None, (self._plan.edits.get(record.event.sequence, record) for record in stored if record))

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

    def _leave_channels(self, gone: set[str]) -> None:
        for record in self._as_planned(self._view.messages() if gone else ()):
            if (message := channels.outside(message_of(record), gone)) and message is not record.event.data:
                self._plan.cross_posted.append(self._affected(message))
                self._edit(record, message)

    def _remove_attachments(self, named: set[int]) -> None:
        view = self._view

        def holders() -> Iterable[Record | None]:
            return map(view.record, sorted(named)) if self._request.message_ids else view.messages_with_attachments()

        hashes = files_named(view, self._request.attachments, map(message_of, holders()))
        for record in self._as_planned(holders()):
            message = message_of(record)
            if gone := [attachment for attachment in attachments_of(message) if attachment.sha256 in hashes]:
                self._edit(record, without_files(message, gone, self._files))

    def _note_people(self, removed: dict[int, Message]) -> None:
        plan, people, request = self._plan, self._people, self._request
        plan.by_name_alone = [self._affected(removed[sequence]) for sequence in sorted(people.by_name_alone)]
        for one in people.messages:
            if one.sequence in people.in_doubt and one.sequence not in removed:
                plan.same_author.append(self._affected(self._message_at(one.sequence)))
                plan.same_author_keys.update([one.key] if one.key else [])
        if not people.erased:
            return
        own_names = [{one.claimed or one.author for one in erased.messages} for erased in people.erased]
        plan.names = sorted({self._secrets.blank(name) for names in own_names for name in names if forms_of(name)})
        others = (one for one in people.messages if one.sequence not in removed)
        staying = ((one.author, one.conversation_id, one.occurred_at) for one in others)
        conversations = {one.conversation_id for erased in people.erased for one in erased.messages}
        self._names = Names(set[str]().union(*own_names), request.names, conversations, staying)
        for number, (erased, names) in enumerate(zip(people.erased, own_names, strict=True)):
            forms = set(request.names).union(*map(forms_of, (*names, *request.names)))
            blanked = [name for name in self._names.unshared if name in forms and request.blank_names]
            plan.erasures.append(Erasure(erased.sender, [*_spellings_of(erased), *blanked]))
            if not erased.messages and self._view.barred_people().isdisjoint(erased.keys):
                plan.unknown_senders.append(number)
        plan.without_key = people.without_key - len(people.by_name_alone)

    def _note_titles(self, removed: dict[int, Message]) -> None:
        for sequence, message in removed.items():
            conversation = self._view.conversation(message.conversation_id)
            # The title of a chat channel's day, such as "#general, 2016-07-27", is nobody's words.
            is_written = not _DAY_TITLE.fullmatch(message.title or "")
            if message.title and is_written and conversation and conversation.sequence == sequence:
                staying = self._as_planned(self._view.messages(conversation_id=message.conversation_id))
                for other in map(message_of, staying):
                    if message.title in (other.title or ""):
                        self._plan.same_title.append(self._affected(other))

    def _blank_everywhere(self) -> None:
        plan, secrets, request = self._plan, self._secrets, self._request
        for number, stored in enumerate(self._view.records()):
            if not number % 1024:
                self._progress.step("searching, at sequence", stored.event.sequence, self._view.at)
            record = plan.edits.get(stored.event.sequence, stored)
            if record is not stored and isinstance(stored.event, MessageCreated) and request.texts:
                self._without(secrets, stored.event.data)  # This counts a secret in a removed message as found.
            if not record:
                continue
            if isinstance(record.event, MessageCreated):
                if request.texts or request.senders:
                    self._blank_message(record)
                continue
            link = record.event.data
            if link.author in request.authors:
                self._link_authors.add(link.author)
                link = replace(link, author=None)
            if (link := secrets.from_link(link)) != record.event.data:
                plan.blanked_relationships += 1
                self._edit(record, link)
        plan.naming_lines = list(dict.fromkeys(plan.naming_lines))

    def _without(self, secrets: Secrets, message: Message) -> Message:
        return secrets.from_message(without_secrets(message, self._files, lambda text: secrets))

    def _blank_message(self, record: Record) -> None:
        plan, message = self._plan, self._without(self._secrets, message_of(record))
        provenance = [getattr(record.provenance, name) for name in PROVENANCE_TEXTS if record.provenance]
        if is_edited := message != record.event.data or any(map(self._secrets.found_in, provenance)):
            plan.blanked.append(self._affected(message))
        if self._names:
            names = self._names.to_blank_in(message, record.event.occurred_at)
            if (nameless := self._without(names, message)) != message:
                plan.naming_lines += names.lines_in(message.title or "") + names.lines_in(message.body)
                if self._request.blank_names:
                    message, is_edited = nameless, True
                plan.naming.append(self._affected(message))
            if self._names.may_be_in(nameless):
                plan.maybe_naming.append(self._affected(message))
        if is_edited:
            self._edit(record, message)
            for attachment in attachments_of(message):
                if not text_of(attachment, self._files[attachment.sha256]):
                    plan.unsearched_files.append(self._affected_file(message, attachment))

    def _affected_file(self, message: Message, attachment: Attachment) -> AffectedFile:
        name = self._secrets.blank(attachment.name)[:_MAX_SHOWN_CHARACTERS]
        return AffectedFile(message.message_id, name, attachment.sha256)

    def _note_files(self) -> None:
        """Compare the attachments before and after the edits."""
        plan = self._plan
        for sequence, edited in sorted(plan.edits.items()):
            if not (stored := self._view.record(sequence)) or not isinstance(stored.event, MessageCreated):
                continue
            before, after = attachments_of(message_of(stored)), attachments_of(message_of(edited)) if edited else ()
            for old, new in paired_attachments(before, after):
                if not new or new.sha256 != old.sha256:
                    listing = plan.blanked_files if new else plan.removed_files
                    listing.append(self._affected_file(message_of(stored), old))
        lost = {file.sha256 for file in (*plan.removed_files, *plan.blanked_files)}
        for message in map(message_of, self._as_planned(self._view.messages_with_attachments() if lost else ())):
            plan.same_file += [
                self._affected_file(message, one) for one in attachments_of(message) if one.sha256 in lost
            ]
        plan.purged = {file.sha256 for file in plan.removed_files} - {file.sha256 for file in plan.same_file}

    def _replace_revealing_ids(self) -> None:
        plan, renames = self._plan, self._revealing_ids.renames_for(self._plan.edits)
        present: set[str] = set()
        for stored in self._view.records() if renames.fresh else ():
            renames.learn_from(stored)
            data = stored.event.data
            if isinstance(data, Message):
                present.update(old for old in (data.message_id, data.conversation_id) if old in renames.fresh)
            record = plan.edits.get(stored.event.sequence, stored)
            if record and (renamed := renames.applied_to(record)) is not record:
                plan.edits[stored.event.sequence] = renamed
                if isinstance(data, Message):
                    self._listed.add(data.message_id)
        plan.fresh_ids = {old: new for old, new in renames.fresh.items() if old in present}

    def _edit(self, record: Record, data: Message | Relationship | Retraction) -> None:
        if isinstance(data, Message) and data.metadata:  # From now on it counts as taken down, not as corrected.
            metadata = {key: text for key, text in data.metadata.items() if key not in (AMENDED_AT, COMPLETED)}
            data = without_lost_mentions(replace(data, metadata=metadata or None))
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


def _spellings_of(erased: ErasedPerson) -> list[str]:
    """Return the forms in which other messages may have a person's address. A user id is found in mentions."""
    given = [] if " " in erased.sender else [erased.sender]  # A list may have respelled it, as with ".INVALID".
    spellings = (text.replace("@", sign) for text in (erased.address, *given) for sign in ADDRESS_SIGNS)
    return [] if is_author_key(erased.sender) or erased.is_doubtful else list(dict.fromkeys(spellings))
