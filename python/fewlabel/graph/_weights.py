"""Sparse matrices of a graph's weights: assembled from neighbours, made symmetric, or checked as given."""

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import MAX_INDEX, Array, Features, Run, Sparse, core, sparse_parts


def link(ids: Array, weights: Array, width: int) -> Sparse:
    """The matrix with weights[i, j] in row i and column ids[i, j]."""
    starts = np.arange(len(ids) + 1, dtype=np.int32 if ids.size <= MAX_INDEX else np.int64) * ids.shape[1]
    return sp.csr_array((weights.ravel(), ids.ravel(), starts), shape=(len(ids), width))


def remote_links(ids: Array, distances: Array, radii: float) -> Array:
    """The links that are longer than so many radii of their far end, and of nine nodes in ten.

    Outliers, and clumps too small to fill each other's neighbours, would borrow the confidence of whatever
    lies nearest. Cut off, they are reported as unreached.
    """
    own = distances[:, -1:].sum(axis=1)  # 0 without neighbours
    return distances > (radii * np.maximum(own, np.quantile(own, 0.9))).take(ids)


def symmetrize(directed: Sparse, one_way: float | None = None, threads: int = 1) -> Sparse:
    """(A + A^T) / 2; or sqrt(A o A^T) + `one_way` (A + A^T), which favours the links that both ends make."""
    factors = (0, 0.5) if one_way is None else (1, one_way)
    starts, columns, values, _ = core.symmetrize(sparse_parts(directed), *factors, Run(threads))
    # csr_matrix narrows the indices to 32 bits, which older versions of scipy.sparse.csgraph require.
    return sp.csr_array(sp.csr_matrix((values, columns, starts), shape=directed.shape))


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
