"""Searches an FTS5 index in the corpus file. Each search first updates the index, so that writes need not."""

import re
import time

from msgspec import to_builtins
from msgspec.structs import asdict

from archiver.corpus.schema import DERIVED
from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, Unavailable
from archiver.format.events import Message
from archiver.protocol import wire
from archiver.search.folding import fold
from archiver.service import reads
from archiver.service.live import LiveCorpus
from archiver.service.parameters import MAX_OFFSET, Query

_INDEX = f"{DERIVED}search"
_SLICE_BYTES = 2**20
"""One transaction indexes this many bytes of events. Other writes can run between the transactions."""
_PATIENCE_SECONDS = 20
MAX_TERMS = 32

_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
"""This matches a word of folded text as FTS5's `ascii` tokenizer does."""
_TERM = re.compile(r'["“”]([^"“”]*)["“”]?|([^\s"“”]+)')


async def prepare(live: LiveCorpus, query: Query) -> Query:
    """Fix the query's boundary, and index every message up to it."""
    _fts_query(query.q)
    at = (await live.read(lambda view: reads.start_of(view, query))).at
    behind, backup = await live.read(lambda view: (_is_behind(view, at), view.backed_up_at))
    if behind and backup:
        raise InvalidInput("This is a backup, and has no search index. Search the corpus itself, or restore this one.")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while behind:
        if time.monotonic() > deadline or live.stopping:
            raise Unavailable("The search index is still being built. Ask again.")
        behind = await live.write(lambda write: _index_more(write, at))
    return query._replace(at=at)


def results(view: View, query: Query) -> wire.SearchPage:
    at = reads.start_of(view, query).at
    values = {"match": _fts_query(query.q), "at": at, "limit": query.limit + 1, "offset": query.offset}
    sql = (
        f"SELECT rowid FROM {_INDEX} WHERE {_INDEX} MATCH :match AND rowid <= :at"
        f" AND {reads.filter_condition(query.filters, f'{_INDEX}.rowid')}"
        f" ORDER BY bm25({_INDEX}, 3, 1, 1), rowid DESC LIMIT :limit OFFSET :offset"
    )
    rows = view.connection.execute(sql, values | to_builtins(query.filters)) if _indexed(view) else []
    found, more = reads.page_at(view, [sequence for (sequence,) in rows], query.limit)
    offset, link = query.offset + len(found), None
    if more and offset <= MAX_OFFSET:
        link = query.link("search.json", q=query.q, at=at, offset=offset, limit=query.limit)
    items = [reads.item_of("messages", view, change) for change in found]
    return wire.SearchPage(**asdict(view.identity), items=items, next=link)


def _fts_query(text: str) -> str:
    """Keep only the words and put each term in quotes, so that nothing a caller types is read as FTS5 syntax."""
    terms = dict.fromkeys(
        b" ".join(_WORD.findall(fold(phrase or word).lower())) for phrase, word in _TERM.findall(text)
    )
    terms.pop(b"", None)
    if not terms:
        raise InvalidInput("`q` has no word to look for. Give at least one.")
    if len(terms) > MAX_TERMS:
        raise InvalidInput(f"`q` has {len(terms)} words and phrases. Give at most {MAX_TERMS}, or put it in quotes.")
    return " ".join(f'"{term.decode()}"' for term in terms)


def _indexed(view: View) -> int:
    """Return the sequence of the last message in the index."""
    execute = view.connection.execute
    if not execute("SELECT 1 FROM sqlite_master WHERE name = ?", (_INDEX,)).fetchone():
        return 0
    row = execute(f"SELECT rowid FROM {_INDEX} ORDER BY rowid DESC LIMIT 1").fetchone()
    return row[0] if row else 0


def _is_behind(view: View, at: int) -> bool:
    query = "SELECT 1 FROM messages WHERE sequence > ? AND sequence <= ?"
    return bool(view.connection.execute(query, (_indexed(view), at)).fetchone())


def _index_more(write: Write, at: int) -> bool:
    """Index some more messages, and return whether any are left up to `at`."""
    rows, size = [], 0
    for record in write.messages(_indexed(write), at):
        if isinstance(message := record.event.data, Message):
            texts = (message.title or "", message.author, message.body)
            rows.append((record.event.sequence, *(fold(text).decode() for text in texts)))
        if (size := size + len(record.frame)) > _SLICE_BYTES:
            break
    write.connection.execute(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {_INDEX} USING fts5(title, author, body, content = '', tokenize = ascii)"
    )
    write.connection.executemany(f"INSERT INTO {_INDEX} (rowid, title, author, body) VALUES (?, ?, ?, ?)", rows)
    return _is_behind(write, at)
