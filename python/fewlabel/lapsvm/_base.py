"""What LapSVM and MarkovLapSVM share: parameters, the fitted function, and its probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import FewLabelClassifier
from fewlabel._stats import Calibration
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Table,
    check_choice,
    check_integer,
    check_real,
    is_auto,
    running,
    warn,
)
from fewlabel.graph import Points, Space
from fewlabel.labels import Labels
from fewlabel.lapsvm._graph import NodeScores
from fewlabel.lapsvm._kernel import Expansion
from fewlabel.lapsvm._solver import Settings, Solution, as_logits

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Scorer:
    """The fitted f on any rows: a kernel expansion, or else the nearest nodes' mean score."""

    space: Space
    function: Expansion | NodeScores
    tolerance: float = 0.0  # the error in a score that single precision may bring

    def at(self, points: Points, run: Run) -> Array:
        """Points x outputs."""
        if isinstance(self.function, Expansion):
            return self.function.scores(points, run, self.tolerance)
        return self.function.scores(points, run)

    def on_rows(self, X: Features, run: Run) -> Array:
        points = self.space.points(X, run)
        return by_row(self.at(points, run), points)


def by_row(values: Array, points: Points) -> Array:
    """Values of points that are in their rows' order, repeated for their copies."""
    return values if len(points) == len(points.of_row) else values[points.of_row]


def probabilities(scores: Array, calibration: Calibration) -> Array:
    """A block of rows at a time, so that the temporaries stay small."""
    result = np.empty((len(scores), max(scores.shape[1], 2)))
    for first in range(0, len(scores), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        result[block] = calibration.apply(np.asfortranarray(as_logits(scores[block])))
    return result


class ManifoldClassifier(FewLabelClassifier):
    """A subclass writes `fit`, which ends in `_record_fit`. The parameters are described on `LapSVM`."""

    kernel: str
    kernel_width: float | str
    graph_weight: Any
    ridge: Any
    n_neighbors: int
    metric: str
    solver: str
    n_landmarks: int | str
    smoothing: int | str
    n_jobs: int | None
    verbose: bool

    def decision_function(self, X: Table) -> Array:
        """Each class's score against the rest, aiming at -1 and +1; for two classes, the second's alone."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> Array:
        """The class with the highest score."""
        best = as_logits(self._scores(X)).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Table) -> Array:
        """The scores, calibrated on labels that were left out in turn."""
        return probabilities(self._scores(X), self._calibration)

    def _scores(self, X: Table) -> Array:
        features = self._check_new_rows(X)
        with running(self.n_jobs, self.verbose) as run:
            return self._scorer.on_rows(features, run)

    def _settings(self) -> Settings:
        solver = check_choice("solver", self.solver, ("auto", "exact", "nystrom"))
        width, landmarks, smoothing = None, None, None
        if not is_auto(self.kernel_width):
            width = check_real('kernel_width, unless "auto",', self.kernel_width, 1e-140, 1e140)
        if not is_auto(self.n_landmarks):
            landmarks = check_integer('n_landmarks, unless "auto",', self.n_landmarks, 1)
        if not is_auto(self.smoothing):
            smoothing = check_integer('smoothing, unless "auto",', self.smoothing, 0)
        return Settings(
            linear=check_choice("kernel", self.kernel, ("rbf", "linear")) == "linear",
            width=width,
            graph_weights=_check_candidates("graph_weight", self.graph_weight, 0, 1e10),
            ridges=_check_candidates("ridge", self.ridge, 1e-6, 1e10),
            n_neighbors=check_integer("n_neighbors", self.n_neighbors, 1),
            solver=None if solver == "auto" else solver,
            landmarks=landmarks,
            smoothing=smoothing,
        )

    def _record_fit(
        self,
        X: Table,
        labels: Labels,
        solution: Solution,
        rows: Array,
        scorer: Scorer,
        calibration: Calibration,
        distributions: Array,
    ) -> None:
        """`rows` gives a training row for each of the solution's points."""
        if not solution.converged:
            warn(
                f"Newton's method did not settle in {solution.steps} steps, so some labels may be off. "
                "Raise ridge.",
                ConvergenceWarning,
            )
        transduction = labels.classes[distributions.argmax(axis=1)]
        self._record_input(X, labels)
        self._scorer, self._calibration = scorer, calibration
        self.label_distributions_, self.transduction_ = distributions, transduction
        self.solver_ = solution.solver
        self.kernel_width_ = solution.kernel.width
        self.graph_weight_, self.ridge_, self.gamma_ = solution.graph_weight, solution.ridge, solution.gamma
        self.support_ = rows[solution.centres].astype(np.intp)
        self.dual_coef_ = np.empty((len(solution.biases), 0))
        if isinstance(solution.function, Expansion):
            self.dual_coef_ = solution.function.coefficients.T
        self.intercept_ = solution.biases
        self.n_iter_ = solution.steps


def _check_candidates(name: str, value: Any, low: float, high: float) -> Array | None:
    if is_auto(value):
        return None
    values = list(value) if np.ndim(value) == 1 and len(value) else [value]
    return np.unique([check_real(f'{name}, unless "auto",', one, low, high, "[]") for one in values])
