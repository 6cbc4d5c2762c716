"""The Laplacian SVM on a subsample that a Markov chain chooses."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from fewlabel._base import with_parameters
from fewlabel._operators import Program
from fewlabel._stats import fade_far_rows, without_repeats
from fewlabel._utils import (
    Array,
    RowsInMemory,
    RowSource,
    Run,
    Table,
    check_choice,
    check_integer,
    draw_seed,
    in_blocks,
    running,
)
from fewlabel.graph import Points, Space
from fewlabel.labels import Labels
from fewlabel.lapsvm._base import ManifoldClassifier, calibrate, check_settings
from fewlabel.lapsvm._energies import margin_energies, sparseness
from fewlabel.lapsvm._kernel import by_row, copy_of
from fewlabel.lapsvm._sampler import MarkovSample, draw_evenly, join_samples, run_chains
from fewlabel.lapsvm._solver import KnownLabels, Settings, Solution, solve

# The chain's proposals are uniform and number a few for each row kept. Drawing this many candidates a row
# beforehand therefore changes little, and spares the pilot from scoring all the others.
_CANDIDATES_PER_ROW = 20
# Scoring is in single precision where that is expected to move scores, which aim at -1 and +1, this little.
_SCORE_TOLERANCE = 2e-3
_TYPICAL_POINTS = 10_000  # their scores set the scale of the calibration


@dataclass(frozen=True)
class Pool:
    """The labelled or the unlabelled rows that the chain walks over."""

    rows: Array
    groups: Array  # each row's class; all 0 if unlabelled
    budget: int
    rule: str

    @classmethod
    def draw(cls, rows: Array, groups: Array, budget: int, rule: str, rng: np.random.Generator) -> "Pool":
        kept = draw_evenly(groups, _CANDIDATES_PER_ROW * budget, rng)
        return cls(rows[kept], groups[kept], budget, rule)

    @property
    def needs_pilot(self) -> bool:
        return self.budget < len(self.rows) and self.rule in ("loss", "wrong_side")


@dataclass(frozen=True)
class Training:
    """The training rows. Only the few that are scored or copied have to be at hand."""

    space: Space
    points: Points
    labels: Labels
    seed: int
    run: Run

    def scores(self, scorer: Program, points: Array) -> Array:
        return scorer(X=self.points.subset(points), run=self.run)


@dataclass(frozen=True)
class SubsampleFit:
    """A Laplacian SVM on some of the training rows."""

    solution: Solution
    first_rows: Array  # for each of the solution's points
    tested_rows: Array  # those with a held-out score, rising

    @classmethod
    def of(cls, rows: Array, training: Training, settings: Settings) -> "SubsampleFit":
        space, points, labels, seed = training.space, training.points, training.labels, training.seed
        distinct, first, numbers = np.unique(points.of_row[rows], return_index=True, return_inverse=True)
        own = copy_of(points, distinct).shuffled(seed)
        codes = labels.codes[rows]
        known = codes >= 0
        given = KnownLabels(own.of_row[numbers[known]], codes[known], len(labels.classes))
        solution = solve(space, own, given, settings._replace(tolerance=_SCORE_TOLERANCE), seed, training.run)
        return cls(solution, rows[first[own.rows]], rows[known][solution.tested])

    def held_out_scores(self, rows: Array, training: Training) -> Array:
        """Scores of `rows`, where those that the fit has seen are scored without their own label."""
        scores = training.scores(self.solution.scorer, training.points.of_row[rows])
        _, places, tested = np.intersect1d(rows, self.tested_rows, assume_unique=True, return_indices=True)
        scores[places] = self.solution.held_out[tested]
        return scores


@with_parameters
class MarkovLapSVM(ManifoldClassifier):
    """`LapSVM` on a subsample that avoids doubtful rows, after Gong, Chen and Xu.

    A pilot fitted on a uniform subsample gives the rows their energies, a Markov chain collects rows of low
    energy, and the SVM is fitted again on those. Only the scoring of all rows grows with their number.

    Parameters
    ----------
    subsample_size : int
        m, the rows of each fit. Labelled rows come first and unlabelled rows fill the rest.
    max_labeled : int or None
        The most labelled rows among them. Classes keep their shares.
    labeled_rule : "wrong_side", "loss" or "uniform"
        Which labelled rows to avoid, if not all can be kept: those that the pilot contradicts, those with a
        high hinge loss, or none.
    unlabeled_rule : "loss", "density" or "uniform"
        Which unlabelled rows to avoid: those with a high hinge loss on the label that the pilot imputes,
        scattered ones, or none. They stay unlabelled in the second fit.
    burn_in : int
        Proposals that each chain makes before it collects rows.
    kernel, kernel_width, graph_weight, ridge, n_neighbors, metric, solver, n_landmarks, smoothing
        As for `LapSVM`, in both fits.
    unlabeled, random_state, n_jobs, verbose
        As for `LapSVM`.

    Attributes
    ----------
    subsample_ : array of shape (at most subsample_size,)
        The chosen rows' positions, rising.
    acceptance_rate_ : float
        The share of proposals that the chains accepted; 1 if none was needed.
    transduction_, label_distributions_ : arrays of shapes (rows,) and (rows, classes)
        The model's own prediction for every row, which can overrule a given label.

    The other attributes are those of `LapSVM`, for the second fit.

    Notes
    -----
    A pool of labelled or unlabelled rows that fits its places is kept whole. From a larger one, 20 uniform
    candidates a place go on to `fewlabel.lapsvm.markov_sample`, with the energies of `margin_energies` or
    `density_energies`. Probabilities are calibrated on the candidates' labels as given, so wrong labels lower
    the confidence. Scoring uses single precision where the error expected of it is under 0.002.

    References
    ----------
    Gong, Chen and Xu. Learning performance of LapSVM based on Markov subsampling. Only its introduction was
    available, so the steps are reconstructed.

    Xu et al. (2015). IEEE Transactions on Cybernetics 45(6). The acceptance rule is theirs, without their
    further rules for ties and repeated rejections.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import MarkovLapSVM
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = MarkovLapSVM(subsample_size=100).fit(X, y)
    >>> len(model.subsample_), model.transduction_[[1, 61, 122]].tolist()
    (100, [0, 1, 2])
    """

    subsample_size: int = 1000
    _: KW_ONLY
    max_labeled: int | None = None
    labeled_rule: str = "wrong_side"
    unlabeled_rule: str = "loss"
    burn_in: int = 100

    def fit(self, X: Table, y: Any) -> Self:
        """Choose a subsample of `X`, fit to it, and label every row."""
        settings = check_settings(self)
        features, labels = self._check_training_data(X, y)
        space = Space.of(features, self.metric)
        with running(self.n_jobs, self.verbose) as run:
            points = space.points(features, run, training=True)
            labels = without_repeats(labels, points.of_row)
            training = Training(space, points, labels, draw_seed(self.random_state), run)
            scores = fit_subsample(self, X, RowsInMemory(features), training, settings, score_all=True)
        distributions = in_blocks(lambda block: self._predictor(scores=block, distance=np.zeros(1)), scores)
        self._record_rows(by_row(distributions, points))
        return self


def fit_subsample(
    model: MarkovLapSVM, X: Table, rows: RowSource, training: Training, settings: Settings, score_all: bool
) -> Array:
    """Fit `model` but for its attributes by row. Only the columns of `X` are read.

    Returns the scores of all points, or else of the few that calibration needs.
    """
    burn_in = check_integer("burn_in", model.burn_in, 0)
    rng = np.random.default_rng(training.seed)
    pools = _draw_pools(model, training.labels, rng)
    uniform = [pool.rows[draw_evenly(pool.groups, pool.budget, rng)] for pool in pools]
    pilot = None
    if any(pool.needs_pilot for pool in pools):
        pilot = SubsampleFit.of(np.sort(np.concatenate(uniform)), training, settings)
    samples = [
        _walk(pool, pilot, training, burn_in, rng)
        if pool.budget < len(pool.rows) and pool.rule != "uniform"
        else MarkovSample(drawn, 0, 0, 0)
        for pool, drawn in zip(pools, uniform, strict=True)
    ]
    sample = join_samples(samples)
    final = SubsampleFit.of(sample.rows, training, settings)

    # The chosen labels are those easiest to predict, so calibration is on all the candidates.
    tested = pools[0].rows[np.bincount(pools[0].groups)[pools[0].groups] > 1]
    held_out = final.held_out_scores(tested, training) if len(tested) else final.solution.held_out[:0]
    size = len(training.points)
    stride = size // _TYPICAL_POINTS + 1
    scores = training.scores(final.solution.scorer, np.arange(0, size, 1 if score_all else stride))
    typical = scores[::stride] if score_all else scores
    calibration = calibrate(held_out, training.labels.codes[tested], typical)
    measured = None if training.space.metric == "cosine" else rows
    predictor = fade_far_rows(final.solution.scorer + calibration, measured)
    model._record_fit(X, training.labels, final.solution, final.first_rows, predictor)
    model.subsample_, model.acceptance_rate_ = sample.rows, sample.acceptance_rate
    return scores


def _draw_pools(model: MarkovLapSVM, labels: Labels, rng: np.random.Generator) -> list[Pool]:
    """The labelled pool, and the unlabelled one if it has rows and room."""
    check_choice("labeled_rule", model.labeled_rule, ("wrong_side", "loss", "uniform"))
    check_choice("unlabeled_rule", model.unlabeled_rule, ("loss", "density", "uniform"))
    classes = len(labels.classes)
    size = check_integer(f"subsample_size, for {classes} classes,", model.subsample_size, classes)
    known, unknown = np.flatnonzero(labels.known), np.flatnonzero(~labels.known)
    budget = min(size, len(known))
    if model.max_labeled is not None:
        most = check_integer(f"max_labeled, for {classes} classes,", model.max_labeled, classes)
        budget = min(budget, most)
    pools = [Pool.draw(known, labels.codes[known], budget, model.labeled_rule, rng)]
    if room := min(size - budget, len(unknown)):
        pools.append(Pool.draw(unknown, np.zeros(len(unknown), np.int32), room, model.unlabeled_rule, rng))
    return pools


def _walk(
    pool: Pool, pilot: SubsampleFit | None, training: Training, burn_in: int, rng: np.random.Generator
) -> MarkovSample:
    """The chain's sample of a pool, as training rows."""
    if pool.rule == "density":
        distinct, numbers = np.unique(training.points.of_row[pool.rows], return_inverse=True)
        energies = sparseness(copy_of(training.points, distinct), rng, training.run)[numbers]
    else:
        assert pilot is not None
        scores = pilot.held_out_scores(pool.rows, training)
        energies = margin_energies(scores, training.labels.codes[pool.rows], rule=pool.rule)
    sample = run_chains(energies, pool.groups, pool.budget, burn_in, rng)
    return sample._replace(rows=pool.rows[sample.rows])
