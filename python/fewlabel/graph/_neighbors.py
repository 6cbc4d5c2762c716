"""The public neighbour search."""

import numpy as np

from fewlabel._utils import (
    Array,
    Seed,
    Table,
    check_features,
    check_integer,
    column_names,
    core,
    draw_seed,
    in_column_order,
    running,
)
from fewlabel.graph._index import DEFAULT_RECALL, PointIndex
from fewlabel.graph._points import Space


class NeighborIndex:
    """The nearest rows of `X`, for its own rows or for new ones.

    The index refers to `X` instead of copying it where it can, so leave `X` unchanged while you use it.

    Parameters
    ----------
    X : array, data frame or sparse matrix
    n_neighbors : int
    metric : "euclidean", "cosine" or "auto"
        Cosine distance is 1 - cos. "auto" is cosine for a sparse matrix that is under 10% full.
    method : "auto", "exact" or "approximate"
        "auto" is exact for small inputs. An approximate search turns exact where that is about as quick.
    recall : float
        The share of true neighbours that an approximate search must find on a sample of `X`.
    random_state : int, generator or None
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Notes
    -----
    Equal rows are searched once.

    - Exact, dense: single-precision products, less their largest possible rounding error, bound every
      distance from below. Only the pairs that the bound cannot rule out are measured.
    - Approximate, dense: each row of over 80 columns is sketched as 63 principal coordinates and the length
      of the remainder, or 256 if those say too little. k-means sorts the n sketches into about 2 sqrt(n)
      cells, or into cells of 160 from 100,000 rows on, with further levels above 1,024 cells. A query scans
      its nearest cells, and its shortlist is measured in the full space. The numbers of cells and candidates
      are the cheapest that reach `recall` on at least 256 rows.
    - Sparse, under 10% full: an inverted index sums products column by column. The approximate search skips
      small products and rescores the best rows, with the cutoff planned in the same way.

    Examples
    --------
    >>> from fewlabel.graph import NeighborIndex
    >>> indices, distances = NeighborIndex([[0.0], [1.0], [5.0]], 2).query([[4.0]])
    >>> indices.tolist(), distances.tolist()
    ([[2, 1]], [[1.0, 3.0]])
    """

    def __init__(
        self,
        X: Table,
        n_neighbors: int = 10,
        *,
        metric: str = "euclidean",
        method: str = "auto",
        recall: float = DEFAULT_RECALL,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        features = check_features(X)
        self.n_neighbors = check_integer("n_neighbors", n_neighbors, 1)
        self._names = column_names(X)
        self.n_jobs = n_jobs
        self.verbose = verbose
        require_rows(features.shape[0], self.n_neighbors, self.n_neighbors)
        self._space = Space.of(features, metric)
        with running(n_jobs, verbose) as run:
            points = self._space.points(features, run, training=True)
            self._index = PointIndex.build(
                points, self.n_neighbors, draw_seed(random_state), run, method, recall
            )

    @property
    def exact(self) -> bool:
        """Whether the search that was chosen is exact."""
        return self._index.exact

    def query(self, X: Table = None) -> tuple[Array, Array]:
        """Row positions and distances, nearest first, ties going to the lower position.

        Without `X`, each indexed row's neighbours other than itself.
        """
        X = None if X is None else in_column_order(X, self._names)
        points = self._index.points
        count = self.n_neighbors + (X is None)
        require_rows(len(points.of_row), count, self.n_neighbors)
        with running(self.n_jobs, self.verbose) as run:
            queries = points if X is None else self._space.points(check_features(X), run)
            ids, distances = self._index.search(None if X is None else queries, run)
            if len(points) < len(points.of_row):
                starts = np.concatenate([[0], np.cumsum(np.bincount(points.of_row))])
                members = np.argsort(points.of_row, kind="stable").astype(np.int32)
                ids, distances = core.expand_copies(ids, distances, starts, members, count, run)
        ids, distances = ids[queries.of_row, :count], distances[queries.of_row, :count]
        if X is None:
            ids, distances = drop_self(ids, distances)
        return ids.astype(np.intp), self._space.reported(distances)


def knn(
    X: Table,
    n_neighbors: int = 10,
    *,
    metric: str = "euclidean",
    method: str = "auto",
    recall: float = DEFAULT_RECALL,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[Array, Array]:
    """The positions and distances of each row's nearest other rows. See `NeighborIndex` for the options."""
    return NeighborIndex(
        X,
        n_neighbors,
        metric=metric,
        method=method,
        recall=recall,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    ).query()


def require_rows(rows: int, needed: int, n_neighbors: int) -> None:
    if rows < needed:
        raise ValueError(f"n_neighbors={n_neighbors} needs more rows than the {rows} that X has.")


def drop_self(ids: Array, distances: Array) -> tuple[Array, Array]:
    """Remove from row i the neighbour i, or its last neighbour if i is not among them."""
    others = ids != np.arange(len(ids))[:, None]
    others[others.all(axis=1), -1] = False
    shape = (len(ids), ids.shape[1] - 1)
    return ids[others].reshape(shape), distances[others].reshape(shape)
