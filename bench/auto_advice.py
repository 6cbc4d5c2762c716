"""`AutoClassifier`'s advice: the rows to label next, the wrong labels, and its own accuracy.

All parts but `crowds` are on 8 sets that shaped no default.
"""

import warnings
from pathlib import Path

import graphlearning as gl
import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from auto_sets import DRAWS, SETTINGS, Peers, draw_setting, honesty, samples
from common import accuracy, draw_by_class, draw_labels, load, open_set, run_parts, show
from fewlabel import AutoClassifier
from folds import leave_out

ROUNDS = 5


def margin_sampling(peers: Peers, truth: np.ndarray, y: np.ndarray, batch: int) -> dict[str, np.ndarray]:
    """graphlearning's loop, around each of its two learners. Gives the labels that each ends with."""
    results = {}
    for name, learner in [("Laplace", peers.laplace()), ("Poisson", peers.poisson())]:
        rows = np.flatnonzero(y >= 0)
        loop = gl.active_learning.active_learner(
            learner, gl.active_learning.unc_sampling, rows, y[rows], unc_method="smallest_margin"
        )
        for _ in range(ROUNDS):
            chosen = loop.select_queries(batch_size=batch)
            loop.update(chosen, truth[chosen])
        results[name] = (learner.predict(), reveal(y, truth, loop.labeled_ind))
    return results


def reveal(y: np.ndarray, truth: np.ndarray, rows: np.ndarray) -> np.ndarray:
    y = y.copy()
    y[rows] = truth[rows]
    return y


def next_rows(data: Path | None) -> None:
    """from 2 labels a class, five rounds of 2 more a class; 3 draws"""
    runs, knowledge = [], []
    for name, X, truth in samples(data):
        peers, batch = Peers(name, X), 2 * (truth.max() + 1)
        for seed in DRAWS:
            start = y = draw_by_class(truth, 2, seed)
            model = AutoClassifier().fit(X, y)
            for _ in range(ROUNDS):
                y = reveal(y, truth, model.suggest(batch))
                model.fit(X, y)
            knowledge.append({"set": name} | honesty(model, truth, y))
            drawn = np.random.default_rng(seed).choice(
                np.flatnonzero(start < 0), ROUNDS * batch, replace=False
            )
            random = reveal(start, truth, drawn)
            results = {
                "suggest": (model.transduction_, y),
                "random": (AutoClassifier().fit(X, random).transduction_, random),
            }
            with warnings.catch_warnings(action="ignore"):
                results |= margin_sampling(peers, truth, start, batch)
            runs.append({"set": name} | {key: accuracy(p, truth, y) for key, (p, y) in results.items()})
    show_means(runs)
    show_means(knowledge)


def first_rows(data: Path | None) -> None:
    """with no labels yet, 3 rows a class from `suggest(n, X)` or at random; 3 draws"""
    runs = []
    for name, X, truth in samples(data):
        count, nothing = 3 * (truth.max() + 1), np.full(len(truth), -1)
        for seed in DRAWS:
            choices = {
                "suggest": AutoClassifier(random_state=seed).suggest(count, X),
                "random": np.random.default_rng(seed).choice(len(truth), count, replace=False),
            }
            row = {"set": name}
            for key, rows in choices.items():
                y, found = reveal(nothing, truth, rows), np.unique(truth[rows])
                predicted = AutoClassifier().fit(X, y).transduction_ if len(found) > 1 else found
                row |= {key: accuracy(predicted, truth, y), f"{key}: classes": 300 * len(found) / count}
            runs.append(row)
    show_means(runs)


def find(data: Path | None) -> None:
    """50 rows from `suggest(find=)`, for a class of 2% of the rows; 2 labels of it and 60 others"""
    runs = []
    for name, X, truth in samples(data):
        for seed in DRAWS:
            rare = truth == np.argsort(-np.bincount(truth))[min(seed + 1, truth.max())]
            kept = ~rare | (np.cumsum(rare) <= np.sum(~rare) / 49)
            own, rng = 1 * rare[kept], np.random.default_rng(seed)
            rows = [rng.choice(np.flatnonzero(own == code), n, False) for code, n in enumerate((60, 2))]
            y = reveal(np.full(len(own), -1), own, np.concatenate(rows))
            found, left = own[AutoClassifier().fit(X[kept], y).suggest(50, find=1)].sum(), own[y < 0]
            runs.append({"set": name, "found": found, "by chance": 50 * left.mean(), "left": left.sum()})
    show_means(runs)


def suspicions(
    name: str, X: np.ndarray, truth: np.ndarray, draws: list[np.ndarray]
) -> list[dict[str, object]]:
    """cleanlab gets the 5-fold probabilities of logistic regression on the labelled rows. Those need two
    labels of each class, so a draw with fewer is left out for both methods."""
    peers, runs = Peers(name, X), []
    for y in draws:
        rows = np.flatnonzero(y >= 0)
        if np.bincount(y[rows]).min() < 2:
            continue
        model, wrong = AutoClassifier().fit(X, y), y[rows] != truth[rows]
        with warnings.catch_warnings(action="ignore"):
            folds = min(5, np.bincount(y[rows]).max())
            held_out = cross_val_predict(
                peers.regression(), peers.X[rows], y[rows], cv=folds, method="predict_proba"
            )
            results = {
                "fewlabel": (np.isin(rows, model.label_issues()["row"]), model.label_noise_[rows]),
                "cleanlab": (
                    find_label_issues(y[rows], held_out, n_jobs=1),
                    -get_label_quality_scores(y[rows], held_out),
                ),
            }
        for method, (listed, suspicion) in results.items():
            run = {"method": method, "right ones listed": 100 * listed[~wrong].mean()}
            if wrong.any():
                run["wrong ones listed"] = 100 * listed[wrong].mean()
                run["average precision"] = 100 * average_precision_score(wrong, suspicion)
            runs.append(run)
    return runs


def draw_paired(truth: np.ndarray, seed: int) -> np.ndarray:
    """50 labels a class on average, a sixth of which name the next class."""
    classes = truth.max() + 1
    y = draw_labels(truth, min(50 * classes, len(truth) // 2), seed)
    rows = np.flatnonzero(y >= 0)
    wrong = np.random.default_rng([seed, 1]).choice(rows, len(rows) // 6, replace=False)
    y[wrong] = (y[wrong] + 1) % classes
    return y


def wrong_labels(data: Path | None) -> None:
    """labels made wrong at random, or all towards the next class"""
    runs = []
    for name, X, truth in samples(data):
        for setting in SETTINGS:
            draws = [draw_setting(truth, setting, seed) for seed in DRAWS]
            runs += [{"labels": setting} | run for run in suspicions(name, X, truth, draws)]
        if truth.max() > 1:
            draws = [draw_paired(truth, seed) for seed in DRAWS]
            runs += [{"labels": "paired"} | run for run in suspicions(name, X, truth, draws)]
    show(pd.DataFrame(runs).groupby(["labels", "method"], sort=False).mean(), 1)


def crowds(data: Path | None) -> None:
    """two sets with one crowd worker's answer a row"""
    runs = []
    for name in ("labelme_crowd", "music_crowd"):
        leave_out(name)
        answers = open_set(data, name)["y_noisy"].astype(np.int64)
        runs += [{"labels": name} | run for run in suspicions(name, *load(data, name), [answers])]
    show(pd.DataFrame(runs).groupby(["labels", "method"], sort=False).mean(), 1)


def show_means(runs: list[dict[str, object]]) -> None:
    table = pd.DataFrame(runs).groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    show(table, 1)


if __name__ == "__main__":
    run_parts(__doc__, [next_rows, first_rows, find, wrong_labels, crowds], ["graphlearning", "cleanlab"])
