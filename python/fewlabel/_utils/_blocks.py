"""Working through rows a block at a time, so that a large or memory-mapped array is never copied whole."""

from collections.abc import Callable, Iterator

import numpy as np

from fewlabel._utils._typing import Array, Table

_BLOCK_VALUES = 2**20  # bounds temporary arrays, and the wait for Ctrl-C
_GOLDEN_STEP = 0.6180339887498949


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(_BLOCK_VALUES // max(width, 1), 1)
    return (slice(first, first + step) for first in range(0, rows, step))


def spread_positions(size: int, count: int) -> Array:
    """`count` positions from all over `size`. Irrational steps cannot fall in with a periodic order."""
    return (np.arange(count) * _GOLDEN_STEP % 1 * size).astype(np.intp)


def in_blocks(work: Callable[[Table], Array], X: Table) -> Array:
    """work(X), for work that treats each row by itself. Only arrays are cut."""
    if not isinstance(X, np.ndarray) or X.size <= _BLOCK_VALUES:
        return work(X)
    return np.concatenate([work(X[rows]) for rows in row_blocks(len(X), X[0].size)])
