"""`fewlabel predict`: label a new table with a saved model."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.cli._options import AddParser, add_table_options, path, reading
from fewlabel.cli._summary import Summary
from fewlabel.columns import Frame, Number, Schema
from fewlabel.storage import load, read_about
from fewlabel.tables import Records, numbered, read_table
from fewlabel.workflows import (
    RESULTS,
    Features,
    Output,
    check_paths,
    class_column,
    column_readings,
    confidence_column,
    frame_of,
    headless_width,
    own_columns,
    used_columns,
)


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "predict",
        usage="%(prog)s MODEL TABLE --output FILE [options]",
        help="label a new table with a saved model",
        description="Copies TABLE to FILE with two more columns, COLUMN_predicted and COLUMN_confidence, "
        "named after the model's target. TABLE needs the columns that the model learned from, in any order.",
        epilog="example: fewlabel predict wines.model new.csv --output labelled.csv",
    )
    parser.add_argument("model", metavar="MODEL", type=path, help="a file written by --model")
    add_table_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    check_paths(
        {"table": options.table, "model": options.model}, {"output": options.output}, options.overwrite
    )
    model, about = load(options.model), read_about(options.model)
    if not (hasattr(model, "predict_proba") and ("stream" in about or hasattr(model, "classes_"))):
        raise ValueError(f"{options.model} holds no fitted classifier that gives probabilities.")
    needed = list(used_columns(model) or getattr(model, "feature_names_in_", []))
    table = read_table(options.table, needed, reading(options))
    records, subject = Records.of(table), about.get("target", "class")
    output = Output.plan(
        records, options.output, subject, RESULTS[:2], reading(options), overwrite=options.overwrite
    )
    names = _moved_columns(about, table.names) or {name: name for name in table.names}
    features = Features(records, frame_of(records, names, options.decimal), {})

    rows = features.frame if column_readings(model) else _as_numbers(model, features.frame, needed, records)
    distributions, notes = model.predict_proba(rows), features.notes()
    codes = distributions.argmax(axis=1)
    classes = [about.get("spellings", {}).get(str(label), str(label)) for label in model.classes_]
    notes += output.write(
        features, class_column(classes, codes, output.path), confidence_column(distributions, codes)
    )

    summary, confidence = Summary(), float(distributions.max(axis=1).mean())
    summary.add(f"Read {len(records):,} rows.", rows=len(records))
    summary.note(*records.notes, *notes)
    summary.add_classes(classes, np.full(len(codes), -1), codes)
    summary.add(f"Mean confidence: {confidence:.0%}.", mean_confidence=confidence)
    summary.add_files(output=options.output)
    summary.show(options.json)


def _moved_columns(about: dict[str, Any], names: list[str]) -> dict[str, str]:
    """Without a header, the columns after the labels move up by one in a table that lacks those."""
    width, found = about.get("width"), headless_width(names)
    if width in (None, found):
        return {}
    if found is None:
        if set(about["columns"]) <= set(names):
            return {}
        raise ValueError("The model was fitted on a table without a header. Add --no-header.")
    others = [name for name in numbered(width) if name != about["target"]]
    if found != len(others):
        raise ValueError(
            f"The model was fitted on {width} columns without a header, so the table needs those, in order, "
            f"with or without the labels. It has {found}."
        )
    return dict(zip(others, numbered(found), strict=True))


def _as_numbers(model: Any, frame: Frame, names: list[str], records: Records) -> Any:
    """For a model that reads no cells itself. A gap is filled with NaN, and then refused."""
    wanted = names or _by_position(model, frame.names)
    numbers = (
        Schema(tuple(Number(name, "", parts=("number",), fills=(np.nan,)) for name in wanted))
        .blocks(frame)
        .numbers
    )
    if len(gaps := np.argwhere(np.isnan(numbers))):
        row, column = gaps[0]
        raise ValueError(
            f"This model needs a number in every cell, and {records.place(row)} has none in column "
            f"{wanted[column]!r}."
        )
    return pd.DataFrame(numbers, columns=names) if names else numbers


def _by_position(model: Any, names: list[str]) -> list[str]:
    if not hasattr(model, "n_features_in_"):
        raise ValueError("The model was not fitted on a table, so use it from Python, with fewlabel.load.")
    own = own_columns(names)
    if len(own) != model.n_features_in_:
        raise ValueError(
            f"The model was fitted on {model.n_features_in_} columns without names, so the table needs just "
            f"those, in order. It has {len(own)}."
        )
    return own
