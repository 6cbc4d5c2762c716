"""Operators that interpolate values at a graph's nodes to other rows."""

import math
from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Mix, Operator, Program
from fewlabel._utils import Array, Features, Run, Sparse, core
from fewlabel.graph._embedding import as_points
from fewlabel.graph._index import PointIndex
from fewlabel.graph._points import Points, Space
from fewlabel.graph._weights import check_weights, link

_LEAST_TRUST = 1e-6  # even the remotest row keeps enough of its guess to decide its class

Neighborhoods = tuple[Array, Array]  # for each row, its nearest nodes and their distances, nearest first


@dataclass(frozen=True)
class Neighbors(Operator):
    """Without a `space`, the rows must be finite, and of the index's own type."""

    index: PointIndex
    space: Space | None = None

    def __call__(self, rows: Features | Points, run: Run) -> Neighborhoods:
        if self.space is None:
            dense = np.ascontiguousarray(rows, self.index.points.matrix.dtype)
            return self.index.search(as_points(dense), run)
        points = self.space.points(rows, run)
        ids, distances = self.index.search(points, run)
        return ids[points.of_row], distances[points.of_row]


@dataclass(frozen=True)
class NeighborMean(Operator):
    """The neighbours' `values`, weighted by 1 / distance^`power`. A row equal to a node gets that node's.

    With `radii`, a weight is multiplied by exp(-`decay` (a^2 + b^2)), where a is the distance over that to
    the last neighbour, and b the distance over the node's radius, up to `max_ratio`. From the `horizon` on
    it is multiplied by `far_weight`. A row without any weight gets `fallback`.
    """

    values: Array
    power: float = 2.0
    fallback: Array | float = 0.0
    horizon: float = math.inf
    far_weight: float = 0.0
    radii: Array | None = None
    decay: float = 0.0
    max_ratio: float = 0.0

    def __call__(self, neighbors: Neighborhoods) -> Array:
        ids, distances = neighbors
        nearest = distances[:, :1]
        weights = np.where(distances > nearest, _ratio(nearest, distances), 1) ** self.power
        if self.radii is not None:
            to_radii = np.minimum(_ratio(distances, self.radii[ids]), self.max_ratio)
            weights *= np.exp(-self.decay * (_ratio(distances, distances[:, -1:]) ** 2 + to_radii**2))
        weights[distances >= self.horizon] *= self.far_weight
        return _weighted_mean(link(ids, weights, len(self.values)), self.values, self.fallback)

    def is_consistent(self) -> bool:
        return self.radii is None or self.radii.shape == self.values.shape[:1]


@dataclass(frozen=True)
class LinkMean(Operator):
    """The neighbours' `values`, weighted by exp(-`decay` e) / distance^2, where e is the squared distance's
    excess over the nearest's, as a share of the last's. Beyond a node's radius, a weight is `one_way` times
    that."""

    values: Array
    radii: Array
    decay: float
    one_way: float

    def __call__(self, neighbors: Neighborhoods) -> Array:
        ids, distances = neighbors
        weights = core.excess_weights(distances, self.decay, Run(1))
        weights *= ((distances[:, :1] + 1e-30) / (distances + 1e-30)) ** 2
        weights *= np.where(distances > self.radii.take(ids), self.one_way, 1)
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("ij,ijk->ik", weights.astype(self.values.dtype), self.values.take(ids, axis=0))

    def is_consistent(self) -> bool:
        return self.values.ndim == 2 and self.radii.shape == self.values.shape[:1]


@dataclass(frozen=True)
class WeightedMean(Operator):
    """The mean of `values` under each row of non-negative weights; `fallback` for a row of zeros."""

    values: Array
    fallback: Array | float

    def __call__(self, weights: Features) -> Array:
        return _weighted_mean(check_weights(weights), self.values, self.fallback)


@dataclass(frozen=True)
class Proximity(Operator):
    """1 while a row's nearest node is within `span` times the largest of its neighbours' `radii`. Beyond
    that it falls as 1 / distance, and from the `horizon` on it is 0."""

    radii: Array
    span: float = 2.0
    horizon: float = math.inf

    def __call__(self, neighbors: Neighborhoods) -> Array:
        limit, nearest = self.span * self.radii[neighbors[0]].max(axis=1), neighbors[1][:, 0]
        return np.where(nearest > limit, _ratio(limit, nearest), 1) * (nearest < self.horizon)


def interpolator(neighbors: Neighbors, mean: NeighborMean, proximity: Proximity, neutral: float) -> Program:
    """From "X" to "scores": the neighbours' mean, which fades to `neutral` far from the nodes."""
    program = Program().then("neighbors", neighbors, "X", "run").then("mean", mean)
    program = program.then("trust", proximity, "neighbors")
    return program.then("scores", Mix(neutral, least_trust=_LEAST_TRUST), "mean", "trust")


def _weighted_mean(weights: Sparse, values: Array, fallback: Array | float) -> Array:
    if weights.indices.max(initial=0) >= len(values):  # SciPy would not check
        raise ValueError("The model is damaged: it has more nodes than values.")
    totals = weights.sum(axis=1)
    weights.data = _ratio(weights.data, np.repeat(totals, np.diff(weights.indptr)))
    means = weights @ values
    means[totals == 0] = fallback
    return means


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below > 0, below, 1)
