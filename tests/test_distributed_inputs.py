"""The ways in which rows and labels can be partitioned, and bad input. Tasks run in this process."""

import re
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fewlabel import LLGC, GaussianEM, MarkovLapSVM, NaiveBayesEM, ProportionClassifier
from fewlabel.distributed import fit, predict, predict_proba
from fewlabel.distributed._labels import read_labeled
from fewlabel.distributed._proportions import cut_groups
from fewlabel.labels import read_labels
from fewlabel.proportions._groups import Groups
from fewlabel.proportions._reading import read_bags
from fewlabel.prototypes import BatchCodebook
from fewlabel.storage import load, save
from samples import blobs, keep_labels

X, TRUTH = blobs(gap=3.5)
X, TRUTH = np.maximum(X, 0)[np.argsort(TRUTH, kind="stable")], np.sort(TRUTH)
Y = keep_labels(TRUTH, 8)
LAZY = da.from_array(X, (110, 6))
MODELS = [
    BatchCodebook(),
    NaiveBayesEM(),
    GaussianEM(),
    ProportionClassifier(max_iter=6),
    MarkovLapSVM(60, max_labeled=15),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(found, expected, rows=X):
    tolerance = 1e-4 if isinstance(found, ProportionClassifier) else 1e-7
    assert_array_equal(found.classes_, expected.classes_)
    assert_allclose(found.predict_proba(rows), expected.predict_proba(rows), rtol=0, atol=tolerance)


def cut(table, cuts):
    parts = [table.iloc[first:last] for first, last in zip([0, *cuts], [*cuts, len(table)], strict=True)]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=table.iloc[:0])


@each_model
def test_a_sorted_frame_with_text_labels_and_partitions_without_rows_or_labels(model, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["kind"] = np.array(["ash", "elm", "oak", None])[Y]
    frame.loc[np.flatnonzero(Y < 0)[::2], "kind"] = ""
    bare = np.flatnonzero(Y < 0)[50]
    lazy, features = cut(frame, [0, bare, bare + 1, 200, 200]), frame.drop(columns="kind")
    found = fit(model, lazy.drop(columns="kind"), lazy["kind"])
    assert_same(found, clone(model).fit(features, frame["kind"]), features)
    assert not hasattr(model, "classes_")
    assert found.feature_names_in_.tolist() == list("abcdef")

    save(found, tmp_path / "model")
    labels = predict(load(tmp_path / "model"), lazy.drop(columns="kind"))
    assert_array_equal(labels.compute(), found.predict(features))
    assert labels.compute().dtype == labels.dtype


def test_labels_stay_with_their_rows_in_a_frame_that_dask_sorts(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=Y, day=np.arange(300) % 7)
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path, write_index=False)
    lazy = dd.read_parquet(tmp_path).sort_values("day", shuffle_method="tasks")
    found = fit(GaussianEM(), lazy.drop(columns="kind"), lazy["kind"])
    features = frame.drop(columns="kind")
    assert_same(found, GaussianEM().fit(features, Y), features)


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_columns_of_a_joined_frame_that_are_computed_apart_are_refused(method):
    rows = dd.from_pandas(pd.DataFrame(X, columns=list("abcdef")).assign(id=range(300)), 4)
    labels = dd.from_pandas(pd.DataFrame({"id": range(299, -1, -1), "kind": Y[::-1]}), 3)
    both = rows.merge(labels, on="id", shuffle_method=method, broadcast=False)
    features = both[list("abcdef")]
    for pair in [(features.to_dask_array(), both["kind"].to_dask_array()), (features, Y)]:
        with pytest.raises(ValueError, match=r"persist\(\)"):
            fit(GaussianEM(), *pair)
    if method != "p2p":  # which needs a cluster
        both = both.persist()
        found = fit(GaussianEM(), both[list("abcdef")].to_dask_array(), both["kind"].to_dask_array())
        assert_same(found, GaussianEM().fit(X, Y))


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("persisted", [False, True])
def test_a_joined_frame_and_its_column_are_shuffled_once(scheduler, persisted):
    features = pd.DataFrame(X, columns=list("abcdef"))
    labels = dd.from_pandas(pd.DataFrame({"id": range(299, -1, -1), "kind": Y[::-1]}), 3)
    with dask.config.set(scheduler=scheduler):
        both = dd.from_pandas(features.assign(id=range(300)), 4).merge(labels, on="id", broadcast=False)
        both = both.persist() if persisted else both
        found = fit(GaussianEM(), both[list("abcdef")], both["kind"])
    assert_same(found, GaussianEM().fit(features, Y), features)


def test_the_features_are_held_to_the_reading_that_gave_the_labels():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=Y)
    readings = iter([frame[::-1].reset_index(drop=True)])
    lazy = dd.from_delayed([dask.delayed(lambda: next(readings, frame))()], meta=frame[:0])
    with pytest.raises(ValueError, match="changed between two readings"):
        fit(GaussianEM(), lazy.drop(columns="kind"), lazy["kind"])


def test_an_index_in_another_order_is_refused():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=Y).sample(frac=1, random_state=0)
    features, y = frame.drop(columns="kind"), frame["kind"]
    lazy = dd.from_pandas(features, 3)  # sorts by the index
    for labels in y, cut(y, [100]), cut(y, [100, 200]):
        with pytest.raises(ValueError, match="index of y"):
            fit(GaussianEM(), lazy, labels)
    assert_same(fit(GaussianEM(), lazy, cut(y.sort_index(), [7])), GaussianEM().fit(features, y), features)


def test_markers_are_settled_by_their_counts_in_all_partitions():
    names = np.array(["a", "\u00e9", "e\u0301", "?", "NA"])
    y = da.from_array(names[[0, 1, 3, 2, 0, 3, 3, 3, 4]], 3)
    positions, labels = read_labeled(y, "auto", 9)
    assert (positions.tolist(), labels.codes.tolist()) == ([0, 1, 3, 4], [0, 1, 1, 0])
    assert (labels.classes.tolist(), labels.marker) == (["a", "\u00e9"], ("?", "NA"))
    with pytest.raises(ValueError, match="in 3 rows and 0 blanks"):
        read_labeled(y[:7], "auto", 7)


@each_model
def test_unknown_chunk_sizes_split_columns_and_repeated_rows(model):
    rows = np.r_[np.arange(300), np.arange(0, 300, 4)]
    kept = np.arange(len(rows)) % 7 > 0
    mask = da.from_array(kept, 130)
    features, labels = da.from_array(X[rows], (130, 4))[mask], da.from_array(Y[rows], 130)[mask]
    found = fit(model, features, labels)
    assert_same(found, clone(model).fit(X[rows][kept], Y[rows][kept]))
    assert_allclose(predict_proba(found, features).compute(), found.predict_proba(X[rows][kept]), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        *MODELS[:2],
        GaussianEM(covariance_type="spherical"),
        clone(MODELS[3]).set_params(n_components=20),
        MODELS[4],
    ],
    ids=lambda model: type(model).__name__,
)
def test_sparse_chunks(model):
    wide = np.hstack([X, np.zeros((300, 200))])
    lazy = da.from_array(wide, (110, -1)).map_blocks(sp.coo_matrix, meta=sp.csr_matrix((0, 0)))
    found, rows = fit(model, lazy, Y), sp.csr_array(wide)
    assert_same(found, clone(model).fit(rows, Y), rows)
    assert_array_equal(predict(found, lazy).compute(), found.predict(rows))


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayesEM({1: 3}, prior="uniform", doc_length=None),
        NaiveBayesEM("auto", unlabeled_weight=0.5, tol=10),
        GaussianEM(2, covariance_type="full", unlabeled_weight=0.3, tol=0.01),
        GaussianEM(covariance_type="spherical"),
        MarkovLapSVM(60, max_labeled=15, unlabeled_rule="density", labeled_rule="loss", metric="cosine"),
    ],
    ids=repr,
)
def test_options(model):
    found, expected = fit(model, LAZY, Y), clone(model).fit(X, Y)
    assert_same(found, expected)
    for name in {"objectives_", "n_components_", "unlabeled_weight_", "subsample_"} & set(vars(expected)):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9)


def test_naive_bayes_turns_harmful_unlabelled_rows_down_as_on_one_machine():
    truth = TRUTH % 2  # the first class is a union of two topics
    y = keep_labels(truth, 30)
    counts = np.hstack([X, 12 * np.eye(2)[np.arange(300) % 2]])
    found, expected = fit(NaiveBayesEM(), da.from_array(counts, (110, -1)), y), NaiveBayesEM().fit(counts, y)
    assert found.unlabeled_weight_ == expected.unlabeled_weight_ < 1
    assert_same(found, expected, counts)


def test_doubts_and_suggestions_name_rows_of_the_whole_table():
    y = keep_labels(TRUTH, 40)
    wrong = np.flatnonzero(y >= 0)[::8]
    y[wrong] = (y[wrong] + 1) % 3
    found, expected = fit(BatchCodebook(), LAZY, y), BatchCodebook().fit(X, y)
    assert np.isin(wrong[wrong >= 110], found.label_issues()["row"]).any()  # beyond the first partition
    pd.testing.assert_frame_equal(found.label_issues(), expected.label_issues())
    assert_array_equal(found.suggest(10), expected.suggest(10))


def test_named_and_sampled_bags_beside_labels_and_rows_in_no_bag():
    bags = pd.Series(np.random.default_rng(0).integers(12, size=300)).map("bag {}".format)
    bags[::9] = None
    targets = {"proportions": pd.crosstab(bags, TRUTH, normalize="index"), "sample_sizes": 10}
    model = ProportionClassifier(max_iter=6)
    found = fit(model, LAZY, da.from_array(Y, 50), bags=cut(bags, [17]), **targets)
    assert_same(found, clone(model).fit(X, Y, bags=bags, **targets))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 80))
def test_shards_hold_each_row_once_and_each_bag_whole(seed, size):
    rng = np.random.default_rng(seed)
    truth, bags = rng.integers(3, size=70), rng.integers(-1, 6, size=70)
    known = read_bags(bags, pd.crosstab(bags, truth).drop(index=-1, errors="ignore"), 70)
    groups = Groups.build(known, np.where(rng.random(70) < 0.4, truth, -1))
    shards = cut_groups(groups, size)
    assert sorted(np.concatenate([shard.rows for shard in shards])) == sorted(groups.rows)
    assert sum(shard.mixed for shard in shards) == groups.mixed
    for shard in shards:
        for group, rows in enumerate(np.split(shard.rows, shard.starts[1:-1])):
            assert_allclose(shard.counts[group], np.bincount(truth[rows], minlength=3))


def test_a_pipeline_on_texts():
    words = np.array([["cat", "dog", "pet"], ["sun", "sky", "rain"], ["bus", "car", "road"]])
    picks = np.random.default_rng(0).integers(3, size=(300, 4))
    texts = pd.Series([" ".join(words[kind, row]) for kind, row in zip(TRUTH, picks, strict=True)])
    pipeline = make_pipeline(CountVectorizer(), NaiveBayesEM())
    found = fit(pipeline, cut(texts, [40, 41]), Y)
    assert_allclose(found.predict_proba(texts), clone(pipeline).fit(texts, Y).predict_proba(texts))
    assert_array_equal(predict(found, cut(texts, [0, 99])).compute(), TRUTH)


# ---- Labels


@given(
    st.sampled_from(
        [[-1, 1, np.nan], [-1, 0, 1, np.nan], [-1, 0, 1], ["a", "b", "-1", "", None], ["a", "b", "?"]]
    ).flatmap(lambda values: st.lists(st.sampled_from(values), min_size=1, max_size=8)),
    st.integers(1, 4),
    st.sampled_from(["auto", None, -1, "?"]),
)
def test_unlabelled_is_settled_over_the_whole_column(values, chunk, unlabeled):
    y = np.array(values, dtype=object)
    try:
        expected = read_labels(y, unlabeled)
        expected.require_two_classes()
    except ValueError as error:
        with pytest.raises(ValueError, match=re.escape(str(error))):
            read_labeled(da.from_array(y, chunk), unlabeled, len(y))
        return
    positions, found = read_labeled(da.from_array(y, chunk), unlabeled, len(y))
    assert (found.marker, found.classes.tolist()) == (expected.marker, expected.classes.tolist())
    assert_array_equal(positions, np.flatnonzero(expected.known))
    assert_array_equal(found.codes, expected.codes[expected.known])


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(pd.array([10, 20, 30, pd.NA], dtype="Int64")[Y]),
        pd.Series(pd.Categorical.from_codes(Y, ["c", "b", "a"])),
        pd.Series(pd.array([False, True, True, pd.NA], dtype="boolean")[Y]),
        pd.DataFrame({"kind": Y}),
    ],
    ids=["nullable", "categorical", "boolean", "frame"],
)
def test_classes_keep_their_type(y):
    expected, found = read_labels(y), read_labeled(cut(y, [0, 1, 150]), "auto", 300)[1]
    assert_array_equal(found.classes, expected.classes, strict=True)
    assert_array_equal(found.codes, expected.codes[expected.known])


# ---- Predictions


def test_predictions_are_lazy_and_use_the_model_as_it_was():
    calls, model = [], LogisticRegression().fit(X, TRUTH)
    watched = LAZY.map_blocks(lambda block: calls.append(1) or block, meta=X[:0])
    probabilities, expected = predict_proba(model, watched), model.predict_proba(X)
    model.fit(X, 2 - TRUTH)
    assert (calls, probabilities.chunks) == ([], ((110, 110, 80), (3,)))
    assert_allclose(probabilities.compute(), expected)


# ---- Refusals


def test_what_cannot_be_fitted_is_refused_with_what_can():
    with pytest.raises(
        TypeError, match=r"LLGC cannot .* BatchCodebook, NaiveBayesEM, GaussianEM, Proportion"
    ):
        fit(LLGC(), LAZY, Y)
    with pytest.raises(TypeError, match="GaussianEM does not take bags="):
        fit(GaussianEM(), LAZY, Y, bags=Y)
    with pytest.raises(TypeError, match="Dask array or data frame, not ndarray"):
        fit(GaussianEM(), X, Y)
    with pytest.raises(NotFittedError):
        predict(GaussianEM(), LAZY)


@each_model
def test_bad_input_names_its_cause(model):
    bad = X.copy()
    bad[170, 2] = np.nan
    with pytest.raises(ValueError, match=r"rows 110 to 219: .*NaN"):
        fit(model, da.from_array(bad, (110, 6)), Y)
    with pytest.raises(ValueError, match="300 rows and y has 299"):
        fit(model, LAZY, da.from_array(Y[1:], 100))
    with pytest.raises(ValueError, match="no labelled row"):
        fit(model, LAZY, da.full(300, -1, chunks=100))
    with pytest.raises(ValueError, match="continuous"):
        fit(model, LAZY, LAZY[:, 0])
    with pytest.raises(ValueError, match="y is None"):
        fit(model, LAZY)
    with pytest.raises(ValueError, match="no rows"):
        fit(model, LAZY[:0], Y[:0])


def test_rows_that_change_places_between_passes_are_refused():
    seeds = iter(range(100))
    restless = LAZY.map_blocks(
        lambda block: np.random.default_rng(next(seeds)).permutation(block), meta=X[:0]
    )
    with pytest.raises(ValueError, match="persist"):
        fit(BatchCodebook(), restless, Y)


FIRST_USE = """
import sys, pytest, fewlabel, fewlabel.cli
assert "dask" not in sys.modules
sys.modules["dask"] = None
with pytest.raises(ImportError, match="fewlabel.distributed needs Dask"):
    import fewlabel.distributed
del sys.modules["dask"]

import dask.array as da, numpy as np
from fewlabel.distributed import fit
X = np.array([[0.0], [1], [2], [10], [11], [12]])
print(fit(fewlabel.GaussianEM(), da.from_array(X, 3), [0, 0, -1, 1, 1, -1]).predict(X))
"""


def test_dask_is_needed_by_this_package_alone_and_a_first_fit_needs_no_client():
    result = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True, check=False)
    assert result.stdout == "[0 0 0 1 1 1]\n", result.stderr
