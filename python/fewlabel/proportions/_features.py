"""The features on which every bag learner is linear: a Gaussian kernel, smoothed over a neighbour graph."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh, lapack, solve_triangular

from fewlabel._operators import Operator
from fewlabel._utils import Array, Features, Run, Sparse, core, row_blocks
from fewlabel.graph import Embedding, PointIndex, Points, Space, as_points, drop_self, link

PANEL = 16  # rows to a panel of a design; the last row is repeated to fill its panel
_SAMPLE = 4096  # distinct rows that settle the scales, the graph and the axes
_NEIGHBORS = 10
_SMOOTHING, _SMOOTHED_ROWS = 3.0, 3000  # beyond this many rows the graph's total weight stays the same
_FADING = 1.2  # of links with their squared length: where even neighbours lie far apart, they say little
# gamma is _GAMMA_SCALE over the squared distance to a row's furthest neighbour, within these limits.
_GAMMA_SCALE, _LEAST_GAMMA, _MOST_GAMMA = 0.01, 0.35, 50.0
_LEAST_PIVOT = 1e-4  # a landmark that others explain this well is dropped, for single precision's sake
_WIDEST, _REDUCED = 2048, 512  # wider dense rows are reduced to this many leading directions


class FeatureOptions(NamedTuple):
    kernel: str
    n_components: int
    gamma: float | None
    smoothing: float
    scaling: str
    normalized: bool  # to a mean squared length of 1, the constant aside; else in the scale of their penalty


@dataclass(frozen=True)
class FeatureMap(Operator):
    """a = transform [k(z), 1], where z is the embedded row and k_j(z) = exp(-|z - landmarks_j|^2), or
    k(z) = z if there are no landmarks. The last feature is 1."""

    space: Space
    embedding: Embedding
    landmarks: Array
    transform: Array

    @classmethod
    def fit(cls, space: Space, points: Points, options: FeatureOptions, seed: int, run: Run) -> "FeatureMap":
        """From a sample of the points."""
        rng = np.random.default_rng(seed)
        chosen = rng.choice(
            len(points), min(len(points), max(_SAMPLE, 2 * options.n_components)), replace=False
        )
        width = options.n_components if space.sparse else _REDUCED if space.width > _WIDEST else None
        drawn = as_points(points.take(chosen))
        embedding = Embedding.fit(drawn.take(), options.scaling, width, rng)
        sample = embedding.apply(drawn)

        linear = options.kernel == "linear" or (options.kernel == "auto" and space.sparse)
        laplacian = None
        if linear:
            landmarks, basis, values = sample[:0], np.eye(sample.shape[1]), sample
        else:
            laplacian, squared_radius = _neighbor_graph(sample, seed, run)
            gamma = options.gamma or float(
                np.clip(_GAMMA_SCALE / (squared_radius or 1), _LEAST_GAMMA, _MOST_GAMMA)
            )
            embedding = replace(embedding, factor=embedding.factor * np.sqrt(gamma))
            sample = embedding.apply(drawn)
            landmarks, basis = _whiten_kernel(sample[: options.n_components])
            values = _outputs(sample, landmarks, np.pad(basis, ((0, 0), (0, 1))), run)
        weight = options.smoothing * _SMOOTHING * min(1, _SMOOTHED_ROWS / len(sample))
        axes, mean, spread = _principal_axes(values, laplacian, weight)
        axes /= np.sqrt(spread or 1) if options.normalized else 1
        transform = np.zeros((len(axes) + 1, basis.shape[1] + 1))
        transform[:-1, :-1], transform[:-1, -1], transform[-1, -1] = axes @ basis, -axes @ mean, 1
        return cls(space, embedding, landmarks, transform)

    @property
    def linear(self) -> bool:
        return len(self.landmarks) == 0

    def design(self, points: Points, rows: Array, run: Run) -> Array:
        """These rows' features, as the core takes them."""
        return self.design_of(self.embedding.apply(points), points.of_row[rows], run)

    def design_of(self, embedded: Array, rows: Array, run: Run) -> Array:
        """The same, of rows that are already embedded."""
        return core.map_rows(embedded, rows, self.landmarks, _narrow(self.transform), run)

    def __call__(self, X: Features | Points, run: Run) -> Array:
        points = self.space.points(X, run)
        numbers = np.arange(len(points))
        widest = max(self.embedding.width, len(self.transform))
        blocks = (self.embedding.apply(points, numbers[rows]) for rows in row_blocks(len(points), widest))
        values = np.vstack([_outputs(block, self.landmarks, self.transform, run) for block in blocks])
        return values[points.of_row].astype(np.float64)


def column_squares(design: Array, rows: int) -> Array:
    """Each feature's sum of squares over a design of that many rows, less the slots that pad it."""
    panels = design.reshape(len(design), -1, PANEL)[:, 1:]
    last = np.square(panels[-1, :, -1], dtype=np.float64)
    return np.einsum("pjr,pjr->j", panels, panels, dtype=np.float64) - (-rows % PANEL) * last


def _narrow(matrix: Array) -> Array:
    return np.ascontiguousarray(matrix, dtype=np.float32)


def _outputs(embedded: Array, landmarks: Array, transform: Array, run: Run) -> Array:
    design = core.map_rows(
        embedded, np.arange(len(embedded), dtype=np.int32), landmarks, _narrow(transform), run
    )
    panels = design.reshape(len(design), -1, PANEL)[:, 1:]
    return panels.transpose(0, 2, 1).reshape(-1, len(transform))[: len(embedded)]


def _neighbor_graph(sample: Array, seed: int, run: Run) -> tuple[Sparse, float]:
    """The Laplacian of the rows' links to their neighbours, and the median squared length of the longest."""
    index = PointIndex.build(as_points(sample), _NEIGHBORS, seed, run)
    ids, distances = drop_self(*index.search(None, run))
    # Among a handful of rows, ten neighbours would link everything to everything.
    count = min(_NEIGHBORS, len(sample) // 10)
    weights = np.exp(-_FADING * distances[:, :count] ** 2) / (2 * _NEIGHBORS)
    links = link(ids[:, :count], weights.astype(np.float32), len(ids))
    links = links + links.T
    return sp.diags_array(links.sum(axis=1)) - links, float(np.median(distances.max(axis=1, initial=0)) ** 2)


def _whiten_kernel(candidates: Array) -> tuple[Array, Array]:
    """Landmarks, and the matrix B for which the features B k(z) have the kernel as their inner product."""
    wide = candidates.astype(np.float64)
    lengths = np.einsum("ij,ij->i", wide, wide)
    gram = np.exp(np.minimum(2 * wide @ wide.T - lengths - lengths[:, None], 0))
    np.fill_diagonal(gram, 1)
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=_LEAST_PIVOT, lower=True)
    return candidates[pivots[:rank] - 1], solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True)


def _principal_axes(values: Array, laplacian: Sparse | None, weight: float) -> tuple[Array, Array, float]:
    """Axes on which the features are uncorrelated, the features' mean, and their spread on those axes.

    With F the centred values at a mean squared length of 1, weights on the axes have the squared length
    w^T (I + weight F^T L F) w, so that a plain ridge penalty also asks neighbours to agree.
    """
    mean = values.mean(axis=0, dtype=np.float64)
    centred = values - mean.astype(np.float32)
    # Linear features are the embedded rows, which are already scaled, and with outliers in mind.
    total = len(values) if laplacian is None else np.square(centred).sum(dtype=np.float64)
    scale = len(values) / total if total > 1e-6 else 0.0
    covariance = (centred.T @ centred).astype(np.float64) * (scale / len(values))
    penalty = None
    if laplacian is not None and weight > 0:
        penalty = np.eye(len(mean)) + weight * scale * (centred.T @ (laplacian @ centred)).astype(np.float64)
    variances, axes = eigh(covariance, penalty, driver="evd" if penalty is None else "gvd")
    return np.sqrt(scale) * axes.T, mean, 1.0 if laplacian is None else float(np.maximum(variances, 0).sum())
