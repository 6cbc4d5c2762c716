"""The stream learners' speed and memory, on one thread, beside scikit-learn and river."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from river.linear_model import SoftmaxRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import SGDClassifier

from common import load_fashion, run_parts, show, timed
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ

TRAINING = 60_000
CLASSES = np.arange(10)


def fashion() -> tuple[list[np.ndarray], np.ndarray]:
    """50 principal components, and the pixels; centred and scaled to suit the linear peers."""
    X, truth = load_fashion()
    X = (X - X.mean(axis=0)) / 255
    return [np.ascontiguousarray(PCA(50, svd_solver="covariance_eigh").fit_transform(X)), X], truth


def in_batches(make: Any, X: np.ndarray, y: np.ndarray, size: int) -> Any:
    model = make()
    for start in range(0, TRAINING, size):
        model.partial_fit(X[start : start + size], y[start : start + size], None if start else CLASSES)
    return model


def batches(_: Path | None) -> None:
    """partial_fit on 60,000 Fashion-MNIST rows, all labelled: 1,000 rows a second, and test accuracy"""
    makers = {
        "SGD": partial(SGDClassifier, loss="log_loss", random_state=0),
        "LVQ": OnlineLVQ,
        "codebook": OnlineCodebook,
    }
    tables, truth = fashion()
    rows = []
    for X in tables:
        for size in (1000, TRAINING):
            row = {"columns": X.shape[1], "batch": size}
            for name, make in makers.items():
                seconds, model = timed(in_batches, make, X, truth, size, repeats=3)
                row |= {
                    name: TRAINING / seconds / 1000,
                    f"{name} %": 100 * model.score(X[TRAINING:], truth[TRAINING:]),
                }
            rows.append(row | {"LVQ / SGD": row["LVQ"] / row["SGD"]})
    show(rows, 1)


def one_by_one(model: Any, rows: list[Any], y: list[int]) -> None:
    for row, label in zip(rows, y, strict=True):
        model.learn_one(row, label)


def single_rows(_: Path | None) -> None:
    """learn_one on 1,000 labelled dicts: microseconds a row"""
    tables, truth = fashion()
    results = []
    for X in tables:
        rows, y = [dict(enumerate(row)) for row in X[:1000].tolist()], truth[:1000].tolist()
        models = {"river softmax": SoftmaxRegression(), "LVQ": OnlineLVQ(), "codebook": OnlineCodebook()}
        times = {
            name: 1000 * timed(one_by_one, model, rows, y, repeats=3)[0] for name, model in models.items()
        }
        ratios = {f"river / {name}": times["river softmax"] / times[name] for name in ("LVQ", "codebook")}
        results.append({"columns": X.shape[1], **times, **ratios})
    show(results, 1)


def memory(_: Path | None) -> None:
    """resident MB along ten million fresh rows of 50 columns, 1% of them labelled"""
    rng, process, size = np.random.default_rng(0), psutil.Process(), 10_000
    centres = rng.random((10, 50), np.float32)
    results = []
    for model in (OnlineLVQ(), OnlineCodebook()):
        readings = {"method": type(model).__name__}
        for done in range(size, 10_000_001, size):
            truth = rng.integers(10, size=size)
            X = centres[truth] + 2 * rng.random((size, 50), np.float32)
            model.partial_fit(X, np.where(rng.random(size) < 0.01, truth, -1))
            if done in (100_000, 1_000_000, 10_000_000):
                readings[f"{done:,}"] = process.memory_info().rss / 1e6
        results.append(readings)
    show(results, 1)


if __name__ == "__main__":
    run_parts(__doc__, [batches, single_rows, memory], ["river"])
