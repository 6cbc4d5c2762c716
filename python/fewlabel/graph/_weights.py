"""Weighted, symmetric graphs: built from neighbours, or checked as given."""

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import (
    Array,
    Features,
    Seed,
    Sparse,
    Table,
    check_features,
    check_integer,
    draw_seed,
    running,
)
from fewlabel.graph._index import DEFAULT_RECALL, PointIndex
from fewlabel.graph._neighbors import drop_self, require_rows
from fewlabel.graph._points import Space

LEAST_TRUST = 1e-6  # even the remotest row keeps enough of its guess to decide its class


def knn_graph(
    X: Table,
    n_neighbors: int = 10,
    *,
    metric: str = "auto",
    method: str = "auto",
    recall: float = DEFAULT_RECALL,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Sparse:
    """Symmetric CSR weights W = (A + A^T) / 2, with A_ij = exp(-4 d_ij^2 / r_i^2) on i's neighbours.

    r_i is the distance to the furthest of them. Ties are broken at random, and under cosine, rows with
    nothing in common are not linked. Neighbours are distinct rows: each further copy of a row is linked to
    the first and repeats its links, at 1 / (number of copies) of the weight, so copies neither cut themselves
    off nor outweigh their surroundings. See `NeighborIndex` for the options.
    """
    features = check_features(X)
    n_neighbors = check_integer("n_neighbors", n_neighbors, 1)
    rows = features.shape[0]
    require_rows(rows, n_neighbors + 1, n_neighbors)
    with running(n_jobs, verbose) as run:
        space, seed = Space.of(features, metric), draw_seed(random_state)
        points = space.points(features, run, training=True).shuffled(seed)
        index = PointIndex.build(points, n_neighbors, seed, run, method, recall)
        ids, distances = drop_self(*index.search(None, run))
    weights = gaussian_weights(distances, space)
    first_copy = points.rows[points.of_row]
    ids = np.column_stack([points.rows[ids[points.of_row]], first_copy])
    weights = np.column_stack([weights[points.of_row], first_copy != np.arange(rows)])
    copies = np.bincount(points.of_row)[points.of_row]
    return sp.csr_matrix(symmetrize(link(ids, weights / copies[:, None], rows)))


def gaussian_weights(distances: Array, space: Space) -> Array:
    """exp(-4 d^2 / r^2), with r the largest distance of each row; 0 between unrelated rows."""
    radii = distances.max(axis=1, initial=0, keepdims=True)
    return np.exp(-4 * (distances / np.where(radii > 0, radii, 1)) ** 2) * (distances < space.horizon)


def inverse_square_weights(distances: Array) -> Array:
    """1 / d^2, relative to each row's first and nearest. A row at distance 0 takes all the weight."""
    nearest = distances[:, :1]
    return np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest) ** 2


def trust_by_distance(nearest: Array, radii: Array) -> Array:
    """1 while a row's `nearest` node is within twice the largest of its neighbours' `radii`, then 1 / d."""
    reach = 2 * radii.max(axis=1)
    return np.divide(reach, nearest, out=np.ones_like(reach), where=nearest > reach)


def link(ids: Array, weights: Array, width: int) -> Sparse:
    """The matrix with weights[i, j] in row i and column ids[i, j]."""
    starts = np.arange(len(ids) + 1) * ids.shape[1]
    return sp.csr_array((weights.ravel(), ids.ravel(), starts), shape=(len(ids), width))


def remote_links(ids: Array, distances: Array, radii: float) -> Array:
    """The links that are longer than so many radii of their far end, and of nine nodes in ten.

    Outliers, and clumps too small to fill each other's neighbours, would borrow the confidence of whatever
    lies
    nearest. Cut off, they are reported as unreached.
    """
    own = distances.max(axis=1, initial=0)
    return distances > radii * np.maximum(own, np.quantile(own, 0.9))[ids]


def symmetrize(directed: Sparse, one_way: float | None = None) -> Sparse:
    """(A + A^T) / 2; or sqrt(A o A^T) + `one_way` (A + A^T), which favours the links that both ends make."""
    directed = directed.sorted_indices()
    reverse = directed.T.tocsr()
    total = (directed + reverse) * (0.5 if one_way is None else one_way)
    total = sp.csr_array(total if one_way is None else directed.multiply(reverse).sqrt() + total)
    # csr_matrix narrows the indices to 32 bits, which older versions of scipy.sparse.csgraph require.
    weights = sp.csr_array(sp.csr_matrix((total.data, total.indices, total.indptr), shape=total.shape))
    weights.eliminate_zeros()
    weights.sort_indices()
    return weights


def check_weights(X: Features) -> Sparse:
    """Ready-made weights as float64 CSR, divided by the largest so that their sums stay in range."""
    weights = sp.csr_array(X, dtype=np.float64, copy=True)
    bad = np.flatnonzero(~np.isfinite(weights.data) | (weights.data < 0))
    if len(bad):
        value = weights.data[bad[0]]
        fault = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else "negative"
        row = np.searchsorted(weights.indptr, bad[0], side="right") - 1
        raise ValueError(
            f"The graph has a {fault} weight in row {row}, column {weights.indices[bad[0]]}. "
            "Negative values in data are not allowed: weights must be finite and at least 0."
        )
    weights.data /= weights.data.max(initial=0) or 1
    return weights


def check_graph(X: Features) -> Sparse:
    """A ready-made adjacency matrix, made symmetric and without self-loops."""
    if X.shape[0] != X.shape[1]:
        raise ValueError(f'With graph="precomputed", X must be a square adjacency matrix, not {X.shape}.')
    weights = check_weights(X)
    return symmetrize(weights - sp.diags_array(weights.diagonal()))
