"""Delimited text, plain or gzipped.

Arrow splits a file in which each line is a full row. The standard library splits the others, as it gives
line numbers, keeps ragged rows and notices broken quoting.
"""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabel._typing import Array
from fewlabel.columns._arrow import PADDING, TEXT, Column, as_text, is_number, matching, some
from fewlabel.tables._names import TOP_ROWS, count_expected, find_header, numbered
from fewlabel.tables._table import MAX_BYTES, Dialect, Reading, Table, check_size, progress

MAX_LINES = 50_000_000
_DELIMITERS = "\t;|,"  # the first wins a tie, as it is the least likely to be part of a value
_BYTE_ORDER_MARK = "\ufeff"
_CELLS_READ_AT_ONCE, _CELLS_WRITTEN_AT_ONCE = 2**14, 2**21


class _QuotingError(ValueError):
    pass


def read_csv(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    lines = _read_lines(path, reading.encoding)
    marked = lines[0].startswith(_BYTE_ORDER_MARK)
    lines[0] = lines[0].removeprefix(_BYTE_ORDER_MARK)
    csv.field_size_limit(MAX_BYTES)
    delimiter = find_delimiter(lines, expected if reading.has_header else [])
    top, starts = top_rows(lines, delimiter)
    place, has_header = find_header(top, expected, reading.has_header)
    start = starts[place]
    newline = lines[start].removeprefix(lines[start].rstrip("\r\n")) or "\n"
    dialect = Dialect(delimiter, newline, reading.encoding, marked)
    # Spaces after delimiters are layout if the first row has them, and must not hide a quotation mark.
    spaced = top[place] != next(csv.reader(lines[start : starts[place + 1]], delimiter=delimiter))
    spaced = spaced and any(f'{delimiter} "' in line for line in lines)

    above = list(csv.reader(lines[:start], delimiter=delimiter))
    widest = None if has_header else max(map(len, top))
    body = starts[place + has_header]
    header = numbered(widest) if widest else next(csv.reader(lines[start:body], delimiter=delimiter))
    if not spaced and (columns := _split_plain(path, lines[body:], delimiter, len(header))):
        numbers = np.arange(body, len(lines)) + 1
        return Table(path, header, columns, numbers, np.zeros(len(numbers), bool), above, [], dialect)

    def split(**style: Any) -> Table:
        reader = csv.reader(islice(lines, start, None), delimiter=delimiter, strict=True, **style)
        header, columns, firsts, sizes = _split(path, reader, start, len(lines), widest)
        named = len(header) - next((i for i, name in enumerate(reversed(header)) if name.strip()), 0)
        if widest:  # without a header, the usual row says how many fields are enough
            named = int(np.median(sizes[sizes > 0]))
        notes = _check_long_rows(path, lines, firsts, len(header), delimiter)
        return Table(path, header, columns, firsts[:-1], sizes < named, above, notes, dialect)

    try:
        return split(skipinitialspace=spaced)
    except _QuotingError:
        if delimiter != "\t" or (has_header and '"' in lines[start]):
            raise
        return split(quoting=csv.QUOTE_NONE)  # tab-separated files are often written without quoting


def _read_lines(path: Path, encoding: str) -> list[str]:
    too_large = f"{path} holds over {MAX_BYTES // 10**9} GB or {MAX_LINES:,} lines of text, the limit."
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(too_large)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES or max(map(content.count, b"\r\n")) > MAX_LINES:
            raise ValueError(too_large)
        lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="").readlines()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from error
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    if not any(line.strip(PADDING) for line in lines):
        raise ValueError(f"{path} is empty.")
    if "\0" in lines[0].strip(PADDING):
        raise ValueError(f"{path} is not {encoding} text. If it is UTF-16, add --encoding utf-16-le.")
    return lines


def find_delimiter(lines: list[str], expected: Sequence[str]) -> str:
    """The one that reveals the most `expected` names, and then gives the most rows the same width."""

    def merit(delimiter: str) -> tuple[int, float]:
        rows = [row for row in top_rows(lines, delimiter)[0] if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        found = max((count_expected(row, expected) for row in rows), default=0)
        # A file of one column is taken as comma-separated, unless that would split its cells.
        return found, max(widths.values()) / len(rows) if widths else 1e-3 * (delimiter == ",")

    return max(_DELIMITERS, key=merit)


def top_rows(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, read leniently, and the line on which each starts and the last ends, from 0."""
    reader = csv.reader(islice(lines, 100 * TOP_ROWS), delimiter=delimiter, skipinitialspace=True)
    rows, starts = [], [0]
    for row in islice(reader, TOP_ROWS):
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def _split_plain(path: Path, lines: list[str], delimiter: str, width: int) -> list[Column] | None:
    """The columns, or None unless every line is empty or has `width` fields, quoted properly or not."""
    text = "".join(["skipped\n", *lines]).encode()  # Arrow would drop a U+FEFF from the first line
    field = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{delimiter}]*)'
    rows = rf"(?:{field}[\r\n{delimiter}])*{field}"
    if not width or (b'"' in text and not matching(pa.array([text], pa.large_binary()), rows)[0]):
        return None
    check_size(path, len(lines), width)
    names = numbered(width)
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=1, column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    return [columns.pop(0).combine_chunks() for _ in names]  # each frees the memory for the next


def _split(
    path: Path, reader: Any, start: int, end: int, width: int | None
) -> tuple[list[str], list[Column], Array, Array]:
    """The header, unless `width` is given; the columns; each row's first line, and one more; their sizes."""
    ends, sizes, blocks = [0], [], [pa.array([], TEXT)]
    try:
        header = numbered(width) if width else next(reader)
        ends, width = [reader.line_num], max(len(header), 1)
        step = _CELLS_READ_AT_ONCE // width + 1
        for _ in progress(range(start, end, step), "Reading"):
            cells: list[str] = []
            for fields in islice(reader, step):
                sizes.append(len(fields))
                if len(fields) != width:
                    fields = _fit(path, start + ends[-1] + 1, fields, width)
                cells += fields
                ends.append(reader.line_num)
            check_size(path, len(sizes), width)
            blocks.append(pa.array(cells, TEXT))
    except csv.Error as error:
        raise _QuotingError(
            f"{path}, line {start + ends[-1] + 1}: {error}. Check that row's quotation marks."
        ) from error
    flat = pa.concat_arrays(blocks)
    blocks.clear()
    columns = [flat.take(np.arange(place, len(flat), width)) for place in range(width)]
    return header or [""], columns, np.array(ends) + start + 1, np.array(sizes, dtype=int)


def _fit(path: Path, line: int, fields: list[str], width: int) -> list[str]:
    if any(field.strip() for field in fields[width:]):
        raise ValueError(
            f"{path}, line {line}: {len(fields)} fields, but the table has {width} columns. Name every "
            "column, and put a value that contains the delimiter in quotation marks."
        )
    return fields[:width] + [""] * (width - len(fields))


def _check_long_rows(path: Path, lines: list[str], firsts: Array, width: int, delimiter: str) -> list[str]:
    """Two stray quotation marks make one valid cell of all the rows between them."""
    doubtful = []
    for row in np.flatnonzero(np.diff(firsts) > 1) if width > 1 else []:
        own = lines[firsts[row] - 1 : firsts[row + 1] - 1]
        if all(line.count(delimiter) == width - 1 for line in own):
            if delimiter == "\t" or (width > 2 and '"' in own[0].split(delimiter)[:-1]):
                raise _QuotingError(
                    f"{path}, line {firsts[row]}: one quoted cell swallows what look like {len(own)} rows. "
                    "Check that row's quotation marks."
                )
            doubtful.append(firsts[row])
    advice = "A quoted cell spans lines that look like rows, so check its quotation marks"
    return [f"{advice}: line {some(doubtful)}."] if doubtful else []


def write_csv(table: Table, path: Path, decimal_mark: str) -> None:
    """In the table's own dialect, unless the name of the file asks for another delimiter."""
    own = table.dialect or Dialect()
    name = path.name.lower().removesuffix(".gz")
    by_suffix = {".tsv": "\t", ".csv": "," if own.delimiter == "\t" else own.delimiter}
    delimiter = by_suffix.get(Path(name).suffix, own.delimiter)

    def text(columns: list[Column]) -> str:
        fields = [_field(column, delimiter, decimal_mark if table.dialect else ".") for column in columns]
        rows = pc.binary_join_element_wise(*fields, pa.scalar(delimiter, TEXT))
        return _joined(rows, own.newline) + own.newline

    with path.open("wb") as raw:
        packed = gzip.GzipFile("", "wb", 4, raw, mtime=0) if name != path.name.lower() else raw
        with io.TextIOWrapper(packed, own.encoding, newline="") as file:
            file.write(_BYTE_ORDER_MARK * own.marked)
            for row in [*table.above, table.header]:
                if row and row[0] in ("sep=", f"sep={own.delimiter}"):  # Excel's note of the delimiter
                    file.write(f"sep={delimiter}{own.newline}")
                else:
                    file.write(text([pa.array([cell], TEXT) for cell in row or [""]]))
            step = _CELLS_WRITTEN_AT_ONCE // len(table.columns)
            for start in progress(range(0, len(table.lines), step), "Writing"):
                file.write(text([column.slice(start, step) for column in table.columns]))


def _field(column: Column, delimiter: str, decimal_mark: str) -> Column:
    cells = as_text(column)
    if is_number(column) and decimal_mark != ".":
        cells = pc.replace_substring(cells, ".", decimal_mark)
    special, content = f'"\r\n{delimiter}', _joined(cells, "")
    if not any(character in content for character in special):
        return cells
    mark, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)
    quoted = pc.binary_join_element_wise(mark, pc.replace_substring(cells, '"', '""'), mark, nothing)
    return pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)


def _joined(cells: Column, separator: str) -> str:
    as_one_list = pa.LargeListArray.from_arrays([0, len(cells)], cells)
    return pc.binary_join(as_one_list, pa.scalar(separator, TEXT))[0].as_py()
