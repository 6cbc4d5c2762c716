"""A file's records as the frame that a model reads, and what there is to tell about the reading."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from fewlabel.columns import MISSING, SET_ASIDE, Frame, Source, among, read_numbers, shown_mark
from fewlabel.encoders import describe_faults
from fewlabel.tables import Records, is_nameless, result_columns
from fewlabel.workflows._options import Options


@dataclass(frozen=True)
class FeatureColumns:
    records: Records
    frame: Frame
    set_aside: dict[str, str]  # a phrase for each column that is not in the frame

    @classmethod
    def to_learn(cls, records: Records, skipped: Collection[str], options: Options) -> "FeatureColumns":
        """Every column but the `skipped`, earlier results, and those that have no name."""
        table, names, set_aside = records.table, [], {}
        results = result_columns(table.names)
        for name, heading in zip(table.names, table.header, strict=True):
            if name in skipped:
                continue
            if name in results:
                set_aside[name] = f"{SET_ASIDE}: an earlier result"
            elif not is_nameless(heading):
                names.append(name)
            elif not among(records.cells(name), [""]).all():
                set_aside[name] = f"{SET_ASIDE}: no name"
        if not names:
            raise ValueError(f"{table.path} has no column left to learn from.")
        return cls(records, frame_of(records, options, names), set_aside)

    def notes(self) -> list[str]:
        """Once a model has read the frame: the cells that it could not."""
        notes = []
        for cells in self.frame.visited:
            if cells.faults:
                notes.append(f"In column {cells.name!r}, {describe_faults(cells.faults)}")
                if 1 < len(cells.unreadable) == np.count_nonzero(cells.filled):
                    raise ValueError(notes[-1])
            elif len(bad := cells.unreadable[~self.records.short[cells.unreadable]]):
                example = f"{cells.text[bad[0]].as_py()[:40]!r} in {self.records.place(bad[0])}"
                if len(bad) > 1 and len(bad) == np.count_nonzero(~among(cells.text, MISSING)):
                    raise ValueError(f"Column {cells.name!r} takes {cells.expected}, but has {example}.")
                more = f", and {len(bad) - 1:,} more" if len(bad) > 1 else ""
                notes.append(f"Unreadable, so taken as missing in column {cells.name!r}: {example}{more}.")
        return notes

    @property
    def decimal_mark(self) -> str:
        """Of the table as a whole."""
        shown = {cells.once(shown_mark) for cells in self.frame.visited if cells.mark} - {""}
        agreed = len(shown) == 1 and self.records.table.dialect
        return self.frame.source.mark or (shown.pop() if agreed else ".")


def frame_of(records: Records, options: Options, names: list[str] | dict[str, str] | None = None) -> Frame:
    """Of these columns, or of all. A dict maps each name in the frame to that in the file."""
    table = records.table
    names = names if isinstance(names, dict) else {name: name for name in names or table.names}
    columns = {name: records.column(own) for name, own in names.items()}
    if records.short.any():  # such a row with a word among numbers has its cells in the wrong columns
        shifted, numeric = np.zeros(len(records), bool), []
        for name, own in names.items():
            present = ~among(cells := records.cells(own), MISSING)
            if np.isfinite(read_numbers(cells.filter(present)[:1000])).sum() > min(present.sum(), 1000) / 2:
                numeric.append(name)
                suspect = records.short & present
                shifted[suspect] |= np.isnan(read_numbers(cells.filter(suspect)))
        columns |= {name: pc.if_else(shifted, None, columns[name]) for name in numeric}
    # Points between thousands come from the same places as semicolons between fields.
    doubtful = ".," if table.dialect and table.dialect.delimiter == ";" else ","
    folder = table.path if table.path.is_dir() else table.path.parent
    source = Source(
        False,
        options.reading.decimal_mark,
        ".",
        doubtful,
        place=lambda row: f"{table.path}, {records.place(row)}",
        base=table.base or folder,
        folders=(folder, *options.pictures),
    )
    return replace(
        Frame.of_columns(columns, len(records), source), n_jobs=options.jobs, verbose=options.verbose
    )
