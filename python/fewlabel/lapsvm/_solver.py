"""The Laplacian SVM's solver: graph, landmarks, penalties, and the call of the core."""

from typing import NamedTuple

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array, Run, core, require_memory, sparse_parts
from fewlabel.graph import NeighborGraph, NeighborMean, Neighbors, Points, Proximity, Space, interpolator
from fewlabel.lapsvm._kernel import Kernel, KernelExpansion, copy_of

_PENALTIES = [0.0, 1e2, 1e4, 1e6], [0.01, 0.1, 1.0, 10.0]  # the graph weights and the ridges to try
# Where most labels are the only one of their class, none can be left out to choose penalties.
_UNTESTED_PENALTIES = [1e4], [0.1]
# solver="auto" is exact up to this many points and labels together.
_EXACT_LIMIT = 4000
# n_landmarks="auto" is the labelled points and this many more, within the two limits below.
_EXTRA_LANDMARKS = 400
_MOST_LANDMARKS = 1000
_MOST_FEATURE_VALUES = 400_000_000
# smoothing="auto" is the points to a label, within this range: the scarcer the labels, the further they go.
_SMOOTHING_RANGE = (8, 256)
# Leaving out more labels than this would not change the choice of penalties.
_MOST_TESTED = 2000
# Links that only one end makes cross between classes most often. They keep this much, to connect the graph.
_ONE_WAY = 0.1


class Settings(NamedTuple):
    """The checked parameters; None stands for "auto"."""

    linear: bool
    width: float | None
    graph_weights: list[float] | None
    ridges: list[float] | None
    n_neighbors: int
    solver: str | None
    landmarks: int | None
    smoothing: int | None
    tolerance: float = 0.0  # the error in a score that single precision may bring


class KnownLabels(NamedTuple):
    points: Array  # each label's point
    codes: Array
    classes: int


class Solution(NamedTuple):
    """The core's results, and then what `solve` chose."""

    coefficients: Array  # of the `centres`
    biases: Array
    scores: Array  # points x outputs; two classes have one output
    held_out: Array  # the scores of the `tested` labels while they were left out
    graph_weight: float
    ridge: float
    gamma: float
    steps: int
    converged: bool
    solver: str
    kernel_width: float
    tested: Array
    centres: Array  # of the kernel expansion, as positions among the points
    scorer: Program  # from "X" to "scores"


def solve(
    space: Space, points: Points, labels: KnownLabels, settings: Settings, seed: int, run: Run
) -> Solution:
    solver, landmark_count = _plan(len(points), labels, settings)
    rng = np.random.default_rng(seed)
    graph = NeighborGraph.build(space, points, settings.n_neighbors, seed, run)
    weights = graph.weights(one_way=_ONE_WAY)
    weights.data *= len(points) / (weights.sum() or 1)  # a mean degree of 1

    centres, radii = np.arange(len(points), dtype=np.int32), graph.radii
    if landmark_count < len(points):
        centres = _draw_landmarks(len(points), labels.points, landmark_count, rng)
        landmarks = points.subset(centres)
        radii = NeighborGraph.build(space, landmarks, settings.n_neighbors, seed, run, "exact").radii
    kernel = Kernel.fit(points.subset(centres), radii, settings.linear, settings.width)

    tested = np.flatnonzero(np.bincount(labels.codes)[labels.codes] > 1).astype(np.int32)
    defaults = _PENALTIES if 2 * len(tested) > len(labels.codes) else _UNTESTED_PENALTIES
    graph_weights, ridges = settings.graph_weights or defaults[0], settings.ridges or defaults[1]
    if solver == "nystrom" and len(tested) > _MOST_TESTED:
        tested = np.sort(rng.choice(tested, _MOST_TESTED, replace=False))
    outputs = [1] if labels.classes == 2 else np.arange(labels.classes)
    problem = (
        points.chosen,
        kernel.parts,
        sparse_parts(weights),
        labels.points,
        np.where(labels.codes[:, None] == outputs, 1.0, -1.0),
        tested,
        np.array(graph_weights),
        np.array(ridges),
    )
    try:
        if solver == "exact":
            fit = core.fit_exact_lapsvm(problem, run)
        else:
            fit = core.fit_nystrom_lapsvm(problem, centres, _smoothing(settings, len(points), labels), run)
    except ValueError as error:
        if "positive definite" not in str(error):
            raise
        raise ValueError(
            "The SVM's equations are singular to working precision. Look for extreme values in X, or "
            "raise ridge, lower graph_weight or widen the kernel."
        ) from error
    coefficients, biases, scores, held_out, graph_choice, ridge_choice, gamma, steps, converged = fit

    used = np.flatnonzero(coefficients.any(axis=1)) if coefficients.any() else np.arange(len(coefficients))
    centres, coefficients = centres[used], coefficients[used]
    if len(used):
        own = copy_of(points, centres)
        expansion = KernelExpansion(space, own, *kernel, coefficients, biases, settings.tolerance)
        scorer = Program().then("scores", expansion, "X", "run")
    else:  # smoothing has left f defined on the graph alone
        scorer = _interpolator(graph, scores)
    fitted = coefficients, biases, scores, held_out, graph_weights[graph_choice], ridges[ridge_choice], gamma
    return Solution(*fitted, steps, converged, solver, kernel.width, tested, centres, scorer)


def _interpolator(graph: NeighborGraph, scores: Array) -> Program:
    """The nearest nodes' mean score, each weighted as a mutual link to it would be, over its distance."""
    radii, horizon = graph.radii, graph.space.horizon
    mean = NeighborMean(scores, 1.0, horizon=horizon, far_weight=1e-6, radii=radii, decay=2.0, max_ratio=10.0)
    return interpolator(Neighbors(graph.index, graph.space), mean, Proximity(radii, horizon=horizon), 0.0)


def _plan(size: int, labels: KnownLabels, settings: Settings) -> tuple[str, int]:
    """The solver and its number of centres. Raises if they would not fit in memory."""
    count = len(labels.codes)
    solver = settings.solver or ("exact" if size + count <= _EXACT_LIMIT else "nystrom")
    if solver == "exact":
        require_memory(
            8 * (size**2 + 3 * (size + count) ** 2 + 4 * count**2),
            f"The exact solver on {size:,} distinct rows",
            'Use solver="nystrom", whose memory is linear in the rows, or MarkovLapSVM.',
        )
        return solver, size
    affordable = max(_MOST_FEATURE_VALUES // (size + count), _EXTRA_LANDMARKS // 2)
    landmarks = min(settings.landmarks or min(count + _EXTRA_LANDMARKS, _MOST_LANDMARKS, affordable), size)
    require_memory(
        (size + count) * (4 * landmarks + 32 * labels.classes + 800) + 8 * 16 * landmarks**2,
        f"The Nystrom solver on {size:,} distinct rows with {landmarks:,} landmarks",
        "Lower n_landmarks, or use MarkovLapSVM, which fits on a subsample.",
    )
    return solver, landmarks


def _draw_landmarks(size: int, labeled: Array, count: int, rng: np.random.Generator) -> Array:
    """Labelled points first, as the SVM without a graph needs no others, but a quarter from all the rest."""
    order = rng.permutation(size)
    first = np.flatnonzero(np.isin(order, labeled))[: 3 * count // 4]
    return np.sort(np.r_[order[first], np.delete(order, first)[: count - len(first)]]).astype(np.int32)


def _smoothing(settings: Settings, size: int, labels: KnownLabels) -> int:
    automatic = np.clip(size // len(labels.codes), *_SMOOTHING_RANGE)
    return int(automatic) if settings.smoothing is None else settings.smoothing


def as_logits(scores: Array) -> Array:
    """A column for each class, where two classes had one between them."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
