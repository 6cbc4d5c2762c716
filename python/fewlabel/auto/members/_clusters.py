"""A Gaussian for each class with one covariance, fitted by EM. It suits overlapping clouds, and topics."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Affine, Log, Program, Softmax, softmax_in_place
from fewlabel._utils import Array
from fewlabel.auto.members._base import Member, Output, Problem

_FOLDS, _STEPS, _SAMPLE, _MOST_LABELS = 8, 12, 2000, 1500


@dataclass(frozen=True, kw_only=True)
class Clusters(Member):
    label_weight: float  # of all labels together, against the sample of rows
    shrinkage: float = 0.3  # of the covariance towards a sphere
    temperature: float = 2  # real classes are not Gaussian, so the model's own odds are too sure
    floor: float = 0.1  # of an even share, added to the probabilities so that no class is vetoed

    def fit(self, problem: Problem) -> Output:
        """One model is fitted on all labels, and beside it one without each fold of them."""
        (labeled,), codes = problem.labels(self.view, _MOST_LABELS)
        folds = np.empty(len(codes), np.intp)
        folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % _FOLDS
        one_hot = np.eye(problem.classes, dtype=np.float32)[:, codes]
        seen = (folds != np.arange(-1, folds.max() + 1)[:, None])[:, None, :] * one_hot
        sample = problem.sample(self.view)[0][:_SAMPLE]
        whole, *partial = (
            Program()
            .then("logits", Affine((weights.T.copy(),), offsets.copy()), *self.view)
            .then("probabilities", Softmax(1 / self.temperature))
            .then("scores", Log(self.floor / problem.classes))
            for weights, offsets in zip(
                *self._discriminants(seen.sum(axis=2), seen @ labeled, sample), strict=True
            )
        )
        held_out = np.empty((len(codes), problem.classes))
        for fold, program in enumerate(partial):
            held_out[folds == fold] = program(**{self.view[0]: labeled[folds == fold]})
        return Output(whole, held_out)

    def _discriminants(self, counts: Array, sums: Array, sample: Array) -> tuple[Array, Array]:
        """Of several models at once, from each one's labels' `counts` and `sums` by class."""
        size, width = sample.shape
        columns, sphere = np.ascontiguousarray(sample.T), np.eye(width, dtype=np.float32)
        moments = columns @ sample / size + 1e-6 * sphere
        # Without fixed sizes, one cluster would swallow its neighbours.
        sizes = np.sqrt(counts + 1)
        sizes *= size / sizes.sum(axis=1, keepdims=True)
        per_label = self.label_weight * size / counts[0].sum()
        means = sums / (counts[..., None] + 0.5)
        weights = means * (np.trace(moments) / np.sum(moments**2))
        for _ in range(_STEPS):
            logits = (weights.reshape(-1, width) @ columns).reshape(*counts.shape, size)
            logits -= np.sum(means * weights, axis=2, keepdims=True) / 2
            responsibilities = softmax_in_place(logits)
            for _ in range(2):
                responsibilities *= (sizes / responsibilities.sum(axis=2))[..., None]
                responsibilities /= responsibilities.sum(axis=1, keepdims=True)
            masses = responsibilities.sum(axis=2, keepdims=True) + 1e-3
            totals = (responsibilities.reshape(-1, size) @ sample).reshape(sums.shape)
            means = (totals + per_label * sums) / (masses + per_label * counts[..., None])
            within = moments - (totals / masses).mT @ totals / size
            variance = np.trace(within, axis1=1, axis2=2)[:, None, None] / width + 1e-4 * moments.max()
            covariance = (1 - self.shrinkage) * within + self.shrinkage * variance * sphere
            weights = np.linalg.solve(covariance, means.mT).mT
        return weights, -np.sum(means * weights, axis=2) / 2
