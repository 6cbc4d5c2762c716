"""Training and test rows for the bag learners' benchmarks, and bags drawn from them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer

from common import load

TRAINING_ROWS = {"digits": 1280, "fashion": 10_240, "digit pairs": 3072}
MOST_ROWS = 10_240


class Split(NamedTuple):
    X: np.ndarray
    truth: np.ndarray
    test_X: np.ndarray
    test_truth: np.ndarray


@cache
def prepared(data: Path | None, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Tables stay in their own units. Fashion-MNIST is reduced to 50 principal components."""
    if name.startswith("digit"):
        return load_digits(return_X_y=True)
    X, truth = load(data, name)
    if name == "fashion":
        X = PCA(50, svd_solver="covariance_eigh").fit(X[:60_000:3]).transform(X)
    return TfidfTransformer().fit_transform(X) if name == "20newsgroups" else X, truth


def split(data: Path | None, name: str, seed: int) -> Split:
    """Seven tenths of the rows train, in whole bags of 256, unless the set has its own number."""
    X, truth = prepared(data, name)
    rng = np.random.default_rng(seed)
    order = rng.permutation(60_000 if name == "fashion" else len(truth))
    count = TRAINING_ROWS.get(name, min(len(truth) * 7 // 10 // 256 * 256, MOST_ROWS))
    if name == "digit pairs":  # two images side by side, for 100 classes
        halves = [rng.choice(rows, (2, count)) for rows in (order[:1280], order[1280:])]
        return Split(
            *(part for a, b in halves for part in (np.hstack([X[a], X[b]]), 10 * truth[a] + truth[b]))
        )
    train, test = order[:count], np.arange(60_000, 70_000) if name == "fashion" else order[count:]
    return Split(X[train], truth[train], X[test], truth[test])


def draw_bags(truth: np.ndarray, cell: str, seed: int) -> dict[str, np.ndarray]:
    """The arguments `bags` and `proportions`, for a cell such as "U16" or "D64".

    The number is the bag size. U bags are uniformly random. Each D bag draws its shares from Dirichlet(1),
    and is filled from the rows that are left, so every row is used once.
    """
    rng = np.random.default_rng([seed, 1])
    size, classes = int(cell[1:]), truth.max() + 1
    bags = rng.permutation(len(truth)) // size
    if cell[0] == "D":
        left, wanted = np.bincount(truth), np.zeros((bags.max() + 1, classes), dtype=int)
        for counts, rows in zip(wanted, np.bincount(bags), strict=True):
            shares = rng.dirichlet(np.ones(classes))
            while missing := rows - counts.sum():
                open_shares = shares * (left > counts)
                counts += np.minimum(rng.multinomial(missing, open_shares / open_shares.sum()), left - counts)
            left -= counts
        for label in range(classes):
            bags[truth == label] = rng.permutation(np.repeat(np.arange(len(wanted)), wanted[:, label]))
    counts = np.zeros((bags.max() + 1, classes))
    np.add.at(counts, (bags, truth), 1)
    return {"bags": bags, "proportions": counts / counts.sum(axis=1, keepdims=True)}
