"""One inner model on one view: fitting it on chosen rows, and reading its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fewlabel._operators import Distance, Fade, Operator
from fewlabel._stats import fit_distance
from fewlabel._utils import Array, RowsInMemory, Table, take_rows
from fewlabel.wrappers._defaults import default_model
from fewlabel.wrappers._tables import View, is_text, numbers_in, row_ids, take_view

_LOG_ZERO = -750.0  # below the logarithm of every positive double


@dataclass(frozen=True)
class InnerModel(Operator):
    """A model's `log_probabilities` on a view, and the `distance` of the rows as its classifier sees them."""

    model: Any
    view: Any
    classes: Array
    log_zero: float
    distance: Distance

    def __call__(self, table: Table) -> tuple[Array, Array]:
        classifier, features = _last_step(self.model, take_view(table, self.view))
        scores = log_probabilities(classifier, features, self.classes, self.log_zero)
        return scores, self.distance(numbers_in(features))


@dataclass(frozen=True)
class CombineViews(Operator):
    """The probabilities that `combine` gives for some inner models, faded by their largest distance."""

    shares: Array
    fade: Fade

    def __call__(self, *views: tuple[Array, Array]) -> Array:
        scores, distances = zip(*views, strict=True)
        return self.fade(np.exp(combine(scores, self.shares)), np.max(distances, axis=0))


class Learner:
    """Holds the view's training rows, and the model that was last fitted on some of them."""

    def __init__(self, estimator: Any, table: Table, view: View, classes: Array, seed: int) -> None:
        self.view, self._classes = view, classes
        self._rows = take_view(table, view)
        self._preprocessing = None
        if estimator is None:
            self._preprocessing, self._rows, estimator = default_model(self._rows)
        elif self._rows.ndim == 2 and is_text(self._rows) and _reads_sequences(estimator):
            self.view = 0 if view is None else int(np.ravel(view)[0])
            self._rows = take_view(table, self.view)
        self._template = self._model = _prepared(estimator, seed)
        self.weight_parameter = _weight_parameter(self._template)

    def fit(self, rows: Array, codes: Array, weights: Array | None = None) -> None:
        options = {} if weights is None else {str(self.weight_parameter): weights}
        if self._preprocessing is None:  # the default model goes on from its last fit
            self._model = clone(self._template)
        # Under metadata routing a pipeline would refuse weights that are addressed to a step by its name.
        with config_context(enable_metadata_routing=False if options else None):
            self._model.fit(take_rows(self._rows, rows), self._classes[codes], **options)

    def predict(self, rows: Array | None = None) -> Array:
        """Log-probabilities of some training rows, or of all."""
        table = self._rows if rows is None else take_rows(self._rows, rows)
        return log_probabilities(self._model, table, self._classes)

    def row_ids(self) -> Array:
        return row_ids(self._rows)

    def finish(self) -> tuple[InnerModel, Array]:
        """The fitted model, which takes the columns as they were given, and all rows' log-probabilities."""
        classifier, features = _last_step(self._model, self._rows)
        scores, model = log_probabilities(classifier, features, self._classes), self._model
        if self._preprocessing is not None:
            model = Pipeline([*self._preprocessing.steps, ("classifier", model)])
        distance = fit_distance(RowsInMemory(numbers_in(features)))
        return InnerModel(model, self.view, self._classes, _LOG_ZERO, distance), scores


def _last_step(model: Any, table: Table) -> tuple[Any, Table]:
    """A pipeline's classifier, and the table as it gets it."""
    while type(model) is Pipeline:
        *transformers, model = (step for _, step in model.steps if step not in (None, "passthrough"))
        for transformer in transformers:
            table = transformer.transform(table)
    return model, table


def joint_row_ids(learners: Sequence[Learner]) -> Array:
    """A number for each row, below the number of rows, which rows that are equal in every view share."""
    ids = np.column_stack([learner.row_ids() for learner in learners])
    return np.unique(np.ravel_multi_index(ids.T, ids.max(axis=0) + 1), return_inverse=True)[1]


def log_probabilities(model: Any, table: Table, classes: Array, log_zero: float = _LOG_ZERO) -> Array:
    """Finite, with a column for each class. Decision values stand in for missing probabilities."""
    with np.errstate(divide="ignore"):
        if hasattr(model, "predict_log_proba"):
            scores = model.predict_log_proba(table)
        elif hasattr(model, "predict_proba"):
            scores = np.log(model.predict_proba(table))
        elif hasattr(model, "decision_function"):
            scores = _decisions(model, table)
        else:
            raise ValueError(
                f"The inner model, {type(model).__name__}, gives no scores: it needs predict_proba or "
                "decision_function, so that its surest rows can be told from the rest."
            )
    scores = np.array(scores, dtype=np.float64)
    shape = table.shape[0] if hasattr(table, "shape") else len(table), len(classes)
    if scores.shape != shape:
        raise ValueError(
            f"The inner model must give a score for each row and class, {shape}, "
            f"but its scores have shape {scores.shape}."
        )
    if not np.all(scores < np.inf):
        raise ValueError(f"The inner model, {type(model).__name__}, gave scores that are NaN or infinite.")
    impossible = np.isneginf(scores)
    if impossible.any():
        scores[impossible] = log_zero
        # Decision values still order the rows whose probabilities have been rounded to 0 and 1.
        if hasattr(model, "decision_function") and (values := _decisions(model, table)).shape == scores.shape:
            scores[impossible] += (values - values.max(axis=1, keepdims=True))[impossible]
    order = getattr(model, "classes_", classes)
    return log_softmax(scores[:, np.argsort(order)], axis=1)


def _decisions(model: Any, table: Table) -> Array:
    values = np.asarray(model.decision_function(table))
    return np.column_stack([np.zeros(len(values)), values]) if values.ndim == 1 else values


def _log_sum(scores: Array) -> Array:
    """SciPy's `logsumexp` takes twice as long."""
    peaks = scores.max(axis=1)
    return peaks + np.log(np.exp(scores - peaks[:, None]).sum(axis=1))


def log_odds(scores: Array, codes: Array) -> Array:
    """Of each row's class against all others. Unlike a probability, it does not saturate."""
    own = np.arange(len(codes)), codes
    others = scores.copy()
    others[own] = -np.inf
    return scores[own] - _log_sum(others)


def combine(scores: Sequence[Array], shares: Array) -> Array:
    """log P(c | all views), if the views are independent given the class. The prior counts once."""
    return log_softmax(np.sum(scores, axis=0) - (len(scores) - 1) * np.log(shares), axis=1)


def _prepared(estimator: Any, seed: int) -> Any:
    """A copy that is seeded, and that reads every label as a class, since it sees no unlabelled row."""
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise ValueError(f"estimator must be a scikit-learn classifier or pipeline, not {estimator!r}.")
    template = clone(estimator)
    for name, value in template.get_params().items():
        parameter = name.rpartition("__")[2]
        if parameter == "random_state" and value is None:
            template.set_params(**{name: seed % 2**31})
        elif parameter == "unlabeled":
            template.set_params(**{name: None})
    return template


def _reads_sequences(estimator: Any) -> bool:
    """Whether it starts with a vectoriser, which takes a sequence of texts and not a table."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[0]
    return hasattr(estimator, "__sklearn_tags__") and not get_tags(estimator).input_tags.two_d_array


def _weight_parameter(estimator: Any) -> str | None:
    """The name under which `fit` takes the classifier's sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        step, classifier = estimator.steps[-1]
        inner = _weight_parameter(classifier)
        return inner and f"{step}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
