"""The identity and the last sequence of a corpus, as commands report them."""

from typing import NamedTuple

from archiver.corpus.view import View


class CorpusPosition(NamedTuple):
    corpus_id: str
    history_lineage: str
    at: int
    record_count: int


def position_of(view: View) -> CorpusPosition:
    return CorpusPosition(view.identity.corpus_id, view.identity.history_lineage, view.at, view.record_count)
