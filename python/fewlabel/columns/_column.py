"""How one column is turned into features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import OneHotEncoder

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
        if typed_quantity(column) == "number":
            cells = cells._replace(texts=self._restore_codes(cells.texts))
        return [], self._flags(cells), None

    def _quantities(self, column: pd.Series, quantity: Quantity) -> tuple[list[Array], Sparse | None]:
        if typed_quantity(column) == quantity:
            values = typed_values(column)
            cells = Cells(np.array(["0", BLANK], dtype=object), np.isnan(values).view(np.int8))
        else:
            texts, codes = Cells.of(column)
            distinct = parse(texts, quantity, self.notation)
            values, cells = distinct[codes], Cells(np.where(says_missing(texts), BLANK, texts), codes)
            if not self.lenient and len(odd := texts[np.isnan(distinct) & (cells.texts != BLANK)]):
                raise ValueError(
                    f"Column {self.name!r} held {quantity}s when the model was fitted, but {odd[0][:40]!r} "
                    "cannot be read as one. Correct it, or leave the cell empty."
                )
        refuse_infinity(self.name, values)
        missing = np.isnan(values)
        numbers = [date_part(values, part) for part in self.parts] if quantity == "date" else [values]
        if missing.any():
            numbers = [np.where(missing, fill, part) for part, fill in zip(numbers, self.fills, strict=True)]
        return numbers, self._flags(cells)

    def _restore_codes(self, texts: Array) -> Array:
        """Whatever read these rows as numbers has made 7 of the code "007", and 1 of True."""
        numbers = parse(np.array(self.levels, dtype=object), "number", ".")
        meant = {bit: word for bit, word in [("0", "False"), ("1", "True")] if word in self.levels}
        meant |= {spell(n): level for n, level in zip(numbers, self.levels, strict=True) if not np.isnan(n)}
        return np.array([text if text in self.levels else meant.get(text, text) for text in texts], object)

    def _flags(self, cells: Cells) -> Sparse | None:
        if not self.levels:
            return None
        if len(cells.codes) == 0:
            return sp.csr_array((0, len(self.levels)), dtype=np.float32)
        encoder = OneHotEncoder(categories=[list(self.levels)], handle_unknown="ignore", dtype=np.float32)
        return sp.csr_array(encoder.set_output(transform="default").fit_transform(cells.texts[:, None]))[
            cells.codes
        ]


def refuse_infinity(name: str | int, values: Array) -> None:
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} holds infinity, first at position {infinite.argmax()}. "
            "Replace it with a number, or leave the cell empty."
        )
