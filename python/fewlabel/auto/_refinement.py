"""What the stack's probabilities say of each node's surroundings, and of the directions that matter."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Softmax
from fewlabel._stats import posterior_of_class
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._graph import Graph
from fewlabel.auto._task import Task
from fewlabel.auto.features import neighbor_graph
from fewlabel.auto.stacking import Stack

_SAMPLE = 10_000


@dataclass(frozen=True)
class Refinement:
    """Opinions are log probabilities."""

    metric: Array  # from the fine view to the embedding
    surroundings: Array  # of each node
    others: Array  # of each label's surroundings, without it


def refine(stack: Stack, task: Task) -> Refinement:
    probabilities, floor = stack.probabilities.copy(), c.REFINE_FLOOR / task.classes
    held_out = np.where(task.testable[:, None], Softmax()(stack.held_out), 1)
    probabilities[task.labeled] = labels = posterior_of_class(held_out, task.codes, stack.noise)
    metric = learn_metric(task.features.views["fine"], probabilities)
    graphs = [_graph_in(metric, task)]
    if "linked" in task.graphs:
        graphs.append(task.graphs["linked"])
    around = [np.maximum(each.smooth(probabilities, c.REFINE_ALPHA, task.run), 0) for each in graphs]
    others = [
        np.maximum(each[task.labeled] - (1 - c.REFINE_ALPHA) * labels, 0) / c.REFINE_ALPHA for each in around
    ]
    logs = (np.log(np.add(each, floor, dtype=np.float32)).mean(axis=0) for each in (around, others))
    return Refinement(metric, *logs)


def _graph_in(metric: Array, task: Task) -> Graph:
    """Most directions of a text are idle, so there a new graph earns its search."""
    if not task.features.dataset.blocks.words.shape[1]:
        return task.graphs["fine"]
    return neighbor_graph(task.features.views["fine"] @ metric, task.seed, task.run).graph


def learn_metric(points: Array, probabilities: Array) -> Array:
    """By linear discriminant analysis of the first rows, but without dropping any direction.

    It whitens the classes' common covariance, then shrinks the directions in which their means agree.
    """
    points, probabilities = points[:_SAMPLE].astype(np.float64), probabilities[:_SAMPLE]
    points, sizes = points - points.mean(axis=0), probabilities.sum(axis=0, dtype=np.float64)[:, None] + 1e-9
    means = probabilities.T @ points / sizes
    between, total = means.T @ (sizes * means) / len(points), points.T @ points / len(points)
    variances, axes = np.linalg.eigh(total - between)
    whitening = axes / np.sqrt(variances + c.METRIC_RIDGE * variances.mean() + 1e-6 * total.max() + 1e-12)
    gaps, turn = np.linalg.eigh(whitening.T @ between @ whitening)
    return (whitening @ turn * np.sqrt(np.clip(gaps, 0, 1) + c.IDLE_DIRECTION))[:, ::-1].astype(np.float32)
