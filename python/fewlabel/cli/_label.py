"""`fewlabel label`: fill in a table's partly blank label column."""

import argparse
from collections.abc import Callable

import numpy as np

from fewlabel.cli._table import (
    Records,
    add_table_options,
    check_output,
    model_options,
    print_classes,
    print_features,
    some,
)
from fewlabel.propagation import LLGC
from fewlabel.tables._csv import CsvTable, find_column
from fewlabel.tables._features import common_scale
from fewlabel.tables._target import read_target


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "label",
        help="label every row of a CSV file from the rows that have a label",
        description="Copies TABLE to FILE with two more columns, COLUMN_predicted and COLUMN_confidence, "
        "learned from its numeric columns.",
    )
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
    add_table_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    check_output(options.output, options.table)
    table = CsvTable.read(options.table, options.target, options.encoding)
    name = find_column(options.target, table.names)
    records = Records.of(table, name)
    target = read_target(name, records.labels(name), options.unlabeled)
    features = records.features([name, *options.ignore], options.decimal)

    model = LLGC(**model_options(options)).fit(common_scale(features.values), target.codes)
    confidence = model.label_distributions_.max(axis=1)
    predicted = np.array(target.classes, dtype=object)[model.transduction_]
    records.write(options.output, predicted, confidence, features.decimal_mark)

    unknown = target.codes < 0
    print(f"Read {len(unknown):,} rows, {np.sum(~unknown):,} of them labelled.")
    print_features(features)
    records.print_short_rows()
    for note in target.notes:
        print(note)
    print_classes(target.classes, target.codes, model.transduction_)
    if unknown.any():
        print(f"Mean confidence of the {np.sum(unknown):,} new labels: {confidence[unknown].mean():.0%}.")
    else:
        print("No row was unlabelled. If one of these classes means 'unknown', name it with --unlabeled.")
    if model.unreached_.any():
        lines = some(records.lines[model.unreached_].tolist())
        print(f"Far from every label, so only guessed: line {lines}. Label one of these and run again.")
    print(f"Wrote {options.output}.")
