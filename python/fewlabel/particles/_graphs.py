"""The graphs that particles compete on."""

import numpy as np

from fewlabel._utils import Array, Features, Run, Sparse
from fewlabel.graph import NeighborGraph, Space, link, symmetrize
from fewlabel.labels import Labels

_WIDE, _NARROW = 25, 10
_SPARE = 5  # further neighbours, among which ties for the last place are settled


def build_graphs(
    X: Features, labels: Labels, n_neighbors: int | None, metric: str, method: str, seed: int, run: Run
) -> tuple[NeighborGraph, Sparse]:
    """A narrow, weighted graph that follows fine structure, and a wide, unweighted one that outvotes noise.

    Without `n_neighbors`, small data gets neighbourhoods that fit inside an average class.
    """
    space = Space.of(X, metric)
    points = space.points(X, run, training=True).shuffled(seed)
    size, classes = len(points), len(labels.classes)
    wide = n_neighbors or min(_WIDE, max(size // (2 * classes), min(_NARROW, size // classes - 1), 1))
    graph = NeighborGraph.build(space, points, wide + _SPARE, seed, run, method)
    _settle_ties(graph.ids, graph.distances)
    graph = graph.nearest(wide)
    return graph.nearest(_NARROW), symmetrize(link(graph.ids, np.sign(graph.affinities()), size)).sign()


def _settle_ties(ids: Array, distances: Array) -> None:
    """Order neighbours that are equally far, but for rounding, by their number, in place.

    One changed link changes the whole walk, so otherwise the units of whole-number data would matter.
    """
    further = distances[:, 1:] > distances[:, :-1] * (1 + 1e-10)
    rows = np.flatnonzero(~further.all(axis=1))
    ranks = np.cumsum(np.pad(further[rows], [(0, 0), (1, 0)]), axis=1)[:, : ids.shape[1]]
    ids[rows] = np.take_along_axis(ids[rows], np.argsort(ranks * len(ids) + ids[rows], axis=1), axis=1)
