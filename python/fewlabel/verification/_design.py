"""All that scoring needs to know of the predictions, as they were when the sample was drawn."""

import math
from dataclasses import dataclass

import numpy as np

from fewlabel._utils import Array, check_real
from fewlabel.verification._intervals import normal_quantile
from fewlabel.verification._strata import Strata

_CUTS = 400


@dataclass(frozen=True)
class Design:
    strata: Strata
    # By sampled row:
    probabilities: Array
    codes: Array  # of the predicted class
    # By class, over all rows:
    expected: Array  # the sum of its probabilities
    predicted: Array
    # By threshold, from the highest; the last accepts every row:
    cuts: Array
    accepted: Array  # the rows with at least that confidence
    expected_right: Array  # the sum of their confidences

    @classmethod
    def draw(
        cls, probabilities: Array, codes: Array, count: int, rng: np.random.Generator
    ) -> tuple["Design", Array]:
        """With the positions of the sampled rows."""
        rows, classes = probabilities.shape
        confidence = probabilities[np.arange(rows), codes].astype(np.float64)
        strata, sample = Strata.draw(confidence.clip(0, 1), min(count, rows), rng)
        falling = np.sort(confidence)[::-1]
        cuts = np.unique(falling[(np.arange(1, _CUTS + 1) * rows - 1) // _CUTS])[::-1]
        accepted = np.searchsorted(-falling, -cuts, side="right")
        by_class = probabilities.sum(axis=0, dtype=np.float64), np.bincount(codes, minlength=classes)
        by_cut = cuts, accepted, np.cumsum(falling)[accepted - 1]
        return cls(
            strata, probabilities[sample].astype(np.float64), codes[sample], *by_class, *by_cut
        ), sample

    @property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self.codes)), self.codes]

    def sums_by_cut(self, values: Array) -> Array:
        """Of a value for each sampled row, over those that each threshold accepts."""
        first = np.searchsorted(-self.cuts, -self.confidence)
        return np.cumsum(np.bincount(first, values, len(self.cuts)))

    def rows_needed(self, right: Array, margin: float, level: float) -> int:
        """The size of a like sample for that half-width, given each sampled row's chance to be `right`."""
        margin, level = check_real("margin", margin, 0, 1), check_real("level", level, 0, 1)
        strata, z = self.strata, normal_quantile(level)
        shares, parts = strata.smoothed_shares(right), strata.sizes / strata.rows
        variances = parts * shares * (1 - shares)
        unit = variances @ (parts * len(right) / strata.counts)  # the variance is unit / n - sum / rows
        plain = unit / ((parts @ shares) * (1 - parts @ shares))
        # Wilson's squared half-width is about z^2 variance + (z^2 plain / 2 n)^2.
        allowed = (margin / z) ** 2 + variances.sum() / strata.rows
        return min(
            math.ceil((unit + math.sqrt(unit**2 + allowed * (z * plain) ** 2)) / (2 * allowed)), strata.rows
        )
