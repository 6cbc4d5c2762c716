"""The files that a command writes: a copy of the table with results, and the model."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from fewlabel._files import check_writable
from fewlabel._typing import Array
from fewlabel.columns._arrow import TEXT, Column
from fewlabel.storage import save
from fewlabel.tables import Records, TypedColumns, check_fits, format_of, name_results, write_table
from fewlabel.tables._excel import fragile_parts
from fewlabel.tables._features import SET_ASIDE, number_columns
from fewlabel.tables._target import model_labels


def check_paths(options: argparse.Namespace, read: Sequence[str] = (), written: Sequence[str] = ()) -> None:
    """Refuse to write where it would fail or destroy something. The names are of further file options."""
    format_of(options.output, writing=True)
    taken = {name: getattr(options, name) for name in ("table", *read)}
    for name in ("output", *written):
        if (path := getattr(options, name)) is None:
            continue
        check_writable(path)
        if not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"The folder for {path} is read-only.")
        for other in [other for other, known in taken.items() if _is_same(path, known)]:
            if (name, other) != ("output", "table"):
                raise ValueError(f"--{name} would replace {path}, which is the {other}. Name another file.")
            if format_of(path) == "excel" and (lost := fragile_parts(path)):
                raise ValueError(
                    f"--output is the input workbook, whose {' and '.join(lost)} could be lost. Name another."
                )
            if not options.overwrite:
                raise ValueError("--output is the input table. Name another file, or add --overwrite.")
        taken[name] = path


def _is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


@dataclass(frozen=True)
class Output:
    """A copy of a table that awaits its results."""

    records: Records
    path: Path
    names: list[str]

    @classmethod
    def plan(cls, records: Records, path: Path, subject: str, results: Sequence[str]) -> "Output":
        """Fails now if the results could not be written later."""
        names = name_results(subject, results, records.table.names)
        check_fits(records.table, path, len(set(names) - set(records.table.names)))
        return cls(records, path, names)

    def rows(self, records: Array) -> Array:
        """The row numbers that a spreadsheet shows for these records in the copy; in Parquet, from 1."""
        above = 0 if format_of(self.path) == "parquet" else len(self.records.table.above) + 1
        return self.records.rows[records] + above + 1

    def write(self, features: TypedColumns, *results: Column) -> None:
        """Each of `results` has a value for each record."""
        columns = dict(zip(self.names, map(self.records.spread, results), strict=True))
        table = self.records.table.with_results(columns)
        marks = {} if format_of(self.path) == "text" else number_columns(self.records, features)
        write_table(table, self.path, features.decimal_mark, marks)


def class_column(classes: Sequence[str], codes: Array, path: Path) -> Column:
    """Each code's class as it was spelled or, in a format with types, as an integer if all are."""
    labels = model_labels(classes)
    typed = format_of(path) != "text" and all(isinstance(label, int) for label in labels)
    return (pa.array(labels, pa.int64()) if typed else pa.array(classes, TEXT)).take(codes)


def confidence_column(distributions: Array, codes: Array) -> Column:
    return pa.array(distributions[np.arange(len(codes)), codes].astype(np.float64).round(3))


def column_readings(model: Any) -> dict[Any, str]:
    """How a model reads each column of a raw data frame; empty if it takes only numbers."""
    return getattr(model[0] if isinstance(model, Pipeline) else model, "columns_", None) or {}


def save_model(
    model: Any,
    path: Path,
    target: str,
    classes: Sequence[str],
    features: TypedColumns,
    width: int | None = None,
) -> None:
    """With what `fewlabel predict` needs to read another table in the same way, and to spell its classes.

    `width` counts the columns of a table that had no header.
    """
    used = [name for name, reading in column_readings(model).items() if not reading.startswith(SET_ASIDE)]
    about = {
        "target": target,
        "columns": {name: features.kinds[name] for name in used},
        "spellings": dict(zip(map(str, model_labels(classes)), classes, strict=True)),
        "width": width,
    }
    save(model, path, about=about)
