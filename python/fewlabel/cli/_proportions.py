"""`fewlabel proportions`: label a table's rows from the class shares of their groups."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel.cli._options import (
    AddParser,
    add_learning_options,
    add_model_option,
    add_table_options,
    make_model,
    path,
    reading,
)
from fewlabel.cli._summary import Summary
from fewlabel.columns import ColumnEncoder
from fewlabel.proportions import NO_BAG, read_bags
from fewlabel.tables import Records, columns_like, read_table, split_lists
from fewlabel.workflows import (
    RESULTS,
    Features,
    Output,
    check_paths,
    class_column,
    confidence_column,
    headless_width,
    model_labels,
    read_shares,
    read_target_among,
    save_model,
)

_METHODS = {
    "auto": fewlabel.ProportionClassifier,
    "alm": fewlabel.SparseSimplexALM,
    "mean-map": fewlabel.MeanMap,
    "inverse-calibration": fewlabel.InverseCalibration,
}


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "proportions",
        usage="%(prog)s TABLE --bag COLUMN --proportions TABLE --output FILE [options]",
        help="label every row of a table from the class shares of groups of rows",
        description="Copies TABLE to FILE with two more columns, class_predicted and class_confidence.",
        epilog="example: fewlabel proportions voters.csv --bag ward --proportions votes.csv --output out.csv",
    )
    parser.add_argument("--bag", metavar="COLUMN", required=True, help="each row's group; blank for none")
    parser.add_argument(
        "--proportions",
        metavar="TABLE",
        required=True,
        type=path,
        help="a row for each group: the --bag column, and each class's share, percentage or count",
    )
    add_table_options(parser)
    parser.add_argument("--target", metavar="COLUMN", help="labels of single rows, if any are known")
    parser.add_argument(
        "--sample-size",
        metavar="COLUMN",
        help="in the proportions table: how many rows each group's shares were estimated from",
    )
    add_model_option(parser)
    add_learning_options(parser, _METHODS)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    read = {"table": options.table, "proportions": options.proportions}
    check_paths(read, {"output": options.output, "model": options.model}, options.overwrite)
    learner = make_model(_METHODS[options.method], options)
    table = read_table(options.table, [options.bag], reading(options))
    bag = table.find(options.bag)
    name = None if options.target is None else table.find(options.target)
    records = Records.of(table)
    output = Output.plan(
        records,
        options.output,
        name or "class",
        RESULTS[:2],
        reading(options),
        overwrite=options.overwrite,
        unlabeled=options.unlabeled,
        sources=[options.proportions],
    )
    plainly = replace(reading(options), has_header=True, sheet=None)
    key = None if options.no_header else bag
    listed = split_lists(options.ignore, table.names)
    shares = read_shares(options.proportions, key, options.sample_size, listed, plainly)
    ignored = [each for each in listed if columns_like(each, table.names) or each not in shares.ignored]
    features = Features.to_learn(records, {bag, name or bag, *map(table.find, ignored)}, options.decimal)
    bags = shares.find_bags(records, bag)
    classes = shares.values.columns.tolist()
    given = read_target_among(records, name, classes, options.unlabeled) if name else np.full(len(bags), -1)
    known = read_bags(bags, shares.values, len(bags), shares.sample_sizes)

    encoder, labels = ColumnEncoder(), model_labels(classes)
    learner.fit(
        encoder.fit_transform(features.frame, np.where(known.of_row == NO_BAG, given, 0)),
        np.array([*labels, None], dtype=object)[given],
        bags=bags,
        proportions=shares.values.set_axis(labels, axis="columns"),
        sample_sizes=shares.sample_sizes,
    )
    codes = pd.Index(labels).get_indexer(learner.transduction_)
    distributions = learner.label_distributions_[:, pd.Index(learner.classes_).get_indexer(labels)]
    notes = output.write(
        features, class_column(classes, codes, output.path), confidence_column(distributions, codes)
    )
    if options.model:
        model = make_pipeline(encoder, learner)
        save_model(
            model, options.model, output.sources, name or "class", classes, headless_width(table.names)
        )

    summary = Summary()
    inside, labeled = int(np.sum(known.of_row != NO_BAG)), int(np.sum(given >= 0))
    summary.add(
        f"Read {len(bags):,} rows: {inside:,} in {len(known.counts):,} bags, {labeled:,} labelled.",
        rows=len(bags),
        bags=len(known.counts),
        labeled=labeled,
    )
    summary.note(*records.notes, *features.notes(), *notes, f"The proportions were read as {known.reading}.")
    if known.sampled.any():
        summary.note(
            f"Those of {known.sampled.sum():,} bags come from samples, so labels need not match them."
        )
    if unused := len(shares.values) - len(known.counts):
        summary.note(f"Bags that have proportions but no row: {unused:,}.")
    summary.note(*shares.notes)
    summary.add_columns(encoder.columns_ | features.set_aside)
    summary.add_classes(classes, given, codes)
    summary.add_files(output=options.output, model=options.model)
    summary.show(options.json)
