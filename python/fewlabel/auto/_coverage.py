"""How evenly the labels cover the rows, beside as many labels thrown down at random."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.special import kl_div, softmax

from fewlabel._operators import squared_distances
from fewlabel._utils import Array, each
from fewlabel.auto import _constants as c
from fewlabel.auto._graph import Graph
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack

_THROWS, _MOST_LABELS, _SAMPLE, _DIRECTIONS = 14, 1000, 2000, 20


class Coverage(NamedTuple):
    of_nodes: Array  # nodes by figures
    z_scores: Array  # of several tests; high where the labels leave gaps or lie to one side
    remoteness: Array  # of each node: its distance to the labels over the usual, if no graph links it to them


def measure_coverage(stack: Stack, metric: Array, task: Task) -> Coverage:
    """Labels are weighted to the classes' shares of all rows, so that a quota alone leaves no gap."""
    rows, rng = np.r_[task.hidden, task.labeled], np.random.default_rng(task.seed)
    shares = softmax(stack.logits[task.hidden[:_SAMPLE]], axis=1).sum(axis=0)
    weights = np.clip(1 + shares * max(len(task.hidden) / _SAMPLE, 1) / task.counts, 1, None)[task.codes]
    weights /= weights.sum()
    throws = [task.labeled, *(rng.choice(rows, len(task.labeled), replace=False) for _ in range(_THROWS))]
    found = [
        _density(graph, alpha, rows, throws, weights, task)
        for graph in task.features.landmarks.values()
        for alpha in c.COVERAGE_ALPHAS
    ]
    found += [_lean(own, rows, task) for own in (weights, np.full(len(weights), 1 / len(weights)))]
    gaps, isolated = _gaps(task), _isolated(task)
    points = task.features.views["fine"][: 2 * c.LANDMARKS]
    voids = [_voids(view, rows, task) for view in (points, points @ metric)]
    of_nodes = np.column_stack([*(own for own, _ in found), *voids, np.log(gaps.clip(0.3, 10)), isolated])
    return Coverage(of_nodes.astype(np.float32), np.concatenate([z for _, z in found]), gaps * isolated)


def _density(
    graph: Graph, alpha: float, rows: Array, throws: list[Array], weights: Array, task: Task
) -> tuple[Array, Array]:
    """Labels for each row, as a walk on the graph finds them; 1 on average."""
    size = graph.weights.shape[0]
    masses = np.bincount(graph.vertices[rows], minlength=size) / len(rows)
    right = np.column_stack([masses, *(np.bincount(graph.vertices[one], weights, size) for one in throws)])
    spread = np.maximum(graph.solve(size * right, alpha, task.run, 0.01), 0)
    logs = np.log(spread[:, 1:] / (spread[:, :1] + 1e-9) + 0.1)
    overall = np.array([_z_score(-masses @ logs, 0.003), _z_score(masses @ (logs < -1), 0.005)])
    return np.c_[logs[:, 0], _z_score(logs, 0.1)].clip(-5, 3)[graph.vertices], overall


def _z_score(values: Array, least_spread: float) -> Array:
    """Of the first on the last axis, among the others."""
    return (values[..., 0] - values[..., 1:].mean(axis=-1)) / (values[..., 1:].std(axis=-1) + least_spread)


def _lean(weights: Array, rows: Array, task: Task) -> tuple[Array, Array]:
    """How far each node lies towards the labels' side of the rows' mean, and Hotelling's test of that
    side."""
    components = task.features.views["components"][:, :_DIRECTIONS]
    sample = components[rows[:: len(rows) // 20_000 + 1]]
    centre, spreads = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    side = (weights @ components[task.labeled] - centre) / spreads
    ratio = side @ side / (weights @ weights) / len(side)
    along = components @ (side / spreads).astype(np.float32) - centre @ (side / spreads)
    return np.arcsinh(along), np.array(
        [(np.cbrt(ratio) - 1) * np.sqrt(4.5 * len(side))]
    )  # Wilson and Hilferty


def _voids(view: Array, rows: Array, task: Task) -> Array:
    """How surprisingly few labels lie in the worst of the clusters that hold each node: the Poisson deviance,
    over Ward's tree. The `view` is of the first nodes, which cover the landmarks."""
    graph = task.features.landmarks["fine"]
    size = min(len(graph.first_rows), c.SCANNED)
    leaves = view[:size].astype(np.float64)
    leaf_of = squared_distances(view[graph.first_rows], view[:size]).argmin(axis=1)[graph.vertices]
    expected, seen = (np.bincount(leaf_of[own], minlength=size).tolist() for own in (rows, task.labeled))
    merges = linkage(leaves, "ward")[:, :2].astype(int).tolist() if size > 1 else []
    for left, right in merges:
        expected.append(expected[left] + expected[right])
        seen.append(seen[left] + seen[right])
    mean = np.multiply(expected, len(task.labeled) / len(rows))
    worst = kl_div(np.minimum(np.multiply(seen, c.VOID_RATIO), mean), mean).tolist()
    for cluster, pair in reversed(list(enumerate(merges, size))):
        for part in pair:
            worst[part] = max(worst[part], worst[cluster])
    return np.log1p(np.minimum(worst, 50))[leaf_of] - 1


def _gaps(task: Task) -> Array:
    """Each node's distance to the nearest label, over that from a usual label to the next."""
    components = task.features.views["components"]
    labeled = components[task.labeled[:_MOST_LABELS]]
    parts = np.array_split(components, len(components) * len(labeled) // 2**19 + 1)
    squares = np.concatenate(
        each(lambda part: squared_distances(labeled, part).min(axis=0), parts, "", task.run)
    )
    among = squared_distances(labeled, labeled)
    among = np.where(among > 1e-5 * among.max(), among, among.max()).min(axis=1)
    return np.sqrt(squares / (np.quantile(among, 0.75) + 1e-30))


def _isolated(task: Task) -> Array:
    """Whether each node is linked to no label in any graph. In the coarse one, ranks hide distances."""
    parts = [graph.components for view, graph in task.graphs.items() if view != "coarse"]
    return ~np.any([np.isin(part, part[task.labeled]) for part in parts], axis=0)
