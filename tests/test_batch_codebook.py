"""BatchCodebook beside its equations, and its advice."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from fewlabel._utils._runtime import Run
from fewlabel.graph._embedding import as_points
from fewlabel.prototypes import BatchCodebook
from fewlabel.prototypes._anchors import Tally
from samples import accuracy, blobs, keep_labels

X, TRUTH = blobs(gap=4)
Y = keep_labels(TRUTH, 6)


@pytest.fixture(scope="module")
def model():
    return BatchCodebook(40).fit(X, Y)


def step(model, output):
    return next(operator for name, operator, _ in model._predictor.steps if name == output)


def test_scores_solve_the_documented_system(model):
    anchors = step(model, "codes")
    squares = cdist(anchors.embedding.apply(as_points(X)), anchors.positions, "sqeuclidean")
    first, eighth = np.sort(squares)[:, [0, 7]].T[:, :, None]
    Z = np.exp(-3 * (squares - first) / (eighth - first)) * (squares < eighth)
    Z /= Z.sum(axis=1, keepdims=True)
    W = (Z.T @ Z) ** 2 * (1 - np.eye(40))
    L = (np.diag(W.sum(axis=1)) - W) * 40 / W.sum()
    known = Z[Y >= 0]
    F = np.linalg.solve(
        known.T @ known + 4 * (L + 0.01 * np.eye(40)), known.T @ np.eye(3)[Y[Y >= 0]] / 6**0.5
    )
    assert_allclose(step(model, "shares").values, F, atol=1e-6)
    assert_array_equal(model.predict(X), (Z @ F).argmax(axis=1))


@given(st.integers(1, 299))
def test_tallies_add_up_wherever_the_rows_are_cut(model, cut):
    codes = step(model, "codes")(X, Run(1))
    whole, head, tail = (
        Tally.of(codes.take(np.arange(first, last)), 40, first, np.flatnonzero(Y[first:last] >= 0))
        for first, last in [(0, 300), (0, cut), (cut, 300)]
    )
    both = head + tail
    assert_allclose(both.links.toarray(), whole.links.toarray())
    assert_array_equal(both.labeled.weights, whole.labeled.weights)
    assert_array_equal([both.counts, both.representatives], [whole.counts, whole.representatives])


def test_wrong_labels_are_found_and_confidence_stays_honest():
    images, truth = load_digits(return_X_y=True)
    y = keep_labels(truth, 30)
    wrong = np.flatnonzero(y >= 0)[::10]
    y[wrong] = (y[wrong] + np.random.default_rng(0).integers(1, 10, len(wrong))) % 10
    model = BatchCodebook().fit(images, y)
    issues = model.label_issues()
    assert issues["probability"].is_monotonic_decreasing
    assert_array_equal(issues["given"], y[issues["row"]])
    assert_array_equal(issues["suggested"], model.transduction_[issues["row"]])
    assert np.isin(wrong, issues["row"]).mean() > 0.85
    assert np.isin(issues["row"], wrong).mean() > 0.85
    confidence = model.label_distributions_[y < 0].max(axis=1).mean()
    assert confidence == pytest.approx(accuracy(model.transduction_, truth, y), abs=0.06)


def test_copies_of_a_wrong_label_do_not_vouch_for_it():
    rows, truth = blobs()
    y = keep_labels(truth, 40)
    wrong = np.flatnonzero(y >= 0)[:8]
    y[wrong] = (y[wrong] + 1) % 3
    once = BatchCodebook().fit(rows, y).label_issues()["row"]
    thrice = BatchCodebook().fit(np.vstack([rows] * 3), np.tile(y, 3)).label_issues()["row"]
    assert np.isin(wrong, thrice).sum() >= np.isin(wrong, once).sum() - 1 > 3


def test_a_distant_clump_is_unsure_and_asked_about_first():
    clump = np.random.default_rng(0).standard_normal((60, 6)) + 60 * np.eye(6)[2]
    y = np.r_[Y, np.full(60, -1)]
    model = BatchCodebook(scaling="none").fit(np.vstack([X, clump]), y)
    assert np.all(model.transduction_[300:] == 2)
    assert model.label_distributions_[300:].max() < 0.55
    assert model.predict_proba(np.full((1, 6), -1e4)).max() < 0.35
    chosen = model.suggest(20)
    assert chosen[0] >= 300
    assert len(set(chosen)) == 20
    assert np.all(y[chosen] == -1)
    assert np.any(chosen < 300)


def test_sparse_rows_are_compared_by_angle_once_they_are_reduced():
    counts = np.random.default_rng(0).poisson(0.01 + 0.1 * (np.arange(300) % 3 == TRUTH[:, None]))
    model = BatchCodebook(40, n_components=5).fit(sp.csr_array(counts), Y)
    anchors = step(model, "codes")
    reduced = anchors.embedding.apply(as_points(normalize(sp.csr_array(counts, dtype=float))))
    nearest = cdist(normalize(reduced), anchors.positions).min(axis=1)
    assert_allclose(anchors(sp.csr_array(counts), Run(1)).distances[:, 0], nearest, atol=1e-5)
    assert np.linalg.norm(anchors.positions, axis=1).max() < 1 + 1e-6
    assert accuracy(model.transduction_, TRUTH, Y) > 0.9


def test_with_every_row_labelled_there_is_nothing_to_suggest():
    assert BatchCodebook().fit(X, TRUTH).suggest(5).shape == (0,)


@pytest.mark.parametrize(
    "options", [{"n_anchors": 1}, {"n_anchors": 10**6}, {"n_components": 0}, {"smoothing": 0}, {"scaling": 1}]
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BatchCodebook(**options).fit(X, Y)


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_of_suggestions_is_not_spent_on_near_copies(seed):
    middle = (X[TRUTH == 0].mean(axis=0) + X[TRUTH == 1].mean(axis=0)) / 2
    copies = middle + 1e-3 * np.random.default_rng(seed).standard_normal((70, 6))
    model = BatchCodebook(random_state=seed).fit(np.vstack([X, copies]), np.r_[Y, np.full(70, -1)])
    assert np.count_nonzero(model.suggest(10) >= 300) == 1
    assert_array_equal(model.suggest(100)[:10], model.suggest(10))


def test_the_labelled_rows_are_listed_with_their_distributions(model):
    assert_array_equal(model.labeled_rows_, np.flatnonzero(Y >= 0))
    assert_array_equal(model.labeled_distributions_, model.label_distributions_[Y >= 0])
