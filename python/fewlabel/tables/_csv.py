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
from typing import Any, NamedTuple, TypeAlias, get_args

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.columns import (
    PADDING,
    TEXT,
    Arrow,
    as_text,
    is_number,
    joined,
    matching,
    raw_bytes,
    read_numbers,
    some,
    stored_numbers,
)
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
    if len(sample) >= _BLOCK and (whole := re.match(rb"(?s)(?:....)*(?=[\0-/])", sample)):
        sample = whole[0]  # ends between two characters
    names = [*_UNICODE, *_CODE_PAGES]
    matches = charset_normalizer.from_bytes(sample, threshold=math.inf, cp_isolation=names)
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
    """Refuse too much text. Gives its lines, whether it has a quotation mark, and a block beyond ASCII."""
    size, returns, newlines, quoted, telling = 0, 0, 0, False, b""
    for block in blocks(opener):
        size += len(block)
        returns += block.count(b"\r") if b"\r" in block else 0  # looking is much faster than counting
        newlines += block.count(b"\n")
        quoted, telling = quoted or b'"' in block, telling or (b"" if block.isascii() else block)
        if size > MAX_BYTES or max(returns, newlines) > MAX_LINES:
            raise ValueError(f"{path} holds over {MAX_BYTES // 10**9} GB or {MAX_LINES:,} lines, the limit.")
    return max(returns, newlines) + 1, quoted, telling


def read_csv(path: Path, opener: Opener, expected: Sequence[str], reading: Reading) -> Table:
    lines, quoted, telling = check_length(path, opener)
    encoding, first_error = reading.encoding or detect_encoding(telling), None
    for quoting in get_args(Quoting):
        try:
            return _Text(path, opener, encoding, lines, quoted, quoting).read(expected, reading)
        except _QuotingError as error:
            first_error = first_error or str(error)
        except UnicodeError as error:
            raise ValueError(f"{path} cannot be decoded: {error}. Name its --encoding.") from error
    raise ValueError(first_error)


class _Text(NamedTuple):
    """A file, and one way to take its quotation marks."""

    path: Path
    opener: Opener
    encoding: str
    lines: int
    quoted: bool
    quoting: Quoting

    def read(self, expected: Sequence[str], reading: Reading) -> Table:
        splitter, rest = self._begin()
        top, starts = splitter.survey(expected if reading.has_header else [])
        if self.quoting == "none" and splitter.delimiter != "\t":
            raise _QuotingError
        place, has_header = find_header(top, expected, reading.has_header)
        first, width = splitter.lines[starts[place]], len(top[place]) if has_header else max(map(len, top))
        newline = first[len(first.rstrip("\r\n")) :] or "\n"
        dialect = Dialect(splitter.delimiter, newline, self.encoding, splitter.marked)

        def batches(splitter: Splitter, rest: Iterator[bytes]) -> Iterator[Rows]:
            splitter.delimiter, count, waiting = dialect.delimiter, 0, 0
            splitter.settle(first, width)
            splitter.drop(starts[place])
            for block in progress(chain(rest, [b""]), "Reading"):
                splitter.add(block, final=not block)
                if not block or len(splitter.lines) > 2 * waiting:  # an open cell waits until it doubles
                    rows = splitter.take(patient=bool(block))
                    count, waiting = count + len(rows.cells), len(splitter.lines)
                    check_size(self.path, count - has_header, width)
                    yield self._checked(rows, width)

        check_size(self.path, 0 if self.quoted else self.lines - starts[place] - 2, width)
        if self.lines * width > MAX_CELLS:  # count the rows before any is kept
            sum(1 for _ in batches(*self._begin()))
        found = (rows for rows in batches(splitter, rest) if len(rows.cells))
        parts = [(rows.columns(width), rows.lines[:-1], rows.sizes, rows.doubtful) for rows in found]
        lines, sizes, doubtful = (np.concatenate([part[i] for part in parts]).astype(int) for i in (1, 2, 3))
        header = [column[0].as_py() for column in parts[0][0]] if has_header else numbered(width)
        # Dropped before the parts are joined, since older versions of Arrow misread slices of text.
        parts[0][0][:] = [column[int(has_header) :] for column in parts[0][0]]
        columns = [pa.concat_arrays([part[0].pop(0) for part in parts]) for _ in range(width)]  # frees each
        # Without a header, the usual row says how many fields are enough.
        named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
        short = lines[sizes < (named if has_header else np.median(sizes[(sizes > 1) | (width == 1)]))]
        advice = "A quoted cell spans lines that look like rows, so check its quotation marks"
        notes = reading.notes(self.encoding) + [f"{advice}: line {some(doubtful)}."] * bool(len(doubtful))
        above = [[] if row == [""] else row for row in top[:place]]
        return Table(self.path, header, columns, lines[int(has_header) :], above, notes, dialect, short=short)

    def _begin(self) -> tuple[Splitter, Iterator[bytes]]:
        """With enough lines to find the header in, and the blocks that follow."""
        splitter, rest, block = Splitter(self.encoding), blocks(self.opener), b"?"
        splitter.quotings = [self.quoting]
        while block and len(splitter.lines) < 100 * TOP_ROWS and sum(map(len, splitter.lines)) < 8 * _BLOCK:
            splitter.add(block := next(rest, b""), final=not block)
        if not any(line.strip(PADDING) for line in splitter.lines):
            raise ValueError(f"{self.path} is empty.")
        if "\0" in splitter.lines[0].strip(PADDING):
            raise ValueError(f"{self.path} is not {self.encoding} text. Is it --encoding utf-16-le?")
        return splitter, rest

    def _checked(self, rows: Rows, width: int) -> Rows:
        for row, (fault, _) in rows.faults.items():
            place = f"{self.path}, line {rows.lines[row]}"
            if fault == UNMATCHED:
                raise _QuotingError(f"{place}: {fault}. Check them in that row and the next.")
            advice = " Save it as UTF-8, or name its encoding, as in --encoding cp1252."
            raise ValueError(f"{place} is {fault}.{advice * fault.endswith('text')}")
        for row in rows.overlong(width):
            raise (_QuotingError if self.quoted else ValueError)(
                f"{self.path}, line {rows.lines[row]}: {rows.sizes[row]} fields, but the table has {width} "
                "columns. Name every column, and put a value that contains the delimiter in quotation marks."
            )
        return rows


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

    results, cells = set(table.results), list(table.columns)
    for place, stays in table.kept.items() if table.dialect else ():
        results.remove(place)
        cells[place] = pc.if_else(stays, cells[place], inert(as_text(cells[place])))

    def text(columns: list[Arrow]) -> str:
        """Cells that were in a text file already stay as they are."""
        is_new = [place in results or not table.dialect for place in range(len(columns))]
        fields = map(partial(_field, delimiter=delimiter, decimal_mark=decimal_mark), columns, is_new)
        rows = pc.binary_join_element_wise(*fields, pa.scalar(delimiter, TEXT))
        return str(raw_bytes(joined(rows, own.newline)), "utf-8")

    def pieces() -> Iterator[str]:
        yield "\ufeff" * own.marked
        for row in [*table.above, table.header]:
            is_note = row[:1] in (["sep="], [f"sep={own.delimiter}"])  # Excel's, of the delimiter
            line = [pa.array([cell], TEXT) for cell in row or [""]]
            yield f"sep={delimiter}{own.newline}" if is_note else text(line)
        step = _CELLS_WRITTEN_AT_ONCE // len(table.columns)
        for start in progress(range(0, len(table.lines), step), "Writing"):
            yield text([column.slice(start, step) for column in cells])

    with path.open("wb") as raw:
        packed = gzip.GzipFile("", "wb", 4, raw, mtime=0) if name != path.name.lower() else raw
        with io.TextIOWrapper(packed, own.encoding, newline="") as file:
            try:
                file.writelines(pieces())
            except UnicodeEncodeError as error:
                fault = f"holds {error.object[error.start]!r}, which {own.encoding} text cannot"
                raise ValueError(f"The output {fault}. Name an .xlsx file, or use UTF-8.") from error


def _field(column: Arrow, is_new: bool, delimiter: str, decimal_mark: str) -> Arrow:
    cells = as_text(column)
    if decimal_mark != "." and (numbers := stored_numbers(column)) is not None:
        cells = pc.if_else(numbers.is_valid(), pc.replace_substring(cells, ".", decimal_mark), cells)
    if is_new and not (is_number(column) or pa.types.is_boolean(column.type)):
        cells = inert(cells)
    special, content = f'"\r\n{delimiter}', raw_bytes(cells).to_pybytes()
    if not any(byte in content for byte in special.encode()):
        return cells
    quoted = joined('"', pc.replace_substring(cells, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)
