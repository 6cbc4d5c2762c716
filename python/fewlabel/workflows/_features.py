"""A file's records as the frame that a model reads, and what there is to tell about the reading."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.columns import (
    AMBIGUOUS,
    MISSING,
    MIXED,
    SET_ASIDE,
    Arrow,
    Frame,
    Source,
    among,
    evident_mark,
    matching,
    read_numbers,
    shown_mark,
    stripped,
    without_loss,
)
from fewlabel.tables import Records, is_nameless, result_columns


@dataclass(frozen=True)
class FeatureColumns:
    records: Records
    frame: Frame
    set_aside: dict[str, str]  # a phrase for each column that is not in the frame

    @classmethod
    def to_learn(
        cls, records: Records, skipped: Collection[str], decimal_mark: str | None
    ) -> "FeatureColumns":
        """Every column but the `skipped`, earlier results, and those that have no name."""
        table, names, set_aside = records.table, [], {}
        results = result_columns(table.names)
        for name, heading in zip(table.names, table.header, strict=True):
            if name in skipped:
                continue
            if name in results:
                set_aside[name] = f"{SET_ASIDE}: an earlier result"
            elif not is_nameless(heading):
                names.append(name)
            elif not among(records.cells(name), [""]).all():
                set_aside[name] = f"{SET_ASIDE}: no name"
        if not names:
            raise ValueError(f"{table.path} has no column left to learn from.")
        return cls(records, frame_of(records, dict(zip(names, names, strict=True)), decimal_mark), set_aside)

    def notes(self) -> list[str]:
        """Once a model has read the frame: the cells that it could not."""
        notes = []
        for cells in self.frame.visited:
            if len(bad := cells.unreadable[~self.records.short[cells.unreadable]]):
                example = f"{cells.text[bad[0]].as_py()[:40]!r} in {self.records.place(bad[0])}"
                if len(bad) > 1 and len(bad) == np.count_nonzero(~among(cells.text, MISSING)):
                    raise ValueError(
                        f"Column {cells.name!r} has {example}, but the model takes {cells.expected} from it."
                    )
                more = f", and {len(bad) - 1:,} more" if len(bad) > 1 else ""
                notes.append(f"Unreadable, so taken as missing in column {cells.name!r}: {example}{more}.")
        return notes

    @property
    def decimal_mark(self) -> str:
        """Of the table as a whole."""
        shown = {cells.once(shown_mark) for cells in self.frame.visited if cells.mark} - {""}
        return self.frame.source.mark or (
            shown.pop() if len(shown) == 1 and self.records.table.dialect else "."
        )

    def typed(self, name: str, whole: bool) -> Arrow:
        """A column of a text file with its bare numbers as numbers; if `whole`, only where all cells are.

        One that was not learned from, such as the labels, stays text if two of its values would become one.
        """
        column = self.records.table.columns[self.records.table.names.index(name)]
        mark = self.frame[self.frame.names.index(name)].mark if name in self.frame.names else None
        if mark is None:
            values = self.records.cells(name).unique()
            values = values.filter(~among(values, MISSING))
            mark = evident_mark(values) or ("" if matching(values, AMBIGUOUS).any() else ".")
            numbers = without_loss(values, mark or ".")
            if not (mark and len(np.unique(numbers[np.isfinite(numbers)])) == len(values) > 0):
                return column
        numbers = without_loss(column, mark)
        read = pa.array(numbers, mask=np.isnan(numbers))
        if np.array_equal(np.isnan(numbers), among(column, [""])):
            return read.cast(pa.int64()) if matching(column, r"[-+]?\d{0,15}").all() else read
        return column if whole else pa.StructArray.from_arrays([column, read], fields=list(MIXED))


def frame_of(records: Records, names: dict[str, str], decimal_mark: str | None) -> Frame:
    """`names` maps each name in the frame to that in the file."""
    table = records.table
    columns = {name: records.column(own) for name, own in names.items()}
    if records.short.any():
        columns = _without_shifted_numbers(columns, records)
    # Points between thousands come from the same places as semicolons between fields.
    doubtful = ".," if table.dialect and table.dialect.delimiter == ";" else ","
    source = Source(
        False, decimal_mark, doubtful_marks=doubtful, place=lambda row: f"{table.path}, {records.place(row)}"
    )
    return Frame.of_columns(columns, len(records), source)


def _without_shifted_numbers(columns: dict[str, Arrow], records: Records) -> dict[str, Arrow]:
    """A short row with a word among numbers has its cells in the wrong columns."""
    shifted, numeric = np.zeros(len(records), bool), []
    for name, column in columns.items():
        cells = stripped(column)
        present = ~among(cells, MISSING)
        if np.isfinite(read_numbers(cells.filter(present)[:1000])).sum() > min(present.sum(), 1000) / 2:
            numeric.append(name)
            shifted[records.short & present] |= np.isnan(read_numbers(cells.filter(records.short & present)))
    return columns | {name: pc.if_else(shifted, None, columns[name]) for name in numeric}
