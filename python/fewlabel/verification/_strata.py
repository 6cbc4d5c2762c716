"""A stratified random sample: how it is drawn, and what it says of the whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel._utils import Array
from fewlabel.verification._intervals import score_margin, share_low

_PER_STRATUM, _MOST_STRATA = 10, 20
# A lower floor narrows the interval of accuracy, and a higher one lets the threshold accept more rows.
# `bench/verification.py floor` derives it.
FLOOR = 1.7
_PSEUDO_ROWS = 0.5  # added to each stratum for its variance, as one without errors may still hold some


@dataclass(frozen=True)
class Strata:
    sizes: Array  # the rows of each stratum, the surest stratum first
    of_row: Array  # the stratum of each sampled row

    @classmethod
    def draw(cls, confidence: Array, count: int, rng: np.random.Generator) -> tuple["Strata", Array]:
        """With the positions of `count` rows, in random order.

        A row's chance follows Neyman's sqrt(c (1 - c)), but is the same for all below `FLOOR` times the mean
        of that, since a misled model errs where it is sure. Each stratum has an equal part of the chances.
        """
        shuffled = rng.permutation(len(confidence))  # breaks ties
        order = shuffled[np.argsort(-confidence[shuffled], kind="stable")]
        spread = np.sqrt(confidence[order] * (1 - confidence[order]))
        chances = _chances(np.maximum(spread, FLOOR * spread.mean() or 1), count)
        number = int(np.clip(count // _PER_STRATUM, 1, _MOST_STRATA))
        ends = np.arange(number + 1) * count // number
        parts = np.split(order, np.searchsorted(np.cumsum(chances), ends[1:-1] + 0.5 * chances.min()))
        drawn = [rng.choice(part, n, replace=False) for part, n in zip(parts, np.diff(ends), strict=True)]
        mixed = rng.permutation(count)
        of_row = np.repeat(np.arange(number), np.diff(ends))[mixed]
        return cls(np.array([len(part) for part in parts]), of_row), np.concatenate(drawn)[mixed]

    @cached_property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.of_row, minlength=len(self.sizes))

    @cached_property
    def weights(self) -> Array:
        """How many rows each sampled one stands for. Empty strata are shared among the others."""
        weights = self.sizes[self.of_row] / self.counts[self.of_row]
        return weights * (self.rows / self.sizes[self.counts > 0].sum())

    def subset(self, kept: Array) -> "Strata":
        return Strata(self.sizes, self.of_row[kept])

    def share(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def smoothed_shares(self, hits: Array) -> Array:
        """The share of `hits` in each stratum, drawn towards that in all, and never 0 or 1."""
        pooled = (len(hits) * self.share(hits) + 1) / (len(hits) + 2)
        return (np.bincount(self.of_row, hits) + _PSEUDO_ROWS * pooled) / (self.counts + _PSEUDO_ROWS)

    def count_low(self, hits: Array, level: float) -> int:
        """The lower limit of how many rows are `hits`: Wilson's, at the effective sample size."""
        shares, parts, counts = self.smoothed_shares(hits), self.sizes / self.rows, self.counts
        variances = shares * (1 - shares) * (1 - counts / self.sizes) / np.maximum(counts - 1, 1)
        pooled = parts @ shares
        low = share_low(self.share(hits), parts**2 @ variances / (pooled * (1 - pooled)), level)
        return max(int(self.rows * low + 1e-6), int(hits.sum()))

    def totals(self, hits: Array, guesses: Array, sums: Array, level: float) -> tuple[Array, Array, Array]:
        """The total of each column of `hits`, and its limits, helped by `guesses` whose `sums` are known.

        This is the regression estimator, or PPI++ (Angelopoulos et al. 2023): the total of hits - b guesses,
        plus b sums. One pseudo-row draws b towards 1.
        """
        weights, counts = self.weights, self.counts[self.of_row]
        leverage = weights * (weights - 1) * counts / np.maximum(counts - 1, 1)
        y, f, heaviest = self._centred(hits), self._centred(guesses), weights.max() - 1
        prior = heaviest**2 or 1
        b = np.maximum((leverage @ (y * f) + prior) / (leverage @ f**2 + prior), 0)
        total, residuals = weights @ hits + b * (sums - weights @ guesses), y - b * f
        # The variance moves with the total by the third moment over the second. One pseudo-row, as wrong
        # as can be, stands for the errors that the sample has missed.
        variance, third = leverage @ residuals**2, (leverage * (weights - 1)) @ residuals**3
        below, above = (
            score_margin(variance, np.maximum(heaviest**3 + side * third, 0) / (variance + prior), level)
            for side in (-1, 1)
        )
        least = hits.sum(axis=0)
        most = least + self.rows - len(hits)
        total = np.clip(total, least, most)
        return total, np.maximum(total - below, least), np.minimum(total + above, most)

    def _centred(self, values: Array) -> Array:
        sums = np.zeros((len(self.sizes), values.shape[1]))
        np.add.at(sums, self.of_row, values)
        return values - sums[self.of_row] / self.counts[self.of_row, None]


def _chances(weights: Array, count: int) -> Array:
    """Proportional to `weights`, but at most 1, and with the sum `count`."""
    # With the k largest capped, the others are scaled by (count - k) / their sum; the right k gives most.
    remaining = np.cumsum(np.sort(weights))[::-1][:count]
    return np.minimum(weights * np.max((count - np.arange(count)) / remaining), 1)
