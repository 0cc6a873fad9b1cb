"""Carries an archive's takedowns and corrections over to an older copy of its corpus.

A line in `removals` does not say whether a message was removed or only changed. The archive shows which: a listed
message that it still has was blanked or corrected, and replaces the copy's version.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from archiver.corpus.screening.files import remember_files
from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.passages import remember_passage
from archiver.corpus.view import PREFIX_LENGTH, View, message_of
from archiver.corpus.write import Write
from archiver.format.attachments import Attachment, attachments_of
from archiver.format.documents import Removal
from archiver.format.events import (
    AMENDED_AT,
    BLANKED,
    MISSING_PARENT,
    REPLIES_TO,
    MessageCreated,
    RelationshipAsserted,
    RelationshipRetracted,
)
from archiver.format.marks import is_amended
from archiver.format.segment import Record, record_of
from archiver.history.difference.accounting import ids_in
from archiver.history.difference.changes import subject_of
from archiver.reader.archive import Archive
from archiver.runtime.progress import Progress
from archiver.takedown.fresh_ids import FreshIds, source_of
from archiver.takedown.quotes import find_quotations


class Takeover:
    def __init__(self, archive: Archive | None, own: Sequence[Removal]) -> None:
        published = archive.removals() if archive else []
        self._archive = archive
        self._unpublished = list((Counter(own) - Counter(published)).elements())
        self.lacking = list((Counter(published) - Counter(own)).elements())
        self.removals = [*published, *self._unpublished]
        """The archive's removals must come first, because a published list may only gain lines."""
        self.edited: set[int] = set()
        """The sequences that `applied_to` has changed or dropped so far."""
        self._listed = ids_in(self.lacking)
        self._changed: dict[str, Record] = {}
        """The listed messages that the archive still has."""
        self._later: dict[str, Record] = {}
        """The archive's corrected messages, and those that were blanked as they arrived."""
        self._published_files: set[Attachment] = set()

    def attachment(self, attachment: Attachment, read_own: Callable[[Attachment], bytes]) -> bytes:
        """A message that is taken from the archive may name a file that the copy lacks, such as a blanked one."""
        is_published = attachment in self._published_files
        return self._archive.attachment(attachment) if self._archive and is_published else read_own(attachment)

    def applied_to(self, records: Iterable[Record]) -> Iterable[Record]:
        return self._edited_records(self._archive, records) if self._archive and self.lacking else records

    def _edited_records(self, archive: Archive, records: Iterable[Record]) -> Iterator[Record]:
        listed, changed, changed_here = self._listed, self._changed, ids_in(self._unpublished)
        unmatched: dict[str, set[str]] = defaultdict(set)
        """The listed ids that have not been found in the copy so far, by their prefixes."""
        for message_id in listed:
            unmatched[message_id[:PREFIX_LENGTH]].add(message_id)
        unlisted = set()
        for record in archive.records():
            if isinstance(record.event, MessageCreated):
                message_id = record.event.data.message_id
                if is_amended(record) if message_id in listed else BLANKED in (record.event.data.metadata or {}):
                    self._later[message_id] = record
                if message_id in listed or message_id in self._later:
                    self._published_files.update(attachments_of(record.event.data))
                if message_id in listed:
                    changed[message_id] = record
                elif message_id[:PREFIX_LENGTH] in unmatched:
                    unlisted.add(message_id)
        renames, dropped = FreshIds(), set[str]()
        published = archive.records()
        theirs = next(published, None)
        for record in records:
            event = record.event
            while theirs and theirs.event.sequence < event.sequence:
                theirs = next(published, None)
            renames.learn_from(record)
            kept: Record | None = renames.applied_to(record)
            if isinstance(event, MessageCreated):
                own_id = event.data.message_id
                message_id, siblings = renames.fresh.get(own_id, own_id), unmatched.get(own_id[:PREFIX_LENGTH], set())
                if message_id not in listed and own_id not in unlisted and source_of(event.data) == "mail":
                    message_id = self._fresh_id(record, siblings) or own_id
                siblings.discard(message_id)
                if message_id != own_id:
                    renames.rename_message(own_id, message_id)
                if message_id in listed:
                    newer = changed.get(message_id)
                    if newer and source_of(event.data) == "zulip":
                        renames.fresh[event.data.conversation_id] = message_of(newer).conversation_id
                    if newer and not changed_here.isdisjoint((own_id, message_id)):
                        newer = _later_correction(record, newer)
                    kept = newer and _at_sequence(newer, event.sequence)
                if not kept:
                    dropped.add(own_id)
            elif event.data.relationship_id in dropped or (
                isinstance(event, RelationshipAsserted) and not dropped.isdisjoint(_ends(event))
            ):
                dropped.add(event.data.relationship_id)
                kept = None
            elif kept and theirs and (theirs.event.sequence, theirs.event.code) == (event.sequence, event.code):
                kept = theirs if subject_of(theirs) == subject_of(kept) else kept  # Its author or kind may be blanked.
            if not kept or (kept.frame, kept.provenance) != (record.frame, record.provenance):
                self.edited.add(event.sequence)
            if kept:
                yield kept
        for message_id in changed_here | dropped:
            self._later.pop(renames.fresh.get(message_id, message_id), None)

    def _fresh_id(self, record: Record, candidates: set[str]) -> str | None:
        """Find the id that replaced this mail's own, among the listed ids that share its Message-ID."""
        blanked = [self._changed[other] for other in candidates if other in self._changed]
        same_time = [other for other in blanked if other.event.occurred_at == record.event.occurred_at]
        if same_time:
            nearest = min(same_time, key=lambda other: abs(other.event.sequence - record.event.sequence))
            return message_of(nearest).message_id
        return min((other for other in candidates if other not in self._changed), default=None)

    def remember_removed(self, old: View, write: Write, progress: Progress) -> None:
        """Make the digests of the removed messages and files again, from the copy that still has them."""
        for removal in self.lacking:
            records = list(filter(None, map(old.message, removal.message_ids)))
            files = {one.sha256 for record in records for one in attachments_of(message_of(record))}
            if purged := [sha256 for sha256 in files if not _has_file(write, sha256)]:
                remember_files(write.connection, ensure_key(write.connection), purged)
            gone = {r.event.sequence: message_of(r) for r in records if not write.sequence_of(message_of(r).message_id)}
            found = find_quotations(old, gone, progress)
            if found.passages and found.bodies.keys() <= self.edited:  # True if the takedown blanked quotations.
                key = ensure_key(write.connection)
                for passage in found.passages:
                    remember_passage(write.connection, key, passage.messages.values(), passage.own_words())

    def add_later_messages(self, write: Write) -> None:
        """Add the messages that the copy is too old to have and that no import could add as the archive has them.

        A corrected message would be listed but absent, which means taken down. One that was blanked as it arrived
        would arrive whole, because an archive does not tell which secret was blanked.
        """
        absent = {message_id for message_id in self._later if not write.sequence_of(message_id)}
        if not self._archive or not absent:
            return
        links: dict[str, RelationshipAsserted] = {}
        for record in self._archive.records():
            event = record.event
            if isinstance(event, RelationshipRetracted):
                links.pop(event.data.relationship_id, None)
            elif isinstance(event, RelationshipAsserted) and not absent.isdisjoint(_ends(event)):
                links[event.data.relationship_id] = event
        parents = dict(_ends(event) for event in links.values() if event.data.kind == REPLIES_TO)
        for message_id, record in self._later.items():
            if message_id in absent:
                message, parent = message_of(record), parents.get(message_id)
                if parent and parent not in absent and not write.sequence_of(parent):
                    # Mark the parent as missing, so that the import which adds it finds this reply.
                    message = replace(message, metadata={**(message.metadata or {}), MISSING_PARENT: parent})
                copy_attachments(record, self._archive.attachment, write)
                sequence = max(write.at, write.sequence_floor) + 1
                write.copy(_at_sequence(record_of(replace(record.event, data=message), record.provenance), sequence))
        for event in links.values():
            if all(map(write.sequence_of, _ends(event))):
                write.append(event.data, event.occurred_at)


def copy_attachments(record: Record, read: Callable[[Attachment], bytes], write: Write) -> None:
    """Add the files that the record names and the corpus lacks. Only one is in memory at a time."""
    for attachment in attachments_of(record.event.data) if isinstance(record.event, MessageCreated) else ():
        if not _has_file(write, attachment.sha256):
            write.add_attachment(read(attachment))


def _has_file(view: View, sha256: str) -> bool:
    return bool(view.rows_of_version_2("SELECT 1 FROM attachments WHERE sha256 = ?", sha256))


def _ends(event: RelationshipAsserted) -> tuple[str, str]:
    return event.data.source_message_id, event.data.target_message_id


def _later_correction(ours: Record, theirs: Record) -> Record | None:
    """Choose the later of two corrections. If either side took text down, neither version is safe to keep."""
    if not (is_amended(ours) and is_amended(theirs)):
        return None
    return max(theirs, ours, key=lambda record: (message_of(record).metadata or {})[AMENDED_AT])


def _at_sequence(record: Record, sequence: int) -> Record:
    """Return the record at another sequence. A mail imported again after a restore keeps its id, not its sequence."""
    provenance = replace(record.provenance, sequence=sequence) if record.provenance else None
    return record_of(replace(record.event, sequence=sequence), provenance)
