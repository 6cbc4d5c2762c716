"""Cells that are lists of numbers, however they were stored."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import TEXT, Arrow, among, matching, stripped, to_numpy

_PROBES, _SEARCHED = 100, 1000  # cells
_LEAST_QUANTISED = 16  # numbers
_FLOAT = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WRITTEN = rf"\[\s*{_FLOAT}(?:[\s,]+{_FLOAT})+\s*\]"  # as JSON, pandas and NumPy write one


class Lists(NamedTuple):
    values: Array  # float32, end to end
    lengths: Array  # 0 for a cell that is no list
    filled: Array  # whether a cell holds a list or anything else

    @classmethod
    def of_objects(cls, column: pd.Series, missing: Sequence[str]) -> "Lists | None":
        first = [_items(cell) for cell in islice(filter(_is_list, column.dropna().iloc[:_SEARCHED]), _PROBES)]
        fractions = [any(isinstance(x, float | np.floating) for x in cell) for cell in first]
        whole = all(isinstance(x, int | np.integer) for cell in first for x in cell)
        if not (2 * sum(fractions) > len(first) or (whole and _are_quantised(list(map(len, first))))):
            return None
        rows = list(map(_floats, column))
        lengths = np.array(list(map(len, rows)))
        others = [np.isscalar(cell) and str(cell).strip() not in missing for cell in column]
        return cls(np.concatenate(rows), lengths, (lengths > 0) | others)

    @classmethod
    def of_arrow(cls, column: Arrow, missing: Sequence[str]) -> "Lists | None":
        """Of a `readable` column."""
        texts, column = (column, _parsed(column, missing)) if column.type == TEXT else (None, column)
        if column is None or not pa.types.is_large_list(column.type):
            return None
        kind, lengths = column.type.value_type, to_numpy(column.value_lengths().fill_null(0))
        if not (pa.types.is_floating(kind) or (pa.types.is_integer(kind) and _are_quantised(lengths))):
            return None
        filled = lengths > 0 if texts is None else ~among(stripped(texts), [*missing, "[]"])
        values = to_numpy(column.flatten().cast(pa.float32(), safe=False))
        return cls(values, lengths, filled) if len(values) else None

    def matrix(self, width: int) -> tuple[Array, Array]:
        """With whether each cell has `width` finite numbers. The other rows are zeros."""
        matrix, whole = np.zeros((len(self.lengths), width), np.float32), self.lengths == width
        matrix[whole] = self.values[np.repeat(whole, self.lengths)].reshape(-1, width)
        whole &= np.isfinite(matrix).all(axis=1)
        matrix[~whole] = 0
        return matrix, whole


def _is_list(cell: Any) -> bool:
    return (
        cell.size > 0 < cell.ndim
        if isinstance(cell, np.ndarray)
        else isinstance(cell, list | tuple) and bool(cell)
    )


def _items(cell: Any) -> Any:
    """An encoder gives one text's vector as a matrix of one row."""
    return cell[0] if len(cell) == 1 and _is_list(cell[0]) else cell


def _are_quantised(lengths: Any) -> bool:
    """Lists of whole numbers are tags, unless they are long and all of one length."""
    found = np.setdiff1d(lengths, [0])
    return len(found) == 1 and found[0] >= _LEAST_QUANTISED


def _floats(cell: Any) -> Array:
    try:
        with np.errstate(over="ignore"):
            return np.array(cell if _is_list(cell) else [], np.float32).ravel()
    except (TypeError, ValueError):
        return np.full(len(cell), np.nan, np.float32)


def _parsed(texts: Arrow, missing: Sequence[str]) -> Arrow | None:
    if not pc.any(pc.starts_with(texts, "[")).as_py():
        return None
    texts = pc.replace_substring_regex(stripped(texts), r"np\.\w+\(([^)]*)\)", r"\1")  # NumPy's scalars
    first = texts.filter(~among(texts, [*missing, "[]"]))[:_PROBES]
    if 2 * len(written := first.filter(matching(first, _WRITTEN))) <= len(first):
        return None
    lengths = to_numpy(pc.count_substring_regex(written, _FLOAT))
    if not (np.mean(matching(written, r"(?s).*\..*")) > 0.5 or _are_quantised(lengths)):
        return None
    bare = pc.utf8_trim(pc.if_else(matching(texts, _WRITTEN), texts, None), "[] \t\r\n")
    return pc.split_pattern_regex(bare, r"[\s,]+").cast(pa.large_list(pa.float32()))
