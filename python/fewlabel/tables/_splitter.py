"""The splitter of delimited text, for files and streams alike.

A line whose quotation marks enclose no delimiter or line break is cut at each delimiter, many at a time. The
standard library's reader takes the others. No bad row holds up the rest.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns import TEXT, Arrow, among, matching, stripped, to_numpy
from fewlabel.tables._names import TOP_ROWS, count_expected
from fewlabel.tables._table import MAX_COLUMNS

MAX_LINE = 2**24  # characters, also of a quoted cell
UNMATCHED = "its quotation marks do not match"
_DELIMITERS = "\t;|,"  # the first wins a tie, as it is the least likely to be part of a value
_ESCAPED = re.compile(r'\\([\\"])')
_UNDECODED = re.compile("[\udc80-\udcff]")

# How a quotation mark is written inside a cell: as "", as \\", or as it is, since no cell is quoted.
Quoting: TypeAlias = Literal["doubled", "backslash", "none"]
_Parsed: TypeAlias = tuple[list[str], int, str]  # a row's cells, the lines that they take, and their fault


@dataclass(frozen=True)
class Rows:
    cells: Arrow  # a list of texts for each row; one blank for a row with a fault
    lines: Array  # on which each starts, from 1, and one more
    faults: dict[int, tuple[str, list[str]]] = field(default_factory=dict)  # by row: the cause, and its cells
    doubtful: list[int] = field(default_factory=list)  # lines with a quoted cell that looks like several rows

    @property
    def sizes(self) -> Array:
        return np.diff(to_numpy(self.cells.offsets))

    def overlong(self, width: int) -> Array:
        """The rows that have something beyond that many cells."""
        rows = np.flatnonzero(self.sizes > width)
        return rows[filled(pc.list_slice(self.cells.take(rows), width))]

    def columns(self, width: int) -> list[Arrow]:
        """With blanks where a row is short."""
        starts, sizes = to_numpy(self.cells.offsets)[:-1], self.sizes
        places = (pa.array(starts + place, mask=sizes <= place) for place in range(width))
        return [self.cells.values.take(each).fill_null("") for each in places]


def filled(rows: Arrow) -> Array:
    """Whether each list of cells holds more than padding."""
    return ~among(stripped(pc.binary_join(rows, pa.scalar("", TEXT))), [""])


class Splitter:
    """Turns bytes, in pieces of any size, into rows."""

    def __init__(self, encoding: str, newline: str | None = "") -> None:
        self.encoding, self.delimiter, self.width = encoding, ",", 0
        self.quotings: Sequence[Quoting] = ("doubled", "backslash", "none")  # tried in turn on each row
        self.spaced = False  # whether spaces after delimiters are layout, and may hide a quotation mark
        self.lines: list[str] = []  # whole, but not yet taken as rows
        self.number = 1  # of the first of those
        self.marked = False  # whether the text began with a byte-order mark
        self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._tail, self._newline, self._begun = "", newline, False
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    def add(self, data: bytes, final: bool = False) -> None:
        text = self._tail + self._decoder.decode(data, final)
        if text and not self._begun:
            self._begun, self.marked, text = True, text[0] == "\ufeff", text.lstrip("\ufeff")
        end = len(text) if final else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # \n may follow \r
        self.lines += io.StringIO(text[:end], self._newline).readlines()
        self._tail = text[end : end + MAX_LINE + 1]

    def drop(self, count: int) -> None:
        del self.lines[:count]
        self.number += count

    def survey(self, expected: Sequence[str]) -> tuple[list[list[str]], list[int]]:
        """Choose the delimiter that reveals the most `expected` names, and then gives the most rows the same
        width. Gives the first rows, and the place in `lines` where each starts and the last ends."""

        def top(delimiter: str) -> tuple[list[list[str]], list[int]]:
            self.delimiter, self.spaced = delimiter, True
            rows = self._split(self.lines[: 100 * TOP_ROWS], patient=False, most=TOP_ROWS)
            cells = [rows.faults.get(at, ("", row))[1] for at, row in enumerate(rows.cells.to_pylist())]
            return cells, (rows.lines - self.number).tolist()

        def merit(delimiter: str) -> tuple[int, float]:
            rows = [row for row in top(delimiter)[0] if row != [""]]
            widths = Counter(len(row) for row in rows if len(row) > 1)
            titles = next((place for place, row in enumerate(rows) if len(row) > 1), 0)
            found = max((count_expected(row, expected) for row in rows), default=0)
            # A file of one column is taken as comma-separated, unless that would split its cells.
            if not widths:
                return found, 1e-3 * (delimiter == ",")
            # Below its titles, a table has mostly split rows. A column of texts has one here and there.
            is_table = not titles or 2 * widths.total() > max(len(rows) - titles, 2)
            return found, max(widths.values()) / len(rows) * (1 if is_table else -1)

        return top(max(_DELIMITERS, key=merit))

    def settle(self, first_line: str, width: int) -> None:
        """Take the layout from the table's first row."""
        self.width, self.spaced = width, f"{self.delimiter} " in re.sub('"[^"]*"', "", first_line)

    def take(self, patient: bool, most_lines: int = 2**62) -> Rows:
        """The rows so far. If `patient`, one whose quoted cell is still open waits, up to `most_lines`."""
        rows = self._split(self.lines, patient, most_lines=most_lines)
        self.drop(rows.lines[-1] - self.number)
        return rows

    def _split(self, lines: list[str], patient: bool, most: int = 2**62, most_lines: int = 2**62) -> Rows:
        try:
            text, odd = pa.array(lines, TEXT), np.zeros(len(lines), bool)
        except UnicodeError:
            odd = np.array([bool(_UNDECODED.search(line)) for line in lines])
            text = pa.array([line.encode(errors="replace") for line in lines], TEXT)
        text = pc.utf8_rtrim(text, "\r\n")
        hard = to_numpy(pc.match_substring_regex(text, '"')) & (self.quotings[0] != "none")
        if hard.any():
            cell = rf'(?:"[^"\\{self.delimiter}]*"|[^"{self.delimiter}]*)'
            hard = hard & ~matching(text, f"{cell}(?:[{self.delimiter}]{cell})*")
            text = pc.replace_substring(text, '"', "")
        hard = hard | odd | (to_numpy(pc.binary_length(text)) > MAX_LINE)

        starts, parsed, faults, doubtful = np.ones(len(lines) + 1, bool), [], {}, []
        end, skipped = len(lines), 0
        for at in np.flatnonzero(hard).tolist():
            if not starts[at]:
                continue
            if at - skipped >= most or (row := self._read_row(lines, at, patient, most_lines)) is None:
                end = at
                break
            cells, span, fault = row
            if span > 1:
                starts[at + 1 : at + span] = False
                doubtful += [self.number + at] * self._look_like_rows(lines[at : at + span])
            if fault := f"not {self.encoding} text" if odd[at : at + span].any() else fault:
                faults[at - skipped] = fault, cells
            parsed.append([""] if fault else cells[: MAX_COLUMNS + 1])
            skipped += span - 1
        firsts = np.flatnonzero(starts[: end + 1])[: most + 1]
        easy = ~hard[firsts[:-1]]
        cells = pc.split_pattern(text.take(firsts[:-1][easy]), self.delimiter, max_splits=MAX_COLUMNS)
        if parsed:
            order = np.where(easy, np.cumsum(easy) - 1, len(cells) + np.cumsum(~easy) - 1)
            cells = pa.concat_arrays([cells, pa.array(parsed, cells.type)]).take(order)
        return Rows(cells, firsts + self.number, faults, doubtful)

    def _read_row(self, lines: list[str], at: int, patient: bool, most: int) -> _Parsed | None:
        """None if later lines must decide."""
        if len(lines[at]) > MAX_LINE:
            return [], 1, f"over {MAX_LINE:,} characters long"
        end, starved, overlong = min(len(lines), at + most), False, None

        def following(quoting: Quoting) -> Iterator[str]:
            nonlocal starved
            for line in map(lines.__getitem__, range(at, end)):
                yield line if quoting == "doubled" else _ESCAPED.sub(lambda m: m[1].replace('"', '""'), line)
            starved = end - at < most

        dialect: dict[str, Any] = {"delimiter": self.delimiter, "strict": True}
        for quoting in [each for each in self.quotings if each != "none"]:
            reader = csv.reader(following(quoting), skipinitialspace=self.spaced, **dialect)
            try:
                cells = next(reader) or [""]
            except csv.Error:
                if starved and patient:
                    return None
                continue
            # Two stray quotation marks make one valid cell of all the rows between them.
            own = lines[at : at + reader.line_num]
            if own[1:] and self._look_like_rows(own):
                bare = self.width > 2 and '"' in own[0].split(self.delimiter)[:-1]
                if bare or self.delimiter == "\t":
                    continue
            if not self.width or len(cells) <= self.width or not any(cells[self.width :]):
                return cells, len(own), ""
            overlong = overlong or (None if own[1:] else (cells, 1, ""))
        cells = lines[at].rstrip("\r\n").split(self.delimiter, MAX_COLUMNS)
        literal = "none" in self.quotings and self.delimiter == "\t"  # as tab-separated text often is
        return overlong or (cells, 1, "" if literal else UNMATCHED)

    def _look_like_rows(self, lines: list[str]) -> bool:
        return self.width > 1 and all(line.count(self.delimiter) == self.width - 1 for line in lines)
