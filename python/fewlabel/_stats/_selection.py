"""The rows to label next: those that best stand in for the rows still in doubt."""

from collections.abc import Iterable

import numpy as np

from fewlabel._operators import squared_distances
from fewlabel._utils import Array

_CANDIDATES = 2000
_NEIGHBORHOOD = 15  # a near-copy is within 0.4 of the usual radius of so many rows
_MOST_LABELS = 5000  # whose cover is counted


def margin_doubt(probabilities: Array) -> Array:
    """1 less the gap between each row's two likeliest classes."""
    top = np.partition(probabilities, -2, axis=1)
    return 1 - (top[:, -1] - top[:, -2])


def choose_rows(
    embedding: Array,
    doubt: Array,
    known: Array,
    allowed: Array,
    urgent: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Greedy cover, after Bae et al. (2025): each choice most raises sum_i doubt_i max_j k(i, j), with j
    running over the labelled and the chosen rows. A row's copies add nothing, so a batch is diverse.

    The first choice is one of the `urgent` rows, if there are enough of them to be more than outliers. Only
    `allowed` rows are chosen.
    """
    free = np.flatnonzero(allowed)
    chosen: list[Array] = []
    covering = rng.permutation(np.flatnonzero(known))[:_MOST_LABELS]
    while (wanted := min(count - sum(map(len, chosen)), len(free), _CANDIDATES // 4)) > 0:
        # Candidates are drawn in proportion to doubt, so each then stands for the same amount, or for itself.
        keys = (doubt[free] + 1e-9) / rng.exponential(size=len(free))
        order = np.argsort(-keys, kind="stable")
        cut = keys[order[_CANDIDATES]] if len(free) > _CANDIDATES else 1e-30
        rows = free[order[:_CANDIDATES]]
        weights = (doubt[rows] + 1e-9) / -np.expm1(-(doubt[rows] + 1e-9) / cut)
        first = urgent[rows] if not chosen and np.count_nonzero(urgent) >= 5 else np.zeros(len(rows), bool)
        chosen.append(rows[_cover(embedding[rows], weights, embedding[covering], first, wanted)])
        covering = np.r_[chosen[-1], covering][:_MOST_LABELS]
        free = free[~np.isin(free, chosen[-1])]
    return np.concatenate(chosen) if chosen else np.empty(0, np.intp)


def find_rows(
    embedding: Array, chances: Array, allowed: Array, count: int, rng: np.random.Generator
) -> Array:
    """The `allowed` rows with the highest chances. A near-copy of an earlier one comes only after all the
    others."""
    ranked = np.flatnonzero(allowed)[np.argsort(-chances[allowed], kind="stable")]
    sample = np.unique(embedding[rng.permutation(len(embedding))[:_CANDIDATES]], axis=0)
    centre, neighbor = (
        sample.mean(axis=0),
        min(_NEIGHBORHOOD * len(sample) // len(embedding) + 1, len(sample) - 1),
    )
    squares = squared_distances(rng.permutation(sample)[:200] - centre, sample - centre)
    least = np.median(np.partition(squares, neighbor, axis=1)[:, neighbor]) / 6
    chosen, points = [], np.empty((min(count, len(ranked)), embedding.shape[1]))
    for row in ranked[: _CANDIDATES + 20 * count]:
        if len(chosen) == len(points):
            break
        if np.sum((points[: len(chosen)] - embedding[row]) ** 2, axis=1).min(initial=np.inf) > least:
            points[len(chosen)] = embedding[row]
            chosen.append(row)
    return np.r_[np.array(chosen, np.intp), ranked[~np.isin(ranked, chosen)]][:count]


def nearest_rows(embedding: Array, rows: Iterable[int], among: Array, count: int) -> list[list[int]]:
    """For each of a few `rows`, the nearest others."""
    points, found = embedding[among], []
    for row in rows:
        nearest = among[
            np.argsort(np.sum((points - embedding[row]) ** 2, axis=1), kind="stable")[: count + 1]
        ]
        found.append(nearest[nearest != row][:count].tolist())
    return found


def _cover(points: Array, weights: Array, covering: Array, first: Array, count: int) -> Array:
    centre = np.median(points, axis=0)
    points, covering = points - centre, covering - centre
    squares = squared_distances(points, points)
    gaps = squared_distances(points, covering).min(axis=1, initial=np.inf)
    # The kernel is as wide as the share of the candidates that each label, old or new, has to stand for.
    share = min(len(points) // (len(covering) + count) + 1, len(points) - 1)
    width = np.mean(np.partition(squares[:200], share, axis=1)[:, share]) + 1e-4 * squares[0].mean()
    similar = np.exp(np.maximum(-squares / (width + 1e-30), -30))
    covered = np.exp(-gaps / (width + 1e-30))
    weights = weights.astype(np.float32)
    gains = np.maximum(similar - covered, 0) @ weights
    chosen = [int(np.argmax(np.where(first, gains, -1) if first.any() else gains))]
    while len(chosen) < count:
        covered = np.maximum(covered, similar[chosen[-1]])
        gains[chosen[-1]] = -1
        # Gains only fall, so a row that is still the best once its own is updated is the best of all.
        while True:
            best = int(np.argmax(gains))
            gains[best] = min(gains[best], np.maximum(similar[best] - covered, 0) @ weights)
            if np.argmax(gains) == best:
                break
        chosen.append(best)
    return np.array(chosen)
