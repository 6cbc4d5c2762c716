"""A file of proportions: a row for each bag, and a column for each class."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel._typing import Array
from fewlabel.tables._csv import CsvTable, find_column, has_column
from fewlabel.tables._numbers import evident_mark, parse
from fewlabel.tables._target import plain

_TOTALS = {"total", "sum", "all", "n", "size", "count", "rows"}


@dataclass(frozen=True)
class Shares:
    path: Path
    values: pd.DataFrame  # indexed by bag
    sample_sizes: Array | None
    ignored: list[str]  # those of the names to ignore that this file has
    notes: list[str]  # the decisions taken, for the summary

    def find_bags(self, cells: Array, lines: Array) -> Array:
        """The bag that each stripped cell names, or None. Blanks mean none, as does an unlisted -1."""
        positions, spellings = pd.factorize(cells.astype(object))
        names = np.array([plain(spelling) for spelling in spellings], dtype=object)
        listed = self.values.index.get_indexer(names) >= 0
        if len(lacking := np.flatnonzero(~listed & (names != "") & (names != "-1"))):
            raise ValueError(
                f"Line {lines[np.argmax(positions == lacking[0])]}: bag {spellings[lacking[0]]!r} has no "
                f"proportions in {self.path} (bags affected: {len(lacking)}). "
                "Add them, or leave its cells blank."
            )
        return np.where(listed, names, np.array(None))[positions]


def read_shares(
    path: Path, bag: str, sample_size: str | None, ignore: list[str], decimal_mark: str | None, encoding: str
) -> Shares:
    table, key = _read_keyed(path, bag, encoding)
    rows, cells = table.records()
    names, lines = table.names, table.lines[rows]
    if not len(rows):
        raise ValueError(f"{path} has a header, but no bag.")
    bags = pd.Index([plain(cell) for cell in cells[:, key].tolist()], dtype=object)
    if len(bad := np.flatnonzero(bags.duplicated() | (bags == ""))):
        fault = f"bag {bags[bad[0]]!r} is listed again" if bags[bad[0]] else "the bag is blank"
        raise ValueError(
            f"{path}, line {lines[bad[0]]}: {fault}. Give each bag one row, with a column a class."
        )

    ignored = [name for name in ignore if has_column(name, names)]
    skipped = {find_column(name, names) for name in ignored}
    percent = np.strings.endswith(cells, "%")
    bare = np.strings.strip(np.strings.rstrip(cells, "%"))
    mark = (
        decimal_mark
        or evident_mark(np.delete(bare, key, axis=1).ravel())
        or (".", ",")[table.delimiter == ";"]
    )
    columns, notes = {}, []
    for i, name in enumerate(names):
        numbers = parse(bare[:, i], mark)
        if i == key or name in skipped or not (name or np.any(cells[:, i] != "")):
            continue
        if not name:
            notes.append(f"Not a class (no name): column {i + 1} of {path}.")
        elif np.isnan(numbers).all() and np.any(cells[:, i] != ""):
            notes.append(f"Not a class (not numeric): {name!r}.")
        elif len(bad := np.flatnonzero(np.isnan(numbers))):
            raise ValueError(
                f"{path}, line {lines[bad[0]]}, column {name!r}: {cells[bad[0], i]!r} is not a number, so "
                f"bag {bags[bad[0]]!r} has no proportions. Write 0 for a class that it lacks."
            )
        else:
            columns[find_column(name, names)] = np.where(percent[:, i], numbers / 100, numbers)
    sizes = None if sample_size is None else columns.pop(find_column(sample_size, list(columns)))
    return Shares(path, _as_classes(path, pd.DataFrame(columns, index=bags), notes), sizes, ignored, notes)


def _read_keyed(path: Path, bag: str, encoding: str) -> tuple[CsvTable, int]:
    """The table, and the position of its bags: the column of that name, or a first one without any."""
    try:
        table = CsvTable.read(path, bag, encoding)
    except ValueError as error:
        with suppress(ValueError):
            table = CsvTable.read(path, "", encoding)
            if not (table.above or table.names[0]):
                return table, 0
        raise ValueError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    return table, table.names.index(find_column(bag, table.names))


def _as_classes(path: Path, values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without a column of totals, and with the complement of a lone rate."""
    for name in values.columns:
        others = values.drop(columns=name)
        if name.casefold() not in _TOTALS or others.empty:
            continue
        if np.allclose(others.sum(axis=1), values[name], rtol=0.02):
            notes.append(f"Not a class (the sum of the others): {name!r}.")
            return others
        yes_and_no = name.casefold() == "n" and has_column("y", others.columns.tolist())
        if (values[name] >= others.sum(axis=1)).all() and not yes_and_no:
            raise ValueError(
                f"{path}: column {name!r} looks like a total, but is more than the sum of the classes. Add a "
                f"column for the remaining rows. Or, beside shares, pass --sample-size {name!r} or --ignore "
                f"{name!r}. If it is a class, rename it."
            )
    if values.shape[1] > 1:
        return values
    if values.empty or values.to_numpy().max() > 1:
        raise ValueError(
            f"{path} needs a numeric column for each class, or for two classes one column of rates, such as "
            "0.25 or 25%."
        )
    name = values.columns[0]
    notes.append(f"{name!r} is the only class listed, so the other rows are called 'not {name}'.")
    return pd.DataFrame({name: values[name], f"not {name}": (1 - values[name]).clip(upper=1)})
