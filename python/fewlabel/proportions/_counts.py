"""The default bag learner: softmax regression under the likelihood of the bags' counts."""

from dataclasses import KW_ONLY, replace

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._utils import Array, check_real
from fewlabel.proportions._base import BagClassifier, Fit, Objective, Problem, Stop

# Of the search for alpha
_BAGS_A_CLASS = 4  # with fewer, half of the bags cannot tell the classes apart
_MOST_BAGS = 1000  # in a half
_STEP, _MOST_ALPHA = 4, 0.5
_ROUGH_STOP = 1e-5, 30


@with_parameters
class ProportionClassifier(BagClassifier):
    """Classifies single rows, given only each bag's class shares. The recommended bag learner.

    A bag's count of a class is a sum of independent draws, one a row, and is treated as normal. The weights
    of a softmax model maximise that likelihood, together with that of any labelled rows.

    Parameters
    ----------
    alpha : float or None
        The ridge penalty. By default 0.01, or 0.05 with the linear kernel; given four bags a class, it is
        raised fourfold for as long as held-out bags are then predicted better.
    kernel : "auto", "rbf" or "linear"
        "auto" is linear for wide sparse rows, such as text, and Gaussian otherwise.
    n_components : int or None
        The Gaussian kernel's landmarks, and the directions kept of wide sparse rows. By default five for each
        class, within 300 to 1,000.
    gamma : float or None
        The kernel is exp(-gamma d^2), on rows scaled to a mean squared length of 1. By default it follows the
        distance between neighbours.
    smoothing : float
        How strongly neighbouring rows are asked to agree, under the Gaussian kernel; 0 turns that off.
    scaling : "auto", "columns" or "none"
        "columns" gives dense columns equal spreads and damps their tails. "auto" does so unless they seem to
        share a unit, as pixels and principal components do.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    tol : float
        A run of the solver stops once an iteration gains less than this share of the objective.
    max_iter : int
        Or after this many iterations. That is a budget rather than a fault, so it raises no warning.
    random_state : int, generator or None
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array
    transduction_ : array
        A label for each training row. Given labels are kept, and each bag gets its known counts.
    label_distributions_ : array
        Each training row's probabilities, given its bag's counts as well as its features.
    n_iter_ : int
        The iterations of the solver's last run.

    Notes
    -----
    The method was derived for this project. L-BFGS runs from two starts, and keeps the better. Where classes
    overlap, a weak penalty would let it match every count and then make its rows too certain, which is why
    `alpha` is searched.

    All four bag learners are linear in the same features. Dense columns are scaled, after a sentinel such as
    -999 has been moved to just outside its column's other values. Where most columns have two values and the
    rest are measurements, the former get a range of 1. Scales and neighbours come from 4,096 distinct rows,
    and over 2,048 columns are reduced to 512 directions. Sparse rows under 10% full are scaled to length 1,
    and projected from their 32,768 most common columns.

    References
    ----------
    Quadrianto, Smola, Caetano and Le (2009), as for `MeanMap`, state the problem.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import ProportionClassifier
    >>> X, truth = load_iris(return_X_y=True)
    >>> bags = np.random.default_rng(0).permutation(150) // 5
    >>> counts = [np.bincount(truth[bags == bag], minlength=3) for bag in range(30)]
    >>> model = ProportionClassifier().fit(X, bags=bags, proportions=np.array(counts))
    >>> model.predict(X[[1, 61, 122]]).tolist()
    [0, 1, 2]
    """

    _fits_likelihood = True

    _: KW_ONLY
    alpha: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.alpha is not None:
            check_real("alpha", self.alpha, 1e-9, 1e9, "[]")

    def _learn(self, problem: Problem) -> Fit:
        # A bag's counts sum to its size, so they are one observation fewer than the classes.
        bag_weight, stop = 1 - 1 / problem.groups.counts.shape[1], (self.tol, self.max_iter)
        penalties = problem.penalties(self.alpha or _choose_alpha(problem, bag_weight))
        objective = problem.objective(bag_weight)
        direct = objective.minimize(penalties, problem.zero_weights(), False, stop, problem.run)
        if problem.groups.mixed == 0:
            return direct
        return min(direct, _guided_fit(problem, objective, penalties, stop), key=lambda fit: fit.objective)


def _guided_fit(problem: Problem, objective: Objective, penalties: Array, stop: Stop) -> Fit:
    """The likelihood is not convex. The divergence is nearly so, and often leads to a better minimum."""
    start = objective.minimize(penalties, problem.zero_weights(), True, stop, problem.run).weights
    return objective.minimize(penalties, start, False, stop, problem.run)


def _choose_alpha(problem: Problem, bag_weight: float) -> float:
    """The least penalty, raised for as long as each half of the bags then predicts the other better.

    Where classes overlap, a weak penalty lets the model match every count and then gain more by making its
    rows certain. Both losses must fall, as the likelihood alone would also favour a model that says nothing.
    """
    alpha = 0.05 if problem.features.linear else 0.01
    if problem.groups.mixed < _BAGS_A_CLASS * problem.groups.counts.shape[1]:
        return alpha
    halves = problem.groups.halves(_MOST_BAGS, np.random.default_rng(problem.seed))
    objectives = [replace(problem, groups=half).objective(bag_weight) for half in halves]

    def held_out_losses(alpha: float) -> Array:
        losses = np.zeros(2)
        for trained, tested in objectives, objectives[::-1]:
            weights = _guided_fit(problem, trained, problem.penalties(alpha), _ROUGH_STOP).weights
            losses += [tested.gradient(weights, divergence, problem.run)[1] for divergence in (False, True)]
        return losses

    best = held_out_losses(alpha)
    while alpha < _MOST_ALPHA and np.all((losses := held_out_losses(_STEP * alpha)) < best):
        alpha, best = _STEP * alpha, losses
    return alpha
