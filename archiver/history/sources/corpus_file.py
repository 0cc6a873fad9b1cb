"""Reads events from a corpus file or from a backup of one."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from archiver.corpus.database import Corpus, translated
from archiver.corpus.private_state import PrivateState, private_state_of
from archiver.corpus.view import View
from archiver.format.attachments import Attachment
from archiver.format.canonical import digest
from archiver.format.export import Header
from archiver.format.segment import Record
from archiver.history.sources import portions
from archiver.history.sources.portions import Portion, Undividable, by_segment
from archiver.history.sources.source import WholeSource


class CorpusFile(WholeSource):
    """The corpus as it was when it was opened. Writers are not blocked meanwhile."""

    def __init__(self, path: str) -> None:
        self.name = path
        with ExitStack() as stack:
            self._corpus = stack.enter_context(Corpus(path))
            self._corpus.scrub()  # A takedown may have been killed after its commit and before its scrub.
            self.view = view = stack.enter_context(self._corpus.read())
            view.check_not_preparing()
            self.at, self.record_count = view.at, view.record_count
            self.header = Header(
                corpus_id=view.identity.corpus_id,
                history_lineage=view.identity.history_lineage,
                fork_ancestry=view.ancestry(),
                removals=tuple(view.removals()),
            )
            self._stack = stack.pop_all()

    def fingerprint(self, sequence: int) -> str:
        with translated(self.name):
            return _fingerprint(self.view, sequence)

    def private_state(self) -> PrivateState:
        with translated(self.name):
            return private_state_of(self.view)

    def last_sequence(self, at: int) -> int:
        with translated(self.name):
            return self.view.last_sequence(at)

    def records(self, after: int) -> Iterator[Record]:
        count = 0
        with translated(self.name):
            for record in self.view.records(after):
                count += 1
                yield record
            expected = self.view.record_count - self.view.count_at(after)
        self._corpus.check_undisturbed()
        if count != expected:
            raise self.view.damaged(f"it has {count:,} events above sequence {after}, but has recorded {expected:,}")

    def portions(self) -> Iterator[Portion]:
        if self._corpus.path.stat().st_size < portions.WORTH_DIVIDING:
            raise Undividable  # This is raised at once, so that no pool of workers is set up for a small corpus.
        return self._portions()

    def _portions(self) -> Iterator[Portion]:
        after = count = 0
        with translated(self.name):
            for sequences in by_segment(self.view.lengths()):
                at = sequences[-1]
                yield partial(_read_portion, str(self._corpus.path), after, at, len(sequences), self.fingerprint(at))
                after, count = at, count + len(sequences)
        if count != self.record_count:
            raise Undividable

    def attachment(self, attachment: Attachment) -> bytes:
        with translated(self.name):
            data = self.view.attachment(attachment.sha256)
        if data is None or (len(data), digest(data)) != (attachment.byte_count, attachment.sha256):
            raise self.view.damaged(f"attachment {attachment.sha256} is missing, or is not what its message declares")
        return data

    def message(self, message_id: str) -> Record | None:
        with translated(self.name):
            return self.view.message(message_id)

    def close(self) -> None:
        self._stack.close()


def _fingerprint(view: View, sequence: int) -> str:
    """An edit by hand would leave the running hash unchanged, but it changes the file's revision."""
    return f"{view.running_hash(sequence)}.{view.file_revision()}"


def _read_portion(path: str, after: int, at: int, count: int, fingerprint: str) -> list[Record]:
    """This sees the corpus at a later moment than the main process does, so it checks that its past is the same."""
    with Corpus(path) as corpus, corpus.read() as view:
        records = list(view.records(after, at))
        corpus.check_undisturbed()
        if (len(records), _fingerprint(view, at)) != (count, fingerprint):
            raise Undividable
    return records
