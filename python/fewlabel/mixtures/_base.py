"""The fit that the mixtures share: the number of components, EM, and the results."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import FewLabelClassifier
from fewlabel._utils import (
    Array,
    Features,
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


class MixtureClassifier(FewLabelClassifier):
    """A subclass prepares the rows, fits one mixture to them, and stores it."""

    n_components: Any
    tol: float
    max_iter: int
    random_state: Seed
    n_jobs: int | None = 1
    verbose: bool

    def _check_parameters(self) -> None:
        check_real("tol", self.tol, 0, ends="[)")
        check_integer("max_iter", self.max_iter, 1)

    def _prepare(self, X: Features) -> Any:
        raise NotImplementedError

    def _values_per_component(self, shape: tuple[int, int]) -> int:
        return max(shape)

    def _fit_mixture(self, data: Any, codes: Array, counts: Array, seed: int, run: Run) -> Mixture:
        raise NotImplementedError

    def _store(self, data: Any, mixture: Mixture) -> None:
        raise NotImplementedError

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        self._check_parameters()
        features, labels = self._check_training_data(X, y)
        candidates = self._candidate_counts(labels, features.shape[0], features.shape)
        data, seed = self._prepare(features), draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            counts = self._cross_validate(data, labels.codes, candidates, seed, run)
            mixture = self._fit_mixture(data, labels.codes, counts, seed, run)
            distributions = mixture.posteriors()
        labels.impose(distributions)
        self._record_mixture(X, labels, data, mixture)
        self.label_distributions_ = distributions
        self.transduction_ = labels.classes[distributions.argmax(axis=1)]
        return self

    def _record_mixture(self, X: Table, labels: Labels, data: Any, mixture: Mixture) -> None:
        if not mixture.converged:
            warn(
                f"EM did not reach tol={self.tol} in max_iter={self.max_iter} iterations. Raise max_iter.",
                ConvergenceWarning,
            )
        self._record_input(X, labels)
        self._store(data, mixture)
        self._owners = mixture.supervision.owners
        self.n_components_ = np.bincount(self._owners)
        self.weights_ = np.exp(mixture.log_weights)
        self.objectives_ = mixture.objectives
        self.n_iter_ = len(mixture.objectives) - 1

    def _candidate_counts(self, labels: Labels, rows: int, shape: tuple[int, int]) -> list[Array]:
        """Each class's number of components, for every choice that `n_components` leaves; fewest first.

        `shape` is that of the most rows that are worked on at once.
        """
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
