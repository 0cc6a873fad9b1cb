"""Offers each file beneath a path to the source formats, and gives the records of the one that knows it."""

from collections.abc import Iterator

from archiver.errors import InvalidInput
from archiver.importers.drafts import SourceRecord, rejected
from archiver.importers.files import DAMAGE, File, Unread, files_under
from archiver.importers.formats import Formats
from archiver.importers.report import Report
from archiver.importers.source_format import SourceFormat


class Recogniser:
    def __init__(self, formats: Formats, report: Report, may_be_empty: bool) -> None:
        self._formats = list(formats.values())
        self._companions = frozenset[str]().union(*(source.companions for source in self._formats))
        self._report = report
        self._may_be_empty = may_be_empty
        self.met: set[SourceFormat] = set()
        """The formats of which a file has been found."""

    def records_under(self, path: str) -> Iterator[SourceRecord]:
        recognised, hint = False, ""
        for found in files_under(path):
            if not isinstance(found, Unread):
                file, head = found
                records = self._records(file, head, path)
                if records is not None:
                    recognised = True
                    yield from _until_damage(file, records)
                    continue
                if file.path.name in self._companions or head.strip() in (b"", b"[]"):
                    continue
                found = self._unrecognised(file, head)
            hint = hint or f" {found.label}: {found.reason}."
            if found.damaged:
                yield rejected(found.label, "whole file", found.reason)
            else:
                self._report.skip(found.label, found.reason)
        if not recognised and (hint or not self._may_be_empty):
            hint = hint or " It is empty, or holds only an export's lists."
            *others, last = (source.description for source in reversed(self._formats))
            wanted = f"{', '.join(others)} or {last}"
            raise InvalidInput(f"Found nothing to import in {path}.{hint} Give {wanted}, as a file, folder or zip.")

    def _records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        for source in self._formats:
            if (records := source.records(file, head, given)) is not None:
                self.met.add(source)
                return records
        return None

    def _unrecognised(self, file: File, head: bytes) -> Unread:
        """Where its name or place says that it should hold messages, the file counts as a rejection."""
        for source in self._formats:
            if complaint := source.complaint(file, head):
                return Unread(file.label, complaint, damaged=True)
        if b'"history_lineage"' in head.partition(b"\n")[0]:
            return Unread(file.label, "an event export, which `archiver publish` and `archiver restore` take as it is")
        return Unread(file.label, "not a known format")


def _until_damage(file: File, records: Iterator[SourceRecord]) -> Iterator[SourceRecord]:
    position = "the start"
    try:
        for record in records:
            position = record.position
            yield record
    except DAMAGE as error:
        yield rejected(file.label, f"after {position}", f"the file is damaged or cut short ({error})")
