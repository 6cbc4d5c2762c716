"""The bag learners at their defaults, beside the same model fully supervised. Accuracy is on test rows."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from common import calibration_error, extra_memory, run_parts, show, timed
from fewlabel.columns import ColumnEncoder
from fewlabel.proportions import InverseCalibration, MeanMap, ProportionClassifier, SparseSimplexALM
from proportions_data import draw_bags, split

CELLS = ["U16", "U64", "U256", "D16", "D64", "D256"]
LABELS = "labels"  # the cell in which every training row has its label
METHODS = {
    "default": ProportionClassifier(),
    "ALM": SparseSimplexALM(),
    "MeanMap": MeanMap(),
    "InvCal": InverseCalibration(),
}
LINEAR = {f"{name}, linear": clone(model).set_params(kernel="linear") for name, model in METHODS.items()}


def compare(data: Path | None, name: str, methods: dict[str, Any], cells: Iterable[str], splits: int) -> None:
    rows = []
    for seed in range(splits):
        X, truth, test_X, test_truth = split(data, name, seed)
        for cell in cells:
            given = {"y": truth} if cell == LABELS else draw_bags(truth, cell, seed)
            for method, model in methods.items():
                probabilities = model.fit(X, **given).predict_proba(test_X)
                right = model.classes_[probabilities.argmax(axis=1)] == test_truth
                results = {method: 100 * right.mean()}
                if method == "default":
                    results["  its transduction"] = 100 * np.mean(model.transduction_ == truth)
                    results["  its calibration error"] = calibration_error(probabilities.max(axis=1), right)
                rows += [{name: row, "bags": cell, "value": value} for row, value in results.items()]
    show(pd.DataFrame(rows).pivot_table("value", name, "bags", sort=False), 1)


def digits(data: Path | None) -> None:
    """1,280 digits, 5 splits"""
    compare(data, "digits", METHODS | LINEAR, [*CELLS, LABELS], 5)


def fashion(data: Path | None) -> None:
    """10,240 Fashion-MNIST images as 50 principal components, 3 splits"""
    compare(data, "fashion", METHODS | LINEAR, [*CELLS, LABELS], 3)


def tables(data: Path | None) -> None:
    """tables in their own units, 3 splits"""
    for name in ("satimage", "spambase", "dry_bean"):
        compare(data, name, METHODS, [*CELLS, LABELS], 3)


def census(data: Path | None) -> None:
    """the adult table in random bags and in bags by education: rows at a confidence of 0.95 or more"""
    if data is None:
        raise FileNotFoundError("This part needs --data.")
    frame = pd.read_csv(data / "tables" / "adult.csv.gz").drop(columns="split")
    truth = frame.pop("income").to_numpy()
    X, order = ColumnEncoder().fit_transform(frame), np.random.default_rng(0).permutation(len(frame))
    rows = {}
    for name, bags in {"U100": order // 100, "U500": order // 500, "education": frame["education"]}.items():
        for alpha in (None, 0.01):
            model = ProportionClassifier(alpha=alpha).fit(X, bags=bags, proportions=pd.crosstab(bags, truth))
            confidence, right = model.label_distributions_.max(axis=1), model.transduction_ == truth
            sure = confidence >= 0.95
            found = {
                "accuracy": right,
                "sure": sure,
                "their confidence": confidence[sure],
                "right": right[sure],
            }
            rows[name, alpha or "default"] = {key: 100 * values.mean() for key, values in found.items()}
    show(pd.DataFrame(rows).T, 1)


def text(data: Path | None) -> None:
    """10,240 newsgroup posts as sparse tf-idf, 1 split"""
    compare(data, "20newsgroups", {"default": METHODS["default"]}, ["U16", "U64", "D64", LABELS], 1)


def caltech(data: Path | None) -> None:
    """5,888 Caltech-101 images as gradient and colour histograms, 101 classes, 1 split"""
    compare(data, "caltech101_hog", METHODS, [*CELLS, LABELS], 1)


def many_classes(data: Path | None) -> None:
    """what ALM needs with 100 classes: 3,072 pairs of digits, 1 split"""
    methods = {
        "ALM, linear, gain 1": SparseSimplexALM(kernel="linear", gain=1),
        "ALM, linear, gain 1, tightening 40": SparseSimplexALM(kernel="linear", gain=1, tightening=40),
        **{name: (LINEAR | METHODS)[name] for name in ("ALM, linear", "MeanMap, linear", "ALM", "MeanMap")},
    }
    compare(data, "digit pairs", methods, ["U16", "U64", LABELS], 1)


def outside(data: Path | None) -> None:
    """three rows outside any bag for each row inside, in random bags of 16, 3 splits"""
    rows = []
    for name, count in {"digits": 320, "fashion": 1024, "satimage": 512}.items():
        for seed in range(3):
            X, truth, *test = split(data, name, seed)
            given = draw_bags(truth[:count], "U16", seed)
            padded = given | {"bags": np.append(given["bags"], np.full(3 * count, -1))}
            fits = {
                "default, without them": ProportionClassifier().fit(X[:count], **given),
                "default": ProportionClassifier().fit(X[: 4 * count], **padded),
                "ALM, without them": SparseSimplexALM().fit(X[:count], **given),
            }
            for weight in (0, 0.02, 0.1):
                fits[f"ALM, weight {weight}"] = SparseSimplexALM(unlabeled_weight=weight).fit(
                    X[: 4 * count], **padded
                )
            rows += [
                {"set": name, "method": key, "value": 100 * fit.score(*test)} for key, fit in fits.items()
            ]
    show(pd.DataFrame(rows).pivot_table("value", "method", "set", sort=False), 1)


def speed(data: Path | None) -> None:
    """10,240 x 50, best of 3, beside scikit-learn with every label: Nystroem(300) and 100 iterations"""
    X, truth, test_X, test_truth = split(data, "fashion", 0)
    # The kernel's width suits the data, and tol=0 makes the solver run its 100 iterations.
    kernel = Nystroem(n_components=300, gamma=0.5 / X.var(axis=0).sum(), random_state=0)
    peer = make_pipeline(kernel, LogisticRegression(C=100, max_iter=100, tol=0))
    runs = {"scikit-learn, labels": (peer, {"y": truth})}
    runs |= {f"default, {cell}": (METHODS["default"], draw_bags(truth, cell, 0)) for cell in CELLS}
    runs |= {f"{name}, U16": (model, draw_bags(truth, "U16", 0)) for name, model in METHODS.items()}
    rows = []
    for name, (model, given) in runs.items():
        seconds, fitted = timed(model.fit, X, repeats=3, **given)
        rows.append({"fit": name, "seconds": seconds, "accuracy": 100 * fitted.score(test_X, test_truth)})
    show([row | {"ratio": row["seconds"] / rows[0]["seconds"]} for row in rows])


def growth(data: Path | None) -> None:
    """the default on noisy copies of the 10,240 x 50 rows, in random bags of 64"""
    X, truth, *test = split(data, "fashion", 0)
    rng, rows = np.random.default_rng(0), []
    for count in (10_000, 100_000, 1_000_000):
        chosen = rng.integers(len(X), size=count)
        many = X[chosen] + 0.1 * X.std() * rng.standard_normal((count, X.shape[1]), dtype=np.float32)
        rows.append(measure(many, draw_bags(truth[chosen], "U64", 0), test))
    show(rows)


def measure(X: np.ndarray, given: dict[str, np.ndarray], test: list[np.ndarray]) -> dict[str, float]:
    model = ProportionClassifier()
    seconds, megabytes = timed(extra_memory, lambda: model.fit(X, **given))
    costs = {"seconds": seconds, "microseconds a row": 1e6 * seconds / len(X), "extra MB": megabytes}
    return {"rows": len(X), **costs, "accuracy": 100 * model.score(*test)}


if __name__ == "__main__":
    run_parts(__doc__, [digits, fashion, tables, census, text, caltech, many_classes, outside, speed, growth])
