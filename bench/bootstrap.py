"""EM, self-training, co-training and co-EM, beside scikit-learn and sslearn."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler, normalize, scale
from sklearn.semi_supervised import SelfTrainingClassifier
from sslearn.wrapper import CoTraining as PeerCoTraining

from common import THREADS, accuracy, draw_by_class, draw_labels, load, open_set, run_parts, show, timed
from fewlabel import CoEM, CoTraining, GaussianEM, NaiveBayesEM, SelfTraining
from fewlabel._utils._runtime import Run
from fewlabel.mixtures._em import Supervision, run_em
from fewlabel.mixtures._multinomial import Corpus, MultinomialSteps, as_documents

SUITE = {
    "standardised": "pendigits satimage segment spambase dry_bean gas_drift mammography mfeat",
    "one scale": "dna mnist sslbook_coil sslbook_digit1 sslbook_g241c sslbook_usps sslbook_text",
    "tf-idf": "cora labelme_crowd 20newsgroups",
}
SETTINGS = {"5 a class": (5, 0.0), "25 a class": (25, 0.0), "25, a quarter wrong": (25, 0.25)}


class Task(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    split: int = 0  # the first column of the second view

    @property
    def views(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.split), np.arange(self.split, self.X.shape[1])


def text_tasks(data: Path | None) -> Iterator[tuple[str, list[Task]]]:
    X, group = load(data, "20newsgroups")
    file = open_set(data, "20newsgroups")
    test, names = file["test"].astype(bool), file["classes"]

    def among(prefix: str) -> np.ndarray:
        chosen = np.char.startswith(names, prefix)
        return np.where(chosen, np.cumsum(chosen) - 1, -1)[group]

    for name, truth, counts, draws in [
        ("20 groups", group, 1, 3),
        ("20 groups", group, 15, 3),
        ("20 groups", group, 275, 1),
        ("five comp groups", among("comp"), 10, 5),
        ("four sci groups", among("sci"), 5, 5),
        ("PC v Mac hardware", among("comp.sys"), 10, 5),
        ("odd v even groups", group % 2, 20, 3),
        ("odd v even groups", group % 2, 500, 2),
        ("electronics v the rest", among("sci.electronics") + 1, (190, 10), 3),
    ]:
        train, held = (truth >= 0) & ~test, (truth >= 0) & test
        labels = [draw_by_class(truth[train], counts, seed) for seed in range(draws)]
        yield f"{name}, {counts}", [Task(X[train], y, X[held], truth[held]) for y in labels]


def held_out(model: Any, task: Task) -> float:
    return 100 * model.fit(task.X, task.y).score(task.X_test, task.y_test)


def text(data: Path | None) -> None:
    """test accuracy on 20 Newsgroups, by task and labels a class"""
    models = {
        "naive Bayes": NaiveBayesEM(unlabeled_weight=0),
        "weight 1": NaiveBayesEM(unlabeled_weight=1),
        "default": NaiveBayesEM(),
    }
    rows = []
    for name, tasks in text_tasks(data):
        scores = pd.DataFrame(
            [{key: held_out(model, task) for key, model in models.items()} for task in tasks]
        )
        row = {
            "task": name,
            **scores.mean(),
            "worst draw's gain": min(scores["default"] - scores["naive Bayes"]),
        }
        rows.append(row)
    show(rows, 1)


def components(data: Path | None) -> None:
    """test accuracy on the mixed-topic tasks, with components chosen by cross-validation"""
    rows = [
        {"task": name, "accuracy": np.mean([held_out(NaiveBayesEM("auto"), task) for task in tasks])}
        for name, tasks in text_tasks(data)
        if name.startswith(("odd", "electronics"))
    ]
    show(rows, 1)


def iteration(data: Path | None) -> None:
    """milliseconds for one EM iteration on the 11,314 training posts, in 20 classes"""
    X, truth = load(data, "20newsgroups")
    train = ~open_set(data, "20newsgroups")["test"].astype(bool)
    corpus, y = Corpus.of(as_documents(X[train], 30)), draw_by_class(truth[train], 15, 0)
    documents, known, classes = corpus.documents, y >= 0, np.arange(20)
    start = (y[:, None] == classes).astype(np.float64)
    alpha = 0.3 * corpus.frequencies
    peer = MultinomialNB(alpha=alpha).fit(documents[known], y[known])

    def beliefs() -> np.ndarray:
        return np.where(known[:, None], start, peer.predict_proba(documents))

    def by_copies() -> None:  # the only way to give soft labels to `fit`
        MultinomialNB(alpha=alpha).fit(copies, np.repeat(classes, len(y)), beliefs().T.ravel())

    def by_hand() -> np.ndarray:  # the arithmetic inside `fit`, without copies or checks
        counts = beliefs().T @ documents + alpha
        return np.log(counts) - np.log(counts.sum(axis=1, keepdims=True))

    seconds = {"predict_proba, then a refit in SciPy": timed(by_hand, repeats=20)[0]}
    copies = sp.vstack([documents] * len(classes))
    seconds["predict_proba, then fit on weighted copies"] = timed(by_copies, repeats=2)[0]
    supervision = Supervision(y.astype(np.int32), classes.astype(np.int32), 1.0)
    for threads in sorted({1, THREADS}):
        steps = MultinomialSteps(corpus, (alpha, np.ones(len(classes))), Run(threads))
        total, mixture = timed(run_em, steps, supervision, start, 0, 20, Run(threads), repeats=5)
        seconds[f"fewlabel, {threads} threads"] = total / len(mixture.objectives)
    table = 1000 * pd.Series(seconds).to_frame("ms")
    show(table.assign(speedup=table["ms"].iloc[0] / table["ms"]), 1)
    print(f"A whole default fit: {timed(NaiveBayesEM().fit, X[train], y, repeats=3)[0]:.2f} s")


def gaussian(data: Path | None) -> None:
    """error on the unlabelled rows, 12 draws, at unlabelled weights 0 and 1"""
    sets = {}
    for loader, count in [(load_iris, 3), (load_wine, 3), (load_breast_cancer, 5), (load_digits, 5)]:
        X, truth = loader(return_X_y=True)
        X = scale(X) if loader in (load_wine, load_breast_cancer) else X
        sets[loader.__name__.removeprefix("load_")] = X, truth, count
    if data:
        sets["g241c"] = *load(data, "sslbook_g241c"), 50
    runs = [
        {"set": f"{name}, {count}", "covariance": kind, "weight": weight}
        | {
            "error": 100
            - accuracy(
                GaussianEM(covariance_type=kind, unlabeled_weight=weight).fit(X, y).transduction_, truth, y
            )
        }
        for name, (X, truth, count) in sets.items()
        for y in (draw_by_class(truth, count, seed) for seed in range(12))
        for kind in ("tied", "spherical", "full")
        for weight in (0, 1)
    ]
    show(pd.DataFrame(runs).pivot_table("error", "set", ["covariance", "weight"], sort=False), 1)


def split_off(X: Any, truth: np.ndarray, tested: int, counts: Any, split: int, seed: int) -> Task:
    test, train = np.split(np.random.default_rng(seed).permutation(len(truth)), [tested])
    return Task(X[train], draw_by_class(truth[train], counts, seed), X[test], truth[test], split)


def paired_tasks(data: Path | None) -> Iterator[Task]:
    """Each row joins two unrelated posts, so the views are independent given the class."""
    X, group = load(data, "20newsgroups")
    names = open_set(data, "20newsgroups")["classes"][group]
    topics = [
        ("comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware"),
        ("talk.politics.misc", "talk.politics.guns"),
    ]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        views = [
            X[np.concatenate([rng.permutation(np.flatnonzero(names == name))[:750] for name in pair])]
            for pair in topics
        ]
        yield split_off(sp.hstack(views, format="csr"), np.repeat([0, 1], 750), 500, 3, X.shape[1], seed)


def webkb_tasks(data: Path | None) -> Iterator[Task]:
    X, truth = load(data, "webkb_course")
    counts = np.where(np.bincount(truth) < len(truth) / 2, 3, 9)
    return (split_off(X, truth, 263, counts, 3000, seed) for seed in range(20))


def mfeat_tasks(data: Path | None) -> Iterator[Task]:
    """The first two views: Fourier coefficients and profile correlations."""
    X, truth = load(data, "mfeat")
    return (split_off(scale(X[:, :292].astype(np.float64)), truth, 500, 3, 76, seed) for seed in range(10))


def compare(tasks: Iterator[Task], methods: dict[str, Callable[[Task], Any]]) -> None:
    """Each method returns a fitted model."""
    runs = []
    for task in tasks:
        for name, method in methods.items():
            seconds, model = timed(method, task)
            runs.append((name, 100 * np.mean(model.predict(task.X_test) != task.y_test), 1000 * seconds))
    show(pd.DataFrame(runs, columns=["method", "test error", "ms"]).groupby("method", sort=False).mean(), 1)


def ours(make: Any, inner: Any = None, **options: Any) -> Callable[[Task], Any]:
    return lambda task: make(inner, task.views, **options).fit(task.X, task.y)


def independent_views(data: Path | None) -> None:
    """pairs of unrelated posts, 3 + 3 labels, 8 draws"""
    methods = {
        "naive Bayes": lambda task: NaiveBayesEM(unlabeled_weight=0).fit(task.X, task.y),
        "EM": lambda task: NaiveBayesEM(unlabeled_weight=1).fit(task.X, task.y),
        "SelfTraining": lambda task: SelfTraining().fit(task.X, task.y),
        "CoTraining": ours(CoTraining),
        "CoTraining, both": ours(CoTraining, selection="both"),
        "CoTraining, pool of 75": ours(CoTraining, growth=8, max_iter=30, pool_size=75),
        "CoEM": ours(CoEM),
    }
    compare(paired_tasks(data), methods)


def beside_sslearn(tasks: Iterator[Task], inner: Any) -> None:
    def peer(task: Task) -> Any:
        dense = task.X.toarray() if sp.issparse(task.X) else task.X  # it takes no sparse matrix
        return PeerCoTraining(inner, random_state=0).fit(dense, task.y, features=task.views)

    methods = {
        "labelled rows only": lambda task: clone(inner).fit(task.X[task.y >= 0], task.y[task.y >= 0]),
        "sslearn CoTraining": peer,
        "CoTraining": ours(CoTraining, inner),
        "CoTraining, both": ours(CoTraining, inner, selection="both"),
        "CoEM": ours(CoEM, inner),
        "CoTraining, default model": ours(CoTraining),
        "CoEM, default model": ours(CoEM),
    }
    compare(tasks, methods)


def webkb(data: Path | None) -> None:
    """course pages and the links to them, 3 + 9 labels, 20 draws, around MultinomialNB(alpha=0.1)"""
    beside_sslearn(webkb_tasks(data), MultinomialNB(alpha=0.1))


def mfeat(data: Path | None) -> None:
    """two views of handwritten digits, 3 labels a class, 10 draws, around logistic regression"""
    beside_sslearn(mfeat_tasks(data), LogisticRegression(max_iter=200))


def suite_tasks(data: Path | None, name: str, kind: str) -> Iterator[tuple[str, Any, np.ndarray, np.ndarray]]:
    """At most 4,000 rows; 3 draws in each setting. Wrong labels spare one row of each class."""
    X, truth = load(data, name)
    rows = np.random.default_rng(0).permutation(len(truth))[:4000]
    X, truth, classes = X[rows], truth[rows], truth.max() + 1
    if kind == "one scale":
        X = normalize(X) if sp.issparse(X) else X / X.std()
    else:
        X = (TfidfTransformer(sublinear_tf=True) if kind == "tf-idf" else StandardScaler()).fit_transform(X)
    for number, (setting, (each, wrong)) in enumerate(SETTINGS.items()):
        count = min(each * classes, len(truth) // 4)
        for seed in range(3 * number, 3 * number + 3):
            y, rng = draw_labels(truth, count, seed), np.random.default_rng([seed, 1])
            spare = np.flatnonzero((y >= 0) & (draw_labels(truth, classes, seed) < 0))
            spoiled = rng.choice(spare, round(wrong * count), replace=False)
            y[spoiled] = (y[spoiled] + rng.integers(1, classes, len(spoiled))) % classes
            yield setting, X, y, truth


def self_training(data: Path | None) -> None:
    """accuracy on the unlabelled rows of 18 sets, around the same logistic regression"""
    runs = []
    for kind, names in SUITE.items():
        for name in names.split():
            for setting, X, y, truth in suite_tasks(data, name, kind):
                inner = LogisticRegression(C=100 if sp.issparse(X) else 1, max_iter=200)
                fits = {
                    "labelled rows only": clone(inner).fit(X[y >= 0], y[y >= 0]),
                    "scikit-learn": SelfTrainingClassifier(inner, max_iter=5).fit(X, y),
                    "SelfTraining": SelfTraining(inner).fit(X, y),
                }
                scores = {method: accuracy(model.predict(X), truth, y) for method, model in fits.items()}
                runs.append({"set": name, "labels": setting, **scores})
    table = pd.DataFrame(runs)
    for key in ("set", "labels"):
        show(table.groupby(key, sort=False).mean(numeric_only=True), 1)
    show(table.mean(numeric_only=True).rename("mean"))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "lbfgs failed to converge")
    parts = [text, components, iteration, gaussian, independent_views, webkb, mfeat, self_training]
    run_parts(__doc__, parts, ["sslearn"])
