"""JSON Lines. Arrow's reader would refuse a key whose type changes, and rewrite dates and long integers."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from fewlabel.columns import TEXT, Arrow
from fewlabel.tables._csv import Opener, blocks, check_length
from fewlabel.tables._parquet import from_arrow
from fewlabel.tables._table import MAX_CELLS, Table, check_size


def read_json_lines(path: Path, opener: Opener) -> Table:
    check_length(path, opener)
    if sum(block.count(b'":') for block in blocks(opener)) > MAX_CELLS:
        raise ValueError(f"{path} holds over {MAX_CELLS:,} values, the limit.")
    with opener() as file:
        return _read(path, file)


def _read(path: Path, file: IO[bytes]) -> Table:
    cells, lines = defaultdict[str, dict[int, Any]](dict), list[int]()
    for number, line in enumerate(file, 1):
        try:
            if not (text := line.decode("utf-8-sig")).strip():
                continue
            if not isinstance(row := json.loads(text), dict):
                raise ValueError("it holds no object")
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)  # without the parser's own count of lines
            raise ValueError(f"{path}, line {number}, cannot be read as JSON Lines: {cause}.") from error
        for key, value in row.items():
            cells[key][len(lines)] = value
        lines.append(number)
        check_size(path, len(lines), len(cells))
    if not cells:
        raise ValueError(f"{path} is empty.")
    content = {_text(key): _column([*map(cells.pop(key).get, range(len(lines)))]) for key in list(cells)}
    return replace(from_arrow(path, pa.table(content)), lines=np.array(lines), by_line=True)


def _column(values: list[Any]) -> Arrow:
    """Truth values or numbers, if all are and none would be rounded; or else text."""
    kinds = set(map(type, values)) - {type(None)}
    largest = 2**53 if float in kinds else 2**63 - 1
    if kinds == {bool} or (
        kinds <= {int, float} and all(abs(v) <= largest for v in values if type(v) is int)
    ):
        return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], TEXT)


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair
