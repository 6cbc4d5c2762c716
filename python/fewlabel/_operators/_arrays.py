"""Operators from rows of features to rows of features or scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fewlabel._operators._program import Operator
from fewlabel._utils import Array, Features, Run, Sparse, core, no_columns, row_blocks


@dataclass(frozen=True)
class Scaling(Operator):
    """z = (x - centres) / units, held within +-`bound`; or with `weights`, weights x asinh(z). First x is
    held within `limits`."""

    centres: Array
    units: Array
    bound: float
    weights: Array | None = None
    limits: Array | None = None

    def __call__(self, rows: Array) -> Array:
        rows = np.ascontiguousarray(rows, np.result_type(rows, self.centres))
        return core.scale_columns(rows, (*self._parts[rows.dtype.name], self.bound), Run(1))

    @cached_property
    def _parts(self) -> dict[str, list[Array]]:
        limits = (
            np.full((2, len(self.centres)), [[-np.inf], [np.inf]]) if self.limits is None else self.limits
        )
        parts = *limits, self.centres, self.units, np.empty(0) if self.weights is None else self.weights
        with np.errstate(over="ignore"):  # only where single precision is not used
            return {name: [np.array(part, name) for part in parts] for name in ("float32", "float64")}


@dataclass(frozen=True)
class Centering(Operator):
    """(x - centre) x factors, for vectors of these `widths` side by side, but no longer than `limits`.
    One of zeros stays so."""

    widths: Array
    centre: Array
    factors: Array
    limits: Array

    def __call__(self, rows: Array) -> Array:
        starts, scaled = (
            np.cumsum(self.widths) - self.widths,
            (rows - self.centre) * self.factors.astype(float),
        )
        lengths = np.sqrt(np.add.reduceat(scaled**2, starts, axis=1))
        kept = np.logical_or.reduceat(rows != 0, starts, axis=1) / np.maximum(lengths / self.limits, 1)
        return (scaled * np.repeat(kept, self.widths, axis=1)).astype(np.result_type(rows, self.centre))

    def is_consistent(self) -> bool:
        positive = self.widths.min(initial=1) > 0 and self.limits.min(initial=1) > 0
        return bool(positive and self.widths.sum() == len(self.centre))


@dataclass(frozen=True)
class TfIdf(Operator):
    """The `kept` columns of sparse counts as (1 + log(count / unit)) x idf, in rows of the given `length`."""

    kept: Array
    unit: float  # the value that counts as one occurrence; smaller ones count in proportion
    idf: Array
    length: float

    def __call__(self, counts: Sparse) -> Sparse:
        terms = pick_columns(counts, self.kept)
        sizes = np.abs(terms.data, dtype=np.float64) / self.unit
        terms.data = (
            np.copysign(np.minimum(sizes, 1) + np.log(np.maximum(sizes, 1)), terms.data)
            * self.idf[terms.indices]
        )
        rows = np.repeat(np.arange(terms.shape[0]), np.diff(terms.indptr))
        lengths = np.sqrt(np.bincount(rows, terms.data**2))
        terms.data *= self.length / np.where(lengths > 0, lengths, 1)[rows]
        terms.data = terms.data.astype(np.float32)
        return terms


@dataclass(frozen=True)
class Select(Operator):
    """Some columns, in rising order."""

    columns: Array

    def __call__(self, rows: Features) -> Features:
        if len(self.columns) == rows.shape[1]:
            return rows
        if not sp.issparse(rows):
            return rows.take(self.columns, axis=1)
        return pick_columns(rows, self.columns) if len(self.columns) else no_columns(rows.shape[0])


@dataclass(frozen=True)
class Concatenate(Operator):
    """Its inputs side by side, dense and of the type that comes first; a column of zeros if they have
    none."""

    def __call__(self, dtype: DTypeLike, *parts: Features) -> Array:
        dense = [part.toarray() if sp.issparse(part) else part for part in parts if part.shape[1]]
        if len(dense) == 1:
            return np.ascontiguousarray(dense[0], dtype)
        return np.hstack(dense or [np.zeros((parts[0].shape[0], 1))], dtype=dtype)


@dataclass(frozen=True)
class Affine(Operator):
    """The sum of each input times its weights, plus `bias`. Weights are a matrix, or factors for the
    columns."""

    weights: tuple[Array | float, ...]
    bias: Array | float = 0.0

    def __call__(self, *inputs: Features) -> Array:
        pairs = list(zip(inputs, self.weights, strict=True))
        pairs = [(x, w) for x, w in pairs if x.shape[-1]] or pairs
        first, *others = (x @ w if np.ndim(w) == 2 else x * w for x, w in pairs)
        total = sum(others, first)
        return total + self.bias if np.count_nonzero(self.bias) else total


@dataclass(frozen=True)
class NonZero(Operator):
    """1 for a row that has anything but 0 in any of its inputs, or else 0."""

    def __call__(self, *inputs: Features) -> Array:
        counts = ((each != 0).sum(axis=1) for each in inputs if each.shape[1])
        return (sum(counts, np.zeros(inputs[0].shape[0], int)) > 0).astype(np.float32)


@dataclass(frozen=True)
class Normalize(Operator):
    """Rows of the given length, but for rows of zeros."""

    length: float = 1.0

    def __call__(self, rows: Array) -> Array:
        return self.length * unit_rows(rows)


@dataclass(frozen=True)
class PiecewiseLinear(Operator):
    """The first columns, each through the line that joins its `knots`: a row of x above a row of y."""

    knots: tuple[Array, ...]

    def __call__(self, rows: Array) -> Array:
        return core.map_columns(np.ascontiguousarray(rows), self._lines, Run(1))

    @cached_property
    def _lines(self) -> tuple[Array, ...]:
        starts = np.cumsum([0, *(each.shape[1] for each in self.knots)], dtype=np.int64)
        return starts, *np.ascontiguousarray(np.hstack([np.empty((2, 0)), *self.knots]))


@dataclass(frozen=True)
class GaussianKernel(Operator):
    """exp(-gamma |x - c|^2), with a column for each centre c."""

    centres: Array
    gamma: float

    def __call__(self, rows: Array) -> Array:
        squares = squared_distances(rows, self.centres)
        squares *= -self.gamma
        return np.exp(squares, out=squares)


@dataclass(frozen=True)
class Distance(Operator):
    """|(x - centre) / units|, over the values that are not NaN. One centre or unit may serve all columns."""

    centre: Array
    units: Array

    def __call__(self, rows: Features) -> Array:
        if np.isinf(self.units).all():
            return np.zeros(rows.shape[0])
        with np.errstate(over="ignore", invalid="ignore"):
            if sp.issparse(rows) and len(self.units) == 1 and not self.centre.any():
                return np.sqrt((sp.csr_array(rows, dtype=np.float64) / self.units[0]).power(2).sum(axis=1))
            return np.concatenate([self._of_block(rows[block]) for block in row_blocks(*rows.shape)])

    def _of_block(self, rows: Features) -> Array:
        offsets = (rows.toarray() if sp.issparse(rows) else rows) - self.centre
        offsets /= self.units
        offsets[np.isnan(offsets)] = 0
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


@dataclass(frozen=True)
class Forest(Operator):
    """Each class's share of the votes of some trees."""

    trees: Any  # as cpp/include/fewlabel/forest.hpp lays them out

    def __call__(self, rows: Array) -> Array:
        return core.vote_forest(self.trees, np.ascontiguousarray(rows, np.float32), Run(1))


def unit_rows(rows: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def squared_distances(rows: Array, others: Array) -> Array:
    squares = rows @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


def pick_columns(rows: Sparse, columns: Array) -> Sparse:
    """rows[:, columns] for rising columns. SciPy makes a table as long as a row, which may be vast."""
    if rows.shape[1] <= 4 * rows.nnz:
        return rows[:, columns]
    places = np.minimum(np.searchsorted(columns, rows.indices), len(columns) - 1)
    kept = np.flatnonzero(columns[places] == rows.indices)
    parts = rows.data[kept], places[kept], np.searchsorted(kept, rows.indptr)
    return sp.csr_array(parts, shape=(rows.shape[0], len(columns)))
