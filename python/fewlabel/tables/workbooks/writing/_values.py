"""A column as the XML of its cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns import (
    MIXED,
    TEXT,
    Arrow,
    as_text,
    is_number,
    joined,
    matching,
    stored_numbers,
    to_numpy,
)
from fewlabel.tables.workbooks.writing._styles import Styles

# The format spells as _x000B_ what XML cannot hold, and the first character of text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MAYBE_UNWRITABLE = r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x[0-9A-Fa-f]{4}_"
# Excel's calendar is right from March 1900, and its clock counts milliseconds.
_DATE = r"(19|[2-9]\d)\d\d-\d\d-\d\d( [\d:]{8}(\.\d{1,3}0*)?)?"
_LONG = r"-?(\d{16}.*|[0.]*[1-9](\.?\d){14}\.?0*[1-9].*)"
_DAY, _DAYS_TO_1970, _DAYS_TO_1904 = 86_400_000, 25_569, 1462
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def spelled(text: str) -> str:
    return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def cells_xml(column: Arrow, addresses: Arrow, bases: Array, styles: Styles, p: str) -> Arrow:
    """Numbers, truth values and dates where a cell can hold them exactly, and text for the rest.

    `bases` gives each cell's style so far, and `p` is the sheet's namespace prefix.
    """
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    texts = as_text(column)
    numbers, code = _numbers(column, texts, styles.from_1904)
    numeric, blank = to_numpy(numbers.is_valid()), to_numpy(pc.binary_length(texts)) == 0
    risky, chosen = ~numeric & to_numpy(pc.match_substring_regex(texts, "^[-=+@]")), bases.copy()
    for base in np.unique(bases[risky]).tolist():
        chosen[risky & (bases == base)] = styles.quoted(base)
    for base in np.unique(bases[numeric]).tolist() if code else []:
        chosen[numeric & (bases == base)] = styles.formatted(base, code)

    kind = ' t="b"' if pa.types.is_boolean(column.type) else ""
    content = joined(f"{kind}><{p}v>", numbers, f"</{p}v></{p}c>")
    if not (numeric | blank).all():
        space = pc.if_else(pc.match_substring_regex(texts, r"^\s|\s$|\n"), ' xml:space="preserve">', ">")
        inline = joined(f' t="inlineStr"><{p}is><{p}t', space, _escaped(texts), f"</{p}t></{p}is></{p}c>")
        content = pc.if_else(numeric, content, inline)
    style = pc.if_else(chosen > 0, joined(' s="', pa.array(chosen), '"'), "") if chosen.any() else ""
    cells = joined(f'<{p}c r="', addresses, '"', style, pc.if_else(blank, "/>", content))
    return pc.if_else(blank & (chosen == 0), "", cells)


def _escaped(texts: Arrow) -> Arrow:
    odd = pc.match_substring_regex(texts, _MAYBE_UNWRITABLE)
    texts = pc.replace_with_mask(texts, odd, pa.array(map(spelled, texts.filter(odd).to_pylist()), TEXT))
    for character, entity in ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"):
        texts = pc.replace_substring(texts, character, entity)
    return texts


def _numbers(column: Arrow, texts: Arrow, from_1904: bool) -> tuple[Arrow, str]:
    """What each cell stores as a number, null where it is text; and the format that the numbers need."""
    kind, types = column.type, pa.types
    if types.is_boolean(kind):
        return column.cast(pa.int8()), ""
    if kind == MIXED:
        numbers = stored_numbers(column)
        return pc.if_else(pc.is_finite(numbers), numbers, None), ""
    if is_number(column):
        # Excel keeps 15 digits. One longer id makes the column text, so that it stays of one type.
        exact = types.is_floating(kind) or not matching(texts, _LONG).any()
        return pc.if_else(matching(texts, r"-?\d.*") & exact, texts, None), ""
    if types.is_date(kind) or (types.is_timestamp(kind) and kind.tz is None):
        earliest = "1904-01-02" if from_1904 else "1900-03"
        held = matching(texts, _DATE) & to_numpy(pc.greater_equal(texts, earliest))
        stamps = pc.if_else(held, column, None).cast(pa.timestamp("ms")).cast(pa.int64())
        days = pc.divide(pc.add(stamps, (_DAYS_TO_1970 - _DAYS_TO_1904 * from_1904) * _DAY), float(_DAY))
        return days, "yyyy-mm-dd" + " hh:mm:ss" * bool(matching(texts, ".* .*").any())
    if types.is_time(kind) or types.is_duration(kind):
        ticks = column.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        whole, unit = to_numpy(ticks.fill_null(-1)).astype(np.int64), _PER_SECOND[kind.unit]
        held = (whole >= 0) & (whole % max(unit // 1000, 1) == 0) & (whole // unit < 10**11)
        code = "hh:mm:ss" if types.is_time(kind) else "[h]:mm:ss"
        return pa.array(whole / (86_400 * unit), mask=~held), code
    return pa.nulls(len(column), TEXT), ""
