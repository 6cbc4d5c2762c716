"""Columns that name or count rows.

In a table sorted by class they give the class away, and then say nothing about new rows. Distinct values
alone prove nothing, since prices and timestamps are distinct too: it takes a name, or counting in row order.
"""

import re

import numpy as np

from fewlabel._utils import Array
from fewlabel.columns._cells import BLANK, Cells

_FEWEST_ROWS = 10  # in fewer, a measurement might count up by chance
_NEARLY_ALL = 0.9
_SURE = {"id", "uid", "uuid", "guid", "identifier"}
_SURE_ALONE = re.compile(r"index|idx|row|level 0|unnamed \d+|index level \d+")  # what pandas calls an index
_LIKELY = re.compile(
    r"\w+id|#|number|no|nr|num|key|code|serial|record|row|ref|case|sample|subject|patient|customer|user|account"
)
_TIME = {"year", "month", "week", "day", "date", "hour", "minute", "time", "timestamp", "age"}


def named_as_identifier(name: str | int) -> bool:
    words = _words(name)
    return bool(name == "" or _SURE_ALONE.fullmatch(" ".join(words)) or _SURE & {*words[:1], *words[-1:]})


def is_unique(cells: Cells) -> bool:
    """Whether nearly every row has a text of its own."""
    return len(cells) > 2 and int(np.sum(cells.distinct[0] != BLANK)) > _NEARLY_ALL * len(cells)


def numbers_rows(name: str | int, values: Array) -> bool:
    """Whether these numbers, none of them missing, are serial numbers. A few may be mistyped or misplaced."""
    words = _words(name)
    if len(values) < _FEWEST_ROWS or _TIME & {*words} or np.mean(values[:1000] % 1 == 0) < _NEARLY_ALL:
        return False
    steps = np.diff(values := np.clip(values, -1e300, 1e300))
    counts = max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.5
    # Sorted measurements that lay this close together would have many ties.
    if counts and len(np.unique(values)) >= _NEARLY_ALL * len(values):
        return True
    if not (words and _LIKELY.fullmatch(words[-1])):
        return False
    if np.mean(steps == 1) >= 0.9:  # the count starts again with each batch
        return True
    gaps = np.diff(np.sort(values))
    return bool(np.all(gaps > 0) and (np.mean(gaps == 1) >= 0.5 or values.min() >= 1e6))


def follow_a_template(texts: Array) -> bool:
    """Whether the texts differ only in one number, like "Order 17" and "Order 204"."""
    return len({re.sub(r"\d+", "0", text, count=1) for text in texts}) == 1


def _words(name: str | int) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
