"""Keeps a renamed chat channel one channel, and records its present name and its description.

A channel's messages keep the name under which the corpus first knew it, so its pages stay where they are. A message
that begins a conversation, is the first after a change or is in a renamed channel says in its metadata which channel of
the source it is from, and what that is called now. The first few messages after a change of the description have that
too. The `derived_` table only sums those messages up.
"""

from itertools import count

import msgspec

from archiver.corpus.write import Appender, Write
from archiver.format.events import CHANNEL_DESCRIPTION, CHANNEL_ID, CHANNEL_NAME, MessageCreated
from archiver.format.segment import event_of
from archiver.importers.drafts import Draft, microseconds_of
from archiver.importers.matching import Match
from archiver.importers.reading import Input

_WITH_ID = f"""SELECT sequence FROM changes WHERE sequence > ? AND instr(event, CAST('"{CHANNEL_ID}"' AS BLOB))"""
_COPIES, _COPIES_PER_AUTHOR = 8, 2
"""So many messages hold a description, so that it outlasts a takedown of a message or of a person."""


class _Channel(msgspec.Struct):
    present_name: str
    named_at: int = -1
    """The time of the latest message that gave the name. An older export does not bring a former name back."""
    description: str = ""
    described_by: list[str] = []
    """The author of each message that holds this description."""

    def needs_copy(self, author: str) -> bool:
        return 0 < len(self.described_by) < _COPIES and self.described_by.count(author) < _COPIES_PER_AUTHOR


class _Known(msgspec.Struct):
    at: int = 0
    names: dict[str, str] = {}
    """By id, the name under which the corpus files each channel of a source."""
    channels: dict[str, _Channel] = {}
    """The keys are the values of `names`."""

    def learn(self, filed_under: str, metadata: dict[str, str], author: str, microseconds: int) -> None:
        self.names[metadata[CHANNEL_ID]] = filed_under
        channel = self.channels.setdefault(filed_under, _Channel(filed_under))
        if (description := metadata.get(CHANNEL_DESCRIPTION)) is not None:
            earlier = channel.described_by if description == channel.description else []
            channel.description, channel.described_by = description, [*earlier, author]
        if microseconds >= channel.named_at:
            channel.present_name, channel.named_at = metadata.get(CHANNEL_NAME, filed_under), microseconds


class Renames:
    """An import calls `note` for every match, and then `file` and `label` for each draft that it appends."""

    def __init__(self, write: Write, appender: Appender, read: Input) -> None:
        self._write = write
        self._appender = appender
        self._read = read
        self._latest: dict[str, tuple[int, str]] = {}
        """By id, the time of each channel's latest message in the sources, and the name that it has there."""
        self._earliest: dict[str, int] = {}
        """By id, the lowest sequence of the stored messages that the sources have in each channel."""
        self._known: _Known | None = None

    def note(self, match: Match) -> None:
        for event, (draft, *_), _ in match.stored:
            if draft.channel_id and draft.channel:
                self._earliest[draft.channel_id] = min(event.sequence, self._earliest.get(draft.channel_id, 2**63))
                self._note_name(draft.channel_id, draft.microseconds, draft.channel)

    def _note_name(self, channel_id: str, microseconds: int, name: str) -> None:
        self._latest[channel_id] = max((microseconds, name), self._latest.get(channel_id, (-1, "")))

    def file(self, draft: Draft) -> None:
        """Give a draft the name under which the corpus has its channel."""
        if not draft.channel_id:
            return
        if not self._known:
            for channel_id, microseconds, name in self._read.spool.latest_channels():
                self._note_name(channel_id, microseconds, name or "")
            self._known = self._with_new_channels(self._stored_channels())
        draft.channel = self._known.names[draft.channel_id]

    def label(self, draft: Draft) -> None:
        """Add the channel's id, name and description to a draft that has its conversation, where they are due."""
        if not (self._known and draft.channel and draft.channel_id):
            return
        channel = self._known.channels.get(draft.channel) or _Channel(draft.channel)
        name, description = channel.present_name, channel.description
        if draft.microseconds >= channel.named_at:
            name = self._latest[draft.channel_id][1]
            descriptions = self._read.group_of(draft).formats[draft.source].channel_descriptions
            description = descriptions.pop(draft.channel_id, description)
        describes = description != channel.description or channel.needs_copy(draft.author)
        is_due = describes or channel.named_at < 0 or name != channel.present_name
        # Every message of a renamed channel has the name, so that the name outlasts a takedown of some of them.
        if is_due or name != draft.channel or not self._write.start_of(draft.conversation_id):
            draft.metadata[CHANNEL_ID] = draft.channel_id
            if name != draft.channel:
                draft.metadata[CHANNEL_NAME] = name
            if describes:
                draft.metadata[CHANNEL_DESCRIPTION] = description
            self._known.learn(draft.channel, draft.metadata, draft.author, draft.microseconds)

    def _stored_channels(self) -> _Known:
        self._appender.flush()  # An mbox export in the same run may have brought messages of these channels.
        execute = self._write.connection.execute
        execute("CREATE TABLE IF NOT EXISTS derived_channels (one INTEGER PRIMARY KEY, known BLOB)")
        saved = execute("SELECT known FROM derived_channels").fetchone()
        known = msgspec.json.decode(saved[0], type=_Known) if saved else _Known()
        for (sequence,) in execute(_WITH_ID, (known.at,)).fetchall():
            event = event_of(self._write.record(sequence))
            if isinstance(event, MessageCreated) and CHANNEL_ID in (metadata := event.data.metadata or {}):
                known.learn(event.data.channel or "", metadata, event.data.author, microseconds_of(event))
        known.at = self._write.at
        execute("REPLACE INTO derived_channels VALUES (1, ?)", (msgspec.json.encode(known),))
        return known

    def _with_new_channels(self, known: _Known) -> _Known:
        """Choose a name for each channel of the sources whose id the corpus does not have."""
        offered = {channel_id: name for channel_id, (_, name) in self._latest.items()}
        new = {channel_id: name for channel_id, name in offered.items() if channel_id not in known.names}
        present = {filed_under: channel.present_name for filed_under, channel in known.channels.items()}
        present |= {known.names[channel_id]: name for channel_id, name in offered.items() if channel_id not in new}
        # A channel continues the stored one whose first message it holds. This finds a channel that an earlier release
        # imported, and a Zulip stream, whose id ends in a digest of its name. But the message was only moved if the
        # sources still have the stored channel, or if the two ids begin differently.
        query = "SELECT min(sequence), channel FROM conversations GROUP BY channel"
        begun_at, in_sources = dict(self._write.connection.execute(query) if new else ()), set(offered.values())
        stored_ids = {(filed_under, other.partition("/")[0]) for other, filed_under in known.names.items()}
        for channel_id, name in new.items():
            former = begun_at.get(self._earliest.get(channel_id))
            ids_agree = former not in known.channels or (former, channel_id.partition("/")[0]) in stored_ids
            if former and ids_agree and present.get(former, former) not in in_sources:
                known.names[channel_id], present[former] = former, name
        # Otherwise channels of one name are listed as one, so a name that a renamed channel has left needs a number.
        filed_as = {name: filed_under for filed_under, name in present.items()}
        for channel_id, name in new.items():
            numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
            free = filed_as.get(name) or next(candidate for candidate in numbered if candidate not in present)
            known.names.setdefault(channel_id, free)
        return known
