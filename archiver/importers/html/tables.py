"""Tells a table of data from one that only lays out a page, and puts the cells of the first kind on a grid."""

from dataclasses import dataclass, field

from archiver.importers.html.lines import Container, Line, Style, StyledText, Table

MAX_COLUMNS = 64
_MAX_SLOTS_PER_CELL = 8


@dataclass(slots=True)
class SourceCell:
    start: int
    """The cell holds the document's lines from `start` up to `end`."""
    end: int
    columns: int
    rows: int
    alignment: str


@dataclass(slots=True)
class SourceTable:
    containers: tuple[Container, ...]
    is_layout: bool
    has_header: bool = False
    rows: list[list[SourceCell]] = field(default_factory=list)


def merge_into_grid(table: SourceTable, lines: list[Line]) -> None:
    """Replaces a data table's lines with one. The lines of any other table stay as they are, in source order."""
    rows = [row for row in table.rows if row]
    cells = [cell for row in rows for cell in row]
    if not cells or not _holds_data(table, rows, lines):
        return
    grid: list[list[list[StyledText]]] = []
    # For each column, this holds the first row that no cell from above reaches into.
    free_from: dict[int, int] = {}
    for number, row in enumerate(rows):
        slots: list[list[StyledText]] = []
        for cell in row:
            while free_from.get(len(slots), 0) > number:
                slots.append([])
            if len(slots) + cell.columns > MAX_COLUMNS:
                return
            free_from.update((len(slots) + offset, number + cell.rows) for offset in range(cell.columns))
            slots.append(
                [span for line in lines[cell.start : cell.end] for span in (*line.spans, StyledText(Style(), " "))]
            )
            slots += [[]] * (cell.columns - 1)
        grid.append(slots)
        if len(free_from) * len(rows) > _MAX_SLOTS_PER_CELL * len(cells):
            return
    width = len(free_from)
    alignments = [cell.alignment for cell in rows[0] for _ in range(cell.columns)]
    merged = Table([row + [[]] * (width - len(row)) for row in grid], alignments + [""] * (width - len(alignments)))
    lines[cells[0].start : cells[-1].end] = [Line(table.containers, [], True, "table", table=merged)]


def _holds_data(table: SourceTable, rows: list[list[SourceCell]], lines: list[Line]) -> bool:
    if table.is_layout or not (table.has_header or sum(len(row) > 1 for row in rows) > 1):
        return False
    filled, done = 0, rows[0][0].start
    for cell in (cell for row in rows for cell in row):
        held = [line for line in lines[cell.start : cell.end] if line.kind != "text" or line.text.strip()]
        if any(line.kind != "text" or line.containers != table.containers for line in held):
            return False
        # Text between the cells has no place on a grid.
        if cell.start != done or (len(held) > 1 and not table.has_header):
            return False
        filled, done = filled + bool(held), cell.end
    return table.has_header or filled > len(rows)
