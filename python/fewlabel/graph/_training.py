"""The graph that a learner is fitted on, and how its results reach rows outside it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from fewlabel._utils import Array, Features, Run, Sparse
from fewlabel.graph._index import PointIndex
from fewlabel.graph._neighbors import drop_self
from fewlabel.graph._points import Space
from fewlabel.graph._weights import (
    LEAST_TRUST,
    check_graph,
    check_weights,
    gaussian_weights,
    inverse_square_weights,
    link,
    symmetrize,
    trust_by_distance,
)

# A row that no label reaches keeps at most this share of its best guess; the rest is spread evenly.
_UNREACHED_TRUST = 0.5
# A link is remote beyond this many radii of its far end, and of nine nodes in ten.
_REMOTE = 5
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
        cls, X: Features, known: Array, n_neighbors: int, metric: str, method: str, seed: int, run: Run
    ) -> "FeatureGraph":
        """`known` marks the labelled rows, which keep their links however remote they are."""
        space = Space.of(X, metric)
        points = space.points(X, run, training=True).shuffled(seed)
        index = PointIndex.build(points, n_neighbors, seed, run, method)
        return cls.from_neighbors(*drop_self(*index.search(None, run)), known, space, index, seed)

    @classmethod
    def from_neighbors(
        cls, ids: Array, distances: Array, known: Array, space: Space, index: PointIndex, seed: int
    ) -> "FeatureGraph":
        """From each indexed point's other neighbours, for a learner that also uses them itself."""
        points = index.points
        radii = distances.max(axis=1, initial=0)
        # Outliers, and clumps too small to fill each other's neighbours, would borrow the confidence of
        # whatever lies nearest. Cut off, they are reported as unreached.
        remote = distances > _REMOTE * np.maximum(radii, np.quantile(radii, 0.9))[ids]
        remote[points.of_row[known]] = False
        weights = symmetrize(link(ids, gaussian_weights(distances, space) * ~remote, len(points)))
        return cls(weights, points.of_row, space, index, radii, seed)

    def extend(self, distributions: Array, X: Features, run: Run) -> Array:
        """Distributions for new rows, from those of the nodes."""
        queries = self.space.points(X, run)
        return self._interpolate(*self.index.search(queries, run), distributions, slice(None))[queries.of_row]

    def guess_unreached(self, distributions: Array, reached: Array, run: Run) -> Array:
        """Distributions for the nodes outside `reached`, from the nearest nodes inside it."""
        sources, queries = (self.index.points.subset(np.flatnonzero(part)) for part in (reached, ~reached))
        method = "exact" if self.index.exact or len(queries) <= _FEW_QUERIES else "auto"
        index = PointIndex.build(sources, self.index.n_neighbors, self.seed, run, method)
        return _temper(
            self._interpolate(*index.search(queries, run), distributions, reached), _UNREACHED_TRUST
        )

    def _interpolate(self, ids: Array, distances: Array, distributions: Array, among: Array | slice) -> Array:
        """The mean over neighbours `ids` of the nodes `among`, weighted by 1 / d^2.

        A row equal to a node gets that node's result. Trust falls once a row is further from its nearest node
        than twice those neighbours' own reach.
        """
        radii, distributions = self.radii[among], distributions[among]
        weights = inverse_square_weights(distances) * (distances < self.space.horizon)
        means = _weighted_means(link(ids, weights, len(radii)), distributions)
        trust = trust_by_distance(distances[:, 0], radii[ids])
        return _temper(means, np.maximum(trust, LEAST_TRUST)[:, None])


@dataclass(frozen=True)
class GivenGraph:
    """A ready-made graph. Its nodes are the rows, and a new row is its weights to them."""

    weights: Sparse
    nodes: Array

    @classmethod
    def build(cls, X: Features) -> "GivenGraph":
        return cls(check_graph(X), np.arange(X.shape[0]))

    def extend(self, distributions: Array, X: Features, run: Run) -> Array:
        return _weighted_means(check_weights(X), distributions)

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


def _weighted_means(weights: Sparse, distributions: Array) -> Array:
    """A row without any weight gets the overall class shares, with little trust."""
    sums = weights @ distributions
    if (unlinked := ~sums.any(axis=1)).any():
        sums[unlinked] = _temper(distributions.mean(axis=0), _UNREACHED_TRUST)
    return sums / sums.sum(axis=1, keepdims=True)


def _temper(distributions: Array, trust: Array | float) -> Array:
    return trust * distributions + (1 - trust) / distributions.shape[-1]
