"""A script that pickles the cells of a workbook's sheets to standard output.

calamine allocates the whole rectangle that a sheet spans and aborts if it cannot, so it runs in a process of
its own, on Linux under a memory limit. This file imports nothing of fewlabel, to start in milliseconds.
"""

import gc
import io
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import python_calamine as calamine

MAX_CELLS = 10_000_000


@contextmanager
def _within(memory: int) -> Iterator[None]:
    if sys.platform != "linux":  # no other system enforces the limit
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory if soft < 0 else min(memory, soft), hard))
    yield
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def _without_wild_dates(path: str) -> IO[bytes]:
    """A copy of an .xlsx file in which numbers of ten digits or more, or with an exponent, have no format."""
    wild = re.compile(rb'\ss="\d+"(?=[^<>]*>(?:<f[^<]*(?:</f>)?)?<v>-?(?:\d{10}|[\d.]+[eE]\+?\d))')
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, wild.sub(b"", old.read(name)))
    return io.BytesIO(copy.getvalue())


def _plain(column: tuple[Any, ...]) -> list[Any]:
    if "" not in column and calamine.CellError not in set(map(type, column)):
        return list(column)
    return [None if v == "" else v.value if type(v) is calamine.CellError else v for v in column]


def _read(file: IO[bytes], path: str, titles: Any, rows: int | None, merges: bool, memory: int) -> Any:
    with _within(memory):
        try:
            book = calamine.load_workbook(file)  # by its content
        except calamine.CalamineError:
            book = calamine.load_workbook(path)  # by its name, which gives the cause
    found = {}
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet or (titles is not None and about.name not in titles):
            continue
        with _within(memory):
            try:  # merged cells take a second pass over the sheet
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
            except calamine.MergedCellsNotSupported:
                sheet, merges = book.get_sheet_by_name(about.name, load_merged_cells=False), False
        if not (sheet.start and sheet.end):
            continue
        if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
            raise MemoryError
        height = rows and sheet.start[0] + rows
        cells = sheet.to_python(False, height, preserve_errors=True, empty_as_none=True)
        columns = list(map(_plain, zip(*cells, strict=True)))
        merged = [(*a, b[0] + 1, b[1] + 1) for a, b in sheet.merged_cell_ranges] if merges else []
        visible = about.visible == calamine.SheetVisibleEnum.Visible
        found[about.name] = columns, merged, visible, sheet.height * sheet.width
    return found


def _answer(path: str, *options: Any) -> Any:
    try:
        with open(path, "rb") as file:
            return _read(file, path, *options)
    except BaseException as error:
        # calamine fails on a date or a duration that is millions of years long.
        if type(error).__name__ not in ("OverflowError", "PanicException") or not zipfile.is_zipfile(path):
            raise
    return _read(_without_wild_dates(path), path, *options)


if __name__ == "__main__":
    gc.disable()  # nothing here forms a cycle
    try:
        answer = _answer(*pickle.load(sys.stdin.buffer))
    except BaseException as error:  # a panic is no Exception
        answer = type(error).__name__, str(error)
    pickler = pickle.Pickler(sys.stdout.buffer)
    pickler.fast = True  # keeps no record of each cell
    pickler.dump(answer)
