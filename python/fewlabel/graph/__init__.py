"""Nearest neighbours and the weighted graphs built from them."""

from fewlabel.graph._neighbors import NeighborIndex, knn
from fewlabel.graph._weights import knn_graph

__all__ = ["NeighborIndex", "knn", "knn_graph"]
