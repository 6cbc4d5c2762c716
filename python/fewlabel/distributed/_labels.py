"""A label column in partitions. What "unlabelled" means is settled once, from its distinct values."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel._typing import Array
from fewlabel.distributed._partitions import blocks_of, is_lazy, pick, stack
from fewlabel.distributed._tasks import each, gather
from fewlabel.labels import UNLABELED, Labels, read_labels, require_entry_per_row


def read_labeled(y: Any, unlabeled: Any, rows: int) -> tuple[Array, Labels]:
    """The labelled rows' positions, and their labels. `y` may be partitioned in any way, or be in memory."""
    if not is_lazy(y):
        labels = read_labels(y, unlabeled)
        require_entry_per_row(labels.codes, rows)
        labels.require_two_classes()
        return np.flatnonzero(labels.known), replace(labels, codes=labels.codes[labels.known])

    blocks = blocks_of(y, "y")
    sizes, distinct = zip(*gather(each(_distinct_values, blocks, unlabeled=unlabeled)), strict=True)
    require_entry_per_row(np.broadcast_to(0, sum(sizes)), rows)
    labels = read_labels(stack([values for values in distinct if len(values)]), unlabeled)
    labels.require_two_classes()
    firsts = (np.cumsum(sizes) - sizes).tolist()
    found = gather(each(_find_labels, blocks, firsts, classes=labels.classes, marker=labels.marker))
    positions, codes = map(np.concatenate, zip(*found, strict=True))
    return positions, replace(labels, codes=codes)


def on_all_rows(labels: Labels, positions: Array, rows: int) -> Labels:
    codes = np.full(rows, UNLABELED, np.int32)
    codes[positions] = labels.codes
    return replace(labels, codes=codes)


def _distinct_values(column: Any, unlabeled: Any) -> tuple[int, Any]:
    values = pick(column, np.flatnonzero(~pd.DataFrame(column).duplicated()))
    # A measurement is refused here, before all its values are sent. What -1 means cannot be told yet.
    read_labels(values, -1 if isinstance(unlabeled, str) and unlabeled == "auto" else unlabeled)
    return len(column), values


def _find_labels(column: Any, first: int, classes: Array, marker: Any) -> tuple[Array, Array]:
    own = read_labels(column, marker)
    code_of = {value: code for code, value in enumerate(classes.tolist())}
    codes = np.array([code_of[value] for value in own.classes.tolist()], np.int32)
    return first + np.flatnonzero(own.known), codes[own.codes[own.known]]
