"""The files that a command writes: a copy of the table with results, and the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from fewlabel._utils import Array, replacing, seal
from fewlabel.columns import SET_ASIDE, TEXT, Arrow
from fewlabel.storage import save
from fewlabel.tables import Aids, Reading, Records, check_fits, name_results, output_format, write_table
from fewlabel.workflows._features import Features
from fewlabel.workflows._guard import Earlier, is_same
from fewlabel.workflows._target import model_labels


@dataclass(frozen=True)
class Output:
    """A copy of a table that awaits its results."""

    records: Records
    path: Path
    names: list[str]
    reading: Reading
    sources: list[os.stat_result]  # of the files whose content it holds
    earlier: Earlier | None  # unless anything may be replaced

    @classmethod
    def plan(
        cls, records: Records, path: Path, subject: str, results: Sequence[str], reading: Reading, *,
        overwrite: bool, unlabeled: list[str] | None = None, sources: Sequence[Path] = (),
    ) -> "Output":  # fmt: skip
        """Fails now if the results could not be written later, or would destroy something."""
        table = records.table
        names = name_results(subject, results, table.names)
        check_fits(table, path, len(set(names) - set(table.names)))
        earlier = None if overwrite else Earlier.inspect(path, records, names, reading, unlabeled)
        return cls(records, path, names, reading, [each.stat() for each in (table.path, *sources)], earlier)

    def rows(self, records: Array) -> Array:
        """The row numbers that a spreadsheet shows for these records in the copy; in Parquet, from 1."""
        above = 0 if output_format(self.path) == "parquet" else len(self.records.table.above) + 1
        return self.records.rows[records] + above + 1

    def write(
        self, features: Features, *results: Arrow, target: str | None = None, classes: Sequence[str] = ()
    ) -> list[str]:
        """Each of `results` has a value for each record. With a `target`, a workbook is laid out for
        labelling.

        Gives notes for the summary.
        """
        table, kind = self.records.table, output_format(self.path)
        if table.dialect and kind != "text":
            table = replace(table, columns=[features.typed(name, kind == "parquet") for name in table.names])
        table = table.with_results(dict(zip(self.names, map(self.records.spread, results), strict=True)))
        places = [table.names.index(name) for name in [target, *self.names[2:4]]] if target else None
        aids = Aids(places[0], list(classes), *places[1:]) if places else None
        with replacing(self.path, self.sources) as scratch:
            notes = write_table(
                table, scratch, replace(self.reading, decimal_mark=features.decimal_mark), aids
            )
            if not is_same(self.path, table.path):  # or else it is the only copy of what the user typed
                seal(scratch)
            if self.earlier:
                self.earlier.check(*results[:2])
        return notes


def class_column(classes: Sequence[str], codes: Array, path: Path) -> Arrow:
    """Each code's class as it was spelled or, in a format with types, as an integer if all are."""
    labels = model_labels(classes)
    typed = output_format(path) != "text" and all(isinstance(label, int) for label in labels)
    return (pa.array(labels, pa.int64()) if typed else pa.array(classes, TEXT)).take(codes)


def confidence_column(distributions: Array, codes: Array) -> Arrow:
    return pa.array(distributions[np.arange(len(codes)), codes].astype(np.float64).round(3))


def column_readings(model: Any) -> dict[Any, str]:
    """How a model reads each column of a raw data frame; empty if it takes only numbers."""
    return getattr(model[0] if isinstance(model, Pipeline) else model, "columns_", None) or {}


def used_columns(model: Any) -> dict[str, str]:
    """Those that new rows need, each with the first word of its reading."""
    readings = column_readings(model).items()
    return {str(name): how.split()[0].strip(",") for name, how in readings if not how.startswith(SET_ASIDE)}


def save_model(
    model: Any,
    path: Path,
    sources: Sequence[os.stat_result],
    target: str,
    classes: Sequence[str],
    width: int | None = None,
) -> None:
    """With what `fewlabel predict` needs to spell its classes. `width` counts a table's columns if it had no
    header."""
    spellings = dict(zip(map(str, model_labels(classes)), classes, strict=True))
    with replacing(path, sources) as scratch:
        save(
            model,
            scratch,
            about={"target": target, "columns": used_columns(model), "spellings": spellings, "width": width},
        )
