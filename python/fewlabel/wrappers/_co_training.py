"""Co-training."""

from dataclasses import KW_ONLY

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._utils import Array, Run, check_choice
from fewlabel.wrappers._base import History, TwoViewWrapper
from fewlabel.wrappers._growth import Schedule, grow
from fewlabel.wrappers._learner import Learner
from fewlabel.wrappers._tables import is_random


@with_parameters
class CoTraining(TwoViewWrapper):
    """Two classifiers, on two sets of columns, label rows for each other; after Blum and Mitchell (1998).

    Parameters
    ----------
    estimator : classifier, pipeline, None, or a pair of them
        As for `SelfTraining`. A pair gives each view its own.
    views : "random" or a pair
        Each view is a list of column positions or names, a single one, a slice or a boolean mask. They may
        not overlap. "random" splits the columns into halves.
    selection : "each" or "both"
        "each" adds each view's surest rows. "both" adds the rows that both views are surest of, going by the
        less sure of the two. Either way, a row's class is the one that the views predict together, and the
        row waits while that is not among each view's first two choices.
    growth : float in (0, 1] or int
        The share of the unlabelled rows, or their number, to label in a round, in the class ratios of the
        given labels. With "each", a view picks half of them.
    max_iter : int or None
        The most rounds. None goes on until no unlabelled row is left.
    pool_size : int or None
        Pick from a random pool of this many rows, refilled after each round, and not from all. Blum and
        Mitchell's schedule is `growth=8, max_iter=30, pool_size=75`.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    random_state : int, generator or None
        Fixes the random views, the pool and ties, and seeds inner models whose own `random_state` is None.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list
        Each view's last fit.
    views_ : list
        Each view's column positions; a single position where a vectoriser reads one column of text.
    classes_, transduction_, label_distributions_, labeled_iter_, unlabeled_, n_iter_
        As for `SelfTraining`.

    Notes
    -----
    The prediction is P(c | view 1) P(c | view 2) / P(c), normalised. That the views settle a row's class
    together is our variant; with random views, a row waits unless each finds that class at least half as
    probable as its first.

    References
    ----------
    Blum and Mitchell (1998). Combining labeled and unlabeled data with co-training. COLT.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import CoTraining
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = CoTraining(views=([0, 2], [1, 3])).fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    selection: str = "each"
    growth: float = 0.1
    max_iter: int | None = 10
    pool_size: int | None = None

    def _schedule(self) -> Schedule:
        jointly = check_choice("selection", self.selection, ("each", "both")) == "both"
        # Independent views gain by overruling each other. A random half may only be guessing.
        return Schedule(self.growth, self.max_iter, self.pool_size, jointly, cautious=is_random(self.views))

    def _check_parameters(self) -> None:
        self._schedule().check()

    def _teach(self, learners: list[Learner], codes: Array, rng: np.random.Generator, run: Run) -> History:
        return grow(learners, codes, self._schedule(), rng, run)
