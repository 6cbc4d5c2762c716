"""What labels say of the rows that equal their own."""

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto._nodes import Nodes

_SURROUNDINGS = 0.5  # at a labelled node, the held-out opinion counts as at least this many labels
_CHANCE_CLASHES = 1  # added to those expected, so that a few equal rows change little


def count_votes(nodes: Nodes, before: Array, after: Array, noise: float) -> tuple[Array, Array]:
    """For each label, the belief in its row's class, and the votes for an unlabelled row that equals it.

    Equal rows can truly differ in class, as in a table of a few categories. Where they do, the labels at a
    node are a sample of its mix of classes: each is judged against the others, and does not correct them.
    """
    own, group = np.eye(nodes.classes)[nodes.codes], np.unique(nodes.labeled, return_inverse=True)[1]

    def totals(values: Array) -> Array:
        sums = np.zeros_like(own)
        np.add.at(sums, group, values)
        return sums[group]

    others = totals(own) - own
    mates = others.sum(axis=1, keepdims=True)
    # In a Dirichlet mix worth s labels, two of a node disagree s / (s + 1) times as often as by chance.
    shared = mates[:, 0] > 0
    seen = np.sum((others / np.maximum(mates, 1) * (1 - own))[shared])
    chance = np.sum((before * (1 - own))[shared])
    ratio = min(seen / (chance + _CHANCE_CLASHES), 0.8)
    strength = _SURROUNDINGS + ratio / (1 - ratio)
    mix = (others + strength * before) * np.where(own, 1 - noise, noise / (nodes.classes - 1))
    after = np.where(shared[:, None], mix / mix.sum(axis=1, keepdims=True), after)
    return after, totals(after) + strength * totals(before) / (mates + 1)
