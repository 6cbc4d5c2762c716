"""Numbers, dates and durations as floats, whether typed as such or written as text."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from fewlabel._typing import Array

Quantity: TypeAlias = Literal["number", "date", "duration"]

SECONDS_A_DAY = 86_400
ISO = "ISO8601"

_CURRENCY = "[$\u00a3\u00a5\u20ac\u20b9]"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+\u2212]?)(?:{_CURRENCY}\s?)?"
        rf"(?P<digits>-?(?:(?:[1-9]\d{{0,2}}(?:[{other}'\s]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        rf"(?:[eE][-+]?\d+)?|inf|Infinity)\s?(?P<unit>{_CURRENCY}|%|[^\W\d_]{{1,7}}|\u00b0[CF]?)?",
    )
    for mark, other in [(".", ","), (",", ".")]
}
_DAYS = [
    *(
        f"{order}{year}"
        for order in ["%m/%d/", "%d/%m/", "%d.%m.", "%d-%m-", "%m-%d-"]
        for year in ["%Y", "%y"]
    ),
    *(
        day.replace("%b", month)
        for day in ["%d %b %Y", "%b %d, %Y", "%b %d %Y", "%b %Y"]
        for month in ["%b", "%B"]
    ),
    *["%Y/%m/%d", "%Y.%m.%d", "%d-%b-%Y", "%d-%b-%y"],
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_LIKE_A_DATE = re.compile(r"(?:\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} )\d[\d:, APMapm]{0,22}")
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ][\d:.+\-Z ]+)?)?")
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([APap])[Mm])?")


def typed_quantity(column: pd.Series) -> Quantity | None:
    """What the column's type says that it holds, if a quantity."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    if column.dtype.kind == "m":
        return "duration"
    if column.dtype.kind == "c":
        raise ValueError(f"Column {column.name!r} holds complex numbers. Give each part a column of its own.")
    return "number" if is_numeric_dtype(column.dtype) and not is_bool_dtype(column.dtype) else None


def typed_values(column: pd.Series) -> Array:
    """Floats, NaN where missing. Dates are seconds since 1970 in UTC, and durations are seconds."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f" and column.dtype.itemsize in (4, 8):
        return column.to_numpy()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        moments = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None).to_numpy()
        return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def notations(sample: Array) -> Iterator[tuple[Quantity, str]]:
    """The ways in which these texts might be written, the more usual first.

    A number's notation is its decimal mark and then its unit, if any. A date's is its format.
    """
    for mark, pattern in _NUMBERS.items():
        units = [match["unit"] or "" for match in map(pattern.fullmatch, sample) if match]
        if units:
            yield "number", mark + max(sorted(set(units)), key=units.count)
    if any(map(_DURATION.fullmatch, sample)):
        yield "duration", ""
    if any(map(_ISO_DATE.fullmatch, sample)):
        yield "date", ISO
    if 2 * sum(map(bool, map(_LIKE_A_DATE.fullmatch, sample))) > len(sample):
        times = _TIMES if any(":" in text for text in sample) else [""]
        yield from (("date", day + time) for time in times for day in _DAYS)


def parse(texts: Array, quantity: Quantity, notation: str) -> Array:
    """Texts in the units of `typed_values`; NaN where they are no such quantity."""
    if quantity == "number":
        return np.array([_number(text, notation[0], notation[1:]) for text in texts], dtype=np.float64)
    if quantity == "duration":
        return np.array([_seconds(text) for text in texts], dtype=np.float64)
    seconds = np.full(len(texts), np.nan)
    # A spreadsheet leaves out a time of midnight. ISO dates are unambiguous, so they are always understood.
    for form in dict.fromkeys([notation, re.sub(" %[HI].*", "", notation), ISO]):
        unread = np.isnan(seconds)
        pattern = _ISO_DATE if form == ISO else _LIKE_A_DATE  # pandas would also read "2020" and "today"
        unread[unread] = [bool(pattern.fullmatch(text)) for text in texts[unread]]
        if unread.any():
            dates = pd.to_datetime(pd.Series(texts[unread]), format=form, errors="coerce", utc=True)
            seconds[unread] = typed_values(dates)
    return seconds


def date_part(seconds: Array, part: str) -> Array:
    """Days since 1970, or a place in the day, the week (from Monday) or the year."""
    days = seconds / SECONDS_A_DAY
    if part == "time of day":
        return seconds % SECONDS_A_DAY / 3600
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    return days % 365.2425 if part == "season" else days


def _number(text: str, mark: str, unit: str) -> float:
    match = _NUMBERS[mark].fullmatch(text)
    if match is None and mark == ",":  # a true number among the texts is spelled with a point
        mark, match = ".", _NUMBERS["."].fullmatch(text)
    singular = unit.removesuffix("s") if len(unit) > 3 else unit  # "1 day" among "2 days"; "ms" is not "m"
    if match is None or match["unit"] not in (None, unit, singular):
        return np.nan
    digits = match["digits"]
    if mark == "," or not digits.replace(".", "").isdigit():
        digits = re.sub(r"[,'\s]" if mark == "." else r"[.'\s]", "", digits).replace(",", ".")
    return -float(digits) if match["sign"] in ("-", "\u2212") else float(digits)


def _seconds(text: str) -> float:
    if (match := _DURATION.fullmatch(text)) is None:
        return np.nan
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if match[5]:
        hours = hours % 12 + 12 * (match[5] in "Pp")
    return days * SECONDS_A_DAY + hours * 3600 + minutes * 60 + seconds
