"""What the commands share that copy a table and append a predicted class to each row."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel._files import check_writable
from fewlabel._typing import Array
from fewlabel.tables._csv import CsvTable, check_is_text, find_column
from fewlabel.tables._features import NumericColumns, read_features
from fewlabel.tables._numbers import MARKS


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", type=Path, help="a CSV or TSV file with a header")
    parser.add_argument("--output", metavar="FILE", required=True, type=Path, help="the file to write")
    parser.add_argument(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="do not learn from this column (repeatable)",
    )
    parser.add_argument(
        "--unlabeled",
        metavar="VALUE",
        action="append",
        help="a label that means 'unknown' (repeatable); '' for blanks only",
    )
    parser.add_argument(
        "--decimal", metavar="MARK", choices=list(MARKS), help="'.' or ',', where the numbers do not show it"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", default="utf-8", type=encoding, help="of all files (default: utf-8)"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="fixes the result (default: 0)")
    parser.add_argument("--jobs", metavar="N", type=int, help="threads (default: all cores)")


def encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name


def model_options(options: argparse.Namespace) -> dict[str, Any]:
    return {"random_state": options.seed, "n_jobs": options.jobs, "verbose": sys.stderr.isatty()}


def check_output(output: Path, *inputs: Path) -> None:
    check_is_text(output)
    check_writable(output)
    if output.exists() and any(map(output.samefile, inputs)):
        raise ValueError("--output is the input table. Name another file.")


@dataclass(frozen=True)
class Records:
    """The rows of a table that hold data, and the two columns that will receive their results."""

    table: CsvTable
    rows: Array
    cells: Array  # of those rows, stripped
    results: list[str]

    @classmethod
    def of(cls, table: CsvTable, subject: str) -> "Records":
        results = [f"{subject}_predicted", f"{subject}_confidence"]
        # Both together are an earlier run's results, and are replaced. One alone is the user's own.
        if len(present := set(results) & set(table.names)) == 1:
            raise ValueError(f"The results would overwrite your column {present.pop()!r}. Rename it.")
        return cls(table, *table.records(), results)

    @property
    def lines(self) -> Array:
        return self.table.lines[self.rows]

    def column(self, name: str) -> Array:
        return self.cells[:, self.table.names.index(name)]

    def labels(self, name: str) -> list[str]:
        """A row that lacks a field may have its cells in the wrong columns, so its label is not believed."""
        return np.where(self.table.short[self.rows], "", self.column(name)).tolist()

    def features(self, skipped: Sequence[str], decimal_mark: str | None) -> NumericColumns:
        names = self.table.names
        left_out = {*self.results, *(find_column(name, names) for name in skipped)}
        columns = [(name, self.cells[:, i]) for i, name in enumerate(names) if name not in left_out]
        return read_features(columns, self.lines, decimal_mark, self.table.delimiter)

    def write(self, path: Path, predicted: Array, confidence: Array, decimal_mark: str) -> None:
        added = np.full((2, len(self.table.cells)), "", dtype=object)
        added[0, self.rows] = predicted
        added[1, self.rows] = [f"{value:.3f}".replace(".", decimal_mark) for value in confidence]
        self.table.write(path, dict(zip(self.results, added, strict=True)))

    def print_short_rows(self) -> None:
        if len(lines := self.lines[self.table.short[self.rows]]):
            print(f"Too few fields, so read as unlabelled: line {some(lines.tolist())}.")


def print_features(features: NumericColumns) -> None:
    print(f"Learned from: {some([repr(column) for column in features.names])}.")
    for reason, names in features.set_aside.items():
        print(f"Set aside ({reason}): {some([repr(column) for column in names])}.")


def print_classes(classes: Sequence[str], given: Array, predicted: Array) -> None:
    counts = [
        np.bincount(codes, minlength=len(classes)) for codes in (given[given >= 0], predicted[given < 0])
    ]
    print("     given       new  class")
    for label, old, new in zip(classes, *counts, strict=True):
        print(f"{old:10,}{new:10,}  {label if label.isprintable() else repr(label)}")


def some(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:8]))
    return shown if len(items) <= 8 else f"{shown} and {len(items) - 8:,} more"
