"""Predictors that take the place of scikit-learn's fitted models whose state is private.

That state changes between releases, and compiled code trusts it. These hold plain arrays, and index them
only through NumPy, which checks its bounds.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import Tags, gen_batches, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from fewlabel._utils import Array, Features, Table, as_pandas

_BLOCK = 2**22  # kernel values held at a time
_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda values: values,
    "logistic": expit,
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
}


@dataclass(frozen=True, eq=False, repr=False)
class StandIn(BaseEstimator):
    """Its clone is the scikit-learn model that it replaces, unfitted."""

    template: Any
    n_features_in_: int
    feature_names_in_: Array | None

    def fit(self, X: Table, y: Any = None) -> NoReturn:
        raise ValueError(f"A loaded {self!r} only predicts. To fit it again, fit sklearn.base.clone(model).")

    def _rows(self, X: Table, dtype: Any = np.float64, finite: bool | str = True) -> Features:
        return validate_data(self, X, reset=False, accept_sparse="csr", dtype=dtype, ensure_all_finite=finite)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.template!r})"

    def __sklearn_clone__(self) -> Any:
        return clone(self.template)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.template)


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierStandIn(ClassifierMixin, StandIn):
    classes_: Array

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@dataclass(frozen=True)
class Tree:
    """By node. A row goes left if its feature is at most the threshold; a leaf has no left child."""

    left: Array
    right: Array
    features: Array
    thresholds: Array
    missing_left: Array
    values: Array

    def __post_init__(self) -> None:
        inner = np.flatnonzero(self.left > 0)
        if any(part.shape != self.left.shape[:1] for part in list(vars(self).values())[:-1]):
            raise ValueError("a tree's arrays differ in shape.")
        if np.any(np.minimum(self.left, self.right)[inner] <= inner):
            raise ValueError("a tree has a cycle.")

    def apply(self, X: Features) -> Array:
        nodes = np.zeros(X.shape[0], np.intp)
        rows = np.arange(X.shape[0])
        while len(rows := rows[self.left[nodes[rows]] > 0]):
            at = nodes[rows]
            cells = np.ravel(X[rows, self.features[at]])
            to_left = np.where(np.isnan(cells), self.missing_left[at], cells <= self.thresholds[at])
            nodes[rows] = np.where(to_left, self.left[at], self.right[at])
        return self.values[nodes]


@dataclass(frozen=True, eq=False, repr=False)
class StoredForest(ClassifierStandIn):
    trees: tuple[Tree, ...]

    def predict_proba(self, X: Table) -> Array:
        rows = self._rows(X, np.float32, "allow-nan")
        return np.asarray(sum(tree.apply(rows) for tree in self.trees)) / len(self.trees)


@dataclass(frozen=True, eq=False, repr=False)
class StoredBoosting(ClassifierStandIn):
    """The trees take turns among the scores, of which two classes have one."""

    trees: tuple[Tree, ...]
    baseline: Array
    precision: Any  # of the features, as they meet the thresholds

    def decision_function(self, X: Table) -> Array:
        rows = self._rows(X, self.precision, "allow-nan")
        scores = np.zeros((rows.shape[0], len(self.baseline))) + self.baseline
        for number, tree in enumerate(self.trees):
            scores[:, number % scores.shape[1]] += tree.apply(rows)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Table) -> Array:
        return _from_logits(self.decision_function(X))


@dataclass(frozen=True, eq=False, repr=False)
class StoredNetwork(ClassifierStandIn):
    coefs_: list[Array]
    intercepts_: list[Array]
    activation: str

    def predict_proba(self, X: Table) -> Array:
        values = self._rows(X, [np.float64, np.float32])
        for layer, (weights, biases) in enumerate(zip(self.coefs_, self.intercepts_, strict=True)):
            values = (_ACTIVATIONS[self.activation](values) if layer else values) @ weights + biases
        return _from_logits(values)


@dataclass(frozen=True, eq=False, repr=False)
class StoredSVC(ClassifierStandIn):
    """One machine for each pair of classes, whose value is positive for the first of the two."""

    support_vectors_: Features
    kernel: str
    kernel_parameters: dict[str, float]
    weights: Any  # sparse, support vectors x pairs
    biases: Array
    sigmoids: Array | None  # Platt's slope and offset for each pair

    def _pairwise(self, X: Table) -> tuple[Array, Array]:
        """Each pair's value for each row, and the pairs."""
        size = len(self.classes_)
        if (
            self.kernel not in ("linear", "poly", "rbf", "sigmoid")
            or len(self.biases) != size * (size - 1) // 2
        ):
            raise ValueError("The stored SVC is malformed.")
        rows, vectors = self._rows(X), self.support_vectors_
        options = {key: self.kernel_parameters[key] for key in ("gamma", "degree", "coef0")}
        values = [
            pairwise_kernels(rows[block], vectors, self.kernel, filter_params=True, **options) @ self.weights
            for block in gen_batches(rows.shape[0], _BLOCK // vectors.shape[0] + 1)
        ]
        return np.vstack(values) + self.biases, np.array(list(combinations(range(size), 2)))

    def decision_function(self, X: Table) -> Array:
        """Each class's wins, plus its summed values squeezed into (-1/3, 1/3)."""
        values, pairs = self._pairwise(X)
        if len(pairs) == 1:
            return -values[:, 0]
        first, second = np.eye(len(self.classes_))[pairs.T]
        sums = values @ (first - second)
        return (values >= 0) @ first + (values < 0) @ second + sums / (3 * (np.abs(sums) + 1))

    def predict(self, X: Table) -> Array:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return self.classes_[(scores > 0).astype(int)]
        return self.classes_[(scores if self.template.break_ties else scores.round()).argmax(axis=1)]

    @available_if(lambda self: self.sigmoids is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Table) -> Array:
        assert self.sigmoids is not None
        values, pairs = self._pairwise(X)
        wins = np.zeros((len(values), len(self.classes_), len(self.classes_)))
        chances = np.clip(expit(-(values * self.sigmoids[0] + self.sigmoids[1])), 1e-7, 1 - 1e-7)
        wins[:, *pairs.T], wins[:, *pairs.T[::-1]] = chances, 1 - chances
        return _couple(wins)


def _couple(wins: Array) -> Array:
    """The p that minimises p'Qp = sum (r_ji p_i - r_ij p_j)^2 / 2 on the simplex, from r_ij = P(i | i or j).

    Wu, Lin and Weng's coordinate steps, stopped where LIBSVM stops them, so as to give its probabilities.
    """
    size = wins.shape[1]
    Q = -wins * wins.transpose(0, 2, 1) + np.eye(size) * (wins**2).sum(axis=1)[:, None]
    shares = np.full((len(wins), size), 1 / size)

    def residuals() -> Array:
        Qp = np.einsum("nij,nj->ni", Q, shares)
        return Qp - (shares * Qp).sum(axis=1, keepdims=True)

    for _ in range(max(100, size)):
        moving = np.abs(residuals()).max(axis=1) >= 0.005 / size
        if not moving.any():
            break
        for k in range(size):
            shares[:, k] -= moving * residuals()[:, k] / Q[:, k, k]
            shares /= shares.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True, eq=False, repr=False)
class StoredCalibration(ClassifierStandIn):
    """The mean over folds. Each is a model, and for each of its scores a curve: a sigmoid's slope and offset,
    or the knots and levels of a broken line."""

    folds: tuple[tuple[Any, tuple[Array, ...]], ...]

    def predict_proba(self, X: Table) -> Array:
        return np.mean([self._calibrated(model, curves, X) for model, curves in self.folds], axis=0)

    def _calibrated(self, model: Any, curves: tuple[Array, ...], X: Table) -> Array:
        scores = model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)
        scores = scores.reshape(len(scores), -1)[:, -len(curves) :]
        shares = np.column_stack([
            expit(-(curve[0] * column + curve[1])) if curve.ndim == 1 else np.interp(column, *curve)
            for curve, column in zip(curves, scores.T, strict=True)
        ])  # fmt: skip
        if len(curves) == 1:
            return np.hstack([1 - shares, shares])
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class StoredColumns(StandIn):
    """Each part is a transformer, its columns' names or positions, and the weight of its output."""

    parts: tuple[tuple[Any, Any, float | None], ...]
    sparse_output_: bool

    def transform(self, X: Table) -> Features:
        X = as_pandas(X)
        named = isinstance(X, pd.DataFrame) and self.feature_names_in_ is not None
        if not named:
            if not (isinstance(X, pd.DataFrame) or sp.issparse(X)):
                X = np.asarray(X, dtype=None if hasattr(X, "__array__") else object)
            validate_data(self, X, reset=False, skip_check_array=True)
        blocks = []
        for transformer, columns, weight in self.parts:
            block = transformer.transform(self._select(X, columns, named))
            blocks.append(block if weight is None else block * weight)
        if self.sparse_output_:
            return sp.hstack(
                [sp.csr_array(block if sp.issparse(block) else np.asarray(block, float)) for block in blocks],
                "csr",
            )
        return np.hstack([block.toarray() if sp.issparse(block) else block for block in blocks])

    def _select(self, X: Table, columns: Any, named: bool) -> Table:
        if not named or self.feature_names_in_ is None:
            return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]
        names = self.feature_names_in_[columns]
        if missing := [name for name in np.ravel(names).tolist() if name not in X.columns]:
            raise ValueError(f"X lacks the columns {missing}.")
        return X[names]


def _from_logits(logits: Array) -> Array:
    logits = logits.reshape(len(logits), -1)
    return np.hstack([expit(-logits), expit(logits)]) if logits.shape[1] == 1 else softmax(logits, axis=1)
