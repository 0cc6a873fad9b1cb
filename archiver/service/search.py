"""Answers a search with the grammar and ranking of a site's. Each one first updates the index, so writes need not."""

import time
from collections.abc import Iterator
from itertools import islice

import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from archiver.corpus.view import View
from archiver.errors import InvalidInput, Unavailable
from archiver.protocol import wire
from archiver.protocol.channels import stated_label
from archiver.protocol.reading import MAX_OFFSET
from archiver.search.probes import probes_of
from archiver.search.query import Query, mail_named_by, parse_query, with_renamed_channels
from archiver.search.results import Search
from archiver.service import reads
from archiver.service.live import LiveCorpus
from archiver.service.parameters import ReadParameters
from archiver.service.search_index import CorpusIndex, index_more, is_behind

_PATIENCE_SECONDS = 20


async def prepare(live: LiveCorpus, query: ReadParameters) -> ReadParameters:
    """Fix the query's boundary, and index every message up to it."""
    at = (await live.read(lambda view: _checked_start(view, query))).at
    behind, backup = await live.read(lambda view: (is_behind(view, at), view.backed_up_at))
    if behind and backup:
        raise InvalidInput("This is a backup, and has no search index. Search the corpus itself, or restore this one.")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while behind:
        if time.monotonic() > deadline or live.stopping:
            raise Unavailable("The search index is still being built. Ask again.")
        behind = await live.write(lambda write: index_more(write, at))
    return query._replace(at=at)


def _checked_start(view: View, query: ReadParameters) -> wire.Start:
    parse_query(query.q, query.search_filters)
    return reads.start_of(view, query)


def _renames(corpus: CorpusIndex, query: Query) -> Iterator[tuple[str, str]]:
    """Yield the first and the later name of each channel that the query calls by a later name.

    The index has a later name only for the messages that state it, so the last of those tells which channel is meant.
    """
    query = with_renamed_channels(query, ())
    for term in (*(term for clause in query.clauses for term in clause), *query.excluded):
        if term.field == "channel" and len(numbers := np.flatnonzero(corpus.index.points(probes_of(term)[0]))):
            message = corpus.message(int(numbers[-1]))
            if message.channel and (label := stated_label(message)):
                yield message.channel, label


def results(view: View, query: ReadParameters) -> wire.SearchPage:
    at, corpus = reads.start_of(view, query).at, CorpusIndex(view)
    corpus.index.is_visible &= corpus.sequences <= at
    if query.filters != wire.EVERYTHING:
        sql = f"SELECT sequence FROM messages WHERE {reads.filter_condition(query.filters, 'messages.sequence')}"
        chosen = [sequence for (sequence,) in view.connection.execute(sql, to_builtins(query.filters))]
        corpus.index.is_visible &= np.isin(corpus.sequences, chosen)
    wanted, mail = parse_query(query.q, query.search_filters, query.order), mail_named_by(query.q)
    if mail and (sequence := view.sequence_of(mail)):
        corpus.index.is_visible &= corpus.sequences == sequence
        wanted = Query()
    search = Search(corpus.index, corpus, with_renamed_channels(wanted, _renames(corpus, wanted)), bool(query.grouped))
    # Scripts take the items for the set of messages with every word, so partial matches come only if that is empty.
    matches = list(islice(search.matches(few=1), query.offset, query.offset + query.limit + 1))
    found, more = reads.page_at(view, [int(corpus.sequences[match.number]) for match in matches], query.limit)
    offset, link = query.offset + len(found), None
    if more and offset <= MAX_OFFSET:
        options = {name: value for name in ("order", "grouped") if (value := getattr(query, name))}
        link = query.link("search.json", q=query.q, at=at, offset=offset, limit=query.limit, **options)
    items = []
    for change, match in zip(found, matches, strict=False):
        item = reads.item_of("messages", view, change)
        items.append(
            wire.SearchItem(**asdict(item), snippet=match.snippet(item), more=match.more, left_out=match.left_out)
        )
    return wire.SearchPage(
        **asdict(view.identity),
        items=items,
        next=link,
        total=search.count,
        is_exact=search.is_exact,
        corrections=search.corrections,
        is_cut_short=search.is_cut_short,
    )
