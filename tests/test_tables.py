"""Reading files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import math
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewlabel.columns import TEXT, Number, plain, read_numbers
from fewlabel.columns._numbers import read_amount
from fewlabel.columns._schema import read_column
from fewlabel.tables import Reading, Records, _csv, _table, read_table, unique_names
from fewlabel.tables._splitter import Splitter
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._options import Options
from fewlabel.workflows._target import read_classes, read_target
from trees import ELM, NAMES, Y, as_text, edited, european, rows


@pytest.fixture
def read(tmp_path):
    """The features, each row's label or None, and the notes of a table, text or bytes."""

    def run(content, name="in.csv", target="kind", unlabeled=None, **reading):
        content = as_text(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        records = Records.of(read_table(tmp_path / name, [target], Reading(**reading)))
        column = records.table.find(target)
        labels = read_target(records, column, unlabeled)
        features = FeatureColumns.to_learn(records, [column], Options(reading=Reading(**reading)))
        frame, values = features.frame, {}
        for cells in frame.columns:
            found = read_column(cells, frame)
            if isinstance(found, Number):
                values[cells.name] = found.read(cells, frame)[0]
                found.encode(cells, frame)
            else:
                values[cells.name] = [plain(text) for text in cells.text.to_pylist()]
        return (
            pd.DataFrame(values),
            labels.y.tolist(),
            " ".join(records.notes + features.notes() + labels.notes),
        )

    return run


def assert_is_the_trees(frame, labels):
    header, *body = rows()
    expected = pd.DataFrame(body, columns=header).astype(dict.fromkeys(header[1:4], float))
    assert frame.to_numpy().tolist() == expected.drop(columns="kind").to_numpy().tolist()
    assert labels == [[*NAMES, None][code] for code in Y]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SAVINGS = {
    "clean": as_text,
    "windows": lambda table: "\ufeff" + as_text(table, lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "old mac": lambda table: as_text(table, lineterminator="\r"),
    "tabs": lambda table: as_text(table, delimiter="\t"),
    "bars": lambda table: as_text(table, delimiter="|"),
    "european": european,
    "title": lambda table: "Trees, kind, of wood\n\n" + as_text(table),
    "details": lambda table: "sep=;\nTarget;kind\n" + european(table),
    "two headers": lambda table: as_text([["tree", "size", "", "", "", ""], *table]),
    "units": lambda table: as_text([table[0], ["", "m", "kg/m3", "-", "", ""], *table[1:]]),
    "survey": lambda table: as_text([table[0], ["", *["Response"] * 5], *table[1:]]),
    "question and id": lambda table: as_text(
        [table[0], [f"Your {name}?" for name in table[0]], ["{}"] * 6, *table[1:]]
    ),
    "excel csv": lambda table: as_text(table, lineterminator="\r\n").encode("cp1252"),
    "unicode text": lambda table: as_text(table, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "gzip under a plain name": lambda table: gzip.compress(as_text(table).encode()),
    "bzip2": lambda table: bz2.compress(as_text(table).encode()),
    "xz": lambda table: lzma.compress(as_text(table).encode()),
    "zip": lambda table: zipped({"a/in.csv": as_text(table), "__MACOSX/a/._in.csv": "x"}),
    "totals": lambda table: as_text([*table, ["Total", "3.5", "9", "", "", ""]]),
    "fence": lambda table: f"```csv\n{as_text(table)}```\n",
    "gaps": lambda table: as_text([*table[:9], [], [""] * 6, ["  "], table[0], *table[9:], []]),
    "spaces": lambda table: as_text([[f" {cell}\u00a0" for cell in row] for row in table]),
    "spaced quotes": lambda table: "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in table),
    "closing commas": lambda table: as_text([[*row, ""] for row in table]),
    "closing comma in header": lambda table: as_text([[*table[0], ""], *table[1:]]),
    "blanks left off": lambda table: as_text(table).replace(",\n", "\n"),
    "capitals": lambda table: as_text(edited(0, 5, "Kind", edited(ELM, 5, "Elm.", table))),
    "accents apart": lambda table: as_text(table).replace("ê", "e\u0302", 1),
    "pandas index": lambda table: as_text([[i or "", *row] for i, row in enumerate(table)]),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, saving):
    assert_is_the_trees(*read(SAVINGS[saving](rows()))[:2])


def test_gzip_other_encodings_and_no_header(read):
    text = as_text(rows())
    assert_is_the_trees(*read(gzip.compress(text.encode()), "in.CSV.GZ")[:2])
    assert_is_the_trees(*read(text.encode("utf-16"), encoding="utf-16")[:2])
    assert_is_the_trees(*read(european(rows()).split("\n", 1)[1], "data", "6", has_header=False)[:2])


@pytest.mark.parametrize("texts", [['"Hi" she said', "b", "c"], ['"open', "b", 'closed"'], ["a", "b", '"c']])
def test_stray_quotation_marks_between_tabs_lose_no_row(read, texts):
    frame, labels, _ = read("".join(f"x\t{text}\n" for text in texts), target="1", has_header=False)
    assert (frame["column2"].tolist(), labels) == (texts, ["x"] * 3)


LINES = st.tuples(
    st.sampled_from(
        [
            "",
            "1,a",
            "NA, ",
            "\ufeff\0,\u2028",
            ",",
            '"",""',
            '"1,5","é ""b"""',
            '""',
            '1,a"b',
            '"a\r\nb",c',
            '"a\\","b"',
        ]
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
)


@given(st.lists(LINES.map("".join), min_size=1, max_size=8), st.integers(1, 30))
def test_rows_are_those_of_the_standard_library_however_the_bytes_are_cut(lines, size):
    text, splitter, found = "x,kind\n" + "".join(lines), Splitter("utf-8"), []
    for at in range(0, len(data := text.encode()) + size, size):
        splitter.add(data[at : at + size], final=at >= len(data))
        rows = splitter.take(patient=at < len(data))
        found += zip(rows.cells.to_pylist(), rows.lines[1:].tolist(), strict=True)
    reader = csv.reader(io.StringIO(text, newline=""))
    assert found == [(row or [""], reader.line_num + 1) for row in reader]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", word) for word in ["chêne", "España", "£12", "25°C", "København"]),
        *(("utf-8", word) for word in ["Ã©", "ÄÖÜäöü éèêë", "€;£", "🙂☃"]),
        ("cp1250", "Łódź Kraków zażółć"),
        ("cp1251", "Москва, платеж не прошел"),
        ("cp932", "東京の支払いに失敗しました"),
    ],
)
def test_the_encoding_is_detected_and_named(read, encoding, word):
    frame, _, notes = read(as_text([["x", "kind"], *[[word, "a"], ["other", "b"]] * 9]).encode(encoding))
    assert frame["x"][0] == word
    assert (f"Read as {encoding} text" in notes) == (encoding != "utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_into_a_file_and_across_blocks(read, monkeypatch, encoding):
    monkeypatch.setattr(_csv, "_BLOCK", 1000)
    table = [["x", "kind"], *[["plain", "a"]] * 400, *[["déjà vu\nété", "b"]] * 400]
    assert read(as_text(table).encode(encoding))[0]["x"].tolist() == [row[0] for row in table[1:]]


def test_a_survey_has_a_second_header_above_its_answers(read):
    answers = [[10**9 + 7 * i, ["often", "never"][i % 2], ["Yes", "No", ""][i % 3]] for i in range(60)]
    _, labels, notes = read([["id", "cycles", "kind"], ["", "Response", "Response"], *answers])
    assert (set(labels), "line 2" in notes) == ({"Yes", "No", None}, True)
    assert read([["id", "cycles", "kind"], ["", "often", "Maybe"], *answers])[1][0] == "Maybe"


def test_quotation_marks_may_be_escaped_with_a_backslash_where_the_whole_file_does_so(read):
    cells = read('x,kind\n"5\\", wide",a\n"say \\"no\\"",b\n"C:\\\\a\\b",b\n')[0]["x"]
    assert cells.tolist() == ['5", wide', 'say "no"', "C:\\a\\b"]
    assert read('x,kind\n"C:\\",a\n"\\\\a, b",b\n')[0]["x"].tolist() == ["C:\\", "\\\\a, b"]


def test_a_valid_cell_that_looks_like_two_rows_is_kept_and_noted(read):
    frame, _, notes = read('x,note,kind\n1,"Hi, Bo\nthanks, Al",a\n2,b,b\n')
    assert frame["note"].tolist() == ["Hi, Bo\nthanks, Al", "b"]
    assert "line 2" in notes


def test_a_short_row_is_unlabelled_and_its_shifted_numbers_are_not_believed(read):
    table = edited(1, 4, "two\nlines", rows((*NAMES, "?")))
    del table[ELM][1]
    frame, labels, notes = read(table)
    assert (len(labels), labels[ELM - 1]) == (120, None)
    assert frame.iloc[ELM - 1, 1:4].isna().all()
    assert f"unlabelled: line {ELM + 2}." in notes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1|2|NA||#DIV/0!|-", [1, 2, None, None, None, None]),
        ("1|about 2|3", [1, None, 3]),
        ("00123|456", ["00123", "456"]),
        ("12345678901234567|12345678901234568", ["12345678901234567", "12345678901234568"]),
        ("2|3|4|5more|5more", ["2", "3", "4", "5more", "5more"]),
        ("1,250|2,5", [1.25, 2.5]),
        ("1,250|1,000,000", [1250, 1e6]),
        ("1.250|2.000,5", [1250, 2000.5]),
        ("TRUE|False|?", ["True", "False", "?"]),
        ("é|e\u0301", ["é", "é"]),
        ("a b|a\u00a0b", ["a b", "a b"]),
        ("1.2.3|2024-01-31", ["1.2.3", "2024-01-31"]),
    ],
)
def test_what_a_column_holds(read, cells, expected):
    frame, _, _ = read([["x", "kind"], *([cell, "a"] for cell in cells.split("|"))])
    assert [None if pd.isna(value) else value for value in frame["x"]] == expected


def test_a_word_among_numbers_is_reported(read):
    assert "column 'height': 'tall' in line 4." in read(edited(3, 1, "tall"))[2]


def test_other_columns_or_the_user_settle_the_decimal_mark(read):
    assert read("x;y;kind\n1.250;0,5;a\n949;2;b\n")[0]["x"].tolist() == [1250, 949]
    assert read("x;kind\n1,250;a\n949;b\n", decimal_mark=",")[0]["x"].tolist() == [1.25, 949]
    late = "x;kind\n" + "1,250;a\n" * 3001 + "0,5;b\n" + "1,250;a\n" * 9
    assert read(late)[0]["x"].max() == 1.25


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"),
    [
        ("1.5", 1.5, 1.5),
        ("+1,5", 1.5, 1.5),
        ("1,250", 1250, 1.25),
        ("1.250,5", 1250.5, 1250.5),
        ("1,23,456", 123456, 123456),
        ("0,125", 0.125, 0.125),
        ("\u22122 000", -2000, -2000),
        ("($1,250.50)", -1250.5, -1250.5),
        ("4,5-", -4.5, -4.5),
        ("45 %", 0.45, 0.45),
        ("\uff11\uff0e\uff15", 1.5, 1.5),
        ("+1e3", 1000, 1000),
        *((cell, np.nan, np.nan) for cell in ["nan", "inf", "1e999", "1_0", "0x10", "1-2", "5\u00b2", ""]),
    ],
)
def test_numbers(cell, with_point, with_comma):
    found = [read_numbers(pa.array([cell], TEXT), mark)[0] for mark in ".,"]
    np.testing.assert_array_equal(found, [with_point, with_comma])
    np.testing.assert_array_equal(read_numbers(pa.array(["1"] * 100 + [cell], TEXT), ".")[-1], with_point)


@given(st.lists(st.text("0123456789.,-+e %$()", max_size=7), max_size=30), st.sampled_from(".,"))
def test_a_column_of_numbers_reads_as_its_cells_do(cells, mark):
    amounts = [read_amount(cell, mark) for cell in cells]
    expected = [
        value / {"": 1, "%": 100}.get(unit, np.nan) if math.isfinite(value) else np.nan
        for value, unit in amounts
    ]
    np.testing.assert_array_equal(read_numbers(pa.array(cells, TEXT), mark), expected)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_is_read_exactly(number):
    assert read_numbers(pa.array([repr(number).replace(".", ",")], TEXT), ",")[0] == number
    grouped = f"{number:,.2f}"
    assert math.isclose(read_amount(grouped, ",")[0], number, abs_tol=0.00501)


@given(st.lists(st.sampled_from(["a", " a", "a (2)", "", "column1", "column2"]), max_size=8))
def test_every_column_gets_a_name_of_its_own(header):
    assert len(set(unique_names(header))) == len(header)


@pytest.mark.parametrize(
    ("counts", "unlabeled", "classes", "said"),
    [
        ({"a": 3, "b": 3, "NA": 50}, None, "a b", "'NA' was read as unlabelled"),
        ({"0": 3, "1": 3, "-1.0": 50}, None, "0 1", "unlabelled"),
        ({"EU": 3, "NA": 3, "nan": 3, "": 50}, None, "nan EU NA", "as a class"),
        ({"-1": 3, "10": 3, "9": 3, "": 50}, None, "-1 9 10", "as a class"),
        ({"a": 3, "NA": 50}, [""], "NA a", ""),
        ({"a": 3, "b": 3, "todo": 50}, ["todo"], "a b", ""),
        ({"a": 3, "todo": 50}, ["tood"], "a todo", "If you meant 'todo'"),
        (dict.fromkeys(map(str, range(30)), 1), None, " ".join(map(str, range(30))), "hardly repeat"),
        ({"1": 3, "1.0": 2, "2": 3}, None, "1 2", "'1.0' was read as '1'"),
        ({"cat": 5, "Cat": 1, "dog": 5}, None, "cat dog", "'Cat' was read as 'cat'"),
        ({"cat": 90, "Cat": 3, "CAT.": 2, "dog": 5}, None, "cat dog", "'CAT.' was read as 'cat'"),
        ({"AA": 5, "Aa": 5, "aa": 5}, None, "AA Aa aa", "separate classes"),
        ({"AA": 20, "Aa": 9, "aa": 1, "b": 4}, None, "AA Aa aa b", "separate classes"),
        (
            {"Transfer": 20, "Tranfer": 1, "Card": 9},
            None,
            "Card Tranfer Transfer",
            "Is 'Tranfer' (rows: 1) meant as 'Transfer'?",
        ),
        ({"Transfer": 300, "Tranfer": 6}, None, "Tranfer Transfer", "meant as 'Transfer'?"),
        ({"Transfer": 3, "Tranfer": 1}, None, "Tranfer Transfer", "meant as 'Transfer'?"),
        ({"yes": 9, "yse": 1, "no": 9}, None, "no yes yse", "meant as 'yes'?"),
        ({"a": 5, "b": 5, "a;b": 1}, None, "a a;b b", "takes one label"),
        ({"A": 20, "a": 1}, None, "A a", "separate classes"),
        ({"A": 2, "a": 1, "b": 1}, None, "A a b", "separate classes"),
    ],
)
def test_which_values_are_classes(counts, unlabeled, classes, said):
    _, found, notes = read_classes("kind", Counter(counts), unlabeled)
    assert found == classes.split()
    assert said in " ".join(notes)


def test_classes_that_only_look_like_slips_or_lists_get_no_note():
    pairs = [("level 1", "level 2"), ("type A", "type B"), ("male", "female"), ("cat", "car")]
    for counts in (
        *({usual: 20, rare: 1} for usual, rare in pairs),
        dict.fromkeys(["a|x", "a|y", "b|x", "b|y", "a", "b"], 5),
    ):
        assert read_classes("kind", Counter(counts), None)[2] == []


REFUSALS = [
    (
        [["x", "kind"], *([1, label] for label in ["card", "card; lost", "lost; card; pin", "pin; lost"])],
        "takes one label",
    ),
    (zipped({"a.csv": "x", "b.csv": "y"}), "holds 2 files"),
    ("<html><table><tr><td>kind", "web page"),
    (edited(0, 5, "kinds"), "Did you mean 'kinds'"),
    (edited(0, 5, "species"), "The columns are 'id', 'height'"),
    (edited(9, 5, "kind", edited(0, 5, "species")), "no column named 'kind'"),
    ("\tsome text\n" * 12 + "kind\tmore text\n\tlast\n", "--no-header"),
    (edited(0, 4, "kind"), "Several columns"),
    (edited(ELM, 5, "", rows((*NAMES, "?"))), "--unlabeled"),
    ([["x", "kind"], *([1, i] for i in range(300))], "measurement or an identifier"),
    (as_text(rows()) + "1,2,3,4,5,6,7\n", "line 122: 7 fields"),
    (as_text(rows()).replace("note 5,", '"note 5,'), "line 7"),
    ('x,note,kind\n1,",a\n2,,b\n3,",b\n', "line 2: its quotation marks"),
    ("x;kind\n1,250;a\n3,500;b\n", "--decimal"),
    ("x;kind\n949;a\n1.250;b\n", "line 3"),
    ("kind\na\nb\n", "no column left"),
    ("x,kind\n", "no rows"),
    ("\ufeff\n", "empty"),
    ("", "empty"),
    (as_text(rows()).encode() * 600 + b"\xff,,,,,\n", "line 72601 is not utf-8 text.*--encoding"),
    ("x,kind\n1,a\n".encode("utf-16-le"), "--encoding"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_a_refusal_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.gz", "gzip"), ("a.xlsx", "damaged"), ("a.parquet", "as Parquet"), ("a.numbers", "not supported")],
)
def test_a_damaged_or_foreign_file(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(gzip.compress(as_text(rows()).encode())[:-20], name)


def test_input_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(ValueError, match="limit is 16,384"):
        read([["kind", *range(_table.MAX_COLUMNS)]] * 2)
    monkeypatch.setattr(_csv, "MAX_BYTES", 4000)
    monkeypatch.setattr(_csv, "MAX_LINES", 99)
    for content, name in [
        (b"a\n" * 100, "a.csv"),
        (b"a" * 5000, "a.csv"),
        (gzip.compress(b"a" * 5000), "a.gz"),
    ]:
        with pytest.raises(ValueError, match="the limit"):
            read(content, name)
