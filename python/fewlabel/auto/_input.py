"""Arrays, sparse matrices and data frames as blocks of numbers, flags and words; and their distinct rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._utils import Array, Features, Run, Table, as_pandas, check_features, header_of
from fewlabel.columns import Blocks, Frame, Schema
from fewlabel.graph import Points, Space

# A matrix that is wider and emptier than this is read as words, in whatever container it comes.
_MOST_COLUMNS, _LEAST_FILL = 256, 0.1


@dataclass(frozen=True)
class Reader:
    """Settled by the training rows, so that new rows are read the same way."""

    columns: Schema | None  # of a data frame
    as_words: bool = False

    @classmethod
    def fit(cls, X: Table, labeled: Array) -> tuple["Reader", Blocks]:
        frame = Frame.of(X)
        if frame is not None and not (
            _holds_numbers(X, frame) and _looks_like_words(as_pandas(X).to_numpy())
        ):
            reader = cls(Schema.fit(frame, labeled))
            return reader, reader.blocks(frame)
        try:
            reader = cls(None, _looks_like_words(features := check_features(X)))
            return reader, reader.blocks(features)
        except ValueError as error:
            if _holds_text(X):
                raise ValueError(
                    f"X holds text, which is read only from a data frame, not from {type(X).__name__}. "
                    "Pass pandas.DataFrame(X)."
                ) from error
            raise

    def blocks(self, X: Table) -> Blocks:
        """`numbers` is left sparse if X is, and is made dense a few rows at a time."""
        if self.columns is not None:
            return self.columns.blocks(Frame.of(X) or self._named(X, self.columns))
        features = check_features(X)
        nothing = sp.csr_array((features.shape[0], 0), dtype=np.float32)
        if self.as_words:
            return Blocks(nothing, nothing, sp.csr_array(features))
        return Blocks(features, nothing, nothing)

    @staticmethod
    def _named(X: Table, columns: Schema) -> pd.DataFrame:
        names = list(columns.readings)
        if np.isscalar(X) or X is None:
            example = {columns.used[0].name: [X]}
            raise ValueError(
                f"X must be a data frame, not one value. For one row, pass pandas.DataFrame({example!r:.80})."
            )
        frame = pd.DataFrame(sp.csr_array(X).toarray() if sp.issparse(X) else as_pandas(X))
        if frame.shape[1] != len(names):
            raise ValueError(f"X has {frame.shape[1]} columns, but the model was fitted on {len(names)}.")
        return frame.set_axis(names, axis=1)


def take(blocks: Blocks, rows: Array) -> Blocks:
    """A copy of some rows, with dense numbers."""
    numbers, flags, words = (block[rows] for block in blocks)
    return Blocks(numbers if isinstance(numbers, np.ndarray) else numbers.toarray(), flags, words)


def distinct_rows(blocks: Blocks, run: Run) -> Array:
    """A number for each row, the same for equal rows. Values that are not finite are refused."""
    numbers = np.zeros(blocks.numbers.shape[0], np.int64)
    for block in blocks:
        if block.shape[1]:
            points = _points(check_features(block), run)
            numbers = pd.factorize(numbers * len(points) + points.of_row)[0]
    return numbers


def _points(X: Features, run: Run) -> Points:
    sparse = sp.issparse(X)
    space = Space("euclidean", X.shape[1], sparse, np.dtype(np.float64) if sparse else X.dtype)
    return space.points(X, run)


def _holds_numbers(X: Table, frame: Frame) -> bool:
    if X is frame or len(frame.names) <= _MOST_COLUMNS:
        return False
    return all(pd.api.types.is_any_real_numeric_dtype(dtype) for dtype in set(header_of(X).dtypes))


def _holds_text(X: Table) -> bool:
    cells = np.asarray(X, dtype=object) if isinstance(X, list | tuple | pd.Series) else X
    return (
        isinstance(cells, np.ndarray)
        and cells.dtype.kind in "OUT"
        and any(isinstance(cell, str) for cell in cells.flat)
    )


def _looks_like_words(X: Features) -> bool:
    if X.shape[1] <= _MOST_COLUMNS:
        return False
    sample = X if sp.issparse(X) else X[:: len(X) // 2000 + 1]
    if not sp.issparse(X) and pd.isna(sample).any():
        return False
    filled = sample.nnz if sp.issparse(X) else np.count_nonzero(sample)
    return bool(filled < _LEAST_FILL * sample.shape[0] * sample.shape[1])
