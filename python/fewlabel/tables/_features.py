"""A table's numeric columns as features on comparable scales."""

import re
from dataclasses import dataclass

import numpy as np

from fewlabel._sentinels import sentinel_limits
from fewlabel._typing import Array
from fewlabel.tables._numbers import evident_mark, parse

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "?", "-"]
_IDENTIFIER_NAME = re.compile(r"(?:^|[\W_])(?i:id|index)$|[a-z]I[dD]$|^Unnamed: \d+$")


@dataclass(frozen=True)
class NumericColumns:
    values: Array
    names: list[str]
    decimal_mark: str
    set_aside: dict[str, list[str]]  # column names by reason


def read_features(
    columns: list[tuple[str, Array]], lines: Array, decimal_mark: str | None, delimiter: str
) -> NumericColumns:
    """The named columns of stripped cells that hold measurements. Every cell of those must be a number."""
    marks = [decimal_mark or evident_mark(cells) for _, cells in columns]
    evident = set(marks) - {None}
    usual = next(iter(evident)) if len(evident) == 1 else None
    kept: list[tuple[str, Array]] = []
    set_aside: dict[str, list[str]] = {}
    for (name, cells), mark in zip(columns, marks, strict=True):
        numbers = parse(cells, mark or usual or ".")
        if reason := _reason_to_set_aside(name, cells, numbers):
            set_aside.setdefault(reason, []).append(name)
            continue
        if len(bad := np.flatnonzero(np.isnan(numbers))):
            raise ValueError(
                f"Line {lines[bad[0]]}, column {name!r}: {cells[bad[0]]!r} is not a number (cells affected: "
                f"{len(bad)}). Correct it, or leave the column out with --ignore."
            )
        # Semicolons come from the same places as points between thousands do.
        suspect = (delimiter == ";" and np.any(np.strings.find(cells, ".") >= 0)) or np.any(
            np.strings.find(cells, ",") >= 0
        )
        if suspect and not (mark or usual):
            row = np.argmax(numbers != parse(cells, ","))
            raise ValueError(
                f"Line {lines[row]}, column {name!r}: the mark in {cells[row]!r} could separate decimals or "
                "thousands. Name the decimal mark with --decimal."
            )
        kept.append((name, numbers))
    if not kept:
        reasons = "".join(f"; {reason}: {', '.join(names)}" for reason, names in set_aside.items())
        raise ValueError(f"The table has no numeric column to learn from{reasons}.")
    values = np.column_stack([numbers for _, numbers in kept])
    return NumericColumns(values, [name for name, _ in kept], usual or ".", set_aside)


def _reason_to_set_aside(name: str, cells: Array, numbers: Array) -> str | None:
    unread = np.isnan(numbers)
    words = np.count_nonzero(~np.isin(np.strings.lower(cells[unread]), _MISSING))
    if unread.all() or words > np.count_nonzero(~unread):
        return "not numeric" if words else "empty"
    if numbers.min() == numbers.max():
        return "constant"
    if np.all(numbers == np.round(numbers)) and len(np.unique(numbers)) == len(numbers):
        counts_rows = np.ptp(numbers) == len(numbers) - 1 and len(numbers) >= 20
        if counts_rows or not name or _IDENTIFIER_NAME.search(name):
            return "identifier"
    return None


def common_scale(X: Array) -> Array:
    """Columns in comparable units. None may be constant.

    Columns that mostly share a range, as pixels do, keep their relative sizes, because standardising would
    blow up the nearly constant ones; only the wider ones are shrunk to match. Others are standardised.
    """
    if (limits := sentinel_limits(X)) is not None:
        X = np.clip(X, *limits)
    ranges = np.ptp(X, axis=0)
    low, high = np.quantile(ranges, [0.25, 0.75])
    unit = (X - np.median(X, axis=0)) / ranges
    shared = X.shape[1] >= 8 and high < 2 * low
    return unit * np.minimum(ranges / high, 1) if shared else unit / unit.std(axis=0)
