"""Replaces ids that are digests of text which a takedown blanks or removes.

Version 0.1 derived two kinds of id from text: that of a mail whose Message-ID was already taken, and that of a
Zulip conversation. Anyone could find a short secret by trying values until the id matches.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import chain, product

from archiver.corpus import schema
from archiver.corpus.view import PREFIX_LENGTH, View, message_of
from archiver.format.canonical import decode, encode
from archiver.format.documents import ImportProvenance
from archiver.format.events import Message, MessageCreated, RelationshipAsserted, parse_event
from archiver.format.segment import Record, record_of
from archiver.importers.drafts import microseconds_of
from archiver.importers.ids import colliding_id, conversation_begun_by, derived_id
from archiver.importers.selective_import import import_prefix

_ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REMOVED_TRIED = 16
"""A broken mailer may give thousands of mails one Message-ID. If more were removed, an id is replaced in doubt."""


class FreshIds:
    """Maps old ids to fresh ones, together with the ids that were derived from them."""

    def __init__(self) -> None:
        self.fresh: dict[str, str] = {}

    def rename_message(self, old: str, new: str) -> None:
        self.fresh[old] = new
        self.fresh[conversation_begun_by(old)] = conversation_begun_by(new)

    def learn_from(self, record: Record) -> None:
        """Rename this event's own id if it was derived from a renamed one. Events must come in sequence order."""
        event, fresh = record.event, self.fresh
        if isinstance(event, RelationshipAsserted):
            link = event.data
            ends = (link.source_message_id, link.target_message_id)
            if not fresh.keys().isdisjoint(ends) and link.relationship_id == derived_id(":".join((link.kind, *ends))):
                fresh[link.relationship_id] = derived_id(":".join((link.kind, *(fresh.get(end, end) for end in ends))))
        elif record.provenance and (source := record.provenance.source.message_id) in fresh:
            own = record.provenance.message_id
            if own.startswith(import_prefix(source)):
                self.rename_message(own, import_prefix(fresh[source]) + own[PREFIX_LENGTH:])

    def applied_to(self, record: Record) -> Record:
        """Replace the ids in every field, even in a link in the body. Return the same object if none is found."""
        if not self.fresh:
            return record
        provenance = encode(record.provenance) if record.provenance else b""
        event, renamed = self._in(record.canonical), self._in(provenance)
        if (event, renamed) == (record.canonical, provenance):
            return record
        return record_of(parse_event(event), decode(renamed, ImportProvenance) if renamed else None)

    def _in(self, data: bytes) -> bytes:
        return _ID.sub(lambda match: self.fresh.get(match[0].decode(), "").encode() or match[0], data)


class RevealingIds:
    """Tells which ids of a corpus may be digests of text."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._revealing_with_prefix = cache(self._find_revealing)

    def renames_for(self, edits: Mapping[int, Record | None]) -> FreshIds:
        """Return the fresh ids that these edits need. `Renames.learn_from` adds those of relationships and imports."""
        renames, retitled = FreshIds(), set()
        for sequence, edited in edits.items():
            record = self._view.record(sequence)
            if not record or not isinstance(record.event, MessageCreated):
                continue
            old = record.event.data
            if self.is_digest_of_its_text(old):
                prefix = old.message_id[:PREFIX_LENGTH]
                rest = derived_id(f"fresh:{prefix}:{sequence}:{record.event.occurred_at}")[PREFIX_LENGTH:]
                renames.rename_message(old.message_id, prefix + rest)
            new = message_of(edited) if edited else old
            if source_of(old) == "zulip" and (old.title, old.channel) != (new.title, new.channel):
                retitled.add(old.conversation_id)
        for conversation_id in retitled - self._begun_by_listed if retitled else ():
            ids = [message_of(record).message_id for record in self._view.messages(conversation_id=conversation_id)]
            if conversation_id not in map(conversation_begun_by, ids):
                renames.fresh[conversation_id] = conversation_begun_by(ids[0])
        return renames

    def is_digest_of_its_text(self, message: Message) -> bool:
        """This can no longer be told once a later mail with the same Message-ID is gone, so see `lasting_ids`."""
        prefix = message.message_id[:PREFIX_LENGTH]
        return source_of(message) == "mail" and message.message_id in self._revealing_with_prefix(prefix)

    def _find_revealing(self, prefix: str) -> set[str]:
        """Return the prefix's ids that no other rule derives. They count as text digests, which we can't recompute."""
        query = "SELECT message_id FROM removed_messages WHERE message_id >= ?1 AND message_id < ?1 || '~'"
        listed = set(chain(*self._view.connection.execute(query, (prefix,))))
        times = {
            record.event.data.message_id: microseconds_of(record.event)
            for record in self._view.messages_with_prefix(prefix)
            if isinstance(record.event, MessageCreated)
        }
        first, gone = next(iter(times)), sorted(listed - times.keys())[:_REMOVED_TRIED]
        # A listed id is fresh already, or else `removals` has published it for good.
        revealing = times.keys() - listed
        if not gone or first in self._lasting:
            revealing.discard(first)
        for time, count in Counter(times.values()).items() if revealing else ():
            for claimed, attempt in product([first, *gone], range(count + len(gone))):
                revealing.discard(colliding_id(claimed, time, attempt))
        return revealing

    @cached_property
    def _lasting(self) -> set[str]:
        if schema.version(self._view.connection) < 2:
            return set()
        return set(chain(*self._view.connection.execute("SELECT message_id FROM lasting_ids")))

    @cached_property
    def _begun_by_listed(self) -> set[str]:
        """A conversation keeps the id that it took from its first message when that message is removed."""
        listed = self._view.connection.execute("SELECT message_id FROM removed_messages")
        return {conversation_begun_by(message_id) for (message_id,) in listed}


def source_of(message: Message) -> str | None:
    """Return the kind of source that an imported message came from."""
    return (message.metadata or {}).get("source")
