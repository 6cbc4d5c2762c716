"""A column's cells as text, whatever type the file gave them."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array

Arrow: TypeAlias = Any  # a pyarrow.Array

TEXT, _BYTES = pa.large_string(), pa.large_binary()
_CONTROL = r"[\x00-\x08\x0e-\x1f]"  # bytes that hold one of these are not text
# A spreadsheet column with numbers among other cells: each cell's text, and its value if it is a number.
MIXED = pa.struct([("cell_text", TEXT), ("cell_number", pa.float64())])
PADDING = " \t\r\n\v\f\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
_as_json = partial(json.dumps, ensure_ascii=False)


def is_number(column: Arrow) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def mixed(texts: Arrow, numbers: Any) -> Arrow:
    """Of type `MIXED`. A number is None or NaN where the cell is text."""
    numbers = pa.array(numbers, pa.float64(), from_pandas=True)
    return pa.StructArray.from_arrays([texts, numbers], fields=list(MIXED))


def stored_numbers(column: Arrow) -> Arrow | None:
    """The cells that the file holds as numbers, null for the others; or None if its type has none."""
    return pc.struct_field(column, 1) if column.type == MIXED else column if is_number(column) else None


def is_opaque(column: Arrow) -> bool:
    """Whether the cells of a `readable` column are lists, records or bytes."""
    return column.type != MIXED and (column.type == _BYTES or pa.types.is_nested(column.type))


def readable(column: Arrow) -> Arrow:
    """Any array or chunked array as one array, of a type that Arrow's kernels take.

    Strings, and bytes that spell text, become `TEXT`; lists and maps, large lists. A dictionary stays one.
    """
    kind, is_a = column.type, pa.types
    chunks = getattr(column, "chunks", [column])

    def gathered(part: Callable[[Arrow], Arrow]) -> Arrow:
        return readable(pa.chunked_array([part(chunk) for chunk in chunks]))

    if kind == TEXT and len(chunks) == 1:
        return chunks[0]
    if not chunks:
        return readable(pa.nulls(0, kind))
    if isinstance(kind, pa.BaseExtensionType):
        is_uuid = kind.extension_name == "arrow.uuid"
        return gathered(lambda chunk: _spelled(chunk) if is_uuid else chunk.storage)
    if is_a.is_run_end_encoded(kind):
        return gathered(_decoded_runs)
    if is_a.is_dictionary(kind):
        values = gathered(lambda chunk: chunk.dictionary)
        starts = accumulate((len(chunk.dictionary) for chunk in chunks), initial=0)
        indices = gathered(lambda chunk: pc.add(chunk.indices.cast(pa.int64()), next(starts)))
        is_codable = not (is_opaque(values) or is_a.is_null(values.type))
        return (values.dictionary_encode() if is_codable else values).take(indices)
    if is_a.is_union(kind):
        return gathered(_union_text)
    if is_a.is_map(kind):
        return gathered(lambda chunk: chunk.view(pa.list_(kind.field(0))))
    if is_a.is_struct(kind):
        fields = [gathered(partial(pc.struct_field, indices=[i])) for i in range(kind.num_fields)]
        names, mask = [field.name for field in kind], gathered(pc.is_null)
        return pa.StructArray.from_arrays(fields, names, mask=mask) if fields else pa.nulls(len(column))
    if is_a.is_nested(kind):
        ends = np.r_[0, to_numpy(gathered(pc.list_value_length).fill_null(0)).cumsum()]
        return pa.LargeListArray.from_arrays(ends, gathered(pc.list_flatten), mask=gathered(pc.is_null))
    if "string" in str(kind) or "binary" in str(kind):
        column = pa.chunked_array([chunk.cast(_BYTES) for chunk in chunks]).combine_chunks()
        if "string" in str(kind) or not pc.any(pc.match_substring_regex(column, _CONTROL)).as_py():
            with suppress(pa.ArrowInvalid):  # not UTF-8
                return column.cast(TEXT)
        return column
    column = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if is_a.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column.cast(pa.float32()) if kind == pa.float16() else column


def _decoded_runs(runs: Arrow) -> Arrow:
    """Arrow's own kernel takes few types of value."""
    positions = np.searchsorted(runs.run_ends, runs.offset + np.arange(len(runs)), side="right")
    return readable(runs.values).take(positions)


def _union_text(union: Arrow) -> Arrow:
    return pa.array([as_text(pa.repeat(cell.value, 1))[0] if cell.is_valid else None for cell in union], TEXT)


def as_text(column: Arrow) -> Arrow:
    """Every cell as text, with nothing for a null."""
    if column.type == MIXED:
        column = pc.struct_field(column, "cell_text")
    column = column if column.type == TEXT else readable(column)
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_nested(column.type):
        column = pa.array([v if v is None else _as_json(v) for v in _for_json(column)], TEXT)
    elif is_opaque(column) or pa.types.is_duration(column.type) or pa.types.is_interval(column.type):
        column = _spelled(column)
    elif pa.types.is_timestamp(column.type):
        column = pc.replace_substring_regex(_times(column), r"\.0+($|[Z+-])", r"\1")
        column = pc.replace_substring_regex(column, " 00:00:00$", "")
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(TEXT).fill_null("") if column.null_count else column.cast(TEXT)


def _times(column: Arrow) -> Arrow:
    if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)", column.type.tz or ""):  # Arrow 18 knows only names
        shift = int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        unit = column.type.unit
        local = pc.add(column.view(pa.timestamp(unit)), pa.scalar(shift, pa.duration(unit)))
        return pc.replace_substring_regex(local.cast(TEXT), "(.+)", rf"\1{''.join(offset.groups())}")
    with suppress(pa.ArrowInvalid):  # a zone that this machine does not know
        return column.cast(TEXT)
    return _times(column.view(pa.timestamp(column.type.unit, "+00:00")))


def _for_json(column: Arrow) -> list[Any]:
    """Dates and the like as text, since Python's own types hold fewer of them than Arrow's."""
    kind = column.type
    if pa.types.is_struct(kind):
        rows = zip(*map(_for_json, column.flatten()), strict=True)
        values: Iterable[Any] = (dict(zip([field.name for field in kind], row, strict=True)) for row in rows)
    elif pa.types.is_nested(kind):
        items = _for_json(column.values)
        values = (items[start:end] for start, end in pairwise(column.offsets.to_pylist()))
    else:
        is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
        values = (column if is_plain else as_text(column)).to_pylist()
    return [one if valid else None for one, valid in zip(values, to_numpy(column.is_valid()), strict=True)]


def _spelled(column: Arrow) -> Arrow:
    """As Python prints each cell; bytes that spell no text, in hexadecimal."""

    def spell(cell: Any) -> str:
        try:
            value = cell.as_py()
        except (OverflowError, ValueError):  # a duration too long for Python
            return f"{cell.value} {cell.type.unit}"
        with suppress(UnicodeError):
            if not isinstance(value, bytes) or not re.search(_CONTROL, value := value.decode()):
                return str(value)
        return cell.as_py().hex()

    return pa.array([spell(cell) if cell.is_valid else None for cell in column], TEXT)


def raw_bytes(cells: Arrow) -> pa.Buffer:
    """Of all the texts, end to end."""
    _, offsets, data = cells.buffers()
    start, end = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)[[0, -1]]
    return data[start:end]


def stripped(column: Arrow) -> Arrow:
    cells = as_text(column)
    if len(cells) and not cells.offset and np.frombuffer(raw_bytes(cells), np.int8).min(initial=127) > 32:
        return cells  # ASCII without a space, as numbers are
    return pc.utf8_trim(cells, PADDING)


def joined(*pieces: Any) -> Arrow:
    """Row by row; each piece is a column or one string."""
    texts = [pa.scalar(each, TEXT) if isinstance(each, str) else each.cast(TEXT) for each in (*pieces, "")]
    return pc.binary_join_element_wise(*texts)


def to_numpy(column: Arrow) -> Array:
    return column.to_numpy(zero_copy_only=False)


def among(cells: Arrow, values: Sequence[str]) -> Array:
    return to_numpy(pc.is_in(cells, pa.array(values, TEXT)))


def matching(cells: Arrow, pattern: str) -> Array:
    """Whether each whole cell matches."""
    return to_numpy(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def distinct(cells: Arrow) -> tuple[list[str], Array]:
    """The different cells in order of appearance, and each cell's position among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)


def some(items: Sequence[object] | Array, limit: int = 8) -> str:
    """The start of a list, for a message."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
