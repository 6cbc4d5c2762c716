import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import MultinomialNB

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from fewlabel.mixtures import NaiveBayesEM
from mangling import assert_survives_mangling
from reference import mixtures as reference
from reference.mixtures import documents
from samples import accuracy, keep_labels

RUN = Run(2)


@pytest.fixture
def data():
    truth = np.arange(600) % 3
    return documents(truth, signal=0.4), keep_labels(truth, 3), truth


def random_problem(rows, words, width, seed):
    """Counts, codes, owners, masses and smoothing."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.5, (rows, words)) * 1.0
    owners = (np.arange(width) * 2 // width).astype(np.int32)
    smoothing = rng.random(words) + 0.01, rng.random(width) + 0.01
    return X, rng.integers(-1, 2, rows, np.int32), owners, rng.random((rows, width)), smoothing


@pytest.mark.kernel
@pytest.mark.parametrize("width", [*range(2, 36), 63, 64, 65, 130])
def test_both_steps_match_their_equations_at_every_width(width):
    X, y, owners, masses, smoothing = random_problem(140, 150, width, width)
    pseudo_counts = np.outer(*smoothing).T
    model = core.maximize_multinomials(sparse_parts(sp.csr_array(X.T)), X.sum(axis=1), masses, smoothing, RUN)
    words, weights = reference.log_words(X, masses, pseudo_counts), reference.log_weights(masses)
    assert_allclose(model[0].T, words, rtol=1e-12)
    assert_allclose(model[2], masses.sum(axis=0))
    assert model[3] == pytest.approx(np.sum(pseudo_counts * words), rel=1e-12)

    found = core.expect_multinomials(sparse_parts(sp.csr_array(X)), model[0], weights, (y, owners, 0.3), RUN)
    expected = reference.expect(weights + X @ words.T, y, owners, 0.3)
    assert_allclose(found[0], expected[0], atol=1e-11)
    assert found[1] == pytest.approx(expected[1], rel=1e-12)
    assert not found[0][(y[:, None] >= 0) & (y[:, None] != owners)].any()


@pytest.mark.kernel
@given(st.integers(1, 20), st.integers(1, 20), st.integers(2, 6), st.integers(0, 999))
def test_left_out_scores_equal_true_refits(rows, words, width, seed):
    X, _, _, masses, smoothing = random_problem(rows, words, width, seed)
    masses[masses < 0.4] = 0
    model = core.maximize_multinomials(sparse_parts(sp.csr_array(X.T)), X.sum(axis=1), masses, smoothing, RUN)
    scores = core.score_left_out(sparse_parts(sp.csr_array(X)), masses, model, smoothing, RUN)
    for row in range(rows):
        rest = np.delete(masses, row, axis=0)
        refit = reference.log_words(np.delete(X, row, axis=0), rest, np.outer(*smoothing).T)
        assert_allclose(scores[row], np.log1p(rest.sum(axis=0)) + refit @ X[row], atol=1e-8)


@pytest.mark.kernel
def test_mangled_arguments():
    X, y, owners, masses, smoothing = random_problem(12, 9, 5, 0)
    rows, maximizing = (
        sparse_parts(sp.csr_array(X)),
        (sparse_parts(sp.csr_array(X.T)), X.sum(axis=1), masses, smoothing),
    )
    model = core.maximize_multinomials(*maximizing, RUN)
    assert_survives_mangling(core.maximize_multinomials, maximizing, RUN)
    assert_survives_mangling(core.expect_multinomials, (rows, model[0], np.zeros(5), (y, owners, 0.5)), RUN)
    assert_survives_mangling(core.expect_from_scores, (masses, (y, owners, 0.5)), RUN)
    assert_survives_mangling(core.score_left_out, (rows, masses, model, smoothing), RUN)


@pytest.mark.parametrize("weight", [0, 0.1, 1])
def test_a_whole_fit_matches_the_reference(data, weight):
    X, y, truth = data
    y[:6] = np.where(truth[:6] == 0, 0, y[:6])  # unequal classes
    model = NaiveBayesEM(unlabeled_weight=weight).fit(sp.csr_array(X), y)
    rescaled = 30 * X / X.sum(axis=1, keepdims=True)
    totals, sizes = 0.01 + rescaled.sum(axis=0), np.bincount(y[y >= 0])
    pseudo_counts = 0.3 * np.outer(sizes / sizes.mean(), totals / totals.mean())
    words, posteriors, objectives = reference.naive_bayes_em(
        rescaled, y, pseudo_counts, weight, model.n_iter_
    )
    assert_allclose(model.feature_log_prob_, words)
    assert_allclose(model.predict_proba(X), posteriors, atol=1e-9)
    assert_allclose(model.objectives_, objectives)


def test_without_unlabelled_rows_it_is_scikit_learns_naive_bayes(data):
    X, y, _ = data
    model = NaiveBayesEM(unlabeled_weight=0, prior="uniform", alpha=0.7, doc_length=None).fit(X, y)
    assert_allclose(
        model.feature_log_prob_, MultinomialNB(alpha=0.7).fit(X[y >= 0], y[y >= 0]).feature_log_prob_
    )


@given(st.integers(0, 999), st.integers(1, 4), st.floats(0, 1), st.sampled_from([None, 30]))
def test_the_objective_never_falls(seed, components, weight, length):
    truth = np.arange(60) % 3
    X = documents(truth, words=30, length=seed % 9, seed=seed)
    model = NaiveBayesEM(components, unlabeled_weight=weight, doc_length=length, tol=1e-5, max_iter=5000)
    objectives = model.fit(X, keep_labels(truth, 2, seed)).objectives_
    assert np.all(np.diff(objectives) >= -1e-8 * np.abs(objectives[1:]))
    assert_allclose(np.exp(model.feature_log_prob_).sum(axis=1), 1)
    assert model.weights_.sum() == pytest.approx(1)


def test_twice_the_unlabelled_rows_at_half_the_weight_change_nothing(data):
    X, y, _ = data
    once = NaiveBayesEM(2, unlabeled_weight=1, prior="uniform").fit(X, y)
    twice = NaiveBayesEM(2, unlabeled_weight=0.5, prior="uniform").fit(
        np.vstack([X, X[y < 0]]), np.r_[y, y[y < 0]]
    )
    assert_allclose(twice.feature_log_prob_, once.feature_log_prob_)


def test_the_length_of_a_row_changes_nothing(data):
    X, y, _ = data
    stretched = X * np.geomspace(1e-50, 1e50, len(X))[:, None]
    assert_allclose(
        NaiveBayesEM().fit(stretched, y).predict_proba(X), NaiveBayesEM().fit(X, y).predict_proba(X)
    )


def test_unused_columns_do_not_drown_the_labels(data):
    X, y, _ = data
    padded = sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 50_000))])
    wide, narrow = (NaiveBayesEM(unlabeled_weight=0).fit(one, y).label_distributions_ for one in (padded, X))
    assert_allclose(wide, narrow, atol=0.01)


def test_unlabelled_rows_help(data):
    X, y, truth = data
    assert accuracy(NaiveBayesEM(unlabeled_weight=0).fit(X, y).transduction_, truth, y) < 0.75
    ceiling = accuracy(
        MultinomialNB().fit(X, truth).predict(X), truth, y
    )  # fitted on the rows it is tested on
    assert accuracy(NaiveBayesEM().fit(X, y).transduction_, truth, y) > ceiling - 0.04


def test_the_automatic_weight_backs_off_where_topics_cut_across_classes():
    truth, topic = np.arange(1000) % 2, np.arange(1000) // 2 % 2
    X = np.hstack([documents(truth, 20, 8, signal=0.7), documents(topic, 20, 30, signal=0.9, seed=1)])
    y = keep_labels(truth, 25)
    assert accuracy(NaiveBayesEM(unlabeled_weight=1).fit(X, y).transduction_, truth, y) < 0.6
    model = NaiveBayesEM().fit(X, y)
    supervised = NaiveBayesEM(unlabeled_weight=0).fit(X, y)
    assert model.unlabeled_weight_ < 1
    assert (
        accuracy(model.transduction_, truth, y) >= accuracy(supervised.transduction_, truth, y) - 0.01 > 0.6
    )


def test_cross_validation_finds_that_classes_are_unions_of_topics():
    first, second = np.arange(400) % 2, np.arange(400) // 2 % 2
    X = np.hstack([documents(first, 20, signal=0.8), documents(second, 20, signal=0.8, seed=1)])
    truth = first ^ second
    y = keep_labels(truth, 20)
    assert accuracy(NaiveBayesEM().fit(X, y).transduction_, truth, y) < 0.8
    model = NaiveBayesEM("auto").fit(X, y)
    assert model.n_components_.min() > 1
    assert accuracy(model.transduction_, truth, y) > 0.95
    assert_array_equal(NaiveBayesEM("auto").fit(X, keep_labels(first, 20)).n_components_, [1, 1])


@pytest.mark.parametrize("counts", [[1, 3, 1], {"b": 3}, pd.Series({"c": 1, "b": 3})])
def test_components_are_given_by_class(data, counts):
    X, y, _ = data
    model = NaiveBayesEM(counts).fit(X, np.array(["a", "b", "c", ""])[y])
    assert_array_equal(model.n_components_, [1, 3, 1])
    assert model.feature_log_prob_.shape == (5, 200)


def test_an_empty_row_gets_the_class_weights(data):
    model = NaiveBayesEM().fit(*data[:2])
    assert_allclose(model.predict_proba(sp.csr_array((1, 200)))[0], model.weights_)


def test_top_words_are_each_classes_own_and_not_the_common_ones(data):
    X, y, _ = data
    X = np.column_stack([X, np.random.default_rng(0).poisson(10, len(X))])
    names = [*(f"topic{word * 3 // 200}_{word}" for word in range(200)), "the"]
    top = NaiveBayesEM(2).fit(pd.DataFrame(X, columns=names), y).top_words(5)
    assert top.shape == (5, 3)
    assert all(top[label].str.startswith(f"topic{label}").all() for label in range(3))
    model = NaiveBayesEM(2).fit(X, y)
    assert_array_equal(model.top_words(5, names), top)
    assert_array_equal(np.array(names)[model.top_words(5)], top)
    with pytest.raises(ValueError, match="201 columns"):
        model.top_words(5, names[1:])


@pytest.mark.parametrize(
    ("value", "message"), [(-2, "Negative values.* -2 in row 7"), (1e200, "may not pass")]
)
def test_impossible_counts_are_refused(data, value, message):
    X, y, _ = data
    bad = X * 1.0
    bad[7, 0] = value
    with pytest.raises(ValueError, match=message):
        NaiveBayesEM().fit(sp.csr_array(bad), y)
    with pytest.raises(ValueError, match=message):
        NaiveBayesEM().fit(X, y).predict(bad)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_components", bad) for bad in (0, 1.5, None, "many", [1, 2], {7: 2}, 601)),
        *(("unlabeled_weight", bad) for bad in (-0.1, 2, "best")),
        ("alpha", 0),
        ("prior", "flat"),
        ("doc_length", 0),
        ("max_iter", 0),
        ("tol", -1),
    ],
)
def test_bad_parameters_are_named(data, name, value):
    with pytest.raises(ValueError, match=name):
        NaiveBayesEM(**{name: value}).fit(*data[:2])


def test_an_unfinished_fit_warns_and_progress_is_shown(data, capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        NaiveBayesEM(unlabeled_weight=1, max_iter=1, verbose=True).fit(*data[:2])
    assert "EM at weight 1" in capsys.readouterr().err


@pytest.mark.kernel
def test_where_an_array_lies_in_memory_changes_no_bit():
    rng = np.random.default_rng(0)
    postings, prior = sparse_parts(sp.csr_array((500, 2))), rng.lognormal(sigma=5, size=500)
    totals, memory = set(), np.empty(516)
    for first in range(16):
        memory[first : first + 500] = prior
        smoothing = memory[first : first + 500], np.ones(2)
        totals.add(core.maximize_multinomials(postings, np.zeros(2), np.eye(2), smoothing, Run(1))[1][0])
    assert len(totals) == 1
