"""Principal axes."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import Array, Features
from fewlabel.graph import leading_directions


@dataclass(frozen=True)
class Axes:
    """z = x @ directions - centre, where z has a mean of 0 and these `spreads`."""

    directions: Array
    centre: Array
    spreads: Array

    @classmethod
    def fit(cls, sample: Features, count: int, rng: np.random.Generator) -> "Axes":
        """At most `count` principal axes; of sparse rows, the leading singular directions."""
        rows = sample if sp.issparse(sample) else sample - sample.mean(axis=0)
        if rows.shape[1] <= 5 * count:
            basis = np.eye(rows.shape[1], dtype=np.float32)
        else:
            basis = leading_directions(rows, count + 20, rng)
        reduced = (rows @ basis).astype(np.float64)
        values, vectors = np.linalg.eigh(reduced.T @ reduced)
        kept = np.clip(np.count_nonzero(values > 1e-6 * values[-1]), 1, count)
        directions = basis @ vectors[:, ::-1][:, :kept]
        # An eigenvector's sign is arbitrary, and rounding can flip it.
        directions = (directions * np.where(np.sum(directions**3, axis=0) < 0, -1, 1)).astype(np.float32)
        projected = sample @ directions
        spreads = projected.std(axis=0)
        return cls(directions, projected.mean(axis=0), np.where(spreads > 1e-5, spreads, 1))

    def __len__(self) -> int:
        return len(self.spreads)

    def part(self, axes: slice) -> "Axes":
        return Axes(np.ascontiguousarray(self.directions[:, axes]), self.centre[axes], self.spreads[axes])

    def apply(self, rows: Features) -> Array:
        return rows @ self.directions - self.centre


def unit_rows(rows: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
