"""Reading workbooks, and writing results into them without changing anything else."""

import csv
import datetime
import io
import re
import shutil
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from matplotlib.image import imsave
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table as ExcelTable

from fewlabel.cli import main
from fewlabel.columns import MIXED, TEXT, as_text
from fewlabel.tables import Reading, Table
from fewlabel.tables.workbooks import Aids, other_cells, read_workbook, write_workbook
from fewlabel.tables.workbooks.writing._room import Insertion
from trees import NAMES, TRUTH, X, Y

DAY = datetime.datetime(2024, 1, 31)
SMALL = [["x", "kind"], [1, "a"], [2, "b"], [3, None]]
RESULTS = ["kind_predicted", "kind_confidence", "kind_suspect", "kind_next", "kind_unreached"]
SHEET, MAIN = "xl/worksheets/sheet1.xml", "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save("in.xlsx")
    return book


def parts(name):
    with zipfile.ZipFile(name) as archive:
        return {each: archive.read(each) for each in archive.namelist()}


def pack(name, content):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, data in content.items():
            archive.writestr(part, data)


def patch(part, pattern, replacement, name="in.xlsx"):
    content = parts(name)
    content[part], count = re.subn(pattern, replacement, content[part].decode(), flags=re.DOTALL)
    assert count
    pack(name, content)


def read(name="in.xlsx", **reading):
    return read_workbook(Path(name), ["kind"], Reading(**reading))


def texts(table):
    return dict(zip(table.header, (as_text(column).to_pylist() for column in table.columns), strict=True))


def label(source="in.xlsx", output="out.xlsx", classes=("a", "b"), target="kind", **reading):
    """One round with fixed results, in which the last row is next. Gives the notes."""
    table = read(source, **reading)
    count = len(table.lines)
    results = [[classes[0]] * count, [0.5] * count, [False] * count, [None] * (count - 1) + [1]]
    results.append([False] * count)
    blank = {} if target in table.names else {target: pa.nulls(count, TEXT)}
    table = table.with_results(blank | dict(zip(RESULTS, map(pa.array, results), strict=True)))
    aids = Aids(table.names.index(target), list(classes), *table.results[-3:-1])
    return write_workbook(table, Path(output), aids)


def opened(name="out.xlsx", place=0):
    return openpyxl.load_workbook(name).worksheets[place]


def values(name="out.xlsx", place=0):
    return [list(row) for row in opened(name, place).values]


def ods(name, rows):
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table")
    )
    body = f'<office:spreadsheet><table:table table:name="data">{rows}</table:table></office:spreadsheet>'
    content = f"<office:document-content {spaces}><office:body>{body}</office:body></office:document-content>"
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    pack(name, {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def ods_row(*cells, row="", cell=""):
    """`cell` holds further attributes of the last cell."""
    opening = '<table:table-cell office:value-type="string" office:string-value='
    inner = "/>".join(f'{opening}"{each}"' for each in cells)
    return f"<table:table-row {row}>{inner} {cell}/></table:table-row>"


def test_columns_have_the_type_of_their_cells():
    columns = {
        "whole": [1, 2],
        "real": [1.5, None],
        "ok": [True, False],
        "day": [DAY, DAY + datetime.timedelta(hours=9)],
        "time": [datetime.time(9, 30), None],
        "span": [datetime.timedelta(hours=30), None],
        "failed": [4, "#DIV/0!"],
        "dated": [DAY, "soon"],
        "kind": ["1,5", "a_x000B_b"],
    }
    workbook(data=[list(columns), *zip(*columns.values(), strict=True)])
    table = read()
    typed = [pa.int64(), pa.float64(), pa.bool_(), pa.timestamp("us"), pa.time32("s"), pa.duration("us")]
    assert [column.type for column in table.columns] == [*typed, MIXED, TEXT, TEXT]
    assert [column.to_pylist() for column in table.columns[:6]] == list(columns.values())[:6]
    assert list(texts(table).values())[6:] == [["4", "#DIV/0!"], ["2024-01-31", "soon"], ["1,5", "a\vb"]]


def test_formats_make_ids_and_dates_but_lose_no_number():
    book = workbook(data=[["id", "day", "odd", "kind"], [123, 45322, 20240115, "a"], [45, 45323, -5, "b"]])
    for row in book.active["A2:C3"]:
        for cell, code in zip(row, ["00000", "mm-dd-yy", "d-mmm"], strict=True):
            cell.number_format = code
    book.save("in.xlsx")
    patch("xl/styles.xml", 'numFmtId="14"', 'numFmtId="31"')  # a Chinese date
    expected = [["00123", "00045"], ["2024-01-31", "2024-02-01"], ["20240115", "-5"]]
    assert list(texts(read()).values())[:3] == expected


def test_dates_are_read_and_written_in_the_1904_system():
    book = workbook(data=[["day", "kind"], [DAY, "a"]])
    book.epoch = datetime.datetime(1904, 1, 1)
    book.save("in.xlsx")
    table = read()
    write_workbook(table.with_results({"again": table.columns[0]}), Path("out.xlsx"), None)
    assert values()[1] == [DAY, "a", DAY]


def test_the_sheet_is_chosen_by_its_header_or_its_name():
    workbook(notes=[["about", 1.5], ["kind", "wood"]], data=[["Trees"], [], *SMALL], last=SMALL)
    assert (read().sheet.title, read().above, read().lines.tolist()) == ("data", [["Trees"], []], [4, 5, 6])
    assert read(sheet="LAST").sheet.title == "last"
    with pytest.raises(ValueError, match="only 'notes', 'data', 'last'"):
        read(sheet="other")


def test_a_formula_is_read_as_its_value_or_named_if_it_has_none():
    workbook(data=[["x", "kind"], ["=1+1", "a"], ["=2+2", "b"], [3, "c"]])
    patch(SHEET, r"(1\+1</f>)(<v ?/>|<v></v>)", r"\1<v>2</v>")
    assert texts(read())["x"] == ["2", "", "3"]
    assert read().notes[0].endswith(": A3.")
    label()
    assert [row[0] for row in values()] == ["x", "=1+1", "=2+2", 3]


def test_an_excel_table_gives_the_header_and_the_rows():
    book = workbook(data=[["kind"], *([None, *row] for row in SMALL), [None, 6, 2], [], [None, "source"]])
    book.active.add_table(ExcelTable(displayName="trees", ref="B2:C6", totalsRowCount=1))
    book.active["I3"] = "aside"
    book.save("in.xlsx")
    assert texts(read()) == {"x": ["1", "2", "3"], "kind": ["a", "b", ""]}
    label()
    table = opened().tables["trees"]
    assert (table.ref, table.autoFilter.ref, table.column_names[2:]) == ("B2:H6", "B2:H5", RESULTS)
    assert (opened()["I3"].value, opened().auto_filter.ref) == ("aside", None)


def test_a_merged_cell_fills_its_range_unless_it_is_a_banner_or_a_heading():
    book = workbook(data=[["x", "kind"], ["cm"], [1, "a"], [2], ["North"], [3]])
    for cells in "B1:B2", "B3:B4", "A5:B5":
        book.active.merge_cells(cells)
    book.save("in.xlsx")
    assert texts(read())["kind"] == ["", "a", "a", "", ""]
    assert np.isin(read().lines, read().layout).tolist() == [True, False, False, True, False]


def test_an_ods_file_is_known_by_its_content_and_becomes_a_new_workbook():
    merged, hidden = 'table:number-rows-spanned="2"', 'table:visibility="collapse"'
    ods("in.xlsx", ods_row("x", "kind") + ods_row("p", "a", cell=merged) + ods_row("q", row=hidden))
    assert (texts(read()), read().hidden) == ({"x": ["p", "q"], "kind": ["a", "a"]}, [3])
    assert "Only the values" in label()[0]
    assert values()[2] == ["q", "a", "a", 0.5, False, 1, False]
    assert other_cells(read("out.xlsx")) <= other_cells(read())


@pytest.mark.parametrize("in_table", [False, True])
@pytest.mark.parametrize(("column", "stale"), [(0, False), (5, True)])
def test_a_filter_on_results_is_cleared_and_another_hides_rows(in_table, column, stale):
    book = workbook(data=SMALL)
    if in_table:
        book.active.add_table(ExcelTable(displayName="trees", ref="A1:B4"))
    book.save("in.xlsx")
    label(output="in.xlsx")
    criterion = f'<filterColumn colId="{column}"><filters><filter val="1"/></filters></filterColumn>'
    owner = "xl/tables/table1.xml" if in_table else SHEET
    patch(owner, r"(<autoFilter [^>]*)/>", rf"\1>{criterion}</autoFilter>")
    patch(SHEET, '<row r="3"', '<row r="3" hidden="1"')
    assert read().hidden == ([] if stale else [3])
    label()
    assert opened().row_dimensions[3].hidden == (b"filterColumn" in parts("out.xlsx")[owner]) == (not stale)


def _far_cell():
    book = workbook(data=SMALL)
    book.active["XFD1048576"] = 1
    book.save("in.xlsx")


def _far_column_amid_the_rows():
    book = workbook(data=[*SMALL, *([row, "a"] for row in range(700))])
    book.active["XFD300"] = 1
    book.save("in.xlsx")


def _far_cell_without_an_address():
    workbook(data=SMALL)
    patch(SHEET, "</sheetData>", f'<row r="1048576">{"<c/>" * 16_000}<c><v>1</v></c></row></sheetData>')


def _bomb():
    workbook(data=SMALL)
    with (
        zipfile.ZipFile("in.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/media/zeros", "w") as part,
    ):
        for _ in range(501):
            part.write(bytes(10**6))


def _repeated_cells():
    ods(
        "in.xlsx",
        ods_row("a", row='table:number-rows-repeated="9000"', cell='table:number-columns-repeated="9000"'),
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (_far_cell, "'data'"),
        (_far_column_amid_the_rows, "'data'"),
        (_far_cell_without_an_address, "more cells"),
        (_bomb, "unpacks"),
        (_repeated_cells, "more cells"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(make, cause):
    make()
    script = (
        "import resource as r; from fewlabel.cli import main; "
        "main('label in.xlsx --target kind --output out.csv'.split()); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], "
        "r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert re.fullmatch(rf"fewlabel: .*{cause}.*limit.*\n", done.stderr)
    assert sum(map(int, done.stdout.split())) < 500_000


def test_a_far_format_or_a_far_cell_on_another_sheet_is_no_obstacle():
    book = workbook(data=SMALL, other=[[1]])
    book["data"]["XFD1048576"].font, book["other"]["XFD1048576"] = Font(bold=True), 1
    book["data"]["D2"] = "aside"
    book.save("in.xlsx")
    label()
    assert (opened()["F4"].value, opened()["I2"].value) == (1, "aside")


@pytest.mark.parametrize(("number", "code"), [(-(10**15), "d-mmm"), (3 * 10**9, "[h]:mm")])
def test_a_date_on_which_calamine_panics_is_a_number(capfd, number, code):
    book = workbook(data=SMALL)
    book.active["A2"], book.active["A2"].number_format = number, code
    book.save("in.xlsx")
    assert (read().columns[0].to_pylist(), capfd.readouterr().err) == ([number, 2, 3], "")


def test_damage_is_one_error(capfd):
    workbook(data=SMALL)
    whole = Path("in.xlsx").read_bytes()
    Path("cut.xlsx").write_bytes(whole[: len(whole) // 2])
    patch(SHEET, "</worksheet>", "")
    for name in "cut.xlsx", "in.xlsx":
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            read(name)
    assert capfd.readouterr().err == ""


def test_a_password_is_named():
    ods("in.ods", ods_row("kind"))
    entry = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
    patch("META-INF/manifest.xml", ".+", f"<manifest:manifest>{entry}</manifest:manifest>", "in.ods")
    with pytest.raises(ValueError, match="has a password"):
        read("in.ods")


def test_a_new_workbook_holds_each_type_exactly_or_as_text():
    columns = {
        "real": (pa.array([0.1, np.inf], pa.float32()), [0.1, "inf"]),
        "long": (pa.array([2**60, 1]), [str(2**60), "1"]),
        "price": (pa.array([Decimal("1.10"), None]), [1.1, None]),
        "fine": (pa.array([Decimal("1.0000000000000001"), None]), ["1.0000000000000001", None]),
        "day": (pa.array([DAY.date(), datetime.date(1850, 1, 1)]), [DAY, "1850-01-01"]),
        "time": (pa.array([datetime.time(9, 30), None]), [datetime.time(9, 30), None]),
        "span": (pa.array([datetime.timedelta(hours=30), None]), [datetime.timedelta(hours=30), None]),
        "=text": (pa.array(["=1+1", " <&> "]), ["=1+1", " <&> "]),
    }
    cells = [column for column, _ in columns.values()]
    table = Table(Path("in.parquet"), list(columns), cells, np.arange(2), [["Title"]])
    write_workbook(table, Path("out.xlsx"), None)
    written = {name: rest for _, name, *rest in zip(*values(), strict=True)}
    assert written == {name: expected for name, (_, expected) in columns.items()}
    assert [(cell.data_type, cell.quotePrefix) for cell in opened()["H"][1:3]] == [("s", True)] * 2
    assert (opened()["A1"].value, opened().freeze_panes, other_cells(table)) == ("Title", "A3", set())
    assert not other_cells(read("out.xlsx"))


@pytest.mark.parametrize(
    "edits",
    [
        [(r' r="\w+"', "")],
        [(r'<c (r="\w+") ([^>]*?)(/?)>', r"<c \2 \1\3>"), ('"', "'")],
        [(r"<(/?)(?=\w)", r"<\1x:"), ("xmlns=", "xmlns:x=")],
        [("<row ([^>]*)>", r'<row \1 spans="1:2">'), ("><(?=/?(row|c)\\b)", ">\n  <")],
        [("</row>", "<extLst></extLst></row>"), ("</sheetData>", '<row r="9"/></sheetData>')],
        [(r'(<row r="(\d)".*?)</row>', r'\1<c r="D\2"/><c r="Z\2"></c></row>')],
    ],
)
def test_sheets_as_other_programs_write_them(edits):
    workbook(data=SMALL)
    for edit in edits:
        patch(SHEET, *edit)
    label()
    label("out.xlsx", classes=["b"])
    assert [row[:7] for row in values()[:4:3]] == [
        ["x", "kind", *RESULTS],
        [3, None, "b", 0.5, False, 1, False],
    ]
    xml = parts("out.xlsx")[SHEET].decode()
    assert re.findall(r'c r="([A-Y])4"', xml)[-5:] == list("CDEFG")
    assert not re.search("spans|</extLst><c", xml)
    order = ["cols", "sheetData", "autoFilter", "conditionalFormatting", "dataValidations", "pageMargins"]
    assert re.findall(rf"<(?:x:)?({'|'.join(order)})\b", xml) == order


def test_a_strict_workbook_stays_strict():
    workbook(data=SMALL)
    strict = b"http://purl.oclc.org/ooxml/"
    swaps = {MAIN.encode(): b"spreadsheetml/main", LINKS.encode(): b"officeDocument/relationships"}
    pattern = b"|".join(swaps)
    pack(
        "in.xlsx",
        {k: re.sub(pattern, lambda m: strict + swaps[m[0]], v) for k, v in parts("in.xlsx").items()},
    )
    label(classes=["a,b"])
    assert texts(read("out.xlsx"))["kind_predicted"] == ["a,b"] * 3
    assert not re.search(pattern, b"".join(parts("out.xlsx").values()))


def test_results_are_visible_and_look_like_the_table():
    book = workbook(data=[["x", "y"], [1, 2]])
    book.active["B1"].font = Font(bold=True)
    book.active.column_dimensions.group("C", "Z", hidden=True)
    book.save("in.xlsx")
    label()
    spans = [(each.min, each.max, each.hidden) for each in opened().column_dimensions.values()]
    assert spans == [*((k, k, False) for k in range(3, 9)), (9, 26, True)]
    assert (opened()["C1"].value, opened()["G1"].font.b) == ("kind", True)


def test_a_query_table_gains_unbound_columns():
    book = workbook(data=SMALL)
    book.active.add_table(ExcelTable(displayName="trees", ref="A1:B4", tableType="queryTable"))
    book.save("in.xlsx")
    fields = (
        '<queryTableFields count="2"><queryTableField id="1"/><queryTableField id="4"/></queryTableFields>'
    )
    refresh = f'<queryTableRefresh nextId="7">{fields}</queryTableRefresh>'
    link = f'<Relationship Id="a" Type="{LINKS}/queryTable" Target="../query.xml"/>'
    query = {
        "xl/query.xml": f"<queryTable>{refresh}</queryTable>",
        "xl/tables/_rels/table1.xml.rels": f"<Relationships>{link}</Relationships>",
    }
    pack("in.xlsx", parts("in.xlsx") | query)
    label()
    xml = parts("out.xlsx")["xl/query.xml"].decode()
    assert 'nextId="12" unboundColumnsRight="5"><queryTableFields count="7">' in xml
    columns = opened().tables["trees"].tableColumns[2:]
    pairs = [(str(each.queryTableFieldId), str(each.id)) for each in columns]
    assert re.findall(r'id="(\d+)" dataBound="0" tableColumnId="(\d+)"', xml) == pairs != []


@pytest.mark.parametrize("in_table", [False, True])
def test_notes_beside_the_table_move_aside_and_references_follow(in_table):
    book = workbook(data=SMALL, other=[["=data!D2+D2", "=SUM('data'!$A:$D)"]])
    sheet = book["data"]
    sheet["D2"], sheet["D3"], sheet["D2"].comment = 7, '=D2+A2&"D2"', Comment("why", "me")
    sheet.merge_cells("D6:E6")
    sheet.column_dimensions["D"].width = 33
    sheet.add_chart(chart := BarChart(), "E2")
    chart.add_data(Reference(sheet, 4, 2, 4, 3))
    book.defined_names["rate"] = DefinedName("rate", attr_text="data!$D$2")
    if in_table:
        sheet.add_table(ExcelTable(displayName="trees", ref="A1:B4"))
    book.save("in.xlsx")
    assert "inserted before column C" in label()[0]
    assert other_cells(read("out.xlsx")) <= other_cells(read())
    assert label("out.xlsx") == []
    sheet, written = opened(), parts("out.xlsx")
    assert (sheet.tables["trees"] if in_table else sheet.auto_filter).ref == "A1:G4"
    assert (sheet["I2"].value, sheet["I3"].value, sheet["I2"].comment.text) == (7, '=I2+A2&"D2"', "why")
    assert (str(sheet.merged_cells), sheet.column_dimensions["I"].width) == ("I6:J6", 33)
    assert values(place=1) == [["=data!I2+D2", "=SUM('data'!$A:$I)"]]
    assert sheet.parent.defined_names["rate"].value == "data!$I$2"
    assert b"$I$2:$I$3" in written["xl/charts/chart1.xml"]
    assert b"<col>9</col>" in written["xl/drawings/drawing1.xml"]


def test_only_references_to_moved_cells_change():
    same = "LOG10(B1)+[1]Sheet!D1+'D1'!D1+T[D1]+T[[#All],[D1]]+D1x+1E5+other!D1:E1+3:4"
    move = Insertion("it's", across=True, at=2, count=1)
    assert move._formula(f"{same}+'it''s'!D1+B1:$Z$9", own=True) == f"{same}+'it''s'!E1+B1:$AA$9"


@pytest.mark.parametrize("obstacle", ["table", "formula"])
def test_what_an_insertion_would_split_is_refused(obstacle):
    book = workbook(data=[*SMALL, [], ["p", "q", "r"], [1, "=A7", 3]])
    book.active.add_table(ExcelTable(displayName="trees", ref="A1:B4"))
    book.active["D2"] = "aside"
    if obstacle == "table":
        book.active.add_table(ExcelTable(displayName="wide", ref="A6:C7"))
    book.save("in.xlsx")
    patch(SHEET, "<f>", '<f t="shared" si="0" ref="B7:C7">')
    with pytest.raises(ValueError, match=f"no room.*the {obstacle} .*would be split"):
        label()


def test_without_a_header_one_is_inserted():
    workbook(one=[["=two!A2"]], two=[[2, "b"], [3, "c", "=A1+A2"], [4, "c", 1]])
    label(has_header=False, target="column2")
    assert values() == [["=two!A3"]]
    assert values(place=1)[::2] == [
        ["column1", "column2", "column3", *RESULTS],
        [3, "c", "=A2+A3", "a", 0.5, False, None, False],
    ]
    label("out.xlsx", "again.xlsx", has_header=False, target="column2")
    assert values("again.xlsx", 1) == values(place=1)


@pytest.mark.parametrize("classes", [["a,b", 'c"'], ["=1+1"], [f"class {i}" for i in range(40)]])
def test_awkward_classes_are_offered_from_one_hidden_sheet(classes):
    workbook(data=SMALL)
    label(classes=[*classes, "gone"])
    label("out.xlsx", classes=classes)
    sheet, helper = openpyxl.load_workbook("out.xlsx").worksheets
    (rule,) = sheet.data_validations.dataValidation
    assert (rule.formula1, rule.showErrorMessage) == (f"'{helper.title}'!$A$1:$A${len(classes)}", False)
    assert (helper.sheet_state, [cell.value for cell in helper["A"]]) == ("hidden", classes)
    assert not other_cells(read("out.xlsx"))
    assert not read("out.xlsx").notes


def test_the_users_own_drop_down_and_highlights_stay():
    book = workbook(data=SMALL)
    book.active.add_data_validation(DataValidation("list", '"a,z"', sqref="B2:B99", prompt="one\ntwo"))
    book.active.conditional_formatting.add("A2:A4", FormulaRule(["A2>1"], font=Font(bold=True)))
    book.save("in.xlsx")
    label()
    label("out.xlsx")
    assert [(each.formula1, each.prompt) for each in opened().data_validations.dataValidation] == [
        ('"a,z"', "one\ntwo")
    ]
    assert [len(each.rules) for each in opened().conditional_formatting] == [1, 2]


def test_macros_stay_in_an_xlsm_file_only():
    workbook(data=SMALL)
    link = '<Relationship Id="m" Type="http://schemas.microsoft.com/office/2006/relationships/vbaProject"'
    patch("xl/_rels/workbook.xml.rels", "(?=</Rel)", f'{link} Target="vbaProject.bin"/>')
    kind = '<Default Extension="bin" ContentType="application/vnd.ms-office.vbaProject"/>'
    patch("[Content_Types].xml", "(?=</Types)", kind)
    pack("in.xlsx", parts("in.xlsx") | {"xl/vbaProject.bin": b"code"})
    assert label(output="out.xlsm") == []
    assert parts("out.xlsm")["xl/vbaProject.bin"] == b"code"
    assert b"macroEnabled" in parts("out.xlsm")["[Content_Types].xml"]
    assert "macros" in label("out.xlsm")[0]
    assert not re.search("vbaProject|macroEnabled", str(parts("out.xlsx")))


@pytest.mark.parametrize("edit", ["sheet", "value", "note", "formula", "comment"])
def test_the_fingerprint_notices_work_outside_the_table(edit):
    book = workbook(data=SMALL, other=[[1]])
    book["data"].add_table(ExcelTable(displayName="trees", ref="A1:B4"))
    book.save("in.xlsx")
    label()
    assert other_cells(read("out.xlsx")) <= other_cells(read())
    book = openpyxl.load_workbook("out.xlsx")
    if edit == "sheet":
        book.create_sheet()["A1"] = 1
    elif edit == "comment":
        book["data"]["A2"].comment = Comment("check", "me")
    else:
        book["other" if edit == "value" else "data"]["A9"] = "=SUM(A2:A4)" if edit == "formula" else 2
    book.save("out.xlsx")
    assert not other_cells(read("out.xlsx")) <= other_cells(read())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_error():
    workbook(data=SMALL)
    with pytest.raises(OSError, match="No space"):
        label(output="/dev/full")


def rich_workbook():
    body = [
        [*x.tolist(), f"=A{row}*2", NAMES[y] if y >= 0 else None]
        for row, (x, y) in enumerate(zip(X, Y, strict=True), 2)
    ]
    book = workbook(data=[["a", "b", "c", "twice", "kind"], *body], summary=[["=COUNT(data!I:I)"]])
    imsave(picture := io.BytesIO(), np.eye(4), format="png")
    book["data"].add_image(Image(picture), "L2")
    book["data"].add_data_validation(DataValidation("list", '"1,2"', sqref="C2:C121"))
    book["data"]["A1"].comment = Comment("in metres", "me")
    book.save("in.xlsx")
    patch(SHEET, "</f>(<v ?/>|<v></v>)", "</f><v>7</v>")


def run(source, output):
    assert (
        main(["label", source, "--target", "kind", "--output", output, "--method", "llgc", "--next", "5"])
        == 0
    )


def test_three_rounds_leave_the_rest_of_a_workbook_as_it_was():
    rich_workbook()
    original, names = parts("in.xlsx"), ["in.xlsx", "1.xlsx", "2.xlsx", "3.xlsx"]
    for turn in 1, 2, 3:
        run(names[turn - 1], names[turn])
        rows = values(names[turn])[1:]
        assert [row[5] for row in rows] == [NAMES[code] for code in TRUTH]
        assert sum(row[4] is not None for row in rows) == 10 + 5 * turn
        for place in [place for place, row in enumerate(rows) if row[8]]:
            typed = f'<c r="E{place + 2}" t="inlineStr"><is><t>{NAMES[TRUTH[place]]}</t></is></c>'
            patch(SHEET, f'(?=<c r="F{place + 2}")', typed, names[turn])

    written = parts("3.xlsx")
    assert written.keys() == original.keys()
    changed = {name for name in original if written[name] != original[name]}
    assert changed == {SHEET, "xl/styles.xml", "xl/workbook.xml"}
    assert written["xl/styles.xml"] == parts("1.xlsx")["xl/styles.xml"]
    own = re.compile(rb'<c r="[A-D]\d.*?</c>')
    assert own.findall(written[SHEET]) == own.findall(original[SHEET])
    sheet = opened("3.xlsx")
    rules = {str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation}
    assert rules == {"C2:C121": '"1,2"', "E2:E121": '"ash,chêne,elm"'}
    assert (len(sheet._images), sheet.auto_filter.ref) == (1, "A1:J121")
    assert [len(each.rules) for each in sheet.conditional_formatting] == [2]
    assert sheet.parent.calculation.fullCalcOnLoad


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_outputs_and_its_copies_are_taken_up_again(tmp_path):
    def convert(kind, *names):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", "saved", *names]
        subprocess.run(command, check=True, capture_output=True, timeout=300)

    rich_workbook()
    run("in.xlsx", "edited.xlsx")
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([*row[:3], row[4] and f"={row[4]}, tall"] for row in values("in.xlsx")[1:])
    Path("in.csv").write_text("a,b,c,kind\n" + Path("in.csv").read_text("utf-8"), "utf-8")
    run("in.csv", "new.xlsx")
    convert("xlsx", "edited.xlsx", "new.xlsx")
    convert("xls", "edited.xlsx")
    assert openpyxl.load_workbook("saved/edited.xlsx", data_only=True)["summary"]["A1"].value == 5
    assert texts(read("saved/edited.xls"))["kind_next"] == texts(read("edited.xlsx"))["kind_next"]
    for name, drop_downs in ("edited.xlsx", 2), ("new.xlsx", 1):
        before, after = texts(read(name)), texts(read(f"saved/{name}"))
        assert [after[each] for each in ("kind", *RESULTS)] == [before[each] for each in ("kind", *RESULTS)]
        run(f"saved/{name}", f"again-{name}")
        sheet = opened(f"again-{name}")
        assert (len(sheet.parent.worksheets), len(sheet.data_validations.dataValidation)) == (2, drop_downs)
        assert [len(each.rules) for each in sheet.conditional_formatting] == [2]
        assert parts(f"again-{name}")[SHEET].count(b'errorTitle="fewlabel"') == 1
