"""Score the rows that `label --check` marked, against the predictions that were kept with them."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from fewlabel._utils import Array, replacing
from fewlabel.columns import among, closest, read_numbers, some
from fewlabel.report import write_check_report
from fewlabel.tables import RESULTS, Records, check_columns, columns_like, read_table
from fewlabel.verification import Check, read_record
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._options import VerifyOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows._target import label_cells, read_answers

_ROUNDING = 0.0051  # of a confidence that was saved with two decimals


def verify(options: VerifyOptions) -> Outcome:
    written = {"report": options.report}
    check_paths({"table": options.table}, written, options.overwrite)
    records = Records.of(read_table(options.table, [options.target], options.reading))
    name = records.table.find(options.target)
    check, rows, places = _find_check(records, name)
    markers = [*(check.marker or []), *(options.unlabeled or [])]
    cells = label_cells(records, name).take(rows).to_pylist()
    codes, names = read_answers(cells, check.classes.tolist(), markers, check.automatic)
    if codes.max() < 0:
        raise ValueError(
            f"None of the {len(rows):,} marked rows has a label yet. Type them into column {name!r}."
        )
    answers = np.full(len(check.rows), -1)
    answers[places] = codes
    result = check.score_codes(answers, names, options.level)

    notes = _new_classes(names, codes, len(check.classes))
    if gone := len(check.rows) - len(rows):
        notes.append(f"Marked rows that are no longer in the file, and so count as skipped: {gone:,}.")
    if len(blank := rows[codes < 0]):
        notes.append(f"Marked, but not labelled: {records.table.unit} {some(records.lines[blank])}.")
    if _has_changed(check, records, name, rows, places):
        notes.append(
            "The predictions or confidences in this file have changed since the check was drawn. Its "
            "figures, and the threshold, are of the earlier ones."
        )
    if options.report:
        with replacing(options.report, [options.table.stat()]) as scratch:
            page = {"target": name, "title": options.table.name}
            write_check_report(scratch, result, **page, accuracy=options.accuracy, notes=notes)
    return Outcome(rows=len(records), notes=notes, written=written, measured=(result, options.accuracy))


def _find_check(records: Records, name: str) -> tuple[Check, Array, Array]:
    """With the records that it marks, and their places among its rows."""
    path = records.table.path
    if not (found := check_columns(name, records.table.names)):
        raise ValueError(
            f"{path} holds no check of {name!r}, which needs the column {name + '_checkplan'!r}. Draw "
            "one with fewlabel label --check N, and keep the columns that it adds."
        )
    cells = records.cells(found[-1])
    rows = np.flatnonzero(~among(cells, [""]))
    try:
        check, places = read_record(cells.take(rows).to_pylist())
    except ValueError as error:
        raise ValueError(f"The check in column {found[-1]!r} of {path} cannot be read: {error}.") from error
    rows, places = rows[places >= 0], places[places >= 0]
    if len(copies := rows[np.bincount(places)[places] > 1]):
        raise ValueError(f"A marked row is in {path} twice: {records.place(copies[0])}. Delete the copy.")
    numbers = _numbers(records, found[0], rows)
    if np.any(np.abs(numbers - places - 1) > 0):
        raise ValueError(
            f"Columns {found[0]!r} and {found[-1]!r} of {path} were sorted apart. Undo the sort."
        )
    return check, rows, places


def _numbers(records: Records, name: str, rows: Array) -> Array:
    return read_numbers(pc.replace_substring(records.cells(name).take(rows), ",", "."), ".")


def _has_changed(check: Check, records: Records, name: str, rows: Array, places: Array) -> bool:
    predicted, confidence = (columns_like(f"{name}_{each}", records.table.names) for each in RESULTS[:2])
    if not (predicted and confidence):
        return False
    codes, _ = read_answers(
        records.cells(predicted[0]).take(rows).to_pylist(), check.classes.tolist(), [], False
    )
    moved = np.abs(_numbers(records, confidence[0], rows) - check.confidence[places]) > _ROUNDING
    return bool(np.any(moved | (codes != check.design.codes[places])))


def _new_classes(names: list[str], codes: Array, known: int) -> list[str]:
    notes = []
    for code, count in Counter(codes[codes >= known].tolist()).most_common():
        meant = closest(names[code], names[:known])
        question = f" Is it meant as {meant!r}?" if meant else ""
        notes.append(f"The model lacks the class {names[code]!r} (checked rows: {count:,}).{question}")
    return notes
