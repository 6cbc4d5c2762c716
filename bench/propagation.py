"""The graph learners at their defaults, beside scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

from common import (
    THREADS,
    accuracy,
    calibration_error,
    draw_labels,
    load,
    load_fashion,
    run_parts,
    show,
    timed,
)
from fewlabel import LLGC, LaplaceLearning, PoissonLearning
from fewlabel.graph import knn_graph

DRAWS = range(3)
SMALL_SETS = {
    StandardScaler: ["satimage", "segment", "spambase", "dry_bean", "gas_drift", "mammography", "mfeat"],
    TfidfTransformer: ["cora", "20newsgroups"],
    None: [
        "pendigits",
        "dna",
        "sslbook_coil",
        "sslbook_digit1",
        "sslbook_g241c",
        "sslbook_usps",
        "sslbook_text",
    ],
}


def label_spreading(_: Path | None) -> None:
    """scikit-learn on 70,000 raw Fashion-MNIST images with 100 labels; 10 neighbours and alpha 0.95"""
    X, truth = load_fashion()
    y = draw_labels(truth, 100, 0)
    peer = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.95, max_iter=1000, n_jobs=THREADS)
    fits = {type(model).__name__: timed(model.fit, X, y) for model in (LLGC(), peer)}
    show(
        [
            {"method": name, "seconds": seconds, "accuracy": accuracy(model.transduction_, truth, y)}
            for name, (seconds, model) in fits.items()
        ]
    )


def scores(X: np.ndarray, truth: np.ndarray, counts: dict[str, int]) -> list[dict[str, object]]:
    graph = knn_graph(X)
    learners = {
        "LLGC": LLGC(graph="precomputed"),
        "Laplace": LaplaceLearning(graph="precomputed"),
        "Laplace, estimated prior": LaplaceLearning(graph="precomputed", class_prior="estimate"),
        "Poisson": PoissonLearning(graph="precomputed"),
    }
    X = (
        X / np.sqrt(np.mean(X**2)) if isinstance(X, np.ndarray) else 10 * X
    )  # to suit logistic regression's penalty
    rows = []
    for setting, count in counts.items():
        for y in (draw_labels(truth, count, seed) for seed in DRAWS):
            results = {name: learner.fit(graph, y).label_distributions_ for name, learner in learners.items()}
            results["labelled rows only"] = (
                LogisticRegression(max_iter=1000).fit(X[y >= 0], y[y >= 0]).predict_proba(X)
            )
            for name, probabilities in results.items():
                right = (probabilities.argmax(axis=1) == truth)[y < 0]
                error = calibration_error(probabilities.max(axis=1)[y < 0], right)
                rows.append(
                    {"labels": setting, "method": name, "accuracy": 100 * right.mean(), "calibration": error}
                )
    return rows


def images(data: Path | None) -> None:
    """accuracy and calibration error on all 70,000 rows, by the number of labels"""
    for name in ("fashion", "mnist"):
        runs = pd.DataFrame(
            scores(*load(data, name), {f"{name} {count}": count for count in (10, 100, 1000)})
        )
        show(runs.pivot_table(index="method", columns="labels", sort=False), 1)


def small_sets(data: Path | None) -> None:
    """16 sets of at most 4,000 rows, by labels a class"""
    rows = []
    for prepare, names in SMALL_SETS.items():
        for name in names:
            X, truth = load(data, name)
            chosen = np.random.default_rng(0).permutation(len(truth))[:4000]
            X, truth = prepare().fit_transform(X[chosen]) if prepare else X[chosen], truth[chosen]
            counts = {str(each): each * (truth.max() + 1) for each in (1, 5, 25)}
            rows += [row | {"set": name} for row in scores(X, truth, counts)]
    runs = pd.DataFrame(rows)
    show(runs.pivot_table(["accuracy", "calibration"], "method", "labels", sort=False), 1)
    show(runs[runs["labels"] == "5"].pivot_table("accuracy", "set", "method", sort=False), 1)


if __name__ == "__main__":
    run_parts(__doc__, [label_spreading, images, small_sets])
