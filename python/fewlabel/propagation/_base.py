"""The fit that the propagation methods share: graph, spread, class shares, confidence, unreached rows."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewlabel._stats import Calibration, match_shares, resolve_prior
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Seed,
    Table,
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    running,
    warn,
)
from fewlabel.graph import FeatureGraph, GivenGraph, GraphClassifier, GraphSolver
from fewlabel.model_selection import deal_folds
from fewlabel.propagation._problem import Problem, Spread

# Confidence is fitted on labels hidden a fold at a time, until enough have been predicted.
_FOLDS = 4
_ENOUGH_HELD_OUT = 200
_FOLD_TOLERANCE = 1e-3
_NEIGHBOURS_VOTE = 0.9  # less than one label, so that they never overrule it


class PropagationClassifier(GraphClassifier):
    """A subclass writes `_spread`. The parameters and attributes are described on `LLGC`."""

    def __init__(
        self,
        *,
        n_neighbors: int = 10,
        graph: str = "knn",
        metric: str = "auto",
        search: str = "auto",
        class_prior: Any = None,
        unlabeled: Any = "auto",
        tol: float = 1e-8,
        max_iter: int = 10_000,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.graph = graph
        self.metric = metric
        self.search = search
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _spread(self, problem: Problem, solver: GraphSolver) -> Spread:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("graph", self.graph, ("knn", "precomputed"))
        check_choice("search", self.search, ("auto", "exact", "approximate"))
        check_real("tol", self.tol, 0, 1)
        check_integer("max_iter", self.max_iter, 1)

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        self._check_parameters()
        features, labels = self._check_training_data(X, y)
        prior = resolve_prior(self.class_prior, labels)
        seed = draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            graph = self._build_graph(features, labels.known, seed, run)
            problem = Problem.build(graph.weights, graph.nodes, labels)
            copies = np.bincount(graph.nodes)
            solver = GraphSolver(run, self.tol, self.max_iter)
            spread = self._spread(problem, solver)
            logits = _with_shares(spread, problem, prior, copies)
            held_out = self._predict_hidden_labels(problem, prior, copies, seed, run)
            distributions = Calibration.fit(*held_out, logits[spread.reached]).apply(logits)
            distributions[problem.labeled] = _at_labeled_nodes(problem, distributions)
            reached = spread.reached | problem.labeled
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
        self.scores_ = spread.scores[graph.nodes]
        self.n_iter_ = max(solver.iterations, 1)
        return self

    def _build_graph(self, X: Features, known: Array, seed: int, run: Run) -> FeatureGraph | GivenGraph:
        if self.graph == "precomputed":
            return GivenGraph.build(X)
        return FeatureGraph.build(X, known, int(self.n_neighbors), self.metric, self.search, seed, run)

    def _predict_hidden_labels(
        self, problem: Problem, prior: Array | None, copies: Array, seed: int, run: Run
    ) -> tuple[Array, Array]:
        """Logits of labelled nodes from fits that did not see their labels, and those labels."""
        codes = np.where(problem.labeled, problem.seeds.argmax(axis=1), -1)
        folds = deal_folds(codes, _FOLDS, np.random.default_rng(seed))
        solver = GraphSolver(run, max(self.tol, _FOLD_TOLERANCE), self.max_iter)
        logits = np.empty_like(problem.seeds)
        tested = np.zeros(len(codes), dtype=bool)
        for fold in range(folds.max() + 1):
            remaining = problem.without_labels(folds == fold)
            spread = self._spread(remaining, solver)
            found = (folds == fold) & spread.reached
            logits[found] = _with_shares(spread, remaining, prior, copies)[found]
            tested |= found
            if np.count_nonzero(tested) >= _ENOUGH_HELD_OUT:
                break
        return logits[tested], codes[tested]


def _at_labeled_nodes(problem: Problem, distributions: Array) -> Array:
    """What to expect of another row at a labelled node: its labels vote, and so do its neighbours."""
    labeled = problem.labeled
    around = problem.weights[labeled] @ distributions / problem.degrees[labeled, None]
    votes = problem.votes[labeled] + _NEIGHBOURS_VOTE * around
    return votes / votes.sum(axis=1, keepdims=True)


def _with_shares(spread: Spread, problem: Problem, prior: Array | None, copies: Array) -> Array:
    """Logits, offset by class so that the unlabelled rows fall into the shares of `prior`."""
    free = spread.reached & ~problem.labeled
    if prior is None or not free.any():
        return spread.logits
    return spread.logits + match_shares(spread.logits[free], copies[free], prior)
