"""Time and memory against rows, on generated data of 64 columns and 10 classes with 1,000 labels.

Times are the CPU seconds of one thread, so run it with OMP_NUM_THREADS=1. Memory is read as Linux gives it.
"""

import inspect
import multiprocessing
import resource
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

import fewlabel
from common import accuracy, draw_labels, extra_memory, load_fashion, run_parts, show
from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel.graph import PointIndex, Space

PLOT = Path(__file__).parents[1] / "build" / "scale.png"
COLUMNS, CLASSES, LABELS = 64, 10, 1000
SIZES = (8000, 32_000, 128_000, 512_000)
PATIENCE = 2  # seconds; after a longer fit, an estimator gets no more rows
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


def wide_file(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """`surface` with each column repeated 16 times, mapped from a file."""
    X, truth = surface(rows)
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, np.float32, "w+", shape=(rows, COLUMNS, 16))
    mapped[:] = X[:, :, None]
    return mapped.reshape(rows, -1), truth


def apart(work: Callable[..., Any], *arguments: Any, start: str = "fork") -> Any:
    """In a process of its own, so that no memory is left over from other work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(work, *arguments).result()


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def ready_to_fit(
    make: Any, X: np.ndarray, truth: np.ndarray, y: np.ndarray, n_jobs: int | None = 1
) -> Callable[[], Any]:
    model = make()
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=n_jobs)
    if has_fit_parameter(model, "bags"):
        bags = np.arange(len(X)) // BAG
        return partial(model.fit, X, bags=bags, proportions=pd.crosstab(bags, truth))
    return partial(model.fit, X, y)


def measure_fit(make: Any, data: Data, rows: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, truth = data(rows)
    y = draw_labels(truth, LABELS, 0)
    ready_to_fit(make, X[:200], truth[:200], draw_labels(truth[:200], 50, 0))()  # reads the libraries' code
    fit = ready_to_fit(make, X, truth, y)
    before = psutil.Process().memory_info().rss
    seconds, model = cpu_seconds(fit)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "estimator": make.__name__,
        "data": data.__name__,
        "rows": rows,
        "seconds": seconds,
        "MB of X": X.nbytes / 1e6,
        "MB beyond X": (peak - before) / 1e6,
        "MB in all": peak / 1e6,
        "accuracy": accuracy(model.transduction_, truth, y) if hasattr(model, "transduction_") else np.nan,
    }


def auto(_: Path | None) -> None:
    """AutoClassifier on 100,000 and 1,000,000 rows, and on a mapped file of 2 GB"""
    measure = partial(apart, measure_fit, fewlabel.AutoClassifier, start="spawn")
    for data in (surface, isotropic):
        small, large = measure(data, 10**5), measure(data, 10**6)
        show([small, large])
        print(f"Ten times the rows take {large['seconds'] / small['seconds']:.1f} times as long.")
    show([measure(wide_file, 500_000)])


def measure_mapped(rows: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        X, truth = surface(rows)
        np.save(path := Path(folder, "X.npy"), X)
        X, y = np.load(path, mmap_mode="r"), draw_labels(truth, 100, 0)
        X.sum()  # its pages are resident from here on
        model, start = fewlabel.AutoClassifier(), time.perf_counter()
        extra = extra_memory(lambda: model.fit(X, y))
        seconds = time.perf_counter() - start
    results = model.label_distributions_, model.transduction_, model.label_noise_, model.unreached_
    beyond = extra - sum(each.nbytes for each in results) / 1e6
    right = accuracy(model.transduction_, truth, y)
    return {"rows": rows, "seconds": seconds, "MB beyond X and the results": beyond, "accuracy": right}


def ten_million(_: Path | None) -> None:
    """wall seconds of AutoClassifier on all cores, with 100 labels, on rows mapped from a file"""
    small, large = (apart(measure_mapped, rows, start="spawn") for rows in (10**6, 10**7))
    show([small, large])
    print(f"Ten times the rows take {large['seconds'] / small['seconds']:.1f} times as long.")


def measure_calls(X: np.ndarray, y: np.ndarray) -> pd.Series:
    """The seconds in each of the core's functions, and outside them."""
    spent: Any = Counter()

    def clocked(function: Any, *arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        spent[function.__name__] += time.thread_time() - start
        return result

    functions = {name: value for name, value in vars(core).items() if inspect.isbuiltin(value)}
    vars(core).update({name: partial(clocked, function) for name, function in functions.items()})
    total = cpu_seconds(partial(fewlabel.AutoClassifier(n_jobs=1).fit, X, y))[0]
    return pd.Series(dict(spent.most_common()) | {"NumPy and SciPy": total - spent.total(), "all": total})


def profile(_: Path | None) -> None:
    """where AutoClassifier's time goes"""
    jobs = {"Fashion-MNIST": (load_fashion(), 100), "1,000,000 x 64": (surface(10**6), LABELS)}
    show({name: apart(measure_calls, X, draw_labels(y, count, 0)) for name, ((X, y), count) in jobs.items()})


def measure_search(data: Data, rows: int) -> dict[str, Any]:
    X, _ = data(rows)
    run = Run(1)
    points = Space.of(X, "euclidean").points(X, run)
    seconds, (ids, distances) = cpu_seconds(lambda: PointIndex.build(points, 10, 0, run).search(None, run))
    true_ids, true_distances = PointIndex(points, 10).search(points.subset(np.arange(1000)), run)
    return {
        "data": data.__name__,
        "rows": rows,
        "seconds": seconds,
        "recall": np.mean([np.isin(true[1:], found) for true, found in zip(true_ids, ids, strict=False)]),
        "distance / true": distances[:1000].mean() / true_distances.mean(),
    }


def search(_: Path | None) -> None:
    """ten neighbours of every row, and what the learners' bound on the work costs"""
    show([apart(measure_search, *case) for case in product((surface, isotropic), (10**5, 10**6))], 3)
    X, truth = isotropic(10**5)
    y = draw_labels(truth, LABELS, 0)
    for method in ("auto", "exact"):
        right = accuracy(fewlabel.LLGC(search=method).fit(X, y).transduction_, truth, y)
        print(f'LLGC(search="{method}") on 100,000 isotropic rows: {right:.2f}% right')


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
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=72)


if __name__ == "__main__":
    run_parts(__doc__, [auto, ten_million, profile, search, estimators])
