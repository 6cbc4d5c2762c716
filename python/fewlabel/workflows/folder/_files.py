"""A folder of Parquet files as one table, read in pieces, and its copy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fewlabel._utils import SYSTEM_FILES, Array, check_place, move, restrict
from fewlabel.columns import TEXT, Arrow, readable, some, stripped
from fewlabel.tables import check_groups, check_size, open_parquet, read_batches
from fewlabel.workflows._outcome import Place

_PIECE_CELLS = 2**22
# Formats in which a log says which files and rows count.
_LOGS = {"Delta Lake": "_delta_log", "Apache Hudi": ".hoodie", "Apache Iceberg": "metadata/*.metadata.json*"}


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of one file."""

    path: Path
    groups: tuple[int, ...]
    rows: int
    keys: dict[str, str | None]  # from the names of the folders above it, such as year=2020

    def check(self) -> None:
        for group in self.groups:
            check_groups(self.path, [group])

    def read(self, columns: list[str]) -> pa.Table:
        with open_parquet(self.path) as file:
            table = pa.concat_tables(read_batches(file, self.groups, columns=columns))
        return plain_table(table.select(columns))

    def labels(self, heading: str) -> Arrow:
        """Partitioning a table by its labels moves them from the files to the folders' names."""
        with open_parquet(self.path) as file:
            if heading in file.schema_arrow.names:
                return stripped(readable(self.read([heading])[0]))
        return stripped(pa.repeat(pa.scalar(self.keys.get(heading), TEXT), self.rows))


def plain_table(table: pa.Table) -> pa.Table:
    return pa.table(list(map(readable, table.columns)), table.column_names)


@dataclass(frozen=True)
class Folder:
    root: Path
    files: list[Path]
    sizes: list[int]  # each file's rows
    header: list[str]  # the columns that every file has
    schemas: list[pa.Schema]
    pieces: list[Piece]  # none is empty

    @classmethod
    def survey(cls, root: Path) -> "Folder":
        """Every file below `root` in order of name, but for those whose name starts with "." or "_"."""
        root = root.resolve()
        files, sizes, schemas, pieces = _list_files(root), [], list[pa.Schema](), []
        for path in files:
            with open_parquet(path) as file:
                schemas.append(file.schema_arrow)
                groups = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            names = schemas[-1].names
            indexes = _pandas_index(schemas[0]) | _pandas_index(schemas[-1])
            if odd := sorted((set(names) ^ set(schemas[0].names)) - indexes):
                raise ValueError(f"{path} and {files[0]} differ in their columns: {some(odd)}.")
            if len(set(names)) < len(names):
                raise ValueError(f"Several columns of {path} share a name. Rename all but one.")
            check_size(path, max(groups, default=0), len(names))
            sizes.append(sum(groups))
            pieces += _pieces(path, groups, len(names), _keys(path.relative_to(root)))
        if not pieces:
            raise ValueError(f"{root} holds no Parquet file with a row in it.")
        common = set.intersection(*(set(schema.names) for schema in schemas))
        return cls(root, files, sizes, [name for name in schemas[0].names if name in common], schemas, pieces)

    @cached_property
    def keys(self) -> list[str]:
        """The columns that exist only in the names of folders."""
        return sorted({key for piece in self.pieces for key in piece.keys} - set(self.header))

    def kinds(self, heading: str) -> set[pa.DataType]:
        """A column's types once read, in the files that give it one."""
        stored = {schema.field(heading).type for schema in self.schemas if heading in schema.names}
        return {readable(pa.nulls(0, kind)).type for kind in stored} - {pa.null()}

    @cached_property
    def firsts(self) -> Array:
        """Each file's first row in the whole."""
        return np.cumsum(self.sizes) - self.sizes

    def place(self, row: int) -> Place:
        """Where a row of the whole is."""
        number = int(np.searchsorted(self.firsts, row, side="right")) - 1
        return Place(self.files[number].relative_to(self.root).as_posix(), int(row - self.firsts[number]) + 1)


def check_new_folder(output: Path, root: Path) -> None:
    if output.resolve().is_relative_to(root.resolve()):
        raise ValueError(f"--output must lie outside {root}, or it would become part of the table.")
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise ValueError(f"{output} exists. The copy of a folder is a new folder, so name another.")
    if output.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx"):
        raise ValueError(f"The copy of a folder is a folder of Parquet files, so it cannot be {output}.")
    check_place(output)


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    parent = output.resolve().parent
    with TemporaryDirectory(dir=parent, prefix=".fewlabel-", ignore_cleanup_errors=True) as scratch:
        inner = Path(scratch, "open")
        inner.mkdir()
        try:
            yield inner
        finally:  # so that a worker which is still running cannot add a file while the rest is removed
            with suppress(OSError):
                inner.rename(inner.with_name("closed"))


def publish(folder: Folder, written: Sequence[Path], scratch: Path, output: Path) -> None:
    """Lay the files out as the folder's own are, and move them all into place in one step."""
    copy = scratch / "copy"
    for source, path in zip(folder.files, written, strict=True):
        place = copy / source.relative_to(folder.root)
        place.parent.mkdir(parents=True, exist_ok=True)
        move(path, place)
        restrict(place, [source.stat()])
    for place in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        restrict(place, [(folder.root / place.relative_to(copy)).stat()])
    if output.exists():  # it is empty, but Windows renames nothing onto a folder
        output.resolve().rmdir()
    move(copy, output.resolve())


def _list_files(root: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    inside = root
    while "=" in inside.name or inside.name == "data":  # a partition, or Iceberg's folder of files
        _check_no_log(inside := inside.parent)
    files = []
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        _check_no_log(Path(parent))
        # A folder such as _year=2020 holds data.
        folders[:] = [name for name in folders if name[0] != "." and (name[0] != "_" or "=" in name)]
        files += [
            Path(parent, name) for name in names if name[0] not in "._" and name.lower() not in SYSTEM_FILES
        ]
    return sorted(files)


def _check_no_log(folder: Path) -> None:
    for name, pattern in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{folder} is a table of {name}, whose files still hold rows that were deleted or replaced. "
                "Export its current rows as plain Parquet files, and label those."
            )


def _pandas_index(schema: pa.Schema) -> set[str]:
    """pandas stores an index as a column only in the files where it is not a range."""
    return {name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)}


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in path.parent.parts if "=" in name)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _pieces(path: Path, groups: list[int], width: int, keys: dict[str, str | None]) -> list[Piece]:
    """Of about `_PIECE_CELLS`, or of one row group."""
    numbers = (np.cumsum(groups) - groups) // (_PIECE_CELLS // max(width, 1) + 1)
    runs = [np.flatnonzero(numbers == number).tolist() for number in np.unique(numbers)]
    return [Piece(path, tuple(run), size, keys) for run in runs if (size := sum(groups[i] for i in run))]
