"""The data sets, label draws and peers on which `AutoClassifier` is judged."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graphlearning as gl
import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize, scale
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from common import LARGER_UNSEEN, SEEN_KEEL, UNSEEN, accuracy, calibration_error, draw_labels, load
from fewlabel import AutoClassifier
from folds import leave_out

DRAWS = range(3)
MOST_ROWS = 4000
# Labels a class, on average, and the share of them that is wrong.
SETTINGS = {"few": (5, 0.0), "some": (25, 0.0), "noisy": (25, 0.25)}

MIXED_UNITS = [
    "pendigits",
    "satimage",
    "segment",
    "spambase",
    "dry_bean",
    "gas_drift",
    "mammography",
    "mfeat",
]
ONE_UNIT = ["dna", "mnist", *(f"sslbook_{name}" for name in ("coil", "digit1", "g241c", "usps", "text"))]
COUNTS = ["cora", "labelme_crowd", "20newsgroups"]
SETS = MIXED_UNITS + ONE_UNIT + COUNTS
HARDER = [*SEEN_KEEL, "weather", "sslbook_bci"]  # mostly small tables whose classes overlap


def samples(data: Path | None, names: list[str] = LARGER_UNSEEN, rows: int = MOST_ROWS) -> Iterator[Any]:
    """Each set's name, raw features and classes, of some of its rows, for networks that have not seen it."""
    for name in names:
        leave_out(name)
        X, truth = load(data, name)
        kept = np.random.default_rng(0).permutation(len(truth))[:rows]
        yield name, X[kept], np.unique(truth[kept], return_inverse=True)[1]


def draw_setting(truth: np.ndarray, setting: str, seed: int) -> np.ndarray:
    per_class, noise = SETTINGS[setting]
    return with_wrong_labels(truth, min(per_class * (truth.max() + 1), len(truth) // 4), noise, seed)


def with_wrong_labels(truth: np.ndarray, count: int, noise: float, seed: int) -> np.ndarray:
    """Each class keeps one right label; a wrong one names any other class."""
    classes = truth.max() + 1
    y, rng = draw_labels(truth, count, seed), np.random.default_rng([seed, 1])
    others = np.flatnonzero((y >= 0) & (draw_labels(truth, classes, seed) < 0))
    wrong = rng.choice(others, round(noise * count), replace=False)
    y[wrong] = (y[wrong] + rng.integers(1, classes, len(wrong))) % classes
    return y


def scores(predicted: np.ndarray, truth: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Accuracy on the unlabelled rows, plain and with every class counting alike."""
    hidden = truth[y < 0]
    sizes = np.bincount(hidden)
    hits = np.bincount(hidden, predicted[y < 0] == hidden)
    return {
        "accuracy": accuracy(predicted, truth, y),
        "balanced": 100 * np.mean(hits[sizes > 0] / sizes[sizes > 0]),
    }


def honesty(model: AutoClassifier, truth: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """How well a fit knows its own accuracy, in points or percent."""
    right = (model.transduction_ == truth)[y < 0]
    low, high = model.accuracy_interval_
    return {
        "calibration": calibration_error(model.label_distributions_.max(axis=1)[y < 0], right),
        "estimate's error": 100 * abs(model.estimated_accuracy_ - right.mean()),
        "overestimate": 100 * (model.estimated_accuracy_ - right.mean()),
        "covered": 100.0 * (low <= right.mean() <= high),
        "width": 100 * (high - low),
    }


class Peers:
    """Other libraries' learners, given the preparation that a careful user would choose for the set."""

    def __init__(self, name: str, X: Any) -> None:
        if name in COUNTS:
            self.X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
        elif name in [*MIXED_UNITS, *HARDER, *UNSEEN, "music_crowd"]:
            self.X = scale(X.astype(float))
        else:
            self.X = normalize(X) if sp.issparse(X) else X / X.std()
        distances, ids = NearestNeighbors(n_neighbors=11, n_jobs=-1).fit(self.X).kneighbors(self.X)
        self.graph = gl.weightmatrix.knn(None, 10, knn_data=(ids, 1e-9 + distances.astype(float)))

    def regression(self) -> LogisticRegression:
        return LogisticRegression(C=100 if sp.issparse(self.X) else 1, max_iter=200)

    def supervised(self, y: np.ndarray) -> dict[str, np.ndarray]:
        models = {
            "logistic regression": self.regression(),
            "random forest": RandomForestClassifier(random_state=0),
        }
        with warnings.catch_warnings(action="ignore"):
            return {
                name: model.fit(self.X[y >= 0], y[y >= 0]).predict(self.X) for name, model in models.items()
            }

    def semi_supervised(self, y: np.ndarray) -> dict[str, np.ndarray]:
        rows = np.flatnonzero(y >= 0)
        shares = np.bincount(y[rows]) / len(rows)
        spreading = LabelSpreading(kernel=lambda *_: self.graph.copy(), alpha=0.9, max_iter=100)
        with warnings.catch_warnings(action="ignore"):
            results = {
                "self-training": SelfTrainingClassifier(self.regression(), max_iter=5)
                .fit(self.X, y)
                .predict(self.X),
                "LabelSpreading": spreading.fit(self.X, y).transduction_,
            }
            for name, learner in [("Laplace", self.laplace(shares)), ("Poisson", self.poisson(shares))]:
                results[f"{name}, with shares"] = learner.fit_predict(rows, y[rows])
                results[name] = learner.predict(ignore_class_priors=True)
        return results

    # With these options the two converge on graphs of several components.
    def laplace(self, shares: np.ndarray | None = None) -> Any:
        return gl.ssl.laplace(self.graph, class_priors=shares, tau=1e-4)

    def poisson(self, shares: np.ndarray | None = None) -> Any:
        return gl.ssl.poisson(self.graph, class_priors=shares, solver="gradient_descent", max_iter=300)
