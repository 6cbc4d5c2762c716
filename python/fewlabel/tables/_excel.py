"""Excel workbooks. A formula is read, and written, as the value that it last had, if it had any."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from fewlabel.columns._arrow import MIXED, TEXT, Column, as_text, is_number, some, to_numpy
from fewlabel.tables._names import TOP_ROWS, count_expected, find_header, fold, numbered
from fewlabel.tables._numbers import read_plain, without_loss
from fewlabel.tables._table import MAX_COLUMNS, Reading, Table, check_size, progress

MAX_ROWS, MAX_CHARACTERS = 1_048_576, 32_767  # Excel's own
MAX_CELLS, MAX_UNPACKED_BYTES = 10_000_000, 500 * 10**6
# The format spells as _x000B_ what XML cannot hold, and the first character of text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SPELLED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_FORMULA = re.compile(rb"[<:]f[ >]")


def read_excel(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    lost = fragile_parts(path)
    with _opened(path) as file:
        book = openpyxl.load_workbook(file, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    cells = {title: filled for title, sheet in sheets.items() if (filled := _filled_cells(sheet))}
    if not cells:
        raise ValueError(f"{path} is empty.")
    tops = {title: _top_rows(filled) for title, filled in cells.items()}
    titles = [title for title in cells if reading.sheet is None or fold(title) == fold(reading.sheet)]
    if not titles:
        raise ValueError(
            f"{path} has no sheet {reading.sheet!r} with data, only {some([*map(repr, cells)])}."
        )

    def merit(title: str) -> tuple[int, ...]:
        """A sheet that only describes the columns has their names further down than its first full row."""
        top, visible = tops[title], sheets[title].sheet_state == "visible"
        start, _ = find_header(top, expected, True)
        found = count_expected(top[start], expected)
        return (
            (found, start == find_header(top, [], True)[0], visible)
            if found
            else (0, visible, len(cells[title]))
        )

    title = max(titles, key=merit)
    sheet, top = sheets[title], tops[title]
    start, has_header = find_header(top, expected, reading.has_header)
    first = start + has_header  # rows count from 0 here

    height = max(row for row, _ in cells[title]) + 1
    widths = [column + 1 for row, column in cells[title] if row >= start]
    width = max(widths + [merged.max_col for merged in sheet.merged_cells.ranges if merged.max_row > start])
    check_size(path, height, width, MAX_CELLS)
    columns = [
        _column([cells[title].get((row, column)) for row in range(first, height)]) for column in range(width)
    ]
    header = (top[start] + [""] * width)[:width] if has_header else numbered(width)
    lines, short = np.arange(first, height) + 1, np.zeros(height - first, bool)
    notes = [f"Read sheet {title!r}; --sheet names another."] if len(titles) > 1 else []
    if "formulas" in lost and (blanks := _restore_uncalculated(book, path)[title]):
        notes.append(f"Formulas without a value, read as blank until Excel saves the file: {some(blanks)}.")
    # Without a header the sheet has no row for the results' names, so a new one is written.
    return Table(path, header, columns, lines, short, top[:start], notes, sheet=sheet if has_header else None)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
        try:
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked <= MAX_UNPACKED_BYTES:
                yield file
                return
        except MemoryError:
            raise
        except Exception as error:  # a damaged file fails in the zip, XML or workbook layer, each in its way
            raise ValueError(f"{path} is damaged, has a password or is no workbook ({error}).") from error
    raise ValueError(
        f"{path} unpacks to {unpacked / 1e6:,.0f} MB; the limit is {MAX_UNPACKED_BYTES // 10**6} MB. "
        "Save the sheet as CSV."
    )


def fragile_parts(path: Path) -> list[str]:
    """What a workbook has that its copy may lack."""
    with _opened(path) as file, zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        formulas = any(_FORMULA.search(archive.read(name)) for name in names if "worksheets/" in name)
    return ["formulas"] * formulas + ["drawings"] * any("drawings/drawing" in name for name in names)


def _restore_uncalculated(book: Any, path: Path) -> dict[str, list[str]]:
    """Put back each formula that has no value to stand in for it. Gives their cells, by sheet."""
    with _opened(path) as file:
        formulas = openpyxl.load_workbook(file)
    restored: dict[str, list[str]] = {sheet.title: [] for sheet in book.worksheets}
    for sheet in book.worksheets:
        for formula in _stored_cells(formulas[sheet.title]):
            cell = sheet.cell(formula.row, formula.column)
            if (formula.data_type, cell.data_type, cell.value) == ("f", "n", None):
                cell.value = formula.value
                restored[sheet.title].append(cell.coordinate)
    return restored


def _stored_cells(sheet: Any) -> list[Any]:
    """`iter_rows` would create every cell up to the furthest formatted one, which may be billions."""
    return list(sheet._cells.values())


def _filled_cells(sheet: Any) -> dict[tuple[int, int], Any]:
    filled = {}
    for cell in _stored_cells(sheet):
        value = cell.value
        if isinstance(value, str):
            value = _SPELLED.sub(lambda match: chr(int(match[1], 16)), value)
        elif type(value) is int and set(padded := cell.number_format) == {"0"} and len(padded) > 1:
            value = str(value).zfill(len(padded))  # an id that is shown as 00123
        if value is not None and value != "":
            filled[cell.row - 1, cell.column - 1] = value
    return filled


def _top_rows(cells: dict[tuple[int, int], Any]) -> list[list[str]]:
    rows: list[list[str]] = [[] for _ in range(min(cells)[0] + TOP_ROWS)]
    for (row, column), value in cells.items():
        if row < len(rows):
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = _text(value)
    return rows


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _column(values: list[Any]) -> Column:
    kinds = set(map(type, values)) - {type(None)}
    exact = all(abs(value) < 2**53 for value in values if type(value) is int)
    if exact and kinds in ({int}, {float}, {int, float}, {bool}, {datetime.datetime}):
        return pa.array(values)
    texts = pa.array([None if value is None else _text(value) for value in values], TEXT)
    if not (exact and kinds & {int, float}):
        return texts
    numbers = pa.array([value if type(value) in (int, float) else None for value in values], pa.float64())
    return pa.StructArray.from_arrays([texts, numbers], fields=list(MIXED))


def check_fits_excel(table: Table, path: Path, more_columns: int) -> None:
    rows, width = len(table.above) + 1 + len(table.lines), len(table.columns) + more_columns
    advice = "Name a .csv or .parquet file instead."
    if rows > MAX_ROWS or width > MAX_COLUMNS or (table.sheet is None and rows * width > MAX_CELLS):
        raise ValueError(
            f"{path} would have {rows:,} rows of {width:,} columns; a sheet's limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. {advice}"
        )
    for name, column in zip(table.names, table.columns, strict=True):
        cells = as_text(column)
        for row in np.flatnonzero(to_numpy(pc.binary_length(cells)) > MAX_CHARACTERS // 7):
            if len(_escaped(cells[row].as_py()).encode("utf-16-le")) // 2 > MAX_CHARACTERS:
                raise ValueError(
                    f"{table.path}, {table.unit} {table.lines[row]}, column {name!r}: the text is longer "
                    f"than the {MAX_CHARACTERS:,} characters that an Excel cell holds. {advice}"
                )


def write_excel(table: Table, path: Path, marks: dict[str, str]) -> None:
    """The workbook that was read, with the results put in, or else a new one.

    `marks` gives the decimal mark of each column of text that was read as numbers.
    """
    sheet, places, header_row = table.sheet, table.results, len(table.above) + 1
    if sheet is None:
        sheet, places = openpyxl.Workbook().active, tuple(range(len(table.columns)))
        for row, cells in enumerate(table.above, 1):
            for column, cell in enumerate(cells, 1):
                _put(sheet, row, column, cell)
        sheet.freeze_panes = f"A{header_row + 1}"
    for place in progress(places, "Writing"):
        values = _values(table.columns[place], marks.get(table.names[place]))
        for row, value in enumerate([table.header[place], *values], header_row):
            _put(sheet, row, place + 1, value)
        if place in table.results and place:
            _blend_in(sheet, sheet.cell(header_row, place + 1))
    for each in sheet.parent.worksheets:
        for cell in _stored_cells(each):
            if type(cell.value) in (int, float):  # openpyxl would round it to 16 digits
                cell.value, cell.data_type = repr(cell.value), "n"
    sheet.parent.save(path)


def _blend_in(sheet: Any, heading: Any) -> None:
    """Give a new column its neighbour's look, and its filter, or sorting would part rows from results."""
    neighbour = heading.offset(column=-1)
    heading.font, heading.fill = copy(neighbour.font), copy(neighbour.fill)
    spans = [(each.min or 0, each.max or 0) for each in sheet.column_dimensions.values()]
    if not any(low <= heading.column <= high for low, high in spans):  # Excel rejects spans that overlap
        sheet.column_dimensions[heading.column_letter].width = len(heading.value) + 3
    tables = list(sheet.tables.values())
    for area in [sheet.auto_filter, *tables, *(each.autoFilter for each in tables)]:
        cells = CellRange(area.ref) if area is not None and area.ref else None
        if cells and (cells.min_row, cells.max_col) == (heading.row, neighbour.column):
            cells.expand(right=1)
            area.ref = cells.coord
            if hasattr(area, "tableColumns"):
                number = max(column.id for column in area.tableColumns) + 1
                area.tableColumns.append(TableColumn(id=number, name=heading.value))


def _values(column: Column, mark: str | None) -> list[Any]:
    """Numbers, truth values and dates where a cell can hold them exactly, and text for the rest."""
    texts, kind = as_text(column), column.type
    if pa.types.is_boolean(kind):
        return column.to_pylist()
    if pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        return [_date(text) for text in texts.to_pylist()]
    if kind == MIXED:
        numbers = to_numpy(pc.struct_field(column, "cell_number"))
    elif pa.types.is_floating(kind):
        numbers = read_plain(texts, ".")  # a float32 0.1 stays 0.1
    elif is_number(column) or mark:
        numbers = without_loss(texts, mark or ".")
    else:
        return texts.to_pylist()
    pairs = zip(numbers.tolist(), texts.to_pylist(), strict=True)
    return [_whole(number) if math.isfinite(number) else text for number, text in pairs]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _date(text: str) -> Any:
    """Excel's calendar starts in 1900, and its clock counts milliseconds."""
    if not re.fullmatch(r"(19|[2-9]\d)\d\d-\d\d-\d\d( [\d:]{8}(\.\d{3}0*)?)?", text):
        return text
    return (datetime.datetime if " " in text else datetime.date).fromisoformat(text)


def _escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _put(sheet: Any, row: int, column: int, value: Any) -> None:
    cell = sheet.cell(row, column)
    if isinstance(value, str) and value:
        cell.value, cell.data_type = _escaped(value), "s"  # never a formula or an error
        if value.startswith(("=", "+", "-", "@")):
            cell.quotePrefix = True  # nor once the user has edited it
    elif value not in (None, "") or cell.value is not None:
        cell.value = None if value == "" else value
