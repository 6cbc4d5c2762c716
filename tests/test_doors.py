"""A model reads a column the same way, whichever way it was fitted and whichever way new rows come."""

import csv
import datetime as dt
import gzip
import io
import json
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fewlabel
from fewlabel.cli import main
from fewlabel.columns import STREAM, TEXT, Schema, rows_as_frame
from fewlabel.tables import Reading, Records, RowReader, read_table
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._options import Options

ROWS = 48
EUROPEAN = str.maketrans(",.", ".,")


@dataclass
class Made:
    """A column as typed values and as people write them, with None for a gap."""

    kind: str
    values: list
    texts: list
    expected: list | None = None  # its first feature


def numbers(write, scale=1.0):
    def make(rng):
        values = (rng.integers(-300_000, 900_000, ROWS) / 100 * scale).round(6).tolist()
        return Made("number", values, [write(value) for value in values], list(values))

    return make


def with_unit(rng):
    """No type holds a unit."""
    made = numbers("{} kg".format)(rng)
    return replace(made, values=list(made.texts))


def dates(form):
    def make(rng):
        minutes = rng.integers(0, 1440, ROWS) * any(field in form for field in ("%H", "%I"))
        days = rng.integers(18_000, 20_000, ROWS) + minutes / 1440
        values = [dt.datetime(1970, 1, 1) + dt.timedelta(minutes=round(day * 1440)) for day in days]
        return Made("date", values, [value.strftime(form) for value in values], days.tolist())

    return make


def durations(rng):
    seconds = rng.integers(60, 86_000, ROWS).tolist()
    values = [dt.timedelta(seconds=each) for each in seconds]
    return Made("duration", values, list(map(str, values)), seconds)


def categories(values, *spellings):
    def make(rng):
        chosen = [values[i] for i in rng.integers(len(values), size=ROWS)]
        return Made("category", chosen, [spellings[rng.integers(len(spellings))](value) for value in chosen])

    return make


def prose(rng):
    values = [" ".join(rng.choice(["café", "crème", "tea", "naïve", "of", "42"], 5)) for _ in range(ROWS)]
    return Made("text", values, [decomposed(value).upper() for value in values])


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def full_width(text):
    return "".join(chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text)


COLUMNS = {
    "plain": numbers(repr),
    "grouped": numbers("{:,.2f}".format),
    "european": numbers(lambda value: f"{value:,.2f}".translate(EUROPEAN)),
    "euros": numbers(lambda value: f"{value:,.2f} €".replace(",", "\u00a0").replace(".", ",")),
    "accounting": numbers(lambda value: f" $({-value:,.2f})" if value < 0 else f" ${value:,.2f} "),
    "trailing minus": numbers(lambda value: f"{abs(value)}{'-' * (value < 0)}"),
    "unit": with_unit,
    "percent": numbers(lambda value: f"{value * 100:.4f}%", 1e-4),
    "percent with a comma": numbers(lambda value: f"{value * 100:.4f} %".replace(".", ","), 1e-4),
    "wide digits": numbers(lambda value: full_width(repr(value))),
    **{
        form: dates(form)
        for form in [
            *["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%A, %B %d, %Y", "%d/%b/%y %I:%M %p"],
            *[
                "%m/%d/%Y, %I:%M:%S %p",
                "%Y-%m-%d %H:%M:%S UTC",
                "%Y-%m-%dT%H:%M:%S.000+00:00",
                "%Y年%m月%d日",
            ],
        ]
    },
    "duration": durations,
    "spellings": categories(["rosé", "red", "dry white"], str, str.upper, str.title, decomposed, full_width),
    "truths": categories([True, False], str, lambda value: str(value).upper()),
    "region": categories(["NA", "EU", "APAC"], str),
    "codes": categories(["007", "042", "100"], str),
    "grades": categories(["1", "2", "x", "y"], str, lambda value: value + ".0" * value.isdigit()),
    "prose": prose,
}


def from_file(path):
    return FeatureColumns.to_learn(Records.of(read_table(path, ["x"], Reading())), [], Options()).frame


def delimited(columns, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue()


def doors(made, folder):
    """The same rows as each way in presents them to the schema."""
    other = np.sin(np.arange(ROWS)).round(4).tolist()
    typed, written = {"x": made.values, "other": other}, {"other": other, "x": made.texts}
    found = {}
    for name, columns in ("typed", typed), ("written", written):
        book = openpyxl.Workbook()
        for row in [list(columns), *zip(*columns.values(), strict=True)]:
            book.active.append(row)
        book.save(folder / "in.xlsx")
        pq.write_table(pa.table(columns), folder / "in.parquet")
        found |= {
            f"{name} pandas": pd.DataFrame(columns),
            f"{name} objects": pd.DataFrame(columns, dtype=object),
            f"{name} polars": pl.DataFrame(columns),
            f"{name} Arrow": pa.table(columns),
            f"{name} workbook": from_file(folder / "in.xlsx"),
            f"{name} Parquet": from_file(folder / "in.parquet"),
        }
    lines = [json.dumps({"x": text, "other": number}) for text, number in zip(made.texts, other, strict=True)]
    for name, content in {
        "in.csv": delimited(written).encode(),
        "in.txt": delimited(written, delimiter="\t").encode("utf-16"),
        "in.csv.gz": gzip.compress(delimited(typed, delimiter=";").encode()),
        "in.jsonl": "\n".join(lines).encode(),
    }.items():
        (folder / name).write_bytes(content)
        found[name] = from_file(folder / name)
    return found, written


def features(schema, rows):
    blocks = schema.blocks(rows)
    matrix = np.hstack([blocks.numbers, blocks.flags.toarray(), blocks.words.toarray()])
    names = [
        unicodedata.normalize("NFKC", name).casefold().removesuffix(".0") for name in schema.feature_names()
    ]
    return sorted(names), matrix[:, np.argsort(names)]


@pytest.mark.parametrize("notation", COLUMNS)
@settings(max_examples=2)
@given(seed=st.integers(1, 2**32 - 1), gaps=st.booleans())
def test_every_pair_of_doors_gives_the_same_features(tmp_path_factory, notation, seed, gaps):
    rng = np.random.default_rng(seed)
    made = COLUMNS[notation](rng)
    missing = rng.choice(ROWS, 4 * gaps, replace=False)
    for row in missing:
        made.values[row] = made.texts[row] = None
    frames, written = doors(made, tmp_path_factory.mktemp("doors"))
    rows = RowReader("x", True, "utf-8").feed(delimited(written).encode(), final=True)
    stream = rows_as_frame(
        pa.array([cell for row in rows for cell in row.cells], TEXT), list(written), STREAM
    )

    names, expected = features(Schema.fit(frames["typed pandas"]), frames["typed pandas"])
    if made.expected:
        assert_allclose(
            np.delete(expected[:, names.index("x")], missing), np.delete(made.expected, missing), rtol=1e-12
        )
    for first, fitted in {**frames, "stream": stream}.items():
        schema = Schema.fit(fitted)
        assert {column.name: column.kind for column in schema.columns}["x"] == made.kind, first
        # A stream keeps to the notation of its first rows, so that its batches do not matter.
        for second, new in [*frames.items(), *[("stream", stream)] * (first == "stream")]:
            own, found = features(schema, new)
            assert own == names, (first, second)
            assert_allclose(found, expected, rtol=1e-12, atol=1e-6, err_msg=f"{first}, {second}")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text: main([*text.split(), *["--jobs", "1"] * (not text.startswith("predict"))])


@pytest.mark.parametrize("notation", ["percent", "european", "%d/%m/%Y", "spellings", "region"])
def test_the_commands_and_python_agree_on_a_saved_model(command, capsys, notation):
    made = COLUMNS[notation](np.random.default_rng(0))
    kinds = np.where(np.array(made.values) > sorted(made.values)[ROWS // 2], "high", "low")
    written = pd.DataFrame({"x": made.texts, "kind": np.where(np.arange(ROWS) % 2, kinds, None)})
    typed = written.assign(x=made.values)
    written.to_csv("in.csv", index=False)
    typed.to_parquet("in.parquet")
    Path("folder").mkdir()
    written.to_parquet("folder/0.parquet")
    fewlabel.save(fewlabel.AutoClassifier(n_jobs=1).fit(written[["x"]], written["kind"]), "python.model")
    assert not command("label in.csv --target kind --output out.csv --model file.model")
    assert not command("label folder --target kind --output copy --model folder.model")
    assert not command("stream in.csv --target kind --model stream.model")
    for name in "python", "file", "folder", "stream":
        model = fewlabel.load(f"{name}.model")
        expected = model.predict_proba(typed)
        assert np.mean(model.predict(typed) == kinds) > 0.85
        assert_allclose(model.predict_proba(pl.from_pandas(written)), expected, atol=1e-5)
        for source in "in.csv", "in.parquet":
            assert not command(f"predict {name}.model {source} --output new.csv --overwrite")
            assert_allclose(
                pd.read_csv("new.csv", dtype=str)
                .filter(like="_confidence")
                .iloc[:, 0]
                .str.replace(",", ".")
                .astype(float),
                expected.max(axis=1),
                atol=6e-4,
            )


def first_feature(fitted, new):
    return Schema.fit(pd.DataFrame(fitted)).blocks(pd.DataFrame(new)).numbers[:, 0].tolist()


def test_a_model_remembers_the_decimal_mark_until_the_table_shows_another():
    german = {"x": ["1.250", "2,5", "7"], "y": ["0,5", "1,5", "2"]}
    assert first_feature(german, {"x": ["1.125"], "y": ["3"]}) == [1125]
    assert first_feature(german, {"x": ["1.125", "0.5"], "y": ["3", "4"]}) == [1.125, 0.5]
    assert first_feature(german, {"x": ["1.125"], "y": ["0.5"]}) == [1.125]
    assert first_feature(german | {"y": ["0.5", "1.5", "2"]}, {"x": ["1.125"], "y": ["0.5"]}) == [1125]


def test_the_mark_that_the_user_named_is_saved(command):
    prices = np.arange(1000, 9000, 200)
    kinds = np.where(prices > 5000, "dear", "cheap")
    pd.DataFrame({"price": [f"{price:,}".translate(EUROPEAN) for price in prices], "kind": kinds}).to_csv(
        "in.csv", index=False
    )
    assert not command("label in.csv --target kind --output out.csv --model m --decimal ,")
    assert not command("predict m in.csv --output new.csv")
    assert_array_equal(pd.read_csv("new.csv")["kind_predicted"], kinds)
    assert_array_equal(fewlabel.load("m").predict(pd.DataFrame({"price": prices})), kinds)


def test_a_percentage_is_a_fraction_with_or_without_its_sign():
    assert first_feature({"x": ["5%", "50%", "98%"]}, {"x": ["45%", "0.45", "45"]}) == [0.45] * 3
    assert first_feature({"x": ["5%", "50%", "98%"]}, {"x": [0.45, 45, 1]}) == [0.45, 0.45, 1]
    with pytest.raises(ValueError, match="'45%' cannot be read"):
        first_feature({"x": [5, 50, 98]}, {"x": ["45%"]})


def test_a_unit_may_be_left_out_but_not_changed():
    assert first_feature({"x": ["1 kg", "2 kg"]}, {"x": ["3", "4kg"]}) == first_feature(
        {"x": ["1 kg", "2 kg"]}, {"x": [3, 4]}
    )
    for fitted in ["1 kg", "2 kg"], [1, 2]:
        with pytest.raises(ValueError, match="'3 g' cannot be read"):
            first_feature({"x": fitted}, {"x": ["3 g"]})


def test_the_order_of_day_and_month():
    def day(year, month, number):
        return (dt.date(year, month, number) - dt.date(1970, 1, 1)).days

    british = {"x": ["13/01/2024", "02/03/2024", "05/06/2024"]}
    assert first_feature(british, {"x": ["03/04/2024"]}) == [day(2024, 4, 3)]
    assert first_feature(british, {"x": ["03/04/2024", "12/31/2024"]}) == [day(2024, 3, 4), day(2024, 12, 31)]
    monthly = {"x": ["01/02/2023", "01/07/2023", "01/03/2024"]}
    assert first_feature(monthly, monthly)[1] == day(2023, 7, 1)
    doubtful = {"x": ["03/04/2024", "05/06/2024", "07/01/2024"]}
    assert first_feature(doubtful | {"y": british["x"]}, doubtful | {"y": british["x"]})[0] == day(2024, 4, 3)
    for fitted, new in (doubtful, british), ({"x": pd.to_datetime(["2024-01-05", "2024-02-09"])}, doubtful):
        with pytest.raises(ValueError, match="order"):
            first_feature(fitted, new)
