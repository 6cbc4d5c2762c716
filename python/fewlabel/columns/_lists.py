"""Cells that are lists of floats, however they were stored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import TEXT, Arrow, among, matching, stripped, to_numpy

_PROBES = 100  # cells
_FLOAT = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WRITTEN = rf"\[\s*{_FLOAT}(?:[\s,]+{_FLOAT})+\s*\]"  # as JSON, pandas and NumPy write one


class Lists(NamedTuple):
    values: Array  # float32, end to end
    lengths: Array  # 0 for a cell that is no list
    filled: Array  # whether a cell holds a list or anything else

    @classmethod
    def of_objects(cls, column: pd.Series, missing: Sequence[str]) -> "Lists | None":
        first = [cell for cell in column.dropna().iloc[:_PROBES] if _is_list(cell)]
        if 2 * sum(any(isinstance(x, float | np.floating) for x in cell) for cell in first) <= len(first):
            return None
        rows = list(map(_floats, column))
        lengths = np.array(list(map(len, rows)))
        others = [np.isscalar(cell) and str(cell).strip() not in missing for cell in column]
        return cls(np.concatenate(rows), lengths, (lengths > 0) | others)

    @classmethod
    def of_arrow(cls, column: Arrow, missing: Sequence[str]) -> "Lists | None":
        """Of a `readable` column."""
        texts, column = (column, _parsed(column)) if column.type == TEXT else (None, column)
        if column is None or not pa.types.is_large_list(column.type):
            return None
        if not (pa.types.is_floating(column.type.value_type) and len(values := column.flatten())):
            return None
        lengths = to_numpy(column.value_lengths().fill_null(0))
        filled = lengths > 0 if texts is None else ~among(stripped(texts), missing)
        return cls(to_numpy(values.cast(pa.float32())), lengths, filled)

    def matrix(self, width: int) -> tuple[Array, Array]:
        """With whether each cell has `width` finite numbers. The other rows are zeros."""
        matrix, whole = np.zeros((len(self.lengths), width), np.float32), self.lengths == width
        matrix[whole] = self.values[np.repeat(whole, self.lengths)].reshape(-1, width)
        whole &= np.isfinite(matrix).all(axis=1)
        matrix[~whole] = 0
        return matrix, whole


def _is_list(cell: Any) -> bool:
    return (isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)) and len(
        cell
    ) > 0


def _floats(cell: Any) -> Array:
    try:
        with np.errstate(over="ignore"):
            return np.array(cell if _is_list(cell) else [], np.float32).ravel()
    except (TypeError, ValueError):
        return np.full(len(cell), np.nan, np.float32)


def _parsed(texts: Arrow) -> Arrow | None:
    """Lists without a fraction are left to be read as tags."""
    if not pc.any(pc.starts_with(texts, "[")).as_py():
        return None
    texts = stripped(texts)
    first = texts.filter(pc.not_equal(texts, ""))[:_PROBES]
    if np.mean(matching(first, _WRITTEN) & matching(first, r"(?s).*\..*")) <= 0.5:
        return None
    bare = pc.utf8_trim(
        pc.if_else(pc.match_substring_regex(texts, f"^{_WRITTEN}$"), texts, None), "[] \t\r\n"
    )
    return pc.split_pattern_regex(bare, r"[\s,]+").cast(pa.large_list(pa.float32()))
