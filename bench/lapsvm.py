"""LapSVM at its defaults: accuracy, calibration and speed."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from common import (
    accuracy,
    calibration_error,
    draw_by_class,
    draw_labels,
    load,
    open_set,
    run_parts,
    show,
    timed,
)
from fewlabel import LLGC
from fewlabel.lapsvm import LapSVM

BOOK_SETS = ["digit1", "usps", "coil", "text", "g241c", "bci"]


def components(data: Path | None, name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The 50 principal components of random rows, and their classes."""
    X, truth = load(data, name)
    chosen = np.random.default_rng(0).permutation(len(X))[:rows]
    return PCA(50, random_state=0).fit_transform(X[chosen]), truth[chosen]


def book(data: Path | None) -> None:
    """Chapelle, Schölkopf and Zien's sets: error in % on the unlabelled rows, 12 official splits"""
    rows = []
    for name in BOOK_SETS:
        X, truth = load(data, f"sslbook_{name}")
        for count in (100, 10):
            for shown in open_set(data, f"sslbook_{name}")[f"labeled{count}"]:
                y = np.full(len(truth), -1)
                y[shown] = truth[shown]
                model = LapSVM().fit(X, y)
                right = (model.transduction_ == truth)[y < 0]
                figures = {
                    "LapSVM": 100 - 100 * right.mean(),
                    "no graph": 100 - accuracy(LapSVM(graph_weight=0).fit(X, y).transduction_, truth, y),
                    "calibration error": calibration_error(
                        model.label_distributions_.max(axis=1)[y < 0], right
                    ),
                }
                rows += [(name, count, figure, value) for figure, value in figures.items()]
    runs = pd.DataFrame(rows, columns=["set", "labels", "figure", "value"])
    show(runs.pivot_table("value", ["labels", "figure"], "set", sort=False))


def mnist(data: Path | None) -> None:
    """15,000 rows of 50 components: error in % on the unlabelled rows and on 5,000 new ones"""
    X, truth = components(data, "mnist", 20_000)
    (X, X_new), (truth, truth_new) = np.split(X, [15_000]), np.split(truth, [15_000])
    draws = [("10 a class", draw_by_class(truth, 10, seed)) for seed in range(20)]
    draws += [("100 at random", draw_labels(truth, 100, seed)) for seed in range(20)]
    draws += [("1,000 at random", draw_labels(truth, 1000, seed)) for seed in range(3)]
    rows = []
    for setting, y in draws:
        model = LapSVM().fit(X, y)
        probabilities = model.predict_proba(X_new)
        right = probabilities.argmax(axis=1) == truth_new
        figures = {
            "unlabelled": 100 - accuracy(model.transduction_, truth, y),
            "new": 100 - 100 * right.mean(),
            "calibration error": calibration_error(probabilities.max(axis=1), right),
            "LLGC, new": 100 - 100 * LLGC().fit(X, y).score(X_new, truth_new),
            "SVC, new": 100 - 100 * SVC(C=10).fit(X[y >= 0], y[y >= 0]).score(X_new, truth_new),
        }
        rows.append({"labels": setting} | figures)
    runs = pd.DataFrame(rows).groupby("labels", sort=False)
    show(runs.mean().assign(**{"standard error, new": runs["new"].sem()}))


def exact_speed(data: Path | None) -> None:
    """a whole fit on 1,500 rows, penalty search included, beside SciPy's LU factorisation of that size"""
    square = np.asfortranarray(np.random.default_rng(0).standard_normal((1500, 1500)))
    lu_seconds, _ = timed(scipy.linalg.lu_factor, square, check_finite=False, repeats=10)
    print(f"One LU factorisation: {lu_seconds:.4f} s")
    rows = []
    for name, count in [("usps", 100), ("coil", 100), ("text", 100), ("usps", 500), ("usps", 1500)]:
        X, truth = load(data, f"sslbook_{name}")
        seconds, _ = timed(LapSVM().fit, X, draw_labels(truth, count, 0), repeats=5)
        rows.append({"set": name, "labels": count, "seconds": seconds, "LUs": seconds / lu_seconds})
    show(rows, 3)


def nystrom_speed(_: Path | None) -> None:
    """Fashion-MNIST, 50 components: time as rows and labels grow, and error in % on 10,000 new rows"""
    X, truth = components(None, "fashion", 70_000)
    rows = []
    for size, count in [(15_000, 100), (60_000, 100), (60_000, 1000), (60_000, 10_000), (60_000, 60_000)]:
        seconds, model = timed(LapSVM().fit, X[:size], draw_labels(truth[:size], count, 0))
        error = 100 - 100 * model.score(X[60_000:], truth[60_000:])
        rows.append({"rows": size, "labels": count, "seconds": seconds, "error": error})
    show(rows)


if __name__ == "__main__":
    run_parts(__doc__, [book, mnist, exact_speed, nystrom_speed])
