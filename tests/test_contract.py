"""The contract of docs/estimators.md, on every estimator in the package.

Estimators are discovered, so a new one is tested without being listed. A test is left out only for a kind of
estimator to which it does not apply. A learner from bags is tested twice: on the labels themselves, and on
bags made of the labelled rows.
"""

import importlib
import inspect
import pickle
import pkgutil
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import fewlabel
import samples
from fewlabel.model_selection import LabeledKFold
from samples import accuracy, keep_labels


def discover():
    packages = [info.name for info in pkgutil.iter_modules(fewlabel.__path__, "fewlabel.") if info.ispkg]
    modules = [importlib.import_module(name) for name in packages]
    members = [getattr(module, name) for module in modules for name in getattr(module, "__all__", [])]
    return [
        member
        for member in members
        if inspect.isclass(member) and issubclass(member, ClassifierMixin) and hasattr(member, "fit")
    ]


class LabelsAsBags:
    """Hides the labels from a bag learner. Each class's labelled rows form a bag, but every fourth of them
    moves to the next class's, and the learner is told only the bags' counts."""

    def fit(self, X, y):
        _, labels = self._check_training_data(X, y)
        known, size = labels.codes[labels.known], len(labels.classes)
        bags = np.full(len(labels.codes), -1)
        bags[labels.known] = (known + (pd.Series(known).groupby(known).cumcount() % 4 == 3)) % size
        counts = pd.crosstab(bags[labels.known], known).set_axis(labels.classes, axis=1)
        super().fit(X, bags=bags, proportions=counts)
        self.unlabeled_ = labels.marker
        return self


def on_bags(make):
    name = f"{make.__name__}OnBags"
    globals()[name] = type(name, (LabelsAsBags, make), {"__module__": __name__})  # where pickle looks for it
    return globals()[name]


ESTIMATORS = discover()
ON_BAGS = [on_bags(make) for make in ESTIMATORS if has_fit_parameter(make, "bags")]


def each(applies=lambda make: True):
    chosen = list(filter(applies, ESTIMATORS + ON_BAGS))
    return pytest.mark.parametrize("make", chosen, ids=lambda make: make.__name__)


def streams(make):
    return hasattr(make, "partial_fit")


def sees_all_rows(make):
    return not streams(make)


def takes(parameter):
    return lambda make: parameter in make().get_params()


def takes_sparse(make):
    return get_tags(make()).input_tags.sparse


def takes_negatives(make):
    return not get_tags(make()).input_tags.positive_only


def labels_of(model, X):
    return model.predict(X) if streams(model) else model.transduction_


def assert_distributions(probabilities):
    assert np.all(probabilities >= 0)
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)


@pytest.fixture
def blobs(make):
    """`samples.blobs`, with negative values raised to 0 for a model of counts."""

    def draw(*arguments, **options):
        X, truth = samples.blobs(*arguments, **options)
        return (X if takes_negatives(make) else np.maximum(X, 0)), truth

    return draw


@pytest.fixture
def data(blobs):
    X, truth = blobs()
    return X, keep_labels(truth, 8), truth


@each(lambda make: make in ESTIMATORS)
def test_is_exported(make):
    assert getattr(fewlabel, make.__name__) is make
    assert make.__name__ in fewlabel.__all__


# One check uses -1 as a class beside +1. With unlabeled=None it is one, and no check needs excusing.
@parametrize_with_checks([make(unlabeled=None) for make in ESTIMATORS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


# ---- Results


@each()
@pytest.mark.parametrize("classes", [2, 3, 5])
def test_finds_every_class(make, blobs, classes):
    X, truth = blobs([80] * classes)
    y = keep_labels(truth, 8)
    model = make().fit(X, y)
    assert accuracy(labels_of(model, X), truth, y) > 0.95
    assert model.score(*blobs([40] * classes, seed=1)) > 0.95
    assert_distributions(model.predict_proba(X))


@each(sees_all_rows)
def test_transduction_follows_the_distributions_and_predict_follows_both(make):
    X, truth = load_digits(return_X_y=True)
    model = make().fit(X, keep_labels(truth, 10))
    assert_distributions(model.label_distributions_)
    assert_array_equal(model.transduction_, model.label_distributions_.argmax(axis=1))
    assert np.mean(model.predict(X) == model.transduction_) > 0.98


@each()
def test_one_label_a_class(make, blobs):
    X, truth = blobs()
    y = keep_labels(truth, 1)
    assert accuracy(labels_of(make().fit(X, y), X), truth, y) > 0.9


@each()
def test_small_classes_are_found(make, blobs):
    X, truth = blobs((270, 15, 15))
    predicted = labels_of(make().fit(X, keep_labels(truth, 3)), X)
    assert min(np.mean(predicted[truth == label] == label) for label in range(3)) > 0.85


@each(takes("class_prior"))
def test_class_prior_moves_sizes_its_way(make, blobs):
    X, truth = blobs(gap=2)
    y = keep_labels(truth, 5)
    priors = [[0.1, 0.45, 0.45], [1 / 3] * 3, [0.7, 0.15, 0.15]]
    sizes = [np.sum(make(class_prior=prior).fit(X, y).transduction_ == 0) for prior in priors]
    assert sizes[0] < sizes[1] < sizes[2]


@each()
@pytest.mark.parametrize("load", [load_digits, load_wine])
@pytest.mark.parametrize("factor", [100, 0.37, 1e-12, 1e12])
def test_scale_changes_no_label(make, load, factor):
    X, truth = load(return_X_y=True)
    X, y = X[:600], keep_labels(truth[:600], 5)
    expected = labels_of(make().fit(X, y), X)
    assert accuracy(expected, truth[:600], y) > 0.55
    assert_array_equal(labels_of(make().fit(X * factor, y), X * factor), expected)


@each()
@pytest.mark.parametrize("copies", [25, 300])
def test_repeated_rows_cost_no_accuracy(make, data, copies):
    X, y, truth = data
    row = np.flatnonzero(y == -1)[0]
    rows = np.random.default_rng(0).permutation(np.r_[np.arange(len(X)), np.full(copies, row)])
    predicted = labels_of(make().fit(X[rows], y[rows]), X[rows])
    assert np.mean((predicted == truth[rows])[rows != row]) > 0.97
    assert np.all(predicted[rows == row] == truth[row])


@each()
def test_identical_rows_give_valid_probabilities(make):
    X = np.ones((20, 3))
    assert_distributions(make().fit(X, [0, 1, 1] + [-1] * 17).predict_proba(X))


@each()
def test_fewer_rows_than_neighbours(make):
    X = np.array([[0.0, 5.0], [0.1, 5.1], [5.0, 0.0], [5.1, 0.1]])
    assert_array_equal(labels_of(make().fit(X, [0, -1, 1, -1]), X), [0, 0, 1, 1])


@each(takes("graph"))
def test_a_distant_unlabelled_clump_is_marked_and_unsure(make, data):
    X, y, _ = data
    clump = np.random.default_rng(0).standard_normal((40, 6)) + 60 * np.eye(6)[2]
    model = make().fit(np.vstack([X, clump]), np.r_[y, np.full(40, -1)])
    assert_distributions(model.label_distributions_)
    assert_array_equal(model.unreached_, np.arange(340) >= 300)
    assert np.all(model.transduction_[300:] == 2)
    assert model.label_distributions_[300:].max() < 0.5


@each()
@pytest.mark.parametrize("distance", [1e6, 1e30])
def test_a_remote_new_row_gets_finite_probabilities(make, data, distance):
    X, y, _ = data
    assert_distributions(make().fit(X.astype(np.float32), y).predict_proba(np.full((1, 6), distance)))


@each(takes("graph"))
def test_a_label_that_is_nobodys_neighbour_still_spreads(make, blobs):
    X, truth = blobs((100, 100), gap=12)
    model = make().fit(np.vstack([X, 20 * np.eye(2, 6)]), np.r_[np.full(200, -1), 0, 1])
    assert_array_equal(model.transduction_[:200], truth)
    assert not model.unreached_.any()


@each()
def test_memory_is_linear_in_the_rows(make, blobs):
    X, truth = blobs([10_000] * 3)
    y = keep_labels(truth, 20)
    tracemalloc.start()
    model = make().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 2  # an eighth of one dense float32 matrix
    assert accuracy(labels_of(model, X), truth, y) > 0.95


# ---- Labels


@each()
@pytest.mark.parametrize(
    "spell",
    [
        lambda y: [["a", "b", "c", ""][code] for code in y],
        lambda y: [["a", "b", "c", None][code] for code in y],
        lambda y: np.array([["a", "b", "c", np.nan][code] for code in y]),
        lambda y: np.array(["a", "b", "c", "-1"])[y],
        lambda y: np.array(["a", "b", "c", -1], dtype=object)[y],
        lambda y: pd.array(["a", "b", "c", pd.NA], dtype="string")[y],
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["a", "b", "c"])),
        lambda y: np.array([1, 2, 3, -1])[y],
        lambda y: np.array([10, 20, 30, np.nan])[y],
        lambda y: pd.array([10, 20, 30, pd.NA], dtype="Int64")[y],
    ],
)
def test_the_spelling_of_labels_changes_nothing(make, data, spell):
    X, y, _ = data
    expected = labels_of(make().fit(X, y), X)
    model = make().fit(X, spell(y))
    assert_array_equal(model.classes_, np.asarray(spell(np.arange(3))))
    assert_array_equal(labels_of(model, X), model.classes_[expected])
    assert model.score(X, spell(y)) == 1


@each()
def test_boolean_labels_stay_boolean(make, blobs):
    X, truth = blobs((100, 100))
    predicted = make().fit(X, [[False, True, None][code] for code in keep_labels(truth, 8)]).predict(X)
    assert predicted.dtype == bool
    assert np.mean(predicted == truth) > 0.95


@each(sees_all_rows)
def test_signs_with_blanks_are_two_classes(make, blobs):
    X, truth = blobs((100, 100))
    model = make().fit(X, np.array([-1, 1, np.nan])[keep_labels(truth, 8)])
    assert model.unlabeled_ is None
    assert model.score(X, 2 * truth - 1) > 0.95  # no blanks here, yet -1 is still a class
    assert model.score(X, 1 - 2 * truth) < 0.05


@each(sees_all_rows)
def test_a_stray_blank_beside_minus_one_is_ambiguous(make, data):
    X, y, truth = data
    y = y.astype(float)
    y[np.flatnonzero(y == -1)[0]] = np.nan
    with pytest.raises(ValueError, match="unlabeled="):
        make().fit(X, y)
    assert make(unlabeled=-1).fit(X, y).score(X, truth) > 0.95


@each()
def test_a_named_marker(make, data):
    X, y, _ = data
    model = make(unlabeled="?").fit(X, np.array(["a", "b", "c", "?"])[y])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.unlabeled_ == "?"


@each()
@pytest.mark.parametrize("markers", [["?"], ["NA", " ?", "null", "-1"]])
def test_common_markers_are_unlabelled_and_stay_so_when_saved(make, data, markers, tmp_path):
    X, y, _ = data
    spelled = np.where(y < 0, np.resize(markers, len(y)), np.array(["a", "b", "c"])[y])
    model = make().fit(X, spelled)
    assert_array_equal(model.predict_proba(X), make().fit(X, y).predict_proba(X))
    if make in ESTIMATORS:
        fewlabel.save(model, tmp_path / "model")
        model = fewlabel.load(tmp_path / "model")
    rows = np.r_[np.flatnonzero(y >= 0), np.flatnonzero(y < 0)[:4]]  # too few markers to settle anything
    assert model.score(X[rows], spelled[rows]) == 1


@each()
def test_unicode_forms_are_one_class(make, data):
    X, y, truth = data
    forms = np.array([["\u00e9", "b", "c", ""], ["e\u0301", "b", "c", ""]])
    model = make().fit(X, forms[np.cumsum(y == 0) % 2, y])
    assert model.classes_.tolist() == ["b", "c", "e\u0301"]
    assert model.score(X, forms[0, truth]) == model.score(X, forms[1, truth]) > 0.95


@each()
def test_labels_and_weights_follow_the_index(make, data):
    X, y, truth = data
    frame = pd.DataFrame(X, index=[f"row {i}" for i in range(len(X))])

    def shuffled(values):
        return pd.Series(values, frame.index).sample(frac=1, random_state=0)

    model = make().fit(frame, shuffled(y))
    assert_array_equal(model.predict_proba(frame), make().fit(frame, y).predict_proba(frame))
    half_wrong, weights = np.where(np.arange(len(X)) % 2, truth, 7), np.arange(len(X)) % 2
    assert model.score(frame, shuffled(half_wrong), shuffled(weights)) > 0.95
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        make().fit(pd.DataFrame(X), pd.Series(y).sample(frac=1, random_state=0))


@each()
def test_grid_search_scores_labelled_rows_only(make, blobs):
    X, truth = blobs(gap=2.5)
    y = keep_labels(truth, 15)
    pipeline = make_pipeline(StandardScaler(with_mean=takes_negatives(make)), make())
    search = GridSearchCV(pipeline, {"standardscaler__with_std": [True, False]}, cv=LabeledKFold(3)).fit(X, y)
    assert search.best_score_ == pytest.approx(accuracy(search.predict(X), truth, y), abs=0.15)
    assert search.best_score_ > 0.7


# ---- Features


@each()
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, np.asfortranarray, np.ndarray.tolist, lambda X: X.astype(np.float32)]
)
def test_the_container_changes_no_label(make, data, convert):
    X, y, _ = data
    assert_array_equal(make().fit(convert(X), y).predict(convert(X)), make().fit(X, y).predict(X))


@each(takes_sparse)
def test_wide_sparse_rows_are_not_made_dense(make):
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    words = (truth[:, None] * 30 + rng.integers(36, size=(300, 20))) * 100
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(301) * 20), shape=(300, 10_000))
    y = keep_labels(truth, 8)
    model = make().fit(X, y)
    many = sp.vstack([X] * 30)
    tracemalloc.start()
    predicted = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.shape[0] * many.shape[1]
    assert accuracy(predicted[:300], truth, y) > 0.95


@each()
def test_input_is_left_unchanged(make, data):
    X, y, _ = data
    X.flags.writeable = y.flags.writeable = False
    assert len(make().fit(X, y).predict(X)) == len(X)


FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def named(X, order="abcdef"):
    return {name: X[:, "abcdef".index(name)] for name in order}


@each()
@pytest.mark.parametrize("fitted_on", FRAMES[:3])
def test_columns_are_found_by_name_whichever_library_fitted(make, data, fitted_on):
    X, y, truth = data
    model = make().fit(fitted_on(named(X)), y)
    assert model.feature_names_in_.tolist() == list("abcdef")
    expected = model.predict_proba(fitted_on(named(X)))
    for frame in FRAMES:
        assert_array_equal(model.predict_proba(frame({"z": y, **named(X, "cabfed")})), expected)
        assert model.score(frame(named(X, "cabfed")), truth) > 0.95
        with pytest.raises(ValueError, match=r"lacks.*'b'"):
            model.predict(frame(named(X, "acdef")))


@each()
def test_numbered_columns_are_found_by_their_numbers(make, data):
    X, y, _ = data
    frame = pd.DataFrame(X)[[1, 0, 2, 3, 5, 4]]
    model = make().fit(frame, y)
    assert_array_equal(model.predict_proba(pd.DataFrame(X)), model.predict_proba(frame))


@each()
def test_a_lazy_frame_is_refused(make, data):
    X, y, _ = data
    with pytest.raises(ValueError, match="collect"):
        make().fit(pl.LazyFrame(named(X)), y)
    with pytest.raises(ValueError, match="collect"):
        make().fit(X, y).predict(pl.LazyFrame(named(X)))


# ---- Ready-made graphs


@each(takes("graph"))
def test_one_way_edges_are_made_symmetric(make, data):
    X, y, truth = data
    one_way = sp.triu(fewlabel.graph.knn_graph(X), format="csr")
    model = make(graph="precomputed").fit(one_way, y)
    both_ways = make(graph="precomputed").fit(one_way + one_way.T, y)
    assert_allclose(model.label_distributions_, both_ways.label_distributions_, atol=1e-6)
    assert accuracy(model.transduction_, truth, y) > 0.95


@each(takes("graph"))
@pytest.mark.parametrize(("weight", "message"), [(-1, "negative"), (np.nan, "NaN"), (np.inf, "infinite")])
def test_bad_weights_are_refused(make, data, weight, message):
    X, y, _ = data
    weights = fewlabel.graph.knn_graph(X)
    weights.data[17] = weight
    with pytest.raises(ValueError, match=message):
        make(graph="precomputed").fit(weights, y)


@each(takes("graph"))
def test_malformed_graphs_are_refused(make, data):
    X, y, _ = data
    weights = fewlabel.graph.knn_graph(X)
    with pytest.raises(ValueError, match="square"):
        make(graph="precomputed").fit(weights[:, :50], y)
    weights.indices[17] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        make(graph="precomputed").fit(weights, y)


# ---- Errors


@each()
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "inf")])
def test_a_refused_fit_leaves_the_model_as_it_was(make, data, value, message):
    X, y, _ = data
    model = make().fit(X, y)
    expected = model.predict_proba(X)
    bad = X[:, :4].copy()
    bad[7, 1] = value
    with pytest.raises(ValueError, match=message):
        model.fit(bad, np.where(y == 2, 7, y))
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict_proba(X), expected)
    with pytest.raises(ValueError, match=message):
        model.predict(np.full((1, 6), value))


@each()
def test_bad_labels_name_their_cause(make, data):
    X, y, _ = data
    with pytest.raises(ValueError, match="no labelled row"):
        make().fit(X, np.full(len(X), -1))
    with pytest.raises(ValueError, match="one class"):
        make().fit(X, np.where(y == 2, 2, -1))
    with pytest.raises(ValueError, match="300 rows and y has 299"):
        make().fit(X, y[1:])
    with pytest.raises(NotFittedError):
        make().predict(X)


# ---- Repeatability


@pytest.mark.kernel
@each(takes("n_jobs"))
def test_threads_change_no_bit(make, blobs):
    X, truth = blobs([2000] * 3, gap=3)
    y = keep_labels(truth, 10)
    one, three = (make(n_jobs=n_jobs).fit(X, y).predict_proba(X + 0.1) for n_jobs in (1, 3))
    assert_array_equal(one, three)


@each()
def test_a_pickled_model_predicts_the_same(make, data):
    X, y, _ = data
    model = make().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X + 0.1), model.predict_proba(X + 0.1))
