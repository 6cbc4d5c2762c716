"""`AutoClassifier` on labels that are no random sample, beside two supervised peers."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from common import accuracy, load, load_fashion, load_ordinary, run_parts, show
from fewlabel import AutoClassifier
from folds import leave_out
from habits import HABITS, Table
from tables import standard_encoding

ROWS, LABELS, DRAWS = 2000, 100, 3
SETS = ["pendigits", "satimage", "segment", "dry_bean", "spambase", "dna", "gas_drift", "weather"]


def measure(table: Table, known: np.ndarray) -> dict[str, float]:
    leave_out(table.name)
    X, truth, y = table.X, table.truth, np.where(known, table.truth, -1)
    model, missing = AutoClassifier().fit(X, y), ~np.isin(truth, truth[known])
    right, (low, high) = accuracy(model.transduction_, truth, y), model.accuracy_interval_
    encoded = standard_encoding(X).fit_transform(X) if isinstance(X, pd.DataFrame) else scale(X.astype(float))
    peers = {"logistic": LogisticRegression(max_iter=300), "forest": RandomForestClassifier(random_state=0)}
    with warnings.catch_warnings(action="ignore"):
        predicted = {
            name: peer.fit(encoded[known], y[known]).predict(encoded) for name, peer in peers.items()
        }
    marked = pd.Series(100.0 * model.unreached_)[~known]
    return {
        "fewlabel": right,
        **{name: accuracy(labels, truth, y) for name, labels in predicted.items()},
        "estimate": 100 * model.estimated_accuracy_,
        "below interval": 100.0 * (right < 100 * low),
        "width": 100 * (high - low),
        "cautioned": 100.0 * bool(model.cautions_),
        "marked": marked[~missing[~known]].mean(),
        "marked, class missing": marked[missing[~known]].mean(),
    }


def compare(tables: list[Table], draws: int = DRAWS) -> None:
    runs, rng = [], np.random.default_rng(0)
    for habit in HABITS:
        for table in tables * draws:
            own, known = habit(table.take(rng.permutation(len(table.truth))[:ROWS]), LABELS, rng)
            if len(np.unique(own.truth[known])) > 1:
                runs.append({"habit": habit.__name__} | measure(own, known))
    show(pd.DataFrame(runs).groupby("habit", sort=False).mean(), 1)


def arrays(data: Path | None) -> None:
    """eight array sets, each with networks that have not seen it; 100 labels of 2,000 rows"""
    compare([Table(name, *load(data, name)) for name in SETS])


def unseen(data: Path | None) -> None:
    """Fashion-MNIST and the ordinary tables, on none of which the networks were trained"""
    compare(
        [Table(*each) for each in [("fashion", *load_fashion())] * 4 + list(load_ordinary(data))], draws=1
    )


if __name__ == "__main__":
    run_parts(__doc__, [arrays, unseen])
