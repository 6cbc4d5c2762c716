"""Time and memory against rows, on generated data of 64 columns and 10 classes with 1,000 labels."""

import inspect
import multiprocessing
import resource
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

import fewlabel
from common import accuracy, draw_labels, extra_memory, run_parts, show, timed
from fewlabel._runtime import running
from fewlabel.graph._index import PointIndex
from fewlabel.graph._points import Space

PLOT = Path(__file__).parents[1] / "docs" / "images" / "scale.png"
COLUMNS, CLASSES, LABELS = 64, 10, 1000
SIZES = (8000, 32_000, 128_000, 512_000)
PATIENCE = 3  # seconds; after a longer fit, an estimator gets no more rows
BAG = 50
Data = Callable[[int], tuple[np.ndarray, np.ndarray]]


def surface(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty overlapping clusters on a curved surface of ten dimensions, in positive numbers."""
    rng = np.random.default_rng(0)
    centres, axes = 1.5 * rng.standard_normal((2 * CLASSES, 10)), rng.standard_normal((10, COLUMNS)) / 6
    clusters, X = rng.integers(len(centres), size=rows), np.empty((rows, COLUMNS), np.float32)
    for first in range(0, rows, 10_000):
        latent = centres[clusters[first : first + 10_000]]
        curved = np.tanh((latent + rng.standard_normal(latent.shape)) @ axes)
        X[first : first + 10_000] = 1 + curved + 0.1 * rng.random(curved.shape)
    return X, clusters % CLASSES


def isotropic(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten overlapping Gaussians that are round in all columns: the worst case for neighbour search."""
    rng = np.random.default_rng(0)
    centres = 0.5 * rng.standard_normal((CLASSES, COLUMNS))
    truth, X = rng.integers(CLASSES, size=rows), rng.standard_normal((rows, COLUMNS), dtype=np.float32)
    for label, centre in enumerate(centres):
        X[truth == label] += centre
    return X, truth


def apart(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """In a process of its own, so that no memory is left over from other work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def measure_fit(make: Any, data: Data, rows: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, truth = data(rows)
    model, y = make(), draw_labels(truth, LABELS, 0)
    given = {"y": y}
    if has_fit_parameter(model, "bags"):
        bags = np.arange(rows) // BAG
        given = {"bags": bags, "proportions": pd.crosstab(bags, truth)}
    times: list[float] = []
    megabytes = extra_memory(lambda: times.append(timed(model.fit, X, **given)[0]))
    return {
        "estimator": make.__name__,
        "data": data.__name__,
        "rows": rows,
        "seconds": times[0],
        "MB beyond X": megabytes,
        "MB in all": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,  # Linux counts KiB
        "accuracy": accuracy(model.transduction_, truth, y) if hasattr(model, "transduction_") else np.nan,
    }


def auto(_: Path | None) -> None:
    """AutoClassifier on 100,000 and 1,000,000 rows"""
    for data in (surface, isotropic):
        small, large = (apart(measure_fit, fewlabel.AutoClassifier, data, rows) for rows in (10**5, 10**6))
        show([small, large])
        print(f"Ten times the rows take {large['seconds'] / small['seconds']:.1f} times as long.")


def measure_search(data: Data, rows: int, recall: float | None) -> dict[str, Any]:
    X, _ = data(rows)
    with running(None) as run:
        points = Space.of(X, "euclidean").points(X, run)
        seconds, (ids, distances) = timed(
            lambda: PointIndex.build(points, 10, 0, run, recall=recall).search(None, run)
        )
        true_ids, true_distances = PointIndex(points, 10).search(points.subset(np.arange(1000)), run)
    return {
        "data": data.__name__,
        "search": "a learner's" if recall is None else f"recall={recall}",
        "rows": rows,
        "seconds": seconds,
        "recall": np.mean([np.isin(true[1:], found) for true, found in zip(true_ids, ids, strict=False)]),
        "distance / true": distances[:1000].mean() / true_distances.mean(),
    }


def search(_: Path | None) -> None:
    """ten neighbours of every row, and what the learners' bound on the work costs"""
    cases = product([(surface, 0.98), (surface, None), (isotropic, None)], (10**5, 10**6))
    show([apart(measure_search, data, rows, recall) for (data, recall), rows in cases], 3)
    for data in (surface, isotropic):
        X, truth = data(10**5)
        y = draw_labels(truth, LABELS, 0)
        for method in ("auto", "exact"):
            right = accuracy(fewlabel.LLGC(search=method).fit(X, y).transduction_, truth, y)
            print(f'LLGC(search="{method}") on 100,000 {data.__name__} rows: {right:.2f}% right')


def estimators(_: Path | None) -> None:
    """every estimator at its defaults; growth is the exponent of the rows between the last two sizes"""
    members = (getattr(fewlabel, name) for name in fewlabel.__all__)
    results, summary = [], []
    for make in (one for one in members if inspect.isclass(one) and issubclass(one, BaseEstimator)):
        fits: list[dict[str, Any]] = []
        for rows in SIZES:
            if len(fits) < 2 or fits[-1]["seconds"] < PATIENCE:
                fits.append(
                    apart(measure_fit, make, surface, rows) | {"family": make.__module__.split(".")[1]}
                )
        before, last = fits[-2:]
        step = np.log(last["rows"] / before["rows"])
        summary.append({key: last[key] for key in ("estimator", "rows", "seconds", "MB beyond X")})
        for name, key in ("time", "seconds"), ("memory", "MB beyond X"):
            summary[-1][f"growth of {name}"] = np.log(last[key] / before[key]) / step
        results += fits
    show(summary)
    plot(pd.DataFrame(results))


def plot(results: pd.DataFrame) -> None:
    import matplotlib.pyplot as plt  # here, lest it count towards the memory of a fit

    families = results.groupby("family")
    figure, axes = plt.subplots(2, len(families), figsize=(15, 6), sharex=True, sharey="row", layout="tight")
    for panels, (_, family) in zip(axes.T, families, strict=True):
        for panel, key, start in zip(panels, ("seconds", "MB beyond X"), (0.1, 5), strict=True):
            panel.loglog(SIZES, start * np.array(SIZES) / SIZES[0], ":", color="grey")
            for name, fits in family.groupby("estimator"):
                panel.plot(fits["rows"], fits[key], ".-", label=name)
        panels[0].legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, fontsize=9)
        panels[1].set_xlabel("rows")
    axes[0, 0].set_ylabel("seconds")
    axes[1, 0].set_ylabel("MB beyond X")
    figure.savefig(PLOT, dpi=72)


if __name__ == "__main__":
    run_parts(__doc__, [auto, search, estimators])
