"""AutoClassifier as a user meets it."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from fewlabel import AutoClassifier
from samples import accuracy, blobs, keep_labels


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order[:1200]], truth[order[:1200]], X[order[1200:]], truth[order[1200:]]


def test_digits_beat_both_supervised_baselines_and_new_rows_keep_up(digits):
    X, truth, new, new_truth = digits
    y = keep_labels(truth, 3)
    model = AutoClassifier().fit(X, y)
    baselines = [
        accuracy(peer.fit(X[y >= 0] / 16, y[y >= 0]).predict(X / 16), truth, y)
        for peer in (LogisticRegression(), RandomForestClassifier(random_state=0))
    ]
    right = accuracy(model.transduction_, truth, y)
    assert right > max(baselines) + 0.1
    assert model.score(new, new_truth) > right - 0.025
    assert model.accuracy_interval_[0] <= right <= model.accuracy_interval_[1]
    assert model.gain_ > 0.02
    assert np.mean(model.predict(X) == model.transduction_) > 0.99


@pytest.mark.parametrize("per_class", [1, 3])
def test_two_moons_are_followed(per_class):
    X, truth = make_moons(600, noise=0.06, random_state=0)
    y = keep_labels(truth, per_class)
    assert accuracy(AutoClassifier().fit(X, y).transduction_, truth, y) > 0.97


def test_a_rule_among_noise_goes_to_the_trees():
    X = np.random.default_rng(0).uniform(size=(1000, 12))
    truth = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.85)
    y = np.where(np.arange(1000) < 150, truth, -1)
    model = AutoClassifier().fit(X, y)
    assert max(model.weights_, key=model.weights_.get) == "trees"
    peer = RandomForestClassifier(random_state=0).fit(X[:150], y[:150])
    assert accuracy(model.transduction_, truth, y) > accuracy(peer.predict(X), truth, y) - 0.03


def test_probabilities_are_near_those_of_bayes_rule():
    X, truth = blobs((1500, 1000, 500), gap=1.5)
    y = np.where(np.arange(len(X)) < 400, truth, -1)
    exact = softmax(1.5 * X[:, :3] + np.log([3, 2, 1]), axis=1)
    model = AutoClassifier().fit(X, y)
    assert np.abs(model.label_distributions_ - exact)[y < 0].mean() < 0.08
    assert model.estimated_accuracy_ == pytest.approx(accuracy(model.transduction_, truth, y), abs=0.05)


def test_labels_that_mean_nothing_get_little_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((800, 8)), np.r_[rng.integers(4, size=200), np.full(600, -1)]
    assert AutoClassifier().fit(X, y).estimated_accuracy_ < 0.4


def test_ten_labels_are_enough_to_tell_hard_data_from_easy():
    def estimate_and_truth(gap, seed):
        X, truth = blobs((250, 250), columns=20, gap=gap, seed=seed)
        y = keep_labels(truth, 5, seed)
        model = AutoClassifier().fit(X, y)
        return model.estimated_accuracy_, accuracy(model.transduction_, truth, y)

    runs = [[estimate_and_truth(gap, seed) for seed in range(6)] for gap in (0.35, 3.5)]
    hard, easy = np.mean(runs, axis=1)
    estimated, true = easy - hard
    assert estimated > true / 2 > 0.2


def test_one_huge_junk_column_does_no_harm(digits):
    X, truth = digits[:2]
    y, junk = keep_labels(truth, 5), 1e4 * np.random.default_rng(0).standard_normal(len(X))
    plain, spoiled = (AutoClassifier().fit(table, y).transduction_ for table in (X, np.c_[X, junk]))
    assert accuracy(spoiled, truth, y) > accuracy(plain, truth, y) - 0.02


@pytest.mark.parametrize("per_class", [1, 2, 5])
def test_uneven_clusters_keep_their_sizes_under_even_labels(per_class):
    X, truth = make_blobs([270, 15, 15], 10, random_state=0)
    assert_array_equal(AutoClassifier().fit(X, keep_labels(truth, per_class)).transduction_, truth)


def test_a_class_prior_sets_the_classes_shares():
    X, truth = blobs((900, 100), gap=1.2)
    y = keep_labels(truth, 10)
    plain, told = AutoClassifier().fit(X, y), AutoClassifier(class_prior={0: 0.9, 1: 0.1}).fit(X, y)
    assert told.transduction_[y < 0].mean() == pytest.approx(0.1, abs=0.01)
    assert accuracy(told.transduction_, truth, y) > max(accuracy(plain.transduction_, truth, y), 0.88)


def test_equal_rows_of_different_classes_are_a_mix_and_not_wrong_labels():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=1500)
    truth = (rng.uniform(size=1500) < np.array([0, 0.35, 1])[kinds]).astype(int)
    model = AutoClassifier().fit(np.eye(3)[kinds], np.where(np.arange(1500) < 240, truth, -1))
    assert_allclose(model.predict_proba(np.eye(3))[:, 1], [0, 0.35, 1], atol=0.1)
    assert len(model.label_issues()) <= 5


def test_a_distant_clump_is_doubted_and_suggested_first():
    X, truth = blobs((150, 150))
    clump = np.random.default_rng(1).normal(60, size=(40, 6))
    model = AutoClassifier().fit(np.vstack([X, clump]), np.r_[keep_labels(truth, 5), np.full(40, -1)])
    assert_array_equal(model.unreached_, np.arange(340) >= 300)
    assert model.label_distributions_[300:].max() < 0.7
    assert model.suggest(3)[0] >= 300
    assert "only guessed: 40" in model.summary()
    assert model.predict_proba([[0, 0, 0, -500, 0, 0]]).max() < 0.7


def test_copies_of_the_rows_add_no_confidence():
    X, truth = blobs(gap=2)
    y = keep_labels(truth, 6)
    once, often = AutoClassifier().fit(X, y), AutoClassifier().fit(np.tile(X, (10, 1)), np.tile(y, 10))
    assert often.estimated_accuracy_ == pytest.approx(once.estimated_accuracy_, abs=0.04)
    assert_array_equal(often.label_distributions_[:300], often.label_distributions_[-300:])


def test_rows_past_the_limit_on_nodes_are_labelled_as_well(monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.MOST_NODES", 300)
    X, truth = blobs((500, 500, 500), gap=4)
    y = keep_labels(truth, 5)
    model = AutoClassifier().fit(X, y)
    assert accuracy(model.transduction_, truth, y) > 0.98
    nearest = NearestNeighbors(n_neighbors=1).fit(model.embedding_).kneighbors()[1][:, 0]
    assert np.mean(truth[nearest] == truth) > 0.97


def test_a_table_of_categories_needs_few_nodes(monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.MOST_NODES_OF_CATEGORIES", 200)
    X, truth = blobs((300, 300, 300), columns=3, gap=4)
    rng, y = np.random.default_rng(0), keep_labels(truth, 20)
    frame = pd.DataFrame(X).assign(**{name: rng.choice(list("xyz"), 900) for name in "abcde"})
    frame, y = pd.concat([frame] * 2, ignore_index=True), np.r_[y, [-1] * 900]
    few, many = (AutoClassifier().fit(table, y) for table in (frame, frame.drop(columns="e")))
    assert (len(few._features.rows), len(many._features.rows)) == (200, 900)
    assert np.mean(few.transduction_[900:] == truth) > np.mean(many.transduction_[900:] == truth) - 0.015
    assert_array_equal(*few.label_distributions_.reshape(2, 900, 3)[:, y[:900] < 0])
    assert_array_equal(*few.embedding_.reshape(2, 900, -1))


def test_links_alone_label_many_equal_rows(monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.LANDMARKS", 20)
    truth = np.arange(200) % 2
    model = AutoClassifier().fit(np.ones((200, 1)), y := keep_labels(truth, 15), adjacency=np.eye(200, k=2))
    assert accuracy(model.transduction_, truth, y) > 0.9


def test_one_row_reads_as_it_does_among_others_and_leaves_the_pickle_as_it_was():
    X, truth = blobs((60, 60), columns=2, gap=4)
    frame = pd.DataFrame({"x": X[:, 0], "price": [f"{value:.1f}".replace(".", ",") for value in X[:, 1]]})
    model = pickle.loads(pickle.dumps(AutoClassifier().fit(frame, keep_labels(truth, 9))))
    before, endless = pickle.dumps(model), pa.array([2**31 - 1] * 2, pa.date32())
    expected = model.predict_proba(plain := frame[:2].assign(x=1.234))
    for rows in plain.astype({"x": "category"}), plain.assign(until=pd.arrays.ArrowExtensionArray(endless)):
        assert model.predict_proba(rows) == pytest.approx(expected)
        assert model.predict_proba(rows[:1]) == pytest.approx(expected[:1])
    assert len(pickle.dumps(model)) == len(before)


def test_a_wide_row_that_is_far_only_by_its_length_is_unreached():
    X, truth = blobs((200, 200), columns=40, gap=6)
    model = AutoClassifier().fit(X, keep_labels(truth, 20))
    rows = X.mean(axis=0) + (X[:20] - X.mean(axis=0)) * [[[1]], [[300]]]
    assert [model.predict_proba(own, return_unreached=True)[1].mean() for own in rows] == [0, 1]


def test_a_given_graph_is_used_if_it_helps_and_ignored_if_not():
    rng = np.random.default_rng(0)
    X, truth = blobs((200, 200, 200), gap=1.2)
    y, chance = keep_labels(truth, 15), rng.uniform(size=(600, 600))
    telling, idle = chance < np.where(truth == truth[:, None], 0.02, 0.0005), chance < 0.007
    alone, helped, misled = (
        accuracy(AutoClassifier().fit(X, y, adjacency=links).transduction_, truth, y)
        for links in (None, sp.csr_array(telling), sp.csr_array(idle))
    )
    assert helped > 0.95 > 0.8 > alone
    assert misled > alone - 0.03


@pytest.mark.parametrize(("links", "cause"), [(np.eye(5), "300 rows"), (-np.ones((300, 300)), "negative")])
def test_a_bad_graph_is_refused(links, cause):
    X, truth = blobs()
    with pytest.raises(ValueError, match=cause):
        AutoClassifier().fit(X, keep_labels(truth, 3), adjacency=links)


def test_wrong_labels_are_listed_worst_first_and_mended(digits):
    X, truth = digits[:2]
    y = keep_labels(truth, 20)
    assert len(AutoClassifier().fit(X, y).label_issues()) <= 2
    wrong = np.flatnonzero(y >= 0)[::5]
    y[wrong] = (y[wrong] + np.arange(len(wrong)) % 9 + 1) % 10
    model = AutoClassifier().fit(X, np.where(y >= 0, y.astype(str), None))
    issues = model.label_issues()
    assert list(issues) == ["row", "given", "suggested", "probability"]
    assert issues["probability"].is_monotonic_decreasing
    assert len(np.setxor1d(issues["row"], wrong)) <= 5
    assert_array_equal(issues["given"], y[issues["row"]].astype(str))
    assert np.mean(issues["suggested"] == truth[issues["row"]].astype(str)) > 0.85
    assert_array_equal(np.isnan(model.label_noise_), y < 0)
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.06)


def test_one_class_mistaken_for_one_other_is_found():
    X, truth = blobs((300,) * 6, columns=10, gap=4.0)
    y = keep_labels(truth, 60)
    assert len(AutoClassifier().fit(X, y).label_issues()) <= 2
    wrong = np.concatenate([np.flatnonzero(y == code)[:10] for code in range(6)])
    y[wrong] = (y[wrong] + 1) % 6
    model = AutoClassifier().fit(X, y)
    listed = model.label_issues()["row"]
    assert np.isin(wrong, listed).mean() > 0.8
    assert np.isin(listed, wrong).mean() > 0.95
    assert model.noise_rate_ == pytest.approx(1 / 6, abs=0.06)


def test_the_only_label_of_a_class_is_kept():
    X, truth = blobs()
    y = keep_labels(truth, 8)
    y[lone := np.flatnonzero(y < 0)[0]] = 3
    model = AutoClassifier().fit(X, y)
    assert model.transduction_[lone] == 3
    assert model.label_issues().empty


def test_suggestions_beat_random_rows(digits):
    X, truth = digits[:2]
    chosen = keep_labels(truth, 1)
    random = np.where(np.arange(len(X)) < 40, truth, chosen)
    for _ in range(2):
        rows = AutoClassifier().fit(X, chosen).suggest(20)
        chosen[rows] = truth[rows]
    ours, theirs = (accuracy(AutoClassifier().fit(X, y).transduction_, truth, y) for y in (chosen, random))
    assert ours > theirs + 0.02


def test_first_suggestions_visit_every_cluster():
    X, truth = blobs((300, 200, 100, 60, 40, 40), gap=12)
    assert sorted(truth[AutoClassifier().suggest(6, X)]) == list(range(6))
    y = np.where(np.arange(len(X)) == np.argmax(truth == 3), 3, -1)
    assert sorted(truth[AutoClassifier().suggest(5, X, y)]) == [0, 1, 2, 4, 5]
    with pytest.raises(ValueError, match=r"suggest\(n, X\)"):
        AutoClassifier().fit(X, y)
    with pytest.raises(NotFittedError, match=r"suggest\(n, X\)"):
        AutoClassifier().suggest(5)


def test_copies_of_a_row_are_suggested_once():
    X, truth = blobs((20, 20), gap=2)
    y = np.r_[keep_labels(truth, 3), np.full(360, -1)]
    rows = AutoClassifier().fit(np.tile(X, (10, 1)), y).suggest(12) % 40
    assert len(set(rows)) == 12
    assert (y[rows] < 0).all()


def test_the_summary_gives_the_figures():
    X, truth = blobs(gap=3)
    model = AutoClassifier().fit(X, keep_labels(truth, 5))
    summary = model.summary()
    assert "300 rows, 15 of them labelled, in 3 classes" in summary
    assert f"unlabelled rows: {model.estimated_accuracy_:.0%}" in summary
    assert f"graph {model.weights_['graph']:.0%}" in summary
    assert sum(model.weights_.values()) == pytest.approx(1)


@settings(max_examples=30)
@given(
    rows=st.integers(2, 60),
    columns=st.integers(1, 8),
    values=st.sampled_from([1, 2, 5, 1000]),
    classes=st.integers(2, 5),
    share=st.floats(0, 1),
    scale=st.sampled_from([1e-20, 1, 1e20]),
    kind=st.sampled_from([np.asarray, sp.csr_array]),
    seed=st.integers(0, 1000),
)
def test_any_table_gets_sound_advice(rows, columns, values, classes, share, scale, kind, seed):
    rng = np.random.default_rng(seed)
    X = kind(scale * rng.integers(values, size=(rows, columns)).astype(float))
    y = np.where(rng.uniform(size=rows) < share, rng.integers(classes, size=rows), -1)
    y[:2] = 0, 1
    model = AutoClassifier(n_jobs=1).fit(X, y)
    for shares in (model.label_distributions_, model.predict_proba(X)):
        assert shares.min() >= 0
        assert_allclose(shares.sum(axis=1), 1)
    low, high = model.accuracy_interval_
    assert 0 <= low <= model.estimated_accuracy_ <= high <= 1
    assert sorted(model.suggest(rows)) == sorted(model.suggest(rows, X, y)) == list(np.flatnonzero(y < 0))
    issues = model.label_issues()
    assert (issues["given"] != issues["suggested"]).all()


def test_update_knows_its_rows_whatever_the_threads_of_blas():
    X = sp.csr_array(np.random.default_rng(0).poisson(0.08, (400, 2000)) / 3)
    y = np.where(np.arange(400) < 20, np.arange(400) % 2, -1)
    with threadpool_limits(4, "blas"):
        model = AutoClassifier().fit(X, y)
        assert_array_equal(model.label_distributions_, model.update(y).label_distributions_)
