"""What a model says of a run of rows, as result columns and as totals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import Arrow
from fewlabel.verification import moments

DECIMALS = 3  # of a confidence in a file


class Predictions(NamedTuple):
    given: Array  # each row's label as a code, or -1
    codes: Array
    probabilities: Array

    @classmethod
    def of(cls, given: Array, probabilities: Array, codes: Array | None = None) -> "Predictions":
        """The `codes` are the likeliest classes, unless a learner has chosen others."""
        return cls(given, probabilities.argmax(axis=1) if codes is None else codes, probabilities)

    @property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self.codes)), self.codes].astype(np.float64)

    def columns(self, classes: Arrow) -> tuple[Arrow, Arrow]:
        return classes.take(self.codes), pa.array(self.confidence.round(DECIMALS))

    def totals(self, classes: Sequence[str]) -> pd.DataFrame:
        """As in `Outcome`. Those of several runs add up."""
        size, new = len(classes), self.given < 0
        given, codes = np.bincount(self.given[~new], minlength=size), self.codes[new]
        counts, confidence = (np.bincount(codes, weights, size) for weights in (None, self.confidence[new]))
        sums, variances = moments(self.probabilities[new])
        columns = {
            "given": given,
            "new": counts,
            "confidence": confidence,
            "sum": sums,
            "variance": variances,
        }
        return pd.DataFrame(columns, index=classes)


class Advice(NamedTuple):
    """Rows are positions in the whole table."""

    suspects: Array  # worst first
    upcoming: Array  # best first

    def columns(self, rows: Array) -> tuple[Arrow, Arrow]:
        return pa.array(np.isin(rows, self.suspects)), ranks_among(self.upcoming, rows)


def ranks_among(chosen: Array, rows: Array) -> Arrow:
    """Each row's place among the `chosen`, from 1, or null."""
    ranks = pd.Index(chosen).get_indexer(rows).astype(np.int64) + 1
    return pa.array(ranks, mask=ranks == 0)
