"""Nearest neighbours, the weighted graphs built from them, and interpolation to new rows."""

from fewlabel.graph._embedding import Embedding, as_points, input_space, leading_directions
from fewlabel.graph._estimator import GraphClassifier
from fewlabel.graph._graphs import Graph, NeighborGraph, PrecomputedGraph, knn_graph
from fewlabel.graph._index import PointIndex
from fewlabel.graph._interpolation import LinkMean, NeighborMean, Neighbors, Proximity, interpolator
from fewlabel.graph._neighbors import NeighborIndex, drop_self, knn
from fewlabel.graph._points import Points, Space
from fewlabel.graph._solver import GraphSolver
from fewlabel.graph._weights import check_graph, link, remote_links, symmetrize

__all__ = [
    "Embedding",
    "Graph",
    "GraphClassifier",
    "GraphSolver",
    "LinkMean",
    "NeighborGraph",
    "NeighborIndex",
    "NeighborMean",
    "Neighbors",
    "PointIndex",
    "Points",
    "PrecomputedGraph",
    "Proximity",
    "Space",
    "as_points",
    "check_graph",
    "drop_self",
    "input_space",
    "interpolator",
    "knn",
    "knn_graph",
    "leading_directions",
    "link",
    "remote_links",
    "symmetrize",
]
