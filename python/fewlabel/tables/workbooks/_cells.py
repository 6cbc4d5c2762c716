"""The values in a workbook's sheets, within the limits on size."""

import datetime
import pickle
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.columns import TEXT, Arrow, mixed
from fewlabel.tables.workbooks._calamine import MAX_CELLS
from fewlabel.tables.workbooks._package import Package, column_at, letters

MAX_UNPACKED_BYTES, MAX_MEMORY = 500 * 10**6, 250 * 10**6
HELPER = re.compile("fewlabel list [0-9a-f]{8}")  # the title of a hidden sheet that feeds a drop-down
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d+)[^>]*+(?<!/)>(?!\s*</)""")


class Grid(NamedTuple):
    columns: list[list[Any]]  # from A1
    merged: list[tuple[int, int, int, int]]  # only of a sheet that is not among the book's `parts`
    visible: bool
    size: int


class Book:
    """A workbook in any format that calamine reads."""

    def __init__(self, path: Path) -> None:
        self.path, self.parts, sizes, unpacked = path, {}, {}, path.stat().st_size
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"  # is_zipfile would also find the theme inside an .xls file
        if zipped:
            with zipfile.ZipFile(path) as archive:
                unpacked = max(unpacked, sum(member.file_size for member in archive.infolist()))
        if unpacked > MAX_UNPACKED_BYTES:
            sizes_in_mb = f"{unpacked / 1e6:,.0f} MB; the limit is {MAX_UNPACKED_BYTES // 10**6} MB"
            raise ValueError(f"{path} unpacks to {sizes_in_mb}. Save the sheet as CSV.")
        if zipped:
            package = Package(path)
            with package.archive as archive:
                self.parts = package.sheets()
                sizes = {title: _span(archive.open(part)) for title, part in self.parts.items()}
        self.oversized = [title for title, size in sizes.items() if size > MAX_CELLS]
        self.titles = [title for title in sizes if title not in self.oversized] if sizes else None
        largest = max((sizes[title] for title in self.titles or []), default=0)
        self._memory = MAX_MEMORY + (150 * largest + 4 * unpacked if largest else 0)

    def too_large(self, title: str | None = None) -> ValueError:
        what = f"Sheet {title!r} of {self.path} spans over {MAX_CELLS:,} cells, the limit"
        if title is None:
            what = f"{self.path} has more cells than the limit for its format"
        return ValueError(f"{what}. Delete any stray cell far from the table, or save the sheet as CSV.")

    def grids(self, titles: list[str] | None, rows: int | None = None) -> dict[str, Grid]:
        """Those of the sheets, or of all, that have cells; with `rows`, only that many from the first."""
        if titles == []:
            return {}
        command = [sys.executable, "-P", str(Path(__file__).with_name("_calamine.py"))]
        request = pickle.dumps((str(self.path), titles, rows, not self.parts, self._memory))
        done = subprocess.run(command, input=request, capture_output=True, check=False)
        if done.returncode and b"memory allocation" not in done.stderr:
            raise ValueError(f"{self.path} could not be read: its reader gave status {done.returncode}.")
        match ("MemoryError", "") if done.returncode else pickle.loads(done.stdout):
            case kind, cause if kind == "MemoryError" or "limit exceeded" in cause:
                raise self.too_large()
            case "PasswordError", _:
                raise ValueError(f"{self.path} has a password. Save a copy without one.")
            case _, cause:
                raise ValueError(f"{self.path} is damaged or is no workbook ({' '.join(cause.split())}).")
            case found:
                return {title: Grid(*grid) for title, grid in found.items() if not HELPER.fullmatch(title)}


def _span(sheet: IO[bytes]) -> int:
    """The number of cells from A1 to the furthest filled ones, counted only as far as the limit."""
    height = width = count = 0
    rest = b""
    with sheet:
        while max(count, height * width) <= MAX_CELLS and (block := sheet.read(2**20)):
            count += block.count(b"</c>") + block.count(b":c>") // 2  # cells need no address
            block = rest + block
            # Listing every cell is slow, and the last few usually show how far a block reaches.
            for piece in block[-4000:], block:
                further = rf"{_after(letters(width - 1), 'A-Z')}\d|[A-Z]+{_after(str(height), '0-9')}"
                if re.search(rf"""r=["'](?:{further})[^>]*+(?<!/)>""".encode(), piece):
                    for name, row in _FILLED.findall(piece):
                        height, width = max(height, int(row)), max(width, column_at(name.decode()) + 1)
            rest = block[-200:]
    return max(count, height * width)


def _after(name: str, alphabet: str) -> str:
    """A pattern for the names of later columns or rows."""
    later = [
        f"{name[:k]}[{chr(ord(symbol) + 1)}-{alphabet[-1]}][{alphabet}]{{{len(name) - k - 1}}}"
        for k, symbol in enumerate(name)
        if symbol != alphabet[-1]
    ]
    return f"(?:{'|'.join([*later, f'[{alphabet}]{{{len(name) + 1},}}'])})"


def cell_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def as_column(values: list[Any]) -> Arrow:
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pa.array(values, pa.float64())
        with suppress(pa.ArrowInvalid):  # some are not whole
            return numbers.cast(pa.int64()) if pc.max(pc.abs(numbers)).as_py() < 2**53 else numbers
        return numbers
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        return pa.array([value and str(value) for value in values], TEXT).cast(pa.timestamp("us"))
    if kinds == {datetime.time}:
        return pa.array(values, pa.time32("ms" if any(v and v.microsecond for v in values) else "s"))
    if kinds in ({bool}, {datetime.timedelta}):
        return pa.array(values)
    texts = pa.array(values if kinds <= {str} else [cell_text(value) or None for value in values], TEXT)
    if not kinds & {int, float}:
        return texts
    return mixed(texts, [value if type(value) in (int, float) else None for value in values])
