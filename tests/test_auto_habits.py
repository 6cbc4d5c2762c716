"""AutoClassifier on labels that are no random sample, and on rows that no label speaks for."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine

from fewlabel import AutoClassifier
from samples import accuracy, blobs, keep_labels


def fit(X, truth, known):
    y = np.where(known, truth, -1)
    model = AutoClassifier().fit(X, y)
    return model, accuracy(model.transduction_, truth, y)


def cautioned(model, words):
    return any(words in caution for caution in model.cautions_)


def marks(model, X):
    return model.predict_proba(X, return_unreached=True)[1]


def firsts(allowed, count):
    return allowed & (np.cumsum(allowed) <= count)


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], truth[order]


def test_random_labels_raise_no_caution(digits):
    model, _ = fit(*digits, np.arange(1797) < 150)
    assert model.cautions_ == []
    assert model.unreached_.mean() < 0.03


@pytest.mark.parametrize(("load", "top"), [(load_wine, 140), (load_iris, 112)])
def test_the_rest_of_a_sorted_file_may_be_all_of_one_class(load, top):
    X, truth = load(return_X_y=True)
    model, right = fit(X, truth, np.arange(len(X)) < top)
    assert right > 0.8
    assert cautioned(model, "of the other rows")


def test_known_cases_do_not_make_their_class_common():
    X, truth = blobs((1800, 200), gap=2)
    model, right = fit(X, truth, firsts(truth == 1, 80) | firsts(truth == 0, 20))
    assert right > 0.93
    assert model.transduction_[np.isnan(model.label_noise_)].mean() < 0.13
    assert cautioned(model, "has 80% of the labels")


def test_the_last_blank_is_filled_as_a_new_row_would_be():
    X, truth = load_wine(return_X_y=True)
    assert sum(fit(X, truth, np.arange(178) != row)[1] for row in range(0, 178, 25)) >= 7


def test_a_class_without_labels_is_marked_and_lowers_the_interval(digits):
    X, truth = digits
    model, right = fit(X[:1500], truth[:1500], firsts(truth[:1500] != 6, 150))
    for marked, classes in (
        (model.unreached_, truth[:1500]),
        (marks(model, X[1500:]), truth[1500:]),
    ):
        assert marked[classes == 6].mean() > 0.8
        assert marked[classes != 6].mean() < 0.1
    assert model.accuracy_interval_[0] < right
    assert cautioned(model, "class that has no label")
    assert truth[model.suggest(1)] == 6


def test_one_region_is_noticed():
    X, truth = blobs((700, 700), gap=1.5)
    assert cautioned(fit(X, truth, firsts(X[:, 5] > 0.3, 120))[0], "only part of the data")


def test_easy_rows_are_noticed_and_the_interval_holds():
    X, truth = blobs((800, 800), gap=1.2)
    model, right = fit(X, truth, firsts((X[:, 1] - X[:, 0]) * (2 * truth - 1) > 1.2, 120))
    assert cautioned(model, "clearer cases")
    assert model.accuracy_interval_[0] < right < model.accuracy_interval_[1]


def test_near_copies_do_not_vouch_for_each_other():
    rng, customers = np.random.default_rng(0), np.repeat(np.arange(120), 12)
    X = rng.normal(size=(120, 8))[customers] + 0.1 * rng.normal(size=(len(customers), 8))
    with warnings.catch_warnings(action="error"):
        model, right = fit(X, rng.integers(2, size=120)[customers], customers < 30)
    assert cautioned(model, "near-copies")
    assert model.accuracy_interval_[0] < right < 0.65
    assert model.estimated_accuracy_ < 0.7


def test_labels_far_from_the_other_rows_are_no_near_copies():
    X, truth = blobs((200, 200), columns=12, gap=4)
    model, _ = fit(np.c_[X, np.tile(20.0 * (np.arange(400) >= 150), (12, 1)).T], truth, np.arange(400) < 150)
    assert not cautioned(model, "near-copies")


@pytest.mark.parametrize("classes", [2, 5])
def test_labels_that_mean_nothing_are_called_no_better_than_chance(classes):
    rng = np.random.default_rng(classes)
    model, _ = fit(rng.normal(size=(900, 10)), rng.integers(classes, size=900), np.arange(900) < 120)
    assert cautioned(model, "no better than chance")
    assert "Caution: Held-out labels" in model.summary()
    assert model.accuracy_interval_[0] < 1 / classes + 0.02


def test_hundreds_of_clear_classes_are_learned():
    rng, truth = np.random.default_rng(0), np.arange(2400) % 300
    with warnings.catch_warnings(action="error"):
        model, right = fit(
            rng.normal(size=(300, 24))[truth] + 0.4 * rng.normal(size=(2400, 24)),
            truth,
            np.arange(2400) < 900,
        )
    assert right > 0.98
    assert len(model.label_issues()) < 5


def notes(rows):
    rng, truth = np.random.default_rng(0), (np.arange(rows) % 4 == 0) * 1
    words = [
        [f"{rng.choice(['card', 'loan'], p=[0.9, 0.1][:: 1 - 2 * kind])}{rng.integers(15)}" for _ in range(8)]
        for kind in truth
    ]
    return pd.DataFrame({"note": list(map(" ".join, words))}), truth


def test_blank_and_junk_rows_fall_back_on_the_class_shares():
    X, truth = notes(600)
    X.loc[500:] = None
    model, _ = fit(X, truth, np.arange(600) < 60)
    assert_array_equal(model.unreached_[100:], np.arange(100, 600) >= 500)
    new = pd.DataFrame({"note": [None, "qqq zzz", X.note[0]]})
    assert marks(model, new).tolist() == [True, True, False]
    for shares in model.label_distributions_[500:], model.predict_proba(new)[:2]:
        assert_allclose(shares[:, 1], 0.25, atol=0.05)


def test_a_blank_row_of_a_table_is_marked_but_a_usual_one_is_not():
    X, truth = blobs()
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.array([*"abc"])[truth])
    model = AutoClassifier().fit(frame, keep_labels(truth, 8))
    new = frame[:3].copy()
    new.loc[0], new.loc[1, "x5"] = None, None
    assert marks(model, new).tolist() == [True, False, False]


@pytest.mark.parametrize("only_for", [[0, 1], [1]])
def test_a_column_filled_with_the_label_is_set_aside(only_for):
    X, truth = blobs((200, 200), gap=3)
    frame, y = pd.DataFrame(X).add_prefix("x"), keep_labels(truth, 30)
    plain = AutoClassifier().fit(frame, y)
    leaky = frame.assign(outcome=np.where(np.isin(y, only_for), np.array(["paid", "lost"])[y], None))
    model = AutoClassifier().fit(leaky, y)
    assert model.columns_["outcome"] == "set aside: it is filled only where the label is"
    assert_allclose(model.label_distributions_, plain.label_distributions_)
    assert_allclose(model.predict_proba(frame), plain.predict_proba(frame))
    assert "set aside" not in model.update(keep_labels(truth, 30, seed=1)).columns_["outcome"]


@pytest.mark.parametrize("change", ["repeats", "blanks"])
def test_repeats_and_a_few_blanks_leave_the_audit_as_it_was(change):
    X, y = blobs((100, 100, 100), gap=6)
    y[:12] = (y[:12] + 1) % 3
    plain = AutoClassifier().fit(X, y)
    other = AutoClassifier().fit(
        *((np.tile(X, (3, 1)), np.tile(y, 3)) if change == "repeats" else (X, np.r_[y[:-2], -1, -1]))
    )
    assert set(other.label_issues()["row"] % 300) == set(plain.label_issues()["row"]) == set(range(12))
    assert np.abs(other.label_noise_[:298] - plain.label_noise_[:298]).mean() < 0.01


def test_two_wrong_labels_among_a_dozen_equal_rows_are_listed():
    X, y = blobs(gap=6)
    model = AutoClassifier().fit(
        np.vstack([X, np.tile(X[0], (11, 1))]), np.r_[y, [y[0]] * 9, [(y[0] + 1) % 3] * 2]
    )
    assert sorted(model.label_issues()["row"]) == [309, 310]


def test_a_single_slip_among_clean_labels_is_listed():
    for seed in range(4):
        X, y = blobs(gap=6, seed=seed)
        y[0] = (y[0] + 1) % 3
        assert AutoClassifier().fit(X, y).label_issues()["row"].tolist() == [0]


def test_a_rare_classes_right_labels_are_left_alone():
    listed = []
    for seed in range(4):
        X, truth = blobs((900, 100), gap=1.1, seed=seed)
        listed.append(
            np.mean(fit(X, truth, np.arange(1000) < 150)[0].label_noise_[:150][truth[:150] == 1] > 0.5)
        )
    assert np.mean(listed) < 0.1
