"""Data frames as features: what each kind of column becomes, and what is set aside."""

import dataclasses
import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from fewlabel import LLGC, AutoClassifier
from fewlabel.columns import KINDS, TEXT, Column, ColumnEncoder, Schema, _schema
from fewlabel.columns._times import DAY_FIRST, read_dates
from fewlabel.columns.kinds import _base

ROWS = 60
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=ROWS)
WHOLE = RANDOM.integers(1000, 9000, ROWS)
DAYS = pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(RANDOM.integers(0, 900, ROWS), unit="D"))


def encode(values, name="x"):
    frame = pd.DataFrame({name: values})
    columns = Schema.fit(frame)
    return columns.readings[name], columns.blocks(frame)


def reading(values, name="x"):
    return Schema.fit(pd.DataFrame({name: values, "other": np.sin(np.arange(len(values)))})).readings[name]


def mixed():
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "size": np.where(np.arange(ROWS) % 7, NOISE, np.nan),
            "colour": random.choice(["red", "green", "blue"], ROWS),
            "member": random.random(ROWS) < 0.5,
            "joined": DAYS,
            "note": [" ".join(random.choice(list("abcdefgh"), 6)) for _ in range(ROWS)],
            "site": "north",
        }
    )


def dense(blocks):
    return np.hstack([blocks.numbers, blocks.flags.toarray(), blocks.words.toarray()])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_plain_floats_are_passed_on_without_a_copy(dtype):
    array = RANDOM.normal(size=(ROWS, 4)).astype(dtype)
    frame = pd.DataFrame(array, copy=False)
    columns = Schema.fit(frame)
    numbers, flags, words, vectors = columns.blocks(frame)
    assert columns.readings == dict.fromkeys(range(4), "number")
    assert_array_equal(numbers, array, strict=True)
    assert np.shares_memory(numbers, array)
    assert flags.shape == words.shape == vectors.shape == (ROWS, 0)


def test_a_mixed_table_says_how_each_column_was_read():
    assert Schema.fit(mixed()).readings == {
        "id": "set aside: identifier (it numbers the rows)",
        "size": "number, 9 missing",
        "colour": "category, 3 values",
        "member": "true or false",
        "joined": "date with weekday, season",
        "note": "free text, 8 words",
        "site": "set aside: constant",
    }


def test_the_fitted_state_is_plain_data():
    state = dataclasses.asdict(Schema.fit(mixed()))
    leaves = [
        leaf
        for column in state["columns"]
        for value in column.values()
        for leaf in (value if isinstance(value, tuple) else [value])
    ]
    assert {type(leaf) for leaf in leaves} == {str, float, bool}
    json.dumps(state, allow_nan=False)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.assign(
            note=frame["note"].str.split().astype(pd.ArrowDtype(pa.list_(pa.string())))
        ),
        lambda frame: frame.astype(object).map(str),
        lambda frame: frame.astype({"colour": "category", "member": "category", "note": "category"}),
        lambda frame: frame.astype({"size": pd.SparseDtype(float)}),
        lambda frame: frame.set_axis(["same"] * len(frame)),
        lambda frame: frame.assign(joined=frame["joined"].dt.date),
        lambda frame: frame.assign(joined=frame["joined"].astype(pd.ArrowDtype(pa.date32()))),
        lambda frame: frame.assign(joined=frame["joined"].dt.to_period("D")),
        lambda frame: frame.assign(joined=frame["joined"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda frame: frame.assign(colour=" " + frame["colour"], member=frame["member"].map(str).str.upper()),
    ],
)
def test_how_values_are_stored_changes_nothing(convert):
    frame, other = mixed(), convert(mixed())
    expected = dense(Schema.fit(frame).blocks(frame))
    for fitted, new in [(frame, other), (other, frame), (other, other)]:
        assert_array_equal(dense(Schema.fit(fitted).blocks(new)), expected)


def test_a_missing_number_becomes_the_median_and_a_flag():
    _, blocks = encode([1.5, None, 9.0, 2.5])
    assert_array_equal(dense(blocks), [[1.5, 0], [2.5, 1], [9, 0], [2.5, 0]])


@pytest.mark.parametrize(
    "write",
    [
        str,
        Decimal,
        "{:,.2f}".format,
        "${:,.2f}".format,
        "{} kg".format,
        lambda value: f"{value * 100}%",
        lambda value: f"{value} day{'s' * (value > 0)}",
        lambda value: f"{value:,.2f} €".replace(",", " ").replace(".", ","),
        lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    ],
)
def test_numbers_written_as_text(write):
    values = (WHOLE - 3000) * 1.25
    assert_array_equal(encode([write(value) for value in values.tolist()])[1].numbers[:, 0], values)


def test_words_among_numbers_lose_no_measurement():
    phrase, blocks = encode([*NOISE[:20], *["refused"] * 30, "NA", "oops"])
    assert phrase == "number, 1 missing, 31 unreadable (such as 'refused')"
    assert_array_equal(blocks.numbers[:20, 0], NOISE[:20])
    assert blocks.flags.sum(axis=0).tolist() == [1, 30]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%B %d, %Y", "%d-%b-%Y", "%Y-%m-%dT%H:%M:%SZ"],
)
def test_dates_written_as_text(form):
    numbers = encode(DAYS.dt.strftime(form))[1].numbers
    assert_array_equal(numbers[:, 0], [(day.date() - dt.date(1970, 1, 1)).days for day in DAYS])
    assert_array_equal(numbers[:, 1], DAYS.dt.day_of_week)
    assert_allclose(numbers[:, 2], DAYS.dt.day_of_year - 1, atol=1)


def test_one_late_day_settles_the_order_of_day_and_month():
    early = [
        f"{day}/{month}/{year}"
        for year in range(2000, 2020)
        for month in range(1, 13)
        for day in range(1, 13)
    ]
    assert reading(early).startswith("date (month/day/year, assumed)")
    assert reading([*early, "13/1/2020"]).startswith("date (day/month/year)")


@pytest.mark.parametrize(
    "convert",
    [
        lambda spans: spans,
        lambda spans: spans.astype(object),
        lambda spans: spans.astype(pd.ArrowDtype(pa.duration("s"))),
        lambda spans: (pd.Timestamp(0) + spans).dt.time,
        lambda spans: (pd.Timestamp(0) + spans).dt.strftime("%I:%M:%S %p"),
    ],
)
def test_durations_and_times_are_seconds(convert):
    spans = pd.Series(pd.to_timedelta(WHOLE * 9, unit="s"))
    assert_array_equal(encode(convert(spans))[1].numbers[:, 0], WHOLE * 9)


def test_categories_are_one_flag_each_and_an_unseen_one_is_none():
    columns = Schema.fit(pd.DataFrame({"x": ["b", "a", None, "b", "NA"]}))
    flags = columns.blocks(pd.DataFrame({"x": ["a", "new", "", "NA", "b"]})).flags
    assert flags.dtype == np.float32
    assert flags.toarray().tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]


def test_codes_are_categories_even_when_they_come_back_as_numbers():
    columns = Schema.fit(pd.DataFrame({"zip": ["00123", "04500", "90210"] * 3}))
    assert_array_equal(columns.blocks(pd.DataFrame({"zip": [123.0, 4500, 90210]})).flags.toarray(), np.eye(3))
    columns = Schema.fit(pd.DataFrame({"x": [False, True]}))
    assert_array_equal(columns.blocks(pd.DataFrame({"x": [0, 1]})).flags.toarray(), np.eye(2))
    assert reading(pd.Categorical(WHOLE % 4)) == reading(WHOLE % 4, "store_id") == "category, 4 values"


def test_many_categories_keep_the_commonest():
    phrase, blocks = encode([f"c{i}" for i in range(400) for _ in range(5 if i >= 300 else 2)])
    assert phrase == "category, 400 values (100 are used)"
    assert blocks.flags.sum(axis=1).tolist() == [0] * 600 + [1] * 500


def test_a_category_keeps_every_value_that_has_a_label():
    random = np.random.default_rng(0)
    shops = random.integers(0, 400, 4000)
    frame, truth = pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}), random.integers(0, 4, 400)[shops]
    y = np.where(np.arange(4000) < 1500, truth, -1)
    taught = np.isin(shops, shops[:1500])
    assert np.mean(AutoClassifier().fit(frame, y).transduction_[taught] == truth[taught]) > 0.99
    assert {f"shop = s{shop}" for shop in shops[:1500] if np.sum(shops == shop) > 1} <= set(
        ColumnEncoder().fit(frame, y).get_feature_names_out()
    )


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["Rosé", "red"], ["ROSE\u0301", "\uff52\uff45\uff44"]),
        (["1", "x"], [1.0, "X"]),
        ([1.0, "x"], ["1.0", "x "]),
        (["NA", "EU"], [None, "eu"]),
        (["AA", "aa"], ["AA", "aa"]),
        ([["a"], ["b"]], ["['a']", '["b"]']),
    ],
)
def test_a_value_is_known_again_in_another_form(fitted, new):
    schema = Schema.fit(pd.DataFrame({"x": fitted * 3}))
    flags = [schema.blocks(pd.DataFrame({"x": values})).flags.toarray() for values in (fitted, new)]
    assert_array_equal(*flags)
    assert flags[0].sum(axis=0).tolist() == [1, 1]


def test_spellings_of_one_value_share_a_flag():
    assert reading(["Red", "red", "RED ", "blue", "ｂｌｕｅ", "1", "1.0"] * 3) == "category, 3 values"  # noqa: RUF001


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("Sat Nov 23 2024 22:34:55 GMT+0100 (Central European Time)", "2024-11-23 21:34:55"),
        ("Sat, 23 Nov 2024 22:34:55 -0530", "2024-11-24 04:04:55"),
        ("November 3rd, 2024 at 12:05\u202fam", "2024-11-03 00:05"),
        ("23 Sept. 1999", "1999-09-23"),
        ("23-NOV-68", "2068-11-23"),
        ("2024/2/29 7:05:01.25", "2024-02-29 07:05:01.25"),
        ("2024년 11월 23일", "2024-11-23"),
        ("2024年3月", "2024-03-01"),
        ("2024-03", "2024-03-01"),
        ("March 2024", "2024-03-01"),
        ("31.12.2024", "2024-12-31"),
        ("31.12.2024. 10.29", "2024-12-31 10:29"),
        ("2024. 8. 18.", "2024-08-18"),
        ("18AUG2024:10:29:13", "2024-08-18 10:29:13"),
        ("18/Aug/2024:10:29:13 +0200", "2024-08-18 08:29:13"),
        ("18-AUG-24 10.29.13.500000 PM", "2024-08-18 22:29:13.5"),
        ("2024-Aug-18", "2024-08-18"),
        ("Sun Aug  4 10:29:13 2024", "2024-08-04 10:29:13"),
        ("Sun Aug 18 10:29:13 -0100 2024", "2024-08-18 11:29:13"),
        ("Sun Aug 18 10:29:13 UTC 2024", "2024-08-18 10:29:13"),
        ("2024-08-18 10:29:13,125", "2024-08-18 10:29:13.125"),
        ("2024-08-18 10:29 CEST", "2024-08-18 10:29"),
        ("2024:08:18 10:29:13", "2024-08-18 10:29:13"),
        ("20240818T102913Z", "2024-08-18 10:29:13"),
        ("10:29 PM 18/08/2024", "2024-08-18 22:29"),
        ("18th of August 2024", "2024-08-18"),
        ("18 Aug '24", "2024-08-18"),
        ("08/2024", "2024-08-01"),
        *(
            (text, None)
            for text in ["2023-02-29", "2024-13-01", "32 May 2024", "Mayor 2024", "2024-01-01 25:00"]
        ),
    ],
)
def test_spellings_of_dates(text, moment):
    expected = pd.Timestamp(moment).timestamp() if moment else np.nan
    assert_array_equal(read_dates(pa.array([text], TEXT), DAY_FIRST), [expected])


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["USD 1,200.50", "USD -3.25", "USD 7"], [1200.5, -3.25, 7]),
        (["Rs. 2,943", "Rs. 12", "Rs.1,00,000"], [2943, 12, 100_000]),
        (["CHF 1'250.-", "CHF 12.-", "CHF 3.50"], [1250, 12, 3.5]),
        (["1.250,-", "12,--", "7,- €"], [1250, 12, 7]),
        (["( 1,200.50 )", "- 3", "12-"], [-1200.5, -3, -12]),
        (["90 km/h", "12.5 km/h", "30 km/h"], [90, 12.5, 30]),
        (["950", "1.5K", "$3M"], [950, 1500, 3e6]),
        (["300 K", "273 K", "280"], [300, 273, 280]),
    ],
)
def test_spellings_of_amounts(texts, values):
    assert encode(texts * 3)[1].numbers[:3, 0].tolist() == values


def test_a_new_kind_of_column_is_one_class(monkeypatch):
    monkeypatch.setattr(_base, "KINDS", kinds := dict(KINDS))
    monkeypatch.setattr(_schema, "KINDS", kinds)

    @dataclasses.dataclass(frozen=True)
    class Colour(Column, kind="colour", rank=5):
        @classmethod
        def fit(cls, cells, frame):
            return cls(cells.name, "colour") if all(text[0] == "#" for text in cells.distinct[0]) else None

        def encode(self, cells, frame):
            return {"numbers": np.array([list(bytes.fromhex(text[1:])) for text in cells.text.to_pylist()])}

    assert encode(["#ff0001", "#000200"])[1].numbers.tolist() == [[255, 0, 1], [0, 2, 0]]


def test_words_are_counted():
    columns = Schema.fit(pd.DataFrame({"x": ["The cat, the hat", "a cat!", None, "call 5551234"]}))
    words = columns.blocks(pd.DataFrame({"x": ["THE dog the cat", None, "on 7770000"]})).words.toarray()
    found = [{word: n for word, n in zip(columns.used[0].vocabulary, row, strict=True) if n} for row in words]
    assert found == [{"the": 2, "cat": 1}, {}, {"7digits": 1}]


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["我喜欢猫", "我喜欢狗", "他讨厌猫"], "猫"),
        (["मुझे बिल्ली पसंद", "मुझे कुत्ता पसंद", "वह बिल्ली"], "बिल्ली"),
        (["ទន្លេទូក", "ទន្លេត្រី", "បាយនំ"], "ទ"),
        ([["red", "big"], ["red", "small"], ["blue", "big"]], "big"),
    ],
)
def test_other_scripts_and_lists_of_tags_are_words(texts, word):
    assert word in Schema.fit(pd.DataFrame({"x": texts})).used[0].vocabulary


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", np.arange(ROWS) + 100),
        ("x", np.arange(ROWS, 0.0, -1)),
        ("x", np.delete(np.arange(ROWS), [3, 9, 10, 40])),
        ("x", [str(i) for i in range(ROWS)]),
        ("x", np.r_[1:20, 200, 21:30, 29, 32, 31, 33:61]),
        ("x", [*map(str, range(30)), "3O", "31.5", *map(str, range(32, 60))]),
        ("customerId", WHOLE * 77),
        ("Unnamed: 0", RANDOM.permutation(ROWS)),
        ("customerid", RANDOM.permutation(ROWS)),
        ("Order No.", RANDOM.permutation(ROWS)),
        ("Sample Number", np.arange(ROWS) % 25),
        ("x", [f"{i:05}" for i in RANDOM.permutation(ROWS)]),
        ("x", [f"Order {i}" for i in range(ROWS)]),
        ("x", [RANDOM.bytes(8).hex("-", 2) for _ in range(ROWS)]),
        ("x", [f"user{i}@example.org" for i in range(ROWS)]),
    ],
)
def test_identifiers_are_set_aside(name, values):
    assert reading(values, name).startswith("set aside: identifier")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("price", np.unique(WHOLE)),
        ("rank", RANDOM.permutation(ROWS)),
        ("score", np.sort(WHOLE % 50)),
        ("x", np.arange(240) % 24),
        ("year", np.arange(1950, 2020)),
        ("depth", np.arange(ROWS) / 2),
        ("amount_paid", WHOLE),
        ("price index", np.unique(WHOLE)),
        ("education-num", WHOLE % 16),
        ("grid_id", NOISE),
        ("$", WHOLE),
        ("uric acid", WHOLE),
        ("x", [1, 2, 3, 4]),
        ("x", np.arange(50_000) == 31_337),
    ],
)
def test_measurements_are_kept(name, values):
    assert reading(np.asarray(values) * 1, name) == "number"


def test_a_column_that_is_only_present_or_absent_is_kept():
    assert_array_equal(encode([1.0, None, 1.0])[1].flags.toarray(), [[0, 1], [1, 0], [0, 1]])
    assert reading([None] * 3) == reading([np.nan] * 3) == reading([" ", "", None]) == "set aside: empty"


def test_new_rows_need_only_the_used_columns_in_any_order():
    frame = mixed()
    columns = Schema.fit(frame)
    expected = dense(columns.blocks(frame))
    new = frame.drop(columns=["id", "site"]).iloc[:, ::-1].assign(extra=np.inf)
    for rows in [slice(None), slice(7, 8), slice(0)]:
        assert_array_equal(dense(columns.blocks(new[rows])), expected[rows])
    blank = pd.DataFrame(np.nan, index=[0], columns=frame.columns)
    assert np.isfinite(dense(columns.blocks(blank))).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda frame: frame.rename(columns={"colour": "color"}),
            "lacks a column.*mean 'color'",
        ),
        (lambda frame: frame.assign(size=-np.inf), "'size' holds infinity"),
        (lambda frame: frame.assign(size="big"), "'size' held numbers.*'big'"),
        (lambda frame: frame.assign(joined=2020), "'joined' held dates"),
        (lambda frame: pd.concat([frame, frame["size"]], axis=1), "share a name: 'size'"),
        (lambda frame: frame.to_numpy(), "fitted on a data frame"),
    ],
)
def test_bad_new_rows_name_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        Schema.fit(mixed()).blocks(change(mixed()))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"x": [1, np.inf]}), "'x' holds infinity, first at position 1"),
        (pd.DataFrame({"x": ["1", "2", "-inf"]}), "'x' holds infinity"),
        (pd.DataFrame({"x": [1j, 2j]}), "'x' holds complex"),
        (pd.DataFrame({"x": []}), "0 rows"),
        (pd.DataFrame({"x": [1, 1]}), "no column to learn from. 'x' was set aside: constant"),
        (pd.DataFrame({"x": [[0.5, 1.5], [2.5]]}), "no vectors of one length"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "share a name: 'x'"),
    ],
)
def test_bad_tables_name_the_cause(frame, message):
    with pytest.raises(ValueError, match=message):
        Schema.fit(frame)


CELLS = [
    st.floats(allow_infinity=False),
    st.integers(-(10**30), 10**30),
    st.booleans(),
    st.text("ab 01.,-:/$", max_size=10),
    st.text(max_size=5),
    st.dates(),
    st.datetimes(),
    st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)),
    st.binary(max_size=3),
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.one_of([st.lists(st.none() | cell, min_size=2, max_size=12) for cell in [*CELLS, st.one_of(CELLS)]])
)
def test_any_column_gives_finite_features_that_depend_on_the_row_alone(values):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=object), "y": NOISE[: len(values)]})
    columns = Schema.fit(frame)
    features = dense(columns.blocks(frame))
    assert np.isfinite(features).all()
    assert_array_equal(dense(columns.blocks(frame[-1:])), features[-1:])


def test_the_encoder_ignores_units_and_names_its_features():
    frame = mixed().drop(columns="note")
    encoder = ColumnEncoder().set_output(transform="pandas")
    matrix = encoder.fit_transform(frame)
    assert_allclose(encoder.fit_transform(frame.assign(size=frame["size"] * 1e6 + 5)), matrix, atol=1e-5)
    assert_array_equal(matrix["colour = red"], frame["colour"] == "red")
    assert_array_equal(matrix["size is missing"], frame["size"].isna())
    assert matrix["joined: weekday"].std() == pytest.approx(1, abs=0.05)
    assert encoder.columns_["site"] == "set aside: constant"


def test_the_encoder_weighs_words_by_tf_idf():
    counts = Schema.fit(mixed()).blocks(mixed()).words.toarray()
    weights = (np.log(np.maximum(counts, 1)) + (counts > 0)) * (
        1 + np.log(61 / (1 + (counts > 0).sum(axis=0)))
    )
    matrix = ColumnEncoder().fit(mixed()).transform(mixed()).toarray()
    assert_allclose(matrix[:, -8:], weights / np.linalg.norm(weights, axis=1, keepdims=True), atol=1e-6)


def test_the_encoder_takes_a_raw_table_to_any_estimator():
    truth = np.arange(ROWS) % 2
    frame = pd.DataFrame({"id": range(ROWS), "size": NOISE + 9 * truth, "kind": np.where(truth, "a", "b")})
    model = make_pipeline(ColumnEncoder(), LLGC()).fit(frame, np.where(np.arange(ROWS) < 4, truth, -1))
    assert_array_equal(model.predict(frame[["kind", "size"]]), truth)
