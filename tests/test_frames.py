"""AutoClassifier on raw data frames, from the columns to the predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fewlabel import AutoClassifier

ROWS = 240
TRUTH = np.repeat([0, 1], ROWS // 2)
Y = np.where(np.arange(ROWS) % 8 == 0, TRUTH, -1)


def table(classes, seed=0):
    """Each column but the last two tells the classes apart, and is sometimes missing."""
    random = np.random.default_rng(seed)
    words = np.array([["refund", "invoice", "charge", "card"], ["crash", "screen", "button", "update"]])
    days = pd.to_timedelta(100 * classes + random.integers(30, size=ROWS), "D")
    frame = pd.DataFrame(
        {
            "number": random.normal(8.0 * classes),
            "category": [random.choice([["a", "b"], ["c", "d"]][code]) for code in classes],
            "boolean": pd.array(classes == 1, "boolean"),
            "date": pd.Timestamp("2024-01-01") + days,
            "text": [" ".join(["about my", *random.choice(words[code], 4)]) for code in classes],
        }
    )
    return frame.mask(random.random(frame.shape) < 0.02).assign(id=range(ROWS), source="web")


@pytest.fixture(scope="module")
def model():
    return AutoClassifier().fit(table(TRUTH), Y)


@pytest.mark.parametrize("column", ["number", "category", "boolean", "date", "text"])
def test_each_kind_of_column_is_enough_alone(column):
    model = AutoClassifier().fit(table(TRUTH)[[column]], Y)
    assert model.score(table(TRUTH, seed=1), TRUTH) >= 0.95


def test_the_summary_says_how_each_column_was_read(model):
    starts = {"text": "free text", "boolean": "true or false", "id": "set aside", "source": "set aside"}
    for column in table(TRUTH):
        assert f"  {column}: {starts.get(column, column)}" in model.summary()


def test_a_row_number_in_a_sorted_table_has_no_say(model):
    frame = table(TRUTH[::-1], seed=1)
    assert model.score(frame, TRUTH[::-1]) >= 0.99
    assert np.array_equal(model.predict_proba(frame), model.predict_proba(frame.drop(columns="id")))


def test_new_rows_may_be_reordered_and_hold_unseen_values(model):
    frame = table(TRUTH, seed=1)
    assert np.array_equal(
        model.predict_proba(frame.iloc[:, ::-1].assign(extra=1)), model.predict_proba(frame)
    )
    assert model.score(frame.assign(category="unseen", text=frame["text"] + " zebra"), TRUTH) >= 0.99


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_polars_and_arrow_frames_give_the_same_model(model, convert):
    other = AutoClassifier().fit(convert(table(TRUTH)), Y)
    assert other.columns_ == model.columns_
    assert np.array_equal(other.label_distributions_, model.label_distributions_)
    new = table(TRUTH, seed=1)
    assert np.array_equal(model.predict_proba(convert(new.iloc[:, ::-1])), model.predict_proba(new))


def test_one_text_in_place_of_a_frame_gets_advice(model):
    with pytest.raises(ValueError, match="must be a data frame, not one value"):
        model.predict("refund my card")


@pytest.mark.parametrize("convert", [pd.Series, list, np.array, lambda text: np.array(text, object)[:, None]])
def test_text_outside_a_frame_gets_advice_that_works(convert):
    X = convert(table(TRUTH)["text"].fillna("").tolist())
    with pytest.raises(ValueError, match=r"Pass pandas\.DataFrame\(X\)"):
        AutoClassifier().fit(X, Y)
    assert np.mean(AutoClassifier().fit(pd.DataFrame(X), Y).transduction_ == TRUTH) >= 0.95
