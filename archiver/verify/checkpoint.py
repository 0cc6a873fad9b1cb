"""Loads and saves a checkpoint. Its holder can prove, at any mirror, that nothing seen before has changed."""

import codecs
from pathlib import Path

import msgspec

from archiver.errors import HistoryDiscontinuity, InvalidInput
from archiver.format.canonical import DECODING_ERRORS, encode, in_words
from archiver.format.documents import MAX_OBJECT_BYTES, ArchiveCheckpoint, checkpoint_of, expect_identity
from archiver.reader.archive import Archive
from archiver.runtime.files import write_whole


def load_checkpoint(path: Path) -> ArchiveCheckpoint | None:
    try:
        with path.open("rb") as file:
            return msgspec.json.decode(
                file.read(MAX_OBJECT_BYTES).removeprefix(codecs.BOM_UTF8), type=ArchiveCheckpoint
            )
    except FileNotFoundError:
        return None
    except DECODING_ERRORS as error:
        raise InvalidInput(
            f"{path} is not a saved checkpoint: {in_words(error)}. "
            "Put back a good copy, or name a new file to start afresh."
        ) from None


def prove_continuity(archive: Archive, checkpoint: ArchiveCheckpoint, path: Path) -> None:
    there, snapshot = archive.store.location, archive.snapshot
    expect_identity(there, snapshot, checkpoint.corpus_id, checkpoint.history_lineage)
    if snapshot.at < checkpoint.sequence:
        raise HistoryDiscontinuity(
            f"{there} is at sequence {snapshot.at}, behind {path}, which saw {checkpoint.sequence}. Either it is a "
            "stale copy or events were withdrawn. Try again later, or at another mirror."
        )
    if not archive.contains(checkpoint.snapshot):
        raise HistoryDiscontinuity(
            f"{there} does not contain the history that {path} saw up to sequence {checkpoint.sequence}: it was "
            "rewritten within its lineage. Keep the checkpoint as evidence, and tell the archive's operator."
        )


def save_checkpoint(archive: Archive, earlier: ArchiveCheckpoint | None, path: Path) -> None:
    if (checkpoint := checkpoint_of(archive.snapshot)) != earlier:
        write_whole(path, encode(checkpoint))
