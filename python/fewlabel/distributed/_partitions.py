"""A Dask array or data frame as numbered rows in partitions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from sklearn.utils import assert_all_finite

from fewlabel._utils import Array, Features, Seed, Table, check_features, draw_seed, stack_rows, take_rows
from fewlabel.distributed._tasks import Lazy, each, gather, total

_MARKED_ROWS = 16
_SAMPLE_ROWS = 20_000


def whole_rows(X: Any, name: str = "X") -> Any:
    """A Dask collection whose every partition holds all the columns."""
    if isinstance(X, dd.DataFrame | dd.Series):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(X).__name__}. For data in memory, call "
            "the estimator's own methods."
        )
    if X.ndim not in (1, 2):
        raise ValueError(f"{name} must have a row for each sample, but has {X.ndim} dimensions.")
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


class Blocks(list[Lazy]):
    """A collection's partitions, once Dask has planned how to compute them."""


def is_lazy(values: Any) -> bool:
    return isinstance(values, Blocks) or is_dask_collection(values)


def blocks_of(X: Any, name: str = "X") -> Blocks:
    if isinstance(X, Blocks):
        return X
    blocks = whole_rows(X, name).to_delayed()
    return Blocks(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def finite_features(table: Table) -> Features:
    features = check_features(table)
    assert_all_finite(features, input_name="X")
    return features


@dataclass(frozen=True)
class Extent:
    """Which rows a partition holds."""

    first: int
    size: int
    mark: str | None = None  # a digest of a few of them, unless their order is certain


@dataclass(frozen=True)
class Partitions:
    """A `RowSource` of the partitions that hold a row. Each is read anew for every pass, and put through
    `steps`."""

    blocks: list[Lazy]
    extents: list[Extent]
    steps: tuple[Callable[[Table], Table], ...] = ()

    @classmethod
    def of(cls, X: Any, surveys: Sequence[tuple[int, str]] | None = None) -> "Partitions":
        blocks, extents, first = [], [], 0
        lazy = blocks_of(X)
        for block, (size, mark) in zip(lazy, surveys or gather(each(survey, lazy)), strict=True):
            if size:
                blocks.append(block)
                extents.append(Extent(first, size, mark))
                first += size
        if not blocks:
            raise ValueError("X has no rows.")
        return cls(blocks, extents)

    def __len__(self) -> int:
        return self.extents[-1].first + self.extents[-1].size

    @property
    def firsts(self) -> list[int]:
        return [extent.first for extent in self.extents]

    @property
    def largest(self) -> int:
        return max(extent.size for extent in self.extents)

    def through(self, *steps: Callable[[Table], Table]) -> "Partitions":
        """With more steps, each of which works row by row."""
        return Partitions(self.blocks, self.extents, self.steps + steps)

    def split(self, rows: Array) -> list[Array]:
        """Rising positions in the whole, as positions in each partition."""
        parts = np.split(rows, np.searchsorted(rows, self.firsts[1:]))
        return [part - first for part, first in zip(parts, self.firsts, strict=True)]

    def read(self, rows: Sequence[Array] | None = None) -> list[Lazy]:
        """Each partition after the steps; or only its `rows`, leaving out the partitions that have none."""
        picked: Sequence[Array | None] = [None] * len(self.blocks) if rows is None else rows
        parts = zip(self.blocks, self.extents, picked, strict=True)
        wanted = [part for part in parts if part[2] is None or len(part[2])]
        return each(_read, *zip(*wanted, strict=True), steps=self.steps)

    def each(self, function: Callable[..., Any], /, *columns: Iterable[Any], **constants: Any) -> list[Lazy]:
        """function(partition, *its entries of the columns, **constants)."""
        return each(function, self.read(), *columns, **constants)

    def take(self, rows: Array, transform: Callable[[Table], Table] | None = None) -> Table:
        """A copy of these rows in this process. The workers apply `transform` first."""
        distinct, places = np.unique(rows, return_inverse=True)
        source = self.through(transform) if transform else self
        return take_rows(stack_rows(gather(source.read(self.split(distinct)))), places)

    def sum(self, function: Callable[[Table], Array]) -> Array:
        return total(self.through(function).read())

    def max(self, function: Callable[[Table], Array]) -> float:
        return float(max(gather(self.through(function).each(np.max))))

    def sample(self, random_state: Seed) -> Table:
        """Random rows in their order, enough to fit a transformer."""
        rng = np.random.default_rng(draw_seed(random_state))
        return self.take(np.sort(rng.choice(len(self), min(len(self), _SAMPLE_ROWS), replace=False)))


def survey(table: Table) -> tuple[int, str]:
    """A partition's size, and a digest of a few of its rows."""
    size = table.shape[0]
    if size == 0:
        return 0, ""
    rows = take_rows(table, np.linspace(0, size - 1, _MARKED_ROWS).astype(np.intp))
    cells = (rows.indices.tolist(), rows.data.tolist()) if sp.issparse(rows) else np.asarray(rows).tolist()
    return size, sha256(repr(cells).encode()).hexdigest()


def _read(
    table: Table, extent: Extent, rows: Array | None, steps: Sequence[Callable[[Table], Table]]
) -> Table:
    where = f"rows {extent.first} to {extent.first + extent.size - 1}"
    # Labels are matched to rows by position, so rows that move would get others' labels.
    if table.shape[0] != extent.size or (extent.mark and survey(table)[1] != extent.mark):
        raise ValueError(
            f"X changed between two readings, in {where}. If it is shuffled, joined or random, call "
            "persist() on it first, and take y from the result."
        )
    table = table if rows is None else take_rows(table, rows)
    try:
        for step in steps:
            table = step(table)
    except ValueError as error:
        raise ValueError(f"In the partition of {where}: {error}") from error
    return table
