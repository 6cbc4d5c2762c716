"""The fit that the mixtures share: the number of components, EM, and the results."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._utils import (
    Array,
    Features,
    RowsInMemory,
    RowSource,
    Run,
    Seed,
    Table,
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    running,
    warn,
)
from fewlabel.labels import Labels
from fewlabel.mixtures._em import Mixture
from fewlabel.model_selection import deal_folds

# "auto" tries these numbers of components for a class of average size, and others in proportion.
_CANDIDATES = (2, 5, 10)
_FOLDS = 5
_MAX_VALUES = 2**30  # in one array: 8 GiB


@with_parameters
class MixtureClassifier(FewLabelClassifier):
    """A subclass prepares the rows, fits one mixture to them, and stores it."""

    n_components: Any = 1
    _: KW_ONLY
    unlabeled: Any = "auto"
    tol: float = 1e-3
    max_iter: int = 200
    random_state: Seed = 0
    verbose: bool = False

    def _check_parameters(self) -> None:
        check_real("tol", self.tol, 0, ends="[)")
        check_integer("max_iter", self.max_iter, 1)

    def _prepare(self, X: Features) -> Any:
        raise NotImplementedError

    def _values_per_component(self, shape: tuple[int, int]) -> int:
        return max(shape)

    def _fit_mixture(self, data: Any, codes: Array, counts: Array, seed: int, run: Run) -> Mixture:
        raise NotImplementedError

    def _store(self, data: Any, mixture: Mixture, rows: RowSource) -> None:
        """Set `_predictor`, and the attributes of its own."""
        raise NotImplementedError

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        features, labels = self._check_training_data(X, y)
        rows = RowsInMemory(features)
        with running(self.n_jobs, self.verbose) as run:
            mixture = fit_mixture(self, X, rows, labels, features.shape, lambda: self._prepare(features), run)
            self.label_distributions_ = mixture.posteriors()
        labels.impose(self.label_distributions_)
        self.transduction_ = labels.classes[self.label_distributions_.argmax(axis=1)]
        return self

    def predict_proba(self, X: Table) -> Array:
        """Each class's posterior."""
        return self._evaluate(X)

    def _candidate_counts(self, labels: Labels, rows: int, shape: tuple[int, int]) -> list[Array]:
        """Each class's number of components, for every choice that `n_components` leaves; fewest first."""
        values_per_component = self._values_per_component(shape)
        most = _MAX_VALUES // values_per_component
        if isinstance(self.n_components, str):
            check_choice("n_components, as text,", self.n_components, ["auto"])
            sizes = np.bincount(labels.codes[labels.known])
            larger = [np.clip(np.round(k * sizes / sizes.mean()), 1, sizes).astype(int) for k in _CANDIDATES]
            fitting = [counts for counts in larger if counts.sum() <= most]
            candidates = list(np.unique([np.ones_like(sizes), *fitting], axis=0))
        else:
            candidates = [_given_counts(self.n_components, labels, rows)]
        if candidates[0].sum() > most:
            raise ValueError(
                f"{candidates[0].sum()} components of {values_per_component} values each pass the limit of "
                f"{_MAX_VALUES} values. Use fewer components, rows or columns."
            )
        return candidates

    def _cross_validate(self, data: Any, codes: Array, candidates: list[Array], seed: int, run: Run) -> Array:
        """The candidate that gets most labels right while they are hidden; ties go to the first."""
        if len(candidates) == 1:
            return candidates[0]
        folds = deal_folds(codes, _FOLDS, np.random.default_rng(seed))
        hits = np.zeros(len(candidates))
        for fold in range(folds.max() + 1):
            hidden = folds == fold
            for i, counts in enumerate(candidates):
                mixture = self._fit_mixture(data, np.where(hidden, -1, codes), counts, seed, run)
                hits[i] += np.count_nonzero(mixture.posteriors(hidden).argmax(axis=1) == codes[hidden])
        return candidates[hits.argmax()]


def fit_mixture(
    model: MixtureClassifier,
    X: Table,
    rows: RowSource,
    labels: Labels,
    shape: tuple[int, int],
    prepare: Callable[[], Any],
    run: Run,
) -> Mixture:
    """Fit `model` but for its attributes by row, on the data that `prepare` makes of the `rows`.

    Only the columns of `X` are read. `shape` is that of the most rows that are worked on at once.
    """
    model._check_parameters()
    candidates = model._candidate_counts(labels, len(rows), shape)
    data, seed = prepare(), draw_seed(model.random_state)
    counts = model._cross_validate(data, labels.codes, candidates, seed, run)
    mixture = model._fit_mixture(data, labels.codes, counts, seed, run)
    if not mixture.converged:
        warn(
            f"EM did not reach tol={model.tol} in max_iter={model.max_iter} iterations. Raise max_iter.",
            ConvergenceWarning,
        )
    model._record_input(X, labels)
    model.n_components_, model.weights_ = np.bincount(mixture.supervision.owners), np.exp(mixture.log_weights)
    model.objectives_, model.n_iter_ = mixture.objectives, len(mixture.objectives) - 1
    model._store(data, mixture, rows)
    return mixture


def _given_counts(n_components: Any, labels: Labels, rows: int) -> Array:
    classes = labels.classes.tolist()
    if hasattr(n_components, "keys"):
        if set(n_components.keys()) - set(classes):
            raise ValueError(
                f"n_components names {list(n_components.keys())}, but the classes are {classes}."
            )
        n_components = [n_components.get(name, 1) for name in classes]
    elif isinstance(n_components, Integral) or not np.iterable(n_components):
        n_components = [n_components] * len(classes)
    counts = [check_integer("n_components", count, 1) for count in n_components]
    if len(counts) != len(classes):
        raise ValueError(f"n_components must give a count for each of the classes {classes}, not {counts}.")
    if max(counts) > rows:
        raise ValueError(f"n_components asks for {max(counts)}, but X has only {rows} rows.")
    return np.array(counts)
