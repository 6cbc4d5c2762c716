"""The header: where it is, and which column a user means."""

import re
from collections import Counter
from collections.abc import Sequence

from fewlabel.columns import PADDING, closest, fold_name, some

TOP_ROWS = 100  # the header is looked for in this many
_MOST_NOTES = 10  # this many rows in a run, each as wide as the table, are not notes above it


def numbered(width: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column{place + 1}" for place in range(width)]


def is_given_header(row: Sequence[str]) -> bool:
    """Whether this is the header that an earlier run gave to a table without one."""
    return list(row[:1]) == numbered(1)


def unique_names(header: Sequence[str]) -> list[str]:
    """Stripped, with its position in place of a blank name and a count after a repeated one."""
    names = [name.strip(PADDING) or spare for name, spare in zip(header, numbered(len(header)), strict=True)]
    taken, seen = set(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
    return names


def columns_like(name: str, names: Sequence[str]) -> list[str]:
    """The columns that `name` may mean. Letter case matters only where it tells columns apart."""
    if name.strip(PADDING) in names:
        return [name.strip(PADDING)]
    alike = [known for known in names if fold_name(known) == fold_name(name)]
    return alike or [known for known in names if known == f"column{fold_name(name)}"]


def find_column(name: str, names: Sequence[str]) -> str:
    """The column's name as the file spells it."""
    matches = columns_like(name, names)
    if len(matches) > 1:
        raise ValueError(f"Several columns are named {name!r}. Rename all but one.")
    if matches:
        return matches[0]
    if close := closest(name, names):
        advice = f"Did you mean {close!r}?"
    else:
        advice = f"The columns are {some([repr(known[:30]) for known in names], 20)}."
        if name.isdecimal() or "column1" in names or max(map(len, names), default=0) > 60:
            advice += " If the file has no header, add --no-header and name columns by number, from 1."
    raise ValueError(f"There is no column named {name!r}. {advice}")


def find_heading(name: str, header: Sequence[str]) -> str:
    """The one column that a user's `name` means, in a header as it was written."""
    names = unique_names(header)
    found = find_column(name, names)
    if not header[names.index(found)].strip():
        raise ValueError(f"The header does not name {found}. If the first row is data, add --no-header.")
    if [each.strip() for each in header].count(found) > 1:
        raise ValueError(f"Several columns are named {found!r}. Rename all but one.")
    return found


def is_nameless(heading: str) -> bool:
    """Whether it is blank, or one of pandas' names for row numbers."""
    return bool(re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", heading.strip()))


def split_lists(given: Sequence[str], names: Sequence[str]) -> list[str]:
    """With "a,b" as two names, unless a column has that name."""
    return [name for each in given for name in ([each] if columns_like(each, names) else each.split(","))]


def count_expected(row: Sequence[str], expected: Sequence[str]) -> int:
    return len(set(map(fold_name, row)) & set(map(fold_name, expected)))


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str], has_header: bool) -> tuple[int, bool]:
    """The row with which the table starts, and whether that is a header.

    It is the first to hold the most of the `expected` names. Rows that fill no more than half of the usual
    width come last, as they are titles or notes.
    """
    filled = [sum(bool(cell.strip(PADDING)) for cell in row) for row in rows]
    if not has_header:
        start = next((place for place, count in enumerate(filled) if count), 0)
        return start, is_given_header(rows[start])
    counts = sorted(filter(None, filled)) or [0]
    usual = counts[len(counts) // 2]
    wide = [2 * count > usual for count in filled]
    found = [count_expected(row, expected) for row in rows]
    ranks = [(found[i], wide[i], found[i] > 0 and len(row) >= usual) for i, row in enumerate(rows)]
    best, first = ranks.index(max(ranks)), wide.index(max(wide))
    return first if first < best and _is_data(rows, best, expected) else best, True


def _is_data(rows: Sequence[Sequence[str]], place: int, expected: Sequence[str]) -> bool:
    """Whether a row holds an expected name only because that is also a value, such as a class."""
    row = rows[place]
    if count_expected(row, expected) > 1:
        return False
    column = next((i for i, cell in enumerate(row) if count_expected([cell], expected)), 0)
    recurs = any(other != row and other[column : column + 1] == row[column : column + 1] for other in rows)
    above = rows[max(place - _MOST_NOTES, 0) : place]
    follows_data = place >= _MOST_NOTES and all(len(one) == len(row) and one[-1:] != [""] for one in above)
    # Years and other whole numbers do name columns.
    return recurs or follows_data or any(re.fullmatch(r"-?\d+[.,]\d+", cell.strip()) for cell in row)
