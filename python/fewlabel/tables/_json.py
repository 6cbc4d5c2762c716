"""JSON Lines, or one array of objects.

Arrow's reader would refuse a key whose type changes, and rewrite dates and long integers.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from fewlabel.columns import TEXT, Arrow
from fewlabel.tables._csv import Opener, blocks, check_length
from fewlabel.tables._parquet import from_arrow
from fewlabel.tables._table import MAX_CELLS, Table, check_size

LEAD = b"\xef\xbb\xbf \t\r\n"  # a byte-order mark, and white space


def read_json(path: Path, opener: Opener) -> Table:
    check_length(path, opener)
    if sum(block.count(b'":') for block in blocks(opener)) > MAX_CELLS:
        raise ValueError(f"{path} holds over {MAX_CELLS:,} values, the limit.")
    cells, lines = defaultdict[str, dict[int, Any]](dict), list[int]()
    by_line = not next(blocks(opener), b"").lstrip(LEAD).startswith(b"[")
    with opener() as file:
        for number, row in _lines(path, file) if by_line else enumerate(_parse(file.read(), f"{path}"), 1):
            if not isinstance(row, dict):
                raise ValueError(f"{path}, {'line' if by_line else 'item'} {number}, holds no JSON object.")
            for key, value in row.items():
                cells[key][len(lines)] = value
            lines.append(number)
            check_size(path, len(lines), len(cells))
    if not cells:
        raise ValueError(f"{path} is empty.")
    content = {_text(key): _column([*map(cells.pop(key).get, range(len(lines)))]) for key in list(cells)}
    return replace(from_arrow(path, pa.table(content)), lines=np.array(lines), by_line=by_line)


def _lines(path: Path, file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    return ((at, _parse(line, f"{path}, line {at},")) for at, line in enumerate(file, 1) if line.strip(LEAD))


def _parse(text: bytes, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = error if b"\n" in text.strip() else getattr(error, "msg", error)  # the latter counts no lines
        raise ValueError(f"{place} cannot be read as JSON: {cause}.") from error


def _column(values: list[Any]) -> Arrow:
    """Truth values or numbers, if all are and none would be rounded; or else text."""
    kinds = set(map(type, values)) - {type(None)}
    largest = 2**53 if float in kinds else 2**63 - 1
    exact = kinds <= {int, float} and all(abs(v) <= largest for v in values if type(v) is int)
    if exact or kinds == {bool}:
        return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], TEXT)


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair
