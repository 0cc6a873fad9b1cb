"""Sorts the changes in a new lineage into those that its takedowns account for and those that they do not.

Only the lines that `removals` gained count. They account for a listed message that is gone, that was blanked, or
that `amend` corrected, and for what follows from that: its relationships, and the fresh ids that a takedown gives
where an id was a digest of the text.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from archiver.corpus.view import PREFIX_LENGTH
from archiver.format.documents import Removal
from archiver.format.events import (
    AMENDED_AT,
    AUTHOR_KEY,
    MAIL_ID,
    MAIL_ID_HASH,
    OLD_PATHS,
    MessageCreated,
    RelationshipAsserted,
)
from archiver.format.marks import COMPLETED, is_amended
from archiver.format.segment import Record
from archiver.history.difference.blanking import (
    fields_of,
    is_blanked_file,
    only_lost_text,
    replaced_files,
    shows_edit,
    was_only_blanked,
)
from archiver.history.difference.changes import ChangedEvent, changes_between, message_id_of, subject_of
from archiver.history.difference.phrases import lost_phrases
from archiver.history.difference.report import SHOWN, Difference, Lines, ShownChange
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject

_FIELDS_SHOWN = 16
_CONTENT_FIELDS = ("author", "title", "body", "kind", "source_message_id", "target_message_id")
"""These fields are shown of an event that only one lineage has."""
_STAMPS = frozenset(f"metadata.{key}" for key in (AMENDED_AT, COMPLETED))
_FILLED_IN = frozenset(f"metadata.{key}" for key in (AUTHOR_KEY, MAIL_ID, MAIL_ID_HASH, OLD_PATHS))
"""`amend` gives these fields to every message of an old corpus. Showing that would bury the real corrections."""


def ids_in(removals: Iterable[Removal]) -> set[str]:
    return {message_id for removal in removals for message_id in removal.message_ids}


def _new_removals(old: Archive, new: Archive) -> list[Removal]:
    """Two changes to the same messages within one second give equal lines, so the lines are counted."""
    return list((Counter(new.removals()) - Counter(old.removals())).elements())


def newly_listed(old: Archive, new: Archive) -> set[str]:
    return ids_in(_new_removals(old, new))


def compare(old: Archive, new: Archive) -> Difference:
    classifier = _Classifier(old, new)
    for change in changes_between(old, new):
        classifier.add(change)
    difference, removals, earlier = classifier.finish(), list(new.removals()), list(old.removals())
    difference.takedowns = len(removals) - len(earlier) if removals[: len(earlier)] == earlier else 0
    difference.has_same_ancestry = old.snapshot.fork_ancestry == new.snapshot.fork_ancestry
    examples = difference.examples + difference.corrections
    if (listed := difference.listed) and (shown := {phrase for example in examples for phrase in example.phrases()}):
        changed = changes_between(old, new, difference.sequences)
        difference.taken_down = shown.intersection(lost_phrases(changed, listed))
    return difference


class _Classifier:
    """Takes the changes in sequence order, so that a message is judged before its relationships."""

    def __init__(self, old: Archive, new: Archive) -> None:
        self._old, self._new = old, new
        self._lines_of: dict[str, list[int]] = {}
        """This maps each listed id to the numbers of the new lines that list it."""
        for number, removal in enumerate(_new_removals(old, new)):
            for message_id in removal.message_ids:
                self._lines_of.setdefault(message_id, []).append(number)
        self._listed = listed = set(self._lines_of)
        self._listed_earlier = ids_in(old.removals())
        self._listed_by_prefix: dict[str, list[str]] = {}
        for message_id in sorted(listed):
            self._listed_by_prefix.setdefault(message_id[:PREFIX_LENGTH], []).append(message_id)
        self._difference = Difference(listed=set(listed))
        self._unmatched = set(listed)
        """These listed messages have not appeared in any change so far."""
        self._affected: set[str] = set()
        """These are the old ids of listed messages that changed, and of the relationships that changed with them."""
        self._edited: set[str] = set()
        """These affected messages and relationships are still there, so nothing goes with them."""
        self._fresh_ids: dict[str, str] = {}
        """This maps the old id of a message, conversation or relationship to the one that a takedown gave it."""
        self._moves: list[tuple[ShownChange, str, str]] = []
        """These unlisted messages changed only their conversation. A later message may account for that."""
        self._explained_by_links: set[str] = set()
        """A takedown that blanks only relationships lists their source messages, which themselves stay the same."""
        self._blanked_a_retraction = False

    def add(self, change: ChangedEvent) -> None:
        self._difference.count(change)
        if message_id_of(change.old) or message_id_of(change.new):
            self._add_message(change)
        else:
            self._add_relationship(change)

    def finish(self) -> Difference:
        difference = self._difference
        for example, old_conversation, new_conversation in self._moves:
            if self._fresh_ids.get(old_conversation) == new_conversation:
                difference.accounted["moved"] += 1
            elif self._count(example.kind):
                example.text["conversation_id"] = {"new": Lines.only_in(new_conversation, "")}
                difference.examples.append(example)
        for message_id in sorted(self._unmatched):
            if record := self._old_versions.get(message_id):
                self._unmatched.remove(message_id)
                explained = self._blanked_a_retraction or message_id in self._explained_by_links
                if not explained and self._count("kept"):
                    difference.examples.append(ShownChange("kept", record.event.sequence, subject_of(record)))
        # A listed id that neither lineage has may be the fresh id of a message that a second takedown then removed.
        for example in difference.examples if self._unmatched else ():
            if example.kind == "removed":
                example.subject, example.text, example.withheld = {}, {}, True
        difference.examples.sort(key=lambda example: example.sequence)
        return difference

    def _add_message(self, change: ChangedEvent) -> None:
        (old, new), accounted = change, self._difference.accounted
        old_id, new_id = message_id_of(old), message_id_of(new)
        if old_id and not new_id and (fresh_id := self._fresh_id_of_removed(old_id)):
            self._difference.listed.add(old_id)
            self._affected.add(old_id)
            old_id = fresh_id
        listed = self._listed.intersection((old_id, new_id))
        self._unmatched -= listed
        if listed and old_id:
            self._affected.add(old_id)
        self._difference.removed_ids.discard(new_id)
        if self._has_returned(change):
            self._report("returned", change, hide_old=True, hide_new=True)
        elif old_id and old_id in listed and not new_id:
            accounted["removed"] += 1
            self._difference.removed_ids.add(old_id)
            if new:  # After a restore, another event may have the same sequence.
                self._report("added", ChangedEvent(None, new))
        elif listed and not old and new_id in self._old_versions:
            self._report("reappeared", change, hide_old=True, hide_new=True)
        elif not old or not new:
            self._report_unless_appended(change)
        elif listed:
            before, after = fields_of(old), fields_of(new)
            edit = self._kind_of_edit(old, new, listed) if old_id and new_id in listed else None
            if edit and self._is_same_conversation(before["conversation_id"], after["conversation_id"]):
                accounted[edit] += 1
                self._fresh_ids.update((before[name], after[name]) for name in ("message_id", "conversation_id"))
                self._edited.add(before["message_id"])
                if edit == "corrected" and accounted[edit] <= SHOWN:
                    self._difference.corrections.append(_shown("corrected", change, hide_old=True))
            else:
                self._report("rewritten", change, hide_old=True)
        elif _differing_fields(change) == ["conversation_id"]:
            example = ShownChange("changed", change.sequence, subject_of(new))
            self._moves.append((example, fields_of(old)["conversation_id"], fields_of(new)["conversation_id"]))
        elif _is_correction(change):
            self._report("corrected" if _corrected_fields(change) else "completed", change)
        else:
            self._report("changed", change)

    def _kind_of_edit(self, old: Record, new: Record, listed_ids: set[str]) -> str | None:
        """Return "corrected" or "blanked" for a listed message, or None if neither explains its change."""
        if _is_correction(ChangedEvent(old, new)):
            return "corrected"
        if was_only_blanked(old, new) and self._files_were_only_blanked(old, new):
            return "blanked"
        # A takedown drops the time of an earlier correction. All that remains of that is its line in `removals`.
        lines = {number for message_id in listed_ids for number in self._lines_of[message_id]}
        return "corrected" if len(lines) > 1 and shows_edit(new) else None

    def _files_were_only_blanked(self, old: Record, new: Record, if_unknown: bool = False) -> bool:
        """`if_unknown` is the answer when the old archive lacks a file, as a mirror by an earlier release does."""
        for before, after in replaced_files(old, new):
            try:
                data = self._old.attachment(before)
            except BadObject:
                return if_unknown
            if not is_blanked_file(before, data, self._new.attachment(after)):
                return False
        return True

    def _is_same_conversation(self, old_id: str, new_id: str) -> bool:
        """A takedown may give a whole conversation a fresh id, but it never splits or joins conversations."""
        if old_id == new_id:
            return True
        in_old, in_new = self._conversation_ids
        return new_id not in in_old and old_id not in in_new and self._fresh_ids.get(old_id, new_id) == new_id

    @cached_property
    def _conversation_ids(self) -> list[set[str]]:
        """List the conversations of each lineage up to the old one's end. This reads both, and is seldom needed."""
        events = ((record.event for record in one.records(0, self._old.snapshot.at)) for one in (self._old, self._new))
        return [{event.data.conversation_id for event in side if isinstance(event, MessageCreated)} for side in events]

    def _fresh_id_of_removed(self, old_id: str) -> str | None:
        """Find the fresh id, absent from both lineages, that is listed in place of an id that would reveal text."""
        for message_id in self._listed_by_prefix.get(old_id[:PREFIX_LENGTH], ()) if old_id not in self._listed else ():
            if (
                message_id in self._unmatched
                and message_id not in self._old_versions
                and message_id not in self._still_there
            ):
                return message_id
        return None

    def _has_returned(self, change: ChangedEvent) -> bool:
        """Whether the change gives a message back what a takedown took from it."""
        old, new = change
        message_id = message_id_of(new)
        if not new or not message_id or (message_id not in self._listed_earlier and message_id not in self._listed):
            return False
        # After a restore, a message may have another sequence than before.
        has_moved = message_id_of(old) != message_id
        earlier = self._old_versions.get(message_id) if has_moved else old
        if message_id not in self._listed_earlier:
            is_edited = earlier and (is_amended(new) or (shows_edit(new) and only_lost_text(earlier, new)))
            return bool(has_moved and earlier and not is_edited)
        if is_amended(earlier) and (is_amended(new) or (message_id in self._listed and shows_edit(new))):
            return False  # The message was listed for a correction. It may be corrected again, and then blanked.
        return not (earlier and only_lost_text(earlier, new) and self._files_were_only_blanked(earlier, new, True))

    @cached_property
    def _old_versions(self) -> dict[str, Record]:
        """Find the old lineage's messages that any takedown lists. This reads all of it, and is seldom needed."""
        wanted = self._listed | self._listed_earlier
        return {name: record for record in self._old.records() if (name := message_id_of(record)) and name in wanted}

    @cached_property
    def _still_there(self) -> set[str]:
        changed = (message_id_of(change.new) for change in changes_between(self._old, self._new))
        return self._listed.intersection(changed)

    def _add_relationship(self, change: ChangedEvent) -> None:
        old, new = change
        before, after = fields_of(old), fields_of(new)
        ends = ("source_message_id", "target_message_id") if "kind" in before else ("relationship_id",)
        follows_message = any(before.get(name) in self._affected for name in ends)
        if follows_message:
            self._affected.add(before["relationship_id"])
        if old and new:
            same_ends = all(self._fresh_ids.get(before[name], before[name]) == after.get(name) for name in ends)
            same_id = follows_message or before["relationship_id"] == after["relationship_id"]
            is_accounted = bool(self._listed) and same_ends and same_id and was_only_blanked(old, new)
            if is_accounted:
                self._fresh_ids[before["relationship_id"]] = after["relationship_id"]
                self._edited.add(before["relationship_id"])
        else:
            is_accounted = any(before.get(name) in self._affected and before[name] not in self._edited for name in ends)
        if new and ((is_accounted and not follows_message) or (not old and shows_edit(new))):
            if isinstance(new.event, RelationshipAsserted):
                self._explained_by_links.add(new.event.data.source_message_id)
            else:
                self._blanked_a_retraction |= is_accounted
        if is_accounted:
            self._difference.accounted["relationships"] += 1
        elif old and new:
            self._report("changed", change, hide_old=follows_message)
        else:
            self._report_unless_appended(change)

    def _report_unless_appended(self, change: ChangedEvent) -> None:
        if change.sequence > self._old.snapshot.at:
            self._difference.appended += 1
        else:
            self._report(change.kind, change)

    def _report(self, kind: str, change: ChangedEvent, hide_old: bool = False, hide_new: bool = False) -> None:
        if self._count(kind):
            self._difference.examples.append(_shown(kind, change, hide_old, hide_new))

    def _count(self, kind: str) -> bool:
        """Count a change that is not accounted for, and tell whether there is room to show it."""
        self._difference.unaccounted[kind] += 1
        return self._difference.unaccounted[kind] <= SHOWN


def _shown(kind: str, change: ChangedEvent, hide_old: bool, hide_new: bool = False) -> ShownChange:
    example = ShownChange(kind, change.sequence, subject_of(change.record), withheld=hide_old)
    before, after = fields_of(change.old), fields_of(change.new)
    differing = _corrected_fields(change) if kind == "corrected" else _differing_fields(change)
    names = (name for name in differing if change.kind == "changed" or name in _CONTENT_FIELDS)
    for name in islice(names, _FIELDS_SHOWN):
        old, new, sides = before.get(name, ""), after.get(name, ""), {}
        # An old conversation id may be a digest of text that was blanked in another message.
        if name in before and not hide_old and name != "conversation_id":
            sides["old"] = Lines.only_in(old, new)
        if name in after and not hide_new:
            sides["new"] = Lines.only_in(new, old)
        if sides:
            example.text[name] = sides
    return example


def _is_correction(change: ChangedEvent) -> bool:
    return is_amended(change.new) and message_id_of(change.old) == message_id_of(change.new)


def _corrected_fields(change: ChangedEvent) -> list[str]:
    routine = _STAMPS | (_FILLED_IN - fields_of(change.old).keys())
    return [name for name in _differing_fields(change) if name not in routine]


def _differing_fields(change: ChangedEvent) -> list[str]:
    """The event's own fields come before its metadata, of which there may be any amount."""
    before, after = fields_of(change.old), fields_of(change.new)
    return sorted((name for name in before | after if before.get(name) != after.get(name)), key=lambda n: "." in n)
