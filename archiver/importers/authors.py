"""Gives each draft the key of its author, keeps barred senders out, and finds names for mail that has none."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from archiver.corpus.screening.key import ensure_key
from archiver.corpus.view import PREFIX_LENGTH, message_of, own_author_key
from archiver.corpus.write import Write
from archiver.format.events import author_key_of
from archiver.format.marks import MARKS
from archiver.importers.drafts import Draft
from archiver.importers.mail.senders import sender_ids
from archiver.importers.privacy import Spelling, redact
from archiver.importers.spool import Spool

BARRED = "from a sender who was erased (`archiver authors --lift` lets them in again)"

_NO_NAME = re.compile(r"unknown|\S*@\S*|\S+ at [\w-]+\.\S+|\S+ @end\|ng \|rom \S+")
_ADDRESS_AFTER_NAME = re.compile(r" <[^<>]*>\Z")
_MANY_NAMES = 5
"""An address with more names than this may belong to a service that sends for many people."""


def is_nameless(author: str) -> bool:
    """Whether the author is only an address, masked or not."""
    return bool(_NO_NAME.fullmatch(author))


class Authors:
    """The senders of one run. Make it before the spool's drafts are matched, since that drops the duplicates."""

    def __init__(
        self, write: Write, spool: Spool, keep_addresses: bool, user_addresses: Iterable[tuple[str, str]] = ()
    ) -> None:
        self._write = write
        self._spool = spool
        self._keep_addresses = keep_addresses
        self._secret = ensure_key(write.connection)
        self._barred = write.barred_people()
        self.key_of = lru_cache(4096)(self._key_of)
        self._names_of = lru_cache(4096)(self._count_names)
        self._stored_at, self._is_indexed = write.at, False
        if self._barred:
            spool.require_matching(self.is_barred)
        spool.count_names(self.key_of, self._is_public if write.was_removed("") else None)

    def _note_accounts(self, user_addresses: Iterable[tuple[str, str]]) -> None:
        """Let an address find its chat accounts in an erasure. They keep their own keys, so no page links the two."""
        for user, address in sorted(user_addresses):
            row = (own_author_key(self._secret, sender_ids(address)[0]), own_author_key(self._secret, user))
            is_new = self._write.connection.execute("INSERT OR IGNORE INTO chat_accounts VALUES (?, ?)", row).rowcount
            if is_new and self._write.person_of(row[0]) in self._barred:
                self._write.bar_sender(row[1])
                self._barred.add(self._write.person_of(row[1]))

    def _key_of(self, sender: str) -> str:
        return self._write.person_of(own_author_key(self._secret, sender))

    def is_barred(self, sender: str) -> bool:
        return bool(sender and self._barred) and self.key_of(sender) in self._barred

    def _is_public(self, message_id: str) -> bool:
        return not self._write.was_removed(message_id[:PREFIX_LENGTH])

    def identify(self, draft: Draft, stored_name: str | None = None) -> None:
        """Set the draft's key, and its name if it has none. A name that it borrowed in an earlier run stays."""
        if not draft.author_id:
            return
        draft.author_key = self.key_of(draft.author_id)
        if is_nameless(draft.author) and (names := self._names_of(draft.author_key)):
            name, uses = names.most_common(1)[0]
            if stored_name and (earlier := _ADDRESS_AFTER_NAME.sub("", stored_name)) in names:
                name = earlier
            elif len(names) > _MANY_NAMES and 2 * uses < names.total():
                return
            draft.author = f"{name} <{draft.author}>" if self._keep_addresses and draft.author != "unknown" else name
            draft.guesses.append("author: the name that its sender has used elsewhere")

    def _count_names(self, author_key: str) -> Counter[str]:
        """Count the public uses of each name, in the corpus and in this run. Among equals, the longest comes first."""
        names = Counter[str]()
        for author, uses in (*self._stored_names(author_key), *self._spool.names(author_key)):
            name = _ADDRESS_AFTER_NAME.sub("", author)
            is_blanked = any(mark in name for mark in MARKS)
            if name and not (is_nameless(name) or is_blanked or redact(name, Spelling((" at ",))).findings):
                names[name] += uses
        return Counter(dict(sorted(names.items(), key=lambda item: (-len(item[0]), item[0]))))

    def _stored_names(self, author_key: str) -> Iterable[tuple[str, int]]:
        execute = self._write.connection.execute
        if not self._is_indexed:
            self._is_indexed = True
            execute("CREATE TABLE IF NOT EXISTS derived_authors (sequence INTEGER PRIMARY KEY, author_key TEXT)")
            execute("CREATE INDEX IF NOT EXISTS derived_authors_by_key ON derived_authors (author_key)")
            (indexed,) = execute("SELECT coalesce(max(sequence), 0) FROM derived_authors").fetchone()
            records = self._write.messages(after=indexed, at=self._stored_at)
            rows = ((record.event.sequence, author_key_of(message_of(record))) for record in records)
            self._write.connection.executemany("INSERT INTO derived_authors VALUES (?, ?)", rows)
        query = "SELECT author, count(*) FROM derived_authors JOIN messages USING (sequence) WHERE author_key = ?"
        for key in self._write.keys_of_person(author_key):
            yield from execute(f"{query} GROUP BY author", (key,))
