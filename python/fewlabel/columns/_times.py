"""Dates and durations as people write them, in seconds. Dates count from 1970, in UTC."""

import re
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns._arrow import TEXT, Arrow, matching, to_numpy

SECONDS_A_DAY = 86_400
DAY_FIRST, MONTH_FIRST = ORDERS = "day/month/year", "month/day/year"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: i + 1 for i, name in enumerate(_NAMES.split()) for size in (3, 4, 9)}
_MONTHS |= {spelling: i for i in range(1, 13) for spelling in (str(i), f"{i:02}")}
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_NUMERIC = rf"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)[-/.] ?{_YEAR}"  # or with the month first
_MODERN = r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    r"(?P<year>\d{4})(?:[-/.:年]|년) ?(?P<month>\d\d?)(?:[-/.:月]|월) ?(?P<day>\d\d?)(?:日|일)?",
    _NUMERIC,
    rf"{_DAY}(?: of|[-/. ])? ?{_NAME}[-/, ]? ?'?{_YEAR}",
    rf"{_NAME}[-/ ] ?{_DAY}[-/, ] ?'?{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_MODERN}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_NAME},?[- ](?P<year>\d{{4}})",
    rf"(?P<month>\d\d?)/{_MODERN}",
    r"(?P<year>\d{4})(?:-|年0?)(?P<month>\d\d|\d月)月?",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"\.?(?:(?:[t:_]|,? +| at | - )(?P<hour>\d\d?)"
    r"(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|[a-z]{2,3}t)?"
    r"(?: ?(?P<sign>[-+])(?P<zone>\d\d?)(?::?(?P<zone_minute>\d\d))?)?(?: \([^)]*\))?)?"
)
# A time before the date, or before the year as Unix and Java print it.
_EARLY_TIME = r"^(.*[a-z] +\d\d? |)(\d\d?:\d\d[\d:.]*(?: [a-z]{2,4}| [-+]\d{4})?),? (.*\d{4})$"
_DURATION = re.compile(
    r"(?:(-?\d+) days?,? \+?)?(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?:\s?([APap])\.?[Mm]\.?)?"
)


def read_dates(cells: Arrow, order: str) -> Array:
    """NaN where a cell is no date. Without an `order`, so is one like 03/04/2024."""
    if matching(cells[:100], r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?").all():
        with suppress(pa.ArrowInvalid):
            return (to_numpy(cells.cast(pa.timestamp("us"))) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    seconds, rest, cells = np.full(len(cells), np.nan), np.arange(len(cells)), _lowered(cells)
    for pattern in _DATES:
        found, fields = _fields(cells.take(rest), pattern)
        if pattern == _NUMERIC and order != DAY_FIRST:
            day, month = fields["day"], fields["month"]
            fields |= {"day": month, "month": day if order else pc.if_else(pc.equal(day, month), day, None)}
        seconds[rest[found]], rest = _seconds(fields), rest[~found]
        if not len(rest):
            break
    return seconds


def evident_order(cells: Arrow) -> str:
    """The order that reads more of these cells; empty if neither. With points, days come first."""
    fields = _fields(_lowered(cells.filter(matching(cells, r"(?:\S+ ){0,2}\d\d?[-/.].*"))), _NUMERIC)[1]
    first, second = (np.count_nonzero(_floats(fields[name]) > 12) for name in ("day", "month"))
    if first == second:
        return DAY_FIRST if matching(fields["mark"], r"\.").any() else ""
    return DAY_FIRST if first > second else MONTH_FIRST


def likely_order(cells: Arrow) -> str:
    """For dates that both orders read; empty if there are none."""
    fields = _fields(_lowered(cells), _NUMERIC)[1]
    first, second, years = (np.unique(_floats(fields[name])) for name in ("day", "month", "year"))
    if first.tolist() == [1] and (len(years) > 1 or len(second) == 12):  # the firsts of months
        return DAY_FIRST
    return "" if not len(first) else MONTH_FIRST if matching(fields["mark"], "/").any() else DAY_FIRST


def _lowered(cells: Arrow) -> Arrow:
    """Also with the time last."""
    lowered = pc.ascii_lower(pc.utf8_normalize(cells, "NFKD"))  # older versions of Arrow cannot compose
    return pc.replace_substring_regex(lowered, _EARLY_TIME, r"\1\3 \2")


def _fields(cells: Arrow, pattern: str) -> tuple[Array, dict[str, Arrow]]:
    """Which cells match, and their parts by name."""
    matches = pc.extract_regex(cells, normalize("NFKD", f"^{_WEEKDAY}{pattern}{_TIME}$"))
    found = to_numpy(matches.is_valid())
    names = [field.name for field in matches.type]
    return found, dict(zip(names, matches.filter(found).flatten(), strict=True))


def _floats(digits: Arrow) -> Array:
    return to_numpy(pc.utf8_lpad(pc.replace_substring(digits, ",", "."), 1, "0").cast(pa.float64()))


def _seconds(fields: dict[str, Arrow]) -> Array:
    year, hour, minute, second, zone, zone_minute = (
        _floats(fields[name]) for name in ("year", "hour", "minute", "second", "zone", "zone_minute")
    )
    year = year + to_numpy(pc.equal(pc.binary_length(fields["year"]), 2)) * np.where(year < 69, 2000, 1900)
    places = pc.index_in(pc.utf8_rtrim(fields["month"], "月"), pa.array(_MONTHS, TEXT)).fill_null(-1)
    month = np.array([*_MONTHS.values(), 0])[to_numpy(places)]
    day = _floats(fields["day"]) if "day" in fields else np.ones(len(year))
    months = (year - 1970) * 12 + month - 1
    start, end = np.stack([months, months + 1]).astype("M8[M]").astype("M8[D]").astype(np.int64)
    valid = (month > 0) & (day >= 1) & (day <= end - start) & (hour < 24)
    half = to_numpy(fields["half"])
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    offset = np.where(to_numpy(fields["sign"]) == "-", -60, 60) * (60 * zone + zone_minute)
    whole = ((start + day - 1) * SECONDS_A_DAY + 3600 * hour + 60 * minute - offset).astype(np.int64)
    return np.where(valid, (whole * 10**6 + np.round(second * 1e6).astype(np.int64)) / 1e6, np.nan)


def read_duration(cell: str) -> float:
    """Also a time of day. NaN if the cell is neither."""
    if (match := _DURATION.fullmatch(cell)) is None:
        return np.nan
    days, hours, minutes, seconds = (float(part or 0) for part in match.group(1, 3, 4, 5))
    if match[6]:
        hours = hours % 12 + 12 * (match[6] in "Pp")
    return days * SECONDS_A_DAY + (-1 if match[2] else 1) * (hours * 3600 + minutes * 60 + seconds)
