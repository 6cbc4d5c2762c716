"""Fuzzes the writing of results into a workbook.

Each case lays out a small table among titles, notes, formulas, merges, filters and rules, and adds results
twice over. That must be refused with a ValueError, or give a file that openpyxl opens, with every value of
the input, the results in their rows and no new formula. Some cases spoil the input's XML, and ask only for a
ValueError, or for no more malformed parts than they had.
"""

import random
import re
import tempfile
import zipfile
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.utils import get_column_letter
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table
from running import fuzz

from fewlabel.columns import as_text
from fewlabel.tables import RESULTS, Aids, Reading, read_table, write_table

NAMES = [f"kind_{result}" for result in RESULTS]
CLASSES = [
    "a",
    "=1+1",
    "@x",
    "<b>&amp;",
    'say "a, b"',
    "_x0041_",
    "two\nlines",
    "\x07",
    "😀",
    "]]>",
    "z" * 300,
]
VALUES = [None, 1, -2.5, 1e300, True, datetime(2024, 1, 31), "text", "<&>", "007"]
PIECES = [b"", b"0", b"-1", b"99999999999", b"XFD1048576", b"A0", b"B2:A1", b"x", b"&", b"<", b"\xff"]


def area(rng, top, left, rows, columns):
    top, left = max(top + rng.randint(-1, 1), 1), max(left + rng.randint(-1, 1), 1)
    return f"{get_column_letter(left)}{top}:{get_column_letter(left + columns - 1)}{top + rows - 1}"


def lay_out(rng, path):
    book = openpyxl.Workbook()
    sheet, top, left = book.active, rng.randint(1, 4), rng.randint(1, 3)
    sheet.title, rows = rng.choice(["Data", "it's <here>", "A1"]), rng.randint(2, 6)
    lines = [["x", "y", "kind"], *([at, rng.choice(VALUES), rng.choice(["a", None])] for at in range(rows))]
    for row, line in enumerate(lines, top):
        for place, value in enumerate(line, left):
            sheet.cell(row, place, value)
    whole = f"{get_column_letter(left)}{top}:{get_column_letter(left + 2)}{top + rows}"
    if (frame := rng.random()) < 0.3:
        sheet.add_table(Table(displayName="Rows", ref=whole))
    elif frame < 0.5:
        sheet.auto_filter.ref = whole
    for _ in range(rng.randint(0, 5)):
        span = area(rng, top + rng.randint(0, rows), left + rng.randint(4, 9), *rng.choices([1, 2], k=2))
        cell, move = sheet[span.partition(":")[0]], rng.randrange(7)
        link = "'{}'!{}".format(sheet.title.replace("'", "''"), span)
        if cell.coordinate in sheet.merged_cells:
            continue
        if move < 2:
            cell.value = ["note", f"=SUM({whole})"][move]
        elif move == 2 and all(one.isdisjoint(type(one)(sheet, span)) for one in sheet.merged_cells.ranges):
            sheet.merge_cells(span)
        elif move == 3:
            cell.comment = Comment("look", "")
        elif move == 4:
            sheet.add_data_validation(DataValidation("list", '"a,b"', sqref=rng.choice([span, whole])))
        elif move == 5:
            sheet.conditional_formatting.add(span, FormulaRule(formula=[f"{cell.coordinate}>0"]))
        elif move == 6:
            book.defined_names["place"] = DefinedName("place", attr_text=link)
            book.create_sheet()["A1"] = f"=SUM({link})"
    book.save(path)


def spoil(rng, path):
    """An attribute's value, or a whole tag."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}
    name = rng.choice([name for name in parts if "theme" not in name] + ["xl/worksheets/sheet1.xml"] * 6)
    pattern = rng.choice([rb'(?<==")[^"]*', rb"<[^>]*>"])
    start, end = rng.choice(list(re.finditer(pattern, parts[name]))).span()
    parts[name] = parts[name][:start] + rng.choice(PIECES) + parts[name][end:]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def add_results(source, output, rng):
    table, classes = read_table(source, ["kind"], Reading()), rng.sample(CLASSES, rng.randint(2, 4))
    if "kind" not in table.names:
        raise ValueError("no label column")
    rows = len(table.lines)
    predicted = rng.choices(classes, k=rows)
    results = [predicted, [0.5] * rows, [False] * rows, list(range(rows)), [False] * rows]
    table = table.with_results(dict(zip(NAMES, map(pa.array, results), strict=True)))
    target, *flags = map(table.names.index, ["kind", *NAMES[2:4]])
    write_table(table, output, Reading(), Aids(target, classes, *flags))
    return predicted


def contents(path):
    """The values, and the number of formulas."""
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows() for cell in row]
    values = Counter(cell.value for cell in cells if cell.data_type != "f" and cell.value is not None)
    return values, sum(cell.data_type == "f" for cell in cells)


def malformed(path):
    """The parts that are not XML."""
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        for name in archive.namelist():
            with suppress(ElementTree.ParseError):
                ElementTree.fromstring(archive.read(name))
                names.remove(name)
    return names


def texts(path):
    table = read_table(path, ["kind"], Reading())
    return dict(zip(table.names, (as_text(column).to_pylist() for column in table.columns), strict=True))


def run_case(folder, number):
    rng, (source, middle, output) = random.Random(number), (Path(folder.name, f"{x}.xlsx") for x in "abc")
    lay_out(rng, source)
    if is_spoiled := rng.random() < 0.4:
        spoil(rng, source)
    try:
        add_results(source, middle, rng)
    except ValueError:
        return "spoiled and refused" if is_spoiled else "refused"
    if is_spoiled:
        assert malformed(middle) <= malformed(source)
        return "spoiled and written"
    predicted = add_results(middle, output, rng)
    (values, formulas), (kept, formulas_now) = contents(source), contents(output)
    assert not values - kept
    assert formulas_now == formulas
    before, after = map(texts, (source, output))
    assert all(after[name] == before[name] for name in ("x", "y", "kind"))
    assert after[NAMES[0]] == predicted
    return "written"


def prepare():
    case = partial(run_case, tempfile.TemporaryDirectory())
    case(0)
    return case


if __name__ == "__main__":
    fuzz(__doc__, prepare)
