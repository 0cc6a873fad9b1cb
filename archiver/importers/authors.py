"""Gives each draft the key of its author, keeps barred senders out, and finds names for mail that has none."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.patterns import is_one_word
from archiver.corpus.screening.texts import BlankedTexts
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
_TAG = re.compile(r"\+\S*(?= \S+\Z)|\+[^@]*(?=@)")
"""The first form is for the id of an address that pipermail has mangled, which has a space for its at sign."""
_REMEMBERED = 16384
_MANY_NAMES = 5
"""An address with more names than this may belong to a service that sends for many people."""


@lru_cache(4096)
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
        self.key_of = lru_cache(_REMEMBERED)(self._key_of)
        self._names_of = lru_cache(_REMEMBERED)(self._count_names)
        self._is_barred_name = lru_cache(4096)(self._has_barred_name)
        self._blanked = BlankedTexts(write.connection, self._secret)
        self._stored_at, self._is_indexed = write.at, False
        self._note_accounts(user_addresses)
        if self._barred:
            spool.require_matching(self.is_barred)
        spool.count_names(self.key_of, self._is_public if write.was_removed("") else None)

    def _note_accounts(self, user_addresses: Iterable[tuple[str, str]]) -> None:
        """Let the erasure of an address cover its chat accounts, and its forms with a tag, as in ann+dev@host.

        They keep their own keys: no page should tie a chat name to mail, and some hosts give each tag to a person.
        """
        accounts = {(user, sender_ids(address)[0]) for user, address in user_addresses}
        tagged = self._spool.connection.execute("SELECT DISTINCT sender FROM places WHERE instr(sender, '+') > 1")
        accounts |= {(sender, plain) for (sender,) in tagged if (plain := _TAG.sub("", sender, 1)) != sender}
        for account, address in sorted(accounts):
            row = (own_author_key(self._secret, address), own_author_key(self._secret, account))
            is_new = self._write.connection.execute(
                "INSERT OR IGNORE INTO address_accounts VALUES (?, ?)", row
            ).rowcount
            if is_new and self._write.person_of(row[0]) in self._barred:
                self._write.bar_sender(row[1])
                self._barred.add(self._write.person_of(row[1]))

    def _key_of(self, sender: str) -> str:
        return self._write.person_of(own_author_key(self._secret, sender))

    def is_barred(self, sender: str, author: str = "") -> bool:
        if sender:
            return bool(self._barred) and self.key_of(sender) in self._barred
        return bool(author) and self._is_barred_name(author)

    def _has_barred_name(self, author: str) -> bool:
        """Whether this is a full name that an erasure has blanked, and that no other author has used since.

        That is all that shows the person in a message without a sender, as when a list has put in its own address.
        """
        if not self._barred or is_one_word(author) or not (found := self._blanked.found_in(author)):
            return False
        if not found.has_names or found.blank(author) not in MARKS:
            return False
        return not self._write.connection.execute("SELECT 1 FROM messages WHERE author = ?", (author,)).fetchone()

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
        for key in self._write.keys_of_person(author_key) if self._stored_at else ():
            yield from execute(f"{query} GROUP BY author", (key,))
