"""A random check in a file: the two columns that mark its rows and keep its design."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import TEXT, Arrow
from fewlabel.tables import Records, check_columns
from fewlabel.verification import Check, draw_check, write_record
from fewlabel.workflows._options import Options
from fewlabel.workflows._predictions import DECIMALS, Predictions, ranks_among


def draw(predictions: Predictions, classes: list[str], size: int | None, options: Options) -> Check | None:
    """On the confidences as they are written, so that a threshold means the same in the file."""
    if not size:
        return None
    given, codes, probabilities = predictions
    rounded, names = probabilities.astype(np.float64).round(DECIMALS), np.array(classes, object)
    check = draw_check(rounded, names, size, among=given < 0, codes=codes, random_state=options.seed)
    return replace(check, marker=options.unlabeled, automatic=options.unlabeled is None)


def columns(check: Check, rows: Array) -> tuple[Arrow, Arrow]:
    numbers = ranks_among(check.rows, rows)
    return numbers, pa.array([None, *write_record(check)], TEXT).take(numbers)


def notes(check: Check | None, records: Records, target: str) -> list[str]:
    said = []
    if check_columns(target, records.table.names):
        kept = "kept: fewlabel verify still scores it, against the predictions that it was drawn from"
        said.append(f"The earlier check was {'replaced by a new one' if check else kept}.")
    if check and (hidden := records.hidden[check.rows[check.rows >= 0]].sum()):
        said.append(f"Show the hidden rows, as some are marked for the check: {hidden:,}.")
    return said
