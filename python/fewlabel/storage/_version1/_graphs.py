"""The graph learners and the Laplacian SVMs, whose predictors become programs."""

from typing import Any

import numpy as np

from fewlabel._utils import Array
from fewlabel.storage._version1._records import Record, Upgrade, program

INFINITY = {"type": "float", "text": "inf"}
INVERSE_SQUARE = {"power": 2.0, "far_weight": 0.0, "radii": None, "decay": 0.0, "max_ratio": 0.0}
_MUTUAL = {"power": 1.0, "fallback": 0.0, "far_weight": 1e-6, "decay": 2.0, "max_ratio": 10.0}


def _horizon(space: Any) -> Any:
    return 2**0.5 - 1e-6 if space.metric == "cosine" else INFINITY


def _interpolator(old: Any, values: Array, weights: Any, horizon: Any, neutral: float) -> list[Any]:
    mean = Record("NeighborMean", values=values, horizon=_horizon(old.space), **weights)
    return [
        ("neighbors", Record("Neighbors", index=old.index, space=old.space), "X", "run"),
        ("mean", mean, "neighbors"),
        ("trust", Record("Proximity", radii=old.radii, span=2.0, horizon=horizon), "neighbors"),
        ("scores", Record("Mix", fallback=neutral, trust=1.0, least_trust=1e-6), "mean", "trust"),
    ]


def _graph_learner(old: Any) -> Record:
    if graph := vars(old).pop("_graph", None):
        values = vars(old).pop("_node_distributions")
        uniform = 1 / values.shape[1]
        fallback = (values.mean(axis=0) + uniform) / 2
        if graph.stored_as == "GivenGraph":
            steps = [("scores", Record("WeightedMean", values=values, fallback=fallback), "X")]
        else:
            steps = _interpolator(graph, values, INVERSE_SQUARE | {"fallback": fallback}, INFINITY, uniform)
        old._predictor = program(*steps)
    return old


def _scorer(old: Any) -> list[Any]:
    f = old.function
    if f.stored_as == "NodeScores":
        return _interpolator(f, f.values, _MUTUAL | {"radii": f.radii}, _horizon(f.space), 0.0)
    fields = vars(vars(f).pop("kernel")) | vars(f)
    expansion = Record("KernelExpansion", space=old.space, tolerance=old.tolerance, **fields)
    return [("scores", expansion, "X", "run")]


def no_distance() -> Record:
    return Record("Distance", centre=np.zeros(1), units=np.full(1, np.inf))


def no_fade() -> Record:
    return Record("Fade", span=INFINITY, least_trust=1e-6)


def unfaded(*steps: tuple[Any, ...]) -> Record:
    """A program that ends as those of version 2 do, but to which no row is far."""
    return program(
        *steps, ("distance", no_distance(), "X"), ("probabilities", no_fade(), steps[-1][0], "distance")
    )


def calibration(old: Any, classes: int) -> list[Any]:
    softmax = Record("Softmax", inverse_temperature=float(old.sharpness))
    mix = Record("Mix", fallback=1 / classes, trust=1 - float(old.doubt), least_trust=0.0)
    return [("softmax", softmax, "logits"), ("probabilities", mix, "softmax")]


def _svm(old: Any) -> Record:
    if scorer := vars(old).pop("_scorer", None):
        outputs = len(old.intercept_)
        signs = np.array([[-1.0, 1.0]]) if outputs == 1 else 1.0
        old._predictor = unfaded(
            *_scorer(scorer),
            ("logits", Record("Affine", weights=(signs,), bias=0.0), "scores"),
            *calibration(vars(old).pop("_calibration"), max(outputs, 2)),
        )
    return old


UPGRADES: dict[str, Upgrade] = {
    **dict.fromkeys(["LLGC", "LaplaceLearning", "PoissonLearning", "ParticleCompetition"], _graph_learner),
    **dict.fromkeys(["LapSVM", "MarkovLapSVM"], _svm),
}
