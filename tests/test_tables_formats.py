"""Writing a table again, in each format, without losing a cell."""

import csv
import datetime
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from fewlabel._files import replacing
from fewlabel.columns._arrow import as_text as cells_as_text
from fewlabel.tables import Reading, Records, check_fits, read_features, read_table, write_table
from trees import as_text, european, rows

DAY = datetime.datetime(2024, 1, 31)


def copy(source, name, result=0.5, **reading):
    """Writes the file again with one more column, and gives the new path and the features."""
    records = Records.of(read_table(source, ["kind"], Reading(**reading)))
    features, target = read_features(records, ["kind"], None), source.with_name(name)
    check_fits(records.table, target, 1)
    table = records.table.with_results({"new": records.spread(pa.array([result] * len(records)))})
    write_table(table, target, features.decimal_mark, features.marks)
    return target, features.frame


def saved(path, content):
    path.write_bytes(content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(path)
    return book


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
    assert cells_as_text(read_table(path, ["kind"], Reading()).columns[0]).to_pylist() == cells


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


def test_a_workbook_keeps_its_sheets_cells_and_look(tmp_path):
    table = [
        ["Trees"],
        [],
        [None, "id", "x", "day", "ok", "note", "kind"],
        [None, 123, 1.234, DAY, True, "=1+1", "a"],
        [],
        [None, 45, "1.500,5", None, False, "#N/A", None],
    ]
    book = workbook(tmp_path / "in.xlsx", notes=[["about", 1.5], ["kind", "wood"]], data=table)
    sheet = book["data"]
    sheet["B4"].number_format = sheet["B6"].number_format = "00000"
    sheet["F4"].data_type, sheet["G3"].font = "s", Font(bold=True)
    sheet["XFD1048576"].font = Font(bold=True)
    book.save(tmp_path / "in.xlsx")
    output, frame = copy(tmp_path / "in.xlsx", "out.xlsx")
    assert frame.iloc[0].tolist() == ["00123", 1.234, "2024-01-31", "true", "=1+1"]
    assert frame["x"][1] == 1500.5
    written = openpyxl.load_workbook(output)["data"]
    cells = list(written.iter_rows(max_row=6, max_col=8, values_only=True))
    assert [list(row[: len(own)]) for row, own in zip(cells, table, strict=True)] == table
    assert [row[7] for row in cells] == [None, None, "new", 0.5, None, 0.5]
    assert (written["F4"].data_type, written["B4"].number_format, written["H3"].font.b) == (
        "s",
        "00000",
        True,
    )
    assert values(output) == [["about", 1.5], ["kind", "wood"]]


def test_a_formula_becomes_its_value_or_stays_if_it_has_none(tmp_path):
    workbook(tmp_path / "new.xlsx", data=[["x", "kind"], ["=1+1", "a"], ["=2+2", "b"], [3, "c"]])
    with zipfile.ZipFile(tmp_path / "new.xlsx") as new, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as mixed:
        for name in new.namelist():
            mixed.writestr(name, re.sub(rb"(1\+1</f>)(<v ?/>|<v></v>)", rb"\1<v>2</v>", new.read(name)))
    output, frame = copy(tmp_path / "in.xlsx", "out.xlsx")
    np.testing.assert_array_equal(frame["x"], [2, np.nan, 3])
    assert [row[0] for row in values(output)] == ["x", 2, "=2+2", 3]
    assert read_table(tmp_path / "in.xlsx", ["kind"], Reading()).notes[0].endswith(": A3.")


def test_the_results_join_a_filter_and_an_excel_table(tmp_path):
    content = [["x", "kind"], [1, "a"], [2, "b"]]
    book = workbook(tmp_path / "in.xlsx", filtered=content, table=content)
    book["filtered"].auto_filter.ref = "A1:B3"
    book["table"].add_table(Table(displayName="trees", ref="A1:B3"))
    book.save(tmp_path / "in.xlsx")
    once, _ = copy(tmp_path / "in.xlsx", "a.xlsx")
    twice, _ = copy(copy(once, "b.xlsx", sheet="table")[0], "c.xlsx", sheet="table")
    book = openpyxl.load_workbook(twice)
    table = book["table"].tables["trees"]
    assert {book["filtered"].auto_filter.ref, table.ref, table.autoFilter.ref} == {"A1:C3"}
    assert table.column_names == ["x", "kind", "new"]


def test_a_sheet_by_name_and_without_a_header(tmp_path):
    workbook(tmp_path / "in.xlsx", one=[["x", "kind"], [1, "a"]], two=[[2, "b"], [3, "c"]])
    output, _ = copy(tmp_path / "in.xlsx", "out.xlsx", sheet="Two", has_header=False)
    assert values(output) == [["column1", "column2", "new"], [2, "b", 0.5], [3, "c", 0.5]]
    assert values(copy(output, "again.xlsx", has_header=False)[0]) == values(output)
    with pytest.raises(ValueError, match="only 'one', 'two'"):
        copy(tmp_path / "in.xlsx", "out.xlsx", sheet="three")


def test_what_excel_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"line 3, column 'x'.*32,767"):
        copy(saved(tmp_path / "in.csv", f"x,kind\na,a\n{'x' * 32_768},b\n"), "out.xlsx")
    pq.write_table(pa.table({"x": np.zeros(2**20), "kind": np.zeros(2**20)}), tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="1,048,577 rows"):
        copy(tmp_path / "in.parquet", "out.xlsx")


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
