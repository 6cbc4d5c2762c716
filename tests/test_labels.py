import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fewlabel import LLGC, OnlineCodebook, ProportionClassifier, SelfTraining
from fewlabel.datasets import add_label_noise
from fewlabel.labels import count_labels, markers_are_unlabeled, read_labels
from fewlabel.model_selection import LabeledKFold
from fewlabel.prototypes import evaluate_stream
from samples import blobs, keep_labels

NAN = np.nan


@pytest.mark.parametrize(
    ("y", "unlabeled", "classes", "codes", "marker"),
    [
        ([5, -1, 3], "auto", [3, 5], [1, -1, 0], -1),
        (["b", "-1", "a", "-1.0"], "auto", ["a", "b"], [1, -1, 0, -1], -1),
        ([0, 1], "auto", [0, 1], [0, 1], -1),
        ([1, -1, NAN], "auto", [-1, 1], [1, 0, -1], None),
        (["+1", "-1", ""], "auto", ["+1", "-1"], [0, 1, -1], None),
        (["a", None, NAN, pd.NA, "", " ", "nan", "NA"], "auto", ["NA", "a"], [1] + [-1] * 6 + [0], None),
        (["a", "?", "?", "b", "?"], "auto", ["a", "b"], [0, -1, -1, 1, -1], "?"),
        ([3, "N/A", "<na>", 4, "#n/a"], "auto", [3, 4], [0, -1, -1, 1, -1], ("#n/a", "<na>", "N/A")),
        (["a", "?", "-1", "b", "?"], "auto", ["a", "b"], [0, -1, -1, 1, -1], (-1, "?")),
        ([1, "?", "?", -1, "?"], "auto", [-1, 1], [1, -1, -1, 0, -1], "?"),
        ([b"a", b"?", b"?"], "auto", [b"a"], [0, -1, -1], b"?"),
        (["a", "?", "?"], None, ["?", "a"], [1, 0, 0], None),
        (["a", "?", "x", "NA"], ["x", "?", None], ["NA", "a"], [1, -1, -1, 0], ("?", "x")),
        (np.array([0, -1, -1, 1, -1]).astype(np.uint8), "auto", [0, 1], [0, -1, -1, 1, -1], 255),
        (pd.Series([0, 65535, 65535], dtype="uint16"), "auto", [0], [0, -1, -1], 65535),
        (np.array([254, 255, 255], np.uint8), "auto", [254, 255], [0, 1, 1], -1),
        ([0, 255, 255], "auto", [0, 255], [0, 1, 1], -1),
        (["n\u0303", "a", "\u00f1"], "auto", ["a", "n\u0303"], [1, 0, 1], -1),
        (["n\u0303", "a"], "\u00f1", ["a"], [-1, 0], "\u00f1"),
        (pl.Series([2**62 + 1, None, 2**62]), "auto", [2**62, 2**62 + 1], [1, -1, 0], None),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), "auto", ["a", "b"], [1, -1, 0], None),
        (pl.Series(["b", None, "a"], dtype=pl.Enum(["z", "b", "a"])), "auto", ["a", "b"], [1, -1, 0], None),
        (pl.Series([True, None, False]), "auto", [False, True], [1, -1, 0], None),
        (pl.DataFrame({"y": [4.0, None, NAN]}), "auto", [4], [0, -1, -1], None),
        (pa.array([7, None, 5]).dictionary_encode(), "auto", [5, 7], [1, -1, 0], None),
        (pa.chunked_array([["b", None], ["a"]]), "auto", ["a", "b"], [1, -1, 0], None),
        (pa.nulls(2), "auto", [], [-1, -1], None),
        ([1, -1], None, [-1, 1], [1, 0], None),
        ([1, -1, 2, NAN], None, [-1, 1, 2], [1, 0, 2, -1], None),
        ([1, -1, 2, NAN], -1, [1, 2], [0, -1, 1, -1], -1),
        ([1, -1, 0], 0, [-1, 1], [1, 0, -1], 0),
        (["a", "?", "b", None], "?", ["a", "b"], [0, -1, 1, -1], "?"),
        ([1, -1, NAN], NAN, [-1, 1], [1, 0, -1], None),
        (np.array([b"b", b"", b"a"]), "auto", [b"a", b"b"], [1, -1, 0], None),
        ([b"b", b"-1", b"a"], "auto", [b"a", b"b"], [1, -1, 0], -1),
        (pd.DataFrame({"y": [2**62 + 1, None]}, dtype="Int64"), "auto", [2**62 + 1], [0, -1], None),
        (np.ma.masked_equal([4, 9, 2], 9), "auto", [2, 4], [1, -1, 0], None),
        (pd.array([2**62 + 1, pd.NA, 2**62], dtype="Int64"), "auto", [2**62, 2**62 + 1], [1, -1, 0], None),
        (
            pd.Series(["b", None, "a"], dtype=pd.CategoricalDtype(["z", "b", "a"])),
            "auto",
            ["a", "b"],
            [1, -1, 0],
            None,
        ),
    ],
)
def test_readings(y, unlabeled, classes, codes, marker):
    labels = read_labels(y, unlabeled)
    assert (labels.classes.tolist(), labels.codes.tolist(), labels.marker) == (classes, codes, marker)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, -1, 1], "unlabeled="),
        (["1", "-1"], "unlabeled="),
        (["EU", "NA", "-1", "-1", "-1"], "unlabeled=-1 if it is a class"),
        ([0, 1, -1, NAN], "unlabeled="),
        (["a", "b", "-1", ""], "unlabeled="),
        ([0.5, 1.0], "continuous"),
        ([np.inf, 1.0], "inf"),
        (["a", 1], "mixes"),
        ([[0, 1], [1, 0]], "1d"),
        (["a", "b", "?", "?"], r"unlabeled='\?' if it means unlabelled, or unlabeled=None"),
        (["a", "NA", "?", "?", ""], r"unlabeled=\('\?', 'NA'\)"),
        (["a", "?", ""], "unlabeled="),
        (["a", "?", "-1", "", ""], "unlabeled=-1"),
        (np.array([0, 0, 255], np.uint8), "unlabeled=255"),
        ([[0], [0, 1]], "one label"),
        ([{0}, {1}], "one label"),
        (pd.Series([(0, 1), (1,)]), "one label"),
        (pl.Series([["a"], ["a", "b"]]), "one label"),
        (pd.Series([[1], [1, 2]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))), "one label"),
        (pl.LazyFrame({"y": [0, 1]}), "lazy"),
    ],
)
def test_refusals(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y)


@given(
    st.lists(st.none() | st.integers(-5, 5)).filter(len)
    | st.lists(st.none() | st.sampled_from("abc")).filter(len)
)
def test_codes_give_back_the_labels(y):
    labels = read_labels(y, None)
    assert [labels.classes[code] if code >= 0 else None for code in labels.codes] == y


def outcome(y, **options):
    try:
        labels = read_labels(y, **options)
    except ValueError as error:
        return str(error)
    return labels.classes.tolist(), labels.marker


@given(st.lists(st.sampled_from(["a", "1", "-1", "?", "?", "NA", "", None, "\u00e9", "e\u0301"]), min_size=1))
def test_counts_settle_what_the_rows_would(y):
    firsts, counts = count_labels(y)
    assert outcome([y[row] for row in firsts], counts=counts) == outcome(y)


def test_the_rule_for_markers_names_its_callers_option():
    assert markers_are_unlabeled({"?": 5}, 2, 11, excused=2)
    with pytest.raises(ValueError, match=r"^Column 'k' .* --unlabeled='\?' .* --unlabeled='' if"):
        markers_are_unlabeled({"?": 3, "NA": 2}, 2, 11, column="k")


def test_a_marker_that_fit_took_for_a_class_stays_one():
    X, truth = blobs()
    names = np.array(["EU", "NA", "SA", ""])
    model = SelfTraining(LLGC()).fit(X, names[keep_labels(truth, 8)])
    assert model.score(X, names[truth]) > 0.95
    assert model.score(X[truth == 0], ["NA"] * 100) < 0.05


def test_beside_bags_a_marker_is_a_class_only_if_proportions_names_it():
    X, truth = blobs()
    names, bags = np.array(["\u00e9", "NA", "b", "?"]), np.arange(300) // 5
    counts = pd.crosstab(bags, names[truth])
    y = np.array(["e\u0301", "NA", "b", "?"])[np.where(bags < 50, truth, -1)]
    model = ProportionClassifier().fit(X, y, bags=bags, proportions=counts)
    assert (model.classes_.tolist(), model.unlabeled_) == (["NA", "b", "\u00e9"], (-1, "?"))
    respelled = counts.set_axis(["NA", "b", "e\u0301"], axis=1)
    assert model.score(X, bags=bags, proportions=respelled) == model.score(X, bags=bags, proportions=counts)


def test_a_stream_skips_markers_that_were_not_declared():
    X, y = np.eye(4), ["a", "?", "NA", "b"]
    assert OnlineCodebook().partial_fit(X, y, classes=["NA"]).classes_.tolist() == ["NA", "a", "b"]
    assert OnlineCodebook(unlabeled=None).fit(X, y).classes_.tolist() == ["?", "NA", "a", "b"]
    singly, evaluated = OnlineCodebook(), OnlineCodebook()
    for row, label in zip(X, y, strict=True):
        singly.learn_one(row, label)
    assert np.isnan(evaluate_stream(evaluated, X, y).correct).tolist() == [False, True, True, False]
    for model in singly, evaluated, OnlineCodebook().fit(X, y):
        assert (model.classes_.tolist(), model.unlabeled_) == (["a", "b"], (-1, "?", "NA"))
        with pytest.raises(ValueError, match="earlier rows with 'NA'"):
            model.partial_fit(X, y, classes=["NA"])


def test_a_skipped_word_casts_no_doubt_on_plus_one():
    assert OnlineCodebook().partial_fit(np.eye(2), [1, "?"]).predict_one([1, 0]) == 1


def test_a_stream_keeps_its_spelling_of_a_class():
    model = OnlineCodebook().fit(np.eye(2), np.array(["e\u0301", "b"]))
    model.partial_fit(np.eye(2), np.array(["\u00e9", "b"]), classes=["\u00e9"])
    model.learn_one([1, 0], "\u00e9")
    assert model.classes_.tolist() == ["b", "e\u0301"]
    assert evaluate_stream(model, np.eye(2), ["\u00e9", "b"]).accuracy == 1


@pytest.mark.parametrize("convert", [pl.Series, pa.array])
def test_noise_keeps_a_columns_library_and_its_nulls(convert):
    y = [0, 1, None] * 10
    noisy = add_label_noise(convert(y), 0.5)
    assert noisy.equals(convert(add_label_noise(y, 0.5).tolist()))


def test_score_counts_labelled_rows_with_their_weights():
    X, truth = blobs()
    model = LLGC().fit(X, keep_labels(truth, 5))
    y = np.r_[truth[0], (truth[1] + 1) % 3, 7, -1]
    assert model.score(X[:4], y) == pytest.approx(1 / 3)
    assert model.score(X[:4], y, sample_weight=[6, 1, 1, 100]) == 0.75
    with pytest.raises(ValueError, match="no labelled row"):
        model.score(X[:2], [-1, -1])
    with pytest.raises(ValueError, match="classes are"):
        model.score(X[:2], ["0", "1"])


@given(st.lists(st.integers(1, 12), min_size=2, max_size=5), st.integers(2, 5), st.booleans())
def test_folds_test_each_label_once_and_train_on_everything_else(counts, n_splits, shuffle):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(-1, len(counts) + 1), [20, 5, *counts]))
    splits = list(LabeledKFold(n_splits, shuffle=shuffle).split(y[:, None], y))
    testable = np.flatnonzero((y >= 0) & (np.bincount(y + 1)[y + 1] > 1))
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), testable)
    for train, test in splits:
        assert_array_equal(np.sort(np.r_[train, test]), np.arange(len(y)))
        assert set(y[train]) == set(y)
    sizes = np.array([np.bincount(y[test], minlength=y.max() + 1) for _, test in splits])
    assert len(splits) == n_splits
    assert np.ptp(sizes, axis=0).max() <= 1


def test_too_few_labels_to_split():
    with pytest.raises(ValueError, match="n_splits=3"):
        next(LabeledKFold(3).split(np.zeros((5, 1)), [0, 0, 1, -1, -1]))
