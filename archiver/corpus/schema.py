"""The tables of a corpus file, and the triggers that guard them against any program that opens it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

APPLICATION_ID = int.from_bytes(b"ARCV")
VERSION = 2
DERIVED = "derived_"
"""Tables with this prefix belong to other modules, which rebuild them from the events when they are absent."""

_TABLES = """
CREATE TABLE corpus_identity (          -- the identity witness: whose history this file holds
    singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
    corpus_id TEXT NOT NULL,
    history_lineage TEXT NOT NULL,
    sequence_floor INTEGER NOT NULL,    -- new events come above it: a fork's boundary, or the end before a takedown
    backed_up_at TEXT                   -- set in a backup, which takes no writes
);
CREATE TABLE used_lineages (history_lineage TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE changes (
    sequence INTEGER PRIMARY KEY CHECK (sequence BETWEEN 1 AND 9007199254740991),
    record_count INTEGER NOT NULL,      -- the number of events up to this one
    running_hash BLOB NOT NULL,         -- the hash of all events and provenance up to this one
    crc BLOB NOT NULL,                  -- the last four bytes of the event's frame
    provenance BLOB,                    -- canonical, for a selectively imported message
    event BLOB NOT NULL                 -- canonical JSON
);
CREATE TABLE conversations (
    sequence INTEGER PRIMARY KEY,       -- the sequence of its first message
    conversation_id TEXT NOT NULL UNIQUE,
    title TEXT,
    channel TEXT
);
CREATE TABLE messages (
    sequence INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL UNIQUE,
    conversation INTEGER NOT NULL,      -- conversations.sequence
    author TEXT NOT NULL
);
CREATE INDEX messages_by_conversation ON messages (conversation);
CREATE TABLE relationships (
    sequence INTEGER PRIMARY KEY,
    relationship_id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    source INTEGER NOT NULL,            -- messages.sequence
    target INTEGER NOT NULL,
    retracted INTEGER                   -- the sequence of its retraction
);
CREATE INDEX relationships_by_source ON relationships (source);
CREATE INDEX relationships_by_target ON relationships (target);
CREATE TABLE operations (               -- idempotency records
    token_sha256 BLOB PRIMARY KEY,      -- covers the writer's name and the operation token, so neither is kept
    request_sha256 BLOB,                -- NULL once a takedown has touched the result: it would let anyone test guesses
    sequence INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE tokens (
    token_sha256 BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    revoked_at TEXT,
    read_only INTEGER NOT NULL
);
CREATE TABLE fork_preparation (         -- the marker: the identity and ancestry that a fork is about to take
    singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
    corpus_id TEXT NOT NULL,
    history_lineage TEXT NOT NULL,
    ancestry TEXT NOT NULL
);
CREATE TABLE fork_ancestry (
    singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
    corpus_id TEXT NOT NULL,
    history_lineage TEXT NOT NULL,      -- the fork's first lineage
    ancestry TEXT NOT NULL              -- canonical JSON
);
CREATE TABLE removals (
    number INTEGER PRIMARY KEY,
    line BLOB NOT NULL,                 -- canonical JSON
    reason TEXT                         -- private; NULL if the line came from an archive or an export
);
CREATE TABLE removed_messages (message_id TEXT PRIMARY KEY) WITHOUT ROWID;      -- removed or blanked
CREATE TABLE unscrubbed (history_lineage TEXT NOT NULL);    -- its takedown may have left old bytes in the file
"""

PRIVATE_TABLES = {
    "corpus_secret": """(
        singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
        secret BLOB NOT NULL            -- random; the key of the author keys and of the digests below
    )""",
    "blanked_texts": """(               -- see screening/texts.py
        digest BLOB NOT NULL,
        length INTEGER NOT NULL,
        hint BLOB NOT NULL,
        layout BLOB,
        sender TEXT                     -- the author key of the erased person whose name or address this is
    )""",
    "removed_passages": """(            -- see screening/passages.py
        number INTEGER PRIMARY KEY,
        digests BLOB NOT NULL           -- MessagePack
    )""",
    "passage_clues": """(
        digest INTEGER NOT NULL,
        passage INTEGER NOT NULL,       -- removed_passages.number
        PRIMARY KEY (digest, passage)
    ) WITHOUT ROWID""",
    "lasting_ids": """(                 -- see takedown/fresh_ids.py
        message_id TEXT PRIMARY KEY
    ) WITHOUT ROWID""",
    "removed_files": """(               -- see screening/files.py
        digest BLOB PRIMARY KEY
    ) WITHOUT ROWID""",
    "barred_senders": """(              -- later imports leave their messages out
        author_key TEXT PRIMARY KEY
    ) WITHOUT ROWID""",
    "lifted_bars": """(                 -- these tell a bar that was lifted from one that an old copy never had
        author_key TEXT NOT NULL,
        occasion BLOB NOT NULL,         -- random, since a bar may be lifted more than once
        PRIMARY KEY (author_key, occasion)
    ) WITHOUT ROWID""",
    "same_authors": """(                -- the operator declared that these senders are one person
        author_key TEXT PRIMARY KEY,    -- the key of one address or user id
        person TEXT NOT NULL            -- the key that its messages get instead
    ) WITHOUT ROWID""",
    "separations": """(                 -- these tell a merge that was undone from one that an old copy never had
        author_key TEXT NOT NULL,
        occasion BLOB NOT NULL,         -- random
        PRIMARY KEY (author_key, occasion)
    ) WITHOUT ROWID""",
    "address_accounts": """(            -- an erasure of the address covers these senders too
        address_key TEXT NOT NULL,      -- the author key of the address
        author_key TEXT NOT NULL,       -- that of a chat user who has it, or of the address with a +tag
        PRIMARY KEY (address_key, author_key)
    ) WITHOUT ROWID""",
    "import_settings": """(             -- see importers/settings.py
        name TEXT PRIMARY KEY,
        value INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "source_cursors": """(              -- how far each source has been imported
        source TEXT PRIMARY KEY,
        cursor BLOB NOT NULL
    ) WITHOUT ROWID""",
}
"""The state that no archive holds, and that backups and forks carry along. Schema version 2 adds these tables."""

_ATTACHMENTS = "CREATE TABLE attachments (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL)"
"""In a temporary corpus, `data` may be only the number of bytes: see borrowed_files.py."""

_LAST = "(SELECT coalesce(max(sequence), 0) FROM changes)"
_PERMANENT = ("corpus_identity", "used_lineages", "changes", "fork_ancestry", "removals", "removed_messages")

_TRIGGERS = {
    **{
        f"{table}_no_{verb.lower()}": f"BEFORE {verb} ON {table} BEGIN SELECT RAISE(ABORT, '{table} is immutable'); END"
        for table in _PERMANENT
        for verb in ("UPDATE", "DELETE")
    },
    # INSERT OR REPLACE fires no delete trigger.
    **{
        f"{table}_no_replace": f"""BEFORE INSERT ON {table} WHEN EXISTS (SELECT 1 FROM {table})
        BEGIN SELECT RAISE(ABORT, '{table} is immutable'); END"""
        for table in ("corpus_identity", "fork_ancestry", "fork_preparation")
    },
    "removals_no_replace": """BEFORE INSERT ON removals WHEN EXISTS (SELECT 1 FROM removals WHERE number = NEW.number)
        BEGIN SELECT RAISE(ABORT, 'removals is immutable'); END""",
    "changes_append_only": f"""BEFORE INSERT ON changes BEGIN
        SELECT RAISE(ABORT, 'fork_preparation_incomplete') FROM fork_preparation;
        SELECT RAISE(ABORT, 'a backup takes no writes') FROM corpus_identity WHERE backed_up_at IS NOT NULL;
        SELECT RAISE(ABORT, 'changes is append-only')
            WHERE NEW.sequence <= max({_LAST}, coalesce((SELECT sequence_floor FROM corpus_identity), 0));
    END""",
    "fork_preparation_checked": f"""BEFORE INSERT ON fork_preparation
        WHEN {_LAST} > json_extract(NEW.ancestry, '$.through_sequence')
        BEGIN SELECT RAISE(ABORT, 'the fork boundary is behind the last event'); END""",
    "fork_preparation_no_update": """BEFORE UPDATE ON fork_preparation
        BEGIN SELECT RAISE(ABORT, 'fork_preparation_incomplete'); END""",
    "fork_preparation_no_delete": """BEFORE DELETE ON fork_preparation
        WHEN NOT EXISTS (SELECT 1 FROM fork_ancestry NATURAL JOIN fork_preparation)
        BEGIN SELECT RAISE(ABORT, 'fork_preparation_incomplete'); END""",
    "fork_ancestry_checked": """BEFORE INSERT ON fork_ancestry
        WHEN NEW.corpus_id IS NOT (SELECT corpus_id FROM corpus_identity)
            OR NEW.history_lineage IS NOT (SELECT history_lineage FROM corpus_identity)
            OR NEW.corpus_id = json_extract(NEW.ancestry, '$.source_corpus_id')
        BEGIN SELECT RAISE(ABORT, 'the fork ancestry disagrees with the witness'); END""",
    "fork_ancestry_completes": """AFTER INSERT ON fork_ancestry BEGIN
        DELETE FROM fork_preparation
            WHERE (corpus_id, history_lineage, ancestry) = (NEW.corpus_id, NEW.history_lineage, NEW.ancestry);
    END""",
}


def create_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1; {_TABLES}")
    upgrade(connection)


def version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection) -> None:
    """Bring the file to the present version. Inside a transaction, this commits or rolls back with the rest."""
    if version(connection) < 2:
        for name, definition in PRIVATE_TABLES.items():
            connection.execute(f"CREATE TABLE {name} {definition}")
        connection.execute(_ATTACHMENTS)
        connection.execute("PRAGMA user_version = 2")


def create_triggers(connection: sqlite3.Connection) -> None:
    for name, definition in _TRIGGERS.items():
        connection.execute(f"CREATE TRIGGER {name} {definition}")


@contextmanager
def unguarded(connection: sqlite3.Connection) -> Iterator[None]:
    """Drop the triggers during a change of lineage. This is inside its transaction, so nobody else notices."""
    for name in _TRIGGERS:
        connection.execute(f"DROP TRIGGER IF EXISTS {name}")
    yield
    create_triggers(connection)


def drop_derived(connection: sqlite3.Connection) -> None:
    """Drop the derived tables. Virtual tables go first, because dropping one also drops its shadow tables."""
    found = connection.execute(
        "SELECT type, name FROM sqlite_master WHERE name GLOB ? ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'",
        (f"{DERIVED}*",),
    )
    for kind, name in found.fetchall():
        quoted = name.replace('"', '""')
        connection.execute(f'DROP {kind} IF EXISTS "{quoted}"')
