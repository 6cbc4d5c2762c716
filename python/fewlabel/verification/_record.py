"""A check as a text cell for each of its rows, which outlasts sorting, filtering and the rounding of numbers.

A cell is `check1:ROW:PIECES:CHECKSUM:PIECE`. The pieces make up compressed JSON, and each is on several rows.
"""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import fields
from itertools import zip_longest

import numpy as np

from fewlabel._utils import Array
from fewlabel.verification._check import Check
from fewlabel.verification._design import Design
from fewlabel.verification._strata import Strata

_CELL = re.compile(r"check1:(\d{1,9}):([1-9]\d{0,8}):([0-9a-f]{8}):([\w=-]*)", re.ASCII)
_COPIES, _LONGEST, _MOST_BYTES = 10, 30_000, 2**28  # a spreadsheet's cell holds 32,767 characters
_ARRAYS = [field.name for field in fields(Design) if field.name != "strata"]


def write_record(check: Check) -> list[str]:
    """Probabilities keep 6 decimals."""
    arrays = {name: getattr(check.design, name) for name in _ARRAYS}
    arrays |= {"sizes": check.design.strata.sizes, "of_row": check.design.strata.of_row, "rows": check.rows}
    content = {name: array.round(6).tolist() for name, array in arrays.items()}
    content |= {"classes": check.classes.tolist(), "skips": [check.marker, check.automatic]}
    packed = zlib.compress(json.dumps(content).encode())
    text, rows = base64.urlsafe_b64encode(packed).decode(), len(check.rows)
    count = min(max(rows // _COPIES, len(text) // _LONGEST + 1), rows)
    head = f"{count}:{zlib.crc32(text.encode()):08x}"
    return [f"check1:{row + 1}:{head}:{text[row % count :: count]}" for row in range(rows)]


def read_record(cells: Sequence[str]) -> tuple[Check, Array]:
    """The check, and each cell's place among its rows, or -1 if it is no such cell. Some may be missing."""
    matches = [_CELL.fullmatch(cell) for cell in cells]
    found = [match for match in matches if match]
    if len({match.group(2, 3) for match in found}) != 1:
        raise ValueError("it holds rows of several checks" if found else "its cells were changed or cleared")
    count = int(found[0][2])
    pieces = {(int(match[1]) - 1) % count: match[4] for match in found}
    if len(pieces) < count:
        raise ValueError("too many of the marked rows, or of its cells, were deleted")
    text = "".join(map("".join, zip_longest(*(pieces[at] for at in range(count)), fillvalue="")))
    if f"{zlib.crc32(text.encode()):08x}" != found[0][3]:
        raise ValueError("its cells were changed or cut short")
    try:
        content = json.loads(zlib.decompressobj().decompress(base64.urlsafe_b64decode(text), _MOST_BYTES))
        strata = Strata(np.array(content["sizes"]), np.array(content["of_row"]))
        design = Design(strata, *(np.array(content[name]) for name in _ARRAYS))
        check = Check(
            np.array(content["rows"]), np.array(content["classes"], object), design, *content["skips"]
        )
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise ValueError("this release of fewlabel did not write it") from error
    places = np.array([int(match[1]) - 1 if match else -1 for match in matches])
    return check, np.where(places < len(check.rows), places, -1)
