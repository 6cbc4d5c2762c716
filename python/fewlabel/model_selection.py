"""Cross-validation when most rows have no label."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length

from fewlabel._utils import (
    Array,
    Seed,
    Table,
    as_pandas,
    check_integer,
    draw_seed,
    in_row_order,
    require_row_order,
    stack_rows,
)
from fewlabel.labels import read_labels

__all__ = ["LabeledKFold", "WithUnlabeled"]


class LabeledKFold(BaseCrossValidator):
    """Stratified folds that test on labelled rows only and train on all the others.

    A class's only labelled row is never tested, so every training set holds every class.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    shuffle : bool
        Whether to shuffle each class's rows before dealing them to the folds.
    random_state : int, generator or None
        Fixes the shuffle.
    unlabeled : "auto", None or a value
        What marks an unlabelled row. Give it the estimator's value.

    Examples
    --------
    >>> from fewlabel.model_selection import LabeledKFold
    >>> y = ["a", "b", "a", "b", None, None]
    >>> [(len(train), len(test)) for train, test in LabeledKFold(2).split([[0]] * 6, y)]
    [(4, 2), (4, 2)]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = True, random_state: Seed = 0, unlabeled: Any = "auto"
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, 2)
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabeled = unlabeled

    def get_n_splits(self, X: Table = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Table, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the positions of each fold's training rows and test rows. `groups` is ignored."""
        require_row_order(X, y)
        labels = read_labels(y, self.unlabeled)
        check_consistent_length(X, labels.codes)
        labels.require_two_classes()
        rng = np.random.default_rng(draw_seed(self.random_state)) if self.shuffle else None
        folds = deal_folds(labels.codes, self.n_splits, rng)
        testable = np.count_nonzero(folds >= 0)
        if testable < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} needs that many labelled rows to test, but y has {testable} "
                "(a class's only labelled row stays in training). Lower n_splits or label more rows."
            )
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class WithUnlabeled(ClassifierMixin, BaseEstimator):
    """An ordinary classifier of labelled rows, whose every fit also learns from the rows `X_unlabeled`.

    It is for scikit-learn's tools that take each value of `y` for a class, such as `cross_val_predict` and
    `CalibratedClassifierCV`. Give them the labelled rows alone. The last fit is in `estimator_`.

    Notes
    -----
    Both tools need two labels of each class, and `CalibratedClassifierCV` one for each fold. `fewlabel.save`
    does not take a `WithUnlabeled`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_predict
    >>> from fewlabel import GaussianEM
    >>> from fewlabel.model_selection import LabeledKFold, WithUnlabeled
    >>> X, truth = load_iris(return_X_y=True)
    >>> model = WithUnlabeled(GaussianEM(), X[1::2])
    >>> cross_val_predict(model, X[::2], truth[::2], cv=LabeledKFold(), method="predict_proba").shape
    (75, 3)
    """

    def __init__(self, estimator: Any, X_unlabeled: Table) -> None:
        self.estimator = estimator
        self.X_unlabeled = X_unlabeled

    def fit(self, X: Table, y: Any) -> Self:
        rows = stack_rows([as_pandas(self.X_unlabeled), as_pandas(X)])
        labels = np.asarray(in_row_order(X, y), dtype=object)
        check_consistent_length(X, labels)
        markers = [name for name in self.estimator.get_params() if name.split("__")[-1] == "unlabeled"]
        self.estimator_ = clone(self.estimator).set_params(**dict.fromkeys(markers))
        self.classes_ = self.estimator_.fit(
            rows, np.r_[np.full(rows.shape[0] - len(labels), None), labels]
        ).classes_
        return self

    def predict(self, X: Table) -> Array:
        return self.estimator_.predict(X)

    def predict_proba(self, X: Table) -> Array:
        return self.estimator_.predict_proba(X)


def deal_folds(codes: Array, n_folds: int, rng: np.random.Generator | None) -> Array:
    """Each row's test fold, dealt class by class; -1 for unlabelled rows and for a class's only row."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.bincount(codes[rows])[codes[rows]] > 1]
    if rng is not None:
        rows = rng.permutation(rows)
    folds = np.full(len(codes), -1)
    folds[rows[np.argsort(codes[rows], kind="stable")]] = np.arange(len(rows)) % n_folds
    return folds
