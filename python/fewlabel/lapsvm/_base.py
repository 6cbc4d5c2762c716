"""The base class of LapSVM and MarkovLapSVM: parameters, prediction and fitted attributes."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._operators import Affine, Program
from fewlabel._stats import Calibration
from fewlabel._utils import Array, Seed, Table, check_choice, check_integer, check_real, is_auto, warn
from fewlabel.labels import Labels
from fewlabel.lapsvm._solver import Settings, Solution, as_logits


@with_parameters
class ManifoldClassifier(FewLabelClassifier):
    """A subclass writes `fit`, which calls `_record_fit`. The parameters are described on `LapSVM`."""

    _: KW_ONLY
    kernel: str = "rbf"
    kernel_width: float | str = "auto"
    graph_weight: Any = "auto"
    ridge: Any = "auto"
    n_neighbors: int = 10
    metric: str = "auto"
    solver: str = "auto"
    n_landmarks: int | str = "auto"
    smoothing: int | str = "auto"
    unlabeled: Any = "auto"
    random_state: Seed = 0
    n_jobs: int | None = None
    verbose: bool = False

    def decision_function(self, X: Table) -> Array:
        """Each class's score against the rest, aiming at -1 and +1; for two classes, the second's alone."""
        scores = self._evaluate(X, "scores")
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> Array:
        """The class with the highest score."""
        best = self._evaluate(X, "logits").argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Table) -> Array:
        """The scores, calibrated on labels that were left out in turn."""
        return self._evaluate(X, "probabilities")

    def _record_fit(
        self, X: Table, labels: Labels, solution: Solution, rows: Array, predictor: Program
    ) -> None:
        """`rows` gives a training row for each of the solution's points."""
        if not solution.converged:
            warn(
                f"Newton's method did not settle in {solution.steps} steps, so some labels may be off. "
                "Raise ridge.",
                ConvergenceWarning,
            )
        self._record_input(X, labels)
        self._predictor = predictor
        self.solver_ = solution.solver
        self.kernel_width_ = solution.kernel_width
        self.graph_weight_, self.ridge_, self.gamma_ = solution.graph_weight, solution.ridge, solution.gamma
        self.support_ = rows[solution.centres].astype(np.intp)
        self.dual_coef_, self.intercept_ = solution.coefficients.T, solution.biases
        self.n_iter_ = solution.steps

    def _record_rows(self, distributions: Array) -> None:
        self.label_distributions_ = distributions
        self.transduction_ = self.classes_[distributions.argmax(axis=1)]


def check_settings(model: ManifoldClassifier) -> Settings:
    """The parameters that the solver takes."""

    def unless_auto(name: str, check: Callable[..., Any], *limits: float) -> Any:
        value = getattr(model, name)
        return None if is_auto(value) else check(f'{name}, unless "auto",', value, *limits)

    solver = check_choice("solver", model.solver, ("auto", "exact", "nystrom"))
    return Settings(
        linear=check_choice("kernel", model.kernel, ("rbf", "linear")) == "linear",
        width=unless_auto("kernel_width", check_real, 1e-140, 1e140),
        graph_weights=unless_auto("graph_weight", _check_candidates, 0, 1e10),
        ridges=unless_auto("ridge", _check_candidates, 1e-6, 1e10),
        n_neighbors=check_integer("n_neighbors", model.n_neighbors, 1),
        solver=None if solver == "auto" else solver,
        landmarks=unless_auto("n_landmarks", check_integer, 1),
        smoothing=unless_auto("smoothing", check_integer, 0),
    )


def calibrate(held_out: Array, codes: Array, scores: Array) -> Program:
    """From "scores" to "logits" and "probabilities". The arguments are those of `Calibration.fit`."""
    logits = as_logits(scores)
    fit = Calibration.fit(as_logits(held_out), codes, logits)
    signs = np.array([[-1.0, 1.0]]) if scores.shape[1] == 1 else 1.0
    return Program().then("logits", Affine((signs,)), "scores") + fit.program(logits.shape[1])


def _check_candidates(name: str, value: Any, low: float, high: float) -> list[float]:
    values = list(value) if np.ndim(value) == 1 and len(value) else [value]
    return sorted({check_real(name, one, low, high, "[]") for one in values})
