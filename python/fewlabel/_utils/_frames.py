"""Data frames and series of any library, and how their rows and columns are matched by name."""

import re
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils._typing import Array, Table

_PLAIN = (np.ndarray, pd.DataFrame, pd.Series, list, tuple, sp.sparray, sp.spmatrix)
_SAVED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row numbers, which Arrow keeps as a column


def as_arrow(values: Any, name: str = "X") -> Any:
    """Another library's frame as an Arrow table, and its series as an array. Anything else is left as it
    is."""
    if isinstance(values, _PLAIN):
        return values
    wrapped = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise ValueError(
            f"{name} is a lazy frame, so it holds no rows yet. Call its collect() or compute() first, or for "
            "Dask use fewlabel.distributed."
        )
    values = wrapped.to_arrow() if isinstance(wrapped, nw.DataFrame | nw.Series) else values
    if not isinstance(values, pa.Table | pa.RecordBatch):
        return values
    return pa.table(values).drop_columns([*filter(_SAVED_INDEX.fullmatch, values.column_names)])


def as_pandas(values: Any, name: str = "X") -> Any:
    """Another library's frame as pandas', and its series as an array. Anything else is left as it is."""
    values = as_arrow(values, name)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _as_array(values)
    return values.to_pandas(ignore_metadata=True) if isinstance(values, pa.Table) else values


def header_of(X: Table) -> Table:
    """Something with the columns of `X` that scikit-learn can read them from, made without copying rows."""
    return as_pandas(X[:0]) if not isinstance(X, _PLAIN) and hasattr(X, "schema") else X


def column_names(X: Table) -> tuple[Any, ...] | None:
    header = header_of(X)
    return tuple(header.columns.tolist()) if isinstance(header, pd.DataFrame) else None


def in_column_order(X: Table, names: Sequence[Any] | Array | None) -> Table:
    """A frame's columns `names`, in that order. Without names of the same kind, `X` is read by position."""
    X = as_pandas(X)
    if names is None or not isinstance(X, pd.DataFrame):
        return X
    given, wanted = X.columns.tolist(), list(names)
    if given == wanted:
        return X
    present = set(given)
    if missing := [name for name in wanted if name not in present]:
        if not all(any(isinstance(name, str) for name in side) for side in (given, wanted)):
            return X
        raise ValueError(
            f"X lacks {len(missing):,} of the columns that were fitted on: {missing[:5]}. "
            f"Its own start {given[:5]}."
        )
    if repeated := set(X.columns[X.columns.duplicated()]) & set(wanted):
        raise ValueError(f"X has more than one column named {min(repeated, key=str)!r}.")
    return X[wanted]


def in_row_order(X: Table, values: Any, name: str = "y") -> Any:
    """`values`, which have an entry for each row of `X`, put in its order if both have a pandas index.

    Indexes that hold different labels say nothing about each other, so then the rows are paired by position.
    """
    found = _index_codes(X, values)
    if found is None:
        return values
    rows, own = found
    if rows.max() + 1 < len(rows):
        raise misordered(name, "its labels repeat, so they cannot be matched", unique=False)
    # A shuffled table beside a fresh series, or a rebuilt table beside a shuffled series, looks just the
    # same, and there the positions are right.
    for side, index in (("X", X.index), (name, values.index)):
        if index.equals(pd.RangeIndex(len(index))):
            raise misordered(name, f"{side}'s is the default 0, 1, 2, ..., which may not name the rows")
    return values.iloc[np.argsort(own)]


def require_row_order(X: Table, values: Any, name: str = "y") -> None:
    """For a splitter or a pipeline's step, whose caller goes on to pair `values` with `X` by position."""
    if _index_codes(X, values) is not None:
        raise misordered(name, "the steps that follow pair them by position", X.index.is_unique)


def misordered(name: str, reason: str, unique: bool = True) -> ValueError:
    cure = f"pass {name}.loc[X.index]" if unique else "take both from one table"
    return ValueError(
        f"The index of {name} holds the same labels as X's in another order, and {reason}. If the index "
        f"says which row is which, {cure}; if the rows already agree by position, pass {name}.to_numpy()."
    )


def _index_codes(X: Table, values: Any) -> tuple[Array, Array] | None:
    """Both indexes, numbered by first appearance in X's, if they hold the same labels in different orders."""
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.Series | pd.DataFrame)):
        return None
    if len(X) != len(values) or X.index.equals(values.index):
        return None
    rows, own = np.split(X.index.append(values.index).factorize(use_na_sentinel=False)[0], 2)
    same_labels = own.max() == rows.max() and np.bincount(own).all()
    return (rows, own) if same_labels and not np.array_equal(rows, own) else None


def _as_array(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_integer(column.type) and column.null_count:  # NumPy would make floats of them
        return pd.arrays.ArrowExtensionArray(column)
    return column.to_numpy(zero_copy_only=False)
