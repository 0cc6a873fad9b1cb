"""Finds the other messages that quote or repeat the words of the messages that a takedown removes.

Blanking someone else's line loses it for good. So a quotation is blanked only where it can hardly be anything
else: in the same thread, or where nearly the whole message is quoted. What is less sure is left to the operator.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple, cast

from archiver.corpus.screening.words import MIN_LINE, NEARLY_ALL, QUOTE_MARKS, RUN, BodyLine, OwnWords, Words, lines_of
from archiver.corpus.view import PREFIX_LENGTH, View, message_of
from archiver.format.events import MISSING_PARENT, Message, Relationship
from archiver.runtime.progress import Progress
from archiver.takedown.fresh_ids import source_of

_BOILERPLATE_CONVERSATIONS = 3
"""A line that appears unquoted in this many other conversations is a signature or a footer."""
_HALF = 0.5
_MAX_COMPARED = 4
"""A bot may repeat a line in thousands of conversations. A message that has it is compared with only this many."""


@dataclass
class Passage:
    """The removed messages of one conversation, by sequence. Mails under one Message-ID are in one passage.

    Their words are worked out anew whenever they are needed, since those of a whole channel would fill the memory.
    """

    messages: dict[int, Message] = field(default_factory=dict)
    """These include the mails that stay under the same Message-IDs, because replies cannot tell them apart."""
    removed: dict[int, bool] = field(default_factory=dict)
    """For each removed message, this says whether it can have quotations."""
    boilerplate: set[str] = field(default_factory=set)
    disowned: set[Words] = field(default_factory=set)
    """Other messages had these words first."""

    def lines(self) -> dict[int, list[BodyLine]]:
        """In a message that answers nothing, a leading `>` is a console prompt and no quotation."""
        return {
            sequence: [
                line if can_quote else line._replace(marked=False) for line in lines_of(self.messages[sequence].body)
            ]
            for sequence, can_quote in self.removed.items()
        }

    def own_words(self) -> OwnWords:
        own = OwnWords(self.lines(), self.boilerplate)
        for words in self.disowned:
            del own.claimed[words]
        return own


class _Holder(NamedTuple):
    """A message that stays, and has a line of a removed one."""

    sequence: int
    subject: str
    is_unquoted: bool
    """This is true if the message has the line outside a quotation."""


@dataclass
class Quotations:
    bodies: dict[int, str] = field(default_factory=dict)
    """The new body of each message that quotes the words, by sequence."""
    lost: list[str] = field(default_factory=list)
    """The original text of the lines that those bodies lose."""
    repeats: set[int] = field(default_factory=set)
    """The messages that keep some of the words. Only a person can tell whose they are."""
    same_message_id: set[int] = field(default_factory=set)
    """The mails that stay, although they have the Message-ID of a removed one."""
    passages: list[Passage] = field(default_factory=list)


def find_quotations(view: View, removed: dict[int, Message], progress: Progress) -> Quotations:
    passages = _passages_of(view, removed)
    found = Quotations(passages=passages)
    elsewhere, common = _shared_lines(view, passages, progress)
    for number, (passage, others) in enumerate(zip(passages, elsewhere, strict=True)):
        passage.boilerplate = common
        titles, same_message_id = _titles(passage), passage.messages.keys() - passage.removed.keys()
        found.same_message_id |= same_message_id
        replies = {
            view.sequence_of(link.source_message_id) or 0
            for message in passage.messages.values()
            for link in _links(view, message.message_id)
            if link.target_message_id == message.message_id
        }
        thread = replies | {
            record.event.sequence
            for conversation_id in {message.conversation_id for message in passage.messages.values()}
            for record in view.messages(conversation_id=conversation_id)
        }
        authors = {removed[sequence].author for sequence in passage.removed}
        progress.step("looking for quotations, in conversations", number, len(passages))
        if not (staying := sorted(other for other in thread | others if other not in removed)):
            continue
        own = passage.own_words()
        claimed = set(own.claimed)
        for sequence in staying:
            message = message_of(view.record(sequence))
            # A mail with the same Message-ID is a copy, unless someone else sent it first, which suggests a forgery.
            if sequence in same_message_id and (sequence > own.sequence or _is_among(message.author, authors)):
                if own.shares_in(lines_of(message.body)) or own.short_message_in(message.body):
                    found.repeats.add(sequence)
                continue
            near = sequence in thread or _subject(message) in titles
            _examine(found, own, sequence, message.body, near, sequence in replies)
        passage.disowned = claimed - own.claimed.keys()
    return found


def _passages_of(view: View, removed: dict[int, Message]) -> list[Passage]:
    by_conversation: dict[str, Passage] = defaultdict(Passage)
    by_prefix: dict[str, Passage] = {}
    for sequence, message in sorted(removed.items()):
        prefix = message.message_id[:PREFIX_LENGTH]
        if source_of(message) != "mail":
            passage = by_conversation[message.conversation_id]
        elif prefix in by_prefix:
            passage = by_prefix[prefix]
        else:
            mails = {record.event.sequence: message_of(record) for record in view.messages_with_prefix(prefix)}
            passage = by_prefix[prefix] = by_conversation[mails[min(mails)].conversation_id]
            passage.messages |= mails
        passage.messages[sequence] = message
        passage.removed[sequence] = _can_quote(view, sequence, message)
    return list(by_conversation.values())


def _titles(passage: Passage) -> set[str]:
    return {title for sequence in passage.removed if (title := passage.messages[sequence].title)}


def _subject(message: Message) -> str:
    return (message.title or "").removeprefix("Re: ")


def _is_among(author: str, authors: set[str]) -> bool:
    """A list may add to the name on its copy, as in "Mira Voss via dev"."""
    return any(author in other or other in author for other in authors)


def _examine(found: Quotations, own: OwnWords, sequence: int, stored: str, near: bool, reply: bool) -> None:
    body = found.bodies.get(sequence, stored)
    lines = lines_of(body)
    said = [line for line in lines if not line.quoted]
    if any(share.fraction >= (_HALF if share.sequence < sequence else NEARLY_ALL) for share in own.shares_in(said)):
        found.repeats.add(sequence)
    else:
        own.disown(said, sequence if near else 0)
        own.note_other_message(said)
    quoted = own.shares_in(line for line in lines if line.quoted)
    if near or any(share.fraction >= NEARLY_ALL for share in quoted):
        # What an earlier message quotes is older still, unless that is a reply which was imported before its parent.
        if not reply and not any(share.fraction >= _HALF for share in quoted):
            own.disown(lines, sequence)
        body, lost, doubtful = own.blanker().blanked_in(lines, reply)
        if lost:
            found.bodies[sequence] = body
            found.lost += lost
        if doubtful or (sequence > own.sequence and own.passage_in(body)):
            found.repeats.add(sequence)
    elif any(share.runs >= RUN and share.sequence < sequence for share in quoted):
        found.repeats.add(sequence)
    if own.short_message_in(body):
        found.repeats.add(sequence)


def _links(view: View, message_id: str) -> list[Relationship]:
    return [cast(Relationship, stored.record.event.data) for stored in view.relationships(message_id)]


def _can_quote(view: View, sequence: int, message: Message) -> bool:
    """Whether the message answers another. Its parent may never have been archived, or have been taken down."""
    conversation = view.conversation(message.conversation_id)
    return (
        not conversation
        or conversation.sequence != sequence
        or any(link.source_message_id == message.message_id for link in _links(view, message.message_id))
        or MISSING_PARENT in (message.metadata or {})
        or (message.title or "").lower().startswith("re:")
        or any(line.rstrip().endswith("wrote:") for line in message.body.split("\n"))
    )


def _shared_lines(view: View, passages: list[Passage], progress: Progress) -> tuple[list[set[int]], set[str]]:
    """Return the other messages that have a long line of each passage, and the lines that are common boilerplate."""
    removed = {sequence for passage in passages for sequence in passage.removed}
    owners: dict[str, list[int]] = defaultdict(list)
    conversation_of: dict[str, str] = {}
    for number, passage in enumerate(passages):
        for sequence, lines in passage.lines().items():
            for text in {line.bare for line in lines if not line.marked and len(line.words) > 1}:
                conversation_of[text] = passage.messages[sequence].conversation_id
                if owners[text][-1:] != [number]:
                    owners[text].append(number)
    same_message_id = {sequence for passage in passages for sequence in passage.messages} - removed
    holders: dict[str, list[_Holder]] = defaultdict(list)
    conversations: dict[str, set[str]] = defaultdict(set)
    common: set[str] = set()
    for number, (sequence, body) in enumerate(view.bodies() if conversation_of else ()):
        shared = conversation_of.keys() & map(str.strip, body.split("\n"), repeat(QUOTE_MARKS))
        if shared and sequence not in removed and sequence not in same_message_id:
            message = message_of(view.record(sequence))
            unquoted = {line.bare for line in lines_of(body) if not line.quoted}
            for text in shared:
                if len(text) >= MIN_LINE:
                    holders[text].append(_Holder(sequence, _subject(message), text in unquoted))
                if text in unquoted and message.conversation_id != conversation_of[text]:
                    conversations[text].add(message.conversation_id)
                    if len(conversations[text]) >= _BOILERPLATE_CONVERSATIONS:
                        common.add(text)
                        del conversation_of[text]
                        holders.pop(text, None)
        if not number % 1024:
            progress.step("looking for quotations, at sequence", sequence, view.at)
    return _messages_to_compare(passages, owners, holders), common


def _messages_to_compare(
    passages: list[Passage], owners: dict[str, list[int]], holders: dict[str, list[_Holder]]
) -> list[set[int]]:
    """Choose the messages to compare with each passage. Comparing all that share a line would take quadratic time."""
    others: list[set[int]] = [set() for _ in passages]
    titles = list(map(_titles, passages))
    for text, holding in holders.items():
        by_title: dict[str, list[_Holder]] = defaultdict(list)
        for holder in holding:
            by_title[holder.subject].append(holder)
        # Every passage must learn that somebody else says the line too.
        saying = [holder for holder in holding if holder.is_unquoted][:_MAX_COMPARED]
        uses: Counter[str] = Counter()
        for rank, number in enumerate(owners[text]):
            chosen = holding if rank < _MAX_COMPARED else list(saying)
            for title in titles[number] & by_title.keys() if rank >= _MAX_COMPARED else ():
                uses[title] += 1
                if uses[title] <= _MAX_COMPARED:
                    chosen += by_title[title]
            others[number].update(holder.sequence for holder in chosen)
    return others
