"""Parquet and JSON Lines through the command line, and every Arrow type as cells."""

import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewlabel.cli import main
from fewlabel.columns._arrow import as_text, is_opaque, readable
from fewlabel.tables import _parquet
from samples import blobs, keep_labels

X, TRUTH = blobs((30, 30), columns=2)
NAMES = np.array(["ash", "elm", None])
KINDS = NAMES[keep_labels(TRUTH, 6)]
ADDED = ["kind_predicted", "kind_confidence", "kind_suspect", "kind_next", "kind_unreached"]
DAY = datetime.datetime(2024, 1, 31)
YEAR_12000 = int(np.datetime64("12000-01-01", "us").astype(np.int64))
SPARK = "org.apache.spark.sql.parquet.row.metadata"


def trees(**more):
    """Each of `more` is repeated to fill its column."""
    more = {name: pa.concat_arrays([column] * (60 // len(column))) for name, column in more.items()}
    return pa.table({"x": X[:, 0], "y": X[:, 1], "kind": KINDS} | more)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()

    def run(table, output, *more, fails=False):
        status = main(["label", table, "--target", "kind", "--output", output, "--method", "codebook", *more])
        captured = capsys.readouterr()
        assert status == fails, captured.err
        return captured.err if fails else captured.out

    return run


@pytest.fixture(params=["file", "folder"])
def label(request, run):
    """Labels in/a.parquet, alone or as a folder. The copy is out/a.parquet."""
    if request.param == "folder":
        return lambda *more, **how: run("in", "out", *more, **how)
    Path("out").mkdir()
    return lambda *more, **how: run("in/a.parquet", "out/a.parquet", *more, **how)


def categories(values, index=None):
    return pa.DictionaryArray.from_arrays(pa.array(range(len(values)), index or pa.int8()), values)


VIEWS = pa.array(["a", None], pa.string_view())
CELLS = {
    "view": (VIEWS, ["a", ""]),
    "bytes of text": (pa.array(["é".encode(), None], pa.binary_view()), ["é", ""]),
    "bytes": (pa.array([b"\xff", b"\x01"], pa.binary(1)), ["ff", "01"]),
    "broken text": (pa.array([b"\xe9", b"a"]).view(pa.string()), ["e9", "a"]),
    "half": (pa.array(np.array([0.5, np.nan], np.float16)), ["0.5", ""]),
    "decimal": (pa.array([Decimal("1.10"), None], pa.decimal256(40, 2)), ["1.10", ""]),
    "category": (categories(VIEWS, pa.uint64()), ["a", ""]),
    "category of lists": (categories(pa.array([[1], None])), ["[1]", ""]),
    "runs": (pa.RunEndEncodedArray.from_arrays([1, 2], VIEWS), ["a", ""]),
    "uuid": (pa.array([bytes(16), None], pa.uuid()), [str(uuid.UUID(int=0)), ""]),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), ["[1.0, 0.0]", "[0.0, 1.0]"]),
    "offset": (pa.array([0, None], pa.timestamp("ms", "-03:30")), ["1969-12-31 20:30:00-0330", ""]),
    "unknown zone": (pa.array([0, None], pa.timestamp("ms", "No/Where")), ["1970-01-01 00:00:00+0000", ""]),
    "duration": (pa.array([90, 2**62], pa.duration("s")), ["0:01:30", f"{2**62} s"]),
    "far": (
        pa.array([{"t": [YEAR_12000]}, None], pa.struct({"t": pa.list_(pa.timestamp("us"))})),
        ['{"t": ["12000-01-01"]}', ""],
    ),
    "map": (
        pa.array([None, [("a", 1)]], pa.map_(pa.string(), pa.int8())),
        ["", '[{"key": "a", "value": 1}]'],
    ),
    "list view": (pa.array([None, ["a", None]], pa.list_view(pa.string_view())), ["", '["a", null]']),
    "union": (
        pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array(["a", "b"]), pa.array([1, 2])]),
        ["a", "2"],
    ),
    "null": (pa.nulls(2), ["", ""]),
}


@pytest.mark.parametrize(("column", "cells"), CELLS.values(), ids=CELLS)
def test_any_type_is_one_plain_array_and_has_text(column, cells):
    whole = readable(pa.chunked_array([column, column[:0], column[1:]]))
    whole.validate(full=True)
    assert as_text(column).to_pylist() == cells
    assert as_text(whole.take([2, 0, 1])).to_pylist() == [cells[1], *cells]
    assert as_text(pa.chunked_array([], column.type)).to_pylist() == []


def test_dictionaries_merge_beyond_their_index_type_and_bytes_are_text_only_if_they_spell_it():
    words = [f"w{i}" for i in range(180)]
    merged = readable(pa.chunked_array([categories(words[:100]), categories(words[80:])]))
    assert merged.dictionary.to_pylist() == words
    assert merged.to_pylist() == words[:100] + words[80:]
    assert [is_opaque(readable(pa.array([cell]))) for cell in (b"a\n", b"\x01", b"\xff")] == [
        False,
        True,
        True,
    ]


def test_every_type_that_parquet_holds_is_kept(label, run):
    names = [
        "bytes",
        "half",
        "decimal",
        "uuid",
        "tensor",
        "offset",
        "unknown zone",
        "duration",
        "far",
        "map",
        "null",
    ]
    names += ["view", "bytes of text"] if int(pa.__version__.split(".")[0]) >= 21 else []
    columns = {name: CELLS[name][0] for name in names} | {"half": pa.array(np.array([0.1, 2], np.float16))}
    pq.write_table(trees(**columns), "in/a.parquet", row_group_size=25)
    label()
    before, after = (pq.ParquetFile(f"{folder}/a.parquet").read() for folder in ("in", "out"))
    assert after.drop_columns(ADDED).equals(before)
    assert after["kind_predicted"].to_pylist() == NAMES[TRUTH].tolist()


def test_row_groups_with_their_own_small_dictionaries(label):
    parts = []
    for group in range(4):
        words = categories([f"w{group}-{i}" for i in range(60)])
        parts.append(trees(word=words, nested=pa.StructArray.from_arrays([words], ["word"])))
    with pq.ParquetWriter("in/a.parquet", parts[0].schema) as writer:
        for part in parts:
            writer.write_table(part)
    label()
    before, after = (pq.ParquetFile(f"{folder}/a.parquet") for folder in ("in", "out"))
    for group in range(4):
        assert after.read_row_group(group).drop_columns(ADDED).equals(before.read_row_group(group))


def test_parquet_to_formats_with_fewer_types(run):
    content = {
        "big": [2**60, 2**60 + 1],
        "single": pa.array([0.1, np.inf], pa.float32()),
        "price": [Decimal("1.10"), None],
        "day": [DAY, DAY + datetime.timedelta(hours=9)],
        "zoned": [DAY.replace(tzinfo=datetime.UTC), None],
        "group": pa.array([7, 8]).dictionary_encode(),
        "tags": [["a"], []],
        "blob": [b"\xff", None],
        "nothing": [None, None],
        "code": ["007", None],
    }
    pq.write_table(trees(**{name: pa.array(cells) for name, cells in content.items()}), "in.parquet")
    for name in "out.csv", "out.xlsx", "out.parquet":
        run("in.parquet", name)
    assert pq.read_table("out.parquet").drop_columns(ADDED).equals(pq.read_table("in.parquet"))
    first, second = Path("out.csv").read_text().splitlines()[1:3]
    first = first.replace("+0000", "Z")  # where Arrow lacks the zones, as on Windows
    assert f',{2**60},0.1,1.10,2024-01-31,2024-01-31 00:00:00Z,7,"[""a""]",ff,,007,' in first
    assert f",{2**60 + 1},inf,,2024-01-31 09:00:00," in second
    cells = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert cells[1][3:7] == (str(2**60), 0.1, 1.1, DAY)
    assert cells[2][4] == "inf"


@pytest.mark.parametrize("early", [1, -1])
def test_old_style_timestamps_stay_so_with_far_dates_and_nanoseconds(label, early):
    until = pa.array([datetime.datetime(9999, 12, 31), DAY, None])
    table = trees(
        until=until,
        seen=pa.array([10**18 + 1, early, None], pa.timestamp("ns")),
        within=pa.StructArray.from_arrays([until], ["until"]),
    )
    pq.write_table(table, "in/a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    if pq.read_table("in/a.parquet", coerce_int96_timestamp_unit="us")["seen"][1].value != early // 1000:
        pytest.skip("this pyarrow writes a negative time of day for times before 1970")
    label()
    assert [column.physical_type for column in pq.ParquetFile("out/a.parquet").schema][3:6] == ["INT96"] * 3
    for name, unit in ("until", "us"), ("seen", "ns"), ("within", "us"):
        assert pq.read_table("out/a.parquet", coerce_int96_timestamp_unit=unit)[name].equals(table[name])


def test_pandas_reads_the_copy_with_its_index_though_the_results_change_type(label):
    frame = trees().to_pandas().convert_dtypes().set_axis(np.arange(60)[::-1] ** 2)
    frame.assign(**dict.fromkeys(ADDED, pd.array([None] * 60, "Int64"))).to_parquet("in/a.parquet")
    assert json.loads(label("--json"))["columns"]["__index_level_0__"].startswith("set aside")
    copy = pd.read_parquet("out/a.parquet")
    pd.testing.assert_frame_equal(
        copy.drop(columns=ADDED), pd.read_parquet("in/a.parquet").drop(columns=ADDED)
    )
    assert copy.index.equals(frame.index)
    assert copy["kind_predicted"].tolist() == NAMES[TRUTH].tolist()


def test_pandas_reads_the_copy_of_a_frame_with_numbered_columns(label):
    trees().to_pandas().set_axis([10, 20, 30], axis=1).to_parquet("in/a.parquet")
    label("--target", "30")
    assert list(pd.read_parquet("out/a.parquet"))[:4] == ["10", "20", "30", "30_predicted"]


def test_sparks_own_schema_lists_the_results(label):
    fields = [
        {"name": name, "type": kind} for name, kind in [("x", "double"), ("y", "double"), ("kind", "string")]
    ]
    pq.write_table(trees().replace_schema_metadata({SPARK: json.dumps({"fields": fields})}), "in/a.parquet")
    label()
    listed = json.loads(pq.read_metadata("out/a.parquet").metadata[SPARK.encode()])["fields"]
    assert listed[:3] == fields
    assert [(field["name"], field["type"]) for field in listed[3:]] == list(
        zip(ADDED, ["string", "double", "boolean", "long", "boolean"], strict=True)
    )


def test_labels_stored_as_bytes_are_their_text(label):
    pq.write_table(trees(kind=pa.array(KINDS).cast(pa.binary())), "in/a.parquet")
    assert list(json.loads(label("--json"))["classes"]) == ["ash", "elm"]
    assert pq.read_table("out/a.parquet")["kind_predicted"].to_pylist() == NAMES[TRUTH].tolist()


def test_a_damaged_page_is_an_error(label):
    pq.write_table(
        trees(), "in/a.parquet", write_page_checksum=True, compression="none", write_statistics=False
    )
    path = Path("in/a.parquet")
    path.write_bytes(path.read_bytes().replace(X[7, 0].tobytes(), (X[7, 0] / 2).tobytes()))
    assert "checksum" in label(fails=True)


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["a" * 2000], {}, "unpacks"),
        ([[{"text": "a" * 2000}]], {}, "unpacks"),
        (["a" * 2000], {"use_dictionary": False}, "unpacks"),
        (["a" * 2000], {"use_dictionary": False, "column_encoding": {"big": "DELTA_BYTE_ARRAY"}}, "unpacks"),
        (pa.array([bytes(2000)], pa.binary(2000)), {}, "unpacks"),
        ([[0] * 200], {}, "item of a list"),
        (["a" * 1500], {}, None),
    ],
)
def test_a_small_file_that_unpacks_past_a_limit_is_refused(label, monkeypatch, cells, options, cause):
    monkeypatch.setattr(_parquet, "MAX_BYTES", 100_000)
    monkeypatch.setattr(_parquet, "MAX_CELLS", 10_000)
    pq.write_table(trees(big=pa.array(cells)), "in/a.parquet", compression="zstd", **options)
    assert (cause or "Wrote") in label(fails=bool(cause))


def test_json_lines_keep_every_value(run):
    rows = trees().to_pylist()
    odd = {"code": [1, "1"], "day": ["2024-01-31T00:00:00", None], "big": [2**70, 1], "n": [2**60, 1]}
    odd |= {"ratio": [1, 0.5], "near": [2**60 + 1, 0.5], "tags": [{"a": ["é"]}, []], "cut": ["a\ud83d", True]}
    for place in range(2):
        rows[place + 1] |= {key: values[place] for key, values in odd.items()}
    Path("in.jsonl").write_bytes(("\ufeff" + "\r\n \n".join(map(json.dumps, rows))).encode())
    run("in.jsonl", "out.parquet")
    copy = pq.read_table("out.parquet")
    assert copy["kind_predicted"].to_pylist() == NAMES[TRUTH].tolist()
    assert copy["x"].to_pylist() == X[:, 0].tolist()
    assert copy.select(list(odd))[1:4].to_pydict() == {
        "code": ["1", "1", None],
        "day": ["2024-01-31T00:00:00", None, None],
        "big": [str(2**70), "1", None],
        "n": [2**60, 1, None],
        "ratio": [1, 0.5, None],
        "near": [str(2**60 + 1), "0.5", None],
        "tags": ['{"a": ["é"]}', "[]", None],
        "cut": ["a\\ud83d", "true", None],
    }


@pytest.mark.parametrize("line", [b'{"x": 1', b"[1]", b'{"x": "\xff"}', b"[" * 10**5], ids=range(4))
def test_a_bad_json_line_is_named(run, line):
    Path("in.jsonl").write_bytes(b'{"x": 1, "kind": "a"}\n\n' + line)
    assert "in.jsonl, line 3, " in run("in.jsonl", "out.csv", fails=True)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_of_objects_is_a_table(run, indent):
    Path("export").write_text(json.dumps(trees().to_pylist(), indent=indent))
    run("export", "out.parquet")
    assert pq.read_table("out.parquet")["kind_predicted"].to_pylist() == NAMES[TRUTH].tolist()
