"""The kernel, the choice of its width, and the operator for a kernel expansion."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Operator
from fewlabel._utils import Array, Features, Run, core, row_blocks
from fewlabel.graph import Points, Space, as_points

# A row counts as at most this many median distances away, so that an outlier cannot set the width.
_FURTHEST = 10.0


def by_row(values: Array, points: Points) -> Array:
    """Values of points that are in their rows' order, repeated for their copies."""
    return values if len(points) == len(points.of_row) else values[points.of_row]


def copy_of(points: Points, chosen: Array) -> Points:
    """The chosen points, without a reference to the matrix that they came from."""
    return as_points(points.take(chosen))


class Kernel(NamedTuple):
    """With z = (x - origin) / width, k(x, x') is z . z' if linear and exp(-|z - z'|^2) otherwise."""

    linear: bool
    origin: Array  # empty for sparse rows, which stay sparse
    width: float

    @classmethod
    def fit(cls, centres: Points, radii: Array, linear: bool, width: float | None) -> "Kernel":
        """Unless given, the squared width is the centres' mean squared distance from each other.

        For the RBF kernel it is at most four times the mean squared distance, `radii`, from a centre to its
        furthest neighbour, so that the kernel can follow a thin, curved shape.
        """
        matrix = centres.take()
        if sp.issparse(matrix):
            origin, mean = np.empty(0), matrix.mean(axis=0)
            squares = np.maximum(matrix.multiply(matrix).sum(axis=1) - 2 * (matrix @ mean) + mean @ mean, 0)
            spread = _mean_of_usual(squares)
        else:
            origin = np.median(matrix[:: len(matrix) // 100 + 1], axis=0).astype(np.float64)
            offsets = matrix - origin
            squares = np.einsum("ij,ij->i", offsets, offsets)
            offsets -= offsets.mean(axis=0, where=(squares <= _usual_limit(squares))[:, None])
            spread = _mean_of_usual(np.einsum("ij,ij->i", offsets, offsets))
        if width is None:
            width = np.sqrt(2 * spread if linear else min(2 * spread, 4 * _mean_of_usual(radii**2)))
        return cls(linear, origin, float(width) or 1.0)

    @property
    def parts(self) -> tuple[bool, Array, float]:
        """The kernel as the core takes it."""
        return self.linear, self.origin, 1 / self.width


def _usual_limit(squares: Array) -> float:
    return float(_FURTHEST**2 * np.median(squares)) or np.inf


def _mean_of_usual(squares: Array) -> float:
    return float(np.minimum(squares, _usual_limit(squares)).mean())


@dataclass(frozen=True)
class KernelExpansion(Operator):
    """f(x) = sum_j coefficients_j k(centres_j, x) + biases, with x in `space` and k as in `Kernel`."""

    space: Space
    centres: Points
    linear: bool
    origin: Array
    width: float
    coefficients: Array
    biases: Array
    tolerance: float  # single precision is used where its error is expected to stay within this

    def __call__(self, rows: Features | Points, run: Run) -> Array:
        queries = self.space.points(rows, run)
        if self.linear:
            return by_row(self._linear_scores(queries), queries)
        kernel = Kernel(self.linear, self.origin, self.width)
        parts = (self.centres.chosen, kernel.parts, self.coefficients, self.biases)
        return by_row(core.evaluate_expansion(parts, queries.chosen, self.tolerance, run), queries)

    def is_consistent(self) -> bool:
        """A linear kernel's weights take a row for each column of sparse centres."""
        matrix = self.centres.matrix
        return not isinstance(matrix, tuple) or matrix[-1] - self.space.width in (0, 1)

    def _linear_scores(self, queries: Points) -> Array:
        """The centres sum to one weight vector an output."""

        def scaled(matrix: Any) -> Features:
            return (matrix if sp.issparse(matrix) else matrix - self.origin) / self.width

        weights = scaled(self.centres.take()).T @ self.coefficients
        blocks = map(queries.take, row_blocks(len(queries), 1 if self.space.sparse else len(weights)))
        return np.vstack([scaled(block) @ weights for block in blocks]) + self.biases
