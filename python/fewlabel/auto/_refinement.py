"""Two more opinions of each node's class, in a metric learned from the stack's probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._stats import posterior_of_class
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._task import Task
from fewlabel.auto.features import neighbor_graph
from fewlabel.auto.stacking import Stack
from fewlabel.graph import Neighbors

_SAMPLE = 20_000


@dataclass(frozen=True)
class Refinement:
    """Opinions are log probabilities."""

    metric: Array  # from the components to the embedding
    embedding: Array
    search: Neighbors
    radii: Array
    surroundings: Array  # of each node, on a new graph
    others: Array  # of each label's surroundings, without it
    discriminant: Array  # of each node, if the classes were Gaussian


def refine(stack: Stack, task: Task) -> Refinement:
    components, floor = task.features.views["components"], c.REFINE_FLOOR / task.classes
    probabilities = softmax(stack.logits, axis=1)
    held_out = np.where(task.testable[:, None], softmax(stack.held_out, axis=1), 1)
    probabilities[task.labeled] = labels = posterior_of_class(held_out, task.codes, stack.noise)
    metric, slopes, offsets = discriminate(components[:_SAMPLE], probabilities[:_SAMPLE])
    embedding = components @ metric
    graph, search, radii = neighbor_graph(embedding, task.seed, task.run)
    graphs = [graph, task.graphs["linked"]] if "linked" in task.graphs else [graph]
    around = [np.maximum(each.smooth(probabilities, c.REFINE_ALPHA, task.run), 0) for each in graphs]
    others = [
        np.maximum(each[task.labeled] - (1 - c.REFINE_ALPHA) * labels, 0) / c.REFINE_ALPHA for each in around
    ]
    opinions = around, others, [softmax((components @ slopes + offsets) / 2, axis=1)]
    logs = (np.log(np.add(each, floor, dtype=np.float32)).mean(axis=0) for each in opinions)
    return Refinement(metric, embedding, search, radii, *logs)


def discriminate(points: Array, probabilities: Array) -> tuple[Array, Array, Array]:
    """Linear discriminant analysis: a metric that drops no direction, and the classes' slopes and offsets.

    The metric whitens the classes' common covariance, then shrinks the directions along which their means
    hardly differ.
    """
    centre = points.mean(axis=0, dtype=np.float64)
    points, sizes = points - centre, probabilities.sum(axis=0, dtype=np.float64)[:, None] + 1e-9
    means = probabilities.T @ points / sizes
    between, total = means.T @ (sizes * means) / len(points), points.T @ points / len(points)
    variances, axes = np.linalg.eigh(total - between)
    whitening = axes / np.sqrt(variances + c.METRIC_RIDGE * variances.mean() + 1e-6 * total.max() + 1e-12)
    gaps, turn = np.linalg.eigh(whitening.T @ between @ whitening)
    metric = (whitening @ turn * np.sqrt(np.clip(gaps, 0, 1) + c.IDLE_DIRECTION))[:, ::-1]
    slopes = whitening @ (means @ whitening).T
    offsets = np.log(sizes[:, 0]) - np.sum((means / 2 + centre) * slopes.T, axis=1)
    return metric.astype(np.float32), slopes.astype(np.float32), offsets.astype(np.float32)
