"""Making stand-ins from scikit-learn's fitted models, when a model is saved.

A few values have no public attribute. They are only read, and only here and for nearest neighbours; and each
stand-in is tried against its original. So a change in scikit-learn can stop a save, but not spoil a file.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

from fewlabel.storage._sklearn import REPLACED, class_name, fitted_attributes
from fewlabel.storage._stand_ins import (
    ClassifierStandIn,
    StandIn,
    StoredBoosting,
    StoredCalibration,
    StoredColumns,
    StoredForest,
    StoredNetwork,
    StoredSVC,
    Tree,
)

_PROBE_ROWS = 8


def stand_in_for(model: Any) -> StandIn | None:
    """None if the model is stored as it is."""
    name = class_name(model)
    if name is None or name not in REPLACED or not fitted_attributes(model):
        return None
    try:
        common = clone(model), getattr(model, "n_features_in_", 0), getattr(model, "feature_names_in_", None)
        if name == "ColumnTransformer":
            return _columns(model, common)
        if np.ndim(model.classes_) != 1:
            raise ValueError(f"a model file cannot hold a {name} with several outputs.")
        twin = _CONVERSIONS.get(name, _forest)(model, (*common, model.classes_))
    except (AttributeError, KeyError) as error:
        raise ValueError(
            f"this scikit-learn's {name} is laid out in a way that fewlabel does not know."
        ) from error
    if name != "CalibratedClassifierCV":  # whose own inner model may take anything, such as text
        _compare(model, twin)
    return twin


def _compare(model: Any, twin: ClassifierStandIn) -> None:
    rows = np.random.default_rng(0).standard_normal((_PROBE_ROWS, twin.n_features_in_))
    rows *= np.logspace(-2, 3, _PROBE_ROWS)[:, None]
    if isinstance(twin, StoredSVC):  # far from them, a kernel is flat
        vectors = twin.support_vectors_[:_PROBE_ROWS]
        rows = vectors.toarray() if sp.issparse(vectors) else vectors
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            ours, theirs = (getattr(one, method)(_as_input(rows, model)) for one in (twin, model))
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-4, atol=1e-4):
                raise ValueError(
                    f"a stored {type(model).__name__} with these settings would predict otherwise."
                )


def _as_input(rows: Any, model: Any) -> Any:
    return (
        pd.DataFrame(rows, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else rows
    )


def _tree(fitted: Any, values: Any) -> Tree:
    parts = fitted.children_left, fitted.children_right, fitted.feature
    left, right, features = (part.astype(np.int32) for part in parts)
    return Tree(
        left, right, features, fitted.threshold.copy(), fitted.missing_go_to_left.astype(bool), values
    )


def _forest(model: Any, common: tuple[Any, ...]) -> StoredForest:
    trees = [one.tree_ for one in getattr(model, "estimators_", [model])]
    return StoredForest(*common, trees=tuple(_tree(tree, tree.value[:, 0].copy()) for tree in trees))


def _boosting(model: Any, common: tuple[Any, ...]) -> StoredBoosting:
    trees = [
        _tree(one.tree_, model.learning_rate * one.tree_.value[:, 0, 0]) for one in model.estimators_.ravel()
    ]
    return _with_baseline(model, common, trees, np.float32)


def _histogram_boosting(model: Any, common: tuple[Any, ...]) -> StoredBoosting:
    if model.is_categorical_ is not None:
        raise ValueError("a model file cannot hold categorical splits. Encode the categories first.")
    trees = []
    for nodes in (predictor.nodes for stage in model._predictors for predictor in stage):
        left, right, features = (nodes[key].astype(np.int32) for key in ("left", "right", "feature_idx"))
        missing_left = nodes["missing_go_to_left"].astype(bool)
        trees.append(
            Tree(left, right, features, nodes["num_threshold"].copy(), missing_left, nodes["value"].copy())
        )
    return _with_baseline(model, common, trees, np.float64)


def _with_baseline(model: Any, common: tuple[Any, ...], trees: list[Tree], precision: Any) -> StoredBoosting:
    """The baseline is what the trees leave unexplained on any row."""
    row = _as_input(np.zeros((1, model.n_features_in_)), model)
    scores = np.ravel(model.decision_function(row))
    twin = StoredBoosting(*common, trees=tuple(trees), baseline=np.zeros(len(scores)), precision=precision)
    return replace(twin, baseline=scores - np.ravel(twin.decision_function(row)))


def _network(model: Any, common: tuple[Any, ...]) -> StoredNetwork:
    return StoredNetwork(
        *common, coefs_=model.coefs_, intercepts_=model.intercepts_, activation=model.activation
    )


def _svc(model: Any, common: tuple[Any, ...]) -> StoredSVC:
    if model.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        raise ValueError("a model file cannot hold an SVC with a kernel of your own.")
    duals = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    size = len(model.classes_)
    sign = -1 if size == 2 else 1  # scikit-learn turns a lone machine round, to favour the second class
    owners = np.repeat(np.arange(size), model.n_support_)
    # A vector has a coefficient against each class but its own, in order.
    weights = [
        sp.csc_array(
            (sign * (duals[second - 1] * (owners == first) + duals[first] * (owners == second)))[:, None]
        )
        for first, second in combinations(range(size), 2)
    ]
    return StoredSVC(
        *common,
        support_vectors_=model.support_vectors_,
        kernel=model.kernel,
        kernel_parameters={"gamma": float(model._gamma), "degree": model.degree, "coef0": model.coef0},
        weights=sp.hstack(weights, "csc"),
        biases=sign * model.intercept_,
        sigmoids=np.array([model._probA, model._probB]) if hasattr(model, "predict_proba") else None,
    )


def _calibration(model: Any, common: tuple[Any, ...]) -> StoredCalibration:
    if model.method not in ("sigmoid", "isotonic"):
        raise ValueError(f"a model file cannot hold calibration by {model.method}.")
    keys = ("a_", "b_") if model.method == "sigmoid" else ("X_thresholds_", "y_thresholds_")
    folds = []
    for fold in model.calibrated_classifiers_:
        if len(fold.estimator.classes_) != len(model.classes_):
            raise ValueError("a model file cannot hold calibration in which a fold lacks a class.")
        curves = tuple(np.array([getattr(curve, key) for key in keys]) for curve in fold.calibrators)
        folds.append((fold.estimator, curves))
    return StoredCalibration(*common, folds=tuple(folds))


def _columns(model: Any, common: tuple[Any, ...]) -> StoredColumns:
    everything = pd.Series(np.arange(model.n_features_in_), getattr(model, "feature_names_in_", None))
    parts = []
    for name, transformer, columns in model.transformers_:
        ends = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
        by_name = any(isinstance(end, str) for end in ends)
        chosen = columns if np.isscalar(columns) or isinstance(columns, slice) else list(columns)
        positions = (everything.loc if by_name else everything.iloc)[chosen]
        if transformer != "drop" and np.size(positions):
            weight = (model.transformer_weights or {}).get(name)
            parts.append((transformer, np.asarray(positions).tolist(), weight))
    return StoredColumns(*common, parts=tuple(parts), sparse_output_=bool(model.sparse_output_))


_CONVERSIONS: dict[str, Any] = {
    "CalibratedClassifierCV": _calibration,
    "GradientBoostingClassifier": _boosting,
    "HistGradientBoostingClassifier": _histogram_boosting,
    "MLPClassifier": _network,
    "SVC": _svc,
}
