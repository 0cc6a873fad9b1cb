"""The operator's decisions about senders: which of them are one person, and who is no longer barred.

The corpus stores only author keys, so none of this writes an address or a user id to any file.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from archiver.corpus.database import Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.screening.key import ensure_key, stored_key
from archiver.corpus.view import CorpusPosition, View, message_of, own_author_key, position_of
from archiver.corpus.write import Write
from archiver.errors import NotFound
from archiver.format.events import AUTHOR_KEY, author_key_of, is_author_key
from archiver.format.segment import event_of, record_of
from archiver.importers.mail.senders import sender_ids
from archiver.runtime import clock
from archiver.runtime.progress import Progress
from archiver.takedown.amend import stamped
from archiver.takedown.people import keys_of


@dataclass
class Person:
    """What the corpus knows about the owner of one author key."""

    author_key: str
    merged_keys: list[str]
    is_barred: bool
    names: Counter[str] = field(default_factory=Counter)
    """The number of their stored messages under each name."""


@dataclass(frozen=True)
class Outcome:
    position: CorpusPosition
    people: list[Person]
    amended: int = 0
    previous_lineage: str | None = None


def describe(path: str, senders: Sequence[str]) -> Outcome:
    """Describe these senders. Without any, describe all who are barred or were merged."""
    with Corpus(path) as corpus, corpus.read() as view:
        merged = [key for (key,) in view.rows_of_version_2("SELECT person FROM same_authors")]
        keys = [key for sender in senders for key in keys_of(view, sender)]
        keys = keys if senders else sorted({*merged, *view.barred_people()})
        people = _people(view, keys)
        known = [person for person in people if person.names or person.is_barred or person.merged_keys]
        # An address has a second key, for pipermail's respelling of it. That is no second person unless it was used.
        respelled = {key for sender in senders for key in _keys(view, [sender])[1:]}
        known = [one for one in known if one.names or one.merged_keys or one.author_key not in respelled]
        return Outcome(position_of(view), known)


def merge(
    path: str, senders: Sequence[str], new_only: bool, confirm: Callable[[list[Person], int], None], progress: Progress
) -> Outcome:
    """Declare that the senders are one person, and give that person's stored messages one key.

    `confirm` gets the people and the number of messages to change, and raises to decline. No lock is held meanwhile.
    """
    with Corpus(path) as corpus:
        with corpus.read() as view:
            position, people = position_of(view), _people(view, _keys(view, senders))
            changing = _with_other_key(view, people) if people and not new_only else []
        if changing:
            confirm([person for person in people if person.names], len(changing))
        with corpus.write(position.corpus_id, position.history_lineage) as write:
            ensure_key(write.connection)
            people = _people(write, _keys(write, senders))
            key, changing = people[0].author_key, [] if new_only else _with_other_key(write, people)
            others = {other for person in people for other in (person.author_key, *person.merged_keys)} - {key}
            write.connection.executemany("REPLACE INTO same_authors VALUES (?, ?)", [(one, key) for one in others])
            after = _rekey(write, changing, key, progress) if changing else write
            previous = position.history_lineage if changing else None
            outcome = Outcome(position_of(after), _people(after, [key]), len(changing), previous)
        corpus.scrub()
    return outcome


def separate(path: str, senders: Sequence[str]) -> Outcome:
    """Take the senders out of the people with whom they were merged. Whoever was barred stays barred."""
    with Corpus(path) as corpus, corpus.write() as write:
        leaving = _keys(write, senders)
        people = [person for person in _people(write, leaving) if person.merged_keys]
        if not people:
            raise NotFound(
                f"No such sender was merged with another in {path}. `archiver authors` lists those that were."
            )
        for person in people:
            keys = [person.author_key, *person.merged_keys]
            for key in keys if person.is_barred else ():
                write.bar_sender(key)
            staying = [key for key in keys if key not in leaving]
            write.connection.execute("DELETE FROM same_authors WHERE person = ?", (person.author_key,))
            write.connection.executemany("INSERT INTO separations VALUES (?, randomblob(16))", zip(keys))
            rows = [(key, staying[0]) for key in staying[1:]]
            write.connection.executemany("INSERT INTO same_authors VALUES (?, ?)", rows)
        return Outcome(position_of(write), [])


def lift(path: str, senders: Sequence[str]) -> Outcome:
    with Corpus(path) as corpus, corpus.write() as write:
        barred = write.barred_people()
        for number, sender in enumerate(senders, 1):
            if barred.isdisjoint(keys_of(write, sender)):
                which = f"Sender {number} of {len(senders)}" if len(senders) > 1 else "That sender"
                raise NotFound(f"{which} is not barred in {path}. Nothing was changed; check the spelling.")
            for key in keys_of(write, sender):
                write.lift_sender(key)
        return Outcome(position_of(write), [])


def _keys(view: View, senders: Sequence[str]) -> list[str]:
    """Return the keys of addresses in all their spellings, and of chat user ids. A key stands for itself."""
    secret, keys = stored_key(view.connection), []
    for sender in senders:
        if is_author_key(sender):
            keys.append(sender)
        elif secret:
            keys += [own_author_key(secret, spelling) for spelling in sender_ids(sender)]
    return keys


def _people(view: View, keys: Sequence[str]) -> list[Person]:
    """The person with the most messages comes first. They keep their key in a merge, and so their page."""
    barred = view.barred_people()
    people = [
        Person(key, view.keys_of_person(key)[1:], key in barred) for key in dict.fromkeys(map(view.person_of, keys))
    ]
    by_key = {key: person for person in people for key in (person.author_key, *person.merged_keys)}
    for message in map(message_of, view.messages()) if people else ():
        if person := by_key.get(author_key_of(message) or ""):
            person.names[message.author] += 1
    return sorted(people, key=lambda person: -person.names.total())


def _with_other_key(view: View, people: list[Person]) -> list[int]:
    """Return the sequences of their messages that lack the first one's key. A blanked message is never changed."""
    others = {key for person in people for key in (person.author_key, *person.merged_keys)} - {people[0].author_key}
    events = (event for event in map(event_of, view.messages()) if author_key_of(event.data) in others)
    return [event.sequence for event in events if not view.was_removed(event.data.message_id)]


def _rekey(write: Write, sequences: list[int], key: str, progress: Progress) -> Write:
    edits, now = {}, clock.now()
    for sequence in sequences:
        stored = event_of(write.record(sequence))
        message = replace(stored.data, metadata={**(stored.data.metadata or {}), AUTHOR_KEY: key})
        edits[sequence] = record_of(stamped(stored, replace(stored, data=message), write, now))
    return rewrite(write, edits, {}, None, "amend", str, progress)
