"""Which format a file has: by its content when it is read, and by its name when it is written."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from fewlabel.tables import workbooks
from fewlabel.tables._csv import Opener, blocks, detect_encoding, read_csv, write_csv
from fewlabel.tables._json import LEAD, read_json
from fewlabel.tables._names import is_given_header
from fewlabel.tables._parquet import read_parquet, write_parquet
from fewlabel.tables._table import MAX_BYTES, Reading, Table, undamaged

_TYPED = {".xlsx": "excel", ".xlsm": "excel", ".parquet": "parquet", ".pq": "parquet"}
_PACKINGS = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}
_FOREIGN = re.compile(r"\.(numbers|feather|arrow|orc|np[yz]|pkl|xml|html|pdf|zst|tar)")
_READ_ONLY = {".xls", ".xlsb", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz", ".gzip"}


def output_format(path: Path) -> str:
    """One of "excel", "parquet" and "text"; the last for a name that promises nothing else."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if _FOREIGN.fullmatch(suffix) or suffix in _READ_ONLY or (suffix in _TYPED and name.endswith(".gz")):
        raise ValueError(f"{path}: not supported as an output. Use .csv, .tsv, .csv.gz, .xlsx or .parquet.")
    return _TYPED.get(suffix, "text")


def _recognise(path: Path) -> tuple[str, Opener]:
    """One of "excel", "parquet", "json" and "text", and for the last two how to get the unpacked bytes."""
    opener: Opener = partial(open, path, "rb")
    if not path.is_file():  # a pipe can be read only once
        with opener() as file:
            opener = partial(io.BytesIO, file.read(MAX_BYTES + 1))
    with opener() as file:
        start, suffix = file.read(8), path.suffix.lower()
    if not start:
        raise ValueError(f"{path} is empty.")
    if _FOREIGN.fullmatch(suffix):
        raise ValueError(f"{path}: this kind of file is not supported. Save it as CSV, .xlsx or Parquet.")
    if start.startswith(b"PAR1") or _TYPED.get(suffix) == "parquet":
        return "parquet", opener
    if start.startswith(b"\xd0\xcf\x11\xe0") or suffix in _TYPED:
        return "excel", opener
    if start.startswith(b"PK\x03\x04"):
        with opener() as file, zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "/." not in f"/{name}"]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            return "excel", opener
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files. Unpack it, and name the table.")
        opener = partial(_unpack, opener, lambda file: zipfile.Path(file, names[0]).open("rb"))
    for magic, packing in _PACKINGS.items():
        if start.startswith(magic):
            opener = partial(_unpack, opener, packing.open)
    start = next(blocks(opener), b"").lstrip(LEAD)
    if start.startswith((b"PK\x03\x04", b"PAR1", b"<?xml", b"<html", b"<!DOC", b"<table")):
        raise ValueError(f"{path} holds a web page, XML or a packed file. Save the table as CSV or .xlsx.")
    is_json = re.match(rb'(\[\s*)?\{\s*"', start) or ".json" in "".join(path.suffixes[-2:])
    return "json" if is_json else "text", opener


@contextmanager
def _unpack(opener: Opener, unpack: Callable[..., Any]) -> Iterator[IO[bytes]]:
    with opener() as file, unpack(file) as unpacked:
        yield unpacked


def read_table(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    """`expected` names columns by which to know the header, the delimiter and the sheet."""
    with undamaged(path):
        kind, opener = _recognise(path)
        if kind == "excel":
            return workbooks.read_workbook(path, expected, reading)
        if reading.sheet is not None:
            raise ValueError(f"--sheet is for Excel workbooks, and {path} is not one.")
        if kind == "text":
            return read_csv(path, opener, expected, reading)
        table = read_json(path, opener) if kind == "json" else read_parquet(path)
    if not (reading.has_header or is_given_header(table.header)):
        raise ValueError(f"{path} names its columns, as this format always does. Leave out --no-header.")
    return table


@contextmanager
def open_text(path: Path | IO[bytes], expected: Sequence[str], reading: Reading) -> Iterator[tuple[Any, str]]:
    """Any table as the bytes of delimited text, and their encoding. Text is read as it is needed."""
    if not (isinstance(path, Path) and path.is_file()):
        with path.open("rb", buffering=0) if isinstance(path, Path) else nullcontext(path) as pipe:
            yield pipe, reading.encoding or "utf-8"
        return
    with TemporaryDirectory() as folder, undamaged(path):
        kind, opener = _recognise(path)
        if kind != "text":
            opener = partial(open, copy := Path(folder, "rows.csv"), "rb")
            write_csv(read_table(path, expected, reading), copy, ".", reading.encoding)
        with opener() as file:
            yield file, reading.encoding or detect_encoding(next(blocks(opener), b""))


def write_table(table: Table, path: Path, reading: Reading, aids: workbooks.Aids | None = None) -> list[str]:
    """Gives notes for the summary. Text takes its decimal mark from `reading`, and any encoding it lacks."""
    kind = output_format(path)
    if kind == "excel":
        return workbooks.write_workbook(table, path, aids)
    if kind == "text":
        write_csv(table, path, reading.decimal_mark or ".", reading.encoding)
    else:
        write_parquet(table, path)
    return []
