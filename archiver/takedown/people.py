"""Finds the messages of the people whom a takedown names.

A message belongs to the person whose author key it has. One without a key goes by its author's name, unless that name
is not one person's alone. Removing someone else's message loses it for good, so what is in doubt stays and is listed.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from archiver.corpus.view import View
from archiver.errors import InvalidInput
from archiver.format.events import author_key_of, is_author_key
from archiver.format.segment import Record, event_of
from archiver.importers.mail.senders import sender_ids
from archiver.takedown.names import forms_of
from archiver.takedown.request import TakedownRequest

USER_ID = re.compile(r"[UW][A-Z0-9]{8,}|[UW][A-Z]*[0-9][A-Z0-9]*|(?:[\w.-]+:)?[0-9]+|[0-9a-f]{32}")
"""This matches the user ids of Slack, Zulip, Discord and most forums, and author keys."""

_ONE_ADDRESS = re.compile(r"\w[\w.+'=%&/~!#$*-]*+@[\w.-]++")
_QUALIFIED_ID = re.compile(r"@?\w[\w.-]*+[:@][\w.:@/-]*\w")
"""This matches ids such as `irc:ann` and `@ann:matrix.org`."""
_NAME_AFTER_ADDRESS = re.compile(r"\A[^\s@]*+@\S*+ \((.+)\)\Z")
"""Version 0.1 stored some senders as `ann@host (Ann Lee)`, and `amend` cannot mend a message that was blanked."""
_SHOWN_PEOPLE = 20


class Authorship(NamedTuple):
    sequence: int
    message_id: str
    conversation_id: str
    occurred_at: str
    author: str
    key: str | None
    """Keys that the operator has declared to be one person's are equal here."""
    claimed: str | None
    """A selectively imported copy names the author of its source."""
    copy_of: str | None


@dataclass
class ErasedPerson:
    sender: str
    """This is their address, chat user id or author key, as the operator gave it."""
    keys: list[str]
    messages: list[Authorship] = field(default_factory=list)

    @property
    def address(self) -> str:
        """The bare address, however the operator spelled it, as in "Ann Lee <ann@host>". An id stays as it is."""
        plain = sender_ids(self.sender)[0]
        return plain if "@" in plain and " " not in plain else self.sender

    @property
    def is_doubtful(self) -> bool:
        """Whether the text finds no message, and may be a name or a mistake."""
        return not self.messages and not is_address_or_id(self.sender)


class People:
    def __init__(self, view: View, request: TakedownRequest) -> None:
        self._view = view
        self._person_of = cache(view.person_of)
        self.messages = list(map(self._authorship, view.messages())) if request.authors or request.senders else []
        self._by_key: dict[str | None, list[Authorship]] = defaultdict(list)
        self._by_name: dict[str, list[Authorship]] = defaultdict(list)
        for message in self.messages:
            self._by_key[message.key].append(message)
            names = message.author, message.claimed or message.author, *_NAME_AFTER_ADDRESS.findall(message.author)
            for name in set(names):
                self._by_name[name].append(message)
        self.selected: set[int] = set()
        self.by_name_alone: set[int] = set()
        """These selected messages have no key, but the name of an erased person."""
        self.in_doubt: set[int] = set()
        """These messages may be by the same people: they share a name but not the key, or the key but not the name."""
        self.erased = [ErasedPerson(sender.strip(), keys_of(view, sender.strip())) for sender in request.senders]
        self._chosen_keys = {key for one in self.erased for key in one.keys} | set(
            map(self._person_of, request.authors)
        )
        for one in self.erased:
            self._erase(one)
            self._refuse_name(one)
        self.unknown_authors = [author for author in request.authors if not self._select_author(author)]
        self.in_doubt -= self.selected

    @property
    def without_key(self) -> int:
        return len(self._by_key[None])

    def _erase(self, person: ErasedPerson) -> None:
        found = [message for key in person.keys for message in self._by_key[key]]
        address = person.address.lower()  # After --keep-addresses, the author shows it.
        found += [
            one for one in self._by_key[None] if "@" in address and address in _addresses_in(one.claimed or one.author)
        ]
        names, ids = {message.claimed or message.author for message in found}, {one.message_id for one in found}
        found += [message for message in self._by_key[None] if message.copy_of in ids]
        certain = {message.sequence for message in found}
        forms = {form.casefold() for name in names for form in forms_of(name)}
        for name, messages in self._by_name.items():
            if (name in names and name != "unknown") or not forms.isdisjoint(map(str.casefold, forms_of(name))):
                rest = [message for message in messages if message.sequence not in certain]
                is_theirs_alone = all(not message.key or message.key in self._chosen_keys for message in rest)
                if name in names and forms_of(name) and is_theirs_alone:
                    found += (unkeyed := [message for message in rest if not message.key])
                    self.by_name_alone.update(message.sequence for message in unkeyed)
                else:
                    self.in_doubt.update(message.sequence for message in rest)
        person.messages = found
        self.selected.update(message.sequence for message in found)

    def _refuse_name(self, person: ErasedPerson) -> None:
        """Barring a name would bar nobody. The error leaves the name out, since it may end up in a public log."""
        if not person.is_doubtful or not self._view.barred_people().isdisjoint(person.keys):
            return
        given = person.sender.casefold()
        if any(given == form.casefold() for name in self._by_name for form in (name, *forms_of(name))):
            raise InvalidInput(
                "One of the senders to erase is given by an author's name, which several people may have. Nothing was "
                "changed. Give their address, chat user id or author key, or select by name with `remove --author`."
            )

    def _select_author(self, author: str) -> bool:
        """Select by an author key, or by a name that at most one person with a key has. Return whether it is known."""
        messages = self._by_name.get(author) or self._by_key.get(self._person_of(author), [])
        keys = {message.key for message in messages if message.key}
        if chosen := keys & self._chosen_keys:  # The operator has said which of the people is meant.
            keys = chosen
        elif len(keys) > 1:
            raise self._shared_name(author, messages)
        self.selected.update(message.sequence for message in messages if not message.key or message.key in keys)
        self.in_doubt.update(message.sequence for message in messages)
        self.in_doubt.update(message.sequence for key in keys for message in self._by_key[key])
        return bool(messages)

    def _shared_name(self, name: str, messages: list[Authorship]) -> InvalidInput:
        by_key = defaultdict(list)
        for message in messages:
            by_key[message.key].append(message)
        by_key.pop(None, None)
        lines = [
            f"  {key}  {len(own):,} from {min(one.occurred_at for one in own)[:10]} "
            f"to {max(one.occurred_at for one in own)[:10]}, such as {own[0].message_id}"
            for key, own in sorted(by_key.items(), key=lambda item: -len(item[1]))[:_SHOWN_PEOPLE]
        ]
        return InvalidInput(
            f"Messages by {name!r} in {self._view.name} come from {len(by_key):,} senders, who may be different "
            "people. Nothing was changed. Give --from with an address, or --author with each key that you mean:\n"
            + "\n".join(lines),
            author_keys=list(by_key),
        )

    def _authorship(self, record: Record) -> Authorship:
        event, provenance = event_of(record), record.provenance
        message, key = event.data, author_key_of(event.data)
        return Authorship(
            event.sequence,
            message.message_id,
            message.conversation_id,
            event.occurred_at,
            message.author,
            key and self._person_of(key),
            provenance.claimed_source_author if provenance else None,
            provenance.source.message_id if provenance else None,
        )


def is_address_or_id(sender: str) -> bool:
    """Whether the text has the form of one address, in any spelling, or of a user id or author key."""
    is_id = USER_ID.fullmatch(sender) or _QUALIFIED_ID.fullmatch(sender)
    return bool(is_id or _ONE_ADDRESS.fullmatch(sender_ids(sender)[0]))


def keys_of(view: View, sender: str) -> list[str]:
    """Return the author keys of an address, a chat user id or a key.

    An archive may have respelled an address. Its chat accounts and its forms with a +tag count too.
    """
    keys = [view.person_of(sender)] if is_author_key(sender) else map(view.author_key, sender_ids(sender))
    people = list(filter(None, keys))
    query = "SELECT author_key FROM address_accounts WHERE address_key = ?"
    address_keys = (key for person in people for key in view.keys_of_person(person))
    accounts = [view.person_of(key) for address in address_keys for (key,) in view.rows_of_version_2(query, address)]
    return list(dict.fromkeys([*people, *accounts]))


def _addresses_in(author: str) -> set[str]:
    author = author.lower().replace(" at ", "@")
    return {author, *re.findall(r"<([^<>]*+)>", author)}
