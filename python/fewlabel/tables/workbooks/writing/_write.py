"""The workbook that was read with the results put in, or else a new one."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.columns import TEXT, as_text, is_number, to_numpy
from fewlabel.tables._table import MAX_COLUMNS, Table, undamaged
from fewlabel.tables.workbooks._calamine import MAX_CELLS
from fewlabel.tables.workbooks._package import BAD_XML, Area, letters
from fewlabel.tables.workbooks._read import Sheet
from fewlabel.tables.workbooks.writing._aids import Aids, highlight, offer_classes
from fewlabel.tables.workbooks.writing._draft import Draft, child, overlap
from fewlabel.tables.workbooks.writing._filters import clear_filter, grow_filter
from fewlabel.tables.workbooks.writing._room import MAX_ROWS, Insertion
from fewlabel.tables.workbooks.writing._sheet import Worksheet
from fewlabel.tables.workbooks.writing._values import spelled

MAX_CHARACTERS = 32_767
_BUTTON = 5  # the characters that a heading needs beside it for its filter button


def _editable(table: Table) -> Sheet | None:
    return table.sheet if table.sheet and table.sheet.title in table.sheet.book.parts else None


def check_fits(table: Table, path: Path, more_columns: int) -> None:
    """Fail before the work if a sheet cannot hold the table."""
    source = _editable(table)
    rows = len(table.above) + 1 + len(table.lines)
    width = (source.area.left if source else 0) + len(table.columns) + more_columns
    advice = "Name a .csv or .parquet file instead."
    if rows > MAX_ROWS or width > MAX_COLUMNS or (not source and rows * width > MAX_CELLS):
        raise ValueError(
            f"{path} would have {rows:,} rows of {width:,} columns; a sheet's limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. {advice}"
        )
    for name, column in [] if source else zip(table.names, table.columns, strict=True):
        cells = pa.array([], TEXT) if is_number(column) else as_text(column)
        for row in np.flatnonzero(to_numpy(pc.binary_length(cells)) > MAX_CHARACTERS // 7):
            if len(spelled(cells[row].as_py()).encode("utf-16-le")) // 2 > MAX_CHARACTERS:
                raise ValueError(
                    f"{table.path}, {table.unit} {table.lines[row]}, column {name!r}: the text is longer "
                    f"than the {MAX_CHARACTERS:,} characters that an Excel cell holds. {advice}"
                )


def write_workbook(table: Table, path: Path, aids: Aids | None) -> list[str]:
    """Gives notes for the summary, on what was moved or left out."""
    notes: list[str] = []
    with undamaged(table.path, *BAD_XML):
        source = _editable(table)
        sheet, places, area = _edit(table, source, notes) if source else _create(table, notes)
        headings = dict(zip(places, table.header, strict=True))
        if aids:
            # Rows of totals or notes at the end have no results, and must not be sorted among the data.
            flagged = np.flatnonzero(to_numpy(table.columns[aids.suspect].is_valid()))
            rows = area._replace(top=area.top + 1)
            if len(flagged):
                rows = rows._replace(bottom=rows.top + int(flagged[-1]) + 1)
            area, target = area._replace(bottom=rows.bottom), places[aids.target]
            check = None if aids.check is None else places[aids.check]
            highlight(sheet, rows, places[aids.suspect], places[aids.upcoming], check)
            offer_classes(sheet, rows._replace(left=target, right=target + 1), headings[target], aids.classes)
        grow_filter(sheet, area, headings, add=aids is not None)
        sheet.store()
        _finish(sheet.draft, path, notes)
    return notes


def _create(table: Table, notes: list[str]) -> tuple[Worksheet, list[int], Area]:
    """The filled sheet, its column for each of the table's, and the area to filter."""
    top, places = len(table.above), list(range(len(table.columns)))
    pane = f'<pane ySplit="{top + 1}" topLeftCell="A{top + 2}" activePane="bottomLeft" state="frozen"/>'
    views = f'<sheetViews><sheetView workbookViewId="0">{pane}</sheetView></sheetViews>'
    (draft := Draft.empty()).add_sheet("Sheet1", views=views)
    sheet, lines = Worksheet(draft, "Sheet1"), [*table.above, table.header]
    texts = [[line[k] if k < len(line) else "" for line in lines] for k in range(max(map(len, lines)))]
    sheet.put(0, {place: pa.array(cells, TEXT) for place, cells in enumerate(texts)}, {})
    sheet.put(top + 1, dict(enumerate(table.columns)), {})
    for place, column in enumerate(table.columns):  # a date in too narrow a column shows as ####
        longest = pc.max(pc.utf8_length(as_text(column[:1000]))).as_py() or 0
        sheet.show_column(place, max(len(table.header[place]) + _BUTTON, longest + 2, 9))
    if table.sheet:
        notes.append(
            f"Only the values of sheet {table.sheet.title!r} were copied. To keep formulas, formats and "
            f"other sheets, save {table.path.name} as .xlsx first."
        )
    return sheet, places, Area(top, 0, top + 1 + len(table.lines), len(places))


def _edit(table: Table, source: Sheet, notes: list[str]) -> tuple[Worksheet, list[int], Area]:
    """As `_create`, but only the results are written."""
    draft, (top, left, _, right) = Draft(source.content), source.area
    read, bottom = right - left, top + 1 + len(table.lines)
    first, end = (left, right) if source.excel_table else _body(table, read)
    places = [*range(left, right), *range(end, end + len(table.columns) - read)]
    new = Area(top, end, bottom, end + len(places) - read)
    if not source.has_header:
        Insertion(source.title, across=False, at=top, count=1).apply(draft)
    sheet = Worksheet(draft, source.title)
    totals = int(sheet.tables[source.excel_table].get("totalsRowCount", 0)) if source.excel_table else 0
    if new.right > end and not sheet.is_free(new._replace(bottom=bottom + totals)):
        Insertion(source.title, across=True, at=end, count=new.right - end).apply(draft)
        sheet = Worksheet(draft, source.title)
        notes.append(f"To make room for the results, columns were inserted before column {letters(end)}.")
    if _covered(sheet, new):
        notes.append(f"A picture or chart lies over the results, which start in column {letters(end)}.")

    if named := range(read if source.has_header else 0, len(places)):
        look = sheet.style_at(top, end - 1)
        headings = {places[k]: pa.array([table.header[k]], TEXT) for k in named}
        sheet.put(top, headings, dict.fromkeys(headings, look))
    if results := {places[k]: table.columns[k] for k in table.results}:
        kept = {places[k]: rows for k, rows in table.kept.items()}
        kept = {at: rows & ~sheet.unmerge(Area(top + 1, at, bottom, at + 1)) for at, rows in kept.items()}
        if any(map(sheet.shares_formulas, kept)):  # the cells that stay might depend on one that goes
            notes.append("The formulas in the label column were replaced by their values.")
            kept = {}
        sheet.put(top + 1, results, dict.fromkeys(places[read:], 0), kept)
    for k in table.results:
        sheet.show_column(places[k], len(table.header[k]) + _BUTTON)
    area = Area(top, first, bottom, new.right)
    if source.stale_filter:
        clear_filter(sheet, source.excel_table, area)
    return sheet, places, area


def _body(table: Table, read: int) -> tuple[int, int]:
    """The span of columns, without blank ones before it or notes that stand apart, unheaded, after it."""
    named = [bool(heading.strip()) for heading in table.header[:read]]
    used = [named[k] or table.columns[k].null_count < len(table.lines) for k in range(read)]
    last = max((place for place in range(read) if named[place]), default=read - 1)
    return used.index(True), [*used, False].index(False, last + 1)


def _covered(sheet: Worksheet, area: Area) -> bool:
    for part in sheet.draft.related(sheet.part, "drawing").values():
        for anchor in sheet.draft.tree(part):
            if corner := anchor.findtext("from/col"):
                top, left = int(anchor.findtext("from/row", "0")), int(corner)
                ends = int(anchor.findtext("to/row", top)) + 1, int(anchor.findtext("to/col", left)) + 1
                if area.right > area.left and overlap(Area(top, left, *ends), area):
                    return True
    return False


def _finish(draft: Draft, path: Path, notes: list[str]) -> None:
    if any("</f>" in xml or ":f>" in xml for xml in map(draft.text, draft.sheets().values())):
        child(draft.tree(draft.book), "calcPr").set("fullCalcOnLoad", "1")  # they may depend on the results
    macros = path.suffix.lower() == ".xlsm"
    if not macros and any(draft.related(draft.book, kind) for kind in ("xlMacrosheet", "xlIntlMacrosheet")):
        raise ValueError(f"The workbook has macro sheets, which {path.name} cannot hold. Name an .xlsm file.")
    if not macros and draft.drop("vbaProject"):
        notes.append("The macros were left out. An output named .xlsm keeps them.")
    draft.declare(macros)
    draft.save(path)
