"""Defines the interface that each source format implements. `archiver.importers.formats` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from archiver.format.events import MessageCreated
from archiver.importers import edits
from archiver.importers.drafts import Choices, Draft, SourceRecord
from archiver.importers.files import File
from archiver.importers.lookups import Lookups
from archiver.importers.report import Report

Copies = list[Draft]
"""The drafts of one message, with the most faithful copy first."""


class Relative(NamedTuple):
    """A message of the corpus whose conversation a draft joins."""

    message_id: str
    is_parent: bool


class SourceFormat(ABC):
    """Reads the files of one format, and states its rules for identity and threading.

    The default rules fit a source whose server gives each message a unique id, and lets its author edit it.
    An instance serves one run in one process, so it may cache an export's lists of users and channels.
    """

    name: ClassVar[str]
    """The value of `source` in the metadata of its messages."""
    description: ClassVar[str]
    """How a message to the operator names this format."""
    companions: ClassVar[frozenset[str]] = frozenset()
    """The names of files that belong to an export but hold no messages."""
    reads_companions: ClassVar[bool] = True
    """Whether those files decide how the others are read, so that a change in one makes an import read all again."""
    takes_channel_option: ClassVar[bool] = False
    """Whether --channel names the channel of its messages."""
    has_edits: ClassVar[bool] = True
    """Whether copies of one message that differ in their text are edits by its author."""
    records_edit_times: ClassVar[bool] = True
    """Whether an export always says when a message was edited. If not, only a different text shows an edit."""
    threads_through_missing: ClassVar[bool] = False
    """Whether messages that name the same missing ancestor belong to one conversation."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.channel_descriptions: dict[str, str] = {}
        """The Markdown that describes each channel, fit to publish, by `Draft.channel_id`."""
        self.user_addresses: set[tuple[str, str]] = set()
        """Each `Draft.author_id` with an e-mail address that the source gives for it. Only digests are stored."""

    @abstractmethod
    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        """Return None if the file has another format. `head` is its first bytes, and `given` the PATH argument."""

    def hand_over(self) -> Any:
        """Return and forget what `records` has learned. A format that learns more must extend this and `take_over`."""
        learned = self.channel_descriptions, self.user_addresses
        self.channel_descriptions, self.user_addresses = {}, set()
        return learned

    def take_over(self, learned: Any) -> None:
        """Add what the instance in a worker process has handed over."""
        descriptions, addresses = learned
        self.channel_descriptions |= descriptions
        self.user_addresses |= addresses

    def finish(self, report: Report) -> None:  # noqa: B027
        """Add to the report what only this format knows. It is called once, after all files have been read."""

    def complaint(self, file: File, head: bytes) -> str | None:
        """Says what is wrong with a file that no format reads, if its name or folder suggests this format."""
        return None

    def distinct(self, drafts: list[Draft]) -> list[Copies]:
        """Group the drafts that have one id into different messages. The first message keeps the id."""

        def preference(draft: Draft) -> tuple[object, ...]:
            return not draft.withdrawn, -draft.revision, -len(draft.archived), draft.body, draft.title or ""

        return [sorted(drafts, key=preference)]

    def stored_elsewhere(self, messages: list[Copies], corpus: Lookups) -> Iterator[MessageCreated]:
        """Return stored messages that may be copies of these, although their ids are unrelated."""
        return iter(())

    def pair(self, stored: Sequence[MessageCreated], messages: list[Copies]) -> list[Copies | None]:
        """Says for each stored message which of `messages` it was made from, if any."""
        return [messages[0] if event.data.message_id == messages[0][0].message_id else None for event in stored]

    def corrected(self, stored: MessageCreated, copies: Copies) -> MessageCreated:
        """Return a stored message as its source now has it, with the same ids and sequence."""
        return edits.applied(stored, copies[0])

    def find_relative(self, draft: Draft, corpus: Lookups) -> Relative | None:
        """Look for the conversation of a message that names no ancestor."""
        return None

    def may_join(self, draft: Draft, first: MessageCreated) -> bool:
        """Whether a draft joins the conversation that `first` began, when only a missing message connects the two."""
        return True
