import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel.mixtures import GaussianEM
from reference.mixtures import gaussian_em
from samples import accuracy, blobs, keep_labels

KINDS = ["tied", "full", "spherical"]


@pytest.fixture
def data():
    X, truth = blobs((80, 50, 30), gap=2.5)
    return X * np.arange(1, 7) + 40, keep_labels(truth, 4), truth


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_a_whole_fit_matches_the_reference(data, kind, weight):
    X, y, _ = data
    model = GaussianEM(covariance_type=kind, unlabeled_weight=weight).fit(X, y)
    means, covariances, posteriors, objectives = gaussian_em(X, y, kind, weight, model.n_iter_)
    assert_allclose(model.means_, means)
    assert_allclose(
        model.covariances_,
        {"full": covariances, "tied": covariances[0], "spherical": covariances[0, 0, 0]}[kind],
    )
    assert_allclose(model.predict_proba(X), posteriors, atol=1e-9)
    assert_allclose(model.label_distributions_[y < 0], posteriors[y < 0], atol=1e-9)
    assert_allclose(np.diff(model.objectives_), np.diff(objectives), atol=1e-8)


@given(st.integers(0, 999), st.sampled_from(KINDS), st.integers(1, 3), st.floats(0, 1), st.integers(1, 50))
def test_the_objective_never_falls(seed, kind, components, weight, columns):
    X, truth = blobs((20, 20), columns, gap=2, seed=seed)
    model = GaussianEM(components, covariance_type=kind, unlabeled_weight=weight)
    objectives = model.fit(X.round(), keep_labels(truth, 4, seed)).objectives_
    assert np.all(np.diff(objectives) >= -1e-8 * np.abs(objectives[1:]))
    assert_allclose(model.label_distributions_.sum(axis=1), 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("components", [2, "auto"])
def test_several_components_follow_a_class_in_two_places(kind, components):
    corner = np.arange(200) % 4
    X = np.random.default_rng(0).standard_normal((200, 2)) + 9 * np.column_stack([corner % 2, corner // 2])
    truth = (corner % 2) ^ (corner // 2)
    y = keep_labels(truth, 8)
    assert accuracy(GaussianEM(components, covariance_type=kind).fit(X, y).transduction_, truth, y) > 0.97


def test_a_class_gets_no_more_components_than_distinct_labelled_rows():
    X = np.array([[0.0], [0], [0], [5], [6], [7], [0.1], [6.1]])
    assert_array_equal(GaussianEM(5).fit(X, [0, 0, 0, 1, 1, 1, -1, -1]).n_components_, [1, 3])


@pytest.mark.parametrize("kind", KINDS)
def test_offsets_scales_and_remote_rows_are_harmless(data, kind):
    X, y, _ = data
    X = np.column_stack([X, X[:, 0], np.full(len(X), 0.1)])  # a repeated column and a constant one
    expected = GaussianEM(covariance_type=kind).fit(X, y).predict_proba(X)
    for moved in (X + 1e7, X * 1e-200, X * 1e130):
        model = GaussianEM(covariance_type=kind).fit(moved, y)
        assert_allclose(model.predict_proba(moved), expected, atol=1e-6)
        assert_allclose(model.predict_proba(np.full((1, 8), 1e139)).sum(), 1)


@pytest.mark.parametrize("components", [1, 2])
def test_spherical_components_take_sparse_rows(components):
    X, truth = blobs()
    X, y = np.maximum(X, 0), keep_labels(truth, 4)
    dense, sparse = (
        GaussianEM(components, covariance_type="spherical").fit(one, y) for one in (X, sp.csr_array(X))
    )
    assert_allclose(sparse.means_, dense.means_, atol=1e-9)
    assert_allclose(sparse.predict_proba(X), dense.predict_proba(sp.csr_array(X)), atol=1e-9)


def test_input_past_a_limit_is_refused():
    with pytest.raises(ValueError, match="limited to 3000"):
        GaussianEM().fit(np.eye(2, 3001), [0, 1])
    with pytest.raises(ValueError, match="pass the limit"):
        GaussianEM(covariance_type="full").fit(np.eye(100, 3000), np.arange(100))
    with pytest.raises(ValueError, match="sparse"):
        GaussianEM().fit(sp.eye_array(2), [0, 1])
    with pytest.raises(ValueError, match="beyond the limit"):
        GaussianEM().fit(1e200 * np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="covariance_type"):
        GaussianEM(covariance_type="diag").fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("kind", ["tied", "full"])
def test_one_wide_column_does_not_drown_the_others(kind):
    X, truth = blobs()
    y, wild = keep_labels(truth, 10), X.copy()
    wild[np.argmin(y), -1] = -9999
    for spoiled in (wild, X * [1, 1, 1, 1, 1, 1e4]):
        assert accuracy(GaussianEM(covariance_type=kind).fit(spoiled, y).transduction_, truth, y) > 0.98
