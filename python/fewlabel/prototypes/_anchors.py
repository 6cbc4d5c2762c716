"""Anchors placed by k-means, the rows' codes on them, and the sums over rows that say how they are linked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Operator, unit_rows
from fewlabel._utils import Array, Features, RowSource, Run, Sparse, core, row_blocks
from fewlabel.graph import Embedding, Points, Space, as_points, input_space, link

_SCALE_SAMPLE = 4096  # rows that settle the columns' units and the directions kept
_ROWS_PER_ANCHOR = 16  # of k-means
# Beyond a few hundred, an anchor has at least this many distinct rows to itself. With fewer, links are noise.
_ALWAYS_ALLOWED, _LEAST_ROWS = 256, 4
_NEIGHBORS, _DECAY = 7, 3.0
_BLOCK_ROWS = 2**15


class Codes(NamedTuple):
    """A row's code z is its weights on its nearest anchors, nearest first. They sum to 1."""

    anchors: Array
    distances: Array  # one column, for the nearest
    weights: Array

    def take(self, rows: Array) -> "Codes":
        return Codes(*(part[rows] for part in self))

    def matrix(self, anchors: int) -> Sparse:
        if self.anchors.max(initial=0) >= anchors:  # SciPy would not check
            raise ValueError("The model is damaged: it has more anchors than values.")
        return link(self.anchors, self.weights.astype(np.float64), anchors)


@dataclass(frozen=True)
class Tally:
    """All that learning needs of some rows. Adding two gives that of their rows together."""

    links: Sparse  # the upper triangle of G = sum z z^T
    labeled: Codes
    # Of the unlabelled rows nearest to each anchor: how many there are, and the nearest one of all.
    counts: Array
    representatives: Array  # its position, or -1
    distances: Array

    @classmethod
    def of(cls, codes: Codes, anchors: int, first: int, labeled: Array) -> "Tally":
        """The coded rows start at row `first` of the table. `labeled` lists those with a label, from 0."""
        rows, links = np.arange(len(codes.anchors)), sp.csr_array((anchors, anchors))
        for block in np.array_split(rows, len(rows) // _BLOCK_ROWS + 1):
            z = codes.take(block).matrix(anchors)
            links += z.T @ z
        others = np.delete(rows, labeled)
        others = others[np.argsort(codes.distances[others, 0], kind="stable")]
        homes, firsts = np.unique(codes.anchors[others, 0], return_index=True)
        representatives, distances = np.full(anchors, -1), np.full(anchors, np.inf, np.float32)
        representatives[homes], distances[homes] = first + others[firsts], codes.distances[others[firsts], 0]
        counts = np.bincount(codes.anchors[others, 0], minlength=anchors)
        return cls(sp.triu(links, format="csr"), codes.take(labeled), counts, representatives, distances)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.links + other.links,
            Codes(*map(np.concatenate, zip(self.labeled, other.labeled, strict=True))),
            self.counts + other.counts,
            np.where(other.distances < self.distances, other.representatives, self.representatives),
            np.minimum(self.distances, other.distances),
        )


@dataclass(frozen=True)
class Anchors(Operator):
    """Rows' `Codes`: exp(-`decay` (d^2 - d_1^2) / (d_(s+1)^2 - d_1^2)) on the s = `n_neighbors` nearest."""

    space: Space
    embedding: Embedding
    positions: Array  # in the embedding
    n_neighbors: int
    decay: float

    @classmethod
    def place(cls, rows: RowSource, most: int, width: int, scaling: str, seed: int, run: Run) -> "Anchors":
        """From two random samples of the rows, whose sizes do not grow with them."""
        rng, size = np.random.default_rng(seed), len(rows)
        sample = rows.take(rng.choice(size, min(size, _SCALE_SAMPLE), replace=False))
        space = input_space(sample, width)
        distinct = space.points(sample, run, training=True).take()
        embedding = Embedding.fit(distinct, scaling, width if space.width > width else None, rng)

        def embed(block: Features) -> Array:
            points = space.points(block, run)
            return _embed(points, points.of_row, space, embedding)

        chosen = rng.choice(size, min(size, max(_ROWS_PER_ANCHOR * most, _SCALE_SAMPLE)), replace=False)
        embedded = rows.take(chosen, embed)
        embedded = Space.of(embedded, "euclidean").points(embedded, run).take()
        count = min(most, len(embedded), max(_ALWAYS_ALLOWED, len(embedded) // _LEAST_ROWS))
        # Among a handful of anchors, seven neighbours would link everything to everything.
        n_neighbors = min(_NEIGHBORS, max(count // 4, 1))
        return cls(space, embedding, core.k_means(embedded, count, seed, run), n_neighbors, _DECAY)

    def __len__(self) -> int:
        return len(self.positions)

    def __call__(self, X: Features, run: Run) -> Codes:
        points, count = self.space.points(X, run), self.n_neighbors
        numbers, wanted = np.arange(len(points)), min(count + 1, len(self))
        found = [
            nearest(self.positions, _embed(points, numbers[block], self.space, self.embedding), wanted, run)
            for block in row_blocks(len(points), self.embedding.width)
        ]
        ids, distances = map(np.concatenate, zip(*found, strict=True))
        excess = np.square(distances) - np.square(distances[:, :1])
        weights = np.exp(-self.decay * excess[:, :count] / np.where(excess[:, -1:] > 0, excess[:, -1:], 1))
        weights /= weights.sum(axis=1, keepdims=True)
        codes = Codes(ids[:, :count], distances[:, :1].astype(np.float32), weights.astype(np.float32))
        return codes.take(points.of_row)

    def radii(self, run: Run) -> Array:
        """Each one's distance to the furthest of its neighbours."""
        return nearest(self.positions, self.positions, min(_NEIGHBORS + 1, len(self)), run)[1][:, -1]

    def own_codes(self) -> Codes:
        """Each anchor as a row that touches no other."""
        return Codes(np.arange(len(self))[:, None], np.zeros((len(self), 1)), np.ones((len(self), 1)))


@dataclass(frozen=True)
class AnchorShares(Operator):
    """z^T `values` for each of the `Codes` z, made positive and scaled to sum to 1."""

    values: Array

    def __call__(self, codes: Codes) -> Array:
        scores = np.maximum(codes.matrix(len(self.values)) @ self.values, 1e-300)
        return scores / scores.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class NearestValue(Operator):
    """The value of each row's nearest anchor."""

    values: Array

    def __call__(self, codes: Codes) -> Array:
        return self.values[codes.anchors[:, 0]]


def nearest(points: Array, queries: Array, count: int, run: Run) -> tuple[Array, Array]:
    return core.search_exact(as_points(points).chosen, as_points(queries).chosen, count, run)


def _embed(points: Points, chosen: Array, space: Space, embedding: Embedding) -> Array:
    embedded = embedding.apply(points, chosen)
    # How much of a text the leading directions keep says more about its length than about its class.
    return unit_rows(embedded) if space.sparse else embedded
