"""Delimited text that arrives in pieces of any size. No bad row holds up the others."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel._typing import Array
from fewlabel.columns._arrow import PADDING, TEXT, Column, among, matching, stripped
from fewlabel.tables._csv import find_delimiter, top_rows
from fewlabel.tables._features import NO_NUMBER, NUMBER, WORDS, as_numbers, as_words
from fewlabel.tables._names import TOP_ROWS, count_expected, is_given_header, numbered
from fewlabel.tables._numbers import AMBIGUOUS, CODE, read_numbers, read_plain
from fewlabel.tables._table import MAX_COLUMNS

MAX_LINE = 2**24  # characters, also of a quoted cell
_MOST_LINES = 10_000  # in one row
_RECURRING = 3
_LARGEST = 1e100  # beyond it, sums of squares overflow
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # one for each column, even if there is a fault
    fault: str | None = None


class RowReader:
    """Turns bytes into rows. `header` is empty until it has come."""

    def __init__(self, target: str, has_header: bool, encoding: str) -> None:
        self.header: list[str] = []
        self.delimiter = ","
        self._target, self._has_header, self._encoding = target, has_header, encoding
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)("surrogateescape"), True
        )
        self._lines: list[str] = []  # whole, but not yet read as rows
        self._tail = ""
        self._number = 1  # of the first of `_lines`
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    @property
    def is_waiting(self) -> bool:
        """Whether lines are held back for a header or a closing quotation mark."""
        return bool(self._lines)

    def feed(self, data: bytes, final: bool = False, patient: bool = True) -> list[Row]:
        """The rows that `data` completes. Unless `patient`, a quoted cell that is still open is a fault."""
        *lines, tail = (self._tail + self._decoder.decode(data, final)).split("\n")
        self._tail = tail[: MAX_LINE + 1]
        self._lines += [*lines, self._tail] if final else lines
        patient = patient and not final
        if not self.header:
            self._find_header(patient)
        return self._split(patient) if self.header else []

    def _find_header(self, patient: bool) -> None:
        """The first row that fills two columns and, while `patient`, names the target."""
        top = [line[:MAX_LINE].lstrip("\ufeff") + "\n" for line in self._lines[:TOP_ROWS]]
        expected = [self._target] if self._has_header else []
        self.delimiter = find_delimiter(top, expected)
        rows, starts = top_rows(top, self.delimiter)
        wide = [place for place, row in enumerate(rows) if sum(bool(cell.strip()) for cell in row) > 1]
        if not self._has_header:
            wide = [place for place, row in enumerate(rows) if len(row) > 1 and any(row)]
        if not wide:
            if len(top) == TOP_ROWS:
                raise ValueError("The input has no columns separated by commas, semicolons, tabs or bars.")
            return
        named = [place for place in wide if count_expected(rows[place], expected)]
        place = (named or wide)[0]
        start, stop = starts[place : place + 2]
        text = "".join(top[start:stop])
        unclosed = text.count('"') % 2 == 1
        if patient and len(top) < TOP_ROWS and (unclosed or (expected and not named)):
            return
        if _UNDECODED.search(text) or "\0" in text:
            raise ValueError(
                f"The input is not {self._encoding} text. Name its encoding with --encoding; or, if it is "
                "gzipped, Excel or Parquet, name the file in place of piping it."
            )
        if len(rows[place]) > MAX_COLUMNS:
            raise ValueError(f"The input has {len(rows[place]):,} columns; the limit is {MAX_COLUMNS:,}.")
        if unclosed and "\n" in rows[place][-1]:
            raise ValueError(f"line {start + 1}: the first row's quotation marks do not match.")
        has_header = self._has_header or is_given_header(rows[place])
        self.header = rows[place] if has_header else numbered(len(rows[place]))
        self._lines[start] = top[start].removesuffix("\n")
        self._drop(stop if has_header else start)

    def _split(self, patient: bool) -> list[Row]:
        rows, place, width = [], 0, len(self.header)
        while place < len(self._lines):
            line, span, fault = self._lines[place], 1, None
            if len(line) > MAX_LINE:
                cells, fault = [], f"over {MAX_LINE:,} characters long"
            elif '"' not in line:
                cells = line.split(self.delimiter)
            elif quoted := self._quoted(place, patient):
                cells, span, fault = quoted
                line = "".join(cells)
            else:
                break
            if not line.isascii() and _UNDECODED.search(line):
                fault = f"not {self._encoding} text"
            if fault or (line.strip(PADDING + self.delimiter) and not self._is_header(cells)):
                if len(cells) != width:
                    cells, fault = self._fitted(cells, fault)
                rows.append(Row(self._number + place, cells, fault))
            place += span
        self._drop(place)
        return rows

    def _is_header(self, cells: list[str]) -> bool:
        """It recurs where files were joined."""
        return len(cells) == len(self.header) and all(
            cell.strip(PADDING) == name.strip(PADDING) for cell, name in zip(cells, self.header, strict=True)
        )

    def _quoted(self, place: int, patient: bool) -> tuple[list[str], int, str | None] | None:
        """The cells, the lines that they take, and their fault; None if later lines must decide."""
        width, plain = len(self.header), self._lines[place].split(self.delimiter)
        # Tab-separated text is often written without quoting.
        literal = self.delimiter == "\t" and len(plain) == width
        end = min(len(self._lines), place + (1 if literal else _MOST_LINES))
        starved = False

        def lines() -> Iterator[str]:
            nonlocal starved
            yield from (self._lines[at] + "\n" for at in range(place, end))
            starved = end - place < _MOST_LINES

        spaced = f'{self.delimiter} "' in self._lines[place]  # which must not hide a quotation mark
        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=spaced, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            if starved and patient and not literal:
                return None
        else:
            # Two stray quotation marks make one valid cell of all the rows between them.
            own = self._lines[place : place + reader.line_num]
            swallowed = width > 2 and all(line.count(self.delimiter) == width - 1 for line in own)
            if len(own) == 1 or (len(cells) == width and not swallowed):
                return (plain if literal and len(cells) != width else cells), len(own), None
        return plain, 1, None if literal else "its quotation marks do not match"

    def _fitted(self, cells: list[str], fault: str | None) -> tuple[list[str], str | None]:
        """Padded, or with the surplus in the last cell."""
        width = len(self.header)
        if len(cells) > width and not any(cell.strip() for cell in cells[width:]):
            return cells[:width], fault
        fault = fault or f"{len(cells)} field{'s' * (len(cells) != 1)}, but there are {width} columns"
        padded = cells + [""] * (width - len(cells))
        return [*padded[: width - 1], self.delimiter.join(padded[width - 1 :])], fault

    def _drop(self, count: int) -> None:
        del self._lines[:count]
        self._number += count


@dataclass(frozen=True)
class Cells:
    """Rows of equal length as one stripped column, so that a wide table costs few calls."""

    flat: Column
    names: list[str]

    @classmethod
    def of(cls, rows: list[list[str]], names: list[str]) -> "Cells":
        return cls(stripped(pa.array(list(chain.from_iterable(rows)), TEXT)), names)

    def kinds(self, mark: str) -> dict[str, str]:
        """Whether each column is numbers or text, by the rules for a file."""
        numbers, strays = self._numbers(self.flat, mark)
        some_numbers, doubtful = (
            np.ravel(marked.reshape(-1, len(self.names)).any(axis=0))
            for marked in (np.isfinite(numbers), strays | matching(self.flat, CODE))
        )
        numeric = [
            some_numbers[place] and (not doubtful[place] or as_numbers(self._take([place]), None, mark))
            for place in range(len(self.names))
        ]
        return {
            name: NUMBER if is_numeric else WORDS
            for name, is_numeric in zip(self.names, numeric, strict=True)
        }

    def are_ambiguous(self, kinds: dict[str, str], mark: str) -> bool:
        """Whether a number like 1,250 might be misread. Beside commas between fields, 1.250 is plain."""
        _, cells = self._numeric(kinds)
        cells = cells.filter(matching(cells, AMBIGUOUS))
        return bool(matching(cells, ".*,.*" if mark == "." else ".*").any())

    def gaps(self, kinds: dict[str, str], mark: str) -> list[str]:
        """The words that recur among numbers, such as "refused", and so are no slips."""
        _, cells = self._numeric(kinds)
        words = Counter(cells.filter(self._numbers(cells, mark)[1]).to_pylist())
        return sorted(word for word, count in words.items() if count >= _RECURRING)

    def frame(self, kinds: dict[str, str], mark: str, gaps: list[str]) -> tuple[pd.DataFrame, dict[int, str]]:
        """The columns as floats and text, and by row the first word but `gaps` that stands for a number."""
        names, cells = self._numeric(kinds)
        numbers, strays = self._numbers(cells, mark)
        strays[strays] = ~among(cells.filter(strays), gaps)
        faults = {
            at // len(names): f"{cells[at].as_py()[:40]!r} in column {names[at % len(names)]!r} is no number"
            for at in np.flatnonzero(strays)[::-1].tolist()
        }
        words = {
            name: as_words(self._take([place]))
            for place, name in enumerate(self.names)
            if kinds[name] != NUMBER
        }
        frame = pd.DataFrame(numbers.reshape(len(self.flat) // len(self.names), len(names)), columns=names)
        return (pd.concat([frame, pd.DataFrame(words)], axis=1) if words else frame), faults

    def _numeric(self, kinds: dict[str, str]) -> tuple[list[str], Column]:
        places = [place for place, name in enumerate(self.names) if kinds[name] == NUMBER]
        return [self.names[place] for place in places], self._take(places)

    def _take(self, places: list[int]) -> Column:
        starts = np.arange(0, len(self.flat), len(self.names))
        return self.flat.take((starts[:, None] + np.array(places, int)).ravel())

    @staticmethod
    def _numbers(cells: Column, mark: str) -> tuple[Array, Array]:
        numbers = read_plain(cells, mark)
        strays = np.isnan(numbers)
        strays[strays] = ~among(cells.filter(strays), NO_NUMBER)
        if strays.any():
            numbers[strays] = read_numbers(cells.filter(strays), mark)
        vast = np.abs(numbers) > _LARGEST
        return np.where(vast, np.nan, numbers), vast | (strays & np.isnan(numbers))
