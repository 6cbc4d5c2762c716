"""The inner model when none is given."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler, normalize
from sklearn.utils import assert_all_finite

from fewlabel._stats import word_frequencies
from fewlabel._utils import Array, Features, Table, check_features
from fewlabel.wrappers._tables import as_table, is_text

_DOCUMENT_LENGTH = 30
_PSEUDO_COUNT = 0.3  # a word, on average


class EvenlySmoothedNB(MultinomialNB):
    """Naive Bayes whose classes are smoothed in proportion to their sizes, so that small ones can win."""

    def fit(self, X: Features, y: Array, sample_weight: Array | None = None) -> Self:
        codes = np.unique(y, return_inverse=True)[1]
        sizes = np.bincount(codes, sample_weight)
        weights = (sizes.mean() / sizes)[codes]
        super().fit(X, y, weights if sample_weight is None else weights * sample_weight)
        self.class_log_prior_ = np.log(sizes / sizes.sum())
        return self


def default_model(table: Table) -> tuple[Pipeline, Features, Any]:
    """Preprocessing fitted on all rows, which needs no labels; those rows after it; and a classifier."""
    steps = [FunctionTransformer(as_texts), CountVectorizer()] if is_text(table) else []
    steps.append(FunctionTransformer(as_numbers))
    rows = make_pipeline(*steps).fit_transform(table)
    if sp.issparse(rows) and rows.min() >= 0:
        # Rows of a few words are not stretched to pass for the evidence of a whole document.
        length = float(np.clip(rows.nnz / rows.shape[0], 1, _DOCUMENT_LENGTH))
        last = FunctionTransformer(as_documents, kw_args={"length": length})
        rows = last.fit_transform(rows)
        classifier = EvenlySmoothedNB(alpha=_PSEUDO_COUNT * word_frequencies(rows.sum(axis=0)))
    else:
        last = MaxAbsScaler() if sp.issparse(rows) else StandardScaler()
        rows = last.fit_transform(rows)
        classifier = LogisticRegression(max_iter=1000, warm_start=True)  # the loss is convex
    return make_pipeline(*steps, last), rows, classifier


def as_texts(table: Table) -> list[str]:
    """A missing text is an empty one."""
    table = as_table(table)
    if not (is_text(table) or (np.size(table) == table.shape[0] and np.all(pd.isna(table)))):
        raise ValueError("The model was fitted on text, so X must hold a string for each row.")
    return [text if isinstance(text, str) else "" for text in np.asarray(table).ravel()]


def as_numbers(table: Table) -> Features:
    try:
        numbers = check_features(table).astype(np.float64, copy=False)
    except ValueError as error:
        if "string" not in str(error):
            raise
        raise ValueError(
            f"The default inner model takes numbers, or one column that holds only text ({error}). Join "
            "several texts into one, give each its own view, or pass a pipeline that encodes the columns."
        ) from error
    assert_all_finite(numbers, input_name="X")
    return numbers


def as_documents(numbers: Features, length: float) -> Features:
    counts = sp.csr_array(numbers)
    if counts.min() < 0:
        raise ValueError("Negative values in X: the model was fitted on counts.")
    return length * normalize(counts, "l1")
