"""Counts what an import did. Every record that is read is imported, a duplicate, excluded or rejected."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from archiver.format.attachments import Attachment, attachments_of
from archiver.format.events import BLANKED, Message, MessageCreated
from archiver.importers.attachments.contents import NOT_IN_SOURCE
from archiver.importers.attachments.naming import TURNED_OFF
from archiver.importers.drafts import Draft, RecordPlace, channels_of

MAX_EXAMPLES = 100
SAMPLES_PER_CHANNEL = 2
EXAMPLES_PER_KIND = 3
_CONTEXT = 40
_TAKEN_DOWN = "taken down earlier"


@dataclass
class ChannelGain:
    """Counts what an import adds to one channel."""

    first: str
    last: str
    messages: int = 0
    samples: list[Message] = field(default_factory=list)


@dataclass
class HeldBack:
    """What one `Sources` has that stays out until the operator decides."""

    channels: Counter[str] = field(default_factory=Counter)
    """The number of messages in each public chat channel that nobody has named."""
    has_cut_mail: bool = False
    has_several_lists: bool = False
    """Whether a personal mailbox has several lists, of which none is taken."""


@dataclass
class Report:
    read: int = 0
    imported: int = 0
    duplicate: int = 0
    unchanged: int = 0
    """This many of the duplicate and excluded records were passed over, because an earlier run has read them."""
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
    attachment_bytes: int = 0
    attachment_examples: list[tuple[RecordPlace, Attachment]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of files that the imported messages name but the archive does not hold, for each reason."""
    settings: Mapping[str, bool] = field(default_factory=dict)
    """The remembered settings, as this run applied them."""
    guesses: Counter[str] = field(default_factory=Counter)
    first_guessed: dict[str, RecordPlace] = field(default_factory=dict)
    channels: dict[tuple[str, str | None], ChannelGain] = field(default_factory=dict)
    """The keys are the name of the format and the name of the channel."""
    masked: Counter[str] = field(default_factory=Counter)
    masked_examples: dict[str, dict[RecordPlace, str]] = field(default_factory=dict)
    """For each kind of masked text, a few places where it stood, with the published text around it."""
    unmatched_names: list[str] = field(default_factory=list)
    """The values of --only that selected nothing."""
    held_back: list[HeldBack] = field(default_factory=list)
    """This has one entry for the `Sources` that were read, and one for each of those beside them."""
    old_pages: int = 0
    """The number of pages of an old web archive that were matched to their mails."""
    unmatched_pages: list[tuple[str, str]] = field(default_factory=list)
    """The file of each other page, with the reason."""
    skipped_files: int = 0
    skipped_examples: list[tuple[str, str]] = field(default_factory=list)

    def skip(self, count: int, examples: list[tuple[str, str]]) -> None:
        self.skipped_files += count
        self.skipped_examples += examples[: MAX_EXAMPLES - len(self.skipped_examples)]

    def added(self, draft: Draft, event: MessageCreated) -> None:
        self.imported += 1
        if draft.archived or draft.left_out or draft.attachments:
            self._count_files(draft, attachments_of(event.data))
        if BLANKED in (event.data.metadata or {}):
            self.blanked.append(draft.message_id)
        for guess in dict.fromkeys(draft.guesses) if draft.guesses else ():
            self.guesses[guess] += 1
            if guess not in self.first_guessed:
                self.first_guessed[guess] = draft.place
        for found in draft.redactions:
            self.masked[found.kind] += 1
            if len(examples := self.masked_examples.setdefault(found.kind, {})) < EXAMPLES_PER_KIND:
                around = getattr(event.data, found.field)[max(0, found.start - _CONTEXT) : found.end + _CONTEXT]
                examples.setdefault(draft.place, " ".join(around.split()))
        for channel in channels_of(event.data):
            self._gained(draft.source, channel, event)

    def _count_files(self, draft: Draft, attachments: tuple[Attachment, ...]) -> None:
        self.attachments += len(attachments)
        self.attachment_bytes += sum(one.byte_count for one in attachments)
        examples = attachments[: MAX_EXAMPLES - len(self.attachment_examples)]
        self.attachment_examples += [(draft.place, one) for one in examples]
        self.left_out.update(file.reason for file in draft.left_out)
        scrubbed = NOT_IN_SOURCE if self.settings["attachments"] else TURNED_OFF
        self.left_out += Counter({scrubbed: draft.attachments, _TAKEN_DOWN: len(draft.archived) - len(attachments)})
        self.masked.update({f"{kind} in an attachment": count for kind, count in draft.masked_in_files.items()})

    def _gained(self, source: str, name: str | None, event: MessageCreated) -> None:
        time = event.occurred_at
        channel = self.channels.get((source, name)) or self.channels.setdefault((source, name), ChannelGain(time, time))
        channel.first, channel.last = min(channel.first, time), max(channel.last, time)
        channel.messages += 1
        if len(channel.samples) < SAMPLES_PER_CHANNEL and len(event.data.body) < 20_000:
            channel.samples.append(event.data)
