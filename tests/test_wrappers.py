import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fewlabel.mixtures import GaussianEM, NaiveBayesEM
from fewlabel.wrappers import CoEM, CoTraining, SelfTraining
from reference.mixtures import documents
from samples import accuracy, blobs, keep_labels

every = pytest.mark.parametrize("make", [SelfTraining, CoTraining, CoEM])
two_views = pytest.mark.parametrize("make", [CoTraining, CoEM])
HALVES = [0, 1, 2], [3, 4, 5]


def build(make, estimator=None, views=HALVES, **options):
    return make(estimator, **options) if make is SelfTraining else make(estimator, views, **options)


@pytest.fixture
def data():
    """Two independent views of three columns, each enough for the three classes."""
    X, truth = blobs((60, 60, 60), columns=3, gap=4)
    X = np.hstack([X, np.random.default_rng(1).standard_normal(X.shape) + 4 * np.eye(3)[truth]])
    return X, keep_labels(truth, 4), truth


class Oracle(ClassifierMixin, BaseEstimator):
    """Its decision value is its view's first column."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, 0]


class LateScorer(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.predict_proba = GaussianNB().fit(X, y).predict_proba
        return self


class NoScorer(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self


# ---- Selection


def test_self_training_matches_a_plain_loop(data):
    X, y, _ = data
    model = SelfTraining(LogisticRegression(), growth=30, max_iter=3).fit(X, y)
    rounds = np.where(y >= 0, 0, -1)
    for number in (1, 2, 3):
        probabilities = LogisticRegression().fit(X[y >= 0], y[y >= 0]).predict_proba(X)
        for label in range(3):
            free = [row for row in np.argsort(-probabilities[:, label]) if y[row] < 0]
            y[free[:10]], rounds[free[:10]] = label, number
    assert_array_equal(model.labeled_iter_, rounds)
    assert_allclose(model.predict_proba(X), LogisticRegression().fit(X[y >= 0], y[y >= 0]).predict_proba(X))


def test_each_round_keeps_the_class_ratios():
    X, y = np.linspace(-1, 1, 104)[:, None], np.full(104, -1)
    y[49:53] = 0, 0, 0, 1
    rounds = SelfTraining(Oracle(), growth=0.08, max_iter=2).fit(X, y).labeled_iter_
    assert_array_equal(rounds[:13], [1] * 6 + [2] * 6 + [-1])
    assert_array_equal(rounds[-5:], [-1, 2, 2, 1, 1])


def test_saturated_probabilities_do_not_hide_the_surest_row():
    X = np.array([[-1.0], [1], [1e4], [3e4], [2e4], [2e4]])
    model = SelfTraining(LogisticRegression(), growth=4, max_iter=1).fit(X, [0, 1, -1, -1, -1, -1])
    assert_array_equal(model.labeled_iter_, [0, 0, -1, 1, 1, -1])


@pytest.mark.parametrize(("selection", "picked"), [("each", [3, 6]), ("both", [4, 5])])
def test_the_two_selection_rules(selection, picked):
    X = np.array([[-1.0, -1], [1, 1], [0, 1], [0, 9], [6, 6], [5, 5], [20, -3], [1, 2]])
    model = CoTraining(Oracle(), (0, 1), selection=selection, growth=4, max_iter=1).fit(X, [0, 1] + [-1] * 6)
    assert_array_equal(np.flatnonzero(model.labeled_iter_ == 1), picked)


@settings(max_examples=25)
@given(
    st.integers(0, 999), st.sampled_from(["each", "both"]), st.sampled_from([None, 1, 7]), st.integers(1, 9)
)
def test_co_training_can_label_every_row_even_of_noise(seed, selection, pool_size, growth):
    X = np.random.default_rng(seed).standard_normal((24, 2)) * 5
    y = keep_labels(np.arange(24) % 2, 2, seed)
    model = CoTraining(Oracle(), selection=selection, growth=growth, max_iter=None, pool_size=pool_size).fit(
        X, y
    )
    sizes = np.bincount(model.labeled_iter_)
    assert_array_equal(model.labeled_iter_ == 0, y >= 0)
    assert_array_equal(model.transduction_[y >= 0], y[y >= 0])
    assert len(sizes) == model.n_iter_ + 1
    assert 1 <= sizes[1:].min() <= sizes[1:].max() <= (pool_size or 20)


def test_a_view_is_overruled_only_in_favour_of_its_second_choice():
    class Scores(Oracle):
        def decision_function(self, X):
            return X

    X = np.array([[9, 0, 0, 0, 2, 1], [5, 0, 0, 1, 2, 0], *np.tile(np.eye(3), 2)])
    model = CoTraining(Scores(), HALVES, max_iter=None).fit(X, [-1, -1, 0, 1, 2])
    assert_array_equal(model.labeled_iter_, [2, 1, 0, 0, 0])


# ---- Results


def test_co_em_on_identical_views_is_em():
    truth = np.arange(90) % 3
    X, y = documents(truth, 30, 8), keep_labels(truth, 2)
    options = {"weighting": "probability", "keep_ratios": False, "unlabeled_weight": 0.5, "max_iter": 2}
    model = CoEM(MultinomialNB(), (slice(30), slice(30, None)), **options).fit(np.hstack([X, X]), y)
    masses, steps = (y[:, None] == np.arange(3)) * 1.0, []
    for _ in range(5):
        steps.append(MultinomialNB().fit(np.repeat(X, 3, axis=0), np.tile([0, 1, 2], 90), masses.ravel()))
        masses[y < 0] = 0.5 * steps[-1].predict_proba(X[y < 0])
    assert_allclose(model.estimators_[1].feature_log_prob_, steps[3].feature_log_prob_, atol=1e-4)
    assert_allclose(model.estimators_[0].feature_log_prob_, steps[4].feature_log_prob_, atol=1e-4)


def test_co_em_keeps_the_class_ratios_and_stops_when_settled(data):
    X, y, truth = data
    y[np.flatnonzero((y < 0) & (truth == 0))[:4]] = 0
    model = CoEM(GaussianNB(), HALVES, max_iter=50).fit(X, y)
    assert_allclose(model.estimators_[0].class_prior_, [0.5, 0.25, 0.25])
    assert model.labeled_iter_.max() <= model.n_iter_ < 50
    assert_array_equal(model.labeled_iter_ > 0, y < 0)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, lambda X: X.astype(object)])
def test_co_em_counts_equal_rows_once(container):
    truth = np.arange(60) % 3
    X, y = documents(truth, 30, signal=0.6), keep_labels(truth, 2)
    rows = np.r_[np.arange(60), np.full(50, np.argmin(y))]
    plain, padded = (CoEM(MultinomialNB(), max_iter=2).fit(container(X[r]), y[r]) for r in (rows[:60], rows))
    assert_allclose(padded.label_distributions_[:60], plain.label_distributions_, atol=1e-9)


@two_views
def test_independent_views_beat_em_where_topics_cut_across_classes(make):
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    views = [
        np.hstack(
            [documents(truth, 60, 10, 0.7, seed), documents(rng.integers(2, size=600), 60, 16, 0.9, seed + 2)]
        )
        for seed in (0, 1)
    ]
    X, y = sp.csr_array(np.hstack(views)), keep_labels(truth, 4)
    assert accuracy(NaiveBayesEM(unlabeled_weight=1).fit(X, y).transduction_, truth, y) < 0.7
    assert accuracy(make(views=(range(120), range(120, 240))).fit(X, y).transduction_, truth, y) > 0.95


@every
def test_without_unlabelled_rows_it_is_the_supervised_fit(make, data):
    # Naive Bayes on all columns is the product of its views, with the prior counted once.
    X, _, truth = data
    X, truth = X[:50], truth[:50]
    expected = GaussianNB(var_smoothing=0).fit(X, truth).predict_proba(X / 3)
    assert_allclose(build(make, GaussianNB(var_smoothing=0)).fit(X, truth).predict_proba(X / 3), expected)


@every
@pytest.mark.parametrize(
    "inner",
    [
        RidgeClassifier(),
        KNeighborsClassifier(3),
        make_pipeline(StandardScaler(), GaussianNB()),
        LateScorer(),
        GaussianEM(),
    ],
    ids=lambda inner: type(inner).__name__,
)
def test_any_model_with_scores_will_do(make, inner, data):
    X, y, truth = data
    model = build(make, inner, max_iter=3).fit(X, np.array(["x", "b", "m", ""])[y])
    assert accuracy(model.transduction_, np.array(["x", "b", "m"])[truth], y) > 0.95
    assert not hasattr(inner, "classes_")


def test_an_inner_learner_reads_minus_one_as_the_wrapper_does():
    X, truth = blobs((40, 40))
    y = np.array([-1, 1, np.nan])[keep_labels(truth, 4)]
    assert SelfTraining(GaussianEM()).fit(X, y).score(X, 2 * truth - 1) > 0.95


def test_random_state_fixes_views_pool_and_inner_model(data):
    X, y, _ = data
    fits = [
        CoTraining(ExtraTreesClassifier(3), pool_size=20, max_iter=2, random_state=seed).fit(X, y)
        for seed in (0, 0, 1)
    ]
    assert_array_equal(fits[0].label_distributions_, fits[1].label_distributions_)
    assert not np.array_equal(fits[0].labeled_iter_, fits[2].labeled_iter_)
    assert_array_equal(np.sort(np.concatenate(fits[0].views_)), np.arange(6))


# ---- Text and views


def texts(truth, seed):
    return [
        " ".join(f"w{word}" for word in np.repeat(np.arange(30), row))
        for row in documents(truth, 30, 12, 0.8, seed)
    ]


@pytest.mark.parametrize("inner", [None, make_pipeline(CountVectorizer(), MultinomialNB())])
@pytest.mark.parametrize("container", [list, np.array, lambda rows: pd.Series(rows, index=range(90, 0, -1))])
def test_raw_text_passes_through(inner, container):
    truth = np.arange(90) % 3
    model = SelfTraining(inner, max_iter=2).fit(container(texts(truth, 0)), keep_labels(truth, 3))
    assert model.score(container(texts(truth, 1)), truth) > 0.95
    assert model.estimator_.score(texts(truth, 1), truth) > 0.95


@two_views
@pytest.mark.parametrize("inner", [None, (make_pipeline(CountVectorizer(), MultinomialNB()), GaussianNB())])
def test_one_view_may_be_text_and_the_other_numbers(make, inner, data):
    X, y, truth = data
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(body=texts(truth, 0), unused=None)
    assert make(inner, ("body", ["a", "b", "c"]), max_iter=2).fit(frame, y).score(frame, truth) > 0.95


@pytest.mark.parametrize(
    "views",
    [
        (list("abc"), list("def")),
        (slice(3), slice("d", "f")),
        (np.arange(6) < 3, [-3, -2, -1]),
        np.arange(6).reshape(2, 3),
    ],
)
def test_ways_to_name_views(data, views):
    model = CoTraining(GaussianNB(), views, max_iter=1).fit(
        pd.DataFrame(data[0], columns=list("abcdef")), data[1]
    )
    assert_array_equal(model.views_, HALVES)


@two_views
@pytest.mark.parametrize(
    ("views", "message"),
    [
        (([0, 1], [1, 2]), r"overlap.*\['b'\]"),
        ((["f"], [-1]), "overlap"),
        (([0], []), r"views\[1\] is empty"),
        ((slice(9, None), [0]), r"views\[0\] is empty"),
        (([0], [6]), "position 6, but X has 6"),
        (([0], ["z"]), "lacks.*z"),
        (([0, 0], [1]), "twice"),
        (([0.5], [1]), "positions or names"),
        (([True, False], [1]), "6 booleans"),
        (([0], [1], [2]), "pair"),
        ("halves", "pair"),
    ],
)
def test_bad_views_name_their_cause(make, data, views, message):
    with pytest.raises(ValueError, match=message):
        make(views=views).fit(pd.DataFrame(data[0], columns=list("abcdef")), data[1])


@every
def test_unusable_inner_models_name_their_cause(make, data):
    X, y, _ = data
    for inner, message in [
        (NoScorer(), "gives no scores"),
        (Oracle(), "each row and class"),
        (GaussianNB, "estimator must"),
    ]:
        with pytest.raises(ValueError, match=message):
            build(make, inner).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        build(make, Oracle()).fit(np.full((3, 6), np.nan), [0, 1, -1])


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        *((SelfTraining, "growth", bad) for bad in (0, 1.5, True, "all")),
        (SelfTraining, "max_iter", 0),
        (CoTraining, "selection", "either"),
        (CoTraining, "pool_size", 0),
        (CoEM, "max_iter", None),
        (CoEM, "weighting", "hard"),
        (CoEM, "unlabeled_weight", 2),
    ],
)
def test_bad_parameters_are_named(data, make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value}).fit(*data[:2])


@every
def test_progress_is_shown(make, data, capsys):
    build(make, GaussianNB(), max_iter=2, verbose=True).fit(*data[:2])
    assert "50%" in capsys.readouterr().err


def test_a_frame_of_one_text_column_reaches_a_vectoriser_as_texts():
    frame = pd.DataFrame({"body": ["aa", "bb", "aa cc"]})
    model = SelfTraining(make_pipeline(CountVectorizer(), MultinomialNB())).fit(frame, [0, 1, -1])
    assert_array_equal(model.predict(frame), [0, 1, 0])


def test_the_default_model_reads_missing_text_as_empty():
    model = CoEM(views=(0, 1)).fit([("aa", "cc"), ("bb", "dd"), ("aa", None)], [0, 1, -1])
    assert_array_equal(model.predict_proba([("bb", None)]), model.predict_proba([("bb", "")]))


def test_co_em_weights_reach_a_pipeline_under_metadata_routing(data):
    model = CoEM(make_pipeline(StandardScaler(), GaussianNB()), HALVES, max_iter=2)
    expected = model.fit(*data[:2]).label_distributions_
    with config_context(enable_metadata_routing=True):
        assert_array_equal(model.fit(*data[:2]).label_distributions_, expected)


@pytest.mark.parametrize("inner", [None, make_pipeline(CountVectorizer(), MultinomialNB())])
def test_texts_may_be_a_sequence_in_one_call_and_a_frame_in_the_other(inner):
    frame = pd.DataFrame({"body": ["aa", "bb", "aa cc"]})
    assert_array_equal(SelfTraining(inner).fit(frame, [0, 1, -1]).predict(["bb", "aa"]), [1, 0])
    model = SelfTraining(inner).fit(frame["body"], [0, 1, -1])
    assert_array_equal(model.predict(frame[1:2]), [1])
    with pytest.raises(ValueError, match="2 columns"):
        model.predict(frame.assign(title="aa"))


def test_the_default_model_says_what_to_do_with_text_beside_other_columns():
    with pytest.raises(ValueError, match="one column that holds only text"):
        SelfTraining().fit(pd.DataFrame({"body": ["aa", "bb"], "votes": [1, 2]}), [0, 1])


@pytest.mark.parametrize("make", [SelfTraining, CoTraining])
def test_ties_do_not_favour_the_first_class_of_a_sorted_table(make):
    X, y = np.random.default_rng(0).standard_normal((600, 6)), keep_labels(np.repeat([0, 1], 300), 3)
    rounds = build(make, KNeighborsClassifier(1), max_iter=1).fit(X, y).labeled_iter_
    assert 0.3 < np.mean(np.flatnonzero(rounds == 1) < 300) < 0.7


@every
@pytest.mark.parametrize("cell", [np.nan, "text", ["a", "list"], {"a": 1}, pd.NaT])
def test_cells_that_only_the_inner_model_can_read_pass_through(make, cell, data):
    X, y, truth = data
    frame = pd.DataFrame(X).assign(odd=[cell] * len(X)).rename(columns=str)
    inner = make_pipeline(FunctionTransformer(lambda rows: rows.iloc[:, :3]), GaussianNB())
    model = make(inner) if make is SelfTraining else make(inner, ([0, 1, 2], [3, 4, 5, 6]))
    assert model.fit(frame, y).score(frame, truth) > 0.95
