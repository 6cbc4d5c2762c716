"""Cross-validation when most rows have no label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length

from fewlabel._utils import Array, Seed, Table, check_integer, draw_seed, require_row_order
from fewlabel.labels import read_labels

__all__ = ["LabeledKFold"]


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


def deal_folds(codes: Array, n_folds: int, rng: np.random.Generator | None) -> Array:
    """Each row's test fold, dealt class by class; -1 for unlabelled rows and for a class's only row."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.bincount(codes[rows])[codes[rows]] > 1]
    if rng is not None:
        rows = rng.permutation(rows)
    folds = np.full(len(codes), -1)
    folds[rows[np.argsort(codes[rows], kind="stable")]] = np.arange(len(rows)) % n_folds
    return folds
