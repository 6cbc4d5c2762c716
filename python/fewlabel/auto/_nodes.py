"""The distinct rows on which a fit works, and their labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel._stats import without_repeats
from fewlabel._utils import Array
from fewlabel.columns import Blocks
from fewlabel.labels import Labels

# Further unlabelled rows would teach little. They are labelled as new rows are, in linear time.
MOST_NODES = 100_000
_MOST_SCORES = 5_000_000  # nodes times classes
_SAMPLE, _TEXT_SAMPLE, _SAMPLE_LABELS = 3500, 20_000, 500


@dataclass(frozen=True)
class Nodes:
    """Nodes are in random order, so that the first few are a sample and no tie follows the table's order.

    So are the labels, but for each class's first two, which lead so that any first few cover every class.
    """

    rows: Array  # each node's row
    of_row: Array  # each row's node, or -1
    label_rows: Array  # without mere copies of a label
    codes: Array  # their classes
    classes: int
    hidden: Array  # the nodes of the unlabelled rows, in random order and with repeats

    @classmethod
    def choose(
        cls, distinct: Array, labels: Labels, rng: np.random.Generator, every: bool = False
    ) -> "Nodes":
        """`distinct` numbers the rows, equal ones alike. With `every`, none is left out."""
        classes = len(labels.classes)
        order = rng.permutation(len(distinct))
        firsts = order[~pd.Series(distinct[order]).duplicated().to_numpy()]
        limit = len(firsts) if every else min(MOST_NODES, _MOST_SCORES // max(classes, 1))
        rows = firsts[(np.arange(len(firsts)) < limit) | np.isin(distinct[firsts], distinct[labels.known])]
        numbers = np.full(len(firsts), -1)
        numbers[distinct[rows]] = np.arange(len(rows))
        of_row = numbers[distinct]

        label_rows = order[without_repeats(labels, distinct).known[order]]
        places = pd.Series(label_rows).groupby(labels.codes[label_rows]).cumcount().to_numpy()
        label_rows = label_rows[np.argsort(np.minimum(places, 2), kind="stable")]
        hidden = of_row[order[~labels.known[order]]]
        return cls(rows, of_row, label_rows, labels.codes[label_rows], classes, hidden[hidden >= 0])

    @property
    def labeled(self) -> Array:
        """Each label's node."""
        return self.of_row[self.label_rows]

    def sample_rows(self, blocks: Blocks) -> Array:
        """Rows to settle the views on. Some labelled ones lead, lest a rare class's columns look constant."""
        size = _TEXT_SAMPLE if blocks.words.shape[1] else _SAMPLE
        return self.rows[pd.unique(np.r_[self.labeled[:_SAMPLE_LABELS], : min(size, len(self.rows))])]
