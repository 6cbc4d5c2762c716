"""Label a new table with a saved model."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.auto import AutoClassifier
from fewlabel.columns import Frame, Number, Schema
from fewlabel.storage import load, read_about
from fewlabel.tables import (
    RESULTS,
    Records,
    headless_width,
    numbered,
    own_columns,
    read_picture_folder,
    read_table,
)
from fewlabel.workflows._features import FeatureColumns, frame_of
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._options import PredictOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows._output import Output, class_cells, column_readings, used_columns
from fewlabel.workflows._predictions import Predictions


def predict(options: PredictOptions) -> Outcome:
    written: dict[str, Any] = {"output": options.output}
    check_paths({"table": options.table, "model": options.model}, written, options.overwrite)
    model, about = load(options.model), read_about(options.model)
    if not (hasattr(model, "predict_proba") and ("stream" in about or hasattr(model, "classes_"))):
        raise ValueError(f"{options.model} holds no fitted classifier that gives probabilities.")
    needed = list(used_columns(model) or getattr(model, "feature_names_in_", []))
    subject, folder = about.get("target", "class"), options.table.is_dir()
    pictures = read_picture_folder(options.table, subject, options.output.parent) if folder else None
    records = Records.of(pictures or read_table(options.table, needed, options.reading))
    marks = isinstance(model, AutoClassifier)
    output = Output.plan(records, options, subject, RESULTS[:2] + RESULTS[-1:] * marks)
    names = _moved_columns(about, records.table.names)
    features = FeatureColumns(records, frame_of(records, options, names), {})

    rows = features.frame if column_readings(model) else _as_numbers(model, features.frame, needed, records)
    probabilities, *unreached = (
        model.predict_proba(rows, return_unreached=True) if marks else [model.predict_proba(rows)]
    )
    predictions = Predictions.of(np.full(len(records), -1), probabilities)
    classes = [about.get("spellings", {}).get(str(label), str(label)) for label in model.classes_]
    notes = output.write(
        features, *predictions.columns(class_cells(classes, options.output)), *map(pa.array, unreached)
    )
    for cells in features.frame.visited:
        if 2 * len(cells.unseen) >= len(records):
            example = cells.text[cells.unseen[0]].as_py()[:40]
            notes.append(
                f"In {len(cells.unseen):,} rows, column {cells.name!r} holds a value that the model does not "
                f"know, such as {example!r}. Was it written another way in training?"
            )
    return output.outcome(
        notes,
        written,
        totals=predictions.totals(classes),
        unreached=int(np.sum(unreached)) if marks else None,
    )


def _moved_columns(about: dict[str, Any], names: list[str]) -> dict[str, str] | None:
    """Without a header, the columns after the labels move up by one in a table that lacks those."""
    width, found = about.get("width"), headless_width(names)
    if width in (None, found) or (found is None and set(about["columns"]) <= set(names)):
        return None
    if found is None:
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
    schema = Schema(tuple(Number(name, "", parts=("number",), fills=(np.nan,)) for name in wanted))
    numbers = schema.blocks(frame).numbers
    if len(gaps := np.argwhere(np.isnan(numbers))):
        row, name = records.place(gaps[0, 0]), wanted[gaps[0, 1]]
        raise ValueError(f"This model needs a number in every cell, and {row} has none in column {name!r}.")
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
