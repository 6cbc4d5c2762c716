"""Encoding a stream's rows from its first few, with room for what those did not show."""

import zlib
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

from fewlabel._typing import Array, Features
from fewlabel.columns._cells import BLANK, Cells, says_missing
from fewlabel.columns._column import Column
from fewlabel.columns._encoder import ColumnEncoder
from fewlabel.columns._quantities import parse
from fewlabel.columns._reading import read_column

_CODE_BITS = 16
_LARGEST = 1e100


class StreamEncoder(TransformerMixin, BaseEstimator):
    """`ColumnEncoder`'s features of a frame of floats and text, and some more.

    A column that was constant or empty gets a number: how far it has since moved. A category that has no flag
    gets a pattern of signs of length 1, which is nearly at right angles to any other's.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        columns = [_read(name, cells) for name, cells in X.items()]
        idle = [one.name for one in columns if one.kind == "unused" and X[one.name].nunique() <= 1]
        used = [one.name for one in columns if one.kind != "unused"]
        self.encoder_ = ColumnEncoder().fit(X[used]) if used else None
        self.origins_ = dict(zip(idle, np.nan_to_num(_numbers(X[idle][:1])[0]).tolist(), strict=True))
        self.levels_ = {one.name: one.levels for one in columns if one.kind == "category"}
        self.levels_ |= {name: tuple(Cells.of(X[name]).texts) for name in idle if X[name].dtype.kind != "f"}
        self.columns_ = {one.name: one.reading for one in columns} | dict.fromkeys(idle, "constant at first")
        return self

    def transform(self, X: pd.DataFrame) -> Features:
        moves = _numbers(X[list(self.origins_)]) - list(self.origins_.values())
        extras = [np.arcsinh(np.nan_to_num(moves))]
        if self.levels_ or not (self.encoder_ or self.origins_):
            codes = [self._codes(name, X[name]) for name in self.levels_]
            extras.append(sum(codes, np.zeros((len(X), _CODE_BITS))))
        extra = np.hstack(extras, dtype=np.float32)
        if self.encoder_ is None:
            return extra
        readable = X.copy(deep=False)
        for name, rows in self.unreadable(X).items():
            readable[name] = X[name].mask(rows)
        usual = self.encoder_.transform(readable)
        return (
            sp.hstack([usual, sp.csr_array(extra)], "csr")
            if sp.issparse(usual)
            else np.hstack([usual, extra])
        )

    def unreadable(self, X: pd.DataFrame) -> dict[str | int, Array]:
        """By column, the texts that should be dates or amounts but are not. They count as missing."""
        found = {}
        for one in self.encoder_.reader_.used if self.encoder_ else []:
            if one.kind in ("number", "date", "duration") and X[one.name].dtype.kind != "f":
                texts, codes = Cells.of(X[one.name])
                known = np.isfinite(parse(texts, one.kind, one.notation)) | says_missing(texts)
                if (rows := ~(known | pd.Index(texts).isin(one.levels))[codes]).any():
                    found[one.name] = rows
        return found

    def _codes(self, name: str | int, column: pd.Series) -> Array:
        cells = Cells.of(column)
        new = ~pd.Index(cells.texts).isin([BLANK, *self.levels_[name]])
        if name in self.origins_:
            new &= pd.isna(pd.to_numeric(cells.texts, errors="coerce"))
        hashes = np.array([zlib.crc32(f"{name}={text}".encode()) for text in cells.texts], np.int64)
        bits = hashes[:, None] >> np.arange(_CODE_BITS) & 1
        return (new[:, None] * (2 * bits - 1) / np.sqrt(_CODE_BITS))[cells.codes]


def _read(name: str, cells: pd.Series) -> Column:
    try:
        return read_column(name, cells)
    except ValueError:  # as for the text "inf". One cell must not stop a stream
        return Column(name, "unused", "set aside: unreadable")


def _numbers(frame: pd.DataFrame) -> Array:
    """NaN for a word."""
    numbers = frame.copy(deep=False)
    for name in frame.columns[[dtype.kind != "f" for dtype in frame.dtypes]]:
        numbers[name] = pd.to_numeric(frame[name], errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)
