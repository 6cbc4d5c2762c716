"""Delimited text that arrives in pieces of any size, and must be answered before the rest has come."""

from dataclasses import dataclass

import numpy as np

from fewlabel.columns import PADDING, to_numpy
from fewlabel.tables._names import TOP_ROWS, count_expected, is_given_header, numbered
from fewlabel.tables._splitter import Rows, Splitter, filled
from fewlabel.tables._table import MAX_COLUMNS

_MOST_LINES = 10_000  # in one row


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # one for each column, even if there is a fault
    fault: str | None = None


class RowReader:
    """Turns bytes into rows. `header` is empty until it has come."""

    def __init__(self, target: str, has_header: bool, encoding: str) -> None:
        self.header: list[str] = []
        self._target, self._has_header, self._splitter = target, has_header, Splitter(encoding, newline=None)

    @property
    def delimiter(self) -> str:
        return self._splitter.delimiter

    @property
    def is_waiting(self) -> bool:
        """Whether lines are held back for a header or a closing quotation mark."""
        return bool(self._splitter.lines)

    def feed(self, data: bytes, final: bool = False, patient: bool = True) -> list[Row]:
        """The rows that `data` completes. Unless `patient`, a quoted cell that is still open is a fault."""
        self._splitter.add(data, final)
        patient = patient and not final
        if not self.header:
            self._find_header(patient)
        return self._fit(self._splitter.take(patient, _MOST_LINES)) if self.header and self.is_waiting else []

    def _find_header(self, patient: bool) -> None:
        """The first row that fills two columns and, while `patient`, names the target."""
        splitter, expected = self._splitter, [self._target] if self._has_header else []
        rows, starts = splitter.survey(expected)
        sizes = [sum(bool(cell.strip()) for cell in row) if expected else len(row) * any(row) for row in rows]
        wide = [place for place, size in enumerate(sizes) if size > 1]
        if not wide:
            if len(rows) == TOP_ROWS:
                raise ValueError("The input has no columns separated by commas, semicolons, tabs or bars.")
            return
        named = [place for place in wide if count_expected(rows[place], expected)]
        place = (named or wide)[0]
        start, stop = starts[place : place + 2]
        text = "".join(splitter.lines[start:stop])
        unclosed = any(cell.startswith('"') for cell in rows[place]) and text.count('"') % 2 == 1
        if patient and len(splitter.lines) < TOP_ROWS and (unclosed or (expected and not named)):
            return
        if text.encode(errors="ignore").decode() != text or "\0" in text:
            raise ValueError(
                f"The input is not {splitter.encoding} text. Name its encoding with --encoding; or name the "
                "file in place of piping it, as you must if it is gzipped, Excel or Parquet."
            )
        if len(rows[place]) > MAX_COLUMNS:
            raise ValueError(f"The input has over {MAX_COLUMNS:,} columns, the limit.")
        if unclosed and self.delimiter != "\t":
            raise ValueError(f"line {start + 1}: the first row's quotation marks do not match.")
        has_header = self._has_header or is_given_header(rows[place])
        self.header = rows[place] if has_header else numbered(len(rows[place]))
        splitter.settle(text, len(self.header))
        splitter.drop(stop if has_header else start)

    def _fit(self, rows: Rows) -> list[Row]:
        """Without empty rows, and the header where it recurs because files were joined."""
        width, names = len(self.header), [name.strip(PADDING) for name in self.header]
        flat, ends = to_numpy(rows.cells.values).tolist(), to_numpy(rows.cells.offsets).tolist()
        found, lines = [], rows.lines.tolist()
        for at in np.union1d(np.flatnonzero(filled(rows.cells)), np.array(list(rows.faults), int)).tolist():
            fault, cells = rows.faults.get(at) or (None, flat[ends[at] : ends[at + 1]])
            if len(cells) > width and not any(cell.strip() for cell in cells[width:]):
                cells = cells[:width]
            if len(cells) != width:  # padded, or with the surplus in the last cell
                fault = fault or f"{len(cells)} field{'s' * (len(cells) != 1)}, but there are {width} columns"
                cells += [""] * (width - len(cells))
                cells = [*cells[: width - 1], self.delimiter.join(cells[width - 1 :])]
            if fault or cells[0].strip(PADDING) != names[0] or [c.strip(PADDING) for c in cells] != names:
                found.append(Row(lines[at], cells, fault))
        return found
