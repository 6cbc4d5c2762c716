"""Harmonic label propagation."""

from fewlabel.graph import GraphSolver
from fewlabel.propagation._base import PropagationClassifier
from fewlabel.propagation._problem import Problem, Solution


class LaplaceLearning(PropagationClassifier):
    """Each unlabelled row is the weighted mean of its neighbours, after Zhu et al. (2003).

    Solves L_uu F_u = W_ul Y_l, where L = D - W. It needs many labels: with few, F is nearly constant and one
    class takes most rows unless `class_prior` is set. Parameters and attributes are those of `LLGC`, without
    `alpha` and `balance`.
    """

    def _solve(self, problem: Problem, solver: GraphSolver) -> Solution:
        free = problem.connected & ~problem.labeled
        links = problem.weights[free]
        scores = problem.targets.copy()
        scores[free] = solver.solve(links[:, free], problem.degrees[free], links @ problem.targets)
        return Solution.from_masses(scores)
