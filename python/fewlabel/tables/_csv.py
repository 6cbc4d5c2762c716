"""Delimited text, held as the cells that the user wrote."""

import csv
import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from fewlabel._files import replacing
from fewlabel._typing import Array

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_BYTE_ORDER_MARK = "\ufeff"
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".html", ".gz", ".zip"}
_TEXT = np.dtypes.StringDType()


def check_is_text(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"{path}: {path.suffix} files are not supported. Use a .csv or .tsv file.")


@dataclass(frozen=True)
class CsvTable:
    above: list[str]  # the lines before the header
    header: list[str]
    cells: Array  # rows x columns of text; short rows are filled up with blanks
    lines: Array  # the line on which each row starts, from 1
    short: Array  # whether each row had too few fields
    delimiter: str
    newline: str
    encoding: str
    marked: bool  # with a byte-order mark

    @property
    def names(self) -> list[str]:
        return [name.strip() for name in self.header]

    @classmethod
    def read(cls, path: Path, column: str, encoding: str) -> "CsvTable":
        """The header is the first line with `column` as one of its fields; that also fixes the delimiter."""
        check_is_text(path)
        try:
            text = path.read_bytes().decode(encoding)
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from error
        lines = list(io.StringIO(text.removeprefix(_BYTE_ORDER_MARK), newline=""))
        start, delimiter = _find_header(path, lines, column)
        # Spaces after delimiters are layout if the header has them, and must not hide a quotation mark.
        spaced = f"{delimiter} " in lines[start] and f'{delimiter} "' in text
        records = _records(path, lines, start, delimiter, spaced)
        _, header = next(records)
        blocks: list[Array] = [np.empty((0, len(header)), _TEXT)]
        numbers, sizes = [], []
        while block := list(islice(records, 4096)):
            numbers += [number for number, _ in block]
            sizes += [len(fields) for _, fields in block]
            blocks.append(np.array([_fit(path, *record, len(header)) for record in block], _TEXT))
        return cls(
            above=lines[:start],
            header=header,
            cells=np.concatenate(blocks),
            lines=np.array(numbers, dtype=int),
            short=np.array(sizes, dtype=int) < len(header),
            delimiter=delimiter,
            newline=lines[start].removeprefix(lines[start].rstrip("\r\n")) or "\n",
            encoding=encoding,
            marked=text.startswith(_BYTE_ORDER_MARK),
        )

    def records(self) -> tuple[Array, Array]:
        """The positions and stripped cells of the rows that are neither empty nor a repeated header."""
        cells = np.strings.strip(self.cells)
        rows = np.flatnonzero((cells != "").any(axis=1) & (cells != self.names).any(axis=1))
        return rows, cells[rows]

    def write(self, path: Path, columns: dict[str, Array]) -> None:
        """Write the table with `columns` appended, or put in the place of columns with those names."""
        added = [name for name in columns if name not in self.names]
        places = [(self.names + added).index(name) for name in columns]
        by_suffix = {".tsv": "\t", ".csv": "," if self.delimiter == "\t" else self.delimiter}
        delimiter = by_suffix.get(path.suffix.lower(), self.delimiter)
        with replacing(path) as scratch, scratch.open("w", encoding=self.encoding, newline="") as file:
            file.writelines([_BYTE_ORDER_MARK * self.marked, *self.above])
            # The writer quotes only the line breaks of its own terminator, so it is given both kinds.
            line = io.StringIO()
            writer = csv.writer(line, delimiter=delimiter, lineterminator="\r\n")

            def write_row(fields: list[str]) -> None:
                line.seek(0)
                line.truncate()
                writer.writerow(fields)
                file.write(line.getvalue().removesuffix("\r\n") + self.newline)

            write_row(self.header + added)
            for cells, *values in zip(self.cells, *columns.values(), strict=True):
                fields = cells.tolist() + [""] * len(added)
                for place, value in zip(places, values, strict=True):
                    fields[place] = value
                write_row(fields)


def find_column(name: str, names: list[str]) -> str:
    """The column's name as the file spells it. Letter case matters only where it tells columns apart."""
    name = name.strip()
    matches = [known for known in names if known == name] or _alike(name, names)
    if len(matches) > 1:
        raise ValueError(f"Several columns are named {name!r}. Rename all but one.")
    if not matches:
        close = difflib.get_close_matches(name, names, n=1, cutoff=0.7)
        raise ValueError(
            f"There is no column named {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
        )
    return matches[0]


def has_column(name: str, names: list[str]) -> bool:
    return bool(_alike(name, names))


def _alike(name: str, names: list[str]) -> list[str]:
    return [known for known in names if known.casefold() == name.strip().casefold()]


def _find_header(path: Path, lines: list[str], column: str) -> tuple[int, str]:
    if not any(line.strip() for line in lines):
        raise ValueError(f"{path} is empty.")
    seen: list[str] = []
    for start in range(min(len(lines), _HEADER_SEARCH_LINES)):
        rest = lines[start : start + _HEADER_SEARCH_LINES]  # a quoted name may span lines
        splits = {delimiter: _first_fields(rest, delimiter) for delimiter in _DELIMITERS}
        matches = [
            delimiter
            for delimiter, names in splits.items()
            if _alike(column, names) and sum(map(bool, names)) > 1
        ]
        if matches:
            return start, max(matches, key=lambda delimiter: len(splits[delimiter]))
        seen = seen + max(splits.values(), key=len)
    if "\0" in lines[0]:
        raise ValueError(
            f"{path} is not plain text in this encoding. If it is UTF-16, add --encoding utf-16-le."
        )
    raise ValueError(f"{path} has no column besides {find_column(column, seen)!r}.")


def _first_fields(lines: list[str], delimiter: str) -> list[str]:
    try:
        return [
            field.strip() for field in next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def _records(
    path: Path, lines: list[str], start: int, delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    first = start
    try:
        for fields in reader:
            own = lines[first : start + reader.line_num]
            if (
                len(own) > 1
                and len(fields) > 2
                and all(line.count(delimiter) == len(fields) - 1 for line in own)
            ):
                raise csv.Error(f"one quoted field swallows what look like {len(own)} rows")
            yield first + 1, fields
            first += len(own)
    except csv.Error as error:
        raise ValueError(f"{path}, line {first + 1}: {error}. Check that row's quotation marks.") from error


def _fit(path: Path, number: int, fields: list[str], width: int) -> list[str]:
    if any(field.strip() for field in fields[width:]):
        raise ValueError(
            f"{path}, line {number}: {len(fields)} fields, but the header has {width}. "
            "Put a value that contains the delimiter in quotation marks."
        )
    return fields[:width] + [""] * (width - len(fields))
