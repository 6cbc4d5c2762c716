"""Harmonic label propagation."""

from fewlabel.graph import GraphSolver
from fewlabel.propagation._base import PropagationClassifier
from fewlabel.propagation._problem import Problem, Solution


class LaplaceLearning(PropagationClassifier):
    """Each unlabelled row is the weighted mean of its neighbours, after Zhu et al. (2003).

    Solves L_uu F_u = W_ul Y_l, where L = D - W. It needs many labels: with few, F is nearly constant and one
    class takes most rows unless `class_prior` is set. Parameters and attributes are those of `LLGC`, without
    `alpha` and `balance`.

    References
    ----------
    Zhu, Ghahramani and Lafferty (2003). Semi-supervised learning using Gaussian fields and harmonic
    functions. ICML.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import LaplaceLearning
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = LaplaceLearning().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    def _solve(self, problem: Problem, solver: GraphSolver) -> Solution:
        free = problem.connected & ~problem.labeled
        links = problem.weights[free]
        scores = problem.targets.copy()
        scores[free] = solver.solve(links[:, free], problem.degrees[free], links @ problem.targets)
        return Solution.from_masses(scores)
