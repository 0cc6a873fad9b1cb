"""What a takedown would do to a corpus: the edits, and the lists that the operator is shown."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from archiver.format.segment import Record
from archiver.takedown.quotes import Passage


class AffectedMessage(NamedTuple):
    """A message as a plan shows it, with the secrets blanked."""

    message_id: str
    author: str
    title: str | None


class AffectedFile(NamedTuple):
    message_id: str
    name: str
    sha256: str


class Erasure(NamedTuple):
    """What keeps one person out of later messages."""

    sender: str
    texts: list[str]
    """These are the spellings of their address, and the names that are blanked."""


@dataclass
class TakedownPlan:
    edits: dict[int, Record | None] = field(default_factory=dict)
    removed: list[AffectedMessage] = field(default_factory=list)
    by_name_alone: list[AffectedMessage] = field(default_factory=list)
    """These removed messages have no author key, and are selected by an erased person's name."""
    same_author: list[AffectedMessage] = field(default_factory=list)
    """These messages stay, although they have the name or the author key of a removed one."""
    same_author_keys: Counter[str] = field(default_factory=Counter)
    """This counts those messages by their author keys, which the operator can add to the request."""
    cross_posted: list[AffectedMessage] = field(default_factory=list)
    """These messages leave a removed channel, and stay in their other ones."""
    blanked: list[AffectedMessage] = field(default_factory=list)
    """These messages hold a secret, or an erased person's address."""
    naming: list[AffectedMessage] = field(default_factory=list)
    """These messages hold an erased person's name, and lose it if the request says so."""
    naming_lines: list[str] = field(default_factory=list)
    """These are the distinct lines of those messages with the name, for the operator to judge."""
    maybe_naming: list[AffectedMessage] = field(default_factory=list)
    """These messages keep a part of the name, or a name that someone else has too."""
    names: list[str] = field(default_factory=list)
    """These are the names under which the erased people wrote."""
    erasures: list[Erasure] = field(default_factory=list)
    without_key: int = 0
    """This many messages have no author key, so no address finds them."""
    removed_files: list[AffectedFile] = field(default_factory=list)
    blanked_files: list[AffectedFile] = field(default_factory=list)
    """These text files give way to blanked copies."""
    same_file: list[AffectedFile] = field(default_factory=list)
    """These messages keep a file that another message loses, so its bytes stay public."""
    unsearched_files: list[AffectedFile] = field(default_factory=list)
    """These files stay with a message that has a secret or a name, and may hide it in a picture or packed data."""
    purged: set[str] = field(default_factory=set)
    """These are the hashes of the removed files that no message holds any more."""
    quoting: list[AffectedMessage] = field(default_factory=list)
    """These messages quote a removed message, and lose those lines unless quotations are kept."""
    quoted_lines: list[str] = field(default_factory=list)
    """The distinct lines that the quoting messages lose, for the operator to judge."""
    repeating: list[AffectedMessage] = field(default_factory=list)
    """These messages have some of a removed message's text, perhaps as their own words, and keep it."""
    same_title: list[AffectedMessage] = field(default_factory=list)
    """These messages keep the title of a removed message that began their conversation."""
    same_message_id: list[AffectedMessage] = field(default_factory=list)
    """These mails share the Message-ID of a removed one, and stay."""
    fresh_ids: dict[str, str] = field(default_factory=dict)
    """For each id of a message or conversation that is a digest of the text, the id that takes its place."""
    lasting_ids: list[str] = field(default_factory=list)
    """The ids in `same_message_id` that are no digests of text."""
    passages: list[Passage] = field(default_factory=list, compare=False)
    """The words whose later quotations are to be blanked."""
    already_removed: list[str] = field(default_factory=list)
    unknown_authors: list[str] = field(default_factory=list)
    unknown_senders: list[int] = field(default_factory=list)
    """The indexes in the request of the senders who have no message, and are not barred yet."""
    unknown_texts: list[int] = field(default_factory=list)
    """The indexes in the request of the texts that were not found."""
    dropped_relationships: int = 0
    blanked_relationships: int = 0
    token_names: list[str] = field(default_factory=list)
    """The bearer tokens of these names are deleted, because the names are taken down."""
    secret_in_ancestry: bool = False
    digest_in_ancestry: bool = False
    message_ids: tuple[str, ...] = ()
    """The ids that the new line in `removals` lists."""
