"""Which columns and words a prediction rests on: what it loses when one is swapped for another row's, or left
out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from fewlabel._operators import Program
from fewlabel._utils import Array, Run, Sparse
from fewlabel.auto._predictor import predict
from fewlabel.auto.features import Blocks, Dataset, dense

_SAMPLE, _DONORS, _WORDS = 300, 24, 10
_BUDGET = 10_000  # rows that are looked at
_BATCH_ITEMS = 2**23


@dataclass(frozen=True)
class Explainer:
    predictor: Program
    sample: Blocks  # a copy of some random rows
    sources: tuple[Array, ...]  # for each feature of each block: its column
    names: list[Any]  # of the columns
    as_words: bool  # whether each column is a word

    @classmethod
    def of(cls, predictor: Program, dataset: Dataset, order: Array) -> "Explainer":
        sources = tuple(map(dataset.sources, Blocks._fields[:-1]))
        return cls(
            predictor, _rows(dataset.blocks, order[:_SAMPLE]), sources, dataset.names, dataset.as_words
        )

    def importances(self, run: Run) -> dict[Any, float]:
        """Each column's share of the mean squared change in the probabilities: its total effect, after Jansen
        (1999)."""
        sample, size = self.sample, len(self.sample.filled)
        if self.as_words:
            rows, columns = (each[:_BUDGET] for each in sample.words.nonzero())
            changed = self._without_words(sample, rows, columns, run)
        else:
            used = np.unique(np.concatenate(self.sources))
            count = min(max(_BUDGET // len(used), 10), size)
            rows, columns = np.tile(np.arange(count), len(used)), np.repeat(used, count)
            changed = self._swapped(sample, rows, columns, (rows + 1) % size, run)
        squares = np.sum(
            (softmax(changed, axis=1) - softmax(self._logits(sample, run), axis=1)[rows]) ** 2, axis=1
        )
        totals = np.bincount(columns, squares, len(self.names))
        return {
            self.names[at]: float(totals[at] / (totals.sum() or 1))
            for at in np.argsort(-totals, kind="stable")
        }

    def reasons(
        self, dataset: Dataset, rows: Array, codes: Array, count: int, run: Run
    ) -> list[dict[Any, float]]:
        """For each row, the columns and words that most raise the log odds of its class, and by how much."""
        numbers, flags, _, vectors = self.sources
        used, words, found = np.unique(np.r_[numbers, flags, vectors]), dataset.words, []
        donors = min(max(_BUDGET // 10 // (len(used) + 1), 2), _DONORS, len(self.sample.filled))
        for row, code in zip(rows, codes, strict=True):
            own = _rows(dataset.blocks, np.array([row]))
            whole = _log_odds(self._logits(own, run), code)
            effects: dict[Any, float] = {}
            if len(columns := np.repeat(used, donors)):
                swapped = self._swapped(own, 0 * columns, columns, np.arange(len(columns)) % donors, run)
                losses = whole - _log_odds(swapped, code).reshape(-1, donors).mean(axis=1)
                effects |= {self.names[at]: loss for at, loss in zip(used, losses, strict=True)}
            if len(present := own.words.indices):
                losses = whole - _log_odds(self._without_words(own, 0 * present, present, run), code)
                names = (
                    words[at] if self.as_words else f"{self.names[self.sources[2][at]]} has {words[at]}"
                    for at in present
                )
                effects |= zip(names, losses, strict=True)
            best = sorted(effects, key=lambda name: -effects[name])[:count]
            found.append({name: round(float(effects[name]), 3) for name in best if effects[name] >= 0.001})
        return found

    def _swapped(self, blocks: Blocks, rows: Array, columns: Array, donors: Array, run: Run) -> Array:
        """The logits of each of the `rows`, with one column from a row of the sample."""
        results = []
        width = blocks.numbers.shape[1] + blocks.vectors.shape[1]
        for part in np.array_split(np.arange(len(rows)), len(rows) * width // _BATCH_ITEMS + 1):
            own, other, column = _rows(blocks, rows[part]), _rows(self.sample, donors[part]), columns[part]
            numbers, vectors = (
                np.where(self.sources[at] == column[:, None], dense(other[at]), dense(own[at]))
                for at in (0, 3)
            )
            flags, words = (
                _keep(own[at], self.sources[at], column, False)
                + _keep(other[at], self.sources[at], column, True)
                for at in (1, 2)
            )
            results.append(self._logits(Blocks(numbers, flags, words, vectors, own.filled), run))
        return np.vstack(results)

    def _without_words(self, blocks: Blocks, rows: Array, words: Array, run: Run) -> Array:
        own = _rows(blocks, rows)
        return self._logits(own._replace(words=_keep(own.words, None, words, False)), run)

    def _logits(self, blocks: Blocks, run: Run) -> Array:
        return predict(self.predictor, ["logits"], blocks, np.arange(len(blocks.filled)), np.float32, run)[0]


def telling_words(dataset: Dataset, order: Array, distributions: Array) -> list[list[Any]]:
    """For each class, the words that its rows use most beyond the others', by the z-score of the log odds
    ratio (Monroe et al. 2008)."""
    if not dataset.blocks.words.nnz:
        return []
    rows, classes, words = order[:_BUDGET], distributions.shape[1], dataset.words
    codes = distributions[rows].argmax(axis=1)
    members = sp.csr_array((np.ones(len(rows)), (codes, np.arange(len(rows)))), (classes, len(rows)))
    vocabulary, places = np.unique((own := dataset.blocks.words[rows]).indices, return_inverse=True)
    used = members @ sp.csr_array((1.0 * (own.data != 0), places, own.indptr), (len(rows), len(vocabulary)))
    totals, found = used.sum(axis=0), []
    for size, own in ((np.sum(codes == code), used[[code]]) for code in range(classes)):
        inside, outside = own.data + 0.5, totals[own.indices] - own.data + 0.5
        ratios = np.log(inside / (size + 1 - inside)) - np.log(outside / (len(rows) - size + 1 - outside))
        z_scores = ratios / np.sqrt(1 / inside + 1 / outside)
        best = np.argsort(-z_scores, kind="stable")[: min(_WORDS, np.sum(z_scores > 2))]
        found.append([words[at] for at in vocabulary[own.indices[best]]])
    return found


def _rows(blocks: Blocks, rows: Array) -> Blocks:
    return Blocks(*(block[rows] for block in blocks))


def _keep(rows: Sparse, sources: Array | None, columns: Array, inside: bool) -> Sparse:
    """Each row's entries inside, or else outside, its one of the `columns`."""
    own = rows.indices if sources is None else sources[rows.indices]
    kept = (own == np.repeat(columns, np.diff(rows.indptr))) == inside
    result = sp.csr_array((rows.data * kept, rows.indices.copy(), rows.indptr.copy()), rows.shape)
    result.eliminate_zeros()
    return result


def _log_odds(logits: Array, code: int) -> Array:
    return logits[:, code] - np.logaddexp.reduce(np.delete(logits, code, axis=1), axis=1)
