"""The import settings that a corpus remembers, so that no later run publishes more than its operator has chosen."""

from collections.abc import Mapping

from archiver.corpus import schema
from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.format.canonical import encode
from archiver.format.events import MAIL_ID

REMEMBERED = ("attachments", "message_ids")
"""These fields of `Choices` are remembered. Those that open private text must be given in each run."""

Settings = Mapping[str, bool]

_ANY_MESSAGE_WITH = "SELECT 1 FROM messages CROSS JOIN changes USING (sequence) WHERE instr(event, ?) LIMIT 1"


def settings_of(view: View | None) -> Settings:
    """Return the settings of a corpus, or of a new one for None."""
    if view is None:
        return dict.fromkeys(REMEMBERED, True)
    stored = {name: bool(value) for name, value in view.rows_of_version_2("SELECT name, value FROM import_settings")}
    return stored or _inferred(view)


def _inferred(view: View) -> Settings:
    """An earlier release made this corpus, or it was restored from an archive. It goes on as its messages show."""
    if schema.version(view.connection) == 1:
        return dict.fromkeys(REMEMBERED, False)
    if not view.connection.execute(_ANY_MESSAGE_WITH, (b'"source":"',)).fetchone():  # Nothing was ever imported.
        return settings_of(None)
    return {
        "attachments": bool(view.connection.execute("SELECT 1 FROM attachments").fetchone()),
        "message_ids": bool(view.connection.execute(_ANY_MESSAGE_WITH, (encode(MAIL_ID) + b":",)).fetchone()),
    }


def remember(write: Write, settings: Settings, changed: Settings) -> None:
    """Store the settings of a run. Unless the operator `changed` one, another run's newer value stays."""
    schema.upgrade(write.connection)
    write.connection.executemany("INSERT OR IGNORE INTO import_settings VALUES (?, ?)", settings.items())
    update = "UPDATE import_settings SET value = ?2 WHERE name = ?1 AND value != ?2"
    write.connection.executemany(update, changed.items())
