"""Cross-validation folds: each run of the competition holds out some of the labels."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewlabel._utils import Array, Sparse
from fewlabel.labels import UNLABELED, Labels
from fewlabel.model_selection import deal_folds


@dataclass(frozen=True)
class Folds:
    """Which nodes release particles in which run."""

    codes: Array  # each node's label; where copies of a row disagree, that of a random one
    of_node: Array  # the run that holds out a node's label; -1 if none does
    connected: Array  # whether a node's component holds a label
    runs: int

    @classmethod
    def deal(cls, weights: Sparse, nodes: Array, labels: Labels, runs: int, seed: int) -> "Folds":
        rng = np.random.default_rng(seed)
        rows = rng.permutation(np.flatnonzero(labels.known))
        labeled, firsts = np.unique(nodes[rows], return_index=True)
        codes = np.full(weights.shape[0], UNLABELED, dtype=np.int32)
        codes[labeled] = labels.codes[rows[firsts]]
        folds = deal_folds(codes, runs, rng)

        # A label can be tested only if another is left in its component.
        _, components = connected_components(weights, connection="strong")
        counts = np.bincount(components, codes != UNLABELED)
        keys = components[labeled].astype(np.int64) * (runs + 1) + folds[labeled] + 1
        _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        folds[labeled[sizes[groups] == counts[components[labeled]]]] = -1
        return cls(codes, folds, counts[components] > 0, runs)

    @property
    def tested(self) -> Array:
        """The nodes whose label some run holds out."""
        return np.flatnonzero(self.of_node >= 0)

    def starts(self) -> Array:
        """Each run's codes."""
        return np.where(self.of_node == np.arange(self.runs)[:, None], np.int32(UNLABELED), self.codes)
