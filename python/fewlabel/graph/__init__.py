"""Nearest neighbours and the weighted graphs built from them."""

from fewlabel.graph._embedding import Embedding, as_points, input_space, leading_directions
from fewlabel.graph._estimator import GraphClassifier
from fewlabel.graph._index import PointIndex
from fewlabel.graph._interpolation import NeighborMean, Neighbors, Proximity
from fewlabel.graph._neighbors import NeighborIndex, drop_self, knn
from fewlabel.graph._points import Points, Space
from fewlabel.graph._solver import GraphSolver
from fewlabel.graph._training import FeatureGraph, GivenGraph
from fewlabel.graph._weights import (
    LEAST_TRUST,
    check_graph,
    gaussian_weights,
    knn_graph,
    link,
    remote_links,
    symmetrize,
    trust_by_distance,
)

__all__ = [
    "LEAST_TRUST",
    "Embedding",
    "FeatureGraph",
    "GivenGraph",
    "GraphClassifier",
    "GraphSolver",
    "NeighborIndex",
    "NeighborMean",
    "Neighbors",
    "PointIndex",
    "Points",
    "Proximity",
    "Space",
    "as_points",
    "check_graph",
    "drop_self",
    "gaussian_weights",
    "input_space",
    "knn",
    "knn_graph",
    "leading_directions",
    "link",
    "remote_links",
    "symmetrize",
    "trust_by_distance",
]
