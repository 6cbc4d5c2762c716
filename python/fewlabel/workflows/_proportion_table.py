"""A file of proportions: a row for each bag, and a column for each class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import TEXT, among, distinct, evident_mark, is_number, plain, read_numbers
from fewlabel.tables import Reading, Records, Table, columns_like, find_column, read_table

_TOTALS = {"total", "sum", "all", "n", "size", "count", "rows"}


@dataclass(frozen=True)
class ProportionTable:
    path: Path
    values: pd.DataFrame  # indexed by bag
    sample_sizes: Array | None
    ignored: list[str]  # those of the names to ignore that this file has
    notes: list[str]  # the decisions taken, for the summary

    def find_bags(self, records: Records, column: str) -> Array:
        """The bag that each cell of the column names, or None. Blanks mean none, as does an unlisted -1."""
        spellings, positions = distinct(records.cells(column))
        names = np.array([plain(spelling) for spelling in spellings], dtype=object)
        listed = self.values.index.get_indexer(names) >= 0
        if len(lacking := np.flatnonzero(~listed & (names != "") & (names != "-1"))):
            raise ValueError(
                f"{records.place(np.argmax(positions == lacking[0])).capitalize()}: bag "
                f"{spellings[lacking[0]]!r} has no proportions in {self.path} "
                f"(bags affected: {len(lacking)}). Add them, or leave its cells blank."
            )
        return np.where(listed, names, np.array(None))[positions]


def read_proportions(
    path: Path, bag: str | None, sample_size: str | None, ignore: list[str], reading: Reading
) -> ProportionTable:
    """The bags are in the column that `bag` names or, if that is None, in the first."""
    table = read_table(path, [bag] if bag else [], reading)
    records, key = Records.of(table), _find_key(table, bag) if bag else table.names[0]
    bags = pd.Index([plain(cell) for cell in records.cells(key).to_pylist()], dtype=object)
    if len(bad := np.flatnonzero(bags.duplicated() | (bags == ""))):
        fault = f"bag {bags[bad[0]]!r} is listed again" if bags[bad[0]] else "the bag is blank"
        advice = "Give each bag one row, with a column a class"
        raise ValueError(f"{path}, {records.place(bad[0])}: {fault}. {advice}.")

    ignored = [name for name in ignore if columns_like(name, table.names)]
    skipped = {key, *map(table.find, ignored)}
    cells = {name: records.cells(name) for name in table.names if name not in skipped}
    european = table.dialect is not None and table.dialect.delimiter == ";"
    mark = reading.decimal_mark or evident_mark(pa.concat_arrays([pa.array([], TEXT), *cells.values()]))
    columns, notes = {}, [f"{path}: {note}" for note in records.notes]
    for name, column in cells.items():
        numbers = read_numbers(column, "." if is_number(records.column(name)) else mark or ".,"[european])
        filled = not among(column, [""]).all()
        if not table.header[table.names.index(name)].strip():
            notes += [f"Not a class (no name): {name} of {path}."] * filled
        elif filled and np.isnan(numbers).all():
            notes.append(f"Not a class (not numeric): {name!r}.")
        elif len(bad := np.flatnonzero(np.isnan(numbers))):
            raise ValueError(
                f"{path}, {records.place(bad[0])}, column {name!r}: {column[bad[0]].as_py()!r} is not a "
                f"number, so bag {bags[bad[0]]!r} has no proportions. Write 0 for a class that it lacks."
            )
        else:
            columns[table.find(name)] = numbers
    sizes = None if sample_size is None else columns.pop(find_column(sample_size, list(columns)))
    values = _as_classes(path, pd.DataFrame(columns, index=bags), notes)
    return ProportionTable(path, values, sizes, ignored, notes)


def _find_key(table: Table, bag: str) -> str:
    """The column of bags: the one of that name, or else a first one without any."""
    if not (columns_like(bag, table.names) or table.header[0].strip()):
        return table.names[0]
    try:
        return table.find(bag)
    except ValueError as error:
        raise ValueError(f"{table.path}: {error}") from error


def _as_classes(path: Path, values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without a column of totals, and with the complement of a lone rate."""
    for name in values.columns:
        others = values.drop(columns=name)
        if name.casefold() not in _TOTALS or others.empty:
            continue
        if np.allclose(others.sum(axis=1), values[name], rtol=0.02):
            notes.append(f"Not a class (the sum of the others): {name!r}.")
            return others
        yes_and_no = name.casefold() == "n" and columns_like("y", others.columns.tolist())
        if (values[name] >= others.sum(axis=1)).all() and not yes_and_no:
            raise ValueError(
                f"{path}: column {name!r} looks like a total, but is more than the sum of the classes. Add a "
                f"column for the remaining rows. Or, beside shares, pass --sample-size {name!r} or --ignore "
                f"{name!r}. If it is a class, rename it."
            )
    if values.shape[1] > 1:
        return values
    if values.empty or values.to_numpy().max() > 1:
        rates = "for two classes one column of rates, such as 0.25 or 25%"
        raise ValueError(f"{path} needs a numeric column for each class, or {rates}.")
    name = values.columns[0]
    notes.append(f"{name!r} is the only class listed, so the other rows are called 'not {name}'.")
    return pd.DataFrame({name: values[name], f"not {name}": (1 - values[name]).clip(upper=1)})
