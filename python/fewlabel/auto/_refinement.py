"""Smooths the stack's probabilities over a new graph, in a metric learned from them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._audit import Audit
from fewlabel.auto._graph import Graph
from fewlabel.auto._task import Task
from fewlabel.auto.features import neighbor_graph
from fewlabel.auto.stacking import Stack
from fewlabel.graph import Neighbors

_SAMPLE = 20_000


@dataclass(frozen=True)
class Refinement:
    metric: Array  # from the components to the embedding
    embedding: Array
    graph: Graph
    search: Neighbors
    radii: Array
    logits: Array
    audit: Audit


def refine(stack: Stack, audit: Audit, task: Task) -> Refinement:
    """Adds the opinion of each node's surroundings to its logits, and to the belief in its label."""
    logits, components = stack.posterior.logits(stack.scores.everywhere), task.features.views["components"]
    probabilities = softmax(logits, axis=1)
    probabilities[task.labeled] = audit.after
    metric = learn_metric(components[:_SAMPLE], probabilities[:_SAMPLE])
    embedding = components @ metric
    graph, search, radii = neighbor_graph(embedding, task.seed, task.run)
    graphs = [graph, task.graphs["linked"]] if "linked" in task.graphs else [graph]

    # Surroundings count for as much as the members that take near rows to be alike.
    locality = float(
        np.average([member.uses_distances for member in stack.scores.members], weights=stack.weights)
    )
    floor = c.REFINE_FLOOR / task.classes
    beliefs = audit.after / (audit.before + floor) ** c.OVERLAP
    for each in graphs:
        around = np.maximum(each.smooth(probabilities, c.REFINE_ALPHA, task.run), 0)
        logits = logits + c.REFINE_WEIGHT * locality / len(graphs) * np.log(around + floor)
        others = np.maximum(around[task.labeled] - (1 - c.REFINE_ALPHA) * audit.after, 0)
        beliefs *= (others + floor) ** (task.testable[:, None] / len(graphs))
    audit = replace(audit, after=beliefs / beliefs.sum(axis=1, keepdims=True))
    return Refinement(metric, embedding, graph, search, radii, logits, audit)


def learn_metric(points: Array, probabilities: Array) -> Array:
    """Discriminant analysis that drops no direction.

    It whitens the classes' common covariance, then shrinks the directions along which their means hardly
    differ.
    """
    points = points - points.mean(axis=0, dtype=np.float64)
    sizes = probabilities.sum(axis=0, dtype=np.float64)[:, None] + 1e-9
    means = probabilities.T @ points / sizes
    between = means.T @ (sizes * means) / len(points)
    total = points.T @ points / len(points)
    variances, axes = np.linalg.eigh(total - between)
    whitening = axes / np.sqrt(variances + c.METRIC_RIDGE * variances.mean() + 1e-6 * total.max() + 1e-12)
    gaps, turn = np.linalg.eigh(whitening.T @ between @ whitening)
    return (whitening @ turn * np.sqrt(np.clip(gaps, 0, 1) + c.IDLE_DIRECTION))[:, ::-1].astype(np.float32)
