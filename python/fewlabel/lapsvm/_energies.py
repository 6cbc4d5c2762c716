"""The energies of rows for the Markov chain, which avoids high ones."""

from typing import Any

import numpy as np

from fewlabel._utils import Array, Run, Seed, Table, check_choice, check_features, draw_seed, running
from fewlabel.graph import PointIndex, Points, Space
from fewlabel.lapsvm._solver import as_logits

# Density is read from the distance to the 11th nearest of 500 random rows.
_REFERENCE_ROWS, _REFERENCE_NEIGHBORS = 500, 10


def margin_energies(scores: Any, codes: Any = None, *, rule: str = "loss") -> Array:
    """Energies from a pilot model's scores. A row's margin is half its class's lead over the best other.

    Parameters
    ----------
    scores : array of shape (rows, classes), or (rows,) for the second of two classes
        As from `decision_function`. Score the pilot's own training rows without their labels.
    codes : integer array of shape (rows,) or None
        Each row's class, as a position in `classes_`. With -1 or None, its best-scoring class is imputed.
    rule : "loss" or "wrong_side"
        "loss" is the hinge loss, max(0, 1 - margin), for scores that aim at -1 and +1. "wrong_side" is
        2 max(0, -margin) / median abs(margin): it spares rows near the boundary, and suits any scale.
    """
    check_choice("rule", rule, ("loss", "wrong_side"))
    scores = np.array(scores, dtype=np.float64)
    if scores.ndim not in (1, 2) or scores.size == 0 or not np.isfinite(scores).all():
        raise ValueError("scores must be finite numbers: one for each row, or one for each row and class.")
    logits = as_logits(scores.reshape(len(scores), -1))
    codes = np.full(len(logits), -1) if codes is None else np.asarray(codes)
    valid = codes.shape == (len(logits),) and codes.dtype.kind in "iu"
    if not valid or codes.min() < -1 or codes.max() >= logits.shape[1]:
        raise ValueError(f"codes must be {len(logits)} integers from -1 to {logits.shape[1] - 1}.")
    own = np.arange(len(logits)), np.where(codes < 0, logits.argmax(axis=1), codes).astype(np.intp)
    own_scores = logits[own]
    logits[own] = -np.inf
    margins = (own_scores - logits.max(axis=1)) / 2
    if rule == "loss":
        return np.maximum(1 - margins, 0)
    return 2 * np.maximum(-margins, 0) / (np.median(np.abs(margins)) or np.abs(margins).max() or 1)


def density_energies(
    X: Table, *, metric: str = "auto", random_state: Seed = 0, n_jobs: int | None = None
) -> Array:
    """Energies that are high for scattered rows: 4 max(0, d / q - 1).

    d is the distance to the 11th nearest of 500 random distinct rows, and q the lower quartile of d.
    """
    features = check_features(X)
    with running(n_jobs) as run:
        points = Space.of(features, metric).points(features, run, training=True)
        return sparseness(points, np.random.default_rng(draw_seed(random_state)), run)[points.of_row]


def sparseness(points: Points, rng: np.random.Generator, run: Run) -> Array:
    reference = points.subset(np.sort(rng.choice(len(points), min(len(points), _REFERENCE_ROWS), False)))
    radii = PointIndex.build(reference, _REFERENCE_NEIGHBORS, 0, run, "exact").search(points, run)[1][:, -1]
    return 4 * np.maximum(radii / (np.quantile(radii, 0.25) or 1) - 1, 0)
