"""scikit-learn's objects as their parameters and documented attributes. No private state is ever set."""

import inspect
import warnings
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel import wrappers

# The public modules, which are imported only if a model needs them.
_MODULES = {
    "calibration": "CalibratedClassifierCV",
    "compose": "ColumnTransformer",
    "decomposition": "PCA TruncatedSVD",
    "discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    "ensemble": "ExtraTreesClassifier GradientBoostingClassifier HistGradientBoostingClassifier "
    "RandomForestClassifier",
    "feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer TfidfVectorizer",
    "feature_selection": "SelectKBest SelectPercentile VarianceThreshold chi2 f_classif mutual_info_classif",
    "impute": "SimpleImputer",
    "linear_model": "LogisticRegression Perceptron RidgeClassifier SGDClassifier",
    "naive_bayes": "BernoulliNB ComplementNB GaussianNB MultinomialNB",
    "neighbors": "KNeighborsClassifier",
    "neural_network": "MLPClassifier",
    "pipeline": "FeatureUnion Pipeline",
    "preprocessing": "Binarizer FunctionTransformer MaxAbsScaler MinMaxScaler Normalizer OneHotEncoder "
    "OrdinalEncoder QuantileTransformer RobustScaler StandardScaler",
    "svm": "LinearSVC SVC",
    "tree": "DecisionTreeClassifier ExtraTreeClassifier",
}
HOMES = {name: f"sklearn.{module}" for module, names in _MODULES.items() for name in names.split()}
HOMES["EvenlySmoothedNB"] = wrappers.as_documents.__module__
_PREFIX = "sklearn "
# Once fitted, these are stored as stand-ins.
REPLACED = {
    *(
        name
        for key in ("calibration", "compose", "ensemble", "neural_network", "tree")
        for name in _MODULES[key].split()
    ),
    "SVC",
}
_MAX_JOBS = 1024


def _listed(name: str) -> Any:
    return getattr(import_module(HOMES[name]), name)


def class_name(value: Any) -> str | None:
    name = type(value).__name__
    return name if name in HOMES and type(value) is _listed(name) else None


def function_name(value: Any) -> str | None:
    listed = inspect.isfunction(value) and value.__name__ in HOMES and value is _listed(value.__name__)
    return _PREFIX + value.__name__ if listed else None


def function(stored_name: str) -> Any:
    return _resolve(stored_name, inspect.isfunction)


def _resolve(stored_name: str, is_of_kind: Any) -> Any:
    name = stored_name.removeprefix(_PREFIX)
    if name == stored_name or name not in HOMES or not is_of_kind(_listed(name)):
        raise ValueError(f"it names {stored_name!r}, which a model file cannot hold.")
    return _listed(name)


def fitted_attributes(model: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(model).items() if _is_attribute(key)}


def _is_attribute(key: str) -> bool:
    return key.endswith("_") and not key.startswith("_")


def take_apart(model: Any) -> tuple[str, dict[str, Any]]:
    """Parameters left at their defaults are left out, as later releases rename and retire them. But the
    meaning of a vectoriser's columns must not move with a default."""
    name = type(model).__name__
    defaults = inspect.signature(type(model)).parameters
    fields = {
        key: value
        for key, value in model.get_params(deep=False).items()
        if name.endswith("Vectorizer") or not _is_default(value, defaults[key].default)
    }
    fields.pop("memory", None)  # a pipeline unpickles what it finds in its cache folder
    attributes = fitted_attributes(model)
    if attributes and name.endswith("Vectorizer") and name != "HashingVectorizer":
        attributes = {"terms_": model.get_feature_names_out()}
        if getattr(model, "use_idf", False):
            attributes["idf_"] = model.idf_
    elif attributes and name == "KNeighborsClassifier":
        attributes = _inputs(attributes) | {"rows_": model._fit_X, "labels_": model.classes_[model._y]}
    elif attributes and name == "SimpleImputer":
        marked = model.indicator_.features_ if model.add_indicator else np.empty(0, np.int64)
        attributes = _inputs(attributes) | {"statistics_": model.statistics_, "marked_": marked}
    elif attributes and name.endswith("Encoder"):
        attributes = _inputs(attributes) | {"categories_": model.categories_}
    return _PREFIX + name, fields | attributes


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and repr(value) == repr(default))


def _inputs(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: attributes[key] for key in ("feature_names_in_",) if key in attributes}


def build(stored_name: str, fields: dict[str, Any]) -> Any:
    kind = _resolve(stored_name, inspect.isclass)
    name, known = kind.__name__, inspect.signature(kind).parameters
    if name == "LogisticRegression":
        fields = _with_penalty_as("alpha" if "alpha" in known else "C", fields)
    attributes = {key: value for key, value in fields.items() if _is_attribute(key)}
    parameters = {key: value for key, value in fields.items() if key in known}
    if retired := sorted(fields.keys() - attributes.keys() - parameters.keys()):
        warnings.warn(
            f"This scikit-learn's {name} no longer takes {', '.join(retired)}. What it has learned is kept, "
            "but a new fit may differ.",
            stacklevel=2,
        )
    _check_parameters(name, parameters, fitted=bool(attributes))
    model = kind(**parameters)
    if not attributes:
        return model
    if name in REPLACED:
        raise ValueError(f"a fitted {name} is stored in another form.")
    if name not in _RESTORERS:
        return _restore_attributes(model, **attributes)
    for key, value in attributes.items():
        parts = value if key == "categories_" else [value]
        if not all(isinstance(part, np.ndarray) or (key == "rows_" and sp.issparse(part)) for part in parts):
            raise ValueError(f"the {key} of a {name} must be an array.")
    return _RESTORERS[name](model, **attributes)


def _with_penalty_as(key: str, fields: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn 1.10 replaced `C` by `alpha` = 1 / C. A file may be from either side of that."""
    other = {"alpha": "C", "C": "alpha"}[key]
    if not isinstance(value := fields.get(other), Real):
        return fields
    return {name: fields[name] for name in fields if name != other} | {key: 1 / value if value else np.inf}


def _check_parameters(name: str, parameters: dict[str, Any], fitted: bool) -> None:
    """Refuse those that make scikit-learn open files, or that a restorer below does not cover."""
    barred = ["memory", *(["metric_params", "min_frequency", "max_categories"] if fitted else [])]
    for key in barred:
        if parameters.get(key) is not None:
            raise ValueError(f"a model file cannot hold a {name} with {key}.")
    if parameters.get("input", "content") != "content":
        raise ValueError(f"a model file cannot hold a {name} that reads files.")
    if (parameters.get("n_jobs") or 1) > _MAX_JOBS:
        raise ValueError(f"a model file cannot hold a {name} with n_jobs above {_MAX_JOBS}.")


def _restore_attributes(model: Any, /, **attributes: Any) -> Any:
    vars(model).update(attributes)
    return model


def _restore_vectorizer(model: Any, terms_: Any, idf_: Any = None) -> Any:
    """Fitted on one empty text with its vocabulary fixed, which scikit-learn then checks and numbers."""
    parameters = model.get_params()
    model.set_params(vocabulary=terms_.tolist(), lowercase=False).fit([""]).set_params(**parameters)
    model.fixed_vocabulary_ = parameters["vocabulary"] is not None
    if idf_ is not None:
        if idf_.shape != terms_.shape:
            raise ValueError("a vectoriser's weights do not match its terms.")
        model.idf_ = idf_
    return model


def _restore_neighbors(model: Any, rows_: Any, labels_: Any, **names: Any) -> Any:
    """Its fit only indexes the rows."""
    return _restore_attributes(model.fit(rows_, labels_), **names)


def _restore_encoder(model: Any, categories_: list[Any], feature_names_in_: Any = None) -> Any:
    """Fitted on one row with its categories fixed."""
    row = pd.DataFrame({i: pd.Series(known[:1], dtype=known.dtype) for i, known in enumerate(categories_)})
    given = model.categories
    return (
        model.set_params(categories=categories_)
        .fit(_named(row, feature_names_in_))
        .set_params(categories=given)
    )


def _restore_imputer(model: Any, statistics_: Any, marked_: Any, feature_names_in_: Any = None) -> Any:
    """Fitted on the statistics themselves, and on a row that lacks them in the columns that it marks."""
    rows = np.array([statistics_, statistics_])
    if len(marked_):
        rows[1, marked_] = model.missing_values
    model.fit(_named(pd.DataFrame(rows).infer_objects(), feature_names_in_))
    model.statistics_ = statistics_
    return model


def _named(frame: Any, names: Any) -> Any:
    return frame if names is None else frame.set_axis(names, axis=1)


_RESTORERS: dict[str, Any] = {
    "CountVectorizer": _restore_vectorizer,
    "TfidfVectorizer": _restore_vectorizer,
    "KNeighborsClassifier": _restore_neighbors,
    "OneHotEncoder": _restore_encoder,
    "OrdinalEncoder": _restore_encoder,
    "SimpleImputer": _restore_imputer,
}
