"""Particle competition and cooperation."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._stats import without_repeats
from fewlabel._utils import (
    MAX_INDEX,
    Array,
    Features,
    Run,
    Sparse,
    Table,
    check_choice,
    check_integer,
    check_real,
    core,
    draw_seed,
    is_auto,
    running,
    sparse_parts,
)
from fewlabel.graph import Graph, GraphClassifier, PrecomputedGraph
from fewlabel.labels import Labels
from fewlabel.particles._averaging import ModelAverage
from fewlabel.particles._folds import Folds
from fewlabel.particles._graphs import build_graphs
from fewlabel.particles._smoothing import smoothed_candidates

_PATIENCE = 2000  # moves per node, in the author's stopping rule
_RANGES = {"n_neighbors": (1, MAX_INDEX), "n_runs": (2, 1000), "moves_per_node": (1, 10**7)}


@with_parameters
class ParticleCompetition(GraphClassifier):
    """Classification when some given labels are wrong, after Breve and Zhao (2012).

    Each labelled row releases a particle on the neighbour graph. Particles of one class form a team, and
    teams fight for rows. Each run holds out some labels. How well the runs predict those decides how widely
    the territories are smoothed, how sure the result is, and which labels look wrong.

    Parameters
    ----------
    n_neighbors : "auto" or int
        Links from each row in the wide, unweighted graph. "auto" is 25, or fewer for small classes. Particles
        also compete on a weighted graph of the nearest 10 of these.
    graph : "knn" or "precomputed"
        With "precomputed", `X` is a square matrix of non-negative weights, and the only graph used. It is
        made symmetric, and self-loops are dropped.
    p_greedy : float in [0, 1]
        The share of moves that prefer the team's own ground, near its labels. The others are random.
    delta_v : float in (0, 1]
        The most domination that one visit takes.
    n_runs : "auto" or int from 2 to 1,000
        Independent runs on each graph; each holds out 1 / n_runs of the labels. "auto" falls from 16 for
        small data to 6 for large.
    stopping : "fixed" or "stable"
        A run ends after `moves_per_node`, or once that many have passed without a record in the mean of each
        row's top domination.
    moves_per_node : "auto" or int
        "auto" falls from 400 for small data to 100 for large; with "stable" it is 2,000.
    metric, search, unlabeled, random_state, n_jobs, verbose
        As for `LLGC`. A run uses one thread.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    transduction_ : array of shape (rows,)
        A label for each training row. On a labelled row it is the corrected label.
    label_distributions_ : array of shape (rows, classes)
        Probabilities of the true class.
    label_noise_ : array of shape (rows,)
        The probability that the row's given label is wrong; NaN on unlabelled rows.
    domination_ : array of shape (rows, classes)
        Each team's share of the row, averaged over the runs, before smoothing.
    unreached_ : array of shape (rows,)
        True where no label reaches the row through the graph. Its label is a guess, with low confidence.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    n_moves_ : int
        The particles' moves, over all runs.

    Notes
    -----
    Each node i has a domination v[i, c] for each of the C teams, summing to 1, and each team keeps a table d
    of hops from its labels. Nodes with the same label are linked. A particle of team c and strength s picks a
    neighbour i: with probability `p_greedy` in proportion to weight x v[i, c] / (1 + d[i, c])^2, and else by
    weight alone. It takes `delta_v` x s / (C - 1) of i from each other team, sets s = v[i, c], and lowers
    d[i, c] if it came by a shorter way. It stays unless another team holds more of i. The rest is ours:

    - A node's links to its team-mates weigh at most as much as its others, or particles would stay inside a
      large team's clique.
    - The unweighted graph outvotes noise, and the weighted one follows fine structure.
    - Where labels are sparse, a wrong one keeps an island. So territories are smoothed by random walks of 2,
      8, 32, ... steps, each with and without the classes' sizes evened out. These candidates are weighted by
      how well they predict the held-out labels.
    - `label_noise_` is Bayes' rule on the prediction of the run that held the label out, because a label's
      own particle defends it. If held-out labels are predicted little better than by chance, they are kept.
    - Equal rows get one class, and each of their labels is a vote, unless they look copied, as for `LapSVM`.

    References
    ----------
    Breve and Zhao (2012). Brazilian Symposium on Neural Networks, 79-84. The equations follow the author's
    programs and the slides of his talk, not the paper's text.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import ParticleCompetition
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 3 == 0 else None for row, label in enumerate(truth)]
    >>> y[0] = 2  # a mistake
    >>> model = ParticleCompetition().fit(X, y)
    >>> int(model.transduction_[0]), bool(model.label_noise_[0] > 0.5)
    (0, True)
    """

    _: KW_ONLY
    n_neighbors: int | str = "auto"
    p_greedy: float = 0.5
    delta_v: float = 0.1
    n_runs: int | str = "auto"
    stopping: str = "fixed"
    moves_per_node: int | str = "auto"

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X`, the labelled ones included, from the rows that `y` labels."""
        self._check_parameters()
        features, labels = self._check_training_data(X, y)
        classes, known = len(labels.classes), labels.known
        if classes > core.MAX_TEAMS:
            raise ValueError(f"y has {classes} classes; ParticleCompetition's limit is {core.MAX_TEAMS}.")
        seed = draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            graph, adjacencies = self._build_graphs(features, labels, seed, run)
            narrow = adjacencies[-1]
            size = narrow.shape[0]
            folds = Folds.deal(narrow, graph.nodes, labels, self._count_runs(size), seed)
            average = ModelAverage(folds)
            held, moves = np.zeros((size, classes)), 0
            for weights in adjacencies:
                domination, counts = self._compete(weights, folds, classes, seed, run)
                held += domination.sum(axis=0)
                moves += int(counts.sum())
                reached = folds.connected & held.any(axis=1)
                average.add(smoothed_candidates(domination, weights, narrow, folds, reached, run), reached)
            votes = without_repeats(labels, graph.nodes).votes(graph.nodes, size)
            distributions = average.distributions(votes)
            if not reached.all():
                distributions[~reached] = graph.guess_unreached(distributions, reached, run)
        held[~held.any(axis=1)] = 1

        self._record_graph(X, labels, graph, distributions, reached)
        self.label_distributions_ = distributions[graph.nodes]
        self.transduction_ = labels.classes[self.label_distributions_.argmax(axis=1)]
        self.label_noise_ = np.where(known, 1 - distributions[graph.nodes, labels.codes], np.nan)
        self.domination_ = (held / held.sum(axis=1, keepdims=True))[graph.nodes]
        self.n_moves_ = moves
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name, (lowest, highest) in _RANGES.items():
            if not is_auto(value := getattr(self, name)):
                check_integer(f'{name}, unless "auto",', value, lowest, highest)
        check_real("p_greedy", self.p_greedy, 0, 1, "[]")
        check_real("delta_v", self.delta_v, 0, 1, "(]")
        check_choice("stopping", self.stopping, ("fixed", "stable"))

    def _build_graphs(self, X: Features, labels: Labels, seed: int, run: Run) -> tuple[Graph, list[Sparse]]:
        """The graph that results spread over, and the weights that particles compete on, its own last."""
        if self.graph == "precomputed":
            given = PrecomputedGraph(X)
            return given, [given.adjacency]
        n_neighbors = None if self.n_neighbors == "auto" else int(self.n_neighbors)
        narrow, wide = build_graphs(X, labels, n_neighbors, self.metric, self.search, seed, run)
        return narrow, [wide, narrow.weights(labels.known)]

    def _count_runs(self, nodes: int) -> int:
        """Small data can afford more runs, and needs them, as chance decides more in each."""
        return 2 * min(max(5000 // nodes, 3), 8) if self.n_runs == "auto" else int(self.n_runs)

    def _count_moves(self, nodes: int) -> int:
        if self.moves_per_node != "auto":
            return int(self.moves_per_node)
        return _PATIENCE if self.stopping == "stable" else min(max(100_000 // nodes, 100), 400)

    def _compete(
        self, weights: Sparse, folds: Folds, classes: int, seed: int, run: Run
    ) -> tuple[Array, Array]:
        """Domination, as runs x nodes x classes, and each run's moves."""
        budget = self._count_moves(weights.shape[0])
        options = (self.p_greedy, self.delta_v, budget, self.stopping == "stable", seed)
        domination, moves = core.compete(sparse_parts(weights), folds.starts(), classes, options, run)
        return domination.reshape(folds.runs, -1, classes), moves
