"""The two classic bag learners. Both see a bag only through its mean feature vector."""

from dataclasses import KW_ONLY

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._utils import Array, check_real, core
from fewlabel.proportions._base import BagClassifier, Fit, Objective, Problem
from fewlabel.proportions._groups import Groups

_MEAN_RIDGE = 1e-3
_MOST_PENALTY = 100.0
_MOST_COST = 100.0
_LABEL_DOUBT = 0.05  # a labelled row's share of each other class, which keeps its logit finite


@with_parameters
class MeanMap(BagClassifier):
    """Logistic regression from class means that are recovered from the bags' means, after Quadrianto et al.

    It assumes that a class looks the same in every bag.

    Parameters
    ----------
    alpha : float or None
        The ridge penalty. By default it grows with the error of the recovered means.

    The other parameters and the attributes are those of `ProportionClassifier`, but `smoothing` is 3.

    References
    ----------
    Quadrianto, Smola, Caetano and Le (2009). Estimating labels from label proportions. JMLR 10. The binary
    form follows Patrini's R code, and the multi-class form is reconstructed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import MeanMap
    >>> X, truth = load_iris(return_X_y=True)
    >>> bags = np.random.default_rng(0).permutation(150) // 5
    >>> counts = [np.bincount(truth[bags == bag], minlength=3) for bag in range(30)]
    >>> model = MeanMap().fit(X, bags=bags, proportions=np.array(counts))
    >>> model.predict(X[[1, 61, 122]]).tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    alpha: float | None = None
    smoothing: float = 3.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.alpha is not None:
            check_real("alpha", self.alpha, 1e-9, 1e9, "[]")

    def _learn(self, problem: Problem) -> Fit:
        groups = problem.groups
        targets = mean_targets(groups)
        # The squared length of a row's target is 1 if it is a label, and grows as bags say less.
        noise = np.average(np.square(targets).sum(axis=1), weights=groups.sizes)
        usual = min(2 * noise**0.6 * min(1, np.sqrt(10 / targets.shape[1])), _MOST_PENALTY)
        penalties = problem.penalties(self.alpha or usual)
        parts = (groups.starts, targets * groups.sizes[:, None], groups.variances, 0)
        objective, stop = Objective(problem.design(), parts, 1.0), (self.tol, self.max_iter)
        return objective.minimize(penalties, problem.zero_weights(), False, stop, problem.run)


def mean_targets(groups: Groups) -> Array:
    """For each group a target t, such that sum_i t_ik a_i over all rows estimates the sum of class k's rows.

    The least-squares class means are linear in the rows, so the method is logistic regression on these
    targets, which sum to 1 but may be negative.
    """
    shares, sizes = groups.shares, groups.sizes
    totals = groups.counts.sum(axis=0)
    effects = np.linalg.solve(shares.T @ groups.counts + _MEAN_RIDGE * np.eye(len(totals)), shares.T).T
    effects -= np.average(effects, axis=0, weights=sizes)
    effects -= (effects @ totals / sizes.sum())[:, None]
    return np.ascontiguousarray(totals * (1 / sizes.sum() + effects))


@with_parameters
class InverseCalibration(BagClassifier):
    """Support-vector regression from each bag's mean to the logit of its shares, after Rüping.

    There is one regression a class. A labelled row is a bag of its own.

    Parameters
    ----------
    C : float or None
        The cost of missing a bag's logit. By default twice the mean size of a bag, up to 100, as the
        means of larger bags lie closer together.
    epsilon : float
        The error in a share that costs nothing.
    tol : float
        The solver stops once a pass over the bags moves no prediction by more than this.

    The other parameters and the attributes are those of `ProportionClassifier`, but `smoothing` is 3.

    References
    ----------
    Rüping (2010). SVM classifier estimation from group probabilities. ICML. The binary problem follows Yu's
    pSVM code; the solver and the multi-class form are reconstructed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import InverseCalibration
    >>> X, truth = load_iris(return_X_y=True)
    >>> bags = np.random.default_rng(0).permutation(150) // 5
    >>> counts = [np.bincount(truth[bags == bag], minlength=3) for bag in range(30)]
    >>> model = InverseCalibration().fit(X, bags=bags, proportions=np.array(counts))
    >>> model.predict(X[[1, 61, 122]]).tolist()
    [0, 1, 2]
    """

    _labels_pure_bags = False  # each of their rows would then weigh as much as a whole bag

    _: KW_ONLY
    C: float | None = None
    epsilon: float = 0.01
    smoothing: float = 3.0
    tol: float = 1e-4
    max_iter: int = 300

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.C is not None:
            check_real("C", self.C, 0, 1e9, "(]")
        check_real("epsilon", self.epsilon, 0, 1, "[)")

    def _learn(self, problem: Problem) -> Fit:
        groups, run = problem.groups, problem.run
        repeats = np.where(np.arange(len(groups.counts)) < groups.mixed, 1, groups.sizes)
        sizes = np.repeat(groups.sizes // repeats, repeats)[:, None]
        shares, variances = (
            np.repeat(values, repeats, axis=0) for values in (groups.shares, groups.variances)
        )
        starts = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)
        means = core.group_means(problem.design(), (starts, shares, variances, 0), run)

        least = np.where(sizes > 1, 0.5 / sizes, _LABEL_DOUBT)
        shares = np.clip(shares, least, 1 - least)
        targets = np.log(shares / (1 - shares))
        widths = (self.epsilon + np.sqrt(variances) / sizes / 2) / (shares * (1 - shares))
        centre, levels = means.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
        means -= centre.astype(np.float32)
        # The constant feature is given the others' length, so that the intercept is penalised little.
        means[:, -1] = constant = np.sqrt(np.einsum("ij,ij->i", means, means).mean(dtype=np.float64))
        options = (self.C or min(2 * sizes.mean(), _MOST_COST), self.tol, self.max_iter, problem.seed)
        fit = Fit(*core.fit_tubes(means, (targets - levels).T.copy(), widths.T.copy(), options, run))
        fit.weights[:, -1] = constant * fit.weights[:, -1] + levels - fit.weights[:, :-1] @ centre[:-1]
        return fit
