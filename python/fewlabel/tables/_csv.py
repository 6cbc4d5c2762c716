"""Files of delimited text."""

import codecs
import gzip
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, get_args

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.columns import MIXED, PADDING, TEXT, Arrow, as_text, is_number, matching, read_numbers, some
from fewlabel.tables._names import TOP_ROWS, find_header, numbered
from fewlabel.tables._splitter import UNMATCHED, Quoting, Rows, Splitter
from fewlabel.tables._table import MAX_BYTES, MAX_CELLS, Dialect, Reading, Table, check_size, progress

Opener: TypeAlias = Callable[[], Any]  # opens a file's unpacked bytes at their start

MAX_LINES = 50_000_000
_BLOCK, _CELLS_WRITTEN_AT_ONCE = 2**21, 2**21
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"]  # Excel's; the first wins a tie


class _QuotingError(ValueError):
    pass


def detect_encoding(sample: bytes) -> str:
    """Of some bytes from a text, which may stop anywhere. Valid Unicode is never taken for a code page."""
    whole = re.match(rb"(?s)(?:....)*(?=[\0-/])", sample) if len(sample) >= _BLOCK else None  # characters
    names = [*_UNICODE, *_CODE_PAGES]
    matches = charset_normalizer.from_bytes(
        whole[0] if whole else sample, threshold=math.inf, cp_isolation=names
    )
    ranks = [
        (name not in _UNICODE, round(match.chaos, 1), names.index(name))
        for match in matches
        for name in match.could_be_from_charset
    ]
    return codecs.lookup(names[min(ranks)[2]] if ranks else "utf_8").name


def blocks(opener: Opener) -> Iterator[bytes]:
    with opener() as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def check_length(path: Path, opener: Opener) -> tuple[int, bool, bytes]:
    """Refuse too much text before any is kept. Gives the number of lines, whether any has a quotation mark,
    and the
    first block that is not ASCII."""
    size, returns, newlines, quoted, telling = 0, 0, 0, False, b""
    for block in blocks(opener):
        size, returns, newlines = (
            size + len(block),
            returns + block.count(b"\r"),
            newlines + block.count(b"\n"),
        )
        quoted, telling = quoted or b'"' in block, telling or (b"" if block.isascii() else block)
        if size > MAX_BYTES or max(returns, newlines) > MAX_LINES:
            raise ValueError(
                f"{path} holds over {MAX_BYTES // 10**9} GB or {MAX_LINES:,} lines of text, the limit."
            )
    return max(returns, newlines) + 1, quoted, telling


def read_csv(path: Path, opener: Opener, expected: Sequence[str], reading: Reading) -> Table:
    lines, quoted, telling = check_length(path, opener)
    read = partial(
        _read, path, opener, expected, reading, reading.encoding or detect_encoding(telling), lines, quoted
    )
    try:
        return read("doubled")
    except _QuotingError as error:
        for quoting in get_args(Quoting)[1:] if quoted else ():
            try:
                return read(quoting)
            except _QuotingError:
                continue
        raise error from None
    except UnicodeError as error:
        raise ValueError(f"{path} cannot be decoded: {error}. Name its encoding with --encoding.") from error


def _read(
    path: Path, opener: Opener, expected: Sequence[str], reading: Reading, encoding: str, lines: int, quoted:
    bool,
    quoting: Quoting,
) -> Table:  # fmt: skip
    def begin() -> tuple[Splitter, Iterator[bytes]]:
        splitter, rest = Splitter(encoding), blocks(opener)
        splitter.quotings = [quoting]
        while len(splitter.lines) < 100 * TOP_ROWS and sum(map(len, splitter.lines)) < 8 * _BLOCK:
            splitter.add(block := next(rest, b""), final=not block)
            if not block:
                break
        return splitter, rest

    splitter, rest = begin()
    if not any(line.strip(PADDING) for line in splitter.lines):
        raise ValueError(f"{path} is empty.")
    if "\0" in splitter.lines[0].strip(PADDING):
        raise ValueError(f"{path} is not {encoding} text. If it is UTF-16, add --encoding utf-16-le.")
    top, starts = splitter.survey(expected if reading.has_header else [])
    if quoting == "none" and splitter.delimiter != "\t":
        raise _QuotingError
    place, has_header = find_header(top, expected, reading.has_header)
    first, width = splitter.lines[starts[place]], len(top[place]) if has_header else max(map(len, top))
    dialect = Dialect(
        splitter.delimiter, first[len(first.rstrip("\r\n")) :] or "\n", encoding, splitter.marked
    )

    def batches(splitter: Splitter, rest: Iterator[bytes]) -> Iterator[Rows]:
        splitter.delimiter, count, waiting = dialect.delimiter, 0, 0
        splitter.settle(first, width)
        splitter.drop(starts[place])
        for block in progress(chain(rest, [b""]), "Reading"):
            splitter.add(block, final=not block)
            if (
                not block or len(splitter.lines) > 2 * waiting
            ):  # an open cell is read again only once it doubles
                rows = splitter.take(patient=bool(block))
                count, waiting = count + len(rows.cells), len(splitter.lines)
                check_size(path, count - has_header, width)
                _check_rows(path, rows, width, quoted)
                yield rows

    check_size(path, 0 if quoted else lines - starts[place] - 2, width)
    if lines * width > MAX_CELLS:  # count the rows before any is kept
        sum(1 for _ in batches(*begin()))
    parts = [
        (rows.columns(width), rows.lines[:-1], rows.sizes, rows.doubtful) for rows in batches(splitter, rest)
    ]
    numbers, sizes, doubtful = (np.concatenate([part[i] for part in parts]).astype(int) for i in (1, 2, 3))
    columns = [
        pa.concat_arrays([part[0].pop(0) for part in parts]) for _ in range(width)
    ]  # frees each in turn
    header = [column[0].as_py() for column in columns] if has_header else numbered(width)
    # Without a header, the usual row says how many fields are enough.
    named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    enough = named if has_header else np.median(sizes[(sizes > 1) | (width == 1)])
    notes = [f"Read as {encoding} text; --encoding names another."] * (
        encoding != "utf-8" and not reading.encoding
    )
    advice = "A quoted cell spans lines that look like rows, so check its quotation marks"
    notes += [f"{advice}: line {some(doubtful)}."] * bool(len(doubtful))
    body, above = slice(int(has_header), None), [[] if row == [""] else row for row in top[:place]]
    return Table(
        path,
        header,
        [each[body] for each in columns],
        numbers[body],
        sizes[body] < enough,
        above,
        notes,
        dialect,
    )


def _check_rows(path: Path, rows: Rows, width: int, quoted: bool) -> None:
    for row, (fault, _) in rows.faults.items():
        if fault == UNMATCHED:
            raise _QuotingError(
                f"{path}, line {rows.lines[row]}: {fault}. Check them in that row and the next."
            )
        advice = " Save it as UTF-8, or name its encoding, as in --encoding cp1252." * fault.endswith("text")
        raise ValueError(f"{path}, line {rows.lines[row]} is {fault}.{advice}")
    for row in rows.overlong(width):
        raise (_QuotingError if quoted else ValueError)(
            f"{path}, line {rows.lines[row]}: {rows.sizes[row]} fields, but the table has {width} columns. "
            "Name "
            "every column, and put a value that contains the delimiter in quotation marks."
        )


def inert(cells: Arrow) -> Arrow:
    """With an apostrophe before each text that a spreadsheet would run as a formula. Numbers are not."""
    risky = matching(cells, r"(?s)\s*(?:=|[-+@].*[^-+/\s]).*").copy()
    risky[risky] = np.isnan(read_numbers(cells.filter(risky)))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells) if risky.any() else cells


def write_csv(table: Table, path: Path, decimal_mark: str, encoding: str | None) -> None:
    """In the table's own dialect, unless the name of the file asks for another delimiter."""
    own = table.dialect or Dialect(encoding=encoding or "utf-8")
    name = path.name.lower().removesuffix(".gz")
    by_suffix = {".tsv": "\t", ".csv": "," if own.delimiter == "\t" else own.delimiter}
    delimiter = by_suffix.get(Path(name).suffix, own.delimiter)

    def text(columns: list[Arrow], added: Sequence[int]) -> str:
        """Cells that were in a text file already stay as they are."""
        fields = [
            _field(column, delimiter, decimal_mark, place in added or not table.dialect)
            for place, column in enumerate(columns)
        ]
        rows = pc.binary_join_element_wise(*fields, pa.scalar(delimiter, TEXT))
        return _joined(rows, own.newline) + own.newline

    with path.open("wb") as raw:
        packed = gzip.GzipFile("", "wb", 4, raw, mtime=0) if name != path.name.lower() else raw
        with io.TextIOWrapper(packed, own.encoding, newline="") as file:
            try:
                file.write("\ufeff" * own.marked)
                for row in [*table.above, table.header]:
                    if row and row[0] in ("sep=", f"sep={own.delimiter}"):  # Excel's note of the delimiter
                        file.write(f"sep={delimiter}{own.newline}")
                    else:
                        file.write(text([pa.array([cell], TEXT) for cell in row or [""]], table.results))
                step = _CELLS_WRITTEN_AT_ONCE // len(table.columns)
                for start in progress(range(0, len(table.lines), step), "Writing"):
                    file.write(text([column.slice(start, step) for column in table.columns], table.results))
            except UnicodeEncodeError as error:
                raise ValueError(
                    f"The output holds {error.object[error.start : error.end][:20]!r}, which {own.encoding} "
                    "text "
                    "cannot. Name an .xlsx file as the output, or use UTF-8."
                ) from error


def _field(column: Arrow, delimiter: str, decimal_mark: str, is_new: bool) -> Arrow:
    cells = as_text(column)
    if decimal_mark != "." and (is_number(column) or column.type == MIXED):
        numbers = (pc.struct_field(column, "cell_number") if column.type == MIXED else column).is_valid()
        cells = pc.if_else(numbers, pc.replace_substring(cells, ".", decimal_mark), cells)
    if is_new and not (is_number(column) or pa.types.is_boolean(column.type)):
        cells = inert(cells)
    special, content = f'"\r\n{delimiter}', _joined(cells, "")
    if not any(character in content for character in special):
        return cells
    mark, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)
    quoted = pc.binary_join_element_wise(mark, pc.replace_substring(cells, '"', '""'), mark, nothing)
    return pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)


def _joined(cells: Arrow, separator: str) -> str:
    as_one_list = pa.LargeListArray.from_arrays([0, len(cells)], cells)
    return pc.binary_join(as_one_list, pa.scalar(separator, TEXT))[0].as_py()
