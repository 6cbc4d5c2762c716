"""A label column in partitions. What "unlabelled" means is settled once, from its values' counts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fewlabel._utils import Array, is_auto, stack_rows, take_rows
from fewlabel.distributed._partitions import blocks_of, is_lazy
from fewlabel.distributed._tasks import each, gather
from fewlabel.labels import (
    UNLABELED,
    Labels,
    count_labels,
    read_labels,
    read_more_labels,
    require_entry_per_row,
)


def read_labeled(y: Any, unlabeled: Any, rows: int, named: Iterable[Any] = ()) -> tuple[Array, Labels]:
    """The labelled rows' positions, and their labels. `y` may be partitioned in any way, or be in memory.

    The `named` classes need no label.
    """
    if not is_lazy(y):
        labels = read_labels(y, unlabeled).including(named)
        require_entry_per_row(labels.codes, rows)
        labels.require_two_classes()
        return np.flatnonzero(labels.known), replace(labels, codes=labels.codes[labels.known])

    blocks = blocks_of(y, "y")
    distinct, counts = zip(*gather(each(_count_values, blocks, unlabeled=unlabeled)), strict=True)
    sizes = [int(own.sum()) for own in counts]
    require_entry_per_row(np.broadcast_to(0, sum(sizes)), rows)
    values = stack_rows([values for values in distinct if len(values)])
    labels = read_labels(values, unlabeled, counts=np.concatenate(counts)).including(named)
    labels.require_two_classes()
    firsts = (np.cumsum(sizes) - sizes).tolist()
    found = gather(each(_find_labels, blocks, firsts, classes=labels.classes, marker=labels.marker))
    positions, codes = map(np.concatenate, zip(*found, strict=True))
    return positions, replace(labels, codes=codes)


def on_all_rows(labels: Labels, positions: Array, rows: int) -> Labels:
    codes = np.full(rows, UNLABELED, np.int32)
    codes[positions] = labels.codes
    return replace(labels, codes=codes)


def _count_values(column: Any, unlabeled: Any) -> tuple[Any, Array]:
    firsts, counts = count_labels(column)
    values = take_rows(column, firsts)
    # A measurement is refused here, before all its values are sent. What a marker means cannot be told yet.
    read_more_labels(values, [], read_labels([], unlabeled).marker, is_auto(unlabeled))
    return values, counts


def _find_labels(column: Any, first: int, classes: Array, marker: Any) -> tuple[Array, Array]:
    own = read_more_labels(column, classes, marker, automatic=False)
    code_of = {value: code for code, value in enumerate(classes.tolist())}
    codes = np.array([code_of[value] for value in own.classes.tolist()], np.int32)
    return first + np.flatnonzero(own.known), codes[own.codes[own.known]]
