"""A table's columns as a data frame in which each is either numbers or text."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._typing import Array
from fewlabel.columns._arrow import (
    MISSING,
    MIXED,
    TEXT,
    Column,
    among,
    composed,
    is_number,
    is_opaque,
    matching,
    some,
    stripped,
    to_numpy,
)
from fewlabel.tables._names import closest, columns_like, find_column, is_nameless
from fewlabel.tables._numbers import AMBIGUOUS, CODE, evident_mark, read_numbers, without_loss
from fewlabel.tables._records import Records
from fewlabel.tables._results import result_columns

NUMBER, WORDS = "number", "text"  # the kinds of column
SET_ASIDE = "set aside"  # how the reading of an unused column starts, here and in `columns_`
NO_NUMBER = [*MISSING, "-", "--", "\u2013", "\u2014", ".", "na", "NAN", "None", "none"]
# A column is numbers despite this share of other cells, or if it has many values and only a few words.
_MOST_STRAYS, _MANY_VALUES, _FEW_WORDS = 0.05, 20, 5


@dataclass(frozen=True)
class TypedColumns:
    frame: pd.DataFrame  # floats and text, with missing values
    kinds: dict[str, str]
    marks: dict[str, str]  # the decimal mark of each column of numbers that the file held as text
    decimal_mark: str  # of the table as a whole
    set_aside: dict[str, str]  # a phrase for each column that is not in the frame
    notes: list[str]  # the decisions taken, for the summary


def read_features(records: Records, skipped: Collection[str], decimal_mark: str | None) -> TypedColumns:
    """Every column but the `skipped`, earlier results, and those that have no name or no plain values."""
    table = records.table
    results = result_columns(table.names)
    wanted, set_aside = {}, {}
    for name, heading, column in zip(table.names, table.header, table.columns, strict=True):
        if name in skipped:
            continue
        if name in results:
            set_aside[name] = f"{SET_ASIDE}: an earlier result"
        elif is_opaque(column):
            set_aside[name] = f"{SET_ASIDE}: lists or bytes"
        elif not is_nameless(heading):
            wanted[name] = name
        elif not among(records.cells(name), [""]).all():
            set_aside[name] = f"{SET_ASIDE}: no name"
    if not wanted:
        raise ValueError(f"{table.path} has no column left to learn from.")
    return _read(records, wanted, {}, decimal_mark, set_aside)


def read_features_as(records: Records, kinds: dict[str, str], decimal_mark: str | None) -> TypedColumns:
    """The columns that a model was fitted on, each of the kind that it had then."""
    names = records.table.names
    if lacking := [name for name in kinds if not columns_like(name, names)]:
        spare = closest(lacking[0], [name for name in names if name not in kinds])
        raise ValueError(
            f"{records.table.path} lacks columns that the model needs: {some([*map(repr, lacking)])}."
            + (f" Did you mean {spare!r}? Then rename it {lacking[0]!r}." if spare else "")
        )
    return _read(records, {name: find_column(name, names) for name in kinds}, kinds, decimal_mark, {})


def _read(
    records: Records,
    wanted: dict[str, str],
    kinds: dict[str, str],
    decimal_mark: str | None,
    set_aside: dict[str, str],
) -> TypedColumns:
    """`wanted` maps each name in the frame to the name in the file."""
    values, marks, strays = {}, {}, {}
    for name, source in wanted.items():
        column = records.column(source)
        if kinds.get(name) != WORDS and (found := as_numbers(column, kinds.get(name), decimal_mark)):
            values[name], marks[name], strays[name] = found
        else:
            values[name] = as_words(stripped(column))

    evident = set(marks.values()) - {None}
    usual = evident.pop() if len(evident) == 1 else None
    for name in [name for name, mark in marks.items() if mark is None]:
        _settle_ambiguous(records, wanted[name], values[name], usual)

    notes, shifted = [], np.zeros(len(records), bool)
    for name, stray in strays.items():
        shifted |= stray & records.short
        if len(bad := np.flatnonzero(stray & ~records.short)):
            cell = records.cells(wanted[name])[bad[0]].as_py()
            example = f"{cell[:40]!r} in {records.place(bad[0])}"
            if len(bad) > 1 and np.isnan(values[name]).all():
                raise ValueError(f"The model takes numbers from column {name!r}, which has {example}.")
            more = f", and {len(bad) - 1:,} more" if len(bad) > 1 else ""
            notes.append(f"Not a number, so read as missing in column {name!r}: {example}{more}.")
    for name in strays:  # a short row with a word among numbers has its cells in the wrong columns
        values[name][shifted] = np.nan

    from_text = marks if records.table.dialect else {}
    return TypedColumns(
        frame=pd.DataFrame(values, copy=False),
        kinds={name: NUMBER if name in marks else WORDS for name in wanted},
        marks={wanted[name]: mark or usual or "." for name, mark in from_text.items()},
        decimal_mark=usual or ".",
        set_aside=set_aside,
        notes=notes,
    )


def number_columns(records: Records, features: TypedColumns) -> dict[str, str]:
    """The decimal mark of each column of delimited text that a format with types should hold as numbers.

    Those that were not learned from, such as labels, count only if no two of their values would become one.
    """
    marks = dict(features.marks)
    for name in records.table.names if records.table.dialect else []:
        if name not in marks and name not in features.kinds:
            cells = records.cells(name).unique()
            cells = cells.filter(~among(cells, NO_NUMBER))
            mark = evident_mark(cells)
            numbers = without_loss(cells, mark or ".")
            settled = mark or not matching(cells, AMBIGUOUS).any()
            if settled and len(np.unique(numbers[np.isfinite(numbers)])) == len(cells) > 0:
                marks[name] = mark or "."
    return marks


def _number_text(column: Column) -> Column:
    """The stripped cells, but for those that a workbook already holds as numbers."""
    cells = stripped(column)
    if column.type != MIXED:
        return cells
    return pc.if_else(pc.struct_field(column, "cell_number").is_valid(), pa.scalar("", TEXT), cells)


def as_numbers(column: Column, kind: str | None, mark: str | None) -> tuple[Array, str | None, Array] | None:
    """The values, the decimal mark if the column shows it, and the cells that are words; None for text."""
    if is_number(column):
        numbers = to_numpy(column.cast(pa.float64(), safe=False))
        if kind is None and not pa.types.is_floating(column.type) and np.any(np.abs(numbers) >= 1e15):
            return None
        return np.where(np.isfinite(numbers), numbers, np.nan), None, np.zeros(len(numbers), bool)
    if kind is None and pa.types.is_dictionary(column.type):
        return None
    cells = _number_text(column)
    mark = mark or evident_mark(cells)
    numbers = read_numbers(cells, mark or ".")
    if column.type == MIXED:
        numbers = np.where(np.isnan(numbers), to_numpy(pc.struct_field(column, "cell_number")), numbers)
    read = np.isfinite(numbers)
    stray = ~read
    stray[~read] = ~among(cells.filter(~read), NO_NUMBER)
    if kind is None:
        whole = not np.any(numbers > np.floor(numbers))
        if stray.sum() >= read.sum() or (whole and matching(cells, CODE).any()):
            return None
        if stray.sum() > max(1, _MOST_STRAYS * read.sum()):
            words = len(cells.filter(stray).unique())
            if len(np.unique(numbers[read])) < max(_MANY_VALUES, _MANY_VALUES * words / _FEW_WORDS):
                return None
    return numbers, mark, stray


def _settle_ambiguous(records: Records, name: str, numbers: Array, usual: str | None) -> None:
    """Read cells like 1,250 as the rest of the table suggests. `numbers` took a point to be the mark."""
    if is_number(column := records.column(name)) or usual == ".":
        return
    cells = _number_text(column)
    rows = np.flatnonzero(matching(cells, AMBIGUOUS) & np.isfinite(numbers))
    if usual:
        numbers[rows] = read_numbers(cells.take(rows), usual)
        return
    # Points between thousands come from the same places as semicolons between fields.
    dialect = records.table.dialect
    if not (dialect and dialect.delimiter == ";"):
        rows = rows[matching(cells.take(rows), ".*,.*")]
    if len(rows):
        raise ValueError(
            f"{records.table.path}, {records.place(rows[0])}, column {name!r}: the mark in "
            f"{cells[rows[0]].as_py()!r} could separate decimals or thousands. Name the decimal mark with "
            "--decimal."
        )


def as_words(cells: Column) -> pd.Series:
    """With one spelling for each accent, space and each truth value, and nulls for the missing."""
    accented = pc.invert(pc.string_is_ascii(cells))
    respelled = [composed(cell) for cell in cells.filter(accented).to_pylist()]
    cells = pc.replace_with_mask(cells, accented, pa.array(respelled, TEXT))
    cells = pc.if_else(matching(cells, "(?i)true|false"), pc.ascii_lower(cells), cells)
    return pc.if_else(among(cells, MISSING), None, cells).to_pandas()
