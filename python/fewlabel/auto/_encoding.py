"""Numbers, flags and words on one scale, where a numeric column has a variance of about 1."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fewlabel._operators import Scaling, pick_columns
from fewlabel._stats import fit_scaling
from fewlabel._utils import Array, Sparse
from fewlabel.auto._axes import Axes, unit_rows
from fewlabel.columns import Blocks

_WILDEST = 10  # a value in shared units is held within this many half-ranges
_MOST_WORDS = 2**15
_TOPICS, _FEW_TOPICS = 100, 30
_WORDS_TO_A_COLUMN = 2  # this many words of text weigh as much as one numeric column


@dataclass(frozen=True)
class TermWeights:
    """Sublinear tf-idf, in rows of the length `weight`."""

    kept: Array
    unit: float  # the value that counts as one occurrence
    rarities: Array
    weight: float

    @classmethod
    def fit(cls, sample: Sparse) -> "TermWeights":
        used, frequencies = np.unique(sample.indices, return_counts=True)
        order = np.argsort(-frequencies, kind="stable")[:_MOST_WORDS]
        order = np.sort(order[frequencies[order] >= min(2, frequencies.max())])
        sizes = np.abs(sample.data)
        multiples = sizes / sizes.min()
        # Anything but counts has been weighted by its maker.
        counts = multiples.max() < 1e5 and np.allclose(multiples, np.round(multiples), rtol=1e-5)
        rarities = 1 + counts * np.log((1 + sample.shape[0]) / (1 + frequencies[order]))
        weight = np.sqrt(min(sample.nnz / sample.shape[0], _TOPICS) / _WORDS_TO_A_COLUMN)
        return cls(used[order], float(sizes.min() if counts else sizes.max()), rarities, float(weight))

    def apply(self, counts: Sparse) -> Sparse:
        terms = pick_columns(counts.astype(np.float64), self.kept)
        sizes = np.abs(terms.data) / self.unit
        damped = np.minimum(sizes, 1) + np.log(np.maximum(sizes, 1))
        terms.data = np.copysign(damped, terms.data) * self.rarities[terms.indices]
        rows = np.repeat(np.arange(terms.shape[0]), np.diff(terms.indptr))
        lengths = np.sqrt(np.bincount(rows, terms.data**2))
        terms.data *= self.weight / np.where(lengths > 0, lengths, 1)[rows]
        return terms.astype(np.float32)


@dataclass(frozen=True)
class Encoding:
    scaling: Scaling | None
    factor: float  # for numbers in shared units
    terms: TermWeights | None = None
    topics: Axes | None = None

    @classmethod
    def fit(cls, numbers: Array, words: Sparse, rng: np.random.Generator) -> "Encoding":
        """From a sample of each."""
        encoding = cls(fit_scaling(numbers.astype(np.float64)) if numbers.shape[1] else None, 1.0)
        if encoding.scaling is not None and encoding.scaling.weights is None:
            variances = encoding._scale(numbers).var(axis=0, dtype=np.float64)
            if variances.any():
                encoding = replace(encoding, factor=float(variances[variances > 0].mean() ** -0.5))
        if words.nnz == 0:
            return encoding
        terms = TermWeights.fit(words)
        topics = Axes.fit(terms.apply(words), _TOPICS + 1, rng)
        # The first direction is only what all texts share, unless there are hardly any others.
        return replace(encoding, terms=terms, topics=topics.part(slice(int(len(topics) > _FEW_TOPICS), None)))

    def apply(self, blocks: Blocks, dtype: DTypeLike = np.float32) -> tuple[Array, Sparse, Array]:
        """The scaled numbers with the flags beside them; the weighted terms; and their topics."""
        columns = self._scale(blocks.numbers).astype(dtype, copy=False)
        if blocks.flags.shape[1]:
            columns = np.hstack([columns, blocks.flags.toarray()])
        if self.terms is None or self.topics is None:
            columns = columns if columns.shape[1] else np.zeros((len(columns), 1), dtype)
            return columns, sp.csr_array((len(columns), 0), dtype=np.float32), columns[:, :0]
        terms = self.terms.apply(blocks.words)
        return columns, terms, self.terms.weight * unit_rows(self.topics.apply(terms).astype(dtype))

    def _scale(self, numbers: Array) -> Array:
        if self.scaling is None:
            return np.empty((len(numbers), 0), np.float32)
        scaled = self.scaling(numbers).astype(np.float32, order="C")
        if self.scaling.weights is None:
            np.clip(scaled, -_WILDEST, _WILDEST, out=scaled)
            scaled *= self.factor
        return scaled
