"""The SVM's graph, and scores for rows outside it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import (
    LEAST_TRUST,
    PointIndex,
    Points,
    Space,
    drop_self,
    gaussian_weights,
    link,
    symmetrize,
    trust_by_distance,
)

# Links that only one end makes cross between classes most often. They keep this much, to connect the graph.
_ONE_WAY_SHARE = 0.2


def mutual_graph(index: PointIndex, space: Space, run: Run) -> tuple[Sparse, Array]:
    """W = sqrt(A o A^T) + 0.2 (A + A^T) / 2 at a mean degree of 1, and the distances to the last neighbours.

    A holds each point's Gaussian weights to its neighbours, and o multiplies entry by entry.
    """
    ids, distances = drop_self(*index.search(None, run))
    directed = link(ids, gaussian_weights(distances, space), len(ids))
    graph = sp.csr_array(directed.multiply(directed.T).sqrt() + _ONE_WAY_SHARE * symmetrize(directed))
    graph.data *= len(ids) / (graph.sum() or 1)
    return graph, distances.max(axis=1, initial=0)


@dataclass(frozen=True)
class NodeScores:
    """A function known at the graph's nodes alone."""

    space: Space
    index: PointIndex
    radii: Array
    values: Array

    def scores(self, queries: Points, run: Run) -> Array:
        """The nearest nodes' weighted mean. A row equal to a node gets that node's score.

        Scores fade once a row is further from its nearest node than twice those nodes' own reach.
        """
        ids, distances = self.index.search(queries, run)
        nearest = distances[:, :1]
        radii = self.radii[ids]
        # The weight of a mutual link, over the distance.
        stretch = _ratio(distances, distances[:, -1:]) ** 2 + np.minimum(_ratio(distances, radii), 10) ** 2
        weights = np.exp(-2 * stretch) * np.where(distances > nearest, _ratio(nearest, distances), 1)
        related = distances < self.space.horizon
        weights[~related] *= LEAST_TRUST
        trust = trust_by_distance(distances[:, 0], radii)[:, None]
        weights *= np.maximum(trust * related[:, :1], LEAST_TRUST) / weights.sum(axis=1, keepdims=True)
        return link(ids, weights, len(self.values)) @ self.values


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below > 0, below, 1)
