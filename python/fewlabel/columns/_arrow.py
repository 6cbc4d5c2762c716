"""A column's cells as text, whatever type the file gave them."""

import json
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._typing import Array

Column: TypeAlias = Any  # a pyarrow.Array

TEXT = pa.large_string()
# A spreadsheet column with numbers among other cells: each cell's text, and its value if it is a number.
MIXED = pa.struct([("cell_text", TEXT), ("cell_number", pa.float64())])
# What programs write for a missing value, and spreadsheets for a failed formula.
MISSING = [
    *["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"],
    *["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"],
]
PADDING = " \t\r\n\v\f\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"


def is_number(column: Column) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_opaque(column: Column) -> bool:
    """Whether the cells are lists, records or bytes."""
    kind = column.type
    binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    return kind != MIXED and (binary or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def as_text(column: Column) -> Column:
    """Every cell as text, with nothing for a null."""
    if column.type == MIXED:
        column = pc.struct_field(column, "cell_text")
    elif pa.types.is_dictionary(column.type):
        return as_text(column.dictionary_decode())
    elif is_opaque(column) or pa.types.is_duration(column.type):
        column = pa.array(map(_spelled, column.to_pylist()), TEXT)
    elif pa.types.is_timestamp(column.type):
        column = pc.replace_substring_regex(column.cast(TEXT), r"\.0+($|[Z+-])", r"\1")
        column = pc.replace_substring_regex(column, " 00:00:00$", "")
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(TEXT).fill_null("")


def _spelled(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_spelled)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)


def stripped(column: Column) -> Column:
    return pc.utf8_trim(as_text(column), PADDING)


def composed(text: str) -> str:
    """With accents in their usual encoding, and plain spaces for no-break ones."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def to_numpy(column: Column) -> Array:
    return column.to_numpy(zero_copy_only=False)


def among(cells: Column, values: Sequence[str]) -> Array:
    return to_numpy(pc.is_in(cells, pa.array(values, TEXT)))


def matching(cells: Column, pattern: str) -> Array:
    """Whether each whole cell matches."""
    return to_numpy(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def distinct(cells: Column) -> tuple[list[str], Array]:
    """The different cells in order of appearance, and each cell's position among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)


def some(items: Sequence[object] | Array, limit: int = 8) -> str:
    """The start of a list, for a message."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
