"""The member that finds a cluster for each class: Gaussians with one covariance, fitted by EM."""

from dataclasses import dataclass

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto._members import soft_log
from fewlabel.auto._views import Rows

_FOLDS, _STEPS, _SAMPLE = 8, 12, 2000
_SHRINKAGE = 0.3  # of the covariance towards a sphere
_TEMPERATURE = 2  # real classes are not Gaussian, so the model's own odds are too sure
_SHARE_POWER = 0.5


@dataclass(frozen=True)
class Clusters:
    view: str  # a field of `Rows`
    weights: Array  # classes by columns
    offsets: Array

    @classmethod
    def fit(
        cls, view: str, labeled: Array, onehot: Array, sample: Array, label_weight: float
    ) -> tuple["Clusters", Array]:
        """The labels together weigh `label_weight` times as much as the sample.

        One model is fitted on all labels, and beside it one without each fold of them.
        """
        count = len(onehot)
        folds = np.empty(count, np.intp)
        folds[np.argsort(onehot.argmax(axis=1), kind="stable")] = np.arange(count) % _FOLDS
        seen = (folds != np.arange(-1, folds.max() + 1)[:, None])[:, None, :] * onehot.T.astype(np.float32)
        weights, offsets = _expect_and_maximize(
            seen.sum(axis=2), seen @ labeled, sample[:_SAMPLE], label_weight
        )
        held_out = np.empty_like(onehot)
        for fold in range(folds.max() + 1):
            held_out[folds == fold] = cls(view, weights[fold + 1], offsets[fold + 1]).of(
                labeled[folds == fold]
            )
        return cls(view, weights[0].copy(), offsets[0].copy()), held_out

    def scores(self, rows: Rows) -> Array:
        return self.of(getattr(rows, self.view))

    def of(self, points: Array) -> Array:
        logits = (self.weights @ points.T + self.offsets[:, None]) / _TEMPERATURE
        return soft_log(normalize_exp(logits).T)


def normalize_exp(logits: Array) -> Array:
    """The softmax, in place, over the last axis but one: few classes on the last would be slow."""
    logits -= logits.max(axis=-2, keepdims=True)
    np.exp(np.maximum(logits, -30, out=logits), out=logits)
    logits /= logits.sum(axis=-2, keepdims=True)
    return logits


def _expect_and_maximize(
    counts: Array, sums: Array, sample: Array, label_weight: float
) -> tuple[Array, Array]:
    """Discriminants of several models at once, from each one's labels' `counts` and `sums` by class."""
    size, width = sample.shape
    columns, sphere = np.ascontiguousarray(sample.T), np.eye(width, dtype=np.float32)
    moments = columns @ sample / size + 1e-6 * sphere
    # Without fixed sizes, one cluster would swallow its neighbours.
    sizes = (counts + 1) ** _SHARE_POWER
    sizes *= size / sizes.sum(axis=1, keepdims=True)
    per_label = label_weight * size / counts[0].sum()
    means = sums / (counts[..., None] + 0.5)
    weights = means * (np.trace(moments) / np.sum(moments**2))
    for _ in range(_STEPS):
        logits = (weights.reshape(-1, width) @ columns).reshape(*counts.shape, size)
        logits -= np.sum(means * weights, axis=2, keepdims=True) / 2
        shares = normalize_exp(logits)
        for _ in range(2):
            shares *= (sizes / shares.sum(axis=2))[..., None]
            shares /= shares.sum(axis=1, keepdims=True)
        masses = shares.sum(axis=2, keepdims=True) + 1e-3
        totals = (shares.reshape(-1, size) @ sample).reshape(sums.shape)
        means = (totals + per_label * sums) / (masses + per_label * counts[..., None])
        within = moments - (totals / masses).mT @ totals / size
        variance = np.trace(within, axis1=1, axis2=2)[:, None, None] / width + 1e-4 * moments.max()
        weights = np.linalg.solve((1 - _SHRINKAGE) * within + _SHRINKAGE * variance * sphere, means.mT).mT
    return weights, -np.sum(means * weights, axis=2) / 2
