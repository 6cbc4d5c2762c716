"""ParticleCompetition's accuracy under wrong labels, beside LLGC, LabelSpreading and cleanlab."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scipy.sparse as sp
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_score, recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize, scale
from sklearn.semi_supervised import LabelSpreading

from common import accuracy, calibration_error, draw_labels, load, open_set, run_parts, show
from fewlabel import LLGC
from fewlabel.datasets import add_label_noise, make_network
from fewlabel.particles import ParticleCompetition

PLOT = Path(__file__).parents[1] / "build" / "particles.png"
# LabelSpreading's defaults do badly, so each cell shows its best (n_neighbors, alpha) by test accuracy.
SPREADING = [(10, 0.9), (25, 0.5), (25, 0.9), (25, 0.99), (50, 0.99)]

Problem = Callable[[int], tuple[Any, np.ndarray]]  # from a seed to X, or a sparse graph, and the true classes


def iris(_: int) -> tuple[np.ndarray, np.ndarray]:
    return load_iris(return_X_y=True)


def wine(_: int) -> tuple[np.ndarray, np.ndarray]:
    X, truth = load_wine(return_X_y=True)
    return scale(X), truth


def digits(_: int) -> tuple[np.ndarray, np.ndarray]:
    return load_digits(return_X_y=True)


def network(nodes: int, degree: int) -> Problem:
    return lambda seed: make_network(nodes, degree=degree, random_state=seed)


def gaussians(rows: int, centres: Any) -> Problem:
    return lambda seed: make_blobs(rows, centers=centres, random_state=seed)


def noisy_labels(truth: np.ndarray, count: int, wrong: int, seed: int) -> np.ndarray:
    return add_label_noise(draw_labels(truth, count, seed), wrong / 100, random_state=seed)


def models(X: Any, peers: bool) -> dict[tuple[str, Any], Any]:
    graph = "precomputed" if sp.issparse(X) else "knn"
    found = {("ParticleCompetition", 0): ParticleCompetition(graph=graph)}
    if peers:
        found["LLGC", 0] = LLGC(graph=graph)
        for k, alpha in SPREADING:
            kernel = (lambda *_: X.copy()) if sp.issparse(X) else "knn"
            found["LabelSpreading", (k, alpha)] = LabelSpreading(
                kernel, n_neighbors=k, alpha=alpha, max_iter=5000
            )
    return found


def measure(
    problem: Problem, labels: int, noises: Iterable[int], draws: int, peers: bool = True
) -> pd.DataFrame:
    """The mean accuracy and its standard error, by method and percent of wrong labels."""
    rows = []
    for seed in range(draws):
        X, truth = problem(seed)
        for wrong in noises:
            y = noisy_labels(truth, labels, wrong, seed)
            for (method, setting), model in models(X, peers).items():
                rows.append((method, str(setting), wrong, accuracy(model.fit(X, y).transduction_, truth, y)))
    runs = pd.DataFrame(rows, columns=["method", "setting", "wrong", "accuracy"])
    cells = runs.groupby(["method", "wrong", "setting"])["accuracy"].agg(["mean", "sem"])
    return cells.loc[cells.groupby(["method", "wrong"])["mean"].idxmax()].droplevel("setting")


def networks(_: Path | None) -> None:
    """100 networks of 512 nodes and degree 128, 51 labels"""
    show(measure(network(512, 128), 51, (40, 50, 60), 100).unstack(), 1)


def size_and_degree(_: Path | None) -> None:
    """networks of degree n / 8 by size, and of 512 nodes by degree; 10% labelled, 5 graphs"""
    shapes = [(128, 16), (256, 32), (512, 64), (1024, 128), (512, 8), (512, 16), (512, 32)]
    results = {
        shape: measure(network(*shape), round(shape[0] / 10), (30, 50), 5, peers=False)["mean"]
        for shape in shapes
    }
    show(pd.DataFrame(results).T, 1)


def curves(data: Path | None) -> None:
    """accuracy against the share of wrong labels, as tables and as build/particles.png"""
    digit1 = load(data, "sslbook_digit1")
    panels = {
        "Iris, 40 labels": (iris, 40, range(0, 61, 10), 20),
        "Wine, 40 labels": (wine, 40, range(0, 61, 10), 20),
        "Digits, 180 labels": (digits, 180, range(0, 61, 15), 5),
        "Digit1, 150 labels": (lambda _: digit1, 150, range(0, 41, 10), 5),
        "Four Gaussians, 100 labels": (
            gaussians(1000, [[0, 0], [0, 4], [4, 0], [4, 4]]),
            100,
            range(0, 61, 15),
            10,
        ),
        "Network of degree 64, 51 labels": (network(512, 64), 51, range(0, 61, 15), 10),
    }
    figure, axes = plt.subplots(2, 3, figsize=(10, 5.6), sharey=True, layout="constrained")
    for axis, (title, arguments) in zip(axes.flat, panels.items(), strict=True):
        result = measure(*arguments)
        print(title)
        show(result["mean"].unstack(), 1)
        for method, marker in [("ParticleCompetition", "o"), ("LLGC", "s"), ("LabelSpreading", "^")]:
            line = result.loc[method]
            axis.errorbar(line.index, line["mean"], line["sem"], marker=marker, markersize=4, label=method)
        axis.set_title(title, fontsize=10)
        axis.grid(alpha=0.3)
    axes[0, 0].legend(loc="lower left")
    figure.supxlabel("wrong labels, %")
    figure.supylabel("accuracy on unlabelled rows, %")
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=80)


def many_draws(_: Path | None) -> None:
    """40 labels, 40% wrong, 200 draws"""
    show(pd.concat({one.__name__: measure(one, 40, [40], 200, peers=False) for one in (iris, wine)}), 1)


def sparse_labels(_: Path | None) -> None:
    """two Gaussians in the plane, 4 deviations apart, 20,000 rows, 200 labels, 20% wrong, 3 draws"""
    show(measure(gaussians(20_000, [[0, 0], [4, 0]]), 200, [20], 3), 1)


def flag_scores(wrong: np.ndarray, flagged: np.ndarray, suspicion: np.ndarray) -> dict[str, float]:
    return {
        "precision": precision_score(wrong, flagged, zero_division=0),
        "recall": recall_score(wrong, flagged),
        "average precision": average_precision_score(wrong, suspicion),
    }


def flags(_: Path | None) -> None:
    """label_noise_ > 0.5 at 30% wrong and on clean labels, pooled over the draws"""
    rows = []
    for problem, count, draws in [(iris, 40, 100), (iris, 40, 20), (wine, 40, 20), (digits, 180, 20)]:
        X, truth = problem(0)
        wrong, suspicion, clean, confidence, right = [], [], [], [], []
        for seed in range(draws):
            y = noisy_labels(truth, count, 30, seed)
            model = ParticleCompetition().fit(X, y)
            wrong.extend((y != truth)[y >= 0])
            suspicion.extend(model.label_noise_[y >= 0])
            confidence.extend(model.label_distributions_.max(axis=1)[y < 0])
            right.extend((model.transduction_ == truth)[y < 0])
            clean.extend(model.fit(X, draw_labels(truth, count, seed)).label_noise_[y >= 0] > 0.5)
        rows.append(
            {"set": problem.__name__, "draws": draws}
            | flag_scores(np.array(wrong), np.array(suspicion) > 0.5, np.array(suspicion))
            | {"clean flagged": np.mean(clean)}
            | {"calibration": calibration_error(np.array(confidence), np.array(right))}
        )
    show(rows, 3)


def crowds(data: Path | None) -> None:
    """real crowd labels, one answer a row; cleanlab gets 5-fold logistic regression on the same features"""
    rows = []
    for name, prepare in [("labelme_crowd", lambda X: normalize(np.sqrt(X))), ("music_crowd", scale)]:
        X, truth = load(data, name)
        X, y = prepare(X.astype(float)), open_set(data, name)["y_noisy"].astype(np.int64)
        known = y >= 0
        wrong = (y != truth)[known]
        model = ParticleCompetition().fit(X, y)
        suspicion = model.label_noise_[known]
        results = {"ParticleCompetition": (suspicion > 0.5, suspicion, model.transduction_)}

        regression = LogisticRegression(C=1 / X.var(axis=0).sum(), max_iter=2000)
        held_out = cross_val_predict(regression, X[known], y[known], method="predict_proba")
        issues = find_label_issues(y[known], held_out, n_jobs=1)
        predicted = regression.fit(X[known][~issues], y[known][~issues]).predict(X)
        results["cleanlab"] = (issues, 1 - get_label_quality_scores(y[known], held_out), predicted)
        rows += [
            {"set": name, "method": method, "wrong": wrong.mean()}
            | flag_scores(wrong, flagged, scores)
            | {"accuracy": accuracy(labels, truth, y)}
            for method, (flagged, scores, labels) in results.items()
        ]
    show(rows, 3)


if __name__ == "__main__":
    run_parts(
        __doc__, [networks, size_and_degree, curves, many_draws, sparse_labels, flags, crowds], ["cleanlab"]
    )
