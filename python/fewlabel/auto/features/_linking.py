"""The graph that links each row of a view to its neighbours."""

from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array, Run, core
from fewlabel.auto import _constants as c
from fewlabel.auto._graph import Graph
from fewlabel.graph import Neighbors, PointIndex, Space, drop_self, link, remote_links, symmetrize

_MOST_EXACT = 4096  # points; beyond them an index repays itself, as new rows search it too


class Linked(NamedTuple):
    graph: Graph
    search: Neighbors  # among its vertices
    ids: Array  # of each one's neighbours, nearest first
    radii: Array


def index_of(view: Array, seed: int, run: Run) -> PointIndex:
    points = Space("euclidean", view.shape[1], False, view.dtype).points(view, run)
    method = "approximate" if len(points) > _MOST_EXACT else "exact"
    return PointIndex.build(points, int(np.clip(len(points) // 4, 1, c.NEIGHBORS)), seed, run, method)


def neighbor_graph(view: Array, seed: int, run: Run) -> Linked:
    """Of mostly mutual neighbours."""
    points = (index := index_of(view, seed, run)).points
    ids, distances = drop_self(*index.search(None, run))
    weights = core.excess_weights(distances, c.NEIGHBOR_DECAY, run)
    weights[remote_links(ids, distances, c.REMOTE)] = 0
    graph = Graph(symmetrize(link(ids, weights, len(points)), c.ONE_WAY, run.threads), points.of_row)
    return Linked(graph, Neighbors(index), ids, distances[:, -1:].sum(axis=1))
