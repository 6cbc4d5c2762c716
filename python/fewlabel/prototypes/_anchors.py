"""Anchors placed by k-means, the rows' codes on them, and the sums over rows that say how they are linked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from fewlabel._utils import Array, Features, Run, Sparse, core, row_blocks
from fewlabel.graph import Embedding, Points, Space, as_points, input_space, link

_SCALE_SAMPLE = 4096  # rows that settle the columns' units and the directions kept
_ROWS_PER_ANCHOR, _LLOYD_STEPS = 16, 4  # of k-means
# Beyond a few hundred, an anchor has at least this many distinct rows to itself. With fewer, links are noise.
_ALWAYS_ALLOWED, _LEAST_ROWS = 256, 4
_NEIGHBORS = 7
_BLOCK_ROWS = 2**15


class RowSource(Protocol):
    def __call__(self, rows: Array, transform: Callable[[Features], Features] | None = None) -> Features:
        """The rows at these positions, after `transform`, which can run where they lie."""


@dataclass(frozen=True)
class Codes:
    """A row's code z is its weights on its nearest anchors, nearest first. They sum to 1."""

    anchors: Array
    weights: Array
    distances: Array  # to the nearest

    def __getitem__(self, rows: Array) -> "Codes":
        return Codes(self.anchors[rows], self.weights[rows], self.distances[rows])

    def __add__(self, other: "Codes") -> "Codes":
        return Codes(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def matrix(self, anchors: int) -> Sparse:
        return link(self.anchors, self.weights.astype(np.float64), anchors)


@dataclass(frozen=True)
class Tally:
    """All that learning needs of some rows. Adding two gives that of their rows together."""

    links: Sparse  # the upper triangle of G = sum z z^T
    labeled: Codes
    # Of the unlabelled rows nearest to each anchor: how many there are, and the nearest one of all.
    crowds: Array
    delegates: Array  # its position, or -1
    delegate_distances: Array

    @classmethod
    def of(cls, codes: Codes, anchors: int, first: int, labeled: Array) -> "Tally":
        """The coded rows start at row `first` of the table. `labeled` lists those with a label, from 0."""
        rows, links = np.arange(len(codes.anchors)), sp.csr_array((anchors, anchors))
        for block in np.array_split(rows, len(rows) // _BLOCK_ROWS + 1):
            z = codes[block].matrix(anchors)
            links += z.T @ z
        others = np.delete(rows, labeled)
        others = others[np.argsort(codes.distances[others], kind="stable")]
        homes, firsts = np.unique(codes.anchors[others, 0], return_index=True)
        delegates, distances = np.full(anchors, -1), np.full(anchors, np.inf, np.float32)
        delegates[homes], distances[homes] = first + others[firsts], codes.distances[others[firsts]]
        crowds = np.bincount(codes.anchors[others, 0], minlength=anchors)
        return cls(sp.triu(links, format="csr"), codes[labeled], crowds, delegates, distances)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.links + other.links,
            self.labeled + other.labeled,
            self.crowds + other.crowds,
            np.where(other.delegate_distances < self.delegate_distances, other.delegates, self.delegates),
            np.minimum(self.delegate_distances, other.delegate_distances),
        )


@dataclass(frozen=True)
class Anchors:
    space: Space
    embedding: Embedding
    positions: Array  # in the embedding
    radii: Array  # each one's distance to the furthest of its neighbours

    @classmethod
    def place(
        cls, take: RowSource, rows: int, most: int, width: int, scaling: str, seed: int, run: Run
    ) -> "Anchors":
        """From two random samples of that many `rows`, whose sizes do not grow with them."""
        rng = np.random.default_rng(seed)
        sample = take(rng.choice(rows, min(rows, _SCALE_SAMPLE), replace=False))
        space = input_space(sample, width)
        distinct = space.points(sample, run, training=True).take()
        embedding = Embedding.fit(distinct, scaling, width if space.width > width else None, rng)

        chosen = rng.choice(rows, min(rows, max(_ROWS_PER_ANCHOR * most, _SCALE_SAMPLE)), replace=False)

        def embed(block: Features) -> Array:
            points = space.points(block, run)
            return _embed(points, points.of_row, space, embedding)

        embedded = take(chosen, embed)
        embedded = Space.of(embedded, "euclidean").points(embedded, run).take()
        count = min(most, len(embedded), max(_ALWAYS_ALLOWED, len(embedded) // _LEAST_ROWS))
        positions = _k_means(embedded, count, run)
        radii = nearest(positions, positions, min(_NEIGHBORS + 1, count), run)[1][:, -1]
        return cls(space, embedding, positions, radii)

    def __len__(self) -> int:
        return len(self.positions)

    def encode(self, X: Features, run: Run) -> Codes:
        """z is exp(-3 (d^2 - d_1^2) / (d_(s+1)^2 - d_1^2)) on the s nearest anchors, scaled to sum to 1."""
        # Among a handful of anchors, seven neighbours would link everything to everything.
        count = min(_NEIGHBORS, max(len(self) // 4, 1))
        points = self.space.points(X, run)
        numbers, wanted = np.arange(len(points)), min(count + 1, len(self))
        found = [
            nearest(self.positions, _embed(points, numbers[block], self.space, self.embedding), wanted, run)
            for block in row_blocks(len(points), self.embedding.width)
        ]
        ids, distances = map(np.concatenate, zip(*found, strict=True))
        excess = np.square(distances) - np.square(distances[:, :1])
        weights = np.exp(-3 * excess[:, :count] / np.where(excess[:, -1:] > 0, excess[:, -1:], 1))
        weights /= weights.sum(axis=1, keepdims=True)
        codes = Codes(ids[:, :count], weights.astype(np.float32), distances[:, 0].astype(np.float32))
        return codes[points.of_row]


def nearest(points: Array, queries: Array, count: int, run: Run) -> tuple[Array, Array]:
    return core.search_exact(as_points(points).chosen, as_points(queries).chosen, count, run)


def _embed(points: Points, chosen: Array, space: Space, embedding: Embedding) -> Array:
    embedded = embedding.apply(points, chosen)
    # How much of a text the leading directions keep says more about its length than about its class.
    return normalize(embedded) if space.sparse else embedded


def _k_means(rows: Array, count: int, run: Run) -> Array:
    """Lloyd's steps from the first rows, which are a random draw."""
    centres = rows[:count].copy()
    for _ in range(_LLOYD_STEPS):
        members = link(nearest(centres, rows, 1, run)[0], np.ones((len(rows), 1)), count).T
        sizes = members.sum(axis=1)
        centres[sizes > 0] = (members @ rows)[sizes > 0] / sizes[sizes > 0, None]
    return centres
