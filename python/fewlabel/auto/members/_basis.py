"""Each column as a few basis functions, with descriptors that say what kind of feature each is."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fewlabel._operators import Concatenate, PiecewiseLinear, Program, Scaling, Select
from fewlabel._stats import rank_knots
from fewlabel._utils import Array

NORMAL_SCORE, VALUE, RAMP, FLAG, GAP, COMPONENT = range(6)

_RAMPS, _RAMP_WIDTH = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), 0.2  # in ranks from 0 to 1
FEATURES_OF_A_NUMBER = 2 + len(_RAMPS)
_FURTHEST = 4  # standard deviations
_MOST_FLAGS, _MOST_COMPONENTS = 20, 6  # of one column; and of the table
_LEAST_VARIANCE = 0.002


class Basis(NamedTuple):
    """What is known of the features before any label. Each has a mean of 0."""

    descriptors: Array  # features by descriptors
    variances: Array
    column: Array  # of each feature, from 0; a component counts as a column
    features_of: Array  # each column's, padded by repeats


def fit_basis(columns: Array, sources: Array, components: Array, kept: Array) -> tuple[Program, Basis]:
    """From a sample of the views "columns" and "components". `sources` has the table's column for each of
    the former's, of which only the `kept` are used."""
    ordered = np.sort(columns[:, kept], axis=0)
    levels = np.zeros(columns.shape[1], int)
    levels[kept] = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    numbers, flags = np.flatnonzero(levels > 2), _commonest_flags(columns, sources, levels == 2)
    count, leading = len(numbers), min(max((len(numbers) + len(flags)) // 3, 1), _MOST_COMPONENTS)
    leading = min(leading, components.shape[1])

    knots = [rank_knots(column) for column in columns[:, numbers].T]
    values = _standardising(columns[:, numbers], _FURTHEST)
    ramps = Scaling(cuts := np.repeat(_RAMPS, count).astype("f"), np.full_like(cuts, _RAMP_WIDTH), 0.5)
    program = (
        Program()
        .then("basis numbers", Select(numbers), "columns")
        .then("basis ranks", PiecewiseLinear(tuple(knots)))
        .then("basis ramps", Concatenate(), "dtype", *["basis ranks"] * len(_RAMPS))
        .then("basis ramps", ramps if count else Select(numbers))
        .then(
            "basis scores", PiecewiseLinear(tuple(np.array([x, ndtri(u)]) for x, u in knots)), "basis numbers"
        )
        .then("basis values", values, "basis numbers")
        .then("basis flags", Select(flags), "columns")
        .then("basis components", Select(np.arange(leading)), "components")
    )
    parts = [f"basis {name}" for name in ("scores", "values", "ramps", "flags", "components")]
    program = program.then("basis", Concatenate(), "dtype", *parts)
    raw = program(columns=columns, components=components, dtype=np.float32)

    gaps = np.isin(sources[flags], sources[numbers])
    kinds = np.r_[
        np.repeat([NORMAL_SCORE, VALUE, *[RAMP] * len(_RAMPS)], count), FLAG + gaps, [COMPONENT] * leading
    ]
    origins = np.r_[np.tile(numbers, FEATURES_OF_A_NUMBER), flags]
    source = np.r_[sources[origins], sources.max() + 1 + np.arange(leading)]
    units = np.select([kinds == RAMP, np.isin(kinds, (FLAG, GAP))], [1, np.ptp(raw, axis=0)], raw.std(axis=0))
    scaling = Scaling(raw.mean(axis=0), np.maximum(units, 1e-6).astype("f"), 2 * _FURTHEST)
    features = scaling(raw)
    variances = features.var(axis=0)

    place = np.r_[np.zeros(2 * count), np.repeat(np.abs(2 * _RAMPS - 1), count), np.zeros(len(flags))]
    spreads = components.var(axis=0)[:leading]
    descriptors = np.c_[
        np.eye(6)[kinds],
        np.log(variances + 1e-4) / 2,
        np.r_[np.log(np.minimum(levels[origins], 100)) / 2 - 1, np.zeros(leading)],
        np.log1p(np.abs(np.mean(features * features * features, axis=0)) / (variances + 1e-6) ** 1.5),
        np.r_[place, np.arange(leading) / 5],
        _redundancy(features, source, np.isin(kinds, (NORMAL_SCORE, FLAG, GAP))),
        np.log(np.bincount(source)[source]) / 2,
        np.r_[np.zeros(len(origins)), np.log(spreads / (components.var(axis=0).mean() + 1e-12) + 1e-3)],
    ]
    used = np.flatnonzero((variances > _LEAST_VARIANCE) | (kinds == COMPONENT))
    column = np.unique(source[used], return_inverse=True)[1]
    own = np.split(np.argsort(column, kind="stable"), np.cumsum(np.bincount(column))[:-1])
    features_of = np.array([np.resize(each, max(map(len, own))) for each in own])
    basis = Basis(descriptors[used].astype("f"), variances[used], column, features_of)
    return program.then("basis", scaling).then("basis", Select(used)), basis


def _standardising(sample: Array, bound: float) -> Scaling:
    return Scaling(sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-30), bound)


def _commonest_flags(columns: Array, sources: Array, two_valued: Array) -> Array:
    flags = np.flatnonzero(two_valued)
    shares = np.mean(columns[:, flags] > columns[:, flags].min(axis=0), axis=0)
    order = np.lexsort((-shares, sources[flags]))
    flags, shares, own = flags[order], shares[order], sources[flags][order]
    places = np.arange(len(flags)) - np.searchsorted(own, own)
    repeats_first = (places == 1) & np.isclose(shares + np.roll(shares, 1), 1)  # as "no" does "yes"
    return np.sort(flags[(places < _MOST_FLAGS) & ~repeats_first])


def _redundancy(features: Array, source: Array, base: Array) -> Array:
    """log(1 + the sum), and the largest, of each feature's r^2 with the `base` features of other columns."""
    unit = features / (np.linalg.norm(features, axis=0) + 1e-6)
    squares = (unit.T @ unit[:, base]) ** 2 * (source[:, None] != source[base])
    return np.c_[np.log1p(squares.sum(axis=1)), squares.max(axis=1, initial=0)]
