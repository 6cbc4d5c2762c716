"""A folder of Parquet files as one table, read in pieces, and its copy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from fewlabel._typing import Array
from fewlabel.columns._arrow import some
from fewlabel.tables._parquet import open_parquet
from fewlabel.tables._table import check_size

_PIECE_CELLS = 2**22


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of one file."""

    path: Path
    groups: tuple[int, ...]
    rows: int

    def read(self, columns: list[str] | None = None) -> pa.Table:
        with open_parquet(self.path) as file:
            return file.read_row_groups(self.groups, columns, use_threads=False)


@dataclass(frozen=True)
class Folder:
    root: Path
    files: list[Path]
    sizes: list[int]  # each file's rows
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
            if odd := sorted(set(names) ^ set(schemas[0].names)):
                raise ValueError(f"{path} and {files[0]} differ in their columns: {some(odd)}.")
            if len(set(names)) < len(names):
                raise ValueError(f"Several columns of {path} share a name. Rename all but one.")
            check_size(path, max(groups, default=0), len(names))
            sizes.append(sum(groups))
            pieces += _pieces(path, groups, _PIECE_CELLS // len(names) + 1)
        if not pieces:
            raise ValueError(f"{root} holds no Parquet file with a row in it.")
        return cls(root, files, sizes, schemas, pieces)

    @cached_property
    def firsts(self) -> Array:
        """Each file's first row in the whole."""
        return np.cumsum(self.sizes) - self.sizes

    def place(self, row: int) -> tuple[str, int]:
        """The file that holds a row of the whole, and the row's number there, from 1."""
        number = int(np.searchsorted(self.firsts, row, side="right")) - 1
        return self.files[number].relative_to(self.root).as_posix(), int(row - self.firsts[number]) + 1


def check_new_folder(output: Path, root: Path) -> None:
    if output.resolve().is_relative_to(root.resolve()):
        raise ValueError(f"--output must lie outside {root}, or it would become part of the table.")
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise ValueError(f"{output} exists. The copy of a folder is a new folder, so name another.")
    if output.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx"):
        raise ValueError(f"The copy of a folder is a folder of Parquet files, so it cannot be {output}.")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"The folder for {output} does not exist.")


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    parent = output.resolve().parent
    with TemporaryDirectory(dir=parent, prefix=".fewlabel-", ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


def publish(folder: Folder, written: Sequence[Path], scratch: Path, output: Path) -> None:
    """Lay the files out as the folder's own are, and move them all into place in one step."""
    copy = scratch / "copy"
    for source, path in zip(folder.files, written, strict=True):
        place = copy / source.relative_to(folder.root)
        place.parent.mkdir(parents=True, exist_ok=True)
        path.rename(place)
    copy.rename(output.resolve())


def _list_files(root: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        # A folder such as _year=2020 holds data.
        folders[:] = [name for name in folders if name[0] != "." and (name[0] != "_" or "=" in name)]
        files += [Path(parent, name) for name in names if name[0] not in "._"]
    return sorted(files)


def _pieces(path: Path, groups: list[int], rows: int) -> list[Piece]:
    """Of about that many rows, or of one row group."""
    numbers = (np.cumsum(groups) - groups) // rows
    runs = [np.flatnonzero(numbers == number).tolist() for number in np.unique(numbers)]
    return [Piece(path, tuple(run), size) for run in runs if (size := sum(groups[i] for i in run))]
