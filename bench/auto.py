"""`AutoClassifier`'s accuracy and speed, beside scikit-learn and graphlearning."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_classification

from auto_sets import (
    DRAWS,
    HARDER,
    MOST_ROWS,
    SETS,
    SETTINGS,
    Peers,
    draw_setting,
    honesty,
    samples,
    scores,
)
from common import UNSEEN, accuracy, draw_labels, load, load_fashion, open_set, run_parts, show, timed
from fewlabel import LLGC, AutoClassifier
from folds import leave_out, use_fold

OURS = "AutoClassifier"
BASELINES = ["logistic regression", "random forest"]


def compare(data: Path | None, names: list[str]) -> None:
    runs, ours = [], []
    for name, X, truth in samples(data, names):
        peers = Peers(name, X)
        for setting in SETTINGS:
            for y in (draw_setting(truth, setting, seed) for seed in DRAWS):
                model, cell = AutoClassifier().fit(X, y), {"set": name, "setting": setting}
                results = {OURS: model.transduction_} | peers.supervised(y) | peers.semi_supervised(y)
                runs += [cell | {"method": key} | scores(labels, truth, y) for key, labels in results.items()]
                ours.append(cell | honesty(model, truth, y) | {"estimated gain": 100 * model.gain_})
    for measure in ("accuracy", "balanced"):
        cells = pd.DataFrame(runs).pivot_table(measure, ["set", "setting"], "method", sort=False)
        cells = cells.assign(
            **{
                "better baseline": cells[BASELINES].max(axis=1),
                "best peer": cells.drop(columns=OURS).max(axis=1),
            }
        )
        print(f"\n{measure}:")
        show(cells.groupby("setting").mean().T.assign(all=cells.mean()), 1)
        losses = cells["better baseline"] - cells[OURS]
        print(f"Cells over 2 points below the better baseline: {(losses > 2).sum()} of {len(losses)}")
        show(cells.loc[losses.nlargest(5).index, [OURS, "better baseline", "best peer"]], 1)
    knowledge = pd.DataFrame(ours).drop(columns="set").groupby("setting").mean().T
    show(knowledge.assign(all=knowledge.mean(axis=1)), 1)


def small_sets(data: Path | None) -> None:
    """18 sets of at most 4,000 rows, with few, some and partly wrong labels; 3 draws"""
    compare(data, SETS)


def harder_sets(data: Path | None) -> None:
    """the same on 15 sets, most of them small tables"""
    compare(data, HARDER)


def unseen_sets(data: Path | None) -> None:
    """the same on 22 tables that had no part in choosing the defaults"""
    compare(data, UNSEEN)


def new_rows(data: Path | None) -> None:
    """three quarters of each of 8 unseen sets are fitted on, and the rest predicted"""
    runs = []
    for name, X, truth in samples(data, rows=MOST_ROWS * 4 // 3):
        split = len(truth) * 3 // 4
        for setting in SETTINGS:
            for y in (draw_setting(truth[:split], setting, seed) for seed in DRAWS):
                model = AutoClassifier().fit(X[:split], y)
                old, new = (
                    accuracy(model.transduction_, truth[:split], y),
                    model.score(X[split:], truth[split:]),
                )
                runs.append({"set": name, "training rows": old, "new rows": 100 * new})
    table = pd.DataFrame(runs).groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    show(table.assign(difference=table["new rows"] - table["training rows"]), 1)


def citations(data: Path | None) -> None:
    """words alone, links alone, and both"""
    runs = []
    for name in ("cora", "citeseer"):
        leave_out(name)
        X, truth = load(data, name)
        edges = open_set(data, name)["edges"].astype(np.intp)
        links = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(truth),) * 2)
        for setting in SETTINGS:
            for y in (draw_setting(truth, setting, seed) for seed in DRAWS):
                models = {
                    "words": AutoClassifier().fit(X, y),
                    "links (LLGC)": LLGC(graph="precomputed").fit(links + links.T, y),
                    "both": AutoClassifier().fit(X, y, adjacency=links),
                }
                right = {key: accuracy(model.transduction_, truth, y) for key, model in models.items()}
                runs.append({"set": name, "setting": setting} | right | honesty(models["both"], truth, y))
    show(pd.DataFrame(runs).groupby(["set", "setting"], sort=False).mean(), 1)


def images(data: Path | None) -> None:
    """all 70,000 rows as raw pixels, by the number of labels; 3 draws"""
    for name in ("fashion", "mnist"):
        leave_out(name)
        X, truth = load(data, name)
        peers, runs = Peers(name, X), []
        for count in (10, 100, 1000):
            for y in (draw_labels(truth, count, seed) for seed in DRAWS):
                results = {OURS: AutoClassifier().fit(X, y).transduction_}
                results |= peers.supervised(y) | peers.semi_supervised(y)
                runs += [(key, count, accuracy(labels, truth, y)) for key, labels in results.items()]
        show(pd.DataFrame(runs, columns=["method", name, "right"]).pivot_table("right", "method", name), 1)


def times(_: Path | None) -> None:
    """seconds for a fit, and for `update` with a fifth more labels"""

    def generated(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
        options = {"n_informative": 32, "n_clusters_per_class": 1, "class_sep": 2, "random_state": 0}
        X, truth = make_classification(rows, columns, n_classes=classes, **options)
        return X.astype(np.float32), truth

    use_fold(None)
    fashion, runs = load_fashion(), []
    jobs = [("Fashion-MNIST", fashion, count) for count in (100, 1000, 10_000)]
    shapes = [
        (4000, 64, 10, 100),
        (20_000, 64, 10, 1000),
        (20_000, 2000, 100, 5000),
        (40_000, 2000, 100, 5000),
    ]
    jobs += [("generated", generated(*shape), count) for *shape, count in shapes]
    for name, (X, truth), count in jobs:
        fit, model = timed(AutoClassifier().fit, X, y := draw_labels(truth, count, 0))
        run = {"data": name, "shape": X.shape, "classes": truth.max() + 1, "labels": count, "fit": fit}
        run |= {
            "accuracy": accuracy(model.transduction_, truth, y),
            "estimate": 100 * model.estimated_accuracy_,
        }
        runs.append(run | {"update": timed(model.update, draw_labels(truth, count * 6 // 5, 0))[0]})
    show(runs)


if __name__ == "__main__":
    parts = [small_sets, harder_sets, unseen_sets, new_rows, citations, images, times]
    run_parts(__doc__, parts, ["graphlearning"])
