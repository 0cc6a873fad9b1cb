"""The part of a corpus that is not in its archive. With the archive's events, it is enough to continue the corpus."""

from typing import Any

import msgspec
from msgspec.structs import replace

from archiver.corpus import schema
from archiver.corpus.view import View
from archiver.corpus.write import Write

Rows = list[tuple[Any, ...]]

_CURSORS = "source_cursors"


class PrivateState(msgspec.Struct, frozen=True, kw_only=True):
    tables: dict[str, Rows]
    """The rows of each of `schema.PRIVATE_TABLES` that has any."""
    sequence_floor: int
    """A takedown may have removed the last events, and their sequences must not be given out again."""
    used_lineages: list[str]
    reasons: dict[bytes, str]
    """The reason for each line of the removals."""

    @property
    def secret(self) -> bytes | None:
        return next((secret for _, secret in self.tables.get("corpus_secret", ())), None)

    @property
    def cursors(self) -> dict[str, bytes]:
        return dict(self.tables.get(_CURSORS, ()))

    def without_cursors(self) -> "PrivateState":
        """A cursor is true only of the events that it was stored with. Without one, its source is read again."""
        return replace(self, tables={name: rows for name, rows in self.tables.items() if name != _CURSORS})

    def lacks_bars_of(self, other: "PrivateState") -> bool:
        """Whether `other` keeps out anything that this state lets in, although it has not lifted that bar."""
        lifted, own = self.undone_since(other, "lifted_bars"), self._bars()
        return any(bar not in own and sender not in lifted for bar, sender in other._bars().items())

    def undone_since(self, other: "PrivateState", table: str) -> set[str]:
        """Return the author keys in those rows of `lifted_bars` or `separations` that `other` does not know of."""
        return {key for key, _ in set(self.tables.get(table, ())).difference(other.tables.get(table, ()))}

    def _bars(self) -> dict[str | bytes, str | None]:
        """Map each barred author key, and the digests of each text and file, to the key whose lifting frees it."""
        rows = self.tables.get
        people: dict[str, str] = dict(rows("same_authors", ()))
        barred = {people.get(key, key) for (key,) in rows("barred_senders", ())}
        barred |= {key for key, person in people.items() if person in barred}
        bars: dict[Any, str | None] = {key: key for key in barred}
        bars |= {digest: sender for digest, *_, sender in rows("blanked_texts", ())}
        return bars | {row[-1]: None for name in ("removed_passages", "removed_files") for row in rows(name, ())}


def private_state_of(view: View) -> PrivateState:
    tables = {name: view.rows_of_version_2(f"SELECT * FROM {name}") for name in schema.PRIVATE_TABLES}
    execute = view.connection.execute
    return PrivateState(
        tables={name: rows for name, rows in tables.items() if rows},
        sequence_floor=view.sequence_floor,
        used_lineages=[lineage for (lineage,) in execute("SELECT history_lineage FROM used_lineages ORDER BY 1")],
        reasons=dict(execute("SELECT line, reason FROM removals WHERE reason IS NOT NULL")),
    )


def merged(later: PrivateState, other: PrivateState) -> PrivateState:
    """Return a state that keeps out whatever either does, and `later` has not undone.

    Where the two disagree, `later` decides.
    """
    reasons = other.reasons | later.reasons
    if later.secret not in (None, other.secret):  # Digests mean nothing under another secret.
        return replace(later, reasons=reasons)
    tables = dict(other.without_cursors().tables)
    lifted, separated = later.undone_since(other, "lifted_bars"), later.undone_since(other, "separations")
    for name, undone in ("barred_senders", lifted), ("blanked_texts", lifted), ("same_authors", separated):
        tables[name] = [row for row in tables.get(name, ()) if row[-1] not in undone]  # That column is an author key.
    numbers = {digests: number for number, digests in later.tables.get("removed_passages", ())}
    last = max(numbers.values(), default=0)
    passages = tables.get("removed_passages", [])
    renumbered = {number: numbers.get(digests, last + number) for number, digests in passages}
    tables["removed_passages"] = [(renumbered[number], digests) for number, digests in passages]
    tables["passage_clues"] = [(clue, renumbered[number]) for clue, number in tables.get("passage_clues", ())]
    for name, rows in later.tables.items():
        tables[name] = list(dict.fromkeys([*rows, *tables.get(name, ())]))
    return replace(later, tables=tables, reasons=reasons)


def add_private_tables(write: Write, state: PrivateState) -> None:
    """Fill the private tables of a corpus that is being built. Of two rows with one key, the first stays."""
    for name in schema.PRIVATE_TABLES:
        if rows := state.tables.get(name):
            places = ", ".join("?" * len(rows[0]))
            write.connection.executemany(f"INSERT OR IGNORE INTO {name} VALUES ({places})", rows)


def continue_numbering(write: Write, state: PrivateState) -> None:
    """Keep a corpus that is being built from using an earlier sequence or lineage again."""
    write.sequence_floor = max(write.sequence_floor, state.sequence_floor)
    write.connection.executemany("INSERT OR IGNORE INTO used_lineages VALUES (?)", zip(state.used_lineages))
