"""The fit and the prediction that the wrappers share."""

from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._operators import Program, Step
from fewlabel._stats import FADE
from fewlabel._utils import (
    Array,
    Run,
    Seed,
    Table,
    draw_seed,
    in_blocks,
    in_row_order,
    require_memory,
    running,
    single_threaded_blas,
)
from fewlabel.wrappers._learner import CombineViews, Learner, combine
from fewlabel.wrappers._tables import View, as_table, resolve_views, take_view

_TABLES_OF_WEIGHTS = 4  # arrays of columns by classes, as in naive Bayes or a linear model


@dataclass(frozen=True)
class History:
    rounds: int
    labeled_in: Array  # each row's round; 0 if its label was given, -1 if it got none
    shares: Array  # of the classes in the last fit


@with_parameters
class Wrapper(FewLabelClassifier):
    """A subclass writes `_teach`, which leaves every learner fitted."""

    estimator: Any = None
    _: KW_ONLY
    unlabeled: Any = "auto"
    random_state: Seed = 0
    verbose: bool = False

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _teach(self, learners: list[Learner], codes: Array, rng: np.random.Generator, run: Run) -> History:
        raise NotImplementedError

    def _estimators(self) -> list[Any]:
        """One for each view."""
        return [self.estimator]

    def _resolve_views(self, table: Table, rng: np.random.Generator) -> list[View]:
        return [None]

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        self._check_parameters()
        table = as_table(X)
        labels = self._check_training_labels(in_row_order(X, y), table.shape[0])
        if table.ndim == 2:
            require_memory(
                _TABLES_OF_WEIGHTS * 8 * table.shape[1] * len(labels.classes),
                f"A model of {table.shape[1]:,} columns",
                "Drop the rare columns, or hash them into fewer.",
            )
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        learners = [
            Learner(estimator, table, view, labels.classes, seed)
            for estimator, view in zip(self._estimators(), self._resolve_views(table, rng), strict=True)
        ]
        # The default regression alternates between OpenMP and BLAS, whose idle threads would spin against it.
        limit = single_threaded_blas if self.estimator is None else nullcontext
        with running(1, self.verbose) as run, limit():
            history = self._teach(learners, labels.codes, rng, run)
        models, scores = zip(*(learner.finish() for learner in learners), strict=True)
        distributions = np.exp(combine(scores, history.shares))
        labels.impose(distributions)

        self._record_input(table, labels)
        if table.ndim == 1 and hasattr(self, "n_features_in_"):  # left by an earlier fit
            del self.n_features_in_
        views = Program(tuple(Step(f"view {at}", model, ("X",)) for at, model in enumerate(models)))
        names = (step.output for step in views.steps)
        self._predictor = views.then("probabilities", CombineViews(history.shares, FADE), *names)
        self.label_distributions_ = distributions
        self.transduction_ = labels.classes[distributions.argmax(axis=1)]
        self.labeled_iter_ = history.labeled_in
        self.n_iter_ = max(history.rounds, 1)
        return self

    def predict_proba(self, X: Table) -> Array:
        """The inner model's probabilities; with two views, their product over the class shares."""
        check_is_fitted(self)
        return in_blocks(lambda block: self._predictor(X=block), self._as_in_training(as_table(X)))

    def _inner_models(self) -> list[Any]:
        check_is_fitted(self)
        return [step.operator for step in self._predictor.steps[:-1]]

    def _as_in_training(self, table: Table) -> Table:
        """A lone column may come as a sequence or as a table, but the inner model takes only one of them."""
        width = getattr(self, "n_features_in_", None)
        if table.ndim == 1:
            if width not in (None, 1):
                raise ValueError(f"X has one dimension. Reshape your data to {width} columns.")
            if width is None:
                return table
            names = getattr(self, "feature_names_in_", None)
            column = np.asarray(table)[:, None]
            return column if names is None else pd.DataFrame(column, columns=names)
        if width is None and table.ndim == 2:
            if table.shape[1] != 1:
                raise ValueError(f"X has {table.shape[1]} columns, but the model was fitted on a single one.")
            return take_view(table, 0)
        table = self._match_columns(table)
        validate_data(self, table, reset=False, skip_check_array=True)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [get_tags(one).input_tags for one in self._estimators() if hasattr(one, "__sklearn_tags__")]
        tags.input_tags.sparse = all(one.sparse for one in inner)
        tags.input_tags.positive_only = any(one.positive_only for one in inner)
        tags.input_tags.allow_nan = bool(inner) and all(one.allow_nan for one in inner)
        return tags


@with_parameters
class TwoViewWrapper(Wrapper):
    views: Any = "random"

    def _estimators(self) -> list[Any]:
        if not isinstance(self.estimator, list | tuple):
            return [self.estimator] * 2
        if len(self.estimator) != 2:
            raise ValueError(
                f"estimator must be one classifier or a pair, not {len(self.estimator)} of them."
            )
        return list(self.estimator)

    def _resolve_views(self, table: Table, rng: np.random.Generator) -> list[View]:
        return list(resolve_views(self.views, table, rng))

    @property
    def estimators_(self) -> list[Any]:
        return [inner.model for inner in self._inner_models()]

    @property
    def views_(self) -> list[View]:
        return [inner.view for inner in self._inner_models()]


def class_shares(codes: Array) -> Array:
    counts = np.bincount(codes[codes >= 0])
    return counts / counts.sum()
