"""Checks on features and parameters, with messages that name the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from fewlabel._utils._frames import as_pandas
from fewlabel._utils._typing import Array, Features, Sparse, Table

MAX_INDEX = 2**31 - 1
MAX_COLUMNS = 2**28  # however sparse the rows, most models keep a number or two for each column


def is_auto(value: Any) -> bool:
    """Safe for an array, too, which `==` would compare item by item."""
    return isinstance(value, str) and value == "auto"


def check_integer(name: str, value: Any, lowest: int, highest: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) < 2**63:
        raise ValueError(f"{name} must be an integer of at least {lowest}, not {value!r}.")
    if highest is not None and int(value) > highest:
        raise ValueError(f"{name} must be at most {highest}, not {value!r}.")
    return int(value)


def check_real(name: str, value: Any, low: float, high: float = math.inf, ends: str = "()") -> float:
    """`ends` says whether the interval includes its limits: "()", "[]", "[)" or "(]"."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if not (above and below):
        raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_shape(shape: tuple[int, ...]) -> None:
    for size, limit, name in zip(shape, (MAX_INDEX, MAX_COLUMNS), ("rows", "columns"), strict=False):
        if size > limit:
            raise ValueError(f"X has {size:,} {name}, and the limit is {limit:,}.")


def check_features(X: Table) -> Features:
    """A C-ordered array, or a CSR array without repeated or zero entries, of float32 or float64.

    Suitable input is not copied, and the caller's data is never changed. Values are not inspected, so that
    the caller can do that in a pass that it makes anyway.
    """
    X = as_pandas(X)
    if sp.issparse(X):
        check_shape(X.shape)
        _check_structure(X)
    elif np.ma.is_masked(X):
        raise ValueError("X has masked values. Fill them in, or drop their rows.")
    X = check_array(X, accept_sparse="csr", dtype="numeric", ensure_all_finite=False, input_name="X")
    if X.dtype.kind not in "biufO":
        raise ValueError(f"X must hold numbers, not values of type {X.dtype}.")
    check_shape(X.shape)
    dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
    if not sp.issparse(X):
        return np.require(X, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    X = sp.csr_array(X, dtype=dtype)
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def _check_structure(X: Sparse) -> None:
    """SciPy trusts a sparse matrix's indices, so they are checked before it converts one."""
    try:
        if X.format == "coo":
            sp.coo_array((X.data, X.coords), shape=X.shape)
        elif hasattr(X, "check_format"):
            type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
            if np.any(np.diff(X.indptr) < 0):  # SciPy skips this when the last offset is 0
                raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"The sparse matrix is malformed: {error}.") from error


def sparse_parts(matrix: Sparse) -> tuple[Array, Array, Array, int]:
    """A CSR array as the core takes it."""
    parts = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float64)
    starts, columns, values = (np.require(part, dtype, ["C", "A"]) for part, dtype in parts)
    return starts, columns, values, matrix.shape[1]


def core_rows(features: Features) -> Any:
    """Dense or sparse rows as the core takes them."""
    return features if isinstance(features, np.ndarray) else sparse_parts(features)
