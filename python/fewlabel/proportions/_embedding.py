"""From rows in any units and container to dense float32 rows of a moderate width and size."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from fewlabel._sentinels import sentinel_limits
from fewlabel._typing import Array, Features, Sparse
from fewlabel.graph._points import Points

_BLOCK_ITEMS = 2**20
_FURTHEST = 1e6  # no coordinate is larger, so that its square is safe in single precision
_USUAL = 100.0  # a row counts for at most this many median squared lengths, so that outliers set no scale
_MOST_COLUMNS = 2**15  # of sparse rows; the rarest others are dropped
_POWER_STEPS = 3
_MOST_RANGES = 2  # a column counts as no wider than this many times its middle 98%


@dataclass(frozen=True)
class ColumnScales:
    """z = (x - centres) / units, or if the tails are damped asinh of that, times `weights`. First x is held
    within `limits`."""

    centres: Array
    units: Array
    weights: Array | None = None
    limits: Array | None = None

    @classmethod
    def fit(cls, sample: Array, scaling: str) -> "ColumnScales":
        limits = None if scaling == "none" else sentinel_limits(sample)
        return replace(
            cls._fit(sample if limits is None else np.clip(sample, *limits), scaling), limits=limits
        )

    @classmethod
    def _fit(cls, sample: Array, scaling: str) -> "ColumnScales":
        centres = np.median(sample, axis=0)
        offsets = sample - centres
        spreads = np.abs(offsets).mean(axis=0)
        if scaling == "none" or not spreads.any():
            return cls(centres, np.full(len(centres), spreads.max() or 1))
        coded = _coded_columns(offsets) if scaling == "auto" else None
        if scaling == "auto" and coded is None and (units := _shared_units(offsets)) is not None:
            return cls(centres, units)
        # A column's unit is its mean distance from the median, which an outlier could set alone.
        usual = np.quantile(np.abs(offsets), 0.99, axis=0, method="lower")
        spreads = np.minimum(np.abs(offsets), np.where(usual > 0, usual, np.inf)).mean(axis=0)
        units = np.where(spreads > 0, spreads, np.inf)
        damped = np.arcsinh(offsets / units)
        deviations = damped.std(axis=0)
        if coded is not None:  # at a spread of 1, each level of a category would outweigh a measurement
            deviations[coded] = np.ptp(damped[:, coded], axis=0)
        return cls(centres, units, 1 / np.where(deviations > 0, deviations, np.inf))

    def apply(self, rows: Array) -> Array:
        if self.limits is not None:
            rows = np.clip(rows, *self.limits)
        with np.errstate(over="ignore"):
            scaled = np.clip((rows - self.centres) / self.units, -_FURTHEST, _FURTHEST)
        return scaled if self.weights is None else np.arcsinh(scaled) * self.weights


def _coded_columns(offsets: Array) -> Array | None:
    """Which columns have two values, if most do, as after one-hot encoding, and some are measurements."""
    low, high = offsets.min(axis=0), offsets.max(axis=0)
    coded = (high > low) & ((offsets == low) | (offsets == high)).all(axis=0)
    if 2 * coded.sum() <= np.count_nonzero(high > low):
        return None
    # Counts of words are mostly 0 or 1 too, but the others among them are mostly at their median.
    others = offsets[:, (high > low) & ~coded]
    return coded if others.size and np.mean(others == 0) < 0.5 else None


def _shared_units(offsets: Array) -> Array | None:
    """If the columns seem to share a unit, as pixels or principal components do, their relative sizes carry
    information. Only a column far wider than the rest is then shrunk."""
    ranges = np.ptp(offsets, axis=0)
    varying = ranges[ranges > 0]
    low, high = np.quantile(varying, [0.25, 0.75])
    if len(varying) < 8:
        return None
    spreads = (offsets / ranges.max()).std(axis=0)[ranges > 0]
    if np.all(spreads[1:] < 1.1 * spreads[:-1]) and spreads[0] < 100 * np.median(spreads):  # components
        return np.full(len(ranges), high)
    if high >= 2 * low:
        return None
    # A few wild cells do not make a column wide.
    usual = np.quantile(offsets, 0.99, axis=0, method="lower") - np.quantile(
        offsets, 0.01, axis=0, method="higher"
    )
    return np.maximum(np.where(usual > 0, np.minimum(ranges, _MOST_RANGES * usual), ranges) / 2, high)


@dataclass(frozen=True)
class Embedding:
    """Scales dense columns or picks sparse ones, projects onto `basis` if there is one, then centres."""

    scales: ColumnScales | None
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
            embedding = cls(ColumnScales.fit(sample.astype(np.float64), scaling), np.empty(0, int))
        if width is not None:
            basis = _leading_directions(embedding._project(sample).astype(np.float32), width, rng)
            embedding = replace(embedding, basis=basis)
        rows = embedding._project(sample).astype(np.float64)
        lengths = np.einsum("ij,ij->i", rows, rows)
        limit = _USUAL * np.median(lengths) or np.inf
        centre = rows[lengths <= limit].mean(axis=0)
        spread = np.minimum(np.square(rows - centre).sum(axis=1), limit).mean()
        return replace(embedding, centre=centre, factor=1 / np.sqrt(spread or 1))

    def apply(self, points: Points, chosen: Array) -> Array:
        inputs = len(self.scales.centres) if self.scales else 1
        width = inputs if self.basis is None else self.basis.shape[1]
        out = np.empty((len(chosen), width), np.float32)
        step = _BLOCK_ITEMS // max(inputs, width) + 1
        for first in range(0, len(chosen), step):
            block = self._project(points.take(chosen[first : first + step]))
            out[first : first + step] = (block - self.centre) * self.factor
        return out

    def _project(self, rows: Features) -> Features:
        rows = self.scales.apply(rows) if self.scales else _pick_columns(rows, self.columns)
        return rows if self.basis is None else rows.astype(np.float32) @ self.basis


def _pick_columns(rows: Sparse, columns: Array) -> Sparse:
    """rows[:, columns] for rising columns, without SciPy's table as long as a row, which may be vast."""
    places = np.minimum(np.searchsorted(columns, rows.indices), len(columns) - 1)
    values = rows.data * (columns[places] == rows.indices)
    return sp.csr_array((values, places, rows.indptr), shape=(rows.shape[0], len(columns)))


def _leading_directions(rows: Features, count: int, rng: np.random.Generator) -> Array:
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
