"""Numbers as people write them, with a decimal point or a decimal comma."""

import re

import numpy as np

from fewlabel._typing import Array

MARKS = ".,"


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping}'\u2019 \u00a0\u202f]\d{{3}})+|\d+"
    return re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse(cells: Array, mark: str) -> Array:
    """Stripped cells as numbers with that decimal mark; NaN where they are none."""
    other = MARKS.replace(mark, "")
    if not any(np.any(np.strings.find(cells, sign) >= 0) for sign in (other, "_")):
        try:
            numbers = (cells if mark == "." else np.strings.replace(cells, mark, ".")).astype(np.float64)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        except ValueError:
            pass  # a cell is no plain number, so each is matched in turn
    plain = str.maketrans(mark + "\u2212", ".-", other + "'\u2019 \u00a0\u202f")
    matches = _PATTERNS[mark].fullmatch
    numbers = np.array([float(cell.translate(plain)) if matches(cell) else np.nan for cell in cells.tolist()])
    return np.where(np.isfinite(numbers), numbers, np.nan)


def evident_mark(cells: Array) -> str | None:
    """The decimal mark that reads more of these cells than the other does, if either."""
    marked = cells[(np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)]
    point, comma = (
        np.count_nonzero(np.isfinite(parse(marked[:: len(marked) // 2000 + 1], mark))) for mark in MARKS
    )
    return None if point == comma else "." if point > comma else ","
