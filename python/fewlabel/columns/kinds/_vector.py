"""A list of numbers in each cell: an embedding that was made elsewhere."""

from dataclasses import dataclass

import numpy as np

from fewlabel.columns._cells import Cells
from fewlabel.columns._frame import Frame
from fewlabel.columns.kinds._base import Column, Encoded, Unused, count_missing, vector_names


@dataclass(frozen=True)
class Vector(Column, kind="vector", rank=-10):
    width: int = 0

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if (lists := cells.lists) is None:
            return None
        width = int(np.bincount(lists.lengths[cells.filled]).argmax())
        if width < 2 or np.mean(lists.lengths[cells.filled] == width) < 0.9:
            return Unused.because(cells, "lists of numbers, which are no vectors of one length")
        vectors, whole = lists.matrix(width)
        if not (whole.any() and np.ptp(vectors[whole], axis=0).any()):
            return Unused.because(cells, "constant")
        return cls(cells.name, f"vectors of {width:,} numbers{count_missing(np.sum(~whole))}", width)

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        vectors, whole = np.zeros((len(cells), self.width), np.float32), np.zeros(len(cells), bool)
        if cells.lists is not None:
            vectors, whole = cells.lists.matrix(self.width)
        cells.unreadable, cells.expected = np.flatnonzero(cells.filled & ~whole), f"{self.width:,} numbers"
        if len(cells.unreadable) and frame.source.strict:
            raise ValueError(
                f"Column {self.name!r} takes vectors of {self.width:,} finite numbers, which "
                f"{frame.source.place(cells.unreadable[0])} does not hold."
            )
        return {"vectors": vectors}

    def feature_names(self) -> dict[str, list[str]]:
        return vector_names(self.name, self.width)
