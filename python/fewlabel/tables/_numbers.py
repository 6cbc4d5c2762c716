"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._typing import Array
from fewlabel.columns._arrow import Column, distinct, matching, to_numpy

MARKS = ".,"
# The one shape whose value depends on the decimal mark: 1,250 or 1.250.
AMBIGUOUS = r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,eE]*"
# Digits that a number would not keep: leading zeros, or more than a float or a spreadsheet holds.
CODE = r"0\d+|-?\d{16,}"

_NO_WORDS = "[^A-DF-Za-df-z]*"  # e may start an exponent
_SPACES = "'\u2019 \u00a0\u2009\u202f"
_CURRENCY = re.compile(r"^([-+(]?)[$€£¥₹]\s*|\s*[$€£¥₹]$")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^([^-+]+)-$")
_TO_ASCII = {0x2212: "-", 0x2013: "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}


def _plain(mark: str) -> str:
    return rf"[-+]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def _grouped(mark: str, other: str) -> str:
    thousands, lakhs = rf"\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+", rf"\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return rf"[-+]?[1-9](?:{thousands}{f'|{lakhs}' if other == ',' else ''})(?:[{mark}]\d*)?"


_SPELLINGS = {
    mark: (re.compile(f"{_plain(mark)}|{_grouped(mark, other)}"), str.maketrans(mark, ".", other + _SPACES))
    for mark, other in (".,", ",.")
}


def _read_strictly(cell: str, mark: str) -> float:
    text = cell.translate(_TO_ASCII)
    divisor = 100 if text.endswith("%") else 1
    text = _CURRENCY.sub(r"\1", _ACCOUNTANTS_MINUS.sub(r"-\1\2", text.removesuffix("%").rstrip()))
    pattern, to_plain = _SPELLINGS[mark]
    return float(text.translate(to_plain)) / divisor if pattern.fullmatch(text) else math.nan


def read_number(cell: str, mark: str) -> float:
    """A stripped cell's value, or NaN. `mark` settles only what the cell itself leaves open."""
    number = _read_strictly(cell, mark)
    if math.isnan(number):
        number = _read_strictly(cell, MARKS.replace(mark, ""))
    return number if math.isfinite(number) else math.nan


def read_plain(cells: Column, mark: str) -> Array:
    """The values of the cells that are bare numbers with that decimal mark, and NaN for the others."""
    numbers = None
    if mark == "." and matching(cells[:100], _plain(mark)).all():
        with suppress(pa.ArrowInvalid):  # most columns that start like this need no cell matched
            numbers = to_numpy(cells.cast(pa.float64()))
    if numbers is None:
        cells = pc.if_else(matching(cells, _plain(mark)), cells, None)
        cells = cells if mark == "." else pc.replace_substring(cells, mark, ".")
        numbers = to_numpy(cells.cast(pa.float64()))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def read_numbers(cells: Column, mark: str) -> Array:
    """`read_number` of each cell."""
    numbers = read_plain(cells, mark)
    rest = np.flatnonzero(np.isnan(numbers))
    rest = rest[matching(cells.take(rest), f"[^A-Za-z]*[0-9\uff10-\uff19]{_NO_WORDS}")]
    values, positions = distinct(cells.take(rest))
    numbers[rest] = np.array([read_number(value, mark) for value in values])[positions]
    return numbers


def evident_mark(cells: Column) -> str | None:
    """The decimal mark that reads more of these cells than the other does, if either."""
    for step in (len(cells) // 1000 + 1, 1):  # a sample usually settles it
        telling = cells[::step]
        telling = telling.filter(matching(telling, f"[^A-Za-z]*[.,]{_NO_WORDS}"))
        telling = telling.filter(~matching(telling, AMBIGUOUS))
        sample = telling[:: len(telling) // 40 + 1].to_pylist()
        point, comma = (sum(math.isfinite(_read_strictly(cell, mark)) for cell in sample) for mark in MARKS)
        if point != comma:
            return "." if point > comma else ","
    return None


def without_loss(cells: Column, mark: str) -> Array:
    """The values of the cells that a format with types may hold as numbers, and NaN for the others."""
    numbers = read_plain(cells, mark)
    if matching(cells, rf"{CODE}|\+\d{{7,}}").any():  # also telephone numbers
        numbers[:] = np.nan
    return numbers
