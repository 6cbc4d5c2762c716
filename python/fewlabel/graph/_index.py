"""A nearest-neighbour index of distinct points: exact or approximate, dense or sparse."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel._utils import MAX_INDEX, Array, Caching, Run, check_choice, check_real, core
from fewlabel.graph._points import Points

DEFAULT_RECALL = 0.98
# method="auto" is exact up to this many points, and up to this many multiply-adds (about 0.2 s of one core).
_ALWAYS_EXACT_POINTS = 4096
_ALWAYS_EXACT_WORK = 1e10
# A learner's search scans this many points for each point, or this many pairs in all if that is more. Where
# that misses true neighbours, the data has so many dimensions that the points found are nearly as near.
_EFFORT = 2048
_FREE_PAIRS = 400_000_000


@dataclass(frozen=True)
class PointIndex(Caching):
    """Finds up to `n_neighbors` + 1 nearest points, so that a point can be its own first neighbour."""

    points: Points
    n_neighbors: int
    cells: Any = None  # the arrays of an approximate dense index, but for its packed copy of the points
    inverted: Any = None  # the arrays of a sparse index

    @classmethod
    def build(
        cls,
        points: Points,
        n_neighbors: int,
        seed: int,
        run: Run,
        method: str = "auto",
        recall: float | None = None,
    ) -> "PointIndex":
        """A given `recall` is reached at any cost. Without one, as for a learner's graph, the default is
        sought within a bound on the work for each dense point."""
        effort = MAX_INDEX if recall is not None else max(_EFFORT, _FREE_PAIRS // len(points))
        check_choice("method", method, ("auto", "exact", "approximate"))
        recall = check_real("recall", DEFAULT_RECALL if recall is None else recall, 0, 1, "(]")
        sparse = isinstance(points.matrix, tuple)
        count = min(n_neighbors + 1, len(points))
        work_per_pair = 200 if sparse else points.matrix.shape[1] + 8
        small = len(points) <= _ALWAYS_EXACT_POINTS or len(points) ** 2 * work_per_pair <= _ALWAYS_EXACT_WORK
        if method == "exact" or (method == "auto" and small) or count == len(points):
            recall = 1.0
        plan = (count, recall, seed, effort)
        if sparse:
            return cls(points, count - 1, inverted=core.build_inverted(points.chosen, plan, run))
        if recall == 1 or (cells := core.build_cells(points.chosen, plan, run)) is None:
            return cls(points, count - 1)
        index = cls(points, count - 1, _with_panels(cells, np.empty((0, 0), np.float32)))
        vars(index)["_packed"] = cells
        return index

    @cached_property
    def _packed(self) -> Any:
        return _with_panels(self.cells, core.pack_points(self.cells, self.points.chosen, Run(1)))

    @property
    def exact(self) -> bool:
        return self.cells is None and (self.inverted is None or self.inverted[-1] == 0)

    def search(self, queries: Points | None, run: Run) -> tuple[Array, Array]:
        """Point numbers and Euclidean distances, nearest first. Without `queries`, those of the points."""
        count = self.n_neighbors + 1
        asked = None if queries is None else queries.chosen
        if self.cells is not None:
            return core.search_cells(self._packed, self.points.chosen, asked, count, run)
        asked = asked or self.points.chosen
        if self.inverted is not None:
            return core.search_inverted(self.inverted, self.points.chosen, asked, count, run)
        return core.search_exact(self.points.chosen, asked, count, run)


def _with_panels(cells: Any, panels: Array) -> Any:
    *projection, ((centroids, starts, members, _, probes), *above), candidates = cells
    return *projection, [(centroids, starts, members, panels, probes), *above], candidates
