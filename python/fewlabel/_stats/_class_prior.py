"""The `class_prior` parameter, and the per-class offsets that enforce it."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from fewlabel._stats._calibration import typical_lead
from fewlabel._utils import Array, check_choice, spread_positions
from fewlabel.labels import Labels

_MAX_ROWS = 20_000  # enough to fix each share to a third of a point
_SHARPNESS = 10  # per typical lead: near enough to counting rows, yet smooth


def resolve_prior(class_prior: Any, labels: Labels) -> Array | None:
    """Shares in the order of the classes, summing to 1."""
    classes = labels.classes.tolist()
    if class_prior is None:
        return None
    if isinstance(class_prior, str):
        check_choice("class_prior, as text,", class_prior, ("estimate", "uniform"))
        counts = labels.counts if class_prior == "estimate" else 0
        class_prior = np.ones(len(classes)) + counts  # Laplace's rule of succession
    elif hasattr(class_prior, "keys"):
        if set(class_prior.keys()) != set(classes):
            raise ValueError(f"class_prior names {list(class_prior.keys())}, but the classes are {classes}.")
        class_prior = [class_prior[name] for name in classes]
    shares = np.asarray(class_prior, dtype=np.float64)
    if shares.shape != (len(classes),) or not (np.isfinite(shares).all() and (shares > 0).all()):
        raise ValueError(f"class_prior must give a positive share to each of the classes {classes}.")
    return shares / shares.sum()


def match_shares(logits: Array, counts: Array, shares: Array) -> Array:
    """Offsets b such that argmax(logits + b) gives each class about its share; row i stands for counts[i].

    They minimise the convex mean(logsumexp(logits + b)) - shares . b, whose gradient is the predicted shares
    less the wanted ones.
    """
    if len(logits) > _MAX_ROWS:
        rows = spread_positions(len(logits), _MAX_ROWS)
        logits, counts = logits[rows], counts[rows]
    weights = counts / counts.sum()
    centre = np.median(logits - logits.mean(axis=1, keepdims=True), axis=0)
    scale = _SHARPNESS / typical_lead(logits - centre)
    columns = np.ascontiguousarray(scale * (logits - centre).T)

    def objective(offsets: Array) -> tuple[float, Array]:
        shifted = columns + offsets[:, None]
        peaks = shifted.max(axis=0)
        masses = np.exp(shifted - peaks)
        totals = masses.sum(axis=0)
        value = np.sum(weights * (peaks + np.log(totals))) - shares @ offsets
        return value, (masses * (weights / totals)).sum(axis=1) - shares

    options = {"gtol": 1e-4, "ftol": 0, "maxiter": 200}
    return (
        minimize(objective, np.zeros(len(shares)), jac=True, method="L-BFGS-B", options=options).x / scale
        - centre
    )
