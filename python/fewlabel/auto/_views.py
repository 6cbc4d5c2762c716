"""The spaces in which the members see a row. None of them depends on a label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fewlabel._utils import Array, Sparse
from fewlabel.auto._axes import Axes, unit_rows
from fewlabel.auto._encoding import Encoding
from fewlabel.columns import Blocks

_DENSE_SAMPLE = 4096  # rows that settle the scales and the axes; words need more
_MOST_RANKED, _KNOTS = 100, 128
_SPHERICAL = 30  # from this many components on, a row's direction says more than its length
_WHITENING = 0.5


class Rows(NamedTuple):
    columns: Array  # scaled numbers and flags
    terms: Sparse  # tf-idf weights
    topics: Array  # their leading components
    components: Array  # the leading principal components of columns and topics together
    fine: Array  # those, halfway to equal variances
    coarse: Array  # a few components, of ranks where the table is narrow


@dataclass(frozen=True)
class Views:
    encoding: Encoding
    axes: Axes
    knots: tuple[Array, ...]  # for each ranked column, values and their ranks
    coarse_axes: Axes

    @classmethod
    def fit(cls, sample: Blocks, classes: int, rng: np.random.Generator) -> "Views":
        """From rows in random order. More classes get more components."""
        fewer = Blocks(*(block[:_DENSE_SAMPLE] for block in sample))
        encoding = Encoding.fit(fewer.numbers, sample.words, rng)
        columns, _, topics = encoding.apply(fewer)
        joined, width = np.hstack([columns, topics]), sample.numbers.shape[1]
        axes = Axes.fit(joined, int(np.clip(4 * classes, 50, 100)), rng)
        few = int(np.clip(1.5 * classes, 15, 50))
        if not 0 < width <= _MOST_RANKED:
            return cls(encoding, axes, (), axes.part(slice(few)))
        knots = tuple(map(_rank_knots, columns[:, :width].T))
        return cls(encoding, axes, knots, Axes.fit(_ranked(joined, knots), few, rng))

    def apply(self, blocks: Blocks, dtype: DTypeLike = np.float32) -> Rows:
        columns, terms, topics = self.encoding.apply(blocks, dtype)
        joined = np.hstack([columns, topics]) if topics.size else columns
        components = self.axes.apply(joined)
        fine = components / self.axes.spreads**_WHITENING
        if self.knots:
            coarse = self.coarse_axes.apply(_ranked(joined, self.knots))
        else:
            coarse = components[:, : len(self.coarse_axes)].copy()
        if len(self.axes) >= _SPHERICAL:
            fine, coarse = unit_rows(fine), unit_rows(coarse)
        return Rows(columns, terms, topics, components, fine, coarse)


def _rank_knots(column: Array) -> Array:
    """Some of the column's values, and their mid-ranks at the variance of a standardised column."""
    ordered = np.sort(column)
    values = np.unique(ordered[np.linspace(0, len(column) - 1, _KNOTS).astype(np.intp)])
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(column))
    return np.array([values, np.sqrt(12) * ranks])


def _ranked(joined: Array, knots: tuple[Array, ...]) -> Array:
    ranked = joined.copy()
    for column, (values, ranks) in enumerate(knots):
        ranked[:, column] = np.interp(joined[:, column], values, ranks)
    return ranked
