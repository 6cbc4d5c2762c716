"""`AutoClassifier` on ordinary tables, none of which its networks were trained on, beside peers."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from auto_sets import honesty, scores, with_wrong_labels
from common import load_ordinary, run_parts, show
from fewlabel import AutoClassifier
from tables import standard_encoding

SETTINGS = {"20": (20, 0.0), "100": (100, 0.0), "100, noisy": (100, 0.2), "400": (400, 0.0)}
DRAWS = range(2)


def peers(X: Any, y: np.ndarray) -> dict[str, np.ndarray]:
    """Each one's probabilities. The regression's penalty is chosen by the log loss on three folds."""

    def held_out(model: LogisticRegression, rows: Any, codes: np.ndarray) -> float:
        return np.log((model.predict_proba(rows) * (model.classes_ == codes[:, None])).sum(1) + 1e-3).mean()

    folds = KFold(3, shuffle=True, random_state=0)
    tuned = GridSearchCV(LogisticRegression(), {"C": [0.03, 0.3, 3]}, scoring=held_out, cv=folds)
    with warnings.catch_warnings(action="ignore"):
        models = {"logistic": tuned, "forest": RandomForestClassifier(random_state=0)}
        found = {name: one.fit(X[y >= 0], y[y >= 0]).predict_proba(X) for name, one in models.items()}
    return found | {"their mean": (found["logistic"] + found["forest"]) / 2}


def compare(tables: Iterable[tuple[str, pd.DataFrame, np.ndarray]]) -> None:
    runs, ours = [], []
    for _, frame, truth in tables:
        X = standard_encoding(frame).fit_transform(frame)
        for setting, (labels, noise) in SETTINGS.items():
            count = min(max(labels, 3 * (truth.max() + 1)), len(truth) // 2)
            for y in (with_wrong_labels(truth, count, noise, seed) for seed in DRAWS):
                model = AutoClassifier().fit(frame, y)
                for method, shares in ({"fewlabel": model.label_distributions_} | peers(X, y)).items():
                    loss = -np.log(shares[y < 0, truth[y < 0]].clip(1e-3)).mean()
                    figures = scores(shares.argmax(axis=1), truth, y) | {"log loss x 100": 100 * loss}
                    runs.append({"labels": setting, "method": method} | figures)
                rare = model.label_noise_[(y == truth) & (y == np.bincount(truth).argmin())]
                listed = {"rare listed": np.nan if noise else 100 * np.mean(rare > 0.5)}
                ours.append({"labels": setting} | honesty(model, truth, y) | listed)
    table = pd.DataFrame(runs)
    show(table.pivot_table("accuracy", "method", "labels", sort=False), 1)
    show(table.drop(columns="labels").groupby("method", sort=False).mean(), 1)
    knowledge = pd.DataFrame(ours).groupby("labels", sort=False).mean().T
    show(knowledge.assign(all=knowledge.mean(axis=1)), 1)


def ordinary(data: Path | None) -> None:
    """26 churn, credit, survey and health tables; 20 to 400 labels, or 100 with a fifth wrong; 2 draws"""
    compare(load_ordinary(data))


if __name__ == "__main__":
    run_parts(__doc__, [ordinary])
