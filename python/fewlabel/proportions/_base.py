"""The fit that the bag learners share: read the bags, build features, learn weights, label the rows."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._operators import Affine, Program, Softmax
from fewlabel._stats import fade_far_rows, typical_lead
from fewlabel._utils import (
    Array,
    RowsInMemory,
    RowSource,
    Run,
    Seed,
    Table,
    check_choice,
    check_features,
    check_integer,
    check_real,
    core,
    draw_seed,
    in_row_order,
    require_room_for_scores,
    running,
)
from fewlabel.graph import Points, Space, input_space
from fewlabel.labels import Labels, read_labels, read_more_labels, require_entry_per_row
from fewlabel.proportions._features import FeatureMap, FeatureOptions
from fewlabel.proportions._groups import Groups, read_labels_among
from fewlabel.proportions._reading import NO_BAG, Bags, read_bags

_FREE = 1e-6  # the intercept's penalty
_MOST_COMPONENTS = 2000
_CALIBRATION_ITEMS = 500_000  # rows x classes; more would not move one parameter


Stop = tuple[float, int]  # a solver's tolerance and most iterations


class Fit(NamedTuple):
    weights: Array  # classes x features
    objective: float
    iterations: int
    converged: bool


class Objective(NamedTuple):
    """The loss of a softmax model: for each bag the normal likelihood of its counts or, with `divergence`,
    their Kullback-Leibler divergence from the predicted ones."""

    design: Array
    groups: tuple[Array, Array, Array, int]
    bag_weight: float

    def gradient(self, weights: Array, divergence: bool, run: Run) -> tuple[Array, float]:
        """And the value, without a penalty."""
        problem = self.design, self.groups, np.zeros(weights.shape[1]), self.bag_weight, divergence
        return core.softmax_gradient(problem, weights, run)[:2]

    def minimize(self, penalties: Array, start: Array, divergence: bool, stop: Stop, run: Run) -> Fit:
        problem = self.design, self.groups, penalties, self.bag_weight, divergence
        return Fit(*core.fit_softmax(problem, start, *stop, run))


@dataclass(frozen=True)
class Problem:
    features: FeatureMap
    points: Points
    groups: Groups
    seed: int
    run: Run

    @staticmethod
    def locate(rows: Any, width: int, run: Run) -> tuple[Space, Points]:
        space = input_space(rows.X, width)
        return space, space.points(rows.X, run, training=True)

    def design(self, rows: Array | None = None) -> Array:
        """The features of the groups' rows, or of these."""
        return self.features.design(self.points, self.groups.rows if rows is None else rows, self.run)

    def objective(self, bag_weight: float) -> Objective:
        return Objective(self.design(), self.groups.parts, bag_weight)

    def penalties(self, alpha: float) -> Array:
        return np.append(np.full(len(self.features.transform) - 1, float(alpha)), _FREE)

    def zero_weights(self) -> Array:
        return np.zeros((self.groups.counts.shape[1], len(self.features.transform)))


@with_parameters
class BagClassifier(FewLabelClassifier):
    """A subclass writes `_learn`. The parameters and attributes are described on `ProportionClassifier`."""

    __metadata_request__fit = {"bags": True, "proportions": True, "sample_sizes": True}  # noqa: RUF012
    __metadata_request__score = {"bags": True, "proportions": True}  # noqa: RUF012

    # Whether the model's scores are logits as they stand, and its features keep the scale of their penalty.
    _fits_likelihood = False
    _labels_pure_bags = True

    _: KW_ONLY
    kernel: str = "auto"
    n_components: int | None = None
    gamma: float | None = None
    smoothing: float = 1.0
    scaling: str = "auto"
    unlabeled: Any = "auto"
    tol: float = 1e-7
    max_iter: int = 100
    random_state: Seed = 0
    n_jobs: int | None = None
    verbose: bool = False

    def _learn(self, problem: Problem) -> Fit:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, ("auto", "rbf", "linear"))
        check_choice("scaling", self.scaling, ("auto", "columns", "none"))
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, _MOST_COMPONENTS)
        if self.gamma is not None:
            check_real("gamma", self.gamma, 0, 1000, "(]")
        check_real("smoothing", self.smoothing, 0, 1000, "[]")
        check_real("tol", self.tol, 0, 1, "[)")
        check_integer("max_iter", self.max_iter, 1)

    def fit(
        self, X: Table, y: Any = None, *, bags: Any = None, proportions: Any = None, sample_sizes: Any = None
    ) -> Self:
        """Learn to classify single rows.

        Parameters
        ----------
        X : array, data frame or sparse matrix
        y : array or None
            Labels of single rows, where any are known. Without bags, they are all that is learned from.
        bags : array
            Each row's bag, of any hashable type. A blank, or -1, means that the row is in no bag.
        proportions : array, data frame or dict
            Shares, percentages or counts: an array for bags 0 .. B - 1 and classes 0 .. K - 1, a frame
            indexed by bag with a column for each class, or {bag: {class: value}}. Counts that sum to less
            than a bag's rows are a sample of it. Bags that hold no row are ignored. A polars or Arrow frame
            holds the ids in a column named "bag", or named as the series `bags` is.
        sample_sizes : number, array, series, dict or None
            How many rows of each bag were looked at, if the proportions are estimates.
        """
        rows = RowsInMemory(check_features(X))
        targets = in_row_order(X, y), in_row_order(X, bags, "bags"), proportions, sample_sizes
        with running(self.n_jobs, self.verbose) as run:
            problem = fit_bags(self, X, rows, targets, Problem, run)
            logits = self._predictor.evaluate({"X": problem.points, "run": run}, "logits")[0]
            self.label_distributions_, codes = problem.groups.label(logits, run)
        self.transduction_ = self.classes_[codes]
        return self

    def _read_targets(
        self, rows: int, y: Any, bags: Any, proportions: Any, sample_sizes: Any
    ) -> tuple[Labels, Groups]:
        if bags is None and proportions is None:
            if y is None:
                raise ValueError(
                    "Pass bags= and proportions=. Without them this estimator requires y to be passed, but "
                    "the target y is None."
                )
            labels = read_labels(y, self.unlabeled)
            require_entry_per_row(labels.codes, rows)
            labels.require_two_classes()
            known = Bags.none(rows, labels.classes)
        else:
            known = read_bags(bags, proportions, rows, sample_sizes)
            labels = read_labels_among(y, known.classes, self.unlabeled, rows)
        return labels, Groups.build(known, labels.codes, self._labels_pure_bags)

    def predict_proba(self, X: Table) -> Array:
        """Each row's probabilities, from its features alone."""
        return self._evaluate(X)

    def score(
        self, X: Table, y: Any = None, sample_weight: Any = None, *, bags: Any = None, proportions: Any = None
    ) -> float:
        """Accuracy on the rows that `y` labels or, given bags, how well their counts are predicted.

        The latter is minus the squared distance between predicted and given counts, summed over the bags and
        divided by their rows, so 0 is perfect. It uses no label. On random bags that the model has not seen,
        it estimates minus the Brier score of single rows.
        """
        if bags is None and proportions is None:
            if y is None:
                raise ValueError(
                    "score needs y, or bags= and proportions=. For cross-validation to pass those on, call "
                    "sklearn.set_config(enable_metadata_routing=True)."
                )
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            raise ValueError("sample_weight applies to labels, not to bags.")
        probabilities = self.predict_proba(X)
        known = read_bags(in_row_order(X, bags, "bags"), proportions, len(probabilities))
        named = read_more_labels(known.classes, self.classes_, None, automatic=False)
        if named.classes.tolist() != self.classes_.tolist():
            raise ValueError(
                f"proportions has the classes {known.classes.tolist()}, not {self.classes_.tolist()}."
            )
        inside = known.of_row != NO_BAG
        if not inside.any():
            raise ValueError("No row is in a bag, so there is nothing to score.")
        errors = -known.counts[:, np.argsort(named.codes)]
        np.add.at(errors, known.of_row[inside], probabilities[inside])
        return -float(np.square(errors).sum() / inside.sum())


def fit_bags(
    model: BagClassifier, X: Table, rows: RowSource, targets: tuple[Any, ...], kind: type[Problem], run: Run
) -> Problem:
    """Fit `model` but for its attributes by row. Only the columns of `X` are read.

    `targets` holds the y, bags, proportions and sample_sizes of `fit`.
    """
    model._check_parameters()
    labels, groups = model._read_targets(len(rows), *targets)
    if kind is Problem:  # in memory, where every row will be labelled
        require_room_for_scores(len(rows), len(labels.classes))
    groups.check_informative(labels.classes)
    width, seed = (
        int(model.n_components or np.clip(5 * len(labels.classes), 300, 1000)),
        draw_seed(model.random_state),
    )
    options = FeatureOptions(
        model.kernel, width, model.gamma, model.smoothing, model.scaling, not model._fits_likelihood
    )
    space, points = kind.locate(rows, width, run)
    problem = kind(FeatureMap.fit(space, points, options, seed, run), points, groups, seed, run)
    fit = model._learn(problem)
    scorer = replace(problem.features, transform=fit.weights @ problem.features.transform)
    factor = 1.0 if model._fits_likelihood else _fit_inverse_temperature(scorer(points, run), groups)
    predictor = Program().then("scores", scorer, "X", "run").then("logits", Affine((factor,), groups.offsets))
    present = Affine((np.where(groups.offsets < 0, 0.0, 1.0),))  # a class that nothing holds gets exactly 0
    predictor = predictor.then("softmax", Softmax()).then("probabilities", present)
    model._record_input(X, labels)
    model._predictor = fade_far_rows(predictor, None if space.sparse else rows)
    model.n_iter_ = fit.iterations
    return problem


def _fit_inverse_temperature(scores: Array, groups: Groups) -> float:
    """The factor that turns scores into the logits under which the bags' counts and the labels are likeliest.

    A weak prior keeps it finite where the training rows are fitted without an error.
    """
    chosen = np.arange(0, len(groups.counts), len(groups.rows) * scores.shape[1] // _CALIBRATION_ITEMS + 1)
    sizes, counts = groups.sizes[chosen], groups.counts[chosen]
    scores = scores[groups.rows[np.repeat(np.isin(np.arange(len(groups.counts)), chosen), groups.sizes)]]
    starts, mixed, unit = np.cumsum(sizes) - sizes, chosen < groups.mixed, 4 / typical_lead(scores)

    def loss(exponent: float) -> float:
        q = softmax(unit * np.exp(exponent) * scores, axis=1)
        variances = np.add.reduceat(q * (1 - q), starts) + groups.variances[chosen] + 0.25
        misfits = np.square(np.add.reduceat(q, starts) - counts) / variances + np.log(variances)
        logs = np.add.reduceat(np.log(q + 1e-12), starts) * (counts > 0) if not mixed.all() else counts
        return float(misfits[mixed].sum() / 2 - logs[~mixed].sum() + 2 * exponent**2)

    return float(unit * np.exp(minimize_scalar(loss, bounds=(-4, 3), options={"xatol": 0.02}).x))
