"""Learning with local and global consistency."""

from dataclasses import KW_ONLY

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._utils import check_real, is_auto
from fewlabel.graph import GraphSolver
from fewlabel.propagation._base import PropagationClassifier
from fewlabel.propagation._problem import Problem, Solution

# A score is trusted down to this fraction of the largest in its solve.
_TRUSTED_FRACTION = 1e-5
# Each solve reaches that much further down. Beyond the last, no label counts as reaching a node.
_MAX_SOLVES = 12


@with_parameters
class LLGC(PropagationClassifier):
    """Label spreading, after Zhou et al. (2004): the graph learner to try first.

    Solves (I - alpha S) F = (1 - alpha) Y, where S = D^-1/2 W D^-1/2 and Y holds the labels.

    Parameters
    ----------
    alpha : "auto" or float in (0, 1)
        How far labels spread. "auto" is 1 - sqrt(labelled share of the rows) / 2, kept within 0.9 and
        0.995: the scarcer the labels, the further each has to go.
    balance : float in [0, 1]
        Each class's column of Y is divided by its label count to this power, so that a class does not win
        by having more labels. 0 is the paper's form; 1 gives every class the same total.
    n_neighbors : int
        Links from each row; fewer if there are not that many other distinct rows.
    graph : "knn" or "precomputed"
        With "precomputed", `X` is a square matrix of non-negative weights. It is made symmetric, and
        self-loops are dropped.
    metric : "auto", "euclidean" or "cosine"
        "auto" is cosine for a sparse matrix that is under 10% full, and Euclidean otherwise.
    search : "auto", "exact" or "approximate"
        The neighbour search; "auto" is exact for small inputs.
    class_prior : None, "estimate", "uniform", array or mapping
        The classes' shares among the unlabelled rows, which per-class offsets then enforce. An array
        follows `classes_`. "estimate" takes them from the labels, which must be a random sample.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    tol, max_iter : float, int
        The relative residual at which a solve stops, and its most iterations.
    random_state : int, generator or None
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    transduction_ : array of shape (rows,)
        A label for each training row. Given labels are kept.
    label_distributions_ : array of shape (rows, classes)
        Probabilities, calibrated on held-out labels.
    scores_ : array of shape (rows, classes)
        The solution F, before priors and calibration.
    unreached_ : array of shape (rows,)
        True where no label reaches the row through the graph. Its label is a guess, with low confidence.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    n_iter_ : int
        The solver's iterations.

    Notes
    -----
    The system is solved by conjugate gradients, 16 classes to a pass. The defaults of `alpha` and `balance`
    are ours.

    Up to four rough fits each hold out a quarter of the labels, and how well those are predicted sets the
    temperature of the probabilities. That never changes a label.

    A new row gets the mean of its nearest training rows' probabilities, weighted by 1 / d^2. So a training
    row gets its own label back, unless equal rows were labelled differently or an approximate search misses
    it. An unreached row gets the class of the nearest reached ones, or else the commonest; `fit` warns if
    such rows are the majority.

    References
    ----------
    Zhou, Bousquet, Lal, Weston and Schölkopf (2004). Learning with local and global consistency. NIPS 16.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import LLGC
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = LLGC().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    alpha: float | str = "auto"
    balance: float = 0.5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not is_auto(self.alpha):
            check_real('alpha, unless "auto",', self.alpha, 0, 1)
        check_real("balance", self.balance, 0, 1, "[]")

    def _solve(self, problem: Problem, solver: GraphSolver) -> Solution:
        automatic = np.clip(1 - np.sqrt(problem.labeled.mean()) / 2, 0.9, 0.995)
        alpha = automatic if self.alpha == "auto" else float(self.alpha)
        counts = np.maximum(problem.targets.sum(axis=0), 1)
        # With F = D^1/2 U the system becomes (D / alpha - W) U = D^1/2 Y (1 - alpha) / alpha.
        roots = np.sqrt(problem.degrees)[:, None]
        inflow = roots * problem.targets * ((1 - alpha) / alpha / counts**self.balance)

        # Scores decay exponentially with distance from the labels, and far away they sink below the solver's
        # error. Those nodes are solved again, with the trusted ones as their boundary.
        scores = np.zeros_like(inflow)
        nodes, weights = np.arange(len(scores)), problem.weights
        for _ in range(_MAX_SOLVES):
            potentials = np.maximum(solver.solve(weights, problem.degrees[nodes] / alpha, inflow), 0)
            masses = roots[nodes] * potentials
            totals = masses.sum(axis=1)
            trusted = totals >= _TRUSTED_FRACTION * totals.max()
            scores[nodes[trusted]] = masses[trusted]
            left = ~trusted & problem.connected[nodes]
            if not left.any():
                break
            links = weights[left]
            inflow = inflow[left] + links @ (potentials * trusted[:, None])
            nodes, weights = nodes[left], links[:, left]
        return Solution.from_masses(scores)
