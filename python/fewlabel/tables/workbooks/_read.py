"""Finding the table in a workbook."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.columns import fold_name, some
from fewlabel.tables._names import TOP_ROWS, count_expected, find_header, numbered
from fewlabel.tables._results import result_columns
from fewlabel.tables._table import Reading, Table, undamaged
from fewlabel.tables.workbooks import _markup
from fewlabel.tables.workbooks._cells import Book, Grid, as_column, cell_text
from fewlabel.tables.workbooks._package import BAD_XML, Area, Package


@dataclass(frozen=True)
class Sheet:
    """Where a table was read from."""

    book: Book
    content: bytes  # the whole file, as it was then
    title: str
    area: Area  # of the header, if there is one, and the rows
    has_header: bool
    excel_table: str | None  # the part that defines it
    stale_filter: bool  # rows are filtered by earlier results
    outside: list[str]  # the values beside and below the area


def read_workbook(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    with undamaged(path, *BAD_XML):
        book = Book(path)
        title, grid, notes = _choose_sheet(book, expected, reading)
        content, cells, merged = path.read_bytes(), grid.columns, list(map(Area._make, grid.merged))
        hidden, tables = list[int](), {}
        filtered: dict[str | None, list[int]] = {}
        if part := book.parts.get(title):
            package = Package(content)
            frame, rows, prefix = package.sheet(part)
            _markup.apply_formats(package, rows, prefix, cells)
            hidden = _markup.hidden_rows(rows, prefix)
            merged = [Area.of(each.attrib["ref"]) for each in frame.iterfind("mergeCells/*")]
            tables = _markup.excel_tables(package, part)
            filtered = {None: _markup.filtered_columns(frame)}
            filtered |= {name: _markup.filtered_columns(package.tree(name)) for name in tables}
            if blanks := _markup.uncalculated(rows, prefix):
                notes.append(f"Formulas without a value, so blank until Excel saves them: {some(blanks)}.")
        elif content.startswith(b"PK") and "content.xml" in (package := Package(content)).names:
            merged, hidden = _markup.ods_layout(package, title, len(cells[0]))

    area, has_header, excel_table = _locate(cells, tables, expected, reading.has_header)
    first, inside = area.top + has_header, cells[area.left : area.right]
    outside = [
        cell_text(value)
        for place, column in enumerate(cells)
        for value in column[area.bottom if area.left <= place < area.right else area.top :]
        if value is not None
    ]
    if outside:
        notes.append(f"Cells outside the Excel table or in its total row, not read: {len(outside):,}.")
    header = [cell_text(column[area.top]) for column in inside] if has_header else numbered(len(inside))
    layout = _fill_merged(cells, merged, area, first)
    results = result_columns(header)
    places = {area.left + place for place, name in enumerate(header) if name in results}
    if stale := not places.isdisjoint(filtered.get(excel_table, [])):
        hidden = []
        notes.append("The filter on earlier results was cleared.")
    columns, above = [as_column(column[first : area.bottom]) for column in inside], _rows(cells, 0, area.top)
    lines = np.arange(first, area.bottom) + 1
    sheet = Sheet(book, content, title, area, has_header, excel_table, stale, outside)
    return Table(path, header, columns, lines, above, notes, sheet=sheet, hidden=hidden, layout=layout)


def _choose_sheet(book: Book, expected: Sequence[str], reading: Reading) -> tuple[str, Grid, list[str]]:
    alone = book.titles is not None and len(book.titles) == 1
    grids = book.grids(book.titles, None if alone else TOP_ROWS)
    tops = {title: top for title, grid in grids.items() if any(map(any, top := _top_rows(grid.columns)))}

    def merit(title: str) -> tuple[int, ...]:
        """A sheet that only describes the columns has their names further down than its first full row."""
        top, grid = tops[title], grids[title]
        start, _ = find_header(top, expected, True)
        if found := count_expected(top[start], expected):
            return found, start == find_header(top, [], True)[0], grid.visible
        return 0, grid.visible, grid.size

    def is_wanted(title: str) -> bool:
        return reading.sheet is None or fold_name(title) == fold_name(reading.sheet)

    titles, oversized = [*filter(is_wanted, tops)], [*filter(is_wanted, book.oversized)]
    if oversized and not any(merit(title)[0] for title in titles):
        raise book.too_large(oversized[0])
    if not tops:
        raise ValueError(f"{book.path} is empty.")
    if not titles:
        known = some([*map(repr, tops)])
        raise ValueError(f"{book.path} has no sheet {reading.sheet!r} with data, only {known}.")
    title = max(titles, key=merit)
    notes = [f"Read sheet {title!r}; --sheet names another."] if len(titles + oversized) > 1 else []
    return title, (grids if alone else book.grids([title]))[title], notes


def _rows(cells: list[list[Any]], start: int, end: int) -> list[list[str]]:
    rows = [list(map(cell_text, row)) for row in zip(*(column[start:end] for column in cells), strict=True)]
    return [row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)] for row in rows]


def _top_rows(cells: list[list[Any]]) -> list[list[str]]:
    blank = next((row for row, line in enumerate(zip(*cells, strict=True)) if set(line) != {None}), 0)
    return _rows(cells, 0, blank + TOP_ROWS)


def _locate(
    cells: list[list[Any]], tables: dict[str, tuple[Area, int]], expected: Sequence[str], has_header: bool
) -> tuple[Area, bool, str | None]:
    """The table's area, whether that starts with a header, and the Excel table that it is, if any."""
    top, height = _top_rows(cells), len(cells[0])
    start, has_header = find_header(top, expected, has_header)
    wanted, best = count_expected(top[start], expected), None
    for name, (area, totals) in tables.items() if has_header else []:
        heading = _rows(cells[area.left : area.right], area.top, area.top + 1)
        found = count_expected(heading[0], expected) if heading else -1
        if found >= wanted and (found or area.top == start):
            best, wanted = (area._replace(bottom=min(area.bottom - totals, height)), True, name), found + 1
    if best:
        return best
    # A formula that gives empty text counts as a cell for calamine.
    bottom = next(row for row in range(height, 0, -1) if any(each[row - 1] is not None for each in cells))
    width = next(n for n in range(len(cells), 0, -1) if any(v is not None for v in cells[n - 1][start:]))
    return Area(start, 0, bottom, width), has_header, None


def _fill_merged(cells: list[list[Any]], merged: list[Area], area: Area, first: int) -> list[int]:
    """Spread each merged cell over its range. Gives the rows that are the header's, or hold just a banner."""
    layout = list[int]()
    for top, left, bottom, right in merged:
        if not (area.left <= left < min(area.right, len(cells)) and top < area.bottom):
            continue
        value, bottom = cells[left][top], min(bottom, area.bottom)
        banner = right - left > 1 and sum(one[top] is not None for one in cells[area.left : area.right]) == 1
        if value is not None and top >= area.top and (top < first or banner):
            layout += range(top + 1, bottom + 1)
        elif top >= first:
            for column in cells[left:right]:
                column[top:bottom] = [value] * (bottom - top)
    return layout
