"""What `sync` remembers between runs. Its notes are rows among the cursors, so reading them needs no corpus."""

from collections.abc import Iterable, Mapping

import msgspec

from archiver.corpus.database import Corpus
from archiver.format.canonical import digest, encode
from archiver.importers.cursors import store_cursors

OPT_OUTS = "sync:opt-outs"
"""This note has a digest of each opt-out that has been carried out."""
FIRST_DESTINATION = "sync:first-destination"
"""This note names the empty destination for which `sync` began a corpus file."""


def of_source(*facts: object) -> str:
    """Names the note that lists the chat channels which a source has, and which are not published."""
    return f"sync:source:{short_digest(facts)}"


def of_waiting_mail(source_note: str) -> str:
    """Names the note that lists the reasons for which a source's mail waits for the operator."""
    return f"{source_note}:waiting"


def short_digest(value: object) -> str:
    return digest(encode(value))[:32]


def read(cursors: Mapping[str, bytes], name: str) -> set[str]:
    return msgspec.json.decode(cursors.get(name, b"[]"), type=set[str])


def write(corpus: str, wait: float, notes: Mapping[str, Iterable[str]]) -> None:
    with Corpus(corpus, wait) as opened, opened.write() as transaction:
        store_cursors(transaction, {name: encode(sorted(values)) for name, values in notes.items()})
