"""Lazy predictions of any fitted classifier."""

from copy import deepcopy
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fewlabel._utils import Table
from fewlabel.distributed._partitions import whole_rows
from fewlabel.distributed._tasks import call, share


def predict(model: Any, X: Any) -> Any:
    """Each row's class, partitioned as `X` is: a Dask array for an array, a series for a data frame."""
    return _by_partition(model, X, proba=False)


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities, partitioned as `X` is. A data frame's columns are named by `classes_`."""
    return _by_partition(model, X, proba=True)


def for_workers(model: Any) -> Any:
    """A copy of the model as it is now. Dask runs a task on each core, so by default it takes one thread."""
    model = deepcopy(model)
    for name, value in model.get_params().items():
        if name.endswith("n_jobs") and value is None:
            model.set_params(**{name: 1})
        elif name.endswith("verbose") and value:
            model.set_params(**{name: False})
    return model


def _by_partition(model: Any, X: Any, proba: bool) -> Any:
    X = whole_rows(X)
    check_is_fitted(model)
    job = share(_predict, model=for_workers(model), proba=proba)
    if not isinstance(X, da.Array):
        meta = _predict(X._meta, model, proba)
        return dd.map_partitions(call, job, X, meta=meta, enforce_metadata=False)
    meta = _predict(np.empty(0), model, proba)
    axes, columns = ("ik", {"k": meta.shape[1]}) if proba else ("i", {})
    arguments = (job, None, X, "ij"[: X.ndim])
    return da.blockwise(call, axes, *arguments, new_axes=columns, concatenate=True, meta=meta)


def _predict(table: Table, model: Any, proba: bool) -> Any:
    classes = model.classes_
    if table.shape[0] == 0:
        values = np.empty((0, len(classes))) if proba else classes[:0]
    else:
        values = model.predict_proba(table).astype(np.float64, copy=False) if proba else model.predict(table)
    if not isinstance(table, pd.DataFrame | pd.Series):
        return values
    if proba:
        return pd.DataFrame(values, table.index, classes)
    return pd.Series(values, table.index, pd.Index(classes).dtype, "predicted")
