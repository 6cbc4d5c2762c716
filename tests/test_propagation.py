import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.semi_supervised import LabelSpreading

from fewlabel import LLGC, LaplaceLearning, PoissonLearning
from fewlabel.graph import knn_graph
from fewlabel.model_selection import LabeledKFold
from reference import graph as reference
from samples import accuracy, blobs, keep_labels

every_learner = pytest.mark.parametrize("make", [LLGC, LaplaceLearning, PoissonLearning])


@st.composite
def problems(draw):
    """A graph of one or two components, each with labels, and unequal label counts."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    classes = draw(st.integers(2, 5))
    blocks, labels = [], []
    for size in draw(st.lists(st.integers(12, 60), min_size=1, max_size=2)):
        half = rng.random((size, size)) * (rng.random((size, size)) < 0.1) + np.eye(size, k=1)
        blocks.append(np.triu(half, 1) + np.triu(half, 1).T)
        given_labels = np.r_[np.arange(classes), rng.integers(classes, size=3)]
        labels.append(rng.permutation(np.r_[given_labels, np.full(size - len(given_labels), -1)]))
    W = block_diag(*blocks)
    return W / W.max(), np.concatenate(labels)


def assert_solves(model, W, y, expected):
    model.set_params(graph="precomputed", tol=1e-12).fit(sp.csr_array(W), y)
    assert_allclose(model.scores_, expected, atol=1e-8)
    chosen = np.take_along_axis(expected, model.transduction_[:, None], axis=1)[:, 0]
    assert_allclose(chosen[y < 0], expected.max(axis=1)[y < 0], atol=1e-8)
    assert_array_equal(model.transduction_[y >= 0], y[y >= 0])


@pytest.mark.kernel
@given(problems(), st.floats(0.3, 0.999), st.sampled_from([0, 0.5, 1]))
def test_llgc_closed_form(problem, alpha, balance):
    assert_solves(LLGC(alpha=alpha, balance=balance), *problem, reference.llgc(*problem, alpha, balance))


@pytest.mark.kernel
@given(problems())
def test_laplace_closed_form(problem):
    assert_solves(LaplaceLearning(), *problem, reference.laplace(*problem))


@pytest.mark.kernel
@given(problems())
def test_poisson_closed_form(problem):
    assert_solves(PoissonLearning(), *problem, reference.poisson(*problem))


def test_llgc_from_features_agrees_with_scikit_learn():
    X, truth = blobs(gap=2)
    y = keep_labels(truth, 5)
    peer = LabelSpreading(
        kernel=lambda X, _: reference.weights(X, 10), alpha=0.9, max_iter=1000, tol=1e-12
    ).fit(X, y)
    scores = LLGC(alpha=0.9, balance=0).fit(X, y).scores_
    assert_allclose(scores / scores.sum(axis=1, keepdims=True), peer.label_distributions_, atol=1e-5)


def path(size):
    return sp.diags_array([np.ones(size - 1)] * 2, offsets=[-1, 1], format="csr")


def test_llgc_is_right_where_scores_are_far_below_the_solvers_tolerance():
    y = np.r_[0, np.full(398, -1), 1]
    model = LLGC(alpha=0.9, graph="precomputed").fit(path(400), y)
    expected = reference.llgc(path(400).toarray(), y, 0.9, 0.5)
    assert expected[200].sum() < 1e-40
    assert_allclose(model.scores_.sum(axis=1), expected.sum(axis=1), rtol=0.05)
    assert_array_equal(model.transduction_, np.arange(400) // 200)
    assert not model.unreached_.any()


def test_llgc_guesses_from_the_nearest_reached_node_beyond_the_range_of_its_scores():
    with pytest.warns(UserWarning, match="No label reaches"):
        model = LLGC(alpha=0.9, graph="precomputed").fit(path(4000), np.r_[0, np.full(3998, -1), 1])
    assert_array_equal(model.transduction_, np.arange(4000) // 2000)
    assert model.unreached_[1000:3000].all()


@every_learner
def test_a_component_with_labels_of_one_class_gets_that_class(make):
    y = np.r_[0, -1, -1, 1, 2, -1, -1, -1]
    assert_array_equal(
        make(graph="precomputed").fit(sp.block_diag([path(4)] * 2), y).transduction_, [0, 0, 1, 1, 2, 2, 2, 2]
    )


@every_learner
def test_nodes_without_a_path_to_a_label_get_the_common_class_with_low_confidence(make):
    W = sp.block_diag([path(3), path(9), path(2), sp.csr_array((2, 2))])
    y = np.full(16, -1)
    y[[0, 3, 15]] = 0, 1, 0
    model = make(graph="precomputed").fit(W, y)
    assert_array_equal(np.flatnonzero(model.unreached_), [12, 13, 14])
    assert_array_equal(model.transduction_[12:], [1, 1, 1, 0])
    assert model.label_distributions_[12:15].max() < 0.65


@every_learner
def test_new_nodes_of_a_ready_made_graph(make):
    model = make(graph="precomputed").fit(path(6), [0, -1, -1, -1, -1, 1])
    links = np.array([[0, 3, 0, 0, 1, 0], [0, 0, 0, 0, 0, 0]])
    expected = [(3 * model.label_distributions_[1] + model.label_distributions_[4]) / 4, [0.5, 0.5]]
    assert_allclose(model.predict_proba(links), expected)


@every_learner
def test_cross_validation_slices_a_ready_made_graph(make):
    X, truth = blobs(gap=4)
    scores = cross_val_score(
        make(graph="precomputed"), knn_graph(X), keep_labels(truth, 10), cv=LabeledKFold()
    )
    assert scores.mean() > 0.9


@every_learner
@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_the_scale_of_ready_made_weights_does_not_matter(make, factor):
    X, truth = blobs(gap=3)
    W, y = knn_graph(X), keep_labels(truth, 4)
    assert_array_equal(*(make(graph="precomputed").fit(each, y).transduction_ for each in (W, W * factor)))


@every_learner
def test_copies_share_a_label_and_each_keeps_its_own(make):
    X, truth = blobs()
    X, y = np.vstack([X, np.tile(X[:1], (4, 1))]), np.r_[keep_labels(truth, 5), 0, 1, 1, -1]
    y[0] = -1
    model = make().fit(X, y)
    assert_array_equal(model.transduction_[-4:], [0, 1, 1, 1])
    assert 0.5 < model.label_distributions_[-1, 1] < 0.8


@every_learner
def test_an_unlabelled_copy_of_a_labelled_row_is_not_certain(make):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    X = truth[:, None] ^ (rng.random((3000, 5)) < 0.3)
    y = keep_labels(truth, 20)
    model = make().fit(X, y)
    confidence = model.label_distributions_[y < 0].max(axis=1)
    assert confidence.max() < 0.99
    assert confidence.mean() == pytest.approx(accuracy(model.transduction_, truth, y), abs=0.1)


@every_learner
def test_a_table_sorted_by_class_does_not_give_ties_to_the_first(make):
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1], 1000)
    X = np.eye(30)[rng.integers(20, size=(2000, 4)) + 10 * truth[:, None]].reshape(2000, -1)
    assert 0.35 < make().fit(X, keep_labels(truth, 100)).transduction_.mean() < 0.65


@every_learner
def test_a_document_with_no_known_word_is_unreached(make):
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [30, 60, 30])
    X = np.zeros((122, 1000))
    np.put_along_axis(X[:120], 20 * truth[:, None] + rng.integers(20, size=(120, 8)), 1, axis=1)
    X[121, 500] = 1
    model = make().fit(sp.csr_array(X), np.r_[keep_labels(truth, 3), -1, -1])
    assert_array_equal(np.flatnonzero(model.unreached_), [120, 121])
    for probabilities in (*model.label_distributions_[120:], *model.predict_proba(np.eye(1, 1000, 700))):
        assert probabilities.argmax() == 1
        assert probabilities.max() < 0.5


@every_learner
@pytest.mark.parametrize("size", [1, 4])
def test_outliers_too_few_to_be_their_own_neighbours_are_unreached(make, size):
    X, truth = blobs()
    model = make().fit(np.vstack([X, X[:size] + 1000]), np.r_[keep_labels(truth, 5), [-1] * size])
    assert_array_equal(model.unreached_, np.arange(300 + size) >= 300)
    assert model.label_distributions_[300:].max() < 0.4


@every_learner
def test_a_labelled_node_with_tiny_weights_does_not_end_the_solve(make):
    X, truth = blobs(gap=3)
    y = keep_labels(truth, 5)
    damping = sp.diags_array(np.where(np.arange(300) == np.argmax(y), 1e-20, 1))
    model = make(graph="precomputed").fit(damping @ knn_graph(X) @ damping, y)
    assert accuracy(model.transduction_, truth, y) > 0.9


def test_a_mostly_unreached_graph_warns():
    with pytest.warns(UserWarning, match="No label reaches 90%"):
        LLGC(graph="precomputed").fit(sp.block_diag([path(2)] * 10), [0, 1] + [-1] * 18)


@every_learner
def test_every_row_labelled(make):
    X, truth = blobs()
    assert_array_equal(make(class_prior="estimate").fit(X, truth).transduction_, truth)


@every_learner
@pytest.mark.parametrize("prior", [[6, 3, 1], {2: 0.1, 0: 0.6, 1: 0.3}])
def test_class_prior_sets_the_shares(make, prior):
    X, truth = blobs([400] * 3, gap=2)
    y = keep_labels(truth, 4)
    predicted = make(class_prior=prior).fit(X, y).transduction_[y < 0]
    assert_allclose(np.bincount(predicted) / len(predicted), [0.6, 0.3, 0.1], atol=0.03)


def test_an_estimated_prior_rescues_laplace_learning_from_few_labels():
    X, truth = blobs([2000] * 3, columns=10, gap=3)
    y = keep_labels(truth, 1, seed=1)
    plain, matched = (
        LaplaceLearning(class_prior=prior).fit(X, y).transduction_ for prior in (None, "estimate")
    )
    assert accuracy(plain, truth, y) < 0.6 < 0.8 < accuracy(matched, truth, y)


@every_learner
def test_confidence_tracks_accuracy_on_hard_and_easy_data(make):
    for X, truth in [blobs([500] * 3, gap=1), blobs([500] * 3, gap=2.5), load_digits(return_X_y=True)]:
        y = keep_labels(truth, 30)
        model = make().fit(X, y)
        confidence = model.label_distributions_[y < 0].max(axis=1).mean()
        assert confidence == pytest.approx(accuracy(model.transduction_, truth, y), abs=0.08)


def test_a_remote_new_row_gets_the_nearest_class_with_no_confidence():
    X, truth = blobs()
    model = LLGC().fit(X, keep_labels(truth, 5))
    remote = 1e6 * np.eye(6)[[2]]
    assert model.predict(remote) == [2]
    assert_allclose(model.predict_proba(remote), 1 / 3, atol=1e-3)


def test_an_unfinished_solve_warns():
    X, truth = blobs(gap=2)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        PoissonLearning(max_iter=2).fit(X, keep_labels(truth, 3))


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1},
        {"alpha": "high"},
        {"balance": -1},
        {"n_neighbors": 2.5},
        {"graph": "rbf"},
        {"metric": "l1"},
        {"search": "quick"},
        {"tol": 0},
        {"max_iter": 0},
        {"class_prior": [0.5, 0.5]},
        {"class_prior": [0.5, 0.6, -0.1]},
        {"class_prior": {0: 1, 1: 1, 5: 1}},
        {"class_prior": "balanced"},
        {"unlabeled": [[-1, 0]]},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    X, truth = blobs()
    with pytest.raises(ValueError, match=next(iter(options))):
        LLGC(**options).fit(X, keep_labels(truth, 3))
