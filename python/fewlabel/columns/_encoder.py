"""A raw data frame as one matrix, for estimators that take only numbers."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.validation import check_is_fitted

from fewlabel._stats import fit_scaling
from fewlabel._utils import Array, Features, Table, require_row_order
from fewlabel.columns._cells import spread
from fewlabel.columns._frame import Frame
from fewlabel.columns._schema import Blocks, Schema
from fewlabel.labels import may_be_labeled

_SAMPLE_ROWS = 20_000
_MOST_DENSE_FLAGS = 500


class ColumnEncoder(TransformerMixin, BaseEstimator):
    """Turns a raw data frame into one matrix in which no column outweighs the others by its units.

    Numbers and dates are scaled, categories become flags of 0 or 1, free text becomes tf-idf weights, and
    vectors are centred. The matrix is float32, sparse if there is free text or there are over 500 flags,
    and else dense.

    Parameters
    ----------
    encoder : None, "auto", str, path or object
        What turns free text and pictures into vectors, as for `AutoClassifier`. By default nothing does.

    Attributes
    ----------
    columns_ : dict
        For each column, a short phrase on how it is read or why it was set aside.

    Examples
    --------
    >>> import pandas as pd
    >>> from fewlabel.columns import ColumnEncoder
    >>> frame = pd.DataFrame({"id": [1, 2, 3], "price": ["$1,200.50", "$980", "$75"]})
    >>> ColumnEncoder().fit(frame).get_feature_names_out().tolist()
    ['price']
    """

    def __init__(self, encoder: Any = None) -> None:
        self.encoder = encoder

    def fit(self, X: Table, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Table, y: Any = None) -> Features:
        return self._join(self._fit(X, y))

    def transform(self, X: Table) -> Features:
        check_is_fitted(self)
        return self._join(self.reader_.blocks(Frame.of_any(X)))

    @property
    def columns_(self) -> dict[str | int, str]:
        return dict(self.reader_.readings)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as "age", "joined: weekday", "colour = red" and "note has refund"."""
        check_is_fitted(self)
        return np.array(self.reader_.feature_names(), dtype=object)

    def _fit(self, X: Table, y: Any) -> Blocks:
        frame = Frame.of_any(X)
        require_row_order(X, y)
        labeled = None if y is None else may_be_labeled(y, frame.rows)
        return self.fit_schema(Schema.fit(frame, labeled, self.encoder), frame)

    def fit_schema(self, reader: Schema, frame: Frame) -> Blocks:
        """Settle the scales of columns whose reading is known."""
        numbers, _, words, vectors = blocks = reader.blocks(frame)
        scaling = None
        if numbers.shape[1]:
            # With each column's extremes, so that one that varies in few rows is not taken for a constant.
            extremes = [numbers.argmin(0), numbers.argmax(0)]
            rows = np.union1d(spread(np.arange(frame.rows), _SAMPLE_ROWS), extremes)
            scaling = fit_scaling(numbers[rows])
        self.idf_ = TfidfTransformer().fit(words).idf_ if words.shape[1] else None
        sample, length = spread(np.arange(frame.rows), _SAMPLE_ROWS), float(words.shape[1] > 0)
        self.centering_ = reader.fit_centering(vectors[sample], length) if reader.embedded else None
        self.reader_, self.scaling_, self.n_features_in_ = reader, scaling, len(reader.columns)
        return blocks

    def _join(self, blocks: Blocks) -> Features:
        numbers, flags, words, vectors = blocks
        if self.scaling_ is not None:
            numbers = self.scaling_(numbers)
        if self.centering_ is not None:
            vectors = self.centering_(vectors)
        if self.idf_ is None and flags.shape[1] <= _MOST_DENSE_FLAGS:
            parts = [numbers, flags.toarray(), vectors]
            matrix = np.empty((len(numbers), sum(part.shape[1] for part in parts)), dtype=np.float32)
            return np.concatenate(parts, axis=1, out=matrix)
        if self.idf_ is not None and len(numbers):
            weighting = TfidfTransformer(sublinear_tf=True)
            weighting.idf_ = self.idf_
            words = sp.csr_array(weighting.transform(words))
        return sp.hstack([sp.csr_array(numbers), flags, words, sp.csr_array(vectors)], "csr", np.float32)
