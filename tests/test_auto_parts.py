"""AutoClassifier's parts, each against a closed form, finite differences, a plain loop or a peer."""

import numpy as np
import pytest
from fewlabel.auto._clusters import Clusters
from fewlabel.auto._confidence import probabilities, rare_class_reach, sharpness_for
from fewlabel.auto._diffusion import Graph, _readings
from fewlabel.auto._members import ridge
from fewlabel.auto._mistakes import paired_mistakes
from fewlabel.auto._pool import _Model, fit_pool
from fewlabel.auto._refine import learn_metric
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from samples import blobs


def grow(X, codes, threads=1):
    return core.grow_forest(
        X.astype(np.float32), codes.astype(np.int32), codes.max() + 1, (40, 3, 5000, 0), Run(threads)
    )


@pytest.mark.kernel
def test_the_forest_votes_as_a_plain_walk_down_its_trees():
    X, truth = blobs((30, 20, 10), gap=1.5)
    trees = grow(X, truth)[0]
    roots, columns, thresholds, children, codes, _ = trees
    new = blobs((5, 5, 5), gap=1.5, seed=1)[0].astype(np.float32)
    votes = np.zeros((len(new), 3))
    for row, tally in zip(new, votes, strict=True):
        for node in roots:
            while children[node] != node:
                node = children[node] + (row[columns[node]] > thresholds[node])
            tally[codes[node]] += 1 / len(roots)
    assert_allclose(core.vote_forest(trees, new, Run(1)), votes, atol=1e-5)


@pytest.mark.kernel
def test_the_forest_agrees_with_extra_trees_on_any_number_of_threads():
    (X, truth), new = blobs(gap=2), blobs(gap=2, seed=1)[0].astype(np.float32)
    peer = ExtraTreesClassifier(160, max_features=3, random_state=0).fit(X, truth)
    shares = [core.vote_forest(grow(X, truth, threads)[0], new, Run(threads)) for threads in (1, 3)]
    assert np.abs(shares[0] - peer.predict_proba(new)).mean() < 0.04
    assert_array_equal(*shares)


def test_held_out_votes_know_nothing_of_their_own_label():
    rng = np.random.default_rng(0)
    X, codes = rng.standard_normal((400, 5)), rng.integers(2, size=400)
    assert grow(X, codes)[1][np.arange(400), codes].mean() == pytest.approx(0.5, abs=0.04)


def test_ridge_holds_out_as_refitting_does():
    X, truth = blobs((8, 8, 8), gap=2)
    gram, onehot = X @ X.T, np.eye(3)[truth]
    system, targets = gram + (0.3 * gram.diagonal().mean() + 1e-4) * np.eye(24), (onehot - 1 / 3) / np.sqrt(8)
    refits = [
        gram[row, rest] @ np.linalg.solve(system[rest][:, rest], targets[rest])
        for row, rest in enumerate(~np.eye(24, dtype=bool))
    ]
    assert_allclose(ridge(gram, onehot, 0.3)[1], refits, atol=1e-10)


def test_the_graph_holds_out_as_its_inverse_does():
    X, truth = blobs((40, 40, 40), gap=2.5)
    graph, rows = Graph.of_view(X.astype(np.float32), 0, Run(1))[0], np.arange(18)
    weights, onehot = graph.weights.toarray().astype(float), np.eye(3)[truth[rows]]
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) / 0.99 - weights)[:, rows]
    among, counts, level = inverse[rows] * (1 - np.eye(18)), onehot.sum(axis=0), 99 / weights.sum()
    expected = _readings(inverse @ onehot, counts, level), _readings(among @ onehot, counts - onehot, level)
    for reading, (everywhere, held_out) in enumerate(graph.vote(rows, truth[rows], 3, Run(1))):
        assert_allclose(everywhere, expected[0][reading], atol=0.02)
        assert_allclose(held_out, expected[1][reading], atol=0.02)


def test_smoothing_is_the_mean_over_a_walk_that_may_stop():
    X = blobs((40, 40), gap=2)[0].astype(np.float32)
    graph = Graph.of_view(X, 0, Run(1))[0]
    steps = graph.weights.toarray() / graph.weights.sum(axis=1)[:, None]
    assert_allclose(
        graph.smooth(X, 0.8, Run(1)), 0.2 * np.linalg.solve(np.eye(80) - 0.8 * steps, X), atol=0.03
    )


def test_clusters_find_the_discriminant_from_two_labels_each():
    X, truth = blobs((500, 500), columns=20, gap=2.5)
    X = (X - X.mean(axis=0)).astype(np.float32)
    rows = np.r_[np.flatnonzero(truth == 0)[:2], np.flatnonzero(truth == 1)[:2]]
    clusters = Clusters.fit("", X[rows], np.eye(2)[truth[rows]], X, 0.05)[0]
    peer = LinearDiscriminantAnalysis().fit(X, truth)
    assert np.mean(clusters.of(X).argmax(axis=1) == peer.predict(X)) > 0.97


def test_the_metric_leads_with_the_discriminant():
    X, truth = blobs((500, 500), gap=2)
    X = X @ np.random.default_rng(0).uniform(0.5, 1.5, (6, 6)).clip(np.eye(6) * 3)
    ours = X @ learn_metric(X, np.eye(2)[truth])[:, 0]
    assert abs(np.corrcoef(ours, LinearDiscriminantAnalysis().fit_transform(X, truth)[:, 0])[0, 1]) > 0.999


@pytest.mark.parametrize(
    ("counts", "prior"), [((9, 4, 1), None), ((5, 5, 5), None), ((9, 4, 2), np.array([0.5, 0.3, 0.2]))]
)
def test_the_pools_slope_is_that_of_its_cost(counts, prior):
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(3), counts)
    model = _Model(rng.normal(size=(4, 3, len(codes))), codes, rng.normal(size=(4, 3, 50)), np.ones(4), prior)
    point = rng.normal(size=9) / 2
    cost, slope = model.cost_and_slope(point)
    assert_allclose(slope, approx_fprime(point, lambda at: model.cost_and_slope(at)[0], 1e-7), atol=1e-3)
    assert model.cost(point[None])[0] == pytest.approx(cost, rel=1e-4)


def test_the_pool_recovers_the_weights_and_noise_that_made_the_labels():
    rng, weights = np.random.default_rng(0), np.array([3, 1, 0])
    scores = rng.normal(size=(3, 4, 3000))
    codes = (np.tensordot(weights, scores, 1) + rng.gumbel(size=(4, 3000))).argmax(axis=0)
    codes[:600] = (codes[:600] + rng.integers(1, 4, 600)) % 4
    posterior = fit_pool(scores, codes, scores[..., :1000], np.ones(3), None, rng)
    assert_allclose(posterior.weights.mean(axis=0), weights, atol=0.35)
    assert posterior.noise.mean() == pytest.approx(0.2, abs=0.03)


def test_paired_mistakes_are_recovered_and_overlap_is_not_taken_for_them():
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(8000, 4))
    codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    codes[(codes == 0) & (rng.uniform(size=8000) < 0.25)] = 2
    expected = np.zeros((4, 4))
    expected[0, 2] = 0.25
    assert_allclose(paired_mistakes(logits, codes, 0) * (1 - np.eye(4)), expected, atol=0.03)


@given(st.integers(0, 1000), st.floats(0.4, 0.7))
def test_sharpness_meets_the_accuracy(seed, accuracy):
    logits = 3 * np.random.default_rng(seed).normal(size=(200, 4))
    confidence = softmax(sharpness_for(logits, accuracy) * logits, axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(accuracy, abs=1e-4)


def test_a_rare_class_takes_the_rows_where_it_comes_closest():
    logits = np.c_[np.zeros(1000), -np.linspace(0.5, 9, 1000)]
    reach = rare_class_reach(logits, np.array([0.899, 0.101]))
    shares = probabilities(logits, reach, np.ones(1000))
    assert_array_equal(np.flatnonzero(shares.argmax(axis=1)), np.arange(70))
    assert shares[:70].max() < 0.51
