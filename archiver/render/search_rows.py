"""Reads what a search run says about each message besides its text: its channels, author, place, page and day."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from archiver.render import labels, paths, tables
from archiver.render.job import SiteFile
from archiver.render.tasks import FileTask, TaskContext
from archiver.search import listing
from archiver.search.rules import LIMITS
from archiver.search.runs import IndexRun
from archiver.search.shards import encode_days, encode_pages, encode_places

FILES_OF_PLACES_IN_BLOCK = 8
_BYTES_PER_MESSAGE = 200

CHANNEL_LENGTH = LIMITS["channelLength"]
_CHANNEL = tables.start_of("c.channel", CHANNEL_LENGTH)
_PLACED = """
FROM messages m CROSS JOIN site_placement p USING (sequence)
CROSS JOIN site_conversations c ON c.first_sequence = p.conversation
WHERE m.sequence BETWEEN ? AND ? ORDER BY m.sequence
"""
_FURTHER_CHANNELS = f"""
SELECT n.sequence, {tables.start_of("h.name", CHANNEL_LENGTH)} FROM site_message_channels n
CROSS JOIN site_placement p USING (sequence) CROSS JOIN site_conversations c ON c.first_sequence = p.conversation
CROSS JOIN site_channels h ON h.number = n.channel
WHERE n.sequence BETWEEN ? AND ? AND n.channel != c.channel_number ORDER BY n.sequence, n.channel
"""


class Block(NamedTuple):
    """Some consecutive messages of a run, which one task reads. It begins where a file of places and of pages does."""

    first: int
    """The number that its first message has in the run."""
    messages: int
    from_sequence: int
    skipped: int
    """Counting from that sequence, this many messages come before the block."""

    def sequences(self, database: sqlite3.Connection) -> tuple[int, int]:
        first, last = database.execute(
            "SELECT min(sequence), max(sequence) FROM"
            " (SELECT sequence FROM messages WHERE sequence >= ? ORDER BY sequence LIMIT ? OFFSET ?)",
            (self.from_sequence, self.messages, self.skipped),
        ).fetchone()
        return first, last

    def file_numbers(self, messages_in_file: int) -> range:
        return range(self.first // messages_in_file, -(-(self.first + self.messages) // messages_in_file))


def blocks_of(run: IndexRun) -> list[Block]:
    firsts = list(accumulate((segment.messages for segment in run.segments), initial=0))
    size, blocks = FILES_OF_PLACES_IN_BLOCK * listing.PLACES_IN_FILE, []
    for first in range(0, firsts[-1], size):
        at = bisect_right(firsts, first) - 1
        blocks.append(Block(first, min(size, firsts[-1] - first), run.segments[at].first_sequence, first - firsts[at]))
    return blocks


def file_tasks(run: IndexRun, blocks: list[Block]) -> Iterator[FileTask]:
    for block in blocks:
        places = [f"{run.folder}places-{number}.bin" for number in block.file_numbers(listing.PLACES_IN_FILE)]
        pages = [f"{run.folder}pages-{number}.bin" for number in block.file_numbers(listing.PAGES_IN_FILE)]
        size = _BYTES_PER_MESSAGE * block.messages
        yield FileTask([*places, *pages], partial(_places_and_pages, block, places, pages), size)
    days = f"{run.folder}days.bin"
    yield FileTask([days], partial(_days, days, run.sequences), run.messages)


def channels(database: sqlite3.Connection, block: Block) -> Iterator[tuple[int, list[str]]]:
    """Yield each message's number in the run, with its channels."""
    span = block.sequences(database)
    further = _further_channels(database, *span)
    rows = database.execute(f"SELECT m.sequence, {_CHANNEL} {_PLACED}", span)
    for number, (sequence, channel) in enumerate(rows, block.first):
        yield number, [channel, *further.get(sequence, ())]


def authors(database: sqlite3.Connection, block: Block) -> list[tuple[str, str, int]]:
    """Return the name, page and number of messages of each author, once for each name that they used."""
    rows = database.execute(
        f"SELECT {tables.start_of('m.author')}, a.identity, count(*) FROM messages m"
        " CROSS JOIN site_placement p USING (sequence) CROSS JOIN site_authors a ON a.number = p.author"
        " WHERE m.sequence BETWEEN ? AND ? GROUP BY 1, 2",
        block.sequences(database),
    )
    return [(labels.author(name), paths.author(identity), count) for name, identity, count in rows]


def _further_channels(database: sqlite3.Connection, first: int, last: int) -> dict[int, list[str]]:
    """Return, by sequence, the channels that a message is in besides the one in which its conversation began."""
    rows = database.execute(_FURTHER_CHANNELS, (first, last))
    return {sequence: [name for _, name in group] for sequence, group in groupby(rows, key=itemgetter(0))}


def _places_and_pages(block: Block, places: list[str], pages: list[str], context: TaskContext) -> Iterator[SiteFile]:
    database = context.database
    span = block.sequences(database)
    further = _further_channels(database, *span)
    digest = "(SELECT sha256 FROM segments WHERE ordinal = m.segment)"
    rows = database.execute(
        f"SELECT {digest}, m.offset, m.length, m.sequence, {tables.TITLE}, {_CHANNEL} {_PLACED}", span
    )
    for path in places:
        some = rows.fetchmany(listing.PLACES_IN_FILE)
        titles = {title: labels.title(title) for title in {row[4] for row in some}}
        entries: list[Any] = [
            (segment, offset, length, titles[title], [*filter(None, [channel]), *further.get(sequence, ())])
            for segment, offset, length, sequence, title, channel in some
        ]
        yield SiteFile(path, encode_places(entries))
    rows = database.execute(f"SELECT m.conversation_id, m.sequence, p.page {_PLACED}", span)
    yield from (SiteFile(path, encode_pages(rows.fetchmany(listing.PAGES_IN_FILE))) for path in pages)


def _days(path: str, sequences: tuple[int, int], context: TaskContext) -> list[SiteFile]:
    query = "SELECT substr(occurred_at, 1, 10) FROM messages WHERE sequence BETWEEN ? AND ? ORDER BY sequence"
    return [SiteFile(path, encode_days(map(itemgetter(0), context.database.execute(query, sequences))))]
