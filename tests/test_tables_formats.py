"""Writing a table again, in each format, without losing a cell."""

import csv
import datetime
import gzip
import io
from contextlib import suppress
from dataclasses import replace

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewlabel._utils._files import replacing
from fewlabel.columns import Schema
from fewlabel.columns import as_text as cells_as_text
from fewlabel.tables import Reading, Records, read_table
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._options import Options, TableOptions
from fewlabel.workflows._output import Output
from trees import as_text, european, rows

DAY = datetime.datetime(2024, 1, 31)


def copy(source, name, result=0.5, **reading):
    """Writes the file again with one more column, and gives the new path and the features."""
    records = Records.of(read_table(source, ["kind"], Reading(**reading)))
    features, target = (
        FeatureColumns.to_learn(records, ["kind"], Options(reading=Reading(**reading))),
        source.with_name(name),
    )
    with suppress(ValueError):  # there may be nothing to learn from
        Schema.fit(features.frame).blocks(features.frame)
    options = TableOptions(table=source, output=target, reading=Reading(**reading), overwrite=True)
    output = replace(Output.plan(records, options, "kind", []), names=["new"])
    output.write(features, pa.array([result] * len(records)))
    return target, features.frame.to_pandas()


def saved(path, content):
    path.write_bytes(content.encode())
    return path


def values(path, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(path).worksheets[sheet].values]


CELLS = st.lists(st.text(' ,;"\r\n\t\v=a1é_', max_size=5) | st.just("_x000D_"), min_size=1, max_size=6)


@given(CELLS, st.sampled_from(["\n", "\r\n"]), st.sampled_from(",;"))
def test_any_cell_passes_through_csv(tmp_path_factory, cells, newline, delimiter):
    table = [["a", "kind"], *([f"x{cell}", cell + "y"] for cell in cells)]
    text = as_text(table, lineterminator=newline, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    output, _ = copy(saved(tmp_path_factory.mktemp("trip") / "in.csv", text), "out.csv.gz", "r")
    written = io.StringIO(gzip.decompress(output.read_bytes()).decode(), newline="")
    assert [row[:2] for row in csv.reader(written, delimiter=delimiter)] == table


@settings(max_examples=15)
@given(CELLS)
def test_any_text_survives_a_trip_through_every_format(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("trip") / "in.parquet"
    pq.write_table(pa.table({"a": cells, "kind": ["x"] * len(cells)}), path)
    for name in "a.xlsx", "b.xlsx", "c.parquet", "d.csv":
        path, _ = copy(path, name)
    written = cells_as_text(read_table(path, ["kind"], Reading()).columns[0]).to_pylist()
    assert written == ["'" * cell.lstrip(" \t\r\n").startswith("=") + cell for cell in cells]


def test_the_output_keeps_the_dialect_and_the_layout(tmp_path):
    text = "\ufeffTitle\n\n" + european(rows()[:3]) + ";;;;;\n"
    output, _ = copy(saved(tmp_path / "in.csv", text.replace("\n", "\r\n")), "out.csv")
    ends = ["", "", ";new", ";0,5", ";0,5", ";", ""]
    assert output.read_bytes().decode() == "\r\n".join(map(str.__add__, text.split("\n"), ends))


def test_the_output_keeps_the_encoding_and_takes_the_delimiter_from_its_name(tmp_path):
    (tmp_path / "in.csv").write_bytes("sep=;\nx;kind\né;a\n".encode("cp1252"))
    output, _ = copy(tmp_path / "in.csv", "out.tsv", encoding="cp1252")
    assert output.read_bytes().decode("cp1252") == "sep=\t\nx\tkind\tnew\né\ta\t0.5\n"


TYPED = "id;x;n;gap;=note;kind\n00123;0,30000000000000004;7;1;=1+1;a\n456;-2;;NA;#N/A;\n"


def test_csv_to_excel_has_numbers_as_numbers_and_text_as_text(tmp_path):
    output, _ = copy(saved(tmp_path / "in.csv", TYPED), "out.xlsx", "=A1")
    assert values(output)[1:] == [
        ["00123", 0.30000000000000004, 7, 1, "=1+1", "a", "=A1"],
        ["456", -2, None, "NA", "#N/A", None, "=A1"],
    ]
    assert {cell.data_type for row in openpyxl.load_workbook(output).active for cell in row} == {"s", "n"}


def test_csv_to_parquet_has_numbers_where_no_cell_is_lost(tmp_path):
    table = pq.read_table(copy(saved(tmp_path / "in.csv", TYPED), "out.parquet")[0])
    assert table.select(range(4)).to_pydict() == {
        "id": ["00123", "456"],
        "x": [0.30000000000000004, -2],
        "n": [7, None],
        "gap": ["1", "NA"],
    }


def test_what_excel_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"line 3, column 'x'.*32,767"):
        copy(saved(tmp_path / "in.csv", f"x,kind\na,a\n{'x' * 32_768},b\n"), "out.xlsx")
    pq.write_table(pa.table({"x": np.zeros(2**20), "kind": np.zeros(2**20)}), tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="1,048,577 rows"):
        copy(tmp_path / "in.parquet", "out.xlsx")


@pytest.mark.posix
def test_a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_mode(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(UnicodeError), replacing(path) as scratch:
        scratch.write_text("é", encoding="ascii")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.csv", "old")]
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
