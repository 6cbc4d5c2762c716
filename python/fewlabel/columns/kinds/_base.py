"""What every kind of column does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils import MAX_INDEX, Array, Caching, Features, Sparse
from fewlabel.columns._arrow import is_opaque
from fewlabel.columns._cells import TAGS, Cells
from fewlabel.columns._frame import Frame

KINDS: dict[str, type["Column"]] = {}  # by their names in a saved model, in the order in which they are tried
SET_ASIDE = "set aside"


class Flags(NamedTuple):
    positions: Array  # of each row's flag; negative for none
    width: int


Encoded: TypeAlias = dict[str, Features | Flags]  # by the name of the block that they join


@dataclass(frozen=True)
class Column(Caching):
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

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        return {}

    def encode_usual(self, value: Any, frame: Frame) -> Encoded | None:
        """What `encode` gives for one Python value, if that needs no parsing."""
        return None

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


def one_hot(flags: Sequence[Flags]) -> Sparse:
    """Side by side."""
    positions, widths = zip(*flags, strict=True)
    places, ends = np.array(positions, np.int32).T, np.cumsum(widths, dtype=np.int32)
    starts = np.zeros(len(places) + 1, np.int64)
    np.cumsum(np.count_nonzero(found := places >= 0, axis=1), out=starts[1:])
    columns = (places + (ends - np.array(widths, np.int32)))[found]
    starts = starts.astype(np.int32) if len(columns) <= MAX_INDEX else starts
    return sp.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(places), ends[-1]))


def flag_names(name: str | int, levels: tuple[str, ...]) -> list[str]:
    return [f"{name} = {level}" if level else f"{name} is missing" for level in levels]


def vector_names(name: str | int, width: int) -> dict[str, list[str]]:
    return {"vectors": [f"{name}[{at}]" for at in range(width)]}


def count_missing(count: int | np.integer) -> str:
    return f", {count:,} missing" if count else ""
