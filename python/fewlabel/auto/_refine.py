"""A second look at the pooled probabilities, on a graph in a metric that they have taught."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fewlabel._utils import Array, Run
from fewlabel.auto._diffusion import Graph
from fewlabel.auto._members import squared_distances
from fewlabel.auto._nodes import Nodes
from fewlabel.graph import PointIndex

_SAMPLE = 20_000
_RIDGE = 0.01  # of the mean variance within classes
_IDLE = 0.1  # the squared weight of a direction along which the classes do not differ; the most is 1.1
_ALPHA, _SAY, _FLOOR = 0.9, 2.6, 0.02
_OVERLAP = 1 / 3  # of a label's held-out opinion, this much only repeats that of its surroundings
_MOST_LABELS = 2000  # that a stranded node is measured against
_MOST_TRUST = 0.8


class Opinion(NamedTuple):
    """What the pool thinks."""

    logits: Array
    before: Array  # the labelled rows' probabilities without their own labels
    after: Array  # and with them
    locality: float  # the share of its weight that rests on near rows being alike


@dataclass(frozen=True)
class Refined:
    metric: Array  # from components to the embedding
    embedding: Array
    graph: Graph
    index: PointIndex
    radii: Array
    logits: Array
    beliefs: Array  # of the labelled rows


def refine(
    components: Array, opinion: Opinion, nodes: Nodes, given: Graph | None, seed: int, run: Run
) -> Refined:
    """Adds the opinion of each node's surroundings to its logits, and to the belief in its label."""
    logits, before, after, locality = opinion
    shares = softmax(logits, axis=1)
    shares[nodes.labeled] = after
    metric = learn_metric(components[:_SAMPLE], shares[:_SAMPLE])
    embedding = components @ metric
    graph, index, radii = Graph.of_view(embedding, seed, run)
    graphs = [graph, given] if given else [graph]
    floor = _FLOOR / nodes.classes
    # No other label can speak for a class's only one.
    tested = (np.bincount(nodes.codes)[nodes.codes] > 1)[:, None]
    beliefs = after / (before + floor) ** _OVERLAP
    for each in graphs:
        around = np.maximum(each.smooth(shares, _ALPHA, run), 0)
        logits = logits + _SAY * locality / len(graphs) * np.log(around + floor)
        others = np.maximum(around[nodes.labeled] - (1 - _ALPHA) * after, 0)
        beliefs *= (others + floor) ** (tested / len(graphs))
    return Refined(
        metric, embedding, graph, index, radii, logits, beliefs / beliefs.sum(axis=1, keepdims=True)
    )


def learn_metric(points: Array, shares: Array) -> Array:
    """Discriminant analysis that drops no direction: it whitens the classes' common covariance, then shrinks
    the directions along which their means hardly differ."""
    points = points - points.mean(axis=0, dtype=np.float64)
    sizes = shares.sum(axis=0, dtype=np.float64)[:, None] + 1e-9
    means = shares.T @ points / sizes
    between = means.T @ (sizes * means) / len(points)
    total = points.T @ points / len(points)
    variances, axes = np.linalg.eigh(total - between)
    whitening = axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-6 * total.max() + 1e-12)
    gaps, turn = np.linalg.eigh(whitening.T @ between @ whitening)
    return (whitening @ turn * np.sqrt(np.clip(gaps, 0, 1) + _IDLE))[:, ::-1].astype(np.float32)


def stranded(graphs: list[Graph], nodes: Nodes) -> Array:
    """Whether each node is linked to no label, in any of the graphs."""
    unreached = np.ones(len(nodes.rows), bool)
    for graph in graphs:
        components = graph.components()
        unreached &= ~np.isin(components, components[nodes.labeled])
    return unreached


def trust(components: Array, unreached: Array, nodes: Nodes) -> Array:
    """How far each node's probabilities can be believed; the rest is spread evenly.

    No held-out label speaks for stranded nodes, which may even be a class of their own. Trust in them falls
    once they lie further from the labels than nine in ten of the others do.
    """
    trusted = np.ones(len(unreached), np.float32)
    if unreached.any():
        labeled = components[nodes.labeled[:_MOST_LABELS]]

        def squared_gaps(points: Array) -> Array:
            parts = np.array_split(points, len(points) // 1000 + 1)
            return np.concatenate([squared_distances(part, labeled).min(axis=1) for part in parts])

        usual = np.quantile(squared_gaps(components[~unreached][:_MOST_LABELS]), 0.9)
        trusted[unreached] = np.clip(usual / (squared_gaps(components[unreached]) + 1e-30), 1e-3, _MOST_TRUST)
    return trusted
