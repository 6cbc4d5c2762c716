import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors

from fewlabel._utils._runtime import Run
from fewlabel.graph import NeighborIndex, _index, knn, knn_graph
from fewlabel.graph._points import Space
from reference import graph as reference
from samples import curved

pytestmark = pytest.mark.kernel

seeds = st.integers(0, 2**32 - 1)
dtypes = st.sampled_from([np.float32, np.float64])


def widened(X):
    """The same rows among enough empty columns to take the sparse search."""
    return sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 10 * X.shape[1] + 1))], format="csr")


def documents(count, seed=0):
    """tf-idf of words drawn from a common Zipf law and from one of many narrow topics."""
    rng = np.random.default_rng(seed)
    common = np.minimum(rng.zipf(1.3, (count, 80)), 2000)
    topical = 2001 + 40 * rng.integers(150, size=(count, 1)) + rng.integers(40, size=(count, 20))
    words = np.hstack([common, topical])
    counts = sp.coo_array(
        (np.ones(words.size), (np.repeat(np.arange(count), 100), words.ravel())), (count, 8001)
    )
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts.tocsr())


def sampled_recall(X, found, queries=None):
    count = found.shape[1]
    true, _ = reference.neighbors(X, count + 1, (X if queries is None else queries)[:300])
    true = [(row if queries is not None else row[row != i])[:count] for i, row in enumerate(true)]
    return reference.recall(found[:300], true)


# ---- Exact search


@given(st.integers(2, 700), st.integers(1, 70), st.integers(1, 30), dtypes, st.booleans(), seeds)
def test_exact_search_ranks_tied_and_repeated_rows_by_index(rows, columns, count, dtype, sparse, seed):
    rng = np.random.default_rng(seed)
    X, queries = (rng.integers(-1, 2, (size, columns)).astype(dtype) for size in (rows, 9))
    count = min(count, rows - 1)
    convert = widened if sparse else np.asarray
    index = NeighborIndex(convert(X), count, method="exact")
    for found, expected in [
        (index.query(), reference.neighbors(X, count)),
        (index.query(convert(queries)), reference.neighbors(X, count, queries)),
    ]:
        assert_array_equal(found[0], expected[0])
        assert_allclose(found[1], expected[1], rtol=1e-10)


@given(st.integers(1, 12), seeds)
def test_very_sparse_rows_whose_neighbours_share_no_column(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (300, 400)) * (rng.random((300, 400)) < 0.008)
    assert_array_equal(knn(sp.csr_array(X), count)[0], reference.neighbors(X, count)[0])


@given(st.integers(12, 200), st.integers(2, 40), dtypes, st.booleans(), seeds)
def test_cosine_distances(rows, columns, dtype, sparse, seed):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((rows, columns)) * 10.0 ** rng.integers(-25, 25, (rows, 1))).astype(dtype)
    _, distances = knn(widened(X) if sparse else X, 10, metric="cosine")
    assert_allclose(distances, reference.neighbors(X, 10, metric="cosine")[1], atol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, widened])
def test_a_row_of_zeros_is_at_right_angles_to_the_rest(convert):
    X = np.array([[1, 0], [0.3, 1], [0, 0], [0, 0]])
    indices, distances = knn(convert(X), 2, metric="cosine")
    assert_array_equal(indices[[0, 2], 0], [1, 3])
    assert_allclose(distances[[0, 2]], [[1 - 0.3 / np.hypot(0.3, 1), 1], [0, 1]])


def offset(X):
    return X + 1e4


def far_clusters(X):
    return X + 1e4 * (np.arange(len(X)) % 3)[:, None]


def outlier(X):
    return np.vstack([X[:-1], np.full(X.shape[1], 3e38)])


def huge_column(X):
    return X * np.r_[1e4, np.ones(X.shape[1] - 1)]


AWKWARD = [offset, far_clusters, outlier, huge_column, lambda X: X * 1e-30, lambda X: X * 1e30]


@pytest.mark.parametrize("distort", AWKWARD)
@pytest.mark.parametrize("convert", [np.asarray, widened])
def test_exact_search_survives_cancellation_and_overflow(distort, convert):
    X = distort(curved(500, 20).astype(float)).astype(np.float32)
    assert_allclose(knn(convert(X), 5)[1], reference.neighbors(X, 5)[1], rtol=1e-6)


# ---- Approximate search


@pytest.mark.parametrize(("columns", "dtype"), [(3, np.float32), (40, np.float64), (150, np.float32)])
def test_approximate_search_reaches_its_recall_on_old_and_new_rows(columns, dtype):
    X, new = np.split(curved(8300, columns, dtype=dtype), [8000])
    index = NeighborIndex(X, 10, method="approximate")
    assert not index.exact
    indices, distances = index.query()
    assert sampled_recall(X, indices) > 0.96
    assert_allclose(distances, np.linalg.norm(X[indices] - X[:, None], axis=2), rtol=1e-5)
    assert np.all(np.diff(distances) >= 0)
    assert np.all(indices != np.arange(len(X))[:, None])

    together = pickle.loads(pickle.dumps(index)).query(new)[0]
    assert sampled_recall(X, together, new) > 0.96
    assert_array_equal(index.query(new[7:8])[0], together[7:8])


@pytest.mark.parametrize("distort", AWKWARD)
def test_approximate_search_survives_cancellation_and_overflow(distort):
    X = distort(curved(6000, 100).astype(float)).astype(np.float32)
    assert sampled_recall(X, knn(X, 10, method="approximate")[0]) > 0.95


@pytest.mark.parametrize("columns", [12, 40, 200])
def test_recall_holds_on_data_without_structure(columns):
    X = np.random.default_rng(0).standard_normal((6000, columns), dtype=np.float32)
    assert sampled_recall(X, knn(X, 10, method="approximate")[0]) > 0.95


def test_neighbours_that_differ_only_outside_the_leading_components_are_found():
    rng = np.random.default_rng(0)
    X = np.hstack(
        [2 * rng.standard_normal((6000, 64)), np.tile(1.5 * rng.standard_normal((500, 300)), (12, 1))]
    )
    assert sampled_recall(X, knn(X, 10, method="approximate")[0]) > 0.95


def test_an_index_of_two_levels():
    X, new = np.split(curved(170_300, 5), [170_000])
    index = NeighborIndex(X, 5, n_jobs=3)
    assert len(index._index.cells[3]) == 2
    exact = NearestNeighbors(n_neighbors=6).fit(X)
    assert reference.recall(index.query()[0][:300], exact.kneighbors(X[:300])[1][:, 1:]) > 0.96
    found = index.query(new)[0]
    assert reference.recall(found, exact.kneighbors(new, 5)[1]) > 0.96
    assert_array_equal(NeighborIndex(X, 5, n_jobs=1).query(new)[0], found)


@pytest.mark.parametrize("columns", [40, 400])
def test_a_learners_search_settles_for_near_rows_where_true_neighbours_cost_too_much(monkeypatch, columns):
    monkeypatch.setattr(_index, "_EFFORT", 600)
    monkeypatch.setattr(_index, "_FREE_PAIRS", 0)
    X, run = np.random.default_rng(0).standard_normal((6000, columns), dtype=np.float32), Run(2)
    points = Space.of(X, "euclidean").points(X, run)
    ids, distances = _index.PointIndex.build(points, 10, 0, run, "approximate").search(None, run)
    assert 0.1 < sampled_recall(X, ids[:, 1:]) < 0.8
    assert distances[:300, 1:].mean() < 1.07 * reference.neighbors(X, 11, X[:300])[1][:, 1:].mean()
    assert_array_equal(ids[:, 0], np.arange(len(X)))
    assert sampled_recall(X, knn(X, 10, method="approximate")[0]) > 0.95


@pytest.mark.parametrize("count", [5, 40])  # few candidates are ranked by counting, and more by a heap
def test_approximate_search_ranks_ties_by_index(count):
    X = np.random.default_rng(0).permutation(np.indices((30, 30, 30)).reshape(3, -1).T).astype(np.float32)
    index = NeighborIndex(X, count, method="approximate", recall=0.9)
    indices, distances = index.query()
    assert not index.exact
    squares = np.square(X[indices] - X[:, None]).sum(axis=2).astype(int)
    assert_allclose(distances**2, squares)
    assert (np.diff(squares * len(X) + indices) > 0).all()


def test_a_lower_recall_is_honoured():
    X = curved(8000, 40)
    assert 0.65 < sampled_recall(X, knn(X, 10, method="approximate", recall=0.7)[0]) < 0.95


def test_queries_whose_cells_hold_too_few_rows_still_get_all_their_neighbours():
    X = curved(20_000, 8)
    index = NeighborIndex(X, 40, method="approximate", recall=0.3)
    assert not index.exact
    indices, distances = index.query()
    assert np.all(np.diff(np.sort(indices)) > 0)
    assert_allclose(distances, np.linalg.norm(X[indices] - X[:, None], axis=2), rtol=1e-5)


def test_half_of_all_rows_equal():
    X = curved(12_000, 10)
    X[::2] = X[0]
    indices, distances = knn(X, 3, method="approximate")
    assert_array_equal(indices[[0, 2, 100]], [[2, 4, 6], [0, 4, 6], [0, 2, 4]])
    assert not distances[::2].any()
    assert sampled_recall(X, indices) > 0.96


def test_approximate_sparse_search():
    X = documents(5000)
    index = NeighborIndex(X, 10, metric="cosine", method="approximate")
    assert not index.exact
    true = NearestNeighbors(n_neighbors=11, metric="cosine").fit(X).kneighbors(X[:300], return_distance=False)
    assert reference.recall(index.query()[0][:300], true[:, 1:]) > 0.96


@pytest.mark.parametrize("make", [lambda: curved(6000, 100), lambda: documents(2000)])
@pytest.mark.parametrize("method", ["exact", "approximate"])
def test_threads_change_no_bit(make, method):
    X = make()
    assert_array_equal(knn(X, 10, method=method, n_jobs=1), knn(X, 10, method=method, n_jobs=3))


# ---- Input


def test_repeated_and_unsorted_sparse_entries_are_summed_without_changing_the_input():
    columns = np.array([50, 3, 50, 3, 3, 7])
    X = sp.csr_array((np.array([1.0, 2, 2, 2, 0, 9]), columns.copy(), [0, 3, 4, 6]), shape=(3, 100))
    assert_allclose(knn(X, 1)[1].ravel(), [3, 3, np.hypot(2, 9)])
    assert_array_equal(X.indices, columns)


def test_new_rows_may_come_in_another_container():
    X = curved(200, 5)
    expected, _ = reference.neighbors(X, 3, X[:20])
    assert_array_equal(NeighborIndex(X, 3).query(sp.coo_array(X[:20].astype(float)))[0], expected)
    assert_array_equal(NeighborIndex(widened(X), 3).query(widened(X[:20]).toarray())[0], expected)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0], [np.nan], [1]], {}, "NaN in row 1"),
        (widened(np.array([[0], [1], [np.nan]])), {"metric": "cosine"}, "NaN in row 2"),
        ([[0], [-np.inf], [1]], {}, "infinity"),
        ([[0], [1e200], [1]], {}, "limit"),
        ([[0], [1e-200], [3e-200]], {}, "Multiply"),
        ([[0], [1], [2]], {"n_neighbors": 3}, "more rows than the 3"),
        ([[0], [1], [2]], {"n_neighbors": 0}, "n_neighbors"),
        ([[0], [1], [2]], {"metric": "manhattan"}, "metric"),
        ([[0], [1], [2]], {"method": "fast"}, "method"),
        ([[0], [1], [2]], {"recall": 98}, "recall"),
        ([[0], [1], [2]], {"n_jobs": 0}, "n_jobs"),
        ([0, 1, 2], {}, "2D"),
        (np.zeros((3, 1), dtype="datetime64[s]"), {}, "numbers"),
        (np.ma.masked_equal([[0], [1], [2]], 1), {}, "masked"),
    ],
)
@pytest.mark.parametrize("search", [knn, knn_graph])
def test_bad_input_names_its_cause(search, X, options, message):
    with pytest.raises(ValueError, match=message):
        search(X, **{"n_neighbors": 1} | options)


# ---- Weights


@given(st.integers(12, 150), st.integers(1, 10), seeds)
def test_graph_weights(rows, count, seed):
    X = np.random.default_rng(seed).standard_normal((rows, 4))
    W = knn_graph(X, count)
    assert W.format == "csr"
    assert (W != W.T).nnz == 0
    assert_allclose(W.toarray(), reference.weights(X, count), rtol=1e-8)


def test_copies_are_linked_to_their_surroundings_without_outweighing_them():
    X = curved(200, 4)
    plain, W = knn_graph(X), knn_graph(np.vstack([X, np.tile(X[0], (500, 1))]))
    assert np.all(W.data > 0)
    assert not W.diagonal().any()
    assert_allclose(W[1:200].sum(axis=1), plain[1:].sum(axis=1))
    assert np.all(W[200:, 1:200].sum(axis=1) > 0)
