"""Where a project's files go: beside the table, and never over a file that someone has changed."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from fewlabel.tables import Table
from fewlabel.workflows.project._rows import checksum


def export_paths(table: Table, classes: Iterable[str], earlier: dict[str, str]) -> dict[str, Path]:
    """`earlier` has the checksums of the files that the project wrote, by name."""
    stem = table.path.name if table.path.is_dir() else Path(table.path.name.removesuffix(".gz")).stem
    endings = {
        "output": _suffix(table, "".join(classes)),
        "report": ".html",
        "model": ".model",
        "check": "-check.html",
    }
    bases = (f"{stem}-labelled" + f"-{number}" * (number > 1) for number in count(1))
    choices = ({kind: table.path.with_name(base + end) for kind, end in endings.items()} for base in bases)
    return next(paths for paths in choices if all(_is_free(path, earlier) for path in paths.values()))


def _is_free(path: Path, earlier: dict[str, str]) -> bool:
    return not path.is_symlink() and (not path.exists() or earlier.get(path.name) == checksum(path))


def _suffix(table: Table, added: str) -> str:
    """The table's own format, or the nearest that can be written and can hold the `added` text."""
    if table.sheet:
        return ".xlsm" if table.path.suffix.lower() == ".xlsm" else ".xlsx"
    if table.dialect:
        if added.encode(table.dialect.encoding, "replace").decode(table.dialect.encoding) != added:
            return ".xlsx"
        return ".tsv" if table.dialect.delimiter == "\t" else ".csv"
    return ".csv" if table.path.is_dir() or ".json" in table.path.name.lower() else ".parquet"
