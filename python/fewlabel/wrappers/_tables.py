"""Selecting rows and columns of X, whatever they hold."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._utils import (
    Array,
    Features,
    Run,
    Table,
    as_pandas,
    check_features,
    check_shape,
    core,
    sparse_parts,
)

# Column positions; one position, for a column passed as a plain sequence; or None, for all of X.
View: TypeAlias = Array | int | None


def as_table(X: Table) -> Table:
    """X in a container that can be indexed by position."""
    X = as_pandas(X)
    if sp.issparse(X):
        checked = check_features(X)
        return sp.csr_matrix(checked) if sp.isspmatrix(X) else checked
    if isinstance(X, pd.DataFrame | pd.Series):
        return X
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Fill them in, or drop their rows.")
    if isinstance(X, list | tuple):
        # As objects first: NumPy would pad every text to the longest, and turn numbers beside it into text.
        table = np.array(X, dtype=object)
        numeric = pd.api.types.infer_dtype(table.ravel()) in ("integer", "floating", "mixed-integer-float")
        return np.array(X) if numeric else table
    table = np.asarray(X)
    if table.ndim == 0:
        raise ValueError(f"X must be a table or a sequence of rows, not {type(X).__name__}.")
    check_shape(table.shape)
    return table


def take_view(table: Table, view: View) -> Table:
    if view is None:
        return table
    if sp.issparse(table):
        return table[:, np.atleast_1d(view)]
    return table.iloc[:, view] if hasattr(table, "iloc") else table[:, view]


def row_ids(table: Table) -> Array:
    """A number for each row, which equal rows share."""
    if sp.issparse(table):
        return core.survey_rows(sparse_parts(sp.csr_array(table)), Run(1))[0]
    values = np.asarray(table).reshape(table.shape[0], -1)
    if values.dtype.kind in "biuf":
        return core.survey_rows(np.ascontiguousarray(values, np.float64), Run(1))[0]
    return pd.util.hash_pandas_object(pd.DataFrame(values).astype(str), index=False).factorize()[0]


def numbers_in(table: Table) -> Features:
    """With NaN for each cell that is not a number."""
    if sp.issparse(table):
        return sp.csr_array(table)
    cells = np.asarray(table).reshape(len(table), -1)
    if cells.dtype.kind in "biuf":
        return cells
    numbers = pd.to_numeric(pd.Series(cells.ravel(), dtype=object), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan).reshape(cells.shape)


def is_text(table: Table) -> bool:
    """Whether `table` is one column with strings in it."""
    if sp.issparse(table) or table.shape[1:] not in ((), (1,)):
        return False
    return pd.api.types.infer_dtype(np.asarray(table).ravel()) == "string"


def is_random(views: Any) -> bool:
    return views is None or (isinstance(views, str) and views == "random")


def resolve_views(views: Any, table: Table, rng: np.random.Generator) -> list[Array]:
    """The column positions of the two views."""
    if table.ndim != 2:
        raise ValueError(
            f"Two views need a table with columns, but X has shape {table.shape}. For text, give each view a "
            "column of a data frame, or vectorise it first. Reshape your data if it is a single row."
        )
    width = table.shape[1]
    if width < 2:
        raise ValueError(
            f"X has {width} feature(s) (shape={table.shape}) while a minimum of 2 is required, "
            "one for each view."
        )
    if is_random(views):
        return [np.sort(half) for half in np.array_split(rng.permutation(width), 2)]
    if not isinstance(views, list | tuple | np.ndarray) or len(views) != 2:
        raise ValueError(f'views must be "random" or a pair of column selections, not {views!r}.')
    first, second = (_positions(view, table, f"views[{i}]") for i, view in enumerate(views))
    shared = np.intersect1d(first, second)
    if len(shared):
        names = table.columns[shared] if hasattr(table, "columns") else shared
        raise ValueError(
            f"The views overlap in {len(shared)} of the columns, such as {names[:5].tolist()}. "
            "Give each column to one view at most."
        )
    return [first, second]


def _positions(view: Any, table: Table, name: str) -> Array:
    width = table.shape[1]
    if isinstance(view, slice):
        named = isinstance(view.start, str) or isinstance(view.stop, str)
        span = _names(table, name).slice_indexer(view.start, view.stop, view.step) if named else view
        view = np.arange(width)[span]
    chosen = np.atleast_1d(view)
    if chosen.size == 0 or (chosen.dtype == bool and not chosen.any()):
        raise ValueError(f"{name} is empty. Each view needs at least one column.")
    if chosen.dtype == bool and chosen.shape == (width,):
        return np.flatnonzero(chosen)
    if chosen.ndim == 1 and chosen.dtype.kind in "iu":
        outside = chosen[(chosen < -width) | (chosen >= width)]
        if len(outside):
            raise ValueError(f"{name} holds position {outside[0]}, but X has {width} columns.")
        positions = chosen.astype(np.intp) % width
    elif chosen.ndim == 1 and is_text(chosen):
        positions, missing = _names(table, name).get_indexer_non_unique(chosen)
        if len(missing):
            raise ValueError(f"{name} names columns that X lacks: {chosen[missing][:5].tolist()}.")
    else:
        raise ValueError(
            f"{name} must hold column positions or names, or be a slice or a mask of {width} booleans, "
            f"not {view!r}."
        )
    if len(np.unique(positions)) < len(positions):
        raise ValueError(f"{name} holds a column twice.")
    return positions


def _names(table: Table, name: str) -> Any:
    if not hasattr(table, "columns"):
        raise ValueError(f"{name} names columns, so X must be a data frame.")
    return table.columns
