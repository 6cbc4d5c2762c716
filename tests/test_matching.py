"""Rows are matched by their index and columns by their names, at the doors that the contract does not try."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fewlabel import AutoClassifier, CoTraining, OnlineCodebook, OnlineLVQ, ProportionClassifier, SelfTraining
from fewlabel._utils._frames import in_row_order
from fewlabel.graph import NeighborIndex
from fewlabel.model_selection import LabeledKFold
from fewlabel.proportions import BagKFold
from fewlabel.prototypes import evaluate_stream
from fewlabel.report import write_report
from samples import blobs, keep_labels

X, TRUTH = blobs((40, 40, 40))
Y, BAGS = keep_labels(TRUTH, 8), np.arange(120) // 4
FRAME = pd.DataFrame(X, np.arange(120) + 1000, list("abcdef"))
COUNTS = pd.crosstab(BAGS, np.array(["x", "y", "z"])[TRUTH]).rename_axis(index="bag", columns=None)
other_libraries = pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
streams = pytest.mark.parametrize("make", [OnlineCodebook, OnlineLVQ])


def shuffled(values, seed=0):
    return pd.Series(values, FRAME.index).sample(frac=1, random_state=seed)


@given(
    st.permutations(range(6)),
    st.permutations(range(6)),
    st.sampled_from(
        [
            pd.Index([3, 4, 9, 11, 12, 40]),
            pd.Index([0.5, 1, 2, 3, 4, np.nan]),
            pd.CategoricalIndex(list("uvwxyz")),
            pd.date_range("2024-01-01", periods=6, tz="UTC"),
            pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
        ]
    ),
)
def test_each_row_gets_the_entry_of_its_own_label(rows, entries, index):
    whole = pd.Series(range(6), index)
    assert in_row_order(whole.iloc[rows].to_frame(), whole.iloc[entries]).tolist() == rows


@pytest.mark.parametrize(
    ("rows", "entries"),
    [
        ([0, 2, 5], [0, 1, 2]),
        ([2, 0, 5], [0, 1, 2]),
        ([0, 1, 0], [0, 1, 2]),
        ([0, 1, 2], [2, 2, 0]),
        ([7, 8, 7], [7, 8, 7]),
        (["a", "b", "c"], [0, 1, 2]),
        (pd.MultiIndex.from_product([["a"], [2, 1, 0]]), [0, 1, 2]),
    ],
)
def test_an_equal_or_unrelated_index_pairs_by_position(rows, entries):
    assert in_row_order(pd.DataFrame(index=rows), pd.Series([4, 5, 6], entries)).tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("rows", "entries", "message"),
    [
        ([7, 8, 7], [7, 7, 8], "repeat"),
        ([0, 1, 2], [2, 0, 1], "X's is the default"),
        ([2, 0, 1], [0, 1, 2], "y's is the default"),
    ],
)
def test_an_order_that_could_mean_either_is_refused(rows, entries, message):
    with pytest.raises(ValueError, match=f"{message}.*to_numpy"):
        in_row_order(pd.DataFrame(index=rows), pd.Series([4, 5, 6], entries))


def test_splitters_refuse_an_order_that_their_caller_would_not_follow():
    with pytest.raises(ValueError, match="index of y"):
        next(LabeledKFold().split(FRAME, shuffled(Y)))
    with pytest.raises(ValueError, match="index of y"):
        next(BagKFold().split(FRAME, shuffled(Y), BAGS))
    with pytest.raises(ValueError, match="index of bags"):
        next(BagKFold().split(FRAME, groups=shuffled(BAGS)))


@streams
def test_a_stream_follows_the_index_and_the_names(make):
    expected = make().fit(FRAME, Y).partial_fit(FRAME, Y)
    found = make().partial_fit(FRAME, shuffled(Y)).partial_fit(FRAME.iloc[:, ::-1], shuffled(Y, 1))
    assert_array_equal(found.predict_proba(FRAME), expected.predict_proba(FRAME))
    assert_array_equal(
        evaluate_stream(make(), FRAME, shuffled(Y), shuffled(TRUTH, 1)).correct,
        evaluate_stream(make(), FRAME, Y, TRUTH).correct,
    )
    with pytest.raises(ValueError, match=r"New columns: \['z'\]"):
        found.partial_fit(FRAME.assign(z=1), Y)


@streams
@other_libraries
def test_a_stream_reads_other_libraries_by_name(make, convert):
    expected, backwards = make().fit(FRAME, Y), convert(FRAME.iloc[:, ::-1])
    model = make()
    model.learn_one(convert(FRAME[:1]), Y[0])
    model.learn_one(backwards[1:2], Y[1])
    model.partial_fit(backwards[2:60], Y[2:60])
    evaluate_stream(model, backwards[60:], pl.Series(Y[60:]), pa.array(TRUTH[60:]))
    assert_array_equal(model.predict_proba(FRAME), expected.predict_proba(FRAME))
    assert model.predict_proba_one(backwards[5:6]) == expected.predict_proba_one(X[5])


def test_bags_follow_the_index():
    expected = ProportionClassifier().fit(FRAME, bags=BAGS, proportions=COUNTS)
    found = ProportionClassifier().fit(FRAME, bags=shuffled(BAGS), proportions=COUNTS)
    assert_array_equal(found.label_distributions_, expected.label_distributions_)
    score = expected.score(FRAME, bags=BAGS, proportions=COUNTS)
    assert found.score(FRAME, bags=shuffled(BAGS), proportions=COUNTS) == score


def test_bags_and_proportions_come_from_other_libraries():
    ids = [None if bag == 0 else int(bag) for bag in BAGS]
    expected = ProportionClassifier().fit(X, bags=ids, proportions=COUNTS).label_distributions_
    listed = COUNTS.reset_index()[::-1]
    for bags, proportions in [
        (pa.array(ids), pa.Table.from_pandas(listed)),
        (pl.Series("town", ids), pl.from_pandas(listed).rename({"bag": "town"})),
        (pl.Series(ids), pl.from_pandas(listed).reverse().drop("bag")),
    ]:
        found = ProportionClassifier().fit(X, bags=bags, proportions=proportions)
        np.testing.assert_allclose(found.label_distributions_, expected, atol=1e-3)


@other_libraries
def test_views_name_the_columns_of_other_libraries(convert):
    model = CoTraining(views=[["a", "b", "d"], ["c", "e", "f"]])
    expected = model.fit(FRAME, Y).predict_proba(FRAME)
    assert_array_equal(model.fit(convert(FRAME), Y).predict_proba(convert(FRAME.iloc[:, ::-1])), expected)


def test_a_wrapper_reads_a_series_of_text():
    texts = np.array(["red apple", "blue sky", "green leaf"])[TRUTH].tolist()
    assert SelfTraining().fit(pl.Series(texts), Y).score(pa.array(texts), TRUTH) == 1


def test_a_neighbour_index_finds_columns_by_name():
    found, _ = NeighborIndex(pl.from_pandas(FRAME), 1).query(FRAME.iloc[:, ::-1])
    assert_array_equal(found[:, 0], np.arange(120))


def test_suggestions_follow_the_index():
    assert_array_equal(AutoClassifier().suggest(5, FRAME, shuffled(Y)), AutoClassifier().suggest(5, FRAME, Y))


def test_a_report_follows_the_index_and_takes_any_frame(tmp_path):
    model, names = AutoClassifier().fit(FRAME, Y), [f"case {i}" for i in range(120)]

    def page(frame, y, row_names):
        write_report(tmp_path / "page.html", model, frame, y, target="kind", title="T", row_names=row_names)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    expected = page(FRAME, Y, names)
    assert page(FRAME, shuffled(Y), shuffled(names, 1)) == expected
    assert page(pl.from_pandas(FRAME), pl.Series(Y), pl.Series(names)) == expected
    assert page(pa.Table.from_pandas(FRAME), pa.array(Y), names) == expected
