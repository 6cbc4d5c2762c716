"""Numbers, also as text. A percentage is a fraction, as it is in a spreadsheet."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import MIXED, matching, to_numpy
from fewlabel.columns._cells import Cells
from fewlabel.columns._frame import Frame
from fewlabel.columns._identifiers import named_as_identifier, numbers_rows
from fewlabel.columns._numbers import (
    ABBREVIATED,
    AMBIGUOUS,
    CODE,
    FACTORS,
    evident_mark,
    read_amount,
    read_amounts,
)
from fewlabel.columns.kinds._base import Column, Encoded, Flags, Unused
from fewlabel.columns.kinds._quantity import Quantity

_MOST_CODES = 0.02  # a share of the cells
_LARGEST_FRACTION = 2  # a bare number beyond this many times 100% is no fraction


@dataclass(frozen=True)
class Number(Quantity, kind="number", rank=10):
    unit: str = ""
    per_cent: float = 100.0  # the divisor of a percentage; 0 if it could mean either 45 or 0.45
    largest_fraction: float = 0.0  # a bare number beyond it is a percentage without its sign; 0 for never

    @classmethod
    def probe(cls, cells: Cells) -> Array:
        return np.array([not np.isnan(value) for value, _ in cells.once(_amounts_in_sample)], bool)

    @classmethod
    def notice(cls, cells: Cells, frame: Frame) -> Self:
        if cells.typed:
            return cls(cells.name, "")
        units = Counter(unit for value, unit in cells.once(_amounts_in_sample) if not np.isnan(value))
        unit = max(sorted(units), key=units.__getitem__)
        if (
            len(units) > 1
            and units.keys() <= FACTORS.keys()
            and matching(cells.sample[0], r".*\d[kKMB]").any()
        ):
            unit = ABBREVIATED
        column = cls(cells.name, "", shown=cells.once(shown_mark), unit=unit)
        column = replace(column, notation=column.mark(cells, frame))
        if column.unit != "%":
            return column
        numbers, percent = cells.once(_amounts, column.notation or ".", "%")
        largest = np.abs(numbers[percent & np.isfinite(numbers)]).max(initial=100) / 100
        return replace(column, largest_fraction=float(_LARGEST_FRACTION * largest))

    def mark(self, cells: Cells, frame: Frame) -> str:
        """The decimal mark; empty if it is unknown, and makes no difference."""
        source = frame.source
        if not cells.typed and cells.are_coded_numbers:
            return "."
        if source.mark or (source.piecemeal and self.parts):
            return source.mark or self.notation or source.usual_mark
        if not (cells.once(shown_mark) or len(cells.once(_ambiguous_rows))):
            return source.usual_mark if source.piecemeal else self.notation
        if known := self.settle(cells, frame, shown_mark):
            return known
        texts = cells.text.take(rows := cells.once(_ambiguous_rows))
        if source.doubtful_marks and (bad := matching(texts, f".*[{source.doubtful_marks}].*")).any():
            row = rows[bad][0]
            raise ValueError(
                f"{source.place(row)}, column {cells.name!r}: the mark in "
                f"{cells.text[row].as_py()!r} could separate decimals or thousands. Name the --decimal mark."
            )
        cells.assumed = source.usual_mark == "," or bool(matching(texts, ".*,.*").any())
        return source.usual_mark

    def parse(self, cells: Cells, frame: Frame) -> Array:
        numbers, percent = cells.once(_amounts, self.mark(cells, frame) or ".", self.unit)
        bare = self._signed(numbers)
        return np.where(percent, numbers / (self.per_cent or np.nan), bare) if percent.any() else bare

    def _signed(self, numbers: Array) -> Array:
        most = self.largest_fraction
        return np.where(np.abs(numbers) > most, numbers / 100, numbers) if most else numbers

    def read(self, cells: Cells, frame: Frame) -> tuple[Array, Array]:
        values, words = super().read(cells, frame)
        return self._signed(values) if cells.typed else values, words

    def complete(self, cells: Cells, values: Array, sample: Array) -> Column | None:
        if numbers_rows(self.name, values.astype(np.float64, copy=False)):
            return Unused.because(cells, "identifier (it numbers the rows)")
        if np.all(sample == np.floor(sample)):
            plainly_numbers = cells.typed and np.abs(sample).max() < 1e15
            if named_as_identifier(self.name) or (not plainly_numbers and _are_codes(cells)):
                return None
        reading = "number" + f" ({self.unit})" * bool(self.unit)
        reading += " with a decimal comma" * (self.notation == ",")
        fractions = self.unit == "%" if self.unit else np.mean(np.abs(sample) <= _LARGEST_FRACTION) >= 0.5
        return replace(self, reading=reading, parts=("number",), per_cent=100.0 * bool(fractions))

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        cells.mark = "." if cells.typed else self.mark(cells, frame) or "."
        return super().encode(cells, frame)

    def encode_usual(self, value: Any, frame: Frame) -> Encoded | None:
        if (
            type(value) not in (int, float)
            or not abs(value) < min(frame.source.largest, 1e15)
            or self.largest_fraction
        ):
            return None
        numbers: Encoded = {"numbers": np.array([[value]], float)}
        return numbers | {"flags": Flags(np.array([-1]), len(self.levels))} if self.levels else numbers

    @property
    def is_plain(self) -> bool:
        """Whether a finite float is its own feature."""
        return not (self.levels or self.largest_fraction)


def shown_mark(cells: Cells) -> str:
    return "" if cells.typed else evident_mark(cells.written)


def _ambiguous_rows(cells: Cells) -> Array:
    return np.flatnonzero(matching(cells.written, AMBIGUOUS))


def _amounts_in_sample(cells: Cells) -> list[tuple[float, str]]:
    texts = cells.sample[0].to_pylist()
    if matching(cells.sample[0], r"-?\d+(?:\.\d+)?").all():  # the usual case, many times sooner
        return [(float(text), "") for text in texts]
    return list(map(read_amount, texts))


def _amounts(cells: Cells, mark: str, unit: str) -> tuple[Array, Array]:
    numbers, percent = read_amounts(cells.written, mark, unit)
    if cells.arrow.type == MIXED:
        numbers = np.where(np.isnan(numbers), to_numpy(pc.struct_field(cells.arrow, "cell_number")), numbers)
    return numbers, percent


def _are_codes(cells: Cells) -> bool:
    floats = cells.typed and not str(cells.arrow.type).startswith(("int", "uint", "decimal"))
    return not floats and bool(matching(cells.sample[0], CODE).mean() > _MOST_CODES)
