"""From rows in any units and container to dense float32 rows of a moderate width and size."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Scaling, pick_columns
from fewlabel._stats import fit_scaling
from fewlabel._utils import Array, Features, core_rows
from fewlabel.graph._points import Points, Space

_BLOCK_ITEMS = 2**20
_USUAL = 100.0  # a row counts for at most this many median squared lengths, so that outliers set no scale
_MOST_COLUMNS = 2**15  # of sparse rows; the rarest others are dropped
_POWER_STEPS = 3


def input_space(X: Features, width: int) -> Space:
    """Where rows lie before they are embedded. They stay sparse only with over `width` columns."""
    space = Space.of(X, "auto")
    return space if space.sparse and X.shape[1] > width else Space("euclidean", X.shape[1], False, X.dtype)


def as_points(rows: Features) -> Points:
    """Each row as a point of its own."""
    numbers = np.arange(rows.shape[0], dtype=np.int32)
    return Points(core_rows(rows), numbers, numbers)


@dataclass(frozen=True)
class Embedding:
    """Scales dense columns or picks sparse ones, projects onto `basis` if there is one, then centres."""

    scales: Scaling | None
    columns: Array  # of sparse rows
    basis: Array | None = None
    centre: Array | float = 0.0
    factor: float = 1.0

    @classmethod
    def fit(cls, sample: Features, scaling: str, width: int | None, rng: np.random.Generator) -> "Embedding":
        """The sample's rows get a mean of 0 and a mean squared length of 1. With a `width`, they are reduced
        to that many leading singular directions."""
        if sp.issparse(sample):
            used, counts = np.unique(sample.indices, return_counts=True)
            embedding = cls(None, np.sort(used[np.argsort(-counts, kind="stable")[:_MOST_COLUMNS]]))
        else:
            embedding = cls(fit_scaling(sample, scaling), np.empty(0, int))
        if width is not None:
            basis = leading_directions(embedding._project(sample).astype(np.float32), width, rng)
            embedding = replace(embedding, basis=basis)
        rows = embedding._project(sample).astype(np.float64)
        lengths = np.einsum("ij,ij->i", rows, rows)
        limit = _USUAL * np.median(lengths) or np.inf
        centre = rows[lengths <= limit].mean(axis=0)
        spread = np.minimum(np.square(rows - centre).sum(axis=1), limit).mean()
        return replace(embedding, centre=centre, factor=1 / np.sqrt(spread or 1))

    @property
    def width(self) -> int:
        return len(np.atleast_1d(self.centre))

    def apply(self, points: Points, chosen: Array | None = None) -> Array:
        """The chosen points, or all, in single precision."""
        chosen = np.arange(len(points)) if chosen is None else chosen
        inputs = len(self.scales.centres) if self.scales else 1
        width = inputs if self.basis is None else self.basis.shape[1]
        out = np.empty((len(chosen), width), np.float32)
        step = _BLOCK_ITEMS // max(inputs, width) + 1
        for first in range(0, len(chosen), step):
            block = self._project(points.take(chosen[first : first + step]))
            out[first : first + step] = (block - self.centre) * self.factor
        return out

    def _project(self, rows: Features) -> Features:
        rows = self.scales(rows) if self.scales else pick_columns(rows, self.columns)
        return rows if self.basis is None else rows.astype(np.float32) @ self.basis


def leading_directions(rows: Features, count: int, rng: np.random.Generator) -> Array:
    """Orthonormal columns near the leading right singular vectors, by subspace iteration."""
    left = rng.standard_normal((rows.shape[0], min(count, *rows.shape)), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        left = _orthonormal(rows @ (rows.T @ left))
    return _orthonormal(rows.T @ left)


def _orthonormal(columns: Array) -> Array:
    """A basis of the columns' span, which has at least one column, if only of zeros."""
    wide = columns.astype(np.float64)
    values, vectors = np.linalg.eigh(wide.T @ wide)
    kept = values > 1e-11 * values[-1]
    if not kept.any():
        return np.zeros((len(columns), 1), np.float32)
    return (wide @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)
