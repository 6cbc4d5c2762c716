"""Encoding a stream's rows from its first few, with room for what those did not show."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

from fewlabel._utils import Array, Features, Table
from fewlabel.columns._arrow import Arrow
from fewlabel.columns._cells import MISSING, Cells
from fewlabel.columns._encoder import ColumnEncoder
from fewlabel.columns._frame import Frame, Source
from fewlabel.columns._numbers import read_numbers, read_plain
from fewlabel.columns._schema import Schema, read_column
from fewlabel.columns.kinds import Category, Column, Number, Unused
from fewlabel.encoders import Choice

STREAM = Source(strict=False, piecemeal=True, largest=1e100)  # beyond that, sums of squares overflow
_CODE_BITS = 16
_FEWEST_TO_JUDGE = 32  # rows


class StreamEncoder(TransformerMixin, BaseEstimator):
    """`ColumnEncoder`'s features, and some more. No cell stops it: one that cannot be read is missing.

    A column that was constant or empty gets a number: how far it has since moved. A category that has no flag
    gets a pattern of signs of length 1, which is nearly at right angles to any other's.
    """

    def __init__(self, encoder: Any = None) -> None:
        self.encoder = encoder

    def fit(self, X: Table, y: Any = None, erased: Mapping[str, int] | None = None) -> Self:
        """`erased` says, by column, how many of the first rows have lost their cell."""
        frame, erased = replace(Frame.of_any(X, STREAM), encoders=Choice.of(self.encoder)), erased or {}
        columns = [_read(cells, frame, erased.get(str(cells.name))) for cells in frame.columns]
        schema = Schema(tuple(columns))
        self.encoder_ = ColumnEncoder() if schema.used else None
        if self.encoder_:
            self.encoder_.fit_schema(schema, frame)
        is_idle = [isinstance(c, Unused) and c.reading.endswith(("constant", "empty")) for c in columns]
        idle = list(compress(frame.columns, is_idle))
        firsts = {cells.name: _numbers(cells, frame)[0] for cells in idle}
        self.origins_ = {name: float(np.nan_to_num(first)) for name, first in firsts.items()}
        words = [Category(c.name, "", tuple(c.distinct[0])) for c in idle if np.isnan(firsts[c.name])]
        self.categories_ = [column for column in columns if isinstance(column, Category)] + words
        self.columns_ = schema.readings | dict.fromkeys(firsts, "constant at first")
        return self

    def transform(self, X: Table) -> Features:
        frame = Frame.of_any(X, STREAM)
        usual = self.encoder_.transform(frame) if self.encoder_ else np.empty((frame.rows, 0), np.float32)
        places = frame.find(list(self.origins_), list(self.columns_))
        numbers = np.reshape([_numbers(frame[at], frame) for at in places], (len(places), frame.rows))
        extras = [np.arcsinh(np.nan_to_num(numbers.T - list(self.origins_.values())))]
        if self.categories_ or not (self.encoder_ or self.origins_):
            places = frame.find([column.name for column in self.categories_], list(self.columns_))
            codes = map(self._codes, self.categories_, map(frame.__getitem__, places))
            extras.append(sum(codes, np.zeros((frame.rows, _CODE_BITS))))
        extra = np.hstack(extras, dtype=np.float32)
        return sp.hstack([usual, sp.csr_array(extra)], "csr") if sp.issparse(usual) else np.c_[usual, extra]

    @property
    def _used(self) -> list[Column]:
        return self.encoder_.reader_.used if self.encoder_ else []

    @property
    def flagged_words(self) -> list[str]:
        """Those that recurred in place of a number."""
        return [word for column in self._used if isinstance(column, Number) for word in column.levels if word]

    def frame_of(self, flat: Arrow, names: list[str], source: Source) -> Frame:
        """As `rows_as_frame`, but bare numbers are read all at once, so that width costs few calls."""
        mark = source.mark or source.usual_mark
        numeric = all(isinstance(column, Number) and column.notation in ("", mark) for column in self._used)
        if numeric and not self.categories_:
            numbers = read_plain(flat, mark).reshape(-1, len(names))
            if (np.abs(numbers) < source.largest).all():
                return Frame.of_pandas(pd.DataFrame(numbers, columns=names), source)
        return rows_as_frame(flat, names, source)

    def _codes(self, column: Category, cells: Cells) -> Array:
        texts, codes = cells.distinct
        new = (column.positions(texts) < 0) & ~np.isin(texts, MISSING)
        if column.name in self.origins_:
            new &= np.isnan(read_numbers(cells.text.unique()))
        hashes = [zlib.crc32(f"{column.name}={column.key(text)}".encode()) for text in texts]
        bits = np.array(hashes, np.int64)[:, None] >> np.arange(_CODE_BITS) & 1
        return (new[:, None] * (2 * bits - 1) / np.sqrt(_CODE_BITS))[codes]


def rows_as_frame(flat: Arrow, names: list[str], source: Source) -> Frame:
    """From the cells of whole rows, one row after another."""
    starts = np.arange(0, len(flat), len(names))
    columns = {name: flat.take(starts + at) for at, name in enumerate(names)}
    return Frame.of_columns(columns, len(starts), source)


def _read(cells: Cells, frame: Frame, erased: int | None) -> Column:
    """A column with erased cells is judged by the later rows alone, once there are enough."""
    if erased is not None:
        if frame.rows - erased < _FEWEST_TO_JUDGE:
            return Unused.because(cells, "as before the stream was resumed")
        cells = Cells(cells.name, cells.arrow[erased:])
    return read_column(cells, frame)


def _numbers(cells: Cells, frame: Frame) -> Array:
    """NaN for a word."""
    source = frame.source
    values = cells.typed[1] if cells.typed else read_numbers(cells.text, source.mark or source.usual_mark)
    return np.where(np.abs(values) < np.float64(STREAM.largest), values, np.nan)
