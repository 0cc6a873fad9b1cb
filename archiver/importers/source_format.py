"""The interface behind which each source format stands. `archiver.importers.formats` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from archiver.importers.drafts import Choices, Record
from archiver.importers.files import File


class SourceFormat(ABC):
    """Reads the files of one format. One instance serves one run, so it may keep an export's lists."""

    name: ClassVar[str]
    """The value of `source` in the metadata of its messages."""
    description: ClassVar[str]
    """How a message to the operator names this format."""
    companions: ClassVar[frozenset[str]] = frozenset()
    """The names of files that belong to an export but hold no messages."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices

    @abstractmethod
    def records(self, file: File, head: bytes, given: str) -> Iterator[Record] | None:
        """Gives None if the file has another format. `head` is its first bytes, and `given` the operator's PATH."""

    def complaint(self, file: File, head: bytes) -> str | None:
        """Says what is wrong with a file that no format reads, if its name or place shows that it should be ours."""
        return None
