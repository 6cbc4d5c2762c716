"""ParticleCompetition under wrong labels. The shared contract is in test_contract.py."""

import _thread
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine
from sklearn.preprocessing import scale

from fewlabel import LLGC
from fewlabel.datasets import add_label_noise, make_network
from fewlabel.particles import ParticleCompetition
from samples import accuracy, blobs, keep_labels


def noisy(truth, per_class, share, seed=0):
    return add_label_noise(keep_labels(truth, per_class, seed), share, random_state=seed)


def test_a_network_survives_half_its_labels_being_wrong():
    ours, spreading = [], []
    for seed in range(8):
        graph, truth = make_network(random_state=seed)
        y = noisy(truth, 13, 0.5, seed)
        ours.append(accuracy(ParticleCompetition(graph="precomputed").fit(graph, y).transduction_, truth, y))
        spreading.append(accuracy(LLGC(graph="precomputed").fit(graph, y).transduction_, truth, y))
    assert np.mean(ours) > 0.93
    assert np.mean(ours) > np.mean(spreading) + 0.1


@pytest.mark.parametrize(("load", "prepare"), [(load_iris, np.asarray), (load_wine, scale)])
def test_wrong_labels_are_outvoted_and_flagged(load, prepare):
    X, truth = load(return_X_y=True)
    draws = np.array([noisy(truth, 13, 0.3, seed) for seed in range(10)])
    models = [ParticleCompetition().fit(prepare(X), y) for y in draws]
    assert np.mean([model.transduction_ == truth for model in models]) > 0.9
    flagged = np.array([model.label_noise_ > 0.5 for model in models])
    wrong = (draws != truth) & (draws >= 0)
    assert wrong[flagged].mean() > 0.88
    assert flagged[wrong].mean() > 0.88


def test_a_sparse_wrong_label_keeps_no_island():
    X, truth = blobs((3000, 3000), columns=2, gap=3.5)
    y = noisy(truth, 40, 0.15)
    model = ParticleCompetition().fit(X, y)
    assert accuracy(model.domination_.argmax(axis=1), truth, y) < 0.92
    assert accuracy(model.transduction_, truth, y) > 0.97


@pytest.mark.parametrize("per_class", [15, 100])  # the second labels every row
def test_corrected_labels_and_their_suspicion(per_class):
    X, truth = blobs()
    y = noisy(truth, per_class, 0.2)
    names = np.array(["a", "b", "c", ""])
    model = ParticleCompetition().fit(X, names[y])
    assert_array_equal(model.transduction_, names[truth])
    assert_array_equal(model.predict(X), names[truth])
    assert_array_equal(np.isnan(model.label_noise_), y == -1)
    assert model.label_noise_[(y != truth) & (y >= 0)].min() > 0.8
    assert model.label_noise_[y == truth].max() < 0.2


def test_a_large_team_does_not_stay_in_its_clique():
    X, truth = blobs((1500, 1500), gap=3)
    y = noisy(truth, 750, 0.2)
    assert accuracy(ParticleCompetition().fit(X, y).domination_.argmax(axis=1), truth, y) > 0.95


def test_labels_are_kept_where_the_graph_says_nothing():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200)
    assert np.mean(ParticleCompetition().fit(rng.standard_normal((200, 5)), y).transduction_ == y) > 0.95


def test_a_label_alone_in_its_component_decides_it():
    graph = sp.block_diag([np.ones((6, 6))] * 7 + [sp.csr_array((2, 2))])
    y = np.full(44, -1)
    y[0:36:6], y[42] = [0, 1, 2, 0, 1, 2], 1
    model = ParticleCompetition(graph="precomputed").fit(graph, y)
    assert_array_equal(model.transduction_[:36], np.repeat([0, 1, 2, 0, 1, 2], 6))
    assert model.transduction_[42] == 1
    assert np.nanmax(model.label_noise_) < 0.1
    assert_array_equal(np.flatnonzero(model.unreached_), [36, 37, 38, 39, 40, 41, 43])


def test_rows_that_no_particle_gets_to_follow_the_nearest_that_one_does():
    path = sp.diags_array([np.ones(2999)], offsets=[1])
    with pytest.warns(UserWarning, match="No label reaches"):
        model = ParticleCompetition(graph="precomputed").fit(path, np.r_[0, np.full(2998, -1), 1])
    assert model.unreached_[1500]
    assert_array_equal(model.transduction_[np.r_[:1300, 1700:3000]], np.repeat([0, 1], 1300))


def test_the_weights_of_a_complete_graph_matter():
    X, truth = blobs((60, 60))
    affinity = np.exp(-(((X[:, None] - X) ** 2).sum(axis=2)) / 8)
    y = noisy(truth[:100], 15, 0.2)
    model = ParticleCompetition(graph="precomputed").fit(affinity[:100, :100], y)
    assert_array_equal(model.domination_.argmax(axis=1)[y == -1], truth[:100][y == -1])
    assert_array_equal(model.predict(affinity[100:, :100]), truth[100:])


def test_copies_of_a_row_that_disagree_are_judged_one_by_one():
    X, truth = blobs()
    y = keep_labels(truth, 10)
    row = np.flatnonzero(y == 0)[0]
    model = ParticleCompetition().fit(np.vstack([X, X[[row, row]]]), np.r_[y, 1, -1])
    assert model.label_noise_[row] < 0.1 < 0.9 < model.label_noise_[300]
    assert_array_equal(model.transduction_[300:], 0)


def test_copying_a_wrong_label_does_not_make_it_right():
    X, truth = blobs()
    y = noisy(truth, 15, 0.2)
    model = ParticleCompetition().fit(np.tile(X, (10, 1)), np.tile(y, 10))
    assert_array_equal(model.label_noise_[:300] > 0.5, (y != truth) & (y >= 0))


def test_many_labels_on_one_discrete_value_outweigh_its_neighbours():
    values = np.arange(4000) % 40
    truth = (values >= 20) ^ (values == 8)
    model = ParticleCompetition().fit(values[:, None], np.where(np.arange(4000) < 400, truth, -1))
    assert_array_equal(model.transduction_, truth)


def test_the_stopping_rules_set_the_work():
    X, truth = blobs()
    y = keep_labels(truth, 10)
    fixed, stable = (
        ParticleCompetition(n_runs=2, moves_per_node=50, stopping=rule).fit(X, y)
        for rule in ("fixed", "stable")
    )
    assert fixed.n_moves_ == pytest.approx(2 * 2 * 50 * 300, rel=0.01)  # two graphs, two runs
    assert stable.n_moves_ > 1.5 * fixed.n_moves_
    assert_array_equal(stable.transduction_, truth)


@given(
    rows=st.integers(2, 25),
    classes=st.integers(2, 6),
    values=st.integers(1, 5),
    graph=st.sampled_from(["knn", "precomputed"]),
    seed=st.integers(0, 1000),
)
def test_any_small_problem_gets_valid_probabilities(rows, classes, values, graph, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(values, size=(rows, 2 if graph == "knn" else rows))
    y = np.r_[0, 1, rng.integers(-1, classes, rows - 2)]
    model = ParticleCompetition(graph=graph, n_runs=3, moves_per_node=10).fit(X, y)
    for shares in (model.label_distributions_, model.domination_, model.predict_proba(X)):
        assert shares.min() >= 0
        assert_allclose(shares.sum(axis=1), 1)
    assert np.all((model.label_noise_[y >= 0] >= 0) & (model.label_noise_[y >= 0] <= 1))


def test_an_endless_fit_shows_progress_and_can_be_interrupted(capsys):
    X, truth = blobs()
    model = ParticleCompetition(moves_per_node=10**7, n_jobs=2, verbose=True)
    timer = threading.Timer(1, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, keep_labels(truth, 5))
    finally:
        timer.cancel()
    assert "Competing" in capsys.readouterr().err
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_neighbors", 0),
        ("graph", "rbf"),
        ("metric", "manhattan"),
        ("search", "fast"),
        ("p_greedy", 1.5),
        ("delta_v", 0),
        ("n_runs", 1),
        ("n_runs", 10**9),
        ("stopping", "never"),
        ("moves_per_node", 2.5),
        ("moves_per_node", 10**9),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        ParticleCompetition(**{name: value}).fit(np.eye(4), [0, 1, -1, -1])


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="5000 classes"):
        ParticleCompetition().fit(np.zeros((5000, 1)), np.arange(5000))
