"""Numbers by which a cell or a row is known again in another file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fewlabel._utils import Array
from fewlabel.columns import Arrow, distinct, evident_mark, plain, read_numbers, stripped


def cell_keys(column: Arrow, mark: str | None = None) -> Array:
    """A hash of each cell that is the same in any format."""
    cells = stripped(column)
    numbers = read_numbers(cells, (mark if cells.type == column.type else ".") or evident_mark(cells) or ".")
    keys, words = pd.util.hash_array(numbers + 0.0), np.isnan(numbers)
    texts, positions = distinct(cells.filter(words))
    keys[words] = pd.util.hash_array(np.array([plain(text) for text in texts], object))[positions]
    return keys


def row_keys(columns: Iterable[Array], rows: int) -> Array:
    """From the keys of their cells."""
    keys = np.zeros(rows, np.uint64)
    for column in columns:
        keys = pd.util.hash_array(keys + column)
    return keys
