"""How one column is turned into features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._typing import Array, Sparse
from fewlabel.columns._cells import BLANK, Cells, says_missing, spell
from fewlabel.columns._quantities import Quantity, date_part, parse, typed_quantity, typed_values
from fewlabel.columns._words import count_words


@dataclass(frozen=True)
class Column:
    name: str | int
    kind: Quantity | Literal["category", "text", "unused"]
    reading: str  # for people
    notation: str = ""  # how a quantity is written when it comes as text
    parts: tuple[str, ...] = ()  # the numbers that a quantity yields
    fills: tuple[float, ...] = ()  # for each of those, what stands in for a missing value
    levels: tuple[str, ...] = ()  # the values that have a flag: categories, or what a quantity holds instead
    vocabulary: tuple[str, ...] = ()
    lenient: bool = False  # whether the training rows had words in place of the quantity

    def encode(self, column: pd.Series) -> tuple[list[Array], Sparse | None, Sparse | None]:
        """This column's numbers, flags and words."""
        if self.kind in ("number", "date", "duration"):
            return *self._quantities(column, self.kind), None
        cells = Cells.of(column)
        if self.kind == "text":
            return [], None, count_words(cells.texts, self.vocabulary)[cells.codes]
        return [], self._flags(self._positions(cells.texts, typed_quantity(column))[cells.codes]), None

    def _quantities(self, column: pd.Series, quantity: Quantity) -> tuple[list[Array], Sparse | None]:
        if typed_quantity(column) == quantity:
            values = typed_values(column)
            positions = np.where(np.isnan(values), self._positions([BLANK])[0], -1) if self.levels else None
        else:
            cells = Cells.of(column)
            distinct = parse(cells.texts, quantity, self.notation)
            words = np.where(says_missing(cells.texts), BLANK, cells.texts)
            if not self.lenient and len(odd := words[np.isnan(distinct) & (words != BLANK)]):
                raise ValueError(
                    f"Column {self.name!r} held {quantity}s when the model was fitted, but {odd[0][:40]!r} "
                    "cannot be read as one. Correct it, or leave the cell empty."
                )
            values, positions = distinct[cells.codes], self._positions(words)[cells.codes]
        refuse_infinity(self.name, values)
        missing = np.isnan(values)
        numbers = [date_part(values, part) for part in self.parts] if quantity == "date" else [values]
        if missing.any():
            numbers = [np.where(missing, fill, part) for part, fill in zip(numbers, self.fills, strict=True)]
        return numbers, self._flags(positions) if self.levels and positions is not None else None

    def _positions(self, texts: Array | list[str], typed: Quantity | None = None) -> Array:
        """Each text's place among the levels, or -1."""
        place = {level: position for position, level in enumerate(self.levels)}
        if typed == "number":  # whatever read these rows has made 7 of the code "007", or 1 of True
            numbers = parse(np.array(self.levels, dtype=object), "number", ".")
            place = {spell(number): i for i, number in enumerate(numbers) if not np.isnan(number)} | place
            place = {
                bit: place[word] for bit, word in [("0", "False"), ("1", "True")] if word in place
            } | place
        return np.array([place.get(text, -1) for text in texts], dtype=np.int32)

    def _flags(self, positions: Array) -> Sparse:
        flagged = positions >= 0
        starts = np.zeros(len(positions) + 1, dtype=np.int32)
        np.cumsum(flagged, out=starts[1:])
        ones = np.ones(starts[-1], dtype=np.float32)
        return sp.csr_array((ones, positions[flagged], starts), shape=(len(positions), len(self.levels)))


def refuse_infinity(name: str | int, values: Array) -> None:
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} holds infinity, first at position {infinite.argmax()}. "
            "Replace it with a number, or leave the cell empty."
        )
