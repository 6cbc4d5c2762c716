"""Documents, and the EM steps for multinomial components."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from fewlabel._operators import Operator
from fewlabel._stats import word_frequencies
from fewlabel._utils import Array, Features, Run, Sparse, core, in_blocks, sparse_parts
from fewlabel.mixtures._em import Mixture, Supervision, by_class, class_posteriors

LARGEST_COUNT = 1e100  # sums of counts times logarithms then stay finite


def check_counts(X: Features) -> Features:
    assert_all_finite(X, input_name="X")
    values = X.data if sp.issparse(X) else X.reshape(-1)
    if values.min(initial=0) < 0:
        at, fault = (
            values.argmin(),
            "Negative values in data: NaiveBayesEM needs counts or other weights of at least 0",
        )
    elif float(values.max(initial=0)) > LARGEST_COUNT:
        at, fault = values.argmax(), f"Values may not pass {LARGEST_COUNT:g}"
    else:
        return X
    row = np.searchsorted(X.indptr, at, side="right") - 1 if sp.issparse(X) else at // X.shape[1]
    raise ValueError(f"{fault}, but X holds {values[at]:g} in row {row} (counting from 0).")


def as_documents(X: Features, length: float | None) -> Sparse:
    """Checked counts in double precision, each row but the empty ones rescaled to sum to `length`."""
    X = sp.csr_array(check_counts(X))
    counts = X.data.astype(np.float64, copy=False)
    documents = sp.csr_array((counts, X.indices, X.indptr), shape=X.shape)
    if length is not None:
        documents.data = counts / np.repeat(documents.sum(axis=1), np.diff(X.indptr))
        documents.data *= length
    return documents


class Multinomials(NamedTuple):
    log_words: Array  # words by components
    totals: Array
    sizes: Array
    log_prior: float


Smoothing = tuple[Array, Array]  # a word's pseudo-count in a component is the product of their entries


class Documents(Protocol):
    """All that EM asks of the documents, so that they can also lie on other machines."""

    @property
    def size(self) -> int: ...

    @property
    def frequencies(self) -> Array:
        """The `word_frequencies` of the corpus."""

    def maximize(self, masses: Any, smoothing: Smoothing, run: Run) -> Multinomials: ...

    def expect(
        self, log_words: Array, log_weights: Array, supervision: Supervision, run: Run
    ) -> tuple[Any, float]: ...

    def score_left_out(
        self, rows: Array, masses: Any, model: Multinomials, smoothing: Smoothing, run: Run
    ) -> Array:
        """Scores of `rows`, each with its own counts taken out of the `model` that `masses` made."""


@dataclass(frozen=True)
class Corpus:
    """`Documents` in memory."""

    documents: Sparse
    rows: Any  # the documents as the core takes them
    postings: Any  # and their transpose
    lengths: Array
    frequencies: Array

    @classmethod
    def of(cls, documents: Sparse) -> "Corpus":
        postings = documents.T.tocsr()
        frequencies = word_frequencies(postings.sum(axis=1))
        return cls(
            documents, sparse_parts(documents), sparse_parts(postings), documents.sum(axis=1), frequencies
        )

    @property
    def size(self) -> int:
        return len(self.lengths)

    def maximize(self, masses: Array, smoothing: Smoothing, run: Run) -> Multinomials:
        return Multinomials(*core.maximize_multinomials(self.postings, self.lengths, masses, smoothing, run))

    def expect(
        self, log_words: Array, log_weights: Array, supervision: Supervision, run: Run
    ) -> tuple[Array, float]:
        return core.expect_multinomials(self.rows, log_words, log_weights, supervision, run)

    def score_left_out(
        self, rows: Array, masses: Array, model: Multinomials, smoothing: Smoothing, run: Run
    ) -> Array:
        return core.score_left_out(sparse_parts(self.documents[rows]), masses[rows], model, smoothing, run)


@dataclass(frozen=True)
class MultinomialSteps:
    corpus: Documents
    smoothing: Smoothing
    run: Run

    @property
    def size(self) -> int:
        return self.corpus.size

    def maximize(self, masses: Array, previous: Multinomials | None) -> Multinomials:
        return self.corpus.maximize(masses, self.smoothing, self.run)

    def expect(
        self, components: Multinomials, log_weights: Array, supervision: Supervision
    ) -> tuple[Array, float]:
        return self.corpus.expect(components.log_words, log_weights, supervision, self.run)

    def left_out_posteriors(self, mixture: Mixture, rows: Array) -> Array:
        """Class probabilities of `rows`, each with its own counts taken out of the last M step."""
        scores = self.corpus.score_left_out(
            rows, mixture.masses, mixture.components, self.smoothing, self.run
        )
        return class_posteriors(scores, mixture.supervision.owners, self.run)


@dataclass(frozen=True)
class MultinomialMixture(Operator):
    """The classes' posteriors, for counts rescaled to `length`. `owners` gives each component's class."""

    length: float | None
    log_words: Array  # words by components
    log_weights: Array
    owners: Array

    def __call__(self, counts: Features, run: Run) -> Array:
        def posteriors(rows: Features) -> Array:
            documents = sparse_parts(as_documents(rows, self.length))
            blind = Supervision.none(rows.shape[0], self.owners)
            masses, _ = core.expect_multinomials(documents, self.log_words, self.log_weights, blind, run)
            return by_class(masses, self.owners)

        return in_blocks(posteriors, check_counts(counts))
