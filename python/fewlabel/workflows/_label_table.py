"""A file's records, taken apart into the labels and the columns to learn from."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns import MIXED, TEXT, Arrow, as_text, mixed, read_numbers, stored_numbers, to_numpy
from fewlabel.encoders import Choice, ImageEncoder
from fewlabel.tables import Records, Table, read_table, split_lists
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._options import TargetOptions
from fewlabel.workflows._target import Target, model_labels, read_target, with_target


@dataclass(frozen=True)
class LabelTable:
    records: Records
    name: str  # of the label column
    target: Target
    features: FeatureColumns

    @classmethod
    def read(cls, options: TargetOptions, table: Table | None = None) -> "LabelTable":
        """From the file of the options, unless a `table` is given."""
        table = table or read_table(options.table, [options.target], options.reading)
        table, name = with_target(table, options.target)
        records = Records.of(table)
        target = read_target(records, name, options.unlabeled, options.classes)
        ignored = map(table.find, split_lists(options.ignore, table.names))
        return cls(records, name, target, FeatureColumns.to_learn(records, {name, *ignored}, options))

    def with_cells(self, labels: Target) -> "LabelTable":
        """With these labels in the column, where they differ from its own. `target` stays."""
        old, new = (np.array([*each.classes, None], object)[each.codes] for each in (self.target, labels))
        table, changed = self.records.table, (old != new) & (labels.codes >= 0)
        if not changed.any():
            return self
        codes = np.full(len(table.lines), -1)
        codes[self.records.rows[changed]] = labels.codes[changed]
        column = _with_labels(table.columns[place := table.names.index(self.name)], labels.classes, codes)
        table = replace(table.with_results({self.name: column}), kept={place: codes < 0})
        return replace(self, records=replace(self.records, table=table))


def _with_labels(column: Arrow, classes: list[str], codes: Array) -> Arrow:
    """In the column's own type, if that can hold them as they are spelled; or else as text."""
    cells, stays = pa.array(classes, TEXT).take(pa.array(codes, mask=codes < 0)), codes < 0
    texts = pc.if_else(stays, as_text(column), cells)
    if pa.types.is_dictionary(column.type):
        return _with_labels(column.dictionary_decode(), classes, codes).dictionary_encode()
    if column.type == MIXED:
        numbers = read_numbers(as_text(cells), ".") if isinstance(model_labels(classes)[0], int) else np.nan
        return mixed(texts, np.where(stays, to_numpy(stored_numbers(column)), numbers))
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if as_text(typed := cells.cast(column.type)).equals(as_text(cells)):
            return pc.if_else(stays, column, typed)
    return texts


def picture_encoder(folder: Path, encoder: Any) -> Any:
    """For a folder of pictures, which has nothing else to learn from."""
    if (choice := Choice.of(encoder or "auto")) is None:
        raise ValueError(f"{folder} holds pictures, which cannot be read without an encoder.")
    return choice.fit(ImageEncoder, [])
