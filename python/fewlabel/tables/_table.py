"""A file's cells, held so that they can be written out again."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from fewlabel._utils import Array
from fewlabel.columns import Arrow
from fewlabel.tables._names import find_heading, unique_names

T = TypeVar("T")

MAX_BYTES = 2 * 10**9  # of text, unpacked
MAX_CELLS = 200_000_000
MAX_COLUMNS = 16_384
# zipfile reports encryption, and unknown compression, as a RuntimeError.
_BAD_PACKING = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, RuntimeError)


@dataclass(frozen=True)
class Reading:
    """What the user said about a file."""

    has_header: bool = True
    encoding: str | None = None  # detected unless given
    decimal_mark: str | None = None
    sheet: str | None = None

    def notes(self, encoding: str) -> list[str]:
        """On the encoding that was used, if it was a guess."""
        is_guess = not self.encoding and encoding != "utf-8"
        return [f"Read as {encoding} text; --encoding names another."] if is_guess else []


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    marked: bool = False  # with a byte-order mark


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # as written
    columns: list[Arrow]  # every row below the header; all text if the file was
    lines: Array  # where each row starts in the file, from 1
    above: list[list[str]] = field(default_factory=list)  # the rows before the header
    notes: list[str] = field(default_factory=list)  # the decisions taken, for the summary
    dialect: Dialect | None = None  # of delimited text
    sheet: Any = None  # of a workbook
    stored: Any = None  # of a file with types: its Arrow table, which a Parquet output repeats exactly
    by_line: bool = False  # whether it is JSON Lines
    int96: bool = False  # whether that output has Parquet's old timestamps
    results: tuple[int, ...] = ()  # the places of the columns that were not read from the file
    kept: dict[int, Array] = field(
        default_factory=dict
    )  # by place: a result's rows that are as they were read
    short: Sequence[int] | Array = ()  # the lines with too few fields
    hidden: Sequence[int] | Array = ()  # those that a sheet hides
    layout: Sequence[int] | Array = ()  # those that are known to be no data
    base: Path | None = None  # from which the paths of pictures start, if not from its own folder

    @cached_property
    def names(self) -> list[str]:
        return unique_names(self.header)

    @property
    def unit(self) -> str:
        """What `lines` counts."""
        return "line" if self.dialect or self.by_line else "row"

    def find(self, name: str) -> str:
        return find_heading(name, self.header)

    def with_results(self, results: dict[str, Arrow]) -> "Table":
        """With these columns appended, or put in the place of those with their names."""
        added = [name for name in results if name not in self.names]
        names = self.names + added
        columns = dict(zip(self.names, self.columns, strict=True)) | results
        places = tuple(dict.fromkeys([*self.results, *map(names.index, results)]))
        return replace(self, header=self.header + added, columns=list(columns.values()), results=places)


def check_size(path: Path, rows: int, width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * width > MAX_CELLS:
        raise ValueError(f"{path} has at least {rows * width:,} cells; the limit is {MAX_CELLS:,}.")


@contextmanager
def undamaged(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Blame the file for a failure to unpack it, and for these `others`."""
    faults = _BAD_PACKING + others
    try:
        yield
    except faults as error:
        fault = "as a gzip file, an archive or a workbook, it cannot be read to its end"
        raise ValueError(f"{path} is damaged: {fault} ({error}).") from error


def progress(items: Iterable[T], stage: str) -> Iterable[T]:
    """`items`, with a bar if standard error is a terminal and they take over a second."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(items, stage, leave=False, delay=1, disable=None, bar_format=layout)
