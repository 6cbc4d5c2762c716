"""`fewlabel predict`: label a new table with a saved model."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.cli._options import AddParser, add_table_options, path, reading
from fewlabel.cli._output import Output, check_paths, class_column, column_readings, confidence_column
from fewlabel.cli._summary import Summary
from fewlabel.storage import load, read_about
from fewlabel.tables import RESULTS, Records, read_features_as, read_table
from fewlabel.tables._features import NUMBER, SET_ASIDE, WORDS
from fewlabel.tables._names import numbered
from fewlabel.tables._results import headless_width, own_columns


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
    check_paths(options, read=["model"])
    model, about = load(options.model), read_about(options.model)
    if not (hasattr(model, "predict_proba") and ("stream" in about or hasattr(model, "classes_"))):
        raise ValueError(f"{options.model} holds no fitted classifier that gives probabilities.")
    kinds = about.get("columns") or _kinds(model)
    table = read_table(options.table, list(kinds), reading(options))
    records = Records.of(table)
    output = Output.plan(records, options.output, about.get("target", "class"), RESULTS[:2])
    kinds = kinds or _by_position(model, table.names)
    moved = _moved_columns(about, table.names)
    features = read_features_as(
        records, {moved.get(name, name): kinds[name] for name in kinds}, options.decimal
    )

    frame = features.frame.set_axis(list(kinds), axis="columns")
    distributions = model.predict_proba(_as_fitted(model, frame, records))
    codes = distributions.argmax(axis=1)
    classes = [about.get("spellings", {}).get(str(label), str(label)) for label in model.classes_]
    output.write(features, class_column(classes, codes, output.path), confidence_column(distributions, codes))

    summary, confidence = Summary(), float(distributions.max(axis=1).mean())
    summary.add(f"Read {len(records):,} rows.", rows=len(records))
    summary.note(*records.notes, *features.notes)
    summary.add_classes(classes, np.full(len(codes), -1), codes)
    summary.add(f"Mean confidence: {confidence:.0%}.", mean_confidence=confidence)
    summary.add_files(output=options.output)
    summary.show(options.json)


def _kinds(model: Any) -> dict[str, str]:
    """The columns of a model that was saved from Python, if it knows their names."""
    if readings := column_readings(model):
        return {
            str(name): NUMBER if reading.startswith("number") else WORDS
            for name, reading in readings.items()
            if not reading.startswith(SET_ASIDE)
        }
    return dict.fromkeys(getattr(model, "feature_names_in_", []), NUMBER)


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


def _as_fitted(model: Any, frame: pd.DataFrame, records: Records) -> Any:
    if column_readings(model):
        return frame
    if len(gaps := np.argwhere(frame.isna().to_numpy())):
        row, column = gaps[0]
        raise ValueError(
            f"This model needs a number in every cell, and {records.place(row)} has none in column "
            f"{frame.columns[column]!r}."
        )
    return frame if hasattr(model, "feature_names_in_") else frame.to_numpy()


def _by_position(model: Any, names: list[str]) -> dict[str, str]:
    if not hasattr(model, "n_features_in_"):
        raise ValueError("The model was not fitted on a table, so use it from Python, with fewlabel.load.")
    own = own_columns(names)
    if len(own) != model.n_features_in_:
        raise ValueError(
            f"The model was fitted on {model.n_features_in_} columns without names, so the table needs just "
            f"those, in order. It has {len(own)}."
        )
    return dict.fromkeys(own, NUMBER)
