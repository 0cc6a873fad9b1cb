"""The rules by which mails that claim one Message-ID are sorted into messages and paired with stored ones."""

from bisect import bisect, insort
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from operator import itemgetter

from msgspec.structs import replace

from archiver.format.canonical import encode
from archiver.format.events import FURTHER_CHANNELS, MessageCreated
from archiver.importers.drafts import Draft, channels_of, microseconds_of, time_of
from archiver.importers.mail.comparable import is_scrubbed, without_scrub_notes
from archiver.importers.mail.evidence import evidence_of
from archiver.importers.mail.mailboxes import UNNAMED_CHANNEL
from archiver.importers.mail.public_inbox import WITHDRAWN
from archiver.importers.mail.sameness import Version, is_same, may_be_one_person
from archiver.importers.source_format import Copies

_NEIGHBOURS = 8
"""A broken mailer may give thousands of mails one id, so each is compared closely only with those nearest in time."""


class _Mails:
    """Holds the different mails under one Message-ID, and finds those that a version may be a copy of."""

    def __init__(self) -> None:
        self.by_fingerprint: dict[Hashable, Copies] = {}
        self.entries: list[tuple[Version, Copies]] = []
        self._by_time: list[tuple[int, str, int]] = []

    def add(self, version: Version, copies: Copies) -> None:
        self.by_fingerprint.setdefault(version.fingerprint, copies)
        insort(self._by_time, (version.seconds, version.fingerprint.subject, len(self.entries)))
        self.entries.append((version, copies))

    def near(self, version: Version) -> list[tuple[Version, Copies]]:
        middle = bisect(self._by_time, (version.seconds, version.fingerprint.subject, len(self.entries)))
        numbers = sorted(number for *_, number in self._by_time[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS])
        return [self.entries[number] for number in numbers]


def distinct(drafts: list[Draft]) -> list[Copies]:
    """Groups the drafts into mails, in order of arrival. A mail that must not be public is a copy of no other."""
    _honour_withdrawals(drafts)
    withdrawn, public = [[draft] for draft in drafts if draft.withdrawn], [d for d in drafts if not d.withdrawn]
    if len({(draft.title, draft.body, draft.author) for draft in public}) <= 1:
        messages = [public] if public else []
    else:
        mails = _Mails()
        for draft in _in_order_of_arrival(public):
            version = Version.of_draft(draft)
            alike = (copies for other, copies in mails.near(version) if is_same(other, version))
            copies = mails.by_fingerprint.get(version.fingerprint) or next(alike, None)
            if copies and (version.evidence.has_id or copies[0].author == draft.author):
                copies.append(draft)
            else:
                mails.add(version, [draft])
        messages = [copies for _, copies in mails.entries]
    for copies in messages:
        if len(copies) > 1:
            copies.sort(key=_preference)
            copies[0].metadata |= _further_channels(copies[0].channel, (draft.channel for draft in copies))
    return messages + withdrawn


def _honour_withdrawals(drafts: list[Draft]) -> None:
    """A withdrawal from a public-inbox covers each copy of the mail on that list, unless it arrived there later."""
    withdrawals = [draft for draft in drafts if draft.withdrawn == WITHDRAWN]
    last = {(one.channel, Version.of_draft(one).fingerprint): turn for turn, one in _by_turn(withdrawals)}
    for turn, draft in _by_turn(drafts) if last else ():
        if turn < last.get((draft.channel, Version.of_draft(draft).fingerprint), turn):
            draft.withdrawn = WITHDRAWN


def _by_turn(drafts: list[Draft]) -> list[tuple[tuple[int, int], Draft]]:
    return sorted(((evidence_of(draft).turn, draft) for draft in drafts), key=itemgetter(0))


def _in_order_of_arrival(drafts: list[Draft]) -> list[Draft]:
    """Without a time of arrival, a mail's place in its file shows that it came after those above it."""
    latest: dict[str, int] = {}
    above, keys = Counter[str](), {}
    for draft in drafts:
        arrived = evidence_of(draft).arrived or max(draft.microseconds // 10**6, latest.get(draft.file, 0))
        keys[id(draft)] = (arrived, above[draft.file], draft.body, draft.title or "", draft.author)
        latest[draft.file] = arrived
        above[draft.file] += 1
    return sorted(drafts, key=lambda draft: keys[id(draft)])


def _preference(draft: Draft) -> tuple[object, ...]:
    """Puts the most faithful copy first. The order depends on content alone, and not on the order of files."""
    faults = _lacks_parts(draft), len(draft.guesses)
    return -draft.revision, faults, draft.channel or "", -len(draft.body), draft.microseconds, draft.body, draft.author


def _lacks_parts(draft: Draft) -> bool:
    return is_scrubbed(draft.body) or evidence_of(draft).lacks_files


def _further_channels(own: str | None, channels: Iterable[str | None]) -> dict[str, str]:
    names = {name.casefold(): name for name in sorted(filter(None, channels)) if name != UNNAMED_CHANNEL}
    further = sorted(name for folded, name in names.items() if folded != (own or "").casefold())
    return {FURTHER_CHANNELS: encode(further).decode()} if further else {}


def pair(stored: Sequence[MessageCreated], messages: list[Copies]) -> list[Copies | None]:
    """Finds the mail that each stored message was made from: a public one if possible, or else a withdrawn one."""
    public = [copies for copies in messages if not copies[0].withdrawn]
    if len(stored) == 1 and public and _has_text_of(public[0], stored[0]):
        return [public[0]]
    withdrawn = [copies for copies in messages if copies[0].withdrawn]
    # If the corpus has the mail from a list, a private copy from elsewhere is only the sender's own.
    return [
        found or (private if private and private[0].channel == event.data.channel else None)
        for event, found, private in zip(stored, _origins(stored, public), _origins(stored, withdrawn), strict=True)
    ]


def _origins(stored: Sequence[MessageCreated], messages: list[Copies]) -> Iterator[Copies | None]:
    """Gives each stored message an equal mail, or else a similar one, preferring a mail that no other has taken."""
    mails = _Mails()
    for copies in messages:
        for draft in copies:
            mails.add(Version.of_draft(draft), copies)
    versions = list(map(Version.of_event, stored))
    equals = [mails.by_fingerprint.get(version.fingerprint) if messages else None for version in versions]
    taken = set(map(id, equals))
    for version, found in zip(versions, equals, strict=True):
        if messages and not found:
            near = sorted(mails.near(version), key=lambda entry: id(entry[1]) in taken)
            found = next((copies for other, copies in near if is_same(version, other)), None)
            taken.add(id(found))
        yield found


def _has_text_of(copies: Copies, stored: MessageCreated) -> bool:
    return any((draft.title, draft.body) == (stored.data.title, stored.data.body) for draft in copies)


def corrected(stored: MessageCreated, copies: Copies) -> MessageCreated:
    message, best = stored.data, copies[0]
    if may_be_one_person(message.author, best.author, evidence_of(best).is_recoded) and not _is_poorer(best, stored):
        if all(draft.author != message.author for draft in copies):
            message = replace(message, author=best.author)
        if not _has_text_of(copies, stored):
            message = replace(message, title=best.title, body=best.body, content_type=best.content_type)
    channel = best.channel if message.channel == UNNAMED_CHANNEL else message.channel
    if further := _further_channels(channel, [*channels_of(message), *(draft.channel for draft in copies)]):
        message = replace(message, metadata=(message.metadata or {}) | further)
    # Copies may differ in their time, so the stored time changes only if it was missing or a Date that was wrong.
    was_wrong = microseconds_of(stored) // 10**6 in (0, evidence_of(best).stated)
    occurred_at = time_of(best.microseconds) if was_wrong else stored.occurred_at
    return replace(stored, data=replace(message, channel=channel), occurred_at=occurred_at)


def _is_poorer(draft: Draft, stored: MessageCreated) -> bool:
    """Whether the draft is a cut or scrubbed copy of the stored mail, or only another list's."""
    old, new = stored.data.body, draft.body
    if (draft.title, new) == (stored.data.title, old):
        return False
    is_cut = old.startswith(new) and bool(
        without_scrub_notes(old[len(new) :]).strip() if is_scrubbed(old) else old != new
    )
    if is_cut or (_lacks_parts(draft) and old and not is_scrubbed(old)):
        return True
    is_elsewhere = stored.data.channel not in (draft.channel, UNNAMED_CHANNEL)
    is_garbled = new.count("?") > old.count("?")
    return (is_elsewhere or is_garbled) and Version.of_draft(draft).fingerprint == Version.of_event(stored).fingerprint
