import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ortho_group
from sklearn.datasets import load_digits, make_moons
from sklearn.svm import LinearSVC

from fewlabel.lapsvm import LapSVM, MarkovLapSVM
from reference import lapsvm as reference
from samples import accuracy, blobs, keep_labels

SOLVERS = ["exact", "nystrom"]


def overlapping(classes=3, each=40, labels=8, seed=0):
    X, truth = blobs([each] * classes, gap=2.5, seed=seed)
    return X, keep_labels(truth, labels, seed), truth


def columns(model, X):
    return model.decision_function(X).reshape(X.shape[0], -1)


def assert_optimal(model, X, y):
    """The gradient of the objective is (K z, 1 . residuals), so both z and that sum must vanish."""
    K = reference.kernel(X, X, model.kernel_width_, model.kernel == "linear")
    L, targets = reference.laplacian(X), reference.signs(y)
    alpha = np.zeros_like(targets)
    alpha[model.support_] = model.dual_coef_.T
    scores = columns(model, X)
    assert_allclose(scores - scores[0], K @ alpha - K[0] @ alpha, atol=1e-7)
    residuals = -targets * np.maximum(1 - targets * scores, 0)
    z = residuals + model.gamma_ * (alpha + model.graph_weight_ * L @ L @ scores)
    assert np.abs(z).max() < 1e-6
    assert np.abs(residuals.sum(axis=0)).max() < 1e-6


# ---- The solution


@pytest.mark.kernel
@given(
    classes=st.integers(2, 4),
    each=st.integers(3, 70),
    share=st.floats(0, 1),
    kernel=st.sampled_from(["rbf", "linear"]),
    graph_weight=st.sampled_from([0, 1, 1e2, 1e4, 1e6]),
    ridge=st.sampled_from([0.01, 0.1, 10]),
    seed=st.integers(0, 1000),
)
def test_the_exact_solution_is_optimal(classes, each, share, kernel, graph_weight, ridge, seed):
    X, y, _ = overlapping(classes, each, max(1, int(share * each)), seed)
    assert_optimal(LapSVM(kernel=kernel, graph_weight=graph_weight, ridge=ridge).fit(X, y), X, y)


@pytest.mark.kernel
def test_the_shortcuts_for_many_labels_end_at_the_optimum():
    X, truth = blobs([300] * 3, gap=4)
    y = keep_labels(truth, 280)
    assert_optimal(LapSVM().fit(X, y), X, y)


@pytest.mark.kernel
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_agrees_with_a_general_optimiser(kernel, solver):
    X, y, _ = overlapping()
    model = LapSVM(kernel=kernel, solver=solver, smoothing=0, graph_weight=100, ridge=0.1).fit(X, y)
    features = reference.root(reference.kernel(X, X, model.kernel_width_, kernel == "linear"))
    for scores, targets in zip(columns(model, X).T, reference.signs(y).T, strict=True):
        expected = reference.minimize_directly(features, reference.laplacian(X), targets, model.gamma_, 100)
        assert_allclose(scores, expected, atol=1e-4 if solver == "nystrom" else 1e-6)


@pytest.mark.kernel
@pytest.mark.parametrize("labels", [8, 55])  # fewer and more than the landmarks
@pytest.mark.parametrize("smoothing", [1, 5, 60])
def test_nystrom_agrees_with_a_general_optimiser_on_smoothed_features(labels, smoothing):
    X, y, _ = overlapping(each=60, labels=labels)
    options = {"solver": "nystrom", "n_landmarks": 40, "graph_weight": 100, "ridge": 0.1}
    landmarks = X[LapSVM(smoothing=0, **options).fit(X, y).support_]
    model = LapSVM(smoothing=smoothing, **options).fit(X, y)
    factor = np.linalg.cholesky(reference.kernel(landmarks, landmarks, model.kernel_width_))
    features = np.linalg.solve(factor, reference.kernel(landmarks, X, model.kernel_width_)).T
    L = reference.laplacian(X)
    features = reference.smoothed(features, L, smoothing)
    G = (features @ np.linalg.solve(np.eye(40) + 100 * features.T @ L @ L @ features, features.T))[y >= 0]
    G = G[:, y >= 0]
    assert model.gamma_ == pytest.approx(0.1 * (G.diagonal().mean() - G.mean()), rel=2e-3)
    for scores, targets in zip(columns(model, X).T, reference.signs(y).T, strict=True):
        assert_allclose(
            scores, reference.minimize_directly(features, L, targets, model.gamma_, 100), atol=5e-3
        )


def test_without_a_graph_it_is_liblinears_svm():
    X, y, _ = overlapping(2, labels=20)
    model = LapSVM(kernel="linear", graph_weight=0, ridge=1).fit(X, y)
    peer = LinearSVC(C=1 / (2 * model.gamma_), intercept_scaling=1e3, tol=1e-12, dual=False)
    peer.fit(X[y >= 0] / model.kernel_width_, y[y >= 0])
    assert_allclose(model.decision_function(X), peer.decision_function(X / model.kernel_width_), atol=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_penalties_are_those_that_refitting_would_choose(solver):
    chosen = set()
    for seed in range(4):
        X, y, _ = overlapping(2 + seed % 2, seed=seed)
        model = LapSVM(solver=solver, smoothing=0).fit(X, y)
        K, L = reference.kernel(X, X, model.kernel_width_), reference.laplacian(X)
        losses = {
            (r, g): reference.refitted_loss(
                reference.label_kernel(K, L, y >= 0, r), reference.signs(y)[y >= 0], g
            )
            for r in (0, 1e2, 1e4, 1e6)
            for g in (0.01, 0.1, 1, 10)
        }
        assert (model.graph_weight_, model.ridge_) == min(losses, key=losses.get)
        chosen.add((model.graph_weight_, model.ridge_))
    assert len(chosen) > 1


def test_the_primal_and_dual_forms_choose_and_calibrate_alike():
    X, y, _ = overlapping(labels=30)  # six columns, so that 40 landmarks span the linear kernel
    # Larger graph weights swamp the plain penalty here, and so tie with each other.
    options = {"kernel": "linear", "kernel_width": 3, "graph_weight": [0, 0.1, 10]}
    exact = LapSVM(**options).fit(X, y)
    primal = LapSVM(solver="nystrom", n_landmarks=40, smoothing=0, **options).fit(X, y)
    assert (primal.graph_weight_, primal.ridge_) == (exact.graph_weight_, exact.ridge_)
    assert_allclose(primal.predict_proba(X), exact.predict_proba(X), atol=1e-4)


def test_the_width_follows_its_formula():
    for X in (overlapping()[0], make_moons(120, noise=0.05, random_state=0)[0]):
        squares = np.sort(((X[:, None] - X) ** 2).sum(axis=2), axis=1)
        model = LapSVM().fit(X, overlapping()[1])
        assert model.kernel_width_**2 == pytest.approx(min(squares.mean(), 4 * squares[:, 10].mean()))


@given(seed=st.integers(0, 1000), factor=st.floats(1e-6, 1e6), kernel=st.sampled_from(["rbf", "linear"]))
def test_scores_ignore_order_position_rotation_and_scale_and_follow_the_sign(seed, factor, kernel):
    X, y, _ = overlapping(2, 25, 5, seed)
    order = np.random.default_rng(seed).permutation(len(X))
    moved = factor * (X @ ortho_group.rvs(6, random_state=seed) + 1000)
    swapped = np.where(y >= 0, 1 - y, -1)
    scores = LapSVM(kernel=kernel).fit(moved[order], swapped[order]).decision_function(moved)
    assert_allclose(-scores, LapSVM(kernel=kernel).fit(X, y).decision_function(X), atol=1e-5)


@pytest.mark.kernel
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_sparse_rows_give_the_dense_result(kernel, solver):
    X, y, _ = overlapping()
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 200))], format="csr")
    model = LapSVM(kernel=kernel, solver=solver, metric="euclidean")
    assert_allclose(columns(model.fit(wide, y), 1.1 * wide), columns(model.fit(X, y), 1.1 * X), atol=1e-3)


# ---- Results


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_graph_helps_on_digits_and_the_probabilities_are_honest(solver):
    X, truth = load_digits(return_X_y=True)
    y = keep_labels(truth, 10)
    model = LapSVM(solver=solver).fit(X, y)
    right = accuracy(model.transduction_, truth, y)
    assert right > max(0.96, accuracy(LapSVM(graph_weight=0).fit(X, y).transduction_, truth, y) + 0.03)
    assert model.label_distributions_[y < 0].max(axis=1).mean() == pytest.approx(right, abs=0.04)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_useless_graph_is_left_out(solver):
    X, truth = blobs((400, 400), columns=200, gap=2)
    assert LapSVM(solver=solver).fit(X, keep_labels(truth, 100)).graph_weight_ == 0


def test_large_inputs_take_the_nystrom_solver_and_predict_new_rows():
    X, truth = make_moons(5500, noise=0.08, random_state=0)
    model = LapSVM().fit(X[:4500], keep_labels(truth[:4500], 5))
    assert model.solver_ == "nystrom"
    assert model.score(X[4500:], truth[4500:]) > 0.98
    assert model.predict_proba([[1e9, 1e9]]).max() < 0.51


def test_one_class_with_a_single_label_does_not_stop_the_search():
    X, truth = blobs((400, 400, 5), columns=200, gap=2)
    y = np.where(truth < 2, keep_labels(np.minimum(truth, 1), 100), keep_labels(truth, 1))
    assert LapSVM().fit(X, y).graph_weight_ == 0


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("distance", [1e4, 1e9, 1e30])
def test_one_remote_row_costs_no_accuracy(solver, distance):
    X, truth = make_moons(400, noise=0.08, random_state=0)
    y = keep_labels(truth, 5)
    model = LapSVM(solver=solver).fit(np.vstack([X, [[distance, distance / 3]]]), np.r_[y, -1])
    assert accuracy(model.transduction_[:-1], truth, y) > 0.98


@pytest.mark.parametrize("solver", SOLVERS)
def test_copies_with_conflicting_labels_follow_their_majority(solver):
    X = np.repeat([[0.0], [1.0]], 20, axis=0)
    y = np.r_[[0] * 15, [1] * 5, [1] * 15, [0] * 5]
    assert_array_equal(LapSVM(solver=solver).fit(X, y).predict([[0], [1]]), [0, 1])


@pytest.mark.parametrize("make", [LapSVM, MarkovLapSVM])
def test_copied_labels_do_not_vouch_for_each_other(make):
    X, y, _ = overlapping(labels=12)
    copied = make().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert_allclose(copied.predict_proba(X), make().fit(X, y).predict_proba(X), atol=2e-3)


def test_labels_that_share_a_category_do_vouch_for_each_other():
    categories = np.arange(600) % 15
    model = LapSVM().fit(np.eye(15)[categories], keep_labels(categories % 3, 30))
    assert model.predict_proba(np.eye(15))[np.arange(15), np.arange(15) % 3].min() > 0.9


# ---- Limits and errors


@pytest.mark.parametrize("options", [{"solver": "exact"}, {"n_landmarks": 10**6}])
def test_a_fit_too_large_for_memory_is_refused_before_allocating(options):
    X = np.arange(1_000_000.0)[:, None]
    y = np.r_[0, 1, np.full(len(X) - 2, -1)]
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"GB of memory.*(nystrom|n_landmarks).*MarkovLapSVM"):
        LapSVM(**options).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kernel", "poly"),
        ("kernel_width", 0),
        ("graph_weight", -1),
        ("graph_weight", []),
        ("ridge", [1, np.nan]),
        ("ridge", "best"),
        ("solver", "cg"),
        ("n_landmarks", 0),
        ("smoothing", 1.5),
        ("n_neighbors", 0),
        ("metric", "l1"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        LapSVM(**{name: value}).fit(*overlapping()[:2])


def test_verbose_shows_progress(capsys):
    LapSVM(verbose=True).fit(*overlapping()[:2])
    assert "100%" in capsys.readouterr().err
