"""Poisson learning."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel.graph import GraphSolver
from fewlabel.propagation._base import PropagationClassifier
from fewlabel.propagation._problem import Problem, Solution

_ABSENT = 20  # how far below a node's other logits a class without a label in its component lies


class PoissonLearning(PropagationClassifier):
    """Labels as sources and sinks of a potential, after Calder et al. (2020): for a label or two a class.

    Solves L F = B in each connected component, where L = D - W, B_i = Y_i - mean(Y) on its labelled rows and
    0 elsewhere, and sum_i D_ii F_i = 0. Parameters and attributes are those of `LLGC`, without `alpha` and
    `balance`.

    References
    ----------
    Calder, Cook, Thorpe and Slepčev (2020). Poisson learning: graph based semi-supervised learning at very
    low label rates. ICML.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import PoissonLearning
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = PoissonLearning().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    def _solve(self, problem: Problem, solver: GraphSolver) -> Solution:
        components = problem.components
        size = len(components)
        members = sp.csr_array((np.ones(size), components, np.arange(size + 1))).T
        counts = members @ problem.targets
        means = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[components]
        sources = (problem.targets - means) * problem.labeled[:, None]
        sources[np.abs(sources) < 1e-12] = 0  # rounding alone would leave the singular system unsolvable
        # Started from 0, the iterates stay orthogonal to each component's degrees, as the constraint asks.
        scores = solver.solve(problem.weights, problem.degrees, sources)

        # Potentials have no natural unit, so each component's are measured by their own typical size.
        # Where they all vanish, the component's labels agree, and their frequencies decide.
        typical = (
            pd.Series(np.abs(scores).max(axis=1)).groupby(components).median().to_numpy()[components, None]
        )
        logits = np.divide(scores, typical, out=means.copy(), where=typical > 0)
        logits = np.where(means > 0, logits, logits.min(axis=1, keepdims=True) - _ABSENT)
        return Solution(scores, logits, problem.connected)
