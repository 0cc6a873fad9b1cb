"""The account of an import. Every record that is read ends in exactly one of four counts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from archiver.format.events import BLANKED, Message, MessageCreated
from archiver.importers.drafts import Draft, channels_of

MAX_EXAMPLES = 100
SAMPLES_PER_CHANNEL = 2
EXAMPLES_PER_KIND = 3
_CONTEXT = 40


class RecordPlace(NamedTuple):
    file: str
    position: str

    def __str__(self) -> str:
        return f"{self.file}, {self.position}"


class Guess(NamedTuple):
    messages: int
    first: RecordPlace


@dataclass
class ChannelGain:
    """Counts what an import adds to one channel."""

    first: str
    last: str
    messages: int = 0
    samples: list[Message] = field(default_factory=list)


@dataclass
class Masked:
    """Counts how often one kind of private text was taken out of the imported messages."""

    count: int = 0
    examples: list[tuple[RecordPlace, str]] = field(default_factory=list)
    """The text around it, as it is published."""


@dataclass
class Report:
    read: int = 0
    imported: int = 0
    duplicate: int = 0
    exclusions: Counter[str] = field(default_factory=Counter)
    rejections: list[tuple[RecordPlace, str]] = field(default_factory=list)

    edits: list[tuple[RecordPlace, str]] = field(default_factory=list)
    """Lists the duplicates whose text differs from the stored message, with the id of that message."""
    amendable: int = 0
    """Messages of the corpus that `amend` would correct."""
    blanked: list[str] = field(default_factory=list)
    """The ids of imported messages that repeated taken-down text, and lost it."""
    collisions: int = 0
    replies: int = 0
    attachments: int = 0
    guesses: dict[str, Guess] = field(default_factory=dict)
    channels: dict[tuple[str, str | None], ChannelGain] = field(default_factory=dict)
    """The keys are the name of the format and the name of the channel."""
    masked: dict[str, Masked] = field(default_factory=dict)
    unmatched_names: list[str] = field(default_factory=list)
    """The values of --only that selected nothing."""
    skipped_files: int = 0
    skipped_examples: list[tuple[str, str]] = field(default_factory=list)

    def skip(self, file: str, reason: str) -> None:
        self.skipped_files += 1
        if len(self.skipped_examples) < MAX_EXAMPLES:
            self.skipped_examples.append((file, reason))

    def added(self, draft: Draft, event: MessageCreated) -> None:
        self.imported += 1
        self.attachments += draft.attachments
        if BLANKED in (event.data.metadata or {}):
            self.blanked.append(draft.message_id)
        place = RecordPlace(draft.file, draft.position)
        for guess in dict.fromkeys(draft.guesses):
            count, first = self.guesses.get(guess, (0, place))
            self.guesses[guess] = Guess(count + 1, first)
        for found in draft.redactions:
            masked = self.masked.get(found.kind) or self.masked.setdefault(found.kind, Masked())
            masked.count += 1
            if len(masked.examples) < EXAMPLES_PER_KIND and all(place != other for other, _ in masked.examples):
                around = getattr(event.data, found.field)[max(0, found.start - _CONTEXT) : found.end + _CONTEXT]
                masked.examples.append((place, " ".join(around.split())))
        for channel in channels_of(event.data):
            self._gained(draft.source, channel, event)

    def _gained(self, source: str, name: str | None, event: MessageCreated) -> None:
        time = event.occurred_at
        channel = self.channels.get((source, name)) or self.channels.setdefault((source, name), ChannelGain(time, time))
        channel.first, channel.last = min(channel.first, time), max(channel.last, time)
        channel.messages += 1
        if len(channel.samples) < SAMPLES_PER_CHANNEL and len(event.data.body) < 20_000:
            channel.samples.append(event.data)
