"""The stream learners' accuracy: held out after one pass, test-then-train beside river, and beside LLGC."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from river.linear_model import SoftmaxRegression
from river.preprocessing import StandardScaler
from river.tree import HoeffdingTreeClassifier
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer

from common import calibration_error, load, open_set, run_parts, show, timed
from fewlabel import LLGC
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ, evaluate_stream

STREAMS = 5
HALF_LIFE = 4000

Split = tuple[Any, np.ndarray, Any, np.ndarray]


def split(data: Path | None, name: str) -> Split:
    """Training and test rows: the official ones, or 80 to 20. "fashion 50" has 50 principal components."""
    name, _, components = name.partition(" ")
    X, truth = load(data, name)
    if name == "fashion":
        test = np.arange(len(truth)) >= 60_000
    elif "test" in (file := open_set(data, name)):
        test = file["test"]
    else:
        test = np.random.default_rng(1).random(len(truth)) < 0.2
    if sp.issparse(X):
        X = TfidfTransformer(sublinear_tf=True).fit(X[~test]).transform(X)
    if components:
        X = PCA(int(components), svd_solver="covariance_eigh").fit(X[~test]).transform(X)
    return X[~test], truth[~test], X[test], truth[test]


def streams(X: Any, truth: np.ndarray, rate: float, count: int = STREAMS) -> Iterator[tuple[Any, np.ndarray]]:
    """Shuffles in which each row shows its label with probability `rate`."""
    for rng in map(np.random.default_rng, range(count)):
        order = rng.permutation(len(truth))
        yield X[order], np.where(rng.random(len(truth)) < rate, truth[order], -1)


def compare(data: Path | None, settings: dict[str, list[float]], models: dict[str, Any]) -> pd.DataFrame:
    """A row for each pass of each model, with its held-out accuracy and calibration error."""
    rows = []
    for name, rates in settings.items():
        X, truth, test, answers = split(data, name)
        for rate in rates:
            for number, stream in enumerate(streams(X, truth, rate)):
                for method, model in models.items():
                    shares = model.fit(*stream).predict_proba(test)
                    right = model.classes_[shares.argmax(axis=1)] == answers
                    error = calibration_error(shares.max(axis=1), right)
                    rows.append((f"{name}, {100 * rate:g}%", number, method, 100 * right.mean(), error))
    return pd.DataFrame(rows, columns=["labels", "stream", "method", "accuracy", "calibration"])


def with_gain(runs: pd.DataFrame, method: str, baseline: str) -> pd.DataFrame:
    """Mean accuracies, and the paired difference of two methods with its standard error."""
    table = runs.pivot_table("accuracy", ["labels", "stream"], "method", sort=False)
    gains = (table[method] - table[baseline]).groupby("labels", sort=False)
    return table.groupby("labels", sort=False).mean().assign(gain=gains.mean(), error=gains.sem())


def defaults(data: Path | None) -> None:
    """held-out accuracy after one pass, mean of 5 streams"""
    settings = {"fashion 50": [0.01, 0.002], "mnist 50": [0.01, 0.002], "pendigits": [0.01, 0.002]}
    settings |= {"satimage": [0.01], "dry_bean": [0.01], "spambase": [0.01], "20newsgroups": [0.01]}
    models = {
        "labelled only": OnlineLVQ(criterion="none"),
        "gmm": OnlineLVQ(),
        "ng": OnlineLVQ(criterion="ng"),
        "codebook": OnlineCodebook(),
    }
    runs = compare(data, settings, models)
    show(with_gain(runs, "gmm", "labelled only"), 1)
    show(runs.groupby("method", sort=False)[["calibration"]].mean(), 1)


def scaling(data: Path | None) -> None:
    """OnlineLVQ by its standardize parameter"""
    settings = {name: [0.01] for name in ("fashion", "mnist", "dry_bean", "spambase", "weather")}
    runs = compare(
        data, settings, {str(value): OnlineLVQ(standardize=value) for value in (False, "auto", True)}
    )
    show(runs.pivot_table("accuracy", "labels", "method", sort=False), 1)


def unlabeled_gain(data: Path | None) -> None:
    """one prototype a class, by modulation; the gain is adaptive minus regularised"""
    rates = [0.001, 0.003, 0.01, 0.1]
    settings = {
        "mnist": rates,
        "20newsgroups": rates,
        "fashion 50": [0.001, 0.01],
        "pendigits": [0.003, 0.01],
    }
    settings |= {"mfeat": [0.03]}
    models = {"plain": OnlineLVQ(1, "none", alpha=0), "regularised": OnlineLVQ(1, "none")}
    models |= {name: OnlineLVQ(1, modulation=name) for name in ("counts", "gradients", "adaptive")}
    models |= {"adaptive ng": OnlineLVQ(1, "ng")}
    show(with_gain(compare(data, settings, models), "adaptive", "regularised"), 1)


def river_accuracy(model: Any, rows: list[dict[int, float]], y: np.ndarray, truth: np.ndarray) -> float:
    right = 0
    for row, label, answer in zip(rows, y.tolist(), truth.tolist(), strict=True):
        right += model.predict_one(row) == answer
        if label >= 0:
            model.learn_one(row, label)
    return right / len(rows)


def drift(data: Path | None) -> None:
    """test-then-train accuracy on every row, in time order, mean of 5 draws of labels"""
    results = []
    for name in ("electricity", "weather", "gas_drift"):
        X, truth = load(data, name)
        rows = [dict(enumerate(row)) for row in X.tolist()]
        scaler, scaled = StandardScaler(), []
        for row in rows:  # river's scaler sees the unlabelled rows too
            scaler.learn_one(row)
            scaled.append(scaler.transform_one(row))
        for rate in (0.01, 0.05):
            for rng in map(np.random.default_rng, range(STREAMS)):
                y = np.where(rng.random(len(truth)) < rate, truth, -1)
                models = {
                    "LVQ": OnlineLVQ(),
                    "LVQ, forgetting": OnlineLVQ(half_life=HALF_LIFE),
                    "codebook, forgetting": OnlineCodebook(half_life=HALF_LIFE),
                }
                scores = {key: evaluate_stream(model, X, y, truth).accuracy for key, model in models.items()}
                scores["softmax"] = river_accuracy(SoftmaxRegression(), scaled, y, truth)
                scores["Hoeffding tree"] = river_accuracy(HoeffdingTreeClassifier(), rows, y, truth)
                scores["last label"] = np.mean(pd.Series(y).where(y >= 0).ffill().shift() == truth)
                results.append({"labels": f"{name}, {rate:.0%}", **scores})
    show(100 * pd.DataFrame(results).groupby("labels", sort=False).mean(), 1)


def graph(data: Path | None) -> None:
    """beside LLGC, on one thread: held-out accuracy and seconds, mean of 2 streams"""
    models = {
        "LVQ, 1 a class": OnlineLVQ(1, n_jobs=1),
        "LVQ": OnlineLVQ(n_jobs=1),
        "codebook": OnlineCodebook(n_jobs=1),
        "LLGC": LLGC(n_jobs=1),
    }
    rows = []
    for name in ("mnist", "20newsgroups"):
        X, truth, test, answers = split(data, name)
        for rate in (0.01, 0.1):
            for stream in streams(X, truth, rate, 2):
                for method, model in models.items():
                    training, _ = timed(model.fit, *stream)
                    prediction, predicted = timed(model.predict, test)
                    right = 100 * np.mean(predicted == answers)
                    rows.append((f"{name}, {rate:.0%}", method, right, training, prediction))
    table = pd.DataFrame(rows, columns=["labels", "method", "accuracy", "training", "prediction"])
    show(table.groupby(["labels", "method"], sort=False).mean(), 3)


if __name__ == "__main__":
    run_parts(__doc__, [defaults, scaling, unlabeled_gain, drift, graph], ["river"])
