"""The inner model when none is given."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler, normalize
from sklearn.utils import assert_all_finite

from fewlabel._typing import Array, Features, Table
from fewlabel._validation import check_features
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
    if is_text(table):
        steps = [FunctionTransformer(_as_texts), CountVectorizer(), FunctionTransformer(_as_documents)]
    else:
        numbers = _as_numbers(table)
        if sp.issparse(numbers) and numbers.min() >= 0:
            steps = [FunctionTransformer(_as_documents)]
        else:
            scaler = MaxAbsScaler() if sp.issparse(numbers) else StandardScaler()
            preprocessing = make_pipeline(FunctionTransformer(_as_numbers), scaler)
            return preprocessing, preprocessing.fit_transform(table), LogisticRegression(max_iter=1000)
    preprocessing = make_pipeline(*steps)
    documents = preprocessing.fit_transform(table)
    # Smoothing towards the corpus: adding one to every word of a large vocabulary drowns a few labels.
    frequencies = 0.01 + documents.sum(axis=0)
    return preprocessing, documents, EvenlySmoothedNB(alpha=_PSEUDO_COUNT * frequencies / frequencies.mean())


def _as_texts(table: Table) -> list[str]:
    """A missing text is an empty one."""
    table = as_table(table)
    if not is_text(table):
        raise ValueError("The model was fitted on text, so X must hold a string for each row.")
    return [text if isinstance(text, str) else "" for text in np.asarray(table).ravel()]


def _as_numbers(table: Table) -> Features:
    numbers = check_features(table).astype(np.float64, copy=False)
    assert_all_finite(numbers, input_name="X")
    return numbers


def _as_documents(table: Table) -> Features:
    counts = sp.csr_array(_as_numbers(table))
    if counts.min() < 0:
        raise ValueError("Negative values in X: the model was fitted on counts.")
    return _DOCUMENT_LENGTH * normalize(counts, "l1")
