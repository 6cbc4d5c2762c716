"""`fewlabel label`: fill in a table's partly blank label column."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fewlabel._files import check_writable
from fewlabel._typing import Array
from fewlabel.propagation import LLGC
from fewlabel.tables._csv import CsvTable, check_is_text, find_column
from fewlabel.tables._features import common_scale, read_features
from fewlabel.tables._numbers import MARKS
from fewlabel.tables._target import read_target


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "label",
        help="label every row of a CSV file from the rows that have a label",
        description="Copies TABLE to FILE with two more columns, COLUMN_predicted and COLUMN_confidence, "
        "learned from its numeric columns.",
    )
    parser.add_argument("table", metavar="TABLE", type=Path, help="a CSV or TSV file with a header")
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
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
        "--encoding", metavar="NAME", default="utf-8", type=encoding, help="of both files (default: utf-8)"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="fixes the result (default: 0)")
    parser.add_argument("--jobs", metavar="N", type=int, help="threads (default: all cores)")
    parser.set_defaults(run=run)


def encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name


def run(options: argparse.Namespace) -> None:
    check_is_text(options.output)
    check_writable(options.output)
    if options.output.exists() and options.output.samefile(options.table):
        raise ValueError("--output is the input table. Name another file.")
    table = CsvTable.read(options.table, options.target, options.encoding)
    name = find_column(options.target, table.names)
    results = [f"{name}_predicted", f"{name}_confidence"]
    skipped = {name, *results, *(find_column(column, table.names) for column in options.ignore)}
    # Both together are an earlier run's results, and are replaced. One alone is the user's own.
    if len(present := set(results) & set(table.names)) == 1:
        raise ValueError(f"The results would overwrite your column {present.pop()!r}. Rename it.")

    cells = np.strings.strip(table.cells)
    # Empty rows, and the header repeated where files were joined, pass through without a prediction.
    rows = np.flatnonzero((cells != "").any(axis=1) & (cells != table.names).any(axis=1))
    short = table.short[rows]
    # A row that lacks a field may have its cells in the wrong columns, so its label is not believed.
    given = np.where(short, "", cells[rows, table.names.index(name)])
    target = read_target(name, given.tolist(), options.unlabeled)
    columns = [(column, cells[rows, i]) for i, column in enumerate(table.names) if column not in skipped]
    features = read_features(columns, table.lines[rows], options.decimal, table.delimiter)

    model = LLGC(random_state=options.seed, n_jobs=options.jobs, verbose=sys.stderr.isatty())
    model.fit(common_scale(features.values), target.codes)
    confidence = model.label_distributions_.max(axis=1)
    added = np.full((2, len(cells)), "", dtype=object)
    added[0, rows] = np.array(target.classes, dtype=object)[model.transduction_]
    added[1, rows] = [f"{value:.3f}".replace(".", features.decimal_mark) for value in confidence]
    table.write(options.output, dict(zip(results, added, strict=True)))

    unknown = target.codes < 0
    print(f"Read {len(rows):,} rows, {np.sum(~unknown):,} of them labelled.")
    print(f"Learned from: {_some([repr(column) for column in features.names])}.")
    for reason, names in features.set_aside.items():
        print(f"Set aside ({reason}): {_some([repr(column) for column in names])}.")
    if short.any():
        print(f"Too few fields, so read as unlabelled: line {_some(table.lines[rows][short].tolist())}.")
    for note in target.notes:
        print(note)
    _print_classes(target.classes, target.codes, model.transduction_)
    if unknown.any():
        print(f"Mean confidence of the {np.sum(unknown):,} new labels: {confidence[unknown].mean():.0%}.")
    else:
        print("No row was unlabelled. If one of these classes means 'unknown', name it with --unlabeled.")
    if model.unreached_.any():
        lines = _some(table.lines[rows][model.unreached_].tolist())
        print(f"Far from every label, so only guessed: line {lines}. Label one of these and run again.")
    print(f"Wrote {options.output}.")


def _print_classes(classes: list[str], given: Array, predicted: Array) -> None:
    counts = [
        np.bincount(codes, minlength=len(classes)) for codes in (given[given >= 0], predicted[given < 0])
    ]
    print("     given       new  class")
    for label, old, new in zip(classes, *counts, strict=True):
        print(f"{old:10,}{new:10,}  {label if label.isprintable() else repr(label)}")


def _some(items: list[object]) -> str:
    shown = ", ".join(map(str, items[:8]))
    return shown if len(items) <= 8 else f"{shown} and {len(items) - 8:,} more"
