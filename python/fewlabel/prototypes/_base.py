"""What the stream learners share: batches, single rows, labels and columns."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._base import FewLabelClassifier, all_or_nothing, with_parameters
from fewlabel._operators import Fade
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Table,
    check_choice,
    check_features,
    check_real,
    column_names,
    core,
    core_rows,
    header_of,
    in_row_order,
    is_auto,
    running,
)
from fewlabel.labels import Labels, StreamLabels, require_entry_per_row
from fewlabel.prototypes._rows import keys_of, read_row
from fewlabel.prototypes._state import ADAPTIVE, COSINE, EUCLIDEAN, STANDARDIZED, Store, copy_state
from fewlabel.prototypes._turns import in_turn

_WIDE = 1000  # columns; sparse rows wider than this are taken to be text
_ONE_THREAD = Run(1)
_FADE = Fade(span=8.0)  # for the distance to the nearest prototype, in spreads of the rows


@with_parameters
class StreamClassifier(FewLabelClassifier):
    """A subclass holds its state in `_state`, a tuple of arrays that the core updates in place.

    The core checks a batch before it changes anything, and attributes are set only after it has.
    """

    _: KW_ONLY
    half_life: float | None = None
    metric: str = "auto"
    standardize: bool | str = "auto"
    unlabeled: Any = "auto"
    n_jobs: int | None = None
    verbose: bool = False

    _declared = None  # the classes named by empty batches before the first row
    _FIXED_PARAMETERS: ClassVar[tuple[str, ...]] = ("metric", "standardize", "unlabeled")

    def _check_options(self) -> tuple[Any, ...]:
        """Check the parameters, and return the core's options."""
        raise NotImplementedError

    def _new_state(self, store: Store) -> Any:
        raise NotImplementedError

    def _with_classes(self, state: Any, classes: int) -> Any:
        raise NotImplementedError

    def _learn(self, state: Any, options: tuple[Any, ...], rows: Any, codes: Array, run: Run) -> None:
        raise NotImplementedError

    def _probabilities(self, rows: Any, run: Run) -> tuple[Array, Array]:
        """With a column for each class seen, in order of first appearance; and the nearest distances."""
        raise NotImplementedError

    @in_turn
    def fit(self, X: Table, y: Any, classes: Any = None) -> Self:
        """Start afresh, and make one pass over the rows in their order. `partial_fit` continues it."""
        features, y = check_features(X), in_row_order(X, y)
        labels, codes = _read_labels(StreamLabels.start(self.unlabeled), y, classes, features.shape[0])
        if labels.doubt is None:
            Labels(np.array(labels.seen), codes, labels.marker).require_two_classes()
        self._begin(X, features, labels, codes)
        return self

    @in_turn
    @all_or_nothing
    def partial_fit(self, X: Table, y: Any = None, classes: Any = None) -> Self:
        """Learn from the next rows of the stream. Without `y`, none has a label.

        `classes` is optional: it adds classes to `classes_` before they appear, and can make -1 or "?" one.
        A batch that is refused changes nothing. One that is interrupted leaves a sound model, which may have
        learned its first rows.
        """
        started = hasattr(self, "_state")
        if _is_empty(X) and (y is None or len(y) == 0):
            if classes is not None:
                labels = self._labels_so_far().declare(classes)
                if started:
                    self._keep(self._state, labels)
                else:
                    self._declared = labels.classes
            return self
        features = self._check_next_rows(X) if started else check_features(X)
        rows = features.shape[0]
        y = np.full(rows, np.nan) if y is None else in_row_order(X, y)
        labels, codes = _read_labels(self._labels_so_far(), y, classes, rows)
        if started:
            with running(1, self.verbose) as run:
                self._continue(features, labels, codes, run)
        else:
            self._begin(X, features, labels, codes)
        return self

    @in_turn
    def learn_one(self, x: Any, y: Any = None) -> None:
        """Learn from one row: an array, list or sparse row, or a dict, series or frame read by its names."""
        if not hasattr(self, "_state"):
            self._begin_with_row(x, y)
            return
        row = self._read_row(x)
        code = self._labels.familiar_code(y)
        if code is None:
            self._continue(row, *_read_labels(self._labels, [y], None, 1), _ONE_THREAD)
        else:
            self._learn(self._state, self._options(), core_rows(row), np.array([code], np.int32), _ONE_THREAD)

    @in_turn
    def predict_proba(self, X: Table) -> Array:
        """Each class's share of each row. A class that was declared but has not appeared gets 0."""
        self._require_classes()
        features = self._check_new_rows(X)
        with running(self.n_jobs, self.verbose) as run:
            return self._by_class(features, run)

    @in_turn
    def predict(self, X: Table) -> Array:
        """The most probable class of each row."""
        return super().predict(X)

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows. `y` is read as the stream's labels are."""
        self._require_classes()
        return super().score(X, y, sample_weight)

    @in_turn
    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """One row's probabilities by class; empty while there is nothing to predict."""
        if not self._can_predict():
            return {}
        shares = self._by_class(self._read_row(x), _ONE_THREAD)
        return dict(zip(self.classes_.tolist(), shares[0].tolist(), strict=True))

    def predict_one(self, x: Any) -> Any:
        """One row's most probable class; None while there is nothing to predict."""
        shares = self.predict_proba_one(x)
        return max(shares, key=shares.__getitem__, default=None)

    def _labels_so_far(self) -> StreamLabels:
        if hasattr(self, "_state"):
            return self._labels
        labels = StreamLabels.start(self.unlabeled)
        return labels if self._declared is None else labels.declare(self._declared)

    def _require_classes(self) -> None:
        check_is_fitted(self)
        if not self._labels.seen:
            raise NotFittedError("The stream has had no labelled row yet, so there is nothing to predict.")
        if self._labels.doubt:
            raise ValueError(self._labels.doubt)

    def _can_predict(self) -> bool:
        return hasattr(self, "_state") and bool(self._labels.seen) and self._labels.doubt is None

    def _by_class(self, features: Features, run: Run) -> Array:
        shares = self._fade(*self._probabilities(core_rows(features), run))
        result = np.zeros((len(shares), len(self.classes_)))
        result[:, self._class_positions] = shares
        return result

    def _check_next_rows(self, X: Table) -> Features:
        """A prediction may pass over a new column, but in learning it would be lost unnoticed."""
        features, names = self._check_new_rows(X), column_names(X)
        if names and len(names) > features.shape[1]:
            new = [name for name in names if name not in (self._keys or ())]
            raise ValueError(f"X must have the stream's feature names. New columns: {new[:5]}.")
        return features

    def _read_row(self, x: Any) -> Features:
        row = read_row(x, self._keys)
        if row.shape[1] != self.n_features_in_:
            raise ValueError(
                f"x has {row.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return row

    def _begin(self, X: Table, features: Features, labels: StreamLabels, codes: Array) -> None:
        options = self._check_options()
        state = self._new_state(Store.empty(self._geometry(features), features.shape[1]))
        state = self._with_classes(state, len(labels.seen))
        with running(1, self.verbose) as run:
            self._learn(state, options, core_rows(features), codes, run)
        validate_data(self, header_of(X), skip_check_array=True)
        self._keys = column_names(X)
        self._fixed = {name: getattr(self, name) for name in self._FIXED_PARAMETERS}
        self._checked, self._fade = options, _FADE
        self._keep(state, labels)

    @all_or_nothing
    def _begin_with_row(self, x: Any, y: Any) -> None:
        keys = keys_of(x)
        row = read_row(x, keys)
        self._begin(row, row, *_read_labels(self._labels_so_far(), [y], None, 1))
        self._keys = keys
        if keys and all(isinstance(key, str) for key in keys):
            self.feature_names_in_ = np.array(keys, dtype=object)

    def _continue(self, features: Features, labels: StreamLabels, codes: Array, run: Run) -> None:
        options = self._options()
        state = self._with_classes(self._state, len(labels.seen))
        if len(labels.seen) > len(self._labels.seen):
            state = copy_state(state)  # an interruption must not leave a half-known class behind
        self._learn(state, options, core_rows(features), codes, run)
        self._keep(state, labels)

    @all_or_nothing
    def _keep(self, state: Any, labels: StreamLabels) -> None:
        self._state: Any = state
        self._labels: StreamLabels = labels
        self.classes_, self.unlabeled_ = labels.classes, labels.marker
        self._class_positions = np.searchsorted(labels.classes, np.array(labels.seen, labels.classes.dtype))

    def _options(self) -> tuple[Any, ...]:
        """The core's options, checked again only if a parameter has been set since."""
        if "_checked" not in vars(self):
            for name, value in self._fixed.items():
                if str(getattr(self, name)) != str(value):
                    raise ValueError(f"{name} was {value!r} when the stream began. To change it, call fit.")
            self._checked = self._check_options()
        return self._checked

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name.startswith("_") or name.endswith("_")):  # a parameter
            self.__dict__.pop("_checked", None)
        super().__setattr__(name, value)

    def _geometry(self, features: Features) -> int:
        metric = check_choice("metric", self.metric, ("auto", "euclidean", "cosine"))
        automatic = is_auto(self.standardize)
        if not automatic and not isinstance(self.standardize, bool | np.bool_):
            raise ValueError(f'standardize must be "auto", True or False, not {self.standardize!r}.')
        if not automatic and self.standardize:
            if metric == "cosine":
                raise ValueError('standardize=True needs the Euclidean metric, not metric="cosine".')
            return STANDARDIZED
        if metric == "cosine" or (metric == "auto" and sp.issparse(features) and features.shape[1] > _WIDE):
            return COSINE
        return ADAPTIVE if automatic else EUCLIDEAN

    def _retention(self) -> float:
        if self.half_life is None:
            return 1.0
        return 0.5 ** (1 / check_real("half_life, unless None,", self.half_life, 1, ends="[)"))

    @in_turn
    def _positions(self) -> Array:
        check_is_fitted(self)
        return core.prototype_positions(self._state.store)

    @in_turn
    def __getstate__(self) -> dict[str, Any]:
        """With a copy of the arrays, since learning may go on while they are written out."""
        attributes = super().__getstate__()
        return attributes | {"_state": copy_state(self._state)} if "_state" in attributes else attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        if hasattr(self, "_state"):
            self._state = copy_state(self._state)


def _is_empty(X: Table) -> bool:
    return len(X) == 0 if isinstance(X, list) else getattr(X, "shape", ())[:1] == (0,)


def _read_labels(labels: StreamLabels, y: Any, classes: Any, rows: int) -> tuple[StreamLabels, Array]:
    labels, codes = (labels if classes is None else labels.declare(classes)).read(y)
    require_entry_per_row(codes, rows)
    return labels, codes
