"""Writes many rows with few SQL statements."""

import sqlite3
from collections.abc import Sequence
from functools import reduce
from operator import iadd

_ROWS_AT_ONCE = 25
"""Larger groups gain little, and leave more rows over, which are written one by one."""


def write_rows(database: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run a statement for the rows, in order. It has `{}` in the place of a VALUES clause.

    Running a statement, for which Python also gives up its interpreter lock, costs more than inserting a row does.
    """
    if not rows:
        return
    one = f"({', '.join('?' * len(rows[0]))})"
    in_groups = len(rows) - len(rows) % _ROWS_AT_ONCE
    if in_groups:
        groups = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, in_groups, _ROWS_AT_ONCE))
        values = ", ".join([one] * _ROWS_AT_ONCE)
        database.executemany(statement.format(f"VALUES {values}"), (reduce(iadd, group, []) for group in groups))
    database.executemany(statement.format(f"VALUES {one}"), rows[in_groups:])
