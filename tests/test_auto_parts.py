"""AutoClassifier's parts, each against a closed form, finite differences, a plain loop or a peer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fewlabel import AutoClassifier
from fewlabel._utils import Run, core
from fewlabel.auto import _constants
from fewlabel.auto._coverage import _voids
from fewlabel.auto._networks import trained
from fewlabel.auto._readings import paired_mistakes
from fewlabel.auto._refinement import learn_metric
from fewlabel.auto._task import Task
from fewlabel.auto.features import Dataset, Representation, neighbor_graph
from fewlabel.auto.members import Clusters, Diffusion, Member, Output, Process
from fewlabel.auto.members._basis import fit_basis
from fewlabel.auto.members._process import _evidence
from fewlabel.auto.members._ridge import ridge
from fewlabel.auto.stacking import fit_stack, score_members
from fewlabel.auto.stacking._evidence import gather_evidence
from fewlabel.auto.stacking._shares import _em, _match_means
from fewlabel.auto.stacking._weights import fit_weights
from fewlabel.labels import read_labels
from samples import accuracy, blobs, keep_labels


def task_of(X, y):
    labels = read_labels(y, -1)
    features = Representation.of(Dataset.read(X), Representation.plan_for(len(labels.classes), 0), Run(1))
    return Task.of(features.linked(Run(1)), labels, None, Run(1))


def scores_of(member, task):
    """Of each row."""
    views = dict(zip(member.view, task.view(member.view, task.features.node_of_row), strict=True))
    return member.fit(task).scores(dtype=np.float32, **views)


def grow(X, codes, threads=1):
    return core.grow_forest(
        X.astype(np.float32), codes.astype(np.int32), codes.max() + 1, (40, 3, 5000, 0), Run(threads)
    )


@pytest.mark.kernel
@pytest.mark.parametrize(("sizes", "rows"), [((30, 20, 10), 5), ((30, 20, 10), 45), ((1500, 900, 900), 45)])
def test_the_forest_votes_as_a_plain_walk_down_its_trees(sizes, rows):
    X, truth = blobs(sizes, gap=1.5)
    trees = grow(X, truth)[0]
    roots, columns, thresholds, children, codes, _ = trees
    new = blobs((rows,) * 3, gap=1.5, seed=1)[0].astype(np.float32)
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
    assert_allclose(ridge(gram, truth, 3, 0.3)[1], refits, atol=1e-10)


@pytest.mark.parametrize("floor", [None, 0.1])
def test_the_graph_holds_out_as_its_inverse_does(floor):
    X, truth = blobs((40, 40, 40), gap=2.5)
    task, member = task_of(X, keep_labels(truth, 6)), Diffusion("", ("fine",), alpha=0.99, floor=floor)
    graph = task.graphs["fine"]
    weights, onehot = (
        graph.weights.toarray().astype(float)[graph.vertices][:, graph.vertices],
        np.eye(3)[task.codes],
    )
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) / 0.99 - weights)[:, task.labeled]
    among, counts, level = inverse[task.labeled] * (1 - np.eye(18)), onehot.sum(axis=0), 99 / weights.sum()
    everywhere, held_out, _ = member.fit(task)
    assert_allclose(everywhere, member.score(inverse @ onehot, counts, level), atol=0.02)
    assert_allclose(held_out, member.score(among @ onehot, counts - onehot, level), atol=0.02)


def test_smoothing_is_the_mean_over_a_walk_that_may_stop():
    X = blobs((40, 40), gap=2)[0].astype(np.float32)
    graph = neighbor_graph(X, 0, Run(1))[0]
    steps = graph.weights.toarray() / graph.weights.sum(axis=1)[:, None]
    assert_allclose(
        graph.smooth(X, 0.8, Run(1)), 0.2 * np.linalg.solve(np.eye(80) - 0.8 * steps, X), atol=0.03
    )


def test_a_node_takes_a_landmark_that_is_nearly_its_nearest(monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.LANDMARKS", 60)
    X, truth = blobs((900, 900, 17), columns=3, gap=9)
    features = task_of(X, keep_labels(truth, 3)).features
    distances, taken = cdist(view := features.views["fine"], view[:60]), features.landmarks["fine"].vertices
    assert_array_equal(taken[:60], np.arange(60))
    assert distances[np.arange(len(view)), taken].mean() < 1.25 * distances.min(axis=1).mean()


def test_clusters_find_the_discriminant_from_two_labels_each():
    X, truth = blobs((500, 500), columns=20, gap=2.5)
    scores = scores_of(Clusters("", ("components",), label_weight=0.05), task_of(X, keep_labels(truth, 2)))
    assert np.mean(scores.argmax(axis=1) == LinearDiscriminantAnalysis().fit(X, truth).predict(X)) > 0.96


def test_the_metric_leads_with_the_discriminant(monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.METRIC_RIDGE", 0)
    X, truth = blobs((700, 300), gap=2)
    X = 5 + X @ np.random.default_rng(0).uniform(0.5, 1.5, (6, 6)).clip(np.eye(6) * 3)
    metric, peer = learn_metric(X, np.eye(2)[truth]), LinearDiscriminantAnalysis().fit(X, truth)
    assert abs(np.corrcoef(X @ metric[:, 0], peer.transform(X)[:, 0])[0, 1]) > 0.999


def test_the_process_finds_two_columns_among_thirty_and_is_nearer_bayes_rule_than_peers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 30))
    exact = 1 / (1 + np.exp(-2 * X[:, 3] + 3 * (X[:, 17] > 0.5)))
    y = np.where(np.arange(2000) < 300, rng.uniform(size=2000) < exact, -1)
    found = softmax(scores_of(Process("", ("columns", "components")), task_of(np.exp(X), y)), axis=1)[:, 1]
    for peer in LogisticRegression(), RandomForestClassifier(random_state=0):
        theirs = peer.fit(X[y >= 0], y[y >= 0]).predict_proba(X)[:, 1]
        assert np.abs(found - exact)[y < 0].mean() < 0.8 * np.abs(theirs - exact)[y < 0].mean()


def test_the_evidence_for_a_length_scale_is_the_marginal_likelihoods_gradient():
    rng = np.random.default_rng(0)
    rows, targets, b = rng.normal(size=(20, 3)), rng.normal(size=(20, 2)), np.array([0.1, 0.2, 0.3])

    def fitted(b):
        smooth = np.exp(-((rows[:, None] - rows) ** 2) @ b)
        inverse = np.linalg.inv(smooth + np.eye(20))
        return smooth, inverse, inverse @ targets

    def twice_the_log_likelihood(b):
        _, inverse, dual = fitted(b)
        return np.linalg.slogdet(inverse)[1] - np.sum(targets * dual)

    steps = 1e-6 * np.eye(3)
    slopes = [
        (twice_the_log_likelihood(b + step) - twice_the_log_likelihood(b - step)) / 2e-6 for step in steps
    ]
    basis = fit_basis(rows, np.arange(3), rows, np.arange(3))[1]._replace(variances=np.ones(3))
    assert_allclose(
        np.sinh(_evidence(trained("process"), basis, rows, b, b, *fitted(b))[:, 3]), b * slopes, rtol=1e-5
    )


def test_the_basis_is_centred_and_keeps_one_flag_of_a_yes_or_no():
    rng = np.random.default_rng(0)
    yes = rng.uniform(size=500) < 0.3
    columns = np.c_[rng.exponential(size=500), yes, ~yes, np.ones(500)].astype(np.float32)
    program, basis = fit_basis(columns, np.array([0, 1, 1, 2]), columns[:, :1], np.arange(4))
    features = program(columns=columns, components=columns[:, :1], dtype=np.float32)
    assert np.bincount(basis.column).tolist() == [7, 1, 1]
    assert_allclose(features.mean(axis=0), 0, atol=1e-3)
    assert_allclose(features.var(axis=0), basis.variances, rtol=1e-3)


def made_up_evidence(weights, noise, labels, rng):
    """Of a real task, but with independent scores and labels drawn from these weights."""
    X, truth = blobs((60,) * 4)
    evidence = gather_evidence(score_members(task := task_of(X, keep_labels(truth, 10))), task)
    scores = rng.normal(size=(len(evidence.priors), 4, labels))
    codes = (np.tensordot(np.resize(weights, len(scores)), scores, 1) + rng.gumbel(size=(4, labels))).argmax(
        axis=0
    )
    codes = (codes + (rng.uniform(size=labels) < noise) * rng.integers(1, 4, labels)) % 4
    one_hot, means = np.eye(4)[:, codes], 0 * evidence.means
    return evidence._replace(held_out=scores, one_hot=one_hot, importance=np.ones(labels), means=means)


def test_many_labels_overrule_the_stackers_prior():
    """The members' scores are independent, and the labels are drawn from known weights."""
    rng, weights = np.random.default_rng(0), np.r_[2, 0, 0, 0, 1, np.zeros(5)]
    X, made_up = rng.normal(size=(3000, 3)), rng.normal(size=(10, 4, 3000)).astype("f")
    made_up = (made_up - made_up.mean(axis=1, keepdims=True)) / 0.75**0.5
    truth = (np.tensordot(weights, made_up, 1) + rng.gumbel(size=(4, 3000))).argmax(axis=0)
    real = score_members(task := task_of(X, np.where(np.arange(3000) < 1000, truth, -1)))
    everywhere = made_up[:, :, task.features.rows]
    scores = replace(
        real, everywhere=everywhere, held_out=everywhere[:, :, task.labeled], means=0 * real.means
    )
    found = fit_stack(scores, task).weights
    assert_allclose(found / found.sum(), weights / 3, atol=0.1)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 1e-3, 1, 1e3]), st.sampled_from([2, 40, 500]))
def test_the_stackers_weights_stay_bounded(seed, scale, labels):
    evidence = made_up_evidence([50.0], 0.1, labels, np.random.default_rng(seed))
    found = fit_weights(trained("stacker"), evidence._replace(held_out=scale * evidence.held_out), 0)
    assert 0 < found.weights.sum() < 1e4
    assert np.isfinite(found.held_out).all()
    assert 0 < found.noise[0] < 0.5


def test_em_finds_the_likeliest_class_shares():
    rng = np.random.default_rng(0)
    x = rng.normal(3.0 * (rng.uniform(size=1000) < 0.15))
    posteriors = softmax([0 * x, 3 * x - 4.5], axis=0)
    best = minimize_scalar(lambda share: -np.log([1 - share, share] @ posteriors).sum(), bounds=(0, 1)).x
    ratios = np.exp(_em(trained("stacker"), posteriors, np.full(2, 0.5), 1000, 0))
    assert_allclose(ratios / 2, [1 - best, best], atol=1e-3)


def test_matching_means_finds_the_shares_from_ill_calibrated_probabilities():
    rng, shares = np.random.default_rng(0), np.array([0.7, 0.25, 0.05])
    codes, others = np.arange(6000) % 3, rng.choice(3, 20_000, p=shares)
    held_out, rows = (
        softmax(0.3 * (2 * np.eye(3)[each] + rng.normal(size=(len(each), 3))) + [0, 0, 1], axis=1).T
        for each in (codes, others)
    )
    found = _match_means(
        trained("stacker"), held_out, np.eye(3)[:, codes], rows.mean(axis=1), np.full(3, 1e-6)
    )
    assert_allclose(np.exp(found), shares, atol=0.02)


def test_a_void_scores_the_labels_that_it_should_have_had():
    X, truth = blobs((200, 200, 100), gap=12)
    task = task_of(X, np.where((truth < 2) & (np.cumsum(truth < 2) <= 60), truth, -1))
    found = _voids(X[task.features.rows], np.arange(500), task)[task.features.node_of_row]
    assert_allclose(found[truth == 2], np.log1p(60 * 100 / 500) - 1)
    assert found[truth < 2].max() < found[truth == 2].min()


def test_a_new_member_needs_no_training_and_earns_weight_if_it_helps(monkeypatch):
    class Sine(Member):
        def fit(self, problem):
            return Output(wave[problem.features.rows] * [-1, 1], np.empty((0, 2)))

    X = np.random.default_rng(0).normal(size=(800, 4))
    wave = np.sin(40 * X[:, :1])
    truth = 1 * (wave[:, 0] > 0)
    monkeypatch.setattr(_constants, "MEMBERS", (*_constants.MEMBERS, Sine("sine", ("columns",))))
    model = AutoClassifier().fit(X, y := keep_labels(truth, 150))
    assert max(model.weights_, key=model.weights_.get) == "sine"
    assert accuracy(model.transduction_, truth, y) > 0.9


def test_a_members_prior_scales_its_weight(monkeypatch):
    X, truth = blobs(gap=2)
    plain = AutoClassifier().fit(X, y := keep_labels(truth, 2)).weights_["trees"]
    favoured = [replace(one, prior=5) if one.name == "trees" else one for one in _constants.MEMBERS]
    monkeypatch.setattr(_constants, "MEMBERS", favoured)
    assert AutoClassifier().fit(X, y).weights_["trees"] > 2 * plain


def test_paired_mistakes_are_recovered_and_overlap_is_not_taken_for_them():
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(8000, 4))
    codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    codes[(codes == 0) & (rng.uniform(size=8000) < 0.25)] = 2
    expected = np.zeros((4, 4))
    expected[0, 2] = 0.25
    assert_allclose(paired_mistakes(logits, codes, 0), expected, atol=0.03)
