"""`fewlabel proportions`: label a table's rows from the class shares of their groups."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fewlabel.cli._table import (
    Records,
    add_table_options,
    check_output,
    model_options,
    print_classes,
    print_features,
)
from fewlabel.proportions import ProportionClassifier
from fewlabel.proportions._reading import NO_BAG, read_bags
from fewlabel.tables._csv import CsvTable, find_column, has_column
from fewlabel.tables._shares import read_shares
from fewlabel.tables._target import read_target_among


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "proportions",
        help="label every row of a CSV file from the class shares of groups of rows",
        description="Copies TABLE to FILE with two more columns, class_predicted and class_confidence, "
        "learned from its numeric columns.",
    )
    parser.add_argument("--bag", metavar="COLUMN", required=True, help="each row's group; blank for none")
    parser.add_argument(
        "--proportions",
        metavar="TABLE",
        required=True,
        type=Path,
        help="a row for each group: the --bag column, and each class's share, percentage or count",
    )
    parser.add_argument("--target", metavar="COLUMN", help="labels of single rows, if any are known")
    parser.add_argument(
        "--sample-size",
        metavar="COLUMN",
        help="in the proportions table: how many rows each group's shares were estimated from",
    )
    add_table_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    check_output(options.output, options.table, options.proportions)
    table = CsvTable.read(options.table, options.bag, options.encoding)
    bag = find_column(options.bag, table.names)
    name = None if options.target is None else find_column(options.target, table.names)
    records = Records.of(table, name or "class")
    shares = read_shares(
        options.proportions, bag, options.sample_size, options.ignore, options.decimal, options.encoding
    )
    ignored = [each for each in options.ignore if has_column(each, table.names) or each not in shares.ignored]
    features = records.features([bag, *([name] if name else []), *ignored], options.decimal)
    bags = shares.find_bags(records.column(bag), records.lines)
    classes = shares.values.columns.tolist()
    given = np.full(len(bags), -1)
    if name:
        given = read_target_among(name, records.labels(name), classes, options.unlabeled)
    known = read_bags(bags, shares.values, len(bags), shares.sample_sizes)

    model = ProportionClassifier(unlabeled=None, **model_options(options)).fit(
        features.values,
        np.array([*classes, None], dtype=object)[given],
        bags=bags,
        proportions=shares.values,
        sample_sizes=shares.sample_sizes,
    )
    confidence = model.label_distributions_.max(axis=1)
    records.write(options.output, model.transduction_, confidence, features.decimal_mark)

    inside = np.count_nonzero(known.of_row != NO_BAG)
    print(
        f"Read {len(bags):,} rows: {inside:,} in {len(known.counts):,} bags, {np.sum(given >= 0):,} labelled."
    )
    print(f"The proportions were read as {known.reading}.")
    if known.sampled.any():
        print(f"Those of {known.sampled.sum():,} bags come from samples, so the labels need not match them.")
    if unused := len(shares.values) - len(known.counts):
        print(f"Bags that have proportions but no row: {unused:,}.")
    for note in shares.notes:
        print(note)
    print_features(features)
    if name:
        records.print_short_rows()
    print_classes(classes, given, shares.values.columns.get_indexer(model.transduction_))
    print(f"Wrote {options.output}.")
