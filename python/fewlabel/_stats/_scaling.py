"""Dense columns in any units, brought to comparable sizes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel._operators import Centering, Scaling
from fewlabel._stats._sentinels import sentinel_limits
from fewlabel._utils import Array

_FURTHEST = 1e6  # no coordinate is larger, so that its square is safe in single precision
_KNOTS = 128
_WILD_VECTOR = 8  # times as far from the middle as most
_MOST_RANGES = 2  # a column counts as no wider than this many times its middle 98%


def fit_scaling(sample: Array, scaling: str = "auto") -> Scaling:
    sample = np.sort(np.ascontiguousarray(sample.T)).T.astype(np.float64)  # each column on its own
    limits = None if scaling == "none" else sentinel_limits(sample)
    return replace(_fit(sample if limits is None else np.clip(sample, *limits), scaling), limits=limits)


def rank_knots(column: Array) -> Array:
    """A row of some of the column's values, above a row of their mid-ranks from 0 to 1."""
    ordered = np.sort(column)
    values = np.unique(ordered[np.linspace(0, len(column) - 1, _KNOTS).astype(np.intp)])
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    return np.array([values, ranks / (2 * len(column))])


def _fit(sample: Array, scaling: str) -> Scaling:
    """From sorted columns, which the functions below take too."""
    centres = sample[(len(sample) - 1) // 2 : len(sample) // 2 + 1].mean(axis=0)
    offsets = sample - centres
    spreads = np.abs(offsets).mean(axis=0)
    if scaling == "none" or not spreads.any():
        return Scaling(centres, np.full(len(centres), spreads.max() or 1), _FURTHEST)
    coded = _coded_columns(offsets) if scaling == "auto" else None
    if scaling == "auto" and coded is None and (units := _shared_units(offsets)) is not None:
        return Scaling(centres, units, _FURTHEST)
    # A column's unit is its mean distance from the median, which an outlier could set alone.
    usual = np.quantile(np.abs(offsets), 0.99, axis=0, method="lower")
    spreads = np.minimum(np.abs(offsets), np.where(usual > 0, usual, np.inf)).mean(axis=0)
    units = np.where(spreads > 0, spreads, np.inf)
    damped = np.arcsinh(offsets / units)
    deviations = damped.std(axis=0)
    if coded is not None:  # at a spread of 1, each level of a category would outweigh a measurement
        deviations[coded] = np.ptp(damped[:, coded], axis=0)
    return Scaling(centres, units, _FURTHEST, 1 / np.where(deviations > 0, deviations, np.inf))


def _coded_columns(offsets: Array) -> Array | None:
    """Which columns have two values, if most do, as after one-hot encoding, and some are measurements."""
    low, high = offsets[0], offsets[-1]
    coded = (high > low) & ((offsets == low) | (offsets == high)).all(axis=0)
    if 2 * coded.sum() <= np.count_nonzero(high > low):
        return None
    # Counts of words are mostly 0 or 1 too, but the others among them are mostly at their median.
    others = offsets[:, (high > low) & ~coded]
    return coded if others.size and np.mean(others == 0) < 0.5 else None


def _shared_units(offsets: Array) -> Array | None:
    """If the columns seem to share a unit, as pixels or principal components do, their relative sizes carry
    information. Only a column far wider than the rest is then shrunk."""
    ranges, last = offsets[-1] - offsets[0], len(offsets) - 1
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
    usual = offsets[int(0.99 * last)] - offsets[int(np.ceil(0.01 * last))]
    return np.maximum(np.where(usual > 0, np.minimum(ranges, _MOST_RANGES * usual), ranges) / 2, high)


def fit_centering(sample: Array, widths: Sequence[int], lengths: Sequence[float]) -> Centering:
    """Each of several vectors about its mean, with one factor for a root mean square length of its choice.

    A wild one has no part in either, and is shortened.
    """
    centres, factors, limits = [], [], []
    for part, length in zip(np.hsplit(sample, np.cumsum(widths)[:-1]), lengths, strict=True):
        present = (part[part.any(axis=1)] if part.any() else part).astype(np.float64)
        distances = np.linalg.norm(present - np.median(present, axis=0), axis=1)
        if distances.any():
            present = present[distances <= _WILD_VECTOR * np.median(distances[distances > 0])]
        spread = np.sqrt(present.var(axis=0).sum())
        limits.append(_WILD_VECTOR * length / np.sqrt(max(np.mean(distances > 0), 1e-3)))
        centres.append(present.mean(axis=0))
        factors.append(length / spread if spread > 1e-30 else 1)
    return Centering(
        np.array(widths),
        np.concatenate(centres, dtype="f"),
        np.repeat(factors, widths).astype("f"),
        np.array(limits),
    )
