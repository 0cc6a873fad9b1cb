"""Decides which conversation a message joins and what it replies to, also where its parent comes in a later import.

A message's metadata names the ancestors that were missing when it was imported. The `derived_` tables only index
that, so a corpus restored from nothing but its events threads new mail the same way.
"""

from itertools import chain

from archiver.corpus.write import Appender, Write
from archiver.format.events import MISSING_ANCESTORS, MISSING_PARENT, REPLIES_TO, MessageCreated, Relationship
from archiver.importers.drafts import Draft
from archiver.importers.formats import Formats
from archiver.importers.ids import conversation_begun_by, derived_id
from archiver.importers.lookups import Lookups
from archiver.importers.matching import Match
from archiver.importers.source_format import SourceFormat

_RECENT = 8192
_MAX_AWAITING = 16
_PREFIX_DIGITS = 4
_TABLES = (
    "derived_awaited (message_id TEXT, conversation_id TEXT, PRIMARY KEY (message_id, conversation_id)) WITHOUT ROWID",
    "derived_orphans (parent TEXT, orphan TEXT, PRIMARY KEY (parent, orphan)) WITHOUT ROWID",
    "derived_threaded_at (at INTEGER NOT NULL)",
    "temp.reply_roots (sequence INTEGER PRIMARY KEY, above INTEGER NOT NULL)",
)
_ABOVE = f"""SELECT coalesce(
    (SELECT above FROM reply_roots WHERE sequence = ?1),
    (SELECT target FROM relationships WHERE source = ?1 AND kind = '{REPLIES_TO}' AND retracted IS NULL))"""


class Threads:
    def __init__(self, write: Write, appender: Appender, lookups: Lookups, formats: Formats) -> None:
        self.topics = Topics(lookups)
        self._write = write
        self._appender = appender
        self._lookups = lookups
        self._formats = formats
        self._execute = write.connection.execute
        self._recent: dict[str, str] = {}
        """Holds the conversations of the messages just added, since most replies follow their parent closely."""
        for table in _TABLES:
            self._execute(f"CREATE TABLE IF NOT EXISTS {table}")
        self._had_awaited = bool(self._execute("SELECT 1 FROM derived_awaited").fetchone())
        self._awaited_prefixes: set[str] = set()
        """How the ids of this run's missing ancestors begin. Unlike whole ids, these take bounded memory."""
        (self._indexed_at,) = self._execute("SELECT coalesce(max(at), 0) FROM derived_threaded_at").fetchone()
        query = """SELECT sequence FROM changes WHERE sequence > ? AND instr(event, CAST('"missing_' AS BLOB))"""
        for (sequence,) in self._execute(query, (self._indexed_at,)):
            record = write.record(sequence)
            if record and isinstance(record.event, MessageCreated):
                message = record.event.data
                self._index(message.message_id, message.conversation_id, message.metadata or {})

    def finish(self) -> None:
        if self._write.at != self._indexed_at:
            self._execute("DELETE FROM derived_threaded_at")
            self._execute("INSERT INTO derived_threaded_at VALUES (?)", (self._write.at,))

    def conversation_of(self, message_id: str) -> str | None:
        """Return None if the corpus has no such message."""
        return self._recent.get(message_id) or self._write.conversation_of(message_id)

    def join(self, draft: Draft, named: int) -> None:
        """Sets the conversation and parent of a draft that is about to be appended, and notes what it lacks.

        The draft itself names the last `named` of its ancestors. The others are known only from other messages.
        """
        rules = self._formats[draft.source]
        found, missing = None, []
        for ancestor in reversed(draft.ancestors):
            if found := self.conversation_of(ancestor):
                break
            missing.append(ancestor)
        if draft.parent and not self.conversation_of(draft.parent):
            draft.metadata[MISSING_PARENT] = draft.parent
        if rules.threads_through_missing:
            if not found or len(missing) >= named:
                found = self._joined_through(draft, missing, found, rules)
            if further := [other for other in reversed(missing) if other != draft.parent]:
                draft.metadata[MISSING_ANCESTORS] = " ".join(further)
        if not found and not draft.ancestors and (relative := rules.find_relative(draft, self._lookups)):
            found = self.conversation_of(relative.message_id)
            draft.parent = relative.message_id if relative.is_parent else None
        if draft.topic:
            found = self.topics.conversation_for(draft)
        draft.conversation_id = found or draft.conversation_id
        self._index(draft.message_id, draft.conversation_id, draft.metadata)
        if len(self._recent) >= _RECENT:
            self._recent.clear()
        self._recent[draft.message_id] = draft.conversation_id

    def _joined_through(self, draft: Draft, missing: list[str], above: str | None, rules: SourceFormat) -> str | None:
        """Find a conversation that only other messages' headers link to the draft. The format's rules must agree.

        Those headers may be false. If no conversation fits, the draft gets the id of one that does not exist yet.
        """
        query = f"SELECT conversation_id FROM derived_awaited WHERE message_id = ? LIMIT {_MAX_AWAITING}"
        others = filter(self._may_be_awaited, (*missing, draft.message_id))
        awaiting = (row[0] for other in others for row in self._execute(query, (other,)))
        for conversation_id in chain([above] if above else [], awaiting, [draft.conversation_id]):
            if (first := self._lookups.first_of(conversation_id)) and rules.may_join(draft, first):
                return conversation_id
        if first:
            draft.conversation_id = derived_id(f"conversation:apart:{draft.message_id}")
        return None

    def _index(self, message_id: str, conversation_id: str, metadata: dict[str, str]) -> None:
        missing = metadata.get(MISSING_ANCESTORS, "").split()
        if parent := metadata.get(MISSING_PARENT):
            missing.append(parent)
            self._execute("INSERT OR IGNORE INTO derived_orphans VALUES (?, ?)", (parent, message_id))
        for other in missing:
            self._awaited_prefixes.add(other[:_PREFIX_DIGITS])
            self._execute("INSERT OR IGNORE INTO derived_awaited VALUES (?, ?)", (other, conversation_id))

    def _may_be_awaited(self, message_id: str) -> bool:
        """False means that no message names this one as missing, which saves a query."""
        return self._had_awaited or message_id[:_PREFIX_DIGITS] in self._awaited_prefixes

    def link(self, draft: Draft, event: MessageCreated) -> int:
        """Link a message just appended to its parent and to replies that waited for it. Return the number of links."""
        message_id, sequence, links = draft.message_id, event.sequence, 0
        if draft.parent and MISSING_PARENT not in draft.metadata:
            self._assert(message_id, draft.parent, event.occurred_at)
            links += 1
        root = None
        query = "SELECT orphan FROM derived_orphans WHERE parent = ?"
        for (orphan,) in self._execute(query, (message_id,)) if self._may_be_awaited(message_id) else ():
            root = root or self._root(sequence)
            stored_at = self._write.sequence_of(orphan)
            # An orphan has no parent, so it would close a cycle only as the root above this message.
            if stored_at and stored_at != root:
                self._assert(orphan, message_id, self._appender.event(stored_at).occurred_at)
                links += 1
        return links

    def _assert(self, reply: str, parent: str, occurred_at: str) -> None:
        link_id = derived_id(f"{REPLIES_TO}:{reply}:{parent}")
        self._appender.append(
            Relationship(kind=REPLIES_TO, relationship_id=link_id, source_message_id=reply, target_message_id=parent),
            occurred_at,
        )

    def _root(self, sequence: int) -> int:
        """Finds the message at the top of a chain of replies. The answer is kept, so a long chain is climbed once."""
        self._appender.flush()
        path: set[int] = set()
        while sequence not in path and (above := self._execute(_ABOVE, (sequence,)).fetchone()[0]):
            path.add(sequence)
            sequence = above
        self._write.connection.executemany(
            "INSERT OR REPLACE INTO reply_roots VALUES (?, ?)", ((below, sequence) for below in path)
        )
        return sequence


class Topics:
    """Finds the conversation of a message whose source names conversations by a text that people may change.

    A topic follows its first message: whichever topic holds that message now continues its conversation.
    A new conversation takes its id from its first message, because a digest of the topic would outlive a takedown.
    """

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._conversations: dict[str, str] = {}
        """The conversation of each topic that has gained a message in this run."""
        self._renamed: dict[str, str] = {}
        """The conversation whose first message each topic holds."""
        self._other_topics: dict[str, set[str]] = {}
        """By id, the topics of each new message that the input has under several."""

    def note(self, match: Match) -> None:
        """Learn which topics hold the first message of a stored conversation, and which share a new message."""
        for event, copies, _ in match.stored:
            topics = {draft.topic for draft in copies if draft.topic} - self._renamed.keys()
            if topics and self._lookups.first_of(event.data.conversation_id) == event:
                self._renamed |= dict.fromkeys(topics, event.data.conversation_id)
        for copies in match.new_copies:
            if len(topics := {draft.topic for draft in copies if draft.topic}) > 1:
                self._other_topics[copies[0].message_id] = topics

    def conversation_for(self, draft: Draft) -> str:
        assert draft.topic
        if draft.topic not in self._conversations:
            found = self._by_name(draft) or self._renamed.get(draft.topic)
            self._conversations[draft.topic] = found or conversation_begun_by(draft.message_id)
            for topic in () if found else self._other_topics.get(draft.message_id, ()):
                self._conversations.setdefault(topic, self._conversations[draft.topic])
        return self._conversations[draft.topic]

    def _by_name(self, draft: Draft) -> str | None:
        if self._lookups.first_of(draft.conversation_id):
            return draft.conversation_id  # Version 0.1 derived the id from the topic.
        for opener in self._lookups.openers(draft.title):
            first = opener.data
            is_here = (first.channel, (first.metadata or {}).get("source")) == (draft.channel, draft.source)
            if is_here and _folded(first.title) == _folded(draft.title):
                return first.conversation_id
        return None


def _folded(title: str | None) -> str:
    return (title or "").removeprefix("✔ ").casefold()
