"""Where each row lies. A model keeps this for its embedding, as the predictor holds most of it anyway."""

from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array, row_blocks
from fewlabel.auto.features import Representation


class Placement(NamedTuple):
    nodes: Array  # their fine view
    node_of_row: Array  # -1 for the other rows
    others: Array  # the same view of those, in order; in single or half precision
    metric: Array

    @classmethod
    def of(cls, features: Representation, others: Array, metric: Array) -> "Placement":
        nodes = features.searches["fine"].index.points.matrix
        return cls(nodes, features.searched_node_of_row.astype(np.int32), others, metric)

    def embed(self) -> Array:
        embedding, outside = (
            (self.nodes @ self.metric)[self.node_of_row],
            np.flatnonzero(self.node_of_row < 0),
        )
        for block in row_blocks(*self.others.shape):
            embedding[outside[block]] = self.others[block].astype(np.float32) @ self.metric
        return embedding
