"""The part of the estimator contract that every learner shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._operators import Program
from fewlabel._utils import (
    Array,
    Features,
    Table,
    check_features,
    column_names,
    header_of,
    in_column_order,
    in_row_order,
    is_auto,
    require_room_for_scores,
    running,
)
from fewlabel.labels import Labels, read_labels, read_more_labels, require_entry_per_row

Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type[Any])


@dataclass_transform(eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Writes `__init__` from the annotated attributes, the inherited ones included, as for a dataclass.

    The class itself does not become one: Dask and others tell dataclasses apart by their fields alone, and
    would take two fitted models with the same parameters for one.
    """
    own = inspect.get_annotations(cls)
    body = {name: vars(cls)[name] for name in own.keys() & vars(cls).keys()}
    bases = (getattr(cls, "_Parameters", object),)
    cls._Parameters = dataclass(type(cls.__name__, bases, body | {"__annotations__": own}))
    cls.__init__ = cls._Parameters.__init__
    return cls


def all_or_nothing(method: Method) -> Method:
    """If `method` fails or is interrupted, the estimator gets its earlier attributes back."""

    @functools.wraps(method)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        before = vars(self).copy()
        try:
            return method(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """A subclass takes `unlabeled`, and writes `fit` and `predict_proba`.

    `fit` calls `_record_input`, and replaces attributes without changing their earlier values in place. One
    that fails or is interrupted then leaves the estimator as it was.
    """

    unlabeled: Any
    n_jobs: int | None = 1  # unless it is a parameter
    verbose: bool = False
    _predictor: Program
    _keys: tuple[Any, ...] | None = None  # column names that `feature_names_in_` may not hold

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls):
            cls.fit = all_or_nothing(cls.fit)

    def predict_proba(self, X: Table) -> Array:
        raise NotImplementedError

    def predict(self, X: Table) -> Array:
        """The most probable class of each row."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows. `y` is read as it was in `fit`."""
        check_is_fitted(self)
        labels = self._read_more_labels(in_row_order(X, y))
        sample_weight = in_row_order(X, sample_weight, "sample_weight")
        predicted = self.predict(X)
        check_consistent_length(predicted, labels.codes, sample_weight)
        known = labels.known
        if not known.any():
            raise ValueError("y has no labelled row to score. For cross-validation use LabeledKFold.")
        truth = labels.classes[labels.codes[known]]
        if isinstance(truth[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y holds labels like {truth[0]!r}, but the classes are {self.classes_.tolist()}."
            )
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == truth, weights=weights))

    def _evaluate(self, X: Table, output: str = "probabilities") -> Array:
        """One of the predictor's results for new rows."""
        features = self._check_new_rows(X)
        with running(self.n_jobs, self.verbose) as run:
            return self._predictor.evaluate({"X": features, "run": run}, output)[0]

    def _check_training_data(self, X: Table, y: Any) -> tuple[Features, Labels]:
        features = check_features(X)
        return features, self._check_training_labels(in_row_order(X, y), features.shape[0])

    def _check_training_labels(self, y: Any, rows: int) -> Labels:
        labels = read_labels(y, self.unlabeled)
        require_entry_per_row(labels.codes, rows)
        labels.require_two_classes()
        require_room_for_scores(rows, len(labels.classes))
        return labels

    def _read_more_labels(self, y: Any) -> Labels:
        return read_more_labels(y, self.classes_, self.unlabeled_, is_auto(self.unlabeled))

    def _record_input(self, X: Table, labels: Labels) -> None:
        """Set `n_features_in_`, `feature_names_in_`, `classes_` and `unlabeled_`, from X as it was given."""
        validate_data(self, header_of(X), skip_check_array=True)
        self.__dict__.pop("_keys", None)
        if (names := column_names(X)) and all(isinstance(name, int | float) for name in names):
            self._keys = names
        self.classes_ = labels.classes
        self.unlabeled_ = labels.marker

    def _match_columns(self, X: Table) -> Table:
        """A frame's columns as they were in `fit`."""
        return in_column_order(X, getattr(self, "feature_names_in_", self._keys))

    def _check_new_rows(self, X: Table) -> Features:
        check_is_fitted(self)
        X = self._match_columns(X)
        features = check_features(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
