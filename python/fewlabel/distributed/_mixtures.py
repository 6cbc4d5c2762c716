"""`NaiveBayesEM` and `GaussianEM`: each iteration sends the components out, and adds up the expected counts.

The estimators' own EM runs here. The only rows that it numbers are the labelled ones: codes, starting masses
and posteriors have an entry for each of those, and the other rows exist as terms of sums.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from fewlabel._stats import word_frequencies
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Sparse,
    Table,
    core,
    sparse_parts,
    stack_rows,
    take_rows,
)
from fewlabel.distributed._labels import read_labeled
from fewlabel.distributed._partitions import Partitions
from fewlabel.distributed._tasks import Lazy, each, gather, keep, total
from fewlabel.labels import UNLABELED
from fewlabel.mixtures import (
    Corpus,
    GaussianEM,
    LocalRows,
    Multinomials,
    NaiveBayesEM,
    Smoothing,
    Standardized,
    Supervision,
    as_documents,
    check_gaussian_rows,
    column_sums,
    fit_mixture,
)


def fit_em(model: NaiveBayesEM | GaussianEM, X: Partitions, first_row: Table, run: Run, y: Any) -> None:
    labeled, labels = read_labeled(y, model.unlabeled, len(X))

    def prepare() -> RemoteDocuments | Standardized:
        if isinstance(model, NaiveBayesEM):
            parts = keep(X.through(partial(as_documents, length=model.doc_length)).read())
            frequencies = word_frequencies(total(each(column_sums, parts))[0])
            return RemoteDocuments(parts, X.split(labeled), len(X), frequencies)
        rows = X.through(partial(check_gaussian_rows, covariance_type=model.covariance_type))
        return Standardized.of(
            rows, lambda scaler: RemoteNumbers(keep(rows.through(scaler).read()), X.split(labeled), len(X))
        )

    fit_mixture(model, first_row, X, labels, (X.largest, first_row.shape[1]), prepare, run)


@dataclass(frozen=True)
class Masses:
    """The result of an E step. Only the sums are kept; the masses are computed again if they are needed."""

    rows: "RemoteRows"
    parts: list[Lazy]
    sums: tuple[Array, Array]

    def __getitem__(self, labeled: Array) -> Array:
        return self.rows.collect(_masses_of, labeled, self.parts)


@dataclass(frozen=True)
class RemoteRows:
    parts: list[Lazy]  # prepared matrices, kept on the workers
    labeled: list[Array]  # the positions of each one's labelled rows
    size: int

    def sums(self, masses: Masses | Array) -> tuple[Array, Array]:
        return masses.sums if isinstance(masses, Masses) else self._total("sums", self.spread(masses))

    def spread(self, masses: Masses | Array) -> list[Lazy]:
        """Each partition's masses. An array has those of the labelled rows, and the others have none."""
        if isinstance(masses, Masses):
            return masses.parts
        return each(_with_unlabeled, self.parts, self.labeled, self._deal(masses), fill=0)

    def collect(self, function: Callable[..., Features], labeled: Array, *columns: list[Lazy]) -> Features:
        """function(partition, its share of these labelled rows, ...), stacked. A mask selects rows too."""
        chosen = np.zeros(sum(map(len, self.labeled)), bool)
        chosen[labeled] = True
        rows = [own[mask] for own, mask in zip(self.labeled, self._deal(chosen), strict=True)]
        results = each(function, self.parts, rows, *columns)
        return stack_rows(gather([result for result, own in zip(results, rows, strict=True) if len(own)]))

    def _total(self, method: str, column: list[Lazy], **constants: Any) -> Any:
        """The sum over the partitions of what that method of `LocalRows` gives."""
        return total(each(_local, self.parts, column, method=method, **constants))

    def _expect(self, step: Callable[..., Any], supervision: Supervision) -> tuple[Masses, float]:
        steps = each(step, self.parts, self._supervisions(supervision))
        sizes, sums, log_likelihood = total(each(_summary, self.parts, steps))
        return Masses(self, [step[0] for step in steps], (sizes, sums)), log_likelihood

    def _supervisions(self, supervision: Supervision) -> list[Lazy]:
        codes = self._deal(supervision.codes)
        return each(_supervision, self.parts, self.labeled, codes, rest=supervision[1:])

    def _deal(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([len(own) for own in self.labeled])[:-1])


@dataclass(frozen=True)
class RemoteDocuments(RemoteRows):
    frequencies: Array

    def maximize(self, masses: Masses | Array, smoothing: Smoothing, run: Run) -> Multinomials:
        """A component's expected counts act as one document that belongs to it alone."""
        sizes, counts = self.sums(masses)
        return (
            Corpus.of(sp.csr_array(counts)).maximize(np.eye(len(sizes)), smoothing, run)._replace(sizes=sizes)
        )

    def expect(
        self, log_words: Array, log_weights: Array, supervision: Supervision, run: Run
    ) -> tuple[Masses, float]:
        return self._expect(partial(_expect_words, log_words=log_words, log_weights=log_weights), supervision)

    def score_left_out(
        self, rows: Array, masses: Masses, model: Multinomials, smoothing: Smoothing, run: Run
    ) -> Array:
        return self.collect(
            partial(_score_left_out, model=model, smoothing=smoothing), rows, self.spread(masses)
        )


class RemoteNumbers(RemoteRows):
    def take(self, rows: Array) -> Features:
        return self.collect(take_rows, rows)

    def moments(self, supervision: Supervision, spherical: bool) -> Array:
        return self._total("moments", self._supervisions(supervision), spherical=spherical)

    def scatters(self, masses: Masses | Array, means: Array) -> Array:
        return self._total("scatters", self.spread(masses), means=means)

    def expect(
        self, means: Array, slopes: Array, offsets: Array, supervision: Supervision, run: Run
    ) -> tuple[Masses, float]:
        return self._expect(partial(_expect_numbers, gaussians=(means, slopes, offsets)), supervision)


# ---- On the workers


def _local(X: Features, *arguments: Any, method: str, **constants: Any) -> Any:
    return getattr(LocalRows(X), method)(*arguments, **constants)


def _with_unlabeled(X: Features, labeled: Array, values: Array, fill: int) -> Array:
    whole = np.full((X.shape[0], *values.shape[1:]), fill, values.dtype)
    whole[labeled] = values
    return whole


def _supervision(X: Features, labeled: Array, codes: Array, rest: tuple[Array, float]) -> Supervision:
    return Supervision(_with_unlabeled(X, labeled, codes, UNLABELED), *rest)


def _expect_words(X: Sparse, supervision: Supervision, log_words: Array, log_weights: Array) -> Any:
    return core.expect_multinomials(sparse_parts(X), log_words, log_weights, supervision, Run(1))


def _expect_numbers(X: Features, supervision: Supervision, gaussians: tuple[Array, Array, Array]) -> Any:
    return LocalRows(X).expect(*gaussians, supervision, Run(1))


def _summary(X: Features, step: tuple[Array, float]) -> tuple[Array, Array, float]:
    return *LocalRows(X).sums(step[0]), step[1]


def _masses_of(X: Features, rows: Array, masses: Array) -> Array:
    return masses[rows]


def _score_left_out(
    X: Sparse, rows: Array, masses: Array, model: Multinomials, smoothing: Smoothing
) -> Array:
    return core.score_left_out(sparse_parts(X[rows]), masses[rows], model, smoothing, Run(1))
