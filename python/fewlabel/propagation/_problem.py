"""The input and the output of a propagation method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewlabel._utils import Array, Sparse
from fewlabel.labels import Labels

_LEAST_FRACTION = 1e-9  # smaller fractions of a node's score are within the solver's error


@dataclass(frozen=True)
class Problem:
    weights: Sparse
    degrees: Array  # 1 on isolated nodes, which keeps every system's diagonal positive
    components: Array
    votes: Array  # how many of each node's rows carry each label

    @classmethod
    def build(cls, weights: Sparse, nodes: Array, labels: Labels) -> "Problem":
        degrees = weights.sum(axis=1)
        # On a symmetric graph the strong components are the components, and need no transpose.
        _, components = connected_components(weights, connection="strong")
        return cls(weights, np.where(degrees > 0, degrees, 1), components, labels.votes(nodes, len(degrees)))

    def without_labels(self, hidden: Array) -> "Problem":
        return replace(self, votes=self.votes * ~hidden[:, None])

    @cached_property
    def targets(self) -> Array:
        """Y: one-hot on labelled nodes (fractions where copies of a row disagree), and 0 elsewhere."""
        return self.votes / np.maximum(self.votes.sum(axis=1, keepdims=True), 1)

    @cached_property
    def labeled(self) -> Array:
        return self.votes.sum(axis=1) > 0

    @cached_property
    def connected(self) -> Array:
        """Whether each node's component holds a label."""
        return np.bincount(self.components, self.labeled)[self.components] > 0


@dataclass(frozen=True)
class Solution:
    """What a propagation method returns."""

    scores: Array  # its closed form's F
    logits: Array  # the same ranking of classes, on a scale fit for a softmax
    reached: Array

    @classmethod
    def from_masses(cls, masses: Array) -> "Solution":
        """For scores that are amounts of each label. A node that got none is unreached."""
        masses = np.maximum(masses, 0)
        totals = masses.sum(axis=1, keepdims=True)
        fractions = masses / np.where(totals > 0, totals, 1)
        return cls(masses, np.log(np.maximum(fractions, _LEAST_FRACTION)), totals[:, 0] > 0)
