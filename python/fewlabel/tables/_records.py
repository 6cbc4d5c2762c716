"""The rows of a table that hold data, as opposed to its layout."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import MISSING, PADDING, Arrow, among, matching, read_numbers, some, stripped
from fewlabel.tables._table import Table

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_LOOKED_AT, _REPEATS = 200, 5  # rows at the top; and how often, on average, an answer recurs among them


@dataclass(frozen=True)
class Records:
    table: Table
    rows: Array  # their positions in the table
    notes: list[str]  # the decisions taken, for the summary

    @classmethod
    def of(cls, table: Table) -> "Records":
        """Without empty rows, repeated headers, headings or units at the top, and totals at the bottom."""
        rows, notes = np.arange(len(table.lines)), list(table.notes)
        if any(map(any, table.above)):
            notes.append(f"Rows above the header, not read: {len(table.above):,}.")
        if table.stored is None:
            empty = _rows_where(table, lambda cells, _: matching(cells, "(```)?"))
            headers = _rows_where(table, lambda cells, name: among(cells, [name.strip(PADDING)]))
            layout = np.flatnonzero(np.isin(table.lines, table.layout))
            rows = np.delete(rows, np.concatenate([empty, headers, layout]))
            heading = 0, _starts_with_heading, "units or headings"
            for end, holds, what in heading, heading, (-1, _ends_with_totals, "totals"):
                if len(rows) > 2 and holds(table, rows):
                    notes.append(f"Taken for {what}, not data: {table.unit} {table.lines[rows[end]]}.")
                    rows = np.delete(rows, end)
        if not len(rows):
            raise ValueError(f"{table.path} has a header, but no rows.")
        if len(short := table.lines[rows][np.isin(table.lines[rows], table.short)]):
            notes.append(f"Too few fields, so kept as unlabelled: line {some(short)}.")
        return cls(table, rows, notes)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lines(self) -> Array:
        return self.table.lines[self.rows]

    @cached_property
    def short(self) -> Array:
        return np.isin(self.lines, self.table.short)

    @cached_property
    def hidden(self) -> Array:
        return np.isin(self.lines, self.table.hidden)

    def column(self, name: str) -> Arrow:
        """In the type that the file gave it."""
        column = self.table.columns[self.table.names.index(name)]
        return column if len(column) == len(self.rows) else column.take(self.rows)

    def cells(self, name: str) -> Arrow:
        """As stripped text."""
        return stripped(self.column(name))

    def place(self, record: int | np.integer) -> str:
        """For a message."""
        return f"{self.table.unit} {self.lines[record]}"

    def spread(self, values: Arrow) -> Arrow:
        """A value for each record as one for each row of the table, null where that is no record."""
        positions = np.full(len(self.table.lines), -1)
        positions[self.rows] = np.arange(len(self.rows))
        return values.take(pa.array(positions, mask=positions < 0))


def _rows_where(table: Table, holds: Callable[[Arrow, str], Array]) -> Array:
    """The rows in which a test of the cell and its column's heading holds for every column."""
    rows = np.arange(len(table.lines))
    for name, column in zip(table.header, table.columns, strict=True):
        if len(rows):
            rows = rows[holds(stripped(column.take(rows)), name)]
    return rows


def _starts_with_heading(table: Table, rows: Array) -> bool:
    """Whether the first row has no number, but words above numbers or, as in a survey, above answers."""
    votes = Counter[str]()
    for column in table.columns:
        cells = stripped(column.take(rows[:_LOOKED_AT]))
        numbers, present = np.isfinite(read_numbers(cells)), ~among(cells, MISSING)
        if numbers[0]:
            return False
        if not present[0]:
            continue
        below = slice(2, None)  # the second row may be a heading too
        values = cells[below].filter(present[below])
        if numbers.any() and np.array_equal(numbers[below], present[below]):
            votes["above numbers"] += 1
        elif among(stripped(column.take(rows[below])), [cells[0].as_py()]).any():
            votes["usual"] += 1
        else:
            votes["above answers" if 0 < _REPEATS * len(values.unique()) <= len(values) else "unknown"] += 1
    odd = votes["above numbers"] + votes["above answers"]
    return 2 * votes["above numbers"] > votes.total() or (odd > 1 and not votes["usual"])


def _ends_with_totals(table: Table, rows: Array) -> bool:
    """Whether the last row's only word is one like "Total", which its column has nowhere else."""
    last = pa.concat_arrays([stripped(column.take(rows[-1:])) for column in table.columns])
    words = np.flatnonzero(np.isnan(read_numbers(last, ".")) & ~among(last, ["", "-"]))
    if len(words) != 1 or not _TOTAL.fullmatch(word := last[words[0]].as_py()):
        return False
    return bool(among(stripped(table.columns[words[0]]), [word]).sum() == 1)
