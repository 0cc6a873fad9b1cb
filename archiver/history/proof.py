"""Finds one message in an archive, and checks the hashes from the head down to its frame."""

from archiver.format.documents import Manifest, Span
from archiver.format.segment import Record
from archiver.history.difference.changes import message_id_of
from archiver.reader.archive import Archive
from archiver.reader.messages import no_such_message
from archiver.runtime.parallel import in_threads
from archiver.search.lookup import locate

__all__ = ["no_such_message", "prove_message"]


def prove_message(archive: Archive, message_id: str) -> tuple[Record, Manifest, Span]:
    """Return the record, the manifest of its segment, and the archive's reference to that manifest.

    The site's lookup files say where to look. They are only a hint: without them, or to prove that the message is
    absent, every segment is searched.
    """
    needle = f'"message_id":"{message_id}"'.encode()

    def search(span: Span) -> tuple[Record, Manifest, Span] | None:
        manifest = archive.manifest(span)
        segment = archive.segment(manifest)
        if needle not in segment:
            return None
        records = archive.unpack(manifest, segment, archive.provenance(manifest))
        return next(((record, manifest, span) for record in records if message_id_of(record) == message_id), None)

    sequence = locate(archive.store, message_id)
    if sequence and (span := next(archive.spans(after=sequence - 1), None)) and (found := search(span)):
        return found
    for found in filter(None, in_threads(search, archive.spans(), min(archive.store.concurrency, 8))):
        return found
    raise no_such_message(archive.store.location, archive.identity.corpus_id, message_id, archive.removals())
