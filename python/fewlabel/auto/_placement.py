"""Where each row lies. A model keeps this for its embedding, as the predictor holds most of it anyway."""

from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array, row_blocks
from fewlabel.auto.features import Representation


class Placement(NamedTuple):
    nodes: Array  # their fine view
    places: Array  # of each row, among the nodes and then the others
    others: Array  # the same view of the other distinct rows, in single or half precision
    metric: Array

    @classmethod
    def of(cls, features: Representation, others: Array, metric: Array) -> "Placement":
        nodes = features.searches["fine"].index.points.matrix
        return cls(nodes, features.others[1], others, metric)

    def embed(self) -> Array:
        parts = [self.nodes, *(self.others[block] for block in row_blocks(*self.others.shape))]
        embedded = [part.astype(np.float32, copy=False) @ self.metric for part in parts]
        return np.concatenate(embedded)[self.places]
