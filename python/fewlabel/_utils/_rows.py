"""Rows of any container, and of a table that may lie on other machines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils._blocks import row_blocks
from fewlabel._utils._typing import Array, Features, Sparse, Table


def take_rows(table: Table, rows: Array) -> Table:
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    if isinstance(table, pa.Table):
        return table.take(rows)
    return table.tocsr()[rows] if sp.issparse(table) else table[rows]


@lru_cache(maxsize=4)
def no_columns(rows: int) -> Sparse:
    """Remembered, as SciPy takes longer to make a matrix than most steps take on a few rows."""
    return sp.csr_array((rows, 0), dtype=np.float32)


def stack_rows(tables: Sequence[Table]) -> Table:
    if isinstance(tables[0], pd.DataFrame | pd.Series):
        return pd.concat(tables, ignore_index=True)
    if isinstance(tables[0], pa.Table):
        return pa.concat_tables(tables, promote_options="permissive")
    return sp.csr_array(sp.vstack(tables)) if any(map(sp.issparse, tables)) else np.concatenate(tables)


def blocks_of_rows(X: Features) -> Iterator[slice]:
    """Dense rows a block at a time, and sparse ones all at once."""
    return iter([slice(None)]) if sp.issparse(X) else row_blocks(*X.shape)


class RowSource(Protocol):
    """A table that is read in parts. The functions run where the rows lie."""

    def __len__(self) -> int: ...

    def take(self, rows: Array, transform: Callable[[Features], Features] | None = None) -> Features: ...

    def sum(self, function: Callable[[Features], Array]) -> Array: ...

    def max(self, function: Callable[[Features], Array]) -> float: ...


@dataclass(frozen=True)
class RowsInMemory:
    X: Features

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array, transform: Callable[[Features], Features] | None = None) -> Features:
        if transform is None:
            return self.X[rows]
        width = 1 if sp.issparse(self.X) else self.X.shape[1]
        return np.vstack([transform(self.X[rows[block]]) for block in row_blocks(len(rows), width)])

    def sum(self, function: Callable[[Features], Array]) -> Any:
        return sum(function(self.X[rows]) for rows in blocks_of_rows(self.X))

    def max(self, function: Callable[[Features], Array]) -> float:
        return max(float(function(self.X[rows]).max()) for rows in blocks_of_rows(self.X))


def spread_sample(rows: RowSource, count: int = 4096) -> Features:
    """Up to `count` rows from all over the table."""
    return rows.take(np.linspace(0, len(rows) - 1, min(len(rows), count)).astype(np.intp))
