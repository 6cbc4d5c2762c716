"""The files that a command writes: a copy of the table with results, and the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from sklearn.pipeline import Pipeline

from fewlabel._utils import Array, replacing, seal
from fewlabel.columns import SET_ASIDE, TEXT, Arrow, with_numbers
from fewlabel.storage import save
from fewlabel.tables import (
    RESULTS,
    Aids,
    Records,
    check_fits,
    headless_width,
    name_results,
    output_format,
    write_table,
)
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._guard import Earlier, is_same
from fewlabel.workflows._options import TableOptions
from fewlabel.workflows._outcome import Outcome, Place
from fewlabel.workflows._target import model_labels


@dataclass(frozen=True)
class Output:
    """A copy of a table that awaits its results."""

    records: Records
    options: TableOptions
    subject: str  # after which the results are named
    names: list[str]
    sources: list[os.stat_result]  # of the files whose content it holds
    earlier: Earlier | None  # unless anything may be replaced

    @classmethod
    def plan(
        cls, records: Records, options: TableOptions, subject: str, results: Sequence[str], *others: Path
    ) -> "Output":
        """Fails now if the results could not be written later, or would destroy something."""
        table = records.table
        names = name_results(subject, results, table.names)
        if output_format(options.output) == "excel":
            check_fits(table, options.output, len(set(names) - set(table.names)))
        earlier = None if options.overwrite else Earlier.inspect(records, names[: len(RESULTS)], options)
        return cls(records, options, subject, names, [path.stat() for path in (table.path, *others)], earlier)

    def places(self, positions: Array) -> list[Place]:
        """Where these records are in the copy."""
        above = 0 if output_format(self.options.output) == "parquet" else len(self.records.table.above) + 1
        return [Place(None, row) for row in (self.records.rows[positions] + above + 1).tolist()]

    def write(self, features: FeatureColumns, *results: Arrow, classes: list[str] | None = None) -> list[str]:
        """Write each record's results, and give notes. With `classes`, a workbook gets aids to labelling."""
        path, notes = self.options.output, features.notes()
        table, kind = self.records.table, output_format(path)
        start = features.frame.source.base.resolve()
        if start != path.resolve().parent and any(
            one.expected == "pictures" for one in features.frame.visited
        ):
            notes.append(
                f"The pictures' paths start from {start}. To run on the output, pass that as --pictures."
            )
        if table.dialect and kind != "text":
            marks = map({cells.name: cells.mark for cells in features.frame.visited}.get, table.names)
            typed = map(partial(with_numbers, whole=kind == "parquet"), table.columns, marks)
            table = replace(table, columns=list(typed))
        table = table.with_results(dict(zip(self.names, map(self.records.spread, results), strict=True)))
        aids = None
        if classes is not None:
            target, *flags = map(table.names.index, [self.subject, *self.names[2:4], *self.names[5:6]])
            aids = Aids(target, classes, *flags)
        with replacing(path, self.sources) as scratch:
            reading = replace(self.options.reading, decimal_mark=features.decimal_mark)
            notes += write_table(table, scratch, reading, aids)
            if not is_same(path, table.path):  # or else it is the only copy of what the user typed
                seal(scratch)
            if self.earlier:
                self.earlier.check(results)
        return notes

    def outcome(self, notes: list[str], written: dict[str, Path | None], **facts: Any) -> Outcome:
        notes = self.records.notes + notes
        return Outcome(rows=len(self.records), notes=notes, written=written, added=self.names, **facts)

    def save_model(self, model: Any, classes: Sequence[str]) -> None:
        """If one is wanted."""
        if path := self.options.model:
            width = headless_width(self.records.table.names)
            save_model(model, path, self.sources, self.subject, spellings_of(classes), width=width)


def class_cells(classes: Sequence[str], path: Path) -> Arrow:
    """Each class as it was spelled or, in a format with types, as an integer if all are."""
    labels = model_labels(classes)
    typed = output_format(path) != "text" and all(isinstance(label, int) for label in labels)
    return pa.array(labels, pa.int64()) if typed else pa.array(classes, TEXT)


def column_readings(model: Any) -> dict[Any, str]:
    """How a model reads each column of a raw data frame; empty if it takes only numbers."""
    return getattr(model[0] if isinstance(model, Pipeline) else model, "columns_", None) or {}


def used_columns(model: Any) -> dict[str, str]:
    """Those that new rows need, each with the first word of its reading."""
    readings = column_readings(model).items()
    return {str(name): how.split()[0].strip(",") for name, how in readings if not how.startswith(SET_ASIDE)}


def spellings_of(classes: Sequence[str]) -> dict[str, str]:
    """What `fewlabel predict` writes for each of a model's classes."""
    return dict(zip(map(str, model_labels(classes)), classes, strict=True))


def save_model(
    model: Any, path: Path, sources: list[os.stat_result], target: str, spellings: dict[str, str], **more: Any
) -> None:
    """`more` may give the `width` of a table that had no header, and the state of a `stream`."""
    about = {"target": target, "columns": used_columns(model), "spellings": spellings, "width": None}
    with replacing(path, sources) as scratch:
        save(model, scratch, about=about | more)
