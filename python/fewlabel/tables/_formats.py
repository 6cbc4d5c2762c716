"""Reading and writing a table in the format that its file's name says."""

from collections.abc import Sequence
from pathlib import Path

from fewlabel._files import replacing
from fewlabel.tables._csv import read_csv, write_csv
from fewlabel.tables._excel import check_fits_excel, read_excel, write_excel
from fewlabel.tables._json import read_json_lines
from fewlabel.tables._names import is_given_header
from fewlabel.tables._parquet import read_parquet, write_parquet
from fewlabel.tables._table import Reading, Table

_FORMATS = {".xlsx": "excel", ".xlsm": "excel", ".parquet": "parquet", ".pq": "parquet", ".jsonl": "json"}
_UNSUPPORTED = {
    *[".xls", ".xlsb", ".ods", ".numbers", ".feather", ".arrow", ".orc", ".npy", ".npz", ".pkl"],
    *[".json", ".xml", ".html", ".pdf", ".zip", ".bz2", ".xz", ".zst", ".tar"],
}


def format_of(path: Path, writing: bool = False) -> str:
    """One of "excel", "parquet", "json" and "text"; the last for a name that promises nothing else."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if (
        suffix in _UNSUPPORTED
        or (suffix in _FORMATS and name.endswith(".gz"))
        or (writing and suffix in (".xlsm", ".jsonl"))
    ):
        raise ValueError(
            f"{path}: this kind of file is not supported. Use .csv, .tsv, .csv.gz, .xlsx or .parquet."
        )
    return _FORMATS.get(suffix, "text")


def read_table(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    """`expected` names columns by which to know the header, the delimiter and the sheet."""
    kind = format_of(path)
    if path.is_file() and not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    if reading.sheet is not None and kind != "excel":
        raise ValueError(f"--sheet is for Excel workbooks, and {path} is not one.")
    if kind == "json":
        with path.open("rb") as file:
            return read_json_lines(path, file)
    if kind == "parquet":
        table = read_parquet(path)
        if not (reading.has_header or is_given_header(table.header)):
            raise ValueError(f"{path} names its columns, as Parquet always does. Leave out --no-header.")
        return table
    return (read_excel if kind == "excel" else read_csv)(path, expected, reading)


def check_fits(table: Table, path: Path, more_columns: int) -> None:
    """Fail before the work if the format of `path` cannot hold the table."""
    if format_of(path) == "excel":
        check_fits_excel(table, path, more_columns)


def write_table(table: Table, path: Path, decimal_mark: str, marks: dict[str, str]) -> None:
    """Write the whole file or nothing.

    Delimited text gets new numbers with `decimal_mark`. In the other formats, the columns of text that
    `marks` names, each with its decimal mark, become numbers.
    """
    kind = format_of(path, writing=True)
    with replacing(path) as scratch:
        if kind == "text":
            write_csv(table, scratch, decimal_mark)
        else:
            (write_excel if kind == "excel" else write_parquet)(table, scratch, marks)
