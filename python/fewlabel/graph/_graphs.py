"""The two kinds of graph that learners are fitted on: built from nearest neighbours, or precomputed."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from fewlabel._operators import Mix, Program
from fewlabel._utils import Array, Run, Seed, Sparse, Table, check_features, check_integer, draw_seed, running
from fewlabel.graph._index import DEFAULT_RECALL, PointIndex
from fewlabel.graph._interpolation import NeighborMean, Neighbors, Proximity, WeightedMean, interpolator
from fewlabel.graph._neighbors import drop_self, require_rows
from fewlabel.graph._points import Points, Space
from fewlabel.graph._weights import check_graph, link, remote_links, symmetrize

_UNREACHED_TRUST = 0.5  # the weight of a guess where no label reaches; the rest is spread evenly
_REMOTE_RADII = 5
_FEW_QUERIES = 1000  # up to this many unreached nodes, searching exactly is quicker than building an index


@dataclass(frozen=True)
class NeighborGraph:
    """Each distinct row, or node, with its nearest other nodes."""

    space: Space
    index: PointIndex
    seed: int
    ids: Array
    distances: Array

    @classmethod
    def build(
        cls,
        space: Space,
        points: Points,
        n_neighbors: int,
        seed: int,
        run: Run,
        method: str = "auto",
        recall: float | None = None,
    ) -> "NeighborGraph":
        index = PointIndex.build(points, n_neighbors, seed, run, method, recall)
        return cls(space, index, seed, *drop_self(*index.search(None, run)))

    @property
    def nodes(self) -> Array:
        """Each training row's node."""
        return self.index.points.of_row

    @property
    def radii(self) -> Array:
        """Each node's distance to its furthest neighbour."""
        return self.distances.max(axis=1, initial=0)

    def nearest(self, count: int) -> "NeighborGraph":
        """With at most `count` neighbours to a node."""
        index = replace(self.index, n_neighbors=min(count, self.index.n_neighbors))
        return replace(self, index=index, ids=self.ids[:, :count], distances=self.distances[:, :count])

    def affinities(self) -> Array:
        """exp(-4 d^2 / radius^2) for each neighbour, and 0 beyond the space's horizon."""
        radii = self.radii[:, None]
        related = self.distances < self.space.horizon
        return np.exp(-4 * (self.distances / np.where(radii > 0, radii, 1)) ** 2) * related

    def weights(self, known: Array | None = None, one_way: float | None = None) -> Sparse:
        """The affinities, made symmetric as `symmetrize` does.

        Given the mask `known` of the labelled rows, the other nodes lose their remote links.
        """
        affinities = self.affinities()
        if known is not None:
            remote = remote_links(self.ids, self.distances, _REMOTE_RADII)
            remote[self.nodes[known]] = False
            affinities[remote] = 0
        return symmetrize(link(self.ids, affinities, len(self.ids)), one_way)

    def predictor(self, distributions: Array) -> Program:
        """Distributions for new rows, from those of the nodes."""
        return self._interpolator(self.index, self.radii, distributions)

    def guess_unreached(self, distributions: Array, reached: Array, run: Run) -> Array:
        """Distributions for the nodes outside `reached`, from the nearest nodes inside it."""
        sources, queries = (self.index.points.subset(np.flatnonzero(part)) for part in (reached, ~reached))
        method = "exact" if self.index.exact or len(queries) <= _FEW_QUERIES else "auto"
        index = PointIndex.build(sources, self.index.n_neighbors, self.seed, run, method)
        guess = self._interpolator(index, self.radii[reached], distributions[reached])
        return _as_guess(guess(X=queries, run=run))

    def _interpolator(self, index: PointIndex, radii: Array, distributions: Array) -> Program:
        fallback = _as_guess(distributions.mean(axis=0))
        mean = NeighborMean(distributions, fallback=fallback, horizon=self.space.horizon)
        return interpolator(Neighbors(index, self.space), mean, Proximity(radii), 1 / len(fallback))


class PrecomputedGraph:
    """A graph whose nodes are the rows. A new row is its weights to them."""

    def __init__(self, X: Table) -> None:
        self.adjacency, self.nodes = check_graph(X), np.arange(X.shape[0])

    def weights(self, known: Array) -> Sparse:
        return self.adjacency

    def predictor(self, distributions: Array) -> Program:
        mean = WeightedMean(distributions, _as_guess(distributions.mean(axis=0)))
        return Program().then("scores", mean, "X")

    def guess_unreached(self, distributions: Array, reached: Array, run: Run) -> Array:
        """From the reached node fewest links away; without one, the mean of all reached nodes."""
        options = {"return_predecessors": True, "unweighted": True, "min_only": True}
        sources = dijkstra(self.adjacency, indices=np.flatnonzero(reached), **options)[-1][~reached]
        overall = distributions[reached].mean(axis=0)
        return _as_guess(np.where(sources[:, None] >= 0, distributions[np.maximum(sources, 0)], overall))


Graph = NeighborGraph | PrecomputedGraph


def _as_guess(distributions: Array) -> Array:
    return Mix(1 / distributions.shape[-1], _UNREACHED_TRUST)(distributions)


def knn_graph(
    X: Table,
    n_neighbors: int = 10,
    *,
    metric: str = "auto",
    method: str = "auto",
    recall: float = DEFAULT_RECALL,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Sparse:
    """Symmetric CSR weights W = (A + A^T) / 2, with A_ij = exp(-4 d_ij^2 / r_i^2) on i's neighbours.

    r_i is the distance to the furthest of them. Ties are broken at random, and under cosine, rows with
    nothing in common are not linked. Neighbours are distinct rows: each further copy of a row is linked to
    the first and repeats its links, at 1 / (number of copies) of the weight, so copies neither cut themselves
    off nor outweigh their surroundings. See `NeighborIndex` for the options.
    """
    features = check_features(X)
    n_neighbors = check_integer("n_neighbors", n_neighbors, 1)
    rows = features.shape[0]
    require_rows(rows, n_neighbors + 1, n_neighbors)
    with running(n_jobs, verbose) as run:
        space, seed = Space.of(features, metric), draw_seed(random_state)
        points = space.points(features, run, training=True).shuffled(seed)
        graph = NeighborGraph.build(space, points, n_neighbors, seed, run, method, recall)
    first_copy = points.rows[points.of_row]
    ids = np.column_stack([points.rows[graph.ids[points.of_row]], first_copy])
    weights = np.column_stack([graph.affinities()[points.of_row], first_copy != np.arange(rows)])
    copies = np.bincount(points.of_row)[points.of_row]
    return sp.csr_matrix(symmetrize(link(ids, weights / copies[:, None], rows)))
