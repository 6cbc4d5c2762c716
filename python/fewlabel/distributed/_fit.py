"""`fit`: choose the way to fit an estimator by partition, after any steps of a pipeline."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fewlabel._utils import running
from fewlabel.distributed._codebook import fit_codebook
from fewlabel.distributed._markov import fit_markov
from fewlabel.distributed._mixtures import fit_em
from fewlabel.distributed._pairing import paired
from fewlabel.distributed._partitions import finite_features
from fewlabel.distributed._proportions import fit_proportions
from fewlabel.lapsvm import MarkovLapSVM
from fewlabel.mixtures import GaussianEM, NaiveBayesEM
from fewlabel.proportions import ProportionClassifier
from fewlabel.prototypes import BatchCodebook

_WAYS: dict[type, Callable[..., None]] = {
    BatchCodebook: fit_codebook,
    NaiveBayesEM: fit_em,
    GaussianEM: fit_em,
    ProportionClassifier: fit_proportions,
    MarkovLapSVM: fit_markov,
}


def fit(estimator: Any, X: Any, y: Any = None, **targets: Any) -> Any:
    """A fitted copy of `estimator`, learned from all of `X` without bringing it into one process.

    The work runs on the current Dask client, or else on Dask's local threads.

    Parameters
    ----------
    estimator : BatchCodebook, NaiveBayesEM, GaussianEM, ProportionClassifier or MarkovLapSVM
        Or a pipeline that ends in one. Its earlier steps are fitted on 20,000 random rows, without labels.
    X : Dask array or data frame
        Partitions may be empty or of unknown size, and an array's may be SciPy sparse matrices. It is read
        several times, and must give the same rows in the same order each time.
    y : Dask array or series, or a column in memory
        Matched to `X` by position, however either is partitioned. An index that is X's in another order is
        refused.
    **targets
        For `ProportionClassifier`: `bags`, a column like `y`; `proportions` and `sample_sizes`, in memory.

    Returns
    -------
    An ordinary estimator, but without `transduction_` and `label_distributions_`, which have an entry for
    every row. `predict` and `predict_proba` label the rows where they lie.
    """
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if type(final) not in _WAYS:
        raise TypeError(
            f"{type(final).__name__} cannot be fitted partition by partition. These can: "
            f"{', '.join(kind.__name__ for kind in _WAYS)}; start with the first. Or fit yours on a sample, "
            "and pass it to fewlabel.distributed.predict."
        )
    way = _WAYS[type(final)]
    if unknown := sorted(set(targets) - set(signature(way).parameters)):
        raise TypeError(f"{type(final).__name__} does not take {unknown[0]}=.")

    by_row = {"bags": targets["bags"]} if "bags" in targets else {}
    rows, by_row = paired(X, {"y": y, **by_row})
    result = clone(estimator)
    model = result[-1] if isinstance(result, Pipeline) else result
    if isinstance(result, Pipeline) and len(result) > 1:
        steps = result[:-1].fit(rows.sample(model.random_state))
        result.steps[:-1] = steps.steps
        rows = rows.through(steps.transform)
    first_row = rows.take(np.zeros(1, np.intp))
    finite_features(first_row)
    with running(model.n_jobs, model.verbose) as run:
        way(model, rows.through(finite_features), first_row, run, **(targets | by_row))
    return result
