"""Finds stored messages by subject, conversation or time, for an import that cannot find them by id."""

import re
from collections.abc import Iterator
from functools import lru_cache

from archiver.corpus.write import Appender, Write
from archiver.format.events import MessageCreated
from archiver.format.segment import event_of

_MAX_CONVERSATIONS = 8
_SUBJECT_MARKS = re.compile(
    r"\[[^\[\]]*+\]|\*+spam\*+|✔|(?<!\w)(?:re|aw|sv|vs|antw|odp|res|rif|r|ynt|fwd?|wg|回复|答复)(?:\^?\d+)? ?[:：]"
)


@lru_cache(1024)
def subject_key(title: str | None) -> str:
    """Return a title without what replies and lists add to it: prefixes, tags, case and spacing."""
    return "".join(_SUBJECT_MARKS.sub("", (title or "").casefold()).split())


class Lookups:
    """Each index is brought up to date only when it is first used, since most imports need none."""

    def __init__(self, write: Write, appender: Appender | None = None) -> None:
        """Give the `appender` that adds messages meanwhile, if there is one."""
        self._event = appender.event if appender else lambda sequence: event_of(write.record(sequence))
        self._write = write
        self._execute = write.connection.execute
        self._execute("CREATE TABLE IF NOT EXISTS derived_subjects (sequence INTEGER PRIMARY KEY, subject TEXT)")
        self._execute("CREATE INDEX IF NOT EXISTS derived_subjects_by_subject ON derived_subjects (subject)")
        self._has_times = False

    def first_of(self, conversation_id: str) -> MessageCreated | None:
        sequence = self._write.start_of(conversation_id)
        return self._event(sequence) if sequence else None

    def openers(self, title: str | None) -> Iterator[MessageCreated]:
        """Return the first messages of the latest conversations on this subject, the latest first."""
        query = "SELECT sequence, title FROM conversations WHERE sequence > (SELECT coalesce(max(sequence), 0) FROM {})"
        self._write.connection.executemany(
            "INSERT INTO derived_subjects VALUES (?, ?)",
            ((sequence, subject_key(title)) for sequence, title in self._execute(query.format("derived_subjects"))),
        )
        query = "SELECT sequence FROM derived_subjects WHERE subject = ? ORDER BY sequence DESC LIMIT ?"
        return self._events(query, subject_key(title), _MAX_CONVERSATIONS)

    def latest_in(self, opener: MessageCreated, limit: int) -> Iterator[MessageCreated]:
        """Return the last messages of the conversation that `opener` began, the latest first."""
        query = "SELECT sequence FROM messages WHERE conversation = ? ORDER BY sequence DESC LIMIT ?"
        return self._events(query, opener.sequence, limit)

    def at_time(self, occurred_at: str) -> Iterator[MessageCreated]:
        """Return the messages that have exactly this time. The first call reads the whole corpus."""
        if not self._has_times:
            self._has_times = True
            self._execute("DROP TABLE IF EXISTS temp.times")
            self._execute("CREATE TABLE temp.times (time, sequence, PRIMARY KEY (time, sequence)) WITHOUT ROWID")
            self._execute(
                "INSERT INTO times SELECT json_extract(CAST(event AS TEXT), '$.occurred_at'), sequence"
                " FROM messages CROSS JOIN changes USING (sequence)"
            )
        return self._events("SELECT sequence FROM times WHERE time = ?", occurred_at)

    def _events(self, query: str, *values: str | int) -> Iterator[MessageCreated]:
        for (sequence,) in self._execute(query, values).fetchall():
            yield self._event(sequence)
