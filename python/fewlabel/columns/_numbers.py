"""Numbers as people write them: with a decimal point or comma, grouped digits, a currency or a unit."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import Arrow, among, distinct, matching, mixed, stripped, to_numpy
from fewlabel.columns._cells import MISSING

# The one shape whose value depends on the decimal mark: 1,250 or 1.250.
AMBIGUOUS = r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*"
# Digits that a number would not keep: leading zeros, or more than a float or a spreadsheet holds.
CODE = r"0\d+|-?\d{16,}"
# The unit of a column like 950, 1.2K, 3M, and what each letter stands for in it.
ABBREVIATED, FACTORS = "K, M, B", {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}

_OTHER = {".": ",", ",": "."}
_SPACES = "'\u2019 \u00a0\u2009\u202f"
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|HKD|SGD|Rs|Rp|Fr|kr"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺\uffe5]|(?:{_CODES})[.\s])"
_UNIT = r"%|°[CF]?|[^\W\d_]{1,7}(?:/[^\W\d_]{1,4})?"
_NO_CENTS = re.compile(r"(?<=\d[.,])--?(?!\S)")  # as in the price 12.-
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_TO_ASCII = {0x2212: "-", 0x2013: "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}


def _digits(mark: str) -> str:
    return rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)"


def _pattern(mark: str) -> re.Pattern[str]:
    groups = rf"\d{{0,2}}(?:[{_OTHER[mark]}{_SPACES}]\d{{3}})+" + r"|\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    return re.compile(
        rf"(?:([-+(])\s?)?(?:\s*+{_CURRENCY}\s*+)?([-(]?)"
        rf"((?:[1-9](?:{groups})(?:[{mark}]\d*)?|{_digits(mark)})(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
        rf"(?:\s?({_UNIT})|\s*+{_CURRENCY})?(-|\s?\))?(?:\s?(%)|\s?{_CURRENCY})?"
    )


_SPELLINGS = {mark: (_pattern(mark), str.maketrans(mark, ".", _OTHER[mark] + _SPACES)) for mark in _OTHER}
_ACCOUNTANTS_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")


def _read_strictly(cell: str, mark: str) -> tuple[float, str] | None:
    pattern, to_plain = _SPELLINGS[mark]
    if match := pattern.fullmatch(_NO_CENTS.sub("00", cell if cell.isascii() else cell.translate(_TO_ASCII))):
        before, inner, digits, unit, after, percent = match.groups("")
        sign = _SIGNS.get(before + inner + after.strip())
        return (sign * float(digits.translate(to_plain)), unit + percent) if sign else None
    return (0.0, "") if _ACCOUNTANTS_ZERO.fullmatch(cell) else None


def read_amount(cell: str, mark: str = ".") -> tuple[float, str]:
    """A stripped cell's number, or NaN, and its unit. `mark` settles only what the cell leaves open."""
    return _read_strictly(cell, mark) or _read_strictly(cell, _OTHER[mark]) or (math.nan, "")


def read_plain(cells: Arrow, mark: str) -> Array:
    """The values of the cells that are bare numbers with that decimal mark, and NaN for the others."""
    bare = rf"[-+]?{_digits(mark)}(?:[eE][-+]?\d+)?"
    if mark == "." and matching(cells[:100], bare).all():
        with suppress(pa.ArrowInvalid):  # most columns that start like this need no cell matched
            return to_numpy(cells.cast(pa.float64())).copy()
    cells = pc.if_else(matching(cells, bare), cells, None)
    cells = cells if mark == "." else pc.replace_substring(cells, mark, ".")
    return to_numpy(cells.cast(pa.float64())).copy()


def read_amounts(cells: Arrow, mark: str, unit: str = "") -> tuple[Array, Array]:
    """Each cell's number, or NaN if it has none or another unit; and which are percentages."""
    numbers, percent = read_plain(cells, mark), np.zeros(len(cells), bool)
    if len(rest := np.flatnonzero(np.isnan(numbers))):
        texts, positions = distinct(cells.take(rest))
        values, units = zip(*(read_amount(text, mark) for text in texts), strict=True)
        singular = unit.removesuffix("s") if len(unit) > 3 else unit  # "1 day", "2 days"; "ms" is not "m"
        factors = FACTORS if unit == ABBREVIATED else dict.fromkeys(["", "%", unit, singular], 1.0)
        numbers[rest] = np.multiply(values, [factors.get(own, np.nan) for own in units])[positions]
        percent[rest] = np.equal(units, "%")[positions]
    return numbers, percent


def read_numbers(cells: Arrow, mark: str = ".") -> Array:
    """The finite values of the cells that have no unit, with 45% as 0.45, and NaN for the others."""
    numbers, percent = read_amounts(cells, mark)
    return np.where(np.isfinite(numbers), numbers / np.where(percent, 100, 1), np.nan)


def evident_mark(cells: Arrow) -> str:
    """The decimal mark that reads more of these cells than the other does; empty if neither."""
    for step in dict.fromkeys([len(cells) // 1000 + 1, 1]):  # a sample usually settles it
        telling = cells[::step] if step > 1 else cells
        telling = telling.filter(matching(telling, r"[^.,]{0,30}[.,].{0,40}"))
        telling = telling.filter(~matching(telling, AMBIGUOUS))
        sample = telling[:: len(telling) // 40 + 1].to_pylist()
        point, comma = (sum(bool(_read_strictly(cell, mark)) for cell in sample) for mark in ".,")
        if point != comma and 2 * max(point, comma) >= len(sample):
            return "." if point > comma else ","
    return ""


def with_numbers(column: Arrow, mark: str | None, whole: bool) -> Arrow:
    """Text for a format with types: its bare numbers as numbers; if `whole`, only where all cells are.

    Without a `mark`, as for labels, it stays text unless all its values are numbers, and no two become one.
    """
    if mark is None:
        values = stripped(column).unique()
        values = values.filter(~among(values, MISSING))
        mark = evident_mark(values) or ("" if matching(values, AMBIGUOUS).any() else ".")
        numbers = _without_loss(values, mark or ".")
        if not (mark and len(np.unique(numbers[np.isfinite(numbers)])) == len(values) > 0):
            return column
    numbers = _without_loss(column, mark)
    if not np.array_equal(np.isnan(numbers), among(column, [""])):
        return column if whole else mixed(column, numbers)
    read = pa.array(numbers, from_pandas=True)
    return read.cast(pa.int64()) if matching(column, r"[-+]?\d{0,15}").all() else read


def _without_loss(cells: Arrow, mark: str) -> Array:
    numbers = read_plain(cells, mark)
    codes = matching(cells, rf"{CODE}|\+\d{{7,}}").any()  # also telephone numbers
    return np.where(np.isfinite(numbers) & ~codes, numbers, np.nan)
