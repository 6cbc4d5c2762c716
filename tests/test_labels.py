import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fewlabel import LLGC
from fewlabel.labels import read_labels
from fewlabel.model_selection import LabeledKFold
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
        ([0, 1, -1, NAN], "unlabeled="),
        (["a", "b", "-1", ""], "unlabeled="),
        ([0.5, 1.0], "continuous"),
        ([np.inf, 1.0], "inf"),
        (["a", 1], "mixes"),
        ([[0, 1], [1, 0]], "1d"),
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
