"""Co-EM."""

from dataclasses import KW_ONLY

import numpy as np
from scipy.special import log_softmax

from fewlabel._base import with_parameters
from fewlabel._utils import Array, Run, check_choice, check_integer, check_real
from fewlabel.wrappers._base import History, TwoViewWrapper, class_shares
from fewlabel.wrappers._learner import Learner, joint_row_ids

# These limits keep the weighted copies of a row few.
_MAX_COPIES = 4
_LEAST_PROBABILITY = 1e-6


@with_parameters
class CoEM(TwoViewWrapper):
    """EM that changes view at each step, after Nigam and Ghani (2000).

    Each view is fitted on the given labels and on the other view's probabilities for all unlabelled rows.

    Parameters
    ----------
    estimator : classifier, pipeline, None, or a pair of them
        As for `CoTraining`. If its `fit` takes no `sample_weight`, a row is drawn with its weight as
        the probability.
    views : "random" or a pair
        As for `CoTraining`.
    weighting : "margin" or "probability"
        "margin" gives a row its most probable class, weighted by the square of that class's lead, so that a
        view teaches nothing where it cannot tell; equal rows count once. "probability" is the textbook form:
        a copy of the row for each class (the four most probable), weighted by its probability.
    unlabeled_weight : float in [0, 1]
        What an unlabelled row counts for, beside a labelled one.
    keep_ratios : bool
        Whether to weight the soft labels down, class by class, to the class ratios of the given labels.
    max_iter : int
        The most rounds, each of which fits both views. No objective is sure to rise, so there is no None.
    tol : float
        Stop once a round moves no probability by this much.
    unlabeled, random_state, verbose
        As for `CoTraining`.

    Attributes
    ----------
    labeled_iter_ : array of shape (rows,)
        The round since which each row's most probable class has not changed; 0 if its label was given.
    classes_, estimators_, views_, transduction_, label_distributions_, unlabeled_, n_iter_
        As for `CoTraining`.

    References
    ----------
    Nigam and Ghani (2000). Analyzing the effectiveness and applicability of co-training. CIKM. Only its
    abstract and a summary were read, so the steps are reconstructed.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import CoEM
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = CoEM(views=([0, 2], [1, 3])).fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    weighting: str = "margin"
    unlabeled_weight: float = 1.0
    keep_ratios: bool = True
    max_iter: int = 10
    tol: float = 1e-4

    def _check_parameters(self) -> None:
        check_choice("weighting", self.weighting, ("margin", "probability"))
        check_real("unlabeled_weight", self.unlabeled_weight, 0, 1, "[]")
        check_integer("max_iter", self.max_iter, 1)
        check_real("tol", self.tol, 0, 1, "[)")

    def _teach(self, learners: list[Learner], codes: Array, rng: np.random.Generator, run: Run) -> History:
        known, unknown = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
        labeled_in = np.where(codes >= 0, 0, -1)
        for learner in learners:
            learner.fit(known, codes[known])
        if len(unknown) == 0 or self.unlabeled_weight == 0:
            return History(0, labeled_in, class_shares(codes))

        weigh = _by_margin if self.weighting == "margin" else _by_probability
        copies = _count_copies(learners, unknown)[:, None] if self.weighting == "margin" else 1
        counts = np.bincount(codes[known])
        draws = rng.random(len(unknown))  # the same in every round, so that drawn labels can settle
        # Both views make the first labels, since either might be much the weaker.
        beliefs = np.exp(log_softmax(np.mean([one.predict(unknown) for one in learners], axis=0), axis=1))
        labeled_in[unknown] = 1
        for rounds in range(1, self.max_iter + 1):
            before = beliefs
            for learner in reversed(learners):
                weights = self.unlabeled_weight * weigh(beliefs) / copies
                if self.keep_ratios:
                    weights = _in_ratio(weights, counts)
                if learner.weight_parameter is None:
                    weights = _drawn(weights, draws)
                rows, classes = np.nonzero(weights)
                learner.fit(
                    np.r_[known, unknown[rows]],
                    np.r_[codes[known], classes],
                    np.r_[np.ones(len(known)), weights[rows, classes]] if learner.weight_parameter else None,
                )
                beliefs = np.exp(learner.predict(unknown))
            labeled_in[unknown[beliefs.argmax(axis=1) != before.argmax(axis=1)]] = rounds
            if run.progress:
                run.progress("Exchanging labels", rounds / self.max_iter)
            if np.abs(beliefs - before).max() < self.tol:
                break
        sizes = counts + weights.sum(axis=0)
        return History(rounds, labeled_in, sizes / sizes.sum())


def _count_copies(learners: list[Learner], rows: Array) -> Array:
    """How many of `rows` equal each in both views. Copies would make the views seem to agree."""
    ids = joint_row_ids(learners)[rows]
    return np.bincount(ids)[ids]


def _by_margin(beliefs: Array) -> Array:
    runners_up = np.partition(beliefs, -2, axis=1)[:, -2:-1]
    return np.maximum(beliefs - runners_up, 0) ** 2


def _by_probability(beliefs: Array) -> Array:
    """Each row's few most probable classes, renormalised."""
    kept = np.where(beliefs >= _LEAST_PROBABILITY, beliefs, 0)
    np.put_along_axis(kept, np.argsort(-beliefs, axis=1, kind="stable")[:, _MAX_COPIES:], 0, axis=1)
    return kept / kept.sum(axis=1, keepdims=True)


def _in_ratio(weights: Array, counts: Array) -> Array:
    """Scaled down by class, as little as makes the totals proportional to `counts`.

    A class that is given no row is passed over, or it would silence all the others.
    """
    per_label = weights.sum(axis=0) / counts
    per_label[per_label < _LEAST_PROBABILITY] = np.inf
    return weights * (min(per_label.min(), len(weights)) / per_label)


def _drawn(weights: Array, draws: Array) -> Array:
    """Zeros and ones, at most one 1 a row, whose expectation over uniform `draws` is `weights`."""
    return np.diff(weights.cumsum(axis=1) > draws[:, None], axis=1, prepend=False).astype(np.float64)
