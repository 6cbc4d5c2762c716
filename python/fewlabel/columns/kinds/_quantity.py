"""What numbers, dates and durations share: a value for each cell, with gaps filled in and flagged."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import TEXT, among, to_numpy
from fewlabel.columns._cells import BLANK, MISSING, Cells, spread
from fewlabel.columns._frame import Frame
from fewlabel.columns.kinds._base import Column, Encoded, Flags, Unused, count_missing, flag_names

_MOST_WORDS = 5  # flags for what a column holds in place of its quantity, such as "refused"
_MOST_STRAYS = 0.05  # this share of words is always taken for slips
_FEW_VALUES, _MOST_DECLARED = 30, 100
_SAMPLE_ROWS = 20_000  # for a median


@dataclass(frozen=True)
class Quantity(Column):
    notation: str = ""  # the decimal mark, or the order of day and month; empty if no cell needed one
    shown: str = ""  # that which the training cells themselves showed
    parts: tuple[str, ...] = ()  # the numbers that it yields
    fills: tuple[float, ...] = ()  # for each of those, what stands in for a missing value
    levels: tuple[str, ...] = ()  # what has a flag: a blank, and words
    lenient: bool = False  # whether the training rows had words

    @classmethod
    def probe(cls, cells: Cells) -> Array:
        """Which cells of the sample might be of this kind."""
        raise NotImplementedError

    @classmethod
    def notice(cls, cells: Cells, frame: Frame) -> Self:
        """A column that knows only how these cells are written."""
        return cls(cells.name, "")

    def parse(self, cells: Cells, frame: Frame) -> Array:
        """The values of cells whose type is not this quantity, or NaN."""
        raise NotImplementedError

    def complete(self, cells: Cells, values: Array, sample: Array) -> Column | None:
        """With the reading and the parts, from all values and some of them; or else what the cells are."""
        raise NotImplementedError

    def split(self, values: Array) -> list[Array]:
        return [values]

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if (cells.typed[0] != cls.kind) if cells.typed else not cls._is_likely(cells):
            return None
        column = cls.notice(cells, frame)
        values, words = column.read(cells, frame)
        present = values[~gaps] if (gaps := np.isnan(values)).any() else values
        if len(words) > max(1, _MOST_STRAYS * len(present)) or 0 < len(present) <= len(words):
            kinds, strays = len(np.unique(present)), len(cells.text.take(words).unique())
            if kinds < (0.6 if kinds + strays > _FEW_VALUES else 0.8) * (kinds + strays):
                return None
        if len(present) == 0 or present.min() == present.max():
            # Whether there is a value may still matter, and that is a category.
            return Unused.because(cells, "constant") if len(present) == len(values) else None
        sample = spread(present, _SAMPLE_ROWS)
        found = column.complete(cells, present, sample)
        if not isinstance(found, Quantity):
            return found
        missing = len(values) - len(present) - len(words)
        counts = Counter(cells.text.take(words).to_pylist() if len(words) else [])
        ranked = sorted((-count, word) for word, count in counts.items() if count > 1)[:_MOST_WORDS]
        strays_read = f", {len(words):,} unreadable (such as {next(iter(counts))[:20]!r})" if counts else ""
        fills = tuple(float(np.quantile(part, 0.5, method="higher")) for part in found.split(sample))
        levels = (*[BLANK] * bool(missing), *sorted(word for _, word in ranked))
        reading = found.reading + count_missing(missing) + strays_read
        return replace(found, reading=reading, fills=fills, levels=levels, lenient=bool(counts))

    @classmethod
    def _is_likely(cls, cells: Cells) -> bool:
        if pa.types.is_dictionary(cells.arrow.type) and len(cells.counts) <= _MOST_DECLARED:
            return False
        read, counts = cls.probe(cells), cells.sample[1]
        return bool(read.any() and max(read.mean(), np.average(read, weights=counts)) >= 0.5)

    def settle(self, cells: Cells, frame: Frame, evidence: Callable[[Cells], str]) -> str:
        """The notation of these cells: that of the training rows, unless the table shows another."""
        if frame.source.piecemeal and self.parts:
            return self.notation
        if own := cells.once(evidence):
            return (self.notation or own) if own == self.shown else own
        return frame.agreed(evidence, news=bool(self.notation)) or self.notation

    def read(self, cells: Cells, frame: Frame) -> tuple[Array, Array]:
        """The values, NaN where there is none; and the rows that hold a word instead."""
        words = np.empty(0, np.intp)
        if cells.typed and cells.typed[0] == self.kind:
            values = np.ascontiguousarray(cells.typed[1])
        else:
            values = self.parse(cells, frame)
            if flagged := [level for level in self.levels if level]:
                values = np.where(among(cells.text, flagged), np.nan, values)
            if len(words := np.flatnonzero(np.isnan(values))):
                texts = cells.text.take(words)
                words = words[~among(texts, MISSING) | among(texts, flagged)]
        cells.unreadable = np.flatnonzero(np.abs(values) >= np.float64(frame.source.largest))
        if not len(cells.unreadable):
            return values, words
        if frame.source.strict:
            where = f"Column {self.name!r} holds infinity, first at {frame.source.place(cells.unreadable[0])}"
            raise ValueError(f"{where}. Replace it with a number, or leave the cell empty.")
        return np.where(np.abs(values) >= np.float64(frame.source.largest), np.nan, values), words

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        values, words = self.read(cells, frame)
        gaps, cells.expected = np.isnan(values), self.expected
        flags = gaps - 1 if BLANK in self.levels else np.full(len(values), -1)
        if len(words):
            found = to_numpy(pc.index_in(cells.text.take(words), pa.array(self.levels, TEXT)).fill_null(-1))
            cells.unreadable = np.union1d(cells.unreadable, words[found < 0])
            if self.lenient:
                flags[words] = found
            elif frame.source.strict:
                word = cells.text[words[0]].as_py()[:40]
                raise ValueError(
                    f"Column {self.name!r} held {cells.expected} when the model was fitted, but {word!r} "
                    "cannot be read as one. Correct it, or leave the cell empty."
                )
        parts = self.split(values)
        if gaps.any():
            parts = [np.where(gaps, fill, part) for part, fill in zip(parts, self.fills, strict=True)]
        numbers: Encoded = {"numbers": np.array(parts).T}
        return numbers | {"flags": Flags(flags, len(self.levels))} if self.levels else numbers

    @property
    def expected(self) -> str:
        return f"{self.kind}s"

    def feature_names(self) -> dict[str, list[str]]:
        numbers = [f"{self.name}: {part}" if i else str(self.name) for i, part in enumerate(self.parts)]
        return {"numbers": numbers, "flags": flag_names(self.name, self.levels)}
