"""Ways in which people choose the rows to label. Each takes a table in random order and about how many labels
to give, and returns the table, perhaps changed, and which of its rows are labelled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import scale

Generator = np.random.Generator


class Table(NamedTuple):
    name: str  # of the data set that it was made from
    X: Any
    truth: np.ndarray  # from 0, without gaps

    def take(self, rows: np.ndarray) -> "Table":
        X = self.X.iloc[rows].reset_index(drop=True) if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return Table(self.name, X, np.unique(self.truth[rows], return_inverse=True)[1])


Labelled = tuple[Table, np.ndarray]


def at_random(table: Table, count: int, rng: Generator) -> Labelled:
    """With one label of each class for certain."""
    keys = rng.random(len(table.truth))
    keys[pd.Series(keys).groupby(table.truth).idxmin()] = -1
    return table, _lowest(keys, count)


def by_quota(table: Table, count: int, rng: Generator) -> Labelled:
    """Equally many of each class."""
    places = pd.Series(rng.random(len(table.truth))).groupby(table.truth).rank().to_numpy()
    sizes = np.bincount(table.truth)
    return table, places <= np.clip(count // len(sizes), 1, np.maximum(0.8 * sizes, 1))[table.truth]


def known_cases(table: Table, count: int, rng: Generator) -> Labelled:
    """One class, mostly a small one, has a third to nearly all of the labels."""
    sizes = np.bincount(table.truth)
    cases = table.truth == rng.choice(len(sizes), p=sizes**-1.0 / np.sum(sizes**-1.0))
    wanted, keys = min(int(count * rng.uniform(0.35, 0.9)), int(0.8 * cases.sum())), rng.random(len(cases))
    return table, _lowest(keys + ~cases, wanted) | _lowest(keys + cases, max(min(count - wanted, wanted), 3))


def sorted_by_class(table: Table, count: int, rng: Generator) -> Labelled:
    """The rows that are left are all of one class, or of a few."""
    classes, known = table.truth.max() + 1, at_random(table, min(3 * count, len(table.truth) // 2), rng)[1]
    left = np.isin(
        table.truth, rng.permutation(classes)[: 1 if rng.random() < 0.7 else rng.integers(1, classes)]
    )
    kept = np.flatnonzero(known | (left & (rng.random(len(left)) < rng.choice([0.15, 1, 1]))))
    return table.take(kept), known[kept]


def last_blanks(table: Table, count: int, rng: Generator) -> Labelled:
    rows = min(4 * count, len(table.truth))
    return table.take(np.arange(rows)), np.arange(rows) >= np.exp(rng.uniform(0, np.log(rows / 3)))


def one_region(table: Table, count: int, rng: Generator) -> Labelled:
    """The top of a file that is sorted by something else."""
    points = _coordinates(table)
    along = points[:, min(rng.geometric(0.6), points.shape[1]) - 1] * rng.choice([-1, 1])
    return table, _lowest(
        rng.random(len(along)) + (along > np.quantile(along, rng.uniform(0.25, 0.7))), count
    )


def overlooked_class(table: Table, count: int, rng: Generator) -> Labelled:
    sizes = np.bincount(table.truth)
    missing = table.truth == rng.choice(len(sizes), p=np.sqrt(sizes) / np.sqrt(sizes).sum())
    return table, _lowest(rng.random(len(missing)) + missing, count) & ~missing


def easy_rows(table: Table, count: int, rng: Generator) -> Labelled:
    """The doubtful rows of each class were skipped."""
    clarity = pd.Series(_margins(table, rng)).groupby(table.truth).rank(pct=True).to_numpy()
    return table, _lowest(rng.random(len(clarity)) + (clarity < rng.uniform(0.3, 0.65)), count)


def doubtful_rows(table: Table, count: int, rng: Generator) -> Labelled:
    """After a random start, rows near the boundaries, as active learning picks them."""
    doubt = pd.Series(-np.abs(_margins(table, rng))).rank(pct=True).to_numpy()
    keys = rng.exponential(size=len(doubt)) / doubt**3
    return table, at_random(table, int(count * rng.uniform(0.2, 0.6)), rng)[1] | _lowest(keys, count // 2)


def accepted_in_bulk(table: Table, count: int, rng: Generator) -> Labelled:
    """After a usual start, the surest rows of one class, or of several, are accepted all at once."""
    sizes, start = np.bincount(table.truth), doubtful_rows if rng.random() < 0.6 else at_random
    known = start(table, max(int(count * rng.uniform(0.3, 0.8)), 2 * len(sizes)), rng)[1]
    chosen = rng.permutation(len(sizes))[: rng.choice([1, len(sizes), rng.integers(1, len(sizes) + 1)])]
    places = pd.Series(-_margins(table, rng)).groupby(table.truth).rank().to_numpy()
    most = np.minimum(count * rng.uniform(0.3, 1.2) / np.sqrt(len(chosen)), 0.6 * sizes)
    return table, known | (np.isin(table.truth, chosen) & (places <= most[table.truth]))


def whole_customers(table: Table, count: int, rng: Generator) -> Labelled:
    """Each customer has several like rows, and is labelled wholly or not at all."""
    size = rng.integers(3, 16)
    customers = np.repeat(np.arange(min(len(table.truth), max(len(table.truth) // size, 150))), size)
    copies, blur = table.take(customers), rng.uniform(0.02, 0.2)
    X = copies.X.copy()
    if isinstance(X, pd.DataFrame):
        for name, column in X.select_dtypes("number").items():
            X[name] = column + blur * column.std() * rng.normal(size=len(X)) * (column.nunique() > 12)
    elif sp.issparse(X):
        X.data *= rng.random(X.nnz) > blur
    else:
        X = X + blur * X.std(axis=0) * rng.standard_normal(X.shape, np.float32)
    return copies._replace(X=X), customers < np.clip(count // 3, 8, customers[-1] // 3)


HABITS: list[Callable[[Table, int, Generator], Labelled]] = [
    at_random, by_quota, known_cases, sorted_by_class, last_blanks, one_region, overlooked_class, easy_rows,
    doubtful_rows, accepted_in_bulk, whole_customers,
]  # fmt: skip


def _lowest(keys: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(np.argsort(keys)) < count


def _coordinates(table: Table) -> np.ndarray:
    """Up to 30 principal components."""
    X = table.X
    if isinstance(X, pd.DataFrame):
        X = (
            pd.get_dummies(X.loc[:, (X.nunique() < 30) | X.columns.isin(X.select_dtypes("number"))])
            .rank()
            .fillna(0)
        )
    X = X.sign() if sp.issparse(X) else scale(np.asarray(X, float))
    return (
        X
        if X.shape[1] < 3
        else TruncatedSVD(min(30, X.shape[1] - 1), n_iter=2, random_state=0).fit_transform(X)
    )


def _margins(table: Table, rng: Generator) -> np.ndarray:
    """By how much each row's class leads under a linear model of all the true classes."""
    points, own = _coordinates(table), np.eye(table.truth.max() + 1, dtype=bool)[table.truth]
    scores = RidgeClassifier().fit(points, table.truth).decision_function(points)
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1) + 1e-6 * rng.random(len(own))
