"""`Points`, the distinct rows of a matrix, and the `Space` in which their distance is Euclidean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import Array, Features, Run, check_choice, core, sparse_parts

# Squares of numbers within these limits neither overflow nor vanish in double precision.
_LARGEST, _SMALLEST = 1e140, 1e-140
# From this fraction of stored entries on, dense search is faster and its copy is of the matrix's own order.
_DENSE_ENOUGH = 0.1


@dataclass(frozen=True)
class Points:
    """The distinct rows of a matrix. Equal rows are one point."""

    matrix: Any  # a dense array, or `sparse_parts`
    rows: Array  # each point's first row
    of_row: Array  # each row's point

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def chosen(self) -> tuple[Any, Array]:
        """The points as the core takes them."""
        return self.matrix, self.rows

    def take(self, points: Array | slice = slice(None)) -> Features:
        """A copy of these points, one to a row."""
        if not isinstance(self.matrix, tuple):
            return self.matrix[self.rows[points]]
        starts, columns, values, width = self.matrix
        return sp.csr_array((values, columns, starts), shape=(len(starts) - 1, width))[self.rows[points]]

    def shuffled(self, seed: int) -> "Points":
        """Renumbered at random. Searches give ties to the lower number, which in a table sorted by class
        would favour the first class."""
        order = np.random.default_rng(seed).permutation(len(self))
        numbers = np.empty(len(self), np.int32)
        numbers[order] = np.arange(len(self))
        return Points(self.matrix, self.rows[order], numbers[self.of_row])

    def subset(self, points: Array) -> "Points":
        return Points(self.matrix, self.rows[points], np.arange(len(points), dtype=np.int32))


@dataclass(frozen=True)
class Space:
    """Settled by the training rows, so that new rows are treated the same in any container."""

    metric: str
    width: int
    sparse: bool
    dtype: Any

    @classmethod
    def of(cls, X: Features, metric: str) -> "Space":
        sparse = sp.issparse(X) and X.nnz < _DENSE_ENOUGH * X.shape[0] * X.shape[1]
        if check_choice("metric", metric, ("auto", "euclidean", "cosine")) == "auto":
            metric = "cosine" if sparse else "euclidean"
        return cls(metric, X.shape[1], sparse, np.dtype(np.float64) if sparse else X.dtype)

    def points(self, X: Features | Points, run: Run, training: bool = False) -> Points:
        """Numbered in order of first appearance. `Points` are taken to lie in this space already."""
        if isinstance(X, Points):
            return X
        if X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} columns, but the indexed rows have {self.width}.")
        with np.errstate(over="ignore"):  # reported below, with the row
            if self.sparse:
                X = sp.csr_array(X, dtype=self.dtype)
            else:
                X = X.astype(self.dtype, copy=False)
                X = X.toarray() if sp.issparse(X) else X
        matrix = sparse_parts(X) if self.sparse else X
        first_copy, magnitudes = core.survey_rows(matrix, run)
        _check_magnitudes(magnitudes, self.dtype, training)
        if self.metric == "cosine":
            matrix = _unit_rows(X, magnitudes)
            first_copy, _ = core.survey_rows(matrix, run)
        is_first = first_copy == np.arange(len(first_copy))
        numbers = np.cumsum(is_first, dtype=np.int32) - 1
        return Points(matrix, np.flatnonzero(is_first).astype(np.int32), numbers[first_copy])

    @property
    def horizon(self) -> float:
        """From this distance on, points have nothing in common: unit rows at a right angle."""
        return 2**0.5 - 1e-6 if self.metric == "cosine" else np.inf

    def reported(self, distances: Array) -> Array:
        """Euclidean distances between points, in the user's metric: 1 - cos = |x - y|^2 / 2 on unit rows."""
        return distances**2 / 2 if self.metric == "cosine" else distances


def _check_magnitudes(magnitudes: Array, dtype: Any, training: bool) -> None:
    bad = np.flatnonzero(~(magnitudes <= _LARGEST))
    if len(bad):
        first = magnitudes[bad[0]]
        if np.isnan(first):
            fault = "NaN"
        elif np.isinf(first):
            fault = f"infinity, or a value too large for {dtype},"
        else:
            fault = f"a value beyond the limit of {_LARGEST:g}"
        raise ValueError(
            f"X contains {fault} in row {bad[0]} (counting from 0; rows affected: {len(bad)}). "
            "Replace those values or drop their rows."
        )
    if training and 0 < magnitudes.max() < _SMALLEST:
        raise ValueError(f"All values of X are below {_SMALLEST:g}. Multiply X by a constant.")


def _unit_rows(X: Features, magnitudes: Array) -> Any:
    """Rows of length 1. Rows of zeros get a column of their own, at right angles to every other row."""
    empty = magnitudes == 0
    peaks = np.where(empty, 1, magnitudes).astype(X.dtype)  # dividing by these first keeps squares in range
    if sp.issparse(X):
        sizes = np.diff(X.indptr)
        unit = sp.csr_array((X.data / np.repeat(peaks, sizes), X.indices, X.indptr), shape=X.shape)
        unit.data /= np.repeat(np.sqrt(unit.multiply(unit).sum(axis=1)), sizes)
        return sparse_parts(sp.hstack([unit, sp.csr_array(empty[:, None])], format="csr"))
    unit = np.empty((X.shape[0], X.shape[1] + 1), X.dtype)
    np.divide(X, peaks[:, None], out=unit[:, :-1])
    unit[:, -1] = empty
    unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    return unit
