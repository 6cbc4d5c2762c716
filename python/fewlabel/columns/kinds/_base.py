"""What every kind of column does."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils import Array, Features, Sparse
from fewlabel.columns._arrow import is_opaque
from fewlabel.columns._cells import TAGS, Cells
from fewlabel.columns._frame import Frame

KINDS: dict[str, type["Column"]] = {}  # by their names in a saved model, in the order in which they are tried
SET_ASIDE = "set aside"


@dataclass(frozen=True)
class Column:
    """How one column is read. Its fields are text, numbers and tuples of those, so that it can be stored."""

    name: str | int
    reading: str  # for people

    kind: ClassVar[str]
    rank: ClassVar[int]  # the lowest that claims a column gets it

    def __init_subclass__(cls, kind: str = "", rank: int = 0) -> None:
        if kind:
            cls.kind, cls.rank = kind, rank
            kinds = sorted([*KINDS.values(), cls], key=lambda each: each.rank)
            KINDS.clear()
            KINDS.update({f"{each.kind.capitalize()}Column": each for each in kinds})

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> "Column | None":
        """How to read these cells, or None if they are not of this kind."""
        raise NotImplementedError

    def encode(self, cells: Cells, frame: Frame) -> dict[str, Features]:
        """The features, by the name of the block that they join."""
        return {}

    def feature_names(self) -> dict[str, list[str]]:
        return {}


@dataclass(frozen=True)
class Unused(Column, kind="unused", rank=0):
    @classmethod
    def because(cls, cells: Cells | Column, reason: str) -> "Unused":
        return cls(cells.name, f"{SET_ASIDE}: {reason}")

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if cells.typed or not isinstance(cells.stored, pa.Array | pa.ChunkedArray):
            return None
        opaque = is_opaque(cells.arrow) and cells.arrow.type != TAGS
        return cls.because(cells, "lists, records or bytes") if opaque else None


def one_hot(positions: Array, width: int) -> Sparse:
    """A row for each position, with a 1 there unless it is negative."""
    found = positions >= 0
    starts = np.concatenate([[0], np.cumsum(found)]).astype(np.int32)
    parts = np.ones(starts[-1], np.float32), positions[found].astype(np.int32), starts
    return sp.csr_array(parts, shape=(len(positions), width))


def flag_names(name: str | int, levels: tuple[str, ...]) -> list[str]:
    return [f"{name} = {level}" if level else f"{name} is missing" for level in levels]


def vector_names(name: str | int, width: int) -> dict[str, list[str]]:
    return {"vectors": [f"{name}[{at}]" for at in range(width)]}


def count_missing(count: int | np.integer) -> str:
    return f", {count:,} missing" if count else ""
