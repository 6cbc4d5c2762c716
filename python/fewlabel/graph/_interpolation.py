"""Operators that carry what is known at a graph's nodes to other rows."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Operator
from fewlabel._utils import Array, Features, Run
from fewlabel.graph._embedding import as_points
from fewlabel.graph._index import PointIndex
from fewlabel.graph._points import Space
from fewlabel.graph._weights import link

Neighborhoods = tuple[Array, Array]  # for each row, its nearest nodes and their distances, nearest first


@dataclass(frozen=True)
class Neighbors(Operator):
    """Without a `space`, the rows must be finite, and of the index's own type."""

    index: PointIndex
    space: Space | None = None

    def __call__(self, rows: Features, run: Run) -> Neighborhoods:
        if self.space is None:
            return self.index.search(
                as_points(np.ascontiguousarray(rows, self.index.points.matrix.dtype)), run
            )
        points = self.space.points(rows, run)
        ids, distances = self.index.search(points, run)
        return ids[points.of_row], distances[points.of_row]


@dataclass(frozen=True)
class NeighborMean(Operator):
    """The neighbours' `values`, weighted by 1 / distance^`power`. A row equal to a node gets that node's."""

    values: Array
    power: float = 2.0

    def __call__(self, neighbors: Neighborhoods) -> Array:
        ids, distances = neighbors
        nearest = distances[:, :1]
        weights = (
            np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest)
            ** self.power
        )
        if ids.max(initial=0) >= len(self.values):
            raise ValueError("The model is damaged: it has more nodes than values.")
        return link(ids, weights / weights.sum(axis=1, keepdims=True), len(self.values)) @ self.values


@dataclass(frozen=True)
class Proximity(Operator):
    """1 while a row's nearest node is within `span` times the largest of its neighbours' `radii`; then 1 /
    d."""

    radii: Array
    span: float = 2.0

    def __call__(self, neighbors: Neighborhoods) -> Array:
        limit, nearest = self.span * self.radii[neighbors[0]].max(axis=1), neighbors[1][:, 0]
        return np.divide(limit, nearest, out=np.ones_like(limit), where=nearest > limit)
