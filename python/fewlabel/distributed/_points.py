"""The distinct rows of a table that stays on the workers."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.util import hash_array

from fewlabel._utils import Array, Features, Run, row_blocks
from fewlabel.distributed._partitions import Partitions
from fewlabel.distributed._tasks import gather
from fewlabel.graph import Points, Space


@dataclass(frozen=True)
class RemotePoints(Points):
    """Numbered as `Space.points` would number them, so that a seed draws the same ones. Their `matrix` is the
    `Partitions`, and rows are told apart by 64-bit digests, which this process holds."""

    @classmethod
    def of(cls, X: Partitions, space: Space) -> "RemotePoints":
        placed = X.through(partial(_place, space=space))
        of_row = pd.factorize(np.concatenate(gather(placed.each(_digests))))[0].astype(np.int32)
        is_first = np.diff(np.maximum.accumulate(of_row), prepend=np.int32(-1)) > 0
        return cls(placed, np.flatnonzero(is_first).astype(np.int32), of_row)

    def take(self, points: Array | slice = slice(None)) -> Features:
        return self.matrix.take(self.rows[points])


def _place(X: Features, space: Space) -> Features:
    points = space.points(X, Run(1))
    return points.take(points.of_row)


def _digests(X: Features) -> Array:
    """For each row, the sum of the hashes of its entries that are not 0."""
    digests = []
    for rows in row_blocks(X.shape[0], 1 if sp.issparse(X) else X.shape[1]):
        block = sp.csr_array(X[rows])
        entries = hash_array(hash_array(block.data) + block.indices.astype(np.uint64))
        digests.append(np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries)])[block.indptr]))
    return np.concatenate(digests)
