"""Rows as the core takes them, from batches and from single arrays or dicts."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._utils import Features, as_pandas, check_features


def keys_of(x: Any) -> tuple[Any, ...] | None:
    """The column names that a single row carries, if any."""
    x = as_pandas(x, "x")
    return tuple(x.keys()) if isinstance(x, Mapping | pd.Series | pd.DataFrame) else None


def read_row(x: Any, keys: tuple[Any, ...] | None) -> Features:
    """One row as a matrix. Named values are read in the order of `keys`, the stream's column names."""
    if type(x) is np.ndarray and x.ndim == 1 and x.size and x.dtype.kind in "fiub":
        return x[None].astype(np.float64)
    if isinstance(x, dict | Mapping):
        return _read_mapping(x if type(x) is dict else dict(x), keys)  # a defaultdict would hide a gap
    x = as_pandas(x, "x")
    if isinstance(x, pd.DataFrame) and len(x) == 1:
        x = x.iloc[0]
    if isinstance(x, pd.Series):
        if keys and not x.index.is_unique:
            raise ValueError(f"x has more than one column named {x.index[x.index.duplicated()][0]!r}.")
        return _read_mapping(x.to_dict(), keys) if keys else read_row(x.to_numpy(), None)
    if not sp.issparse(x):
        x = np.asanyarray(x)
    row = check_features(x.reshape(1, -1) if x.ndim == 1 else x)
    if row.shape[0] != 1:
        raise ValueError(
            f"x must be one row, but has {row.shape[0]}. For batches use partial_fit or predict."
        )
    return row


def _read_mapping(x: Mapping[Any, Any], keys: tuple[Any, ...] | None) -> Features:
    if not x:
        raise ValueError("x has no columns.")
    expected = keys or tuple(range(len(x)))
    try:
        values = itemgetter(*expected)(x) if len(expected) > 1 else (x[expected[0]],)
    except KeyError:
        values = ()
    if len(values) != len(x):
        if keys is None:
            raise ValueError("x has column names, but the stream began without any. Pass an array.")
        new, missing = [key for key in x if key not in keys], [key for key in keys if key not in x]
        raise ValueError(
            f"x must have the stream's columns. New columns: {new[:5]}; missing columns: {missing[:5]}."
        )
    try:
        return np.fromiter(values, np.float64, len(values))[None]
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"x must hold one number for each column: {error}.") from error
