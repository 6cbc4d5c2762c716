"""Least squares onto the sparse simplex, by an augmented Lagrangian."""

from dataclasses import KW_ONLY

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import with_parameters
from fewlabel._utils import Array, check_choice, check_integer, check_real, core, warn
from fewlabel.proportions._base import BagClassifier, Fit, Problem

_BLOCK_BAGS = 8192
_OUTSIDE_TO_INSIDE = 3  # more rows outside bags share the same weight, so that guesses never drown the bags


@with_parameters
class SparseSimplexALM(BagClassifier):
    """Alternates between label confidences on a sparse simplex and a ridge fit to them, after Wang and Feng.

    Parameters
    ----------
    sparsity : int
        The most classes over which a row's confidence may be spread in the end.
    tightening : int
        The iterations over which that bound falls from the number of classes.
    gain : float or None
        Multiplies the scores before confidences are fitted to them. Least squares on few features and many
        classes gives scores too faint to decide a row's class. By default 1 with the Gaussian kernel, and
        sqrt(classes / 10), but at least 1, with the linear one.
    alpha : float
        The ridge penalty.
    bag_weight : float
        The weight of the match between a bag's mean confidence and its shares.
    unlabeled_weight : float
        The weight of a row that has neither bag nor label, beside 1 for the others. Beyond three such rows
        for each of the others, their total weight stays the same.
    solver : "multiplicative" or "cholesky"
        Ten non-negative multiplicative updates of the weights in each iteration, or the exact ridge solution.
    tol : float
        The solver stops once the confidences are this near the simplex, and move less than this.

    The other parameters and the attributes are those of `ProportionClassifier`.

    Notes
    -----
    The confidences lie on the simplex with at most `sparsity` non-zeros, and average to their bag's shares.
    An augmented Lagrangian alternates an exact projection with the fit. A row cannot take a class that its
    bag lacks.

    References
    ----------
    Wang and Feng (2013). Multi-class learning from class proportions. Neurocomputing 119, 273-280. Only its
    abstract and introduction were read, so every equation is reconstructed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import SparseSimplexALM
    >>> X, truth = load_iris(return_X_y=True)
    >>> bags = np.random.default_rng(0).permutation(150) // 5
    >>> counts = [np.bincount(truth[bags == bag], minlength=3) for bag in range(30)]
    >>> model = SparseSimplexALM().fit(X, bags=bags, proportions=np.array(counts))
    >>> model.predict(X[[1, 61, 122]]).tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    sparsity: int = 1
    tightening: int = 0
    gain: float | None = None
    alpha: float = 1.0
    bag_weight: float = 100.0
    unlabeled_weight: float = 0.1
    solver: str = "multiplicative"
    tol: float = 1e-3
    max_iter: int = 300

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("sparsity", self.sparsity, 1)
        check_integer("tightening", self.tightening, 0, 10_000)
        if self.gain is not None:
            check_real("gain", self.gain, 0, 1000, "(]")
        check_real("alpha", self.alpha, 1e-6, 1e9, "[]")
        check_real("bag_weight", self.bag_weight, 0, 1e9, "(]")
        check_real("unlabeled_weight", self.unlabeled_weight, 0, 1, "[]")
        check_choice("solver", self.solver, ("multiplicative", "cholesky"))

    def _learn(self, problem: Problem) -> Fit:
        groups, run = problem.groups, problem.run
        outside = np.full(len(problem.points.of_row), self.unlabeled_weight > 0)
        outside[groups.rows] = False
        rows = np.concatenate([groups.rows, np.flatnonzero(outside)])
        row_weights = np.ones(len(rows), np.float32)
        crowding = max(outside.sum() / (_OUTSIDE_TO_INSIDE * len(groups.rows)), 1)
        row_weights[len(groups.rows) :] = self.unlabeled_weight / crowding
        design, penalties = problem.design(rows), problem.penalties(self.alpha)
        gram = core.weighted_gram(design, row_weights, run)
        inverse = np.empty((0, 0))
        if self.solver == "cholesky":
            inverse = np.ascontiguousarray(np.linalg.inv(gram + np.diag(penalties)))
        start = _fit_bag_means(problem, design, penalties)
        classes = len(start)
        gain = self.gain or (max(np.sqrt(classes / 10), 1) if problem.features.linear else 1)
        sparsities = np.geomspace(min(self.sparsity, classes), classes, self.tightening + 1)[::-1]
        options = (sparsities.round().astype(np.int64), gain, self.bag_weight, self.tol, self.max_iter)
        fit = Fit(
            *core.fit_alm(design, groups.parts, row_weights, (gram, penalties, inverse), start, options, run)
        )
        if not fit.converged:
            warn(
                f"The solver did not reach tol={self.tol} in max_iter={self.max_iter} iterations. "
                "Raise max_iter.",
                ConvergenceWarning,
            )
        return fit


def _fit_bag_means(problem: Problem, design: Array, penalties: Array) -> Array:
    """Ridge regression from the groups' means to their shares, each weighted by its rows."""
    groups = problem.groups
    means = core.group_means(design, groups.parts, problem.run)
    gram, right, sizes = np.diag(penalties), problem.zero_weights(), groups.sizes
    for first in range(0, len(means), _BLOCK_BAGS):
        block = slice(first, first + _BLOCK_BAGS)
        scaled = means[block] * np.sqrt(sizes[block, None])
        gram += scaled.T @ scaled
        right += groups.counts[block].T @ means[block]
    return np.ascontiguousarray(np.linalg.solve(gram, right.T).T)
