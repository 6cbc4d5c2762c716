"""What is kept to label rows that were not nodes of the fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from fewlabel._utils import Array, Run, each
from fewlabel.auto._confidence import probabilities
from fewlabel.auto._panel import Panel, Scores, in_blocks
from fewlabel.auto._refine import Refined
from fewlabel.columns import Blocks
from fewlabel.graph import PointIndex, Points, link

_BATCH = 2**16
_LEAST_TRUST = 1e-6  # even the remotest row keeps enough of its guess to decide its class


@dataclass(frozen=True)
class Predictor:
    """A row's logits are the panel's weighted scores, plus what the graphs added to its neighbours'."""

    panel: Panel
    weights: Array  # of the panel's members
    metric: Array
    index: PointIndex
    radii: Array  # this and the next two, for each indexed point
    remainders: Array
    trusted: Array
    reach: Array

    @classmethod
    def keeping(
        cls, scores: Scores, weights: Array, refined: Refined, logits: Array, trusted: Array, reach: Array
    ) -> "Predictor":
        """From all the members' `weights`, and the nodes' final `logits` and trust."""
        weights, points = weights[: len(scores.panel.members)], refined.index.points.rows
        remainders = logits[points] - scores.raw_logits(weights, points)
        return cls(
            scores.panel,
            weights * scores.scales[: len(weights)],
            refined.metric,
            refined.index,
            refined.radii,
            remainders.astype(np.float32),
            trusted[points],
            reach,
        )

    def predict(self, blocks: Blocks, rows: Array, dtype: DTypeLike, run: Run) -> tuple[Array, Array, Array]:
        """For some rows: their probabilities, their embedding, and whether they lie far from every node.

        In single precision, the last digits depend on which rows are worked on together.
        """
        results: tuple[Array, Array, Array] = (
            np.empty((len(rows), len(self.reach))),
            np.empty((len(rows), self.metric.shape[1]), np.float32),
            np.empty(len(rows), bool),
        )
        for first in range(0, len(rows), _BATCH):
            batch = slice(first, first + _BATCH)
            for result, part in zip(results, self._predict(blocks, rows[batch], dtype, run), strict=True):
                result[batch] = part
        return results

    def _predict(self, blocks: Blocks, rows: Array, dtype: DTypeLike, run: Run) -> tuple[Array, Array, Array]:
        def assess(part: Array) -> tuple[Array, Array]:
            encoded, scores = self.panel.assess(blocks, part, dtype)
            embedding = (encoded.components @ self.metric).astype(np.float32, copy=False)
            return embedding, np.tensordot(self.weights, scores, 1).T

        parts = each(assess, in_blocks(blocks, rows), "Labelling rows", run)
        embedding, logits = map(np.concatenate, zip(*parts, strict=True))
        numbers = np.arange(len(rows), dtype=np.int32)
        ids, distances = self.index.search(Points(embedding, numbers, numbers), run)
        nearest = distances[:, :1]
        weights = np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest) ** 2
        mean = link(ids, weights / weights.sum(axis=1, keepdims=True), len(self.radii))
        # Trust falls once a row is further from its nearest node than twice its neighbours' own reach.
        span = 2 * self.radii[ids].max(axis=1)
        near = np.divide(span, nearest[:, 0], out=np.ones_like(span), where=nearest[:, 0] > span)
        trusted = np.maximum(near * (mean @ self.trusted), _LEAST_TRUST)
        return probabilities(logits + mean @ self.remainders, self.reach, trusted), embedding, trusted < 0.81
