"""The base class of the propagation methods: graph, solve, class prior, calibration, unreached rows."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._base import with_parameters
from fewlabel._stats import Calibration, match_shares, resolve_prior
from fewlabel._utils import Array, Run, Table, check_integer, check_real, draw_seed, running, warn
from fewlabel.graph import Graph, GraphClassifier, GraphSolver, NeighborGraph, PrecomputedGraph, Space
from fewlabel.model_selection import deal_folds
from fewlabel.propagation._problem import Problem, Solution

# Confidence is fitted on labels held out a fold at a time, until enough have been predicted.
_FOLDS = 4
_ENOUGH_HELD_OUT = 200
_FOLD_TOLERANCE = 1e-3
_NEIGHBOR_WEIGHT = 0.9  # less than one label, so that they never overrule it


@with_parameters
class PropagationClassifier(GraphClassifier):
    """A subclass writes `_solve`. The parameters and attributes are described on `LLGC`."""

    _: KW_ONLY
    n_neighbors: int = 10
    class_prior: Any = None
    tol: float = 1e-8
    max_iter: int = 10_000

    def _solve(self, problem: Problem, solver: GraphSolver) -> Solution:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_real("tol", self.tol, 0, 1)
        check_integer("max_iter", self.max_iter, 1)

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        self._check_parameters()
        features, labels = self._check_training_data(X, y)
        prior = resolve_prior(self.class_prior, labels)
        seed = draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            graph = self._build_graph(features, seed, run)
            problem = Problem.build(graph.weights(labels.known), graph.nodes, labels)
            copies = np.bincount(graph.nodes)
            solver = GraphSolver(run, self.tol, self.max_iter)
            solution = self._solve(problem, solver)
            logits = _with_prior(solution, problem, prior, copies)
            held_out = self._held_out_logits(problem, prior, copies, seed, run)
            distributions = Calibration.fit(*held_out, logits[solution.reached]).apply(logits)
            distributions[problem.labeled] = _at_labeled_nodes(problem, distributions)
            reached = solution.reached | problem.labeled
            if not reached.all():
                distributions[~reached] = graph.guess_unreached(distributions, reached, run)
        if not solver.converged:
            cure = "narrow the range of the weights" if self.graph == "precomputed" else "n_neighbors"
            warn(
                f"The solver did not reach tol={self.tol} in max_iter={self.max_iter} iterations, so labels "
                f"may be wrong. Raise max_iter, or {cure}.",
                ConvergenceWarning,
            )
        row_distributions = distributions[graph.nodes]
        labels.impose(row_distributions)

        self._record_graph(X, labels, graph, distributions, reached)
        self.label_distributions_ = row_distributions
        self.transduction_ = labels.classes[row_distributions.argmax(axis=1)]
        self.scores_ = solution.scores[graph.nodes]
        self.n_iter_ = max(solver.iterations, 1)
        return self

    def _build_graph(self, X: Table, seed: int, run: Run) -> Graph:
        if self.graph == "precomputed":
            return PrecomputedGraph(X)
        space = Space.of(X, self.metric)
        points = space.points(X, run, training=True).shuffled(seed)
        return NeighborGraph.build(space, points, int(self.n_neighbors), seed, run, self.search)

    def _held_out_logits(
        self, problem: Problem, prior: Array | None, copies: Array, seed: int, run: Run
    ) -> tuple[Array, Array]:
        """Logits of labelled nodes from fits that did not see their labels, and those labels."""
        codes = np.where(problem.labeled, problem.targets.argmax(axis=1), -1)
        folds = deal_folds(codes, _FOLDS, np.random.default_rng(seed))
        solver = GraphSolver(run, max(self.tol, _FOLD_TOLERANCE), self.max_iter)
        logits = np.empty_like(problem.targets)
        tested = np.zeros(len(codes), dtype=bool)
        for fold in range(folds.max() + 1):
            remaining = problem.without_labels(folds == fold)
            solution = self._solve(remaining, solver)
            found = (folds == fold) & solution.reached
            logits[found] = _with_prior(solution, remaining, prior, copies)[found]
            tested |= found
            if np.count_nonzero(tested) >= _ENOUGH_HELD_OUT:
                break
        return logits[tested], codes[tested]


def _at_labeled_nodes(problem: Problem, distributions: Array) -> Array:
    """What to expect of another row at a labelled node: its labels vote, and so do its neighbours."""
    labeled = problem.labeled
    around = problem.weights[labeled] @ distributions / problem.degrees[labeled, None]
    votes = problem.votes[labeled] + _NEIGHBOR_WEIGHT * around
    return votes / votes.sum(axis=1, keepdims=True)


def _with_prior(solution: Solution, problem: Problem, prior: Array | None, copies: Array) -> Array:
    """Logits, offset by class so that the unlabelled rows fall into the proportions of `prior`."""
    free = solution.reached & ~problem.labeled
    if prior is None or not free.any():
        return solution.logits
    return solution.logits + match_shares(solution.logits[free], copies[free], prior)
