"""Deciding what a column holds."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel._typing import Array
from fewlabel.columns._cells import BLANK, Cells, says_missing, spread
from fewlabel.columns._column import Column, refuse_infinity
from fewlabel.columns._identifiers import follow_a_template, named_as_identifier, numbers_rows
from fewlabel.columns._quantities import (
    ISO,
    SECONDS_A_DAY,
    Quantity,
    date_part,
    notations,
    parse,
    typed_quantity,
    typed_values,
)
from fewlabel.columns._words import choose_vocabulary, share_of_phrases

MAX_LEVELS = 100  # flags for one column
_FEW_LEVELS = 30  # up to this many recurring phrases are categories, not free text
_MAX_STAND_INS = 5  # flags for what a quantity holds instead, such as "refused"
_SAMPLE_ROWS = 20_000  # for a median
_PADDED = re.compile(r"0\d+")
_DATE_FIELDS = {"%d": "day", "%m": "month", "%b": "month", "%B": "month", "%Y": "year", "%y": "year"}


def read_column(name: str | int, column: pd.Series) -> Column:
    if quantity := typed_quantity(column):
        notation = {"number": ".", "date": ISO, "duration": ""}[quantity]
        return _read_quantity(name, column, typed_values(column), quantity, notation)
    if _holds_vectors(column):
        return _set_aside(name, "lists of numbers, which need a column for each position")
    cells = Cells.of(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype) and len(cells.texts) <= MAX_LEVELS
    if not declared and (written := _find_notation(cells)):
        distinct = parse(cells.texts, *written)
        words = np.isnan(distinct) & ~says_missing(cells.texts)
        found = _read_quantity(name, column, distinct[cells.codes], *written, words[cells.codes])
        if found.parts and words.any():
            levels = _commonest(cells.texts[words], cells.counts[words], _MAX_STAND_INS, fewest=2)
            example = cells.texts[words][0][:20]
            reading = f"{found.reading}, {cells.counts[words].sum():,} unreadable (such as {example!r})"
            return replace(found, reading=reading, levels=found.levels + levels, lenient=True)
        return found
    return _read_text(name, cells)


def _holds_vectors(column: pd.Series) -> bool:
    cells = column.iloc[:100].tolist()
    lists = [cell for cell in cells if isinstance(cell, list | tuple | np.ndarray) and len(cell)]
    return bool(lists) and all(isinstance(cell[0], float | np.floating) for cell in lists)


def _find_notation(cells: Cells) -> tuple[Quantity, str] | None:
    """The notation that reads most of the distinct texts, if they are quantities."""
    sample = spread(cells.texts[~says_missing(cells.texts)], 300)
    if sum(bool(_PADDED.fullmatch(text)) for text in sample) > 0.02 * len(sample):
        return None  # codes, such as 00123
    best, most = None, 0.0
    for written in notations(sample):
        share = float(np.mean(~np.isnan(parse(sample, *written))))
        if share > most and share >= (0.6 if len(sample) > _FEW_LEVELS else 0.8):
            best, most = written, share
        if most == 1:
            break
    if best and best[0] == "date" and best[1][:5] in ("%m/%d", "%d-%m"):
        # One day after the twelfth settles the order, and the sample may lack it.
        other = best[1][3:5] + best[1][2] + best[1][:2] + best[1][5:]
        return "date", min(best[1], other, key=lambda form: np.isnan(parse(cells.texts, "date", form)).sum())
    return best


def _read_quantity(
    name: str | int,
    column: pd.Series,
    values: Array,
    quantity: Quantity,
    notation: str,
    words: Array | None = None,
) -> Column:
    """`values` is NaN where the cell is missing, or holds one of the `words`."""
    values = np.ascontiguousarray(values)
    refuse_infinity(name, values)
    unread = np.isnan(values)
    present = values[~unread] if unread.any() else values
    if len(present) == 0 or present.min() == present.max():
        if 0 < len(present) < len(values):  # whether there is a value may still matter
            return _read_categories(name, Cells.of(column))
        return _set_aside(name, "constant" if len(present) else "empty")
    sample = spread(present, _SAMPLE_ROWS)
    if quantity == "number" and np.all(sample == np.floor(sample)):
        if numbers_rows(name, present.astype(np.float64)):
            return _set_aside(name, "identifier (it numbers the rows)")
        if named_as_identifier(name):
            return _read_text(name, Cells.of(column))

    parts = _date_parts(sample) if quantity == "date" else (quantity,)
    numbers = [date_part(sample, part) for part in parts] if quantity == "date" else [sample]
    fills = tuple(float(np.quantile(part, 0.5, method="higher")) for part in numbers)
    missing = np.count_nonzero(unread if words is None else unread & ~words)
    reading = _describe(quantity, notation, parts) + _count_missing(missing)
    return Column(name, quantity, reading, notation, parts, fills, levels=(BLANK,) if missing else ())


def _date_parts(seconds: Array) -> tuple[str, ...]:
    """The date itself, and its place in each cycle that the column spans at least twice and varies in."""
    days = np.ptp(seconds) / SECONDS_A_DAY
    cycles = {"time of day": 1, "weekday": 7, "season": 365}
    spanned = [part for part, length in cycles.items() if days >= 2 * length]
    return "date", *(part for part in spanned if np.ptp(date_part(seconds, part)) > 1)


def _describe(quantity: Quantity, notation: str, parts: tuple[str, ...]) -> str:
    if quantity == "date":
        order = "/".join(_DATE_FIELDS[field] for field in re.findall("%[dmbBYy]", notation))
        return (
            "date" + (f" ({order})" if order else "") + (f" with {', '.join(parts[1:])}" if parts[1:] else "")
        )
    if quantity == "duration":
        return "time or duration"
    return (
        "number"
        + (f" ({notation[1:]})" if notation[1:] else "")
        + " with a decimal comma" * ("," in notation)
    )


def _read_text(name: str | int, cells: Cells) -> Column:
    texts, rows = cells.texts[cells.texts != BLANK], len(cells.codes)
    if len(cells.texts) == 1:
        return _set_aside(name, "constant" if len(texts) else "empty")
    filled = rows - cells.counts[cells.texts == BLANK].sum()
    if named_as_identifier(name):
        return _set_aside(name, "identifier") if len(texts) > filled / 2 else _read_categories(name, cells)
    varied = len(texts) > min(_FEW_LEVELS, filled / 2)
    unique = len(texts) > 0.9 * rows and rows > 2
    prose = varied and share_of_phrases(texts) >= (0.2 if unique else 0.5) and not follow_a_template(texts)
    if prose and (vocabulary := choose_vocabulary(texts)):
        return Column(name, "text", f"free text, {len(vocabulary):,} words", vocabulary=vocabulary)
    if unique:
        return _set_aside(name, "identifier (its values hardly ever recur)")
    return _read_categories(name, cells)


def _read_categories(name: str | int, cells: Cells) -> Column:
    counts, filled = cells.counts, cells.texts != BLANK
    levels = _commonest(cells.texts, counts, MAX_LEVELS, fewest=1 if len(counts) <= _FEW_LEVELS else 2)
    values, used = int(filled.sum()), len(set(levels) - {BLANK})
    if set(cells.texts[filled]) <= {"True", "False"}:
        reading = "true or false"
    else:
        reading = f"category, {values:,} value{'s' * (values != 1)}"
        reading += f" (the {used} commonest are used)" if used < values else ""
    return Column(name, "category", reading + _count_missing(counts[~filled].sum()), levels=levels)


def _commonest(texts: Array, counts: Array, most: int, fewest: int) -> tuple[str, ...]:
    """In alphabetical order, which also breaks ties, so that the order of the rows changes nothing."""
    ranked = sorted(zip(-counts[counts >= fewest], texts[counts >= fewest], strict=True))
    return tuple(sorted(text for _, text in ranked[:most]))


def _count_missing(count: int | np.integer) -> str:
    return f", {count:,} missing" if count else ""


def _set_aside(name: str | int, reason: str) -> Column:
    return Column(name, "unused", f"set aside: {reason}")
