"""The graph that a learner is fitted on, and how its results reach rows outside it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from fewlabel._runtime import Run
from fewlabel._typing import Array, Features, Sparse
from fewlabel.graph._index import PointIndex
from fewlabel.graph._points import Points, Space
from fewlabel.graph._weights import check_graph, check_weights, link, symmetrize, weighted_neighbors

# A row that no label reaches keeps at most this share of its best guess; the rest is spread evenly.
_UNREACHED_TRUST = 0.5
# Even the remotest row keeps enough of its guess to decide its class.
_LEAST_TRUST = 1e-6
# Up to this many unreached nodes, searching exactly is quicker than building an index.
_FEW_QUERIES = 1000


@dataclass(frozen=True)
class FeatureGraph:
    """The neighbour graph of the distinct training rows."""

    weights: Sparse
    nodes: Array  # each training row's node
    space: Space
    index: PointIndex
    radii: Array  # each node's distance to its furthest neighbour
    seed: int

    @classmethod
    def build(
        cls, X: Features, n_neighbors: int, metric: str, method: str, seed: int, run: Run
    ) -> "FeatureGraph":
        space = Space.of(X, metric)
        points = space.points(X, run, training=True)
        index = PointIndex.build(points, n_neighbors, seed, run, method)
        ids, weights, radii = weighted_neighbors(index, run)
        return cls(symmetrize(link(ids, weights, len(points))), points.of_row, space, index, radii, seed)

    def extend(self, distributions: Array, X: Features, run: Run) -> Array:
        """Distributions for new rows, from those of the nodes."""
        queries = self.space.points(X, run)
        return _interpolate(self.index, self.radii, distributions, queries, run)[queries.of_row]

    def guess_unreached(self, distributions: Array, reached: Array, run: Run) -> Array:
        """Distributions for the nodes outside `reached`, from the nearest nodes inside it."""
        sources, queries = (self.index.points.subset(np.flatnonzero(part)) for part in (reached, ~reached))
        method = "exact" if self.index.exact or len(queries) <= _FEW_QUERIES else "auto"
        index = PointIndex.build(sources, self.index.n_neighbors, self.seed, run, method)
        guesses = _interpolate(index, self.radii[reached], distributions[reached], queries, run)
        return _temper(guesses, _UNREACHED_TRUST)


@dataclass(frozen=True)
class GivenGraph:
    """A ready-made graph. Its nodes are the rows, and a new row is its weights to them."""

    weights: Sparse
    nodes: Array

    @classmethod
    def build(cls, X: Features) -> "GivenGraph":
        return cls(check_graph(X), np.arange(X.shape[0]))

    def extend(self, distributions: Array, X: Features, run: Run) -> Array:
        sums = check_weights(X) @ distributions
        sums[~sums.any(axis=1)] = _temper(distributions.mean(axis=0), _UNREACHED_TRUST)
        return sums / sums.sum(axis=1, keepdims=True)

    def guess_unreached(self, distributions: Array, reached: Array, run: Run) -> Array:
        """From the reached node fewest links away; without one, the overall class shares."""
        *_, sources = dijkstra(
            self.weights,
            indices=np.flatnonzero(reached),
            return_predecessors=True,
            unweighted=True,
            min_only=True,
        )
        sources = sources[~reached]
        overall = distributions[reached].mean(axis=0)
        guesses = np.where(sources[:, None] >= 0, distributions[np.maximum(sources, 0)], overall)
        return _temper(guesses, _UNREACHED_TRUST)


def _interpolate(index: PointIndex, radii: Array, distributions: Array, queries: Points, run: Run) -> Array:
    """The neighbours' mean, weighted by 1 / d^2, so that a row equal to a node gets that node's result.

    Trust falls once a row is further from its nearest node than twice those neighbours' own reach.
    """
    ids, distances = index.search(queries, run)
    nearest = distances[:, :1]
    weights = np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest) ** 2
    means = link(ids, weights / weights.sum(axis=1, keepdims=True), len(radii)) @ distributions
    reach = 2 * radii[ids].max(axis=1, keepdims=True)
    trust = np.divide(reach, nearest, out=np.ones_like(reach), where=nearest > reach)
    return _temper(means, np.maximum(trust, _LEAST_TRUST))


def _temper(distributions: Array, trust: Array | float) -> Array:
    return trust * distributions + (1 - trust) / distributions.shape[-1]
