"""Self-training."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._utils import Array, Run
from fewlabel.wrappers._base import History, Wrapper
from fewlabel.wrappers._growth import Schedule, grow
from fewlabel.wrappers._learner import Learner


@with_parameters
class SelfTraining(Wrapper):
    """Refits a classifier on its own surest predictions, added in the class ratios of the given labels.

    Parameters
    ----------
    estimator : classifier, pipeline or None
        It needs `predict_proba` or `decision_function` once fitted, and gets rows of `X` as they are, so
        they may be raw text. None is naive Bayes for text and for sparse counts, and otherwise logistic
        regression on scaled columns.
    growth : float in (0, 1] or int
        The share of the unlabelled rows, or their number, to label in a round. Each class gets its share of
        the given labels, and at least one row, if so many are predicted to be of it.
    max_iter : int or None
        The most rounds. None goes on until no unlabelled row is left.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    random_state : int, generator or None
        Breaks ties, and seeds the inner model where its own `random_state` is None.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    estimator_ : classifier or pipeline
        The last fit.
    transduction_ : array of shape (rows,)
        The last fit's label for each training row. Given labels are kept.
    label_distributions_ : array of shape (rows, classes)
    labeled_iter_ : array of shape (rows,)
        The round in which each row was labelled: 0 if its label was given, -1 if it was never picked.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    n_iter_ : int
        The rounds run, and at least 1.

    Notes
    -----
    Rows are ranked by their log-odds, and labelled for good. The schedule is ours. The default naive Bayes is
    smoothed as `NaiveBayesEM` is, on rows rescaled to their mean number of distinct words, at most 30.

    References
    ----------
    Yarowsky (1995). Unsupervised word sense disambiguation rivaling supervised methods. ACL. It is the usual
    citation for self-training.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import SelfTraining
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = SelfTraining().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    growth: float = 0.1
    max_iter: int | None = 8

    @property
    def estimator_(self) -> Any:
        return self._inner_models()[0].model

    def _check_parameters(self) -> None:
        Schedule(self.growth, self.max_iter).check()

    def _teach(self, learners: list[Learner], codes: Array, rng: np.random.Generator, run: Run) -> History:
        return grow(learners, codes, Schedule(self.growth, self.max_iter), rng, run)
