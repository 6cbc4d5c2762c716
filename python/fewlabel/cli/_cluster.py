"""`fewlabel label FOLDER`: label Parquet files that need not fit in memory, here or on a Dask cluster."""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.distributed import Client, KilledWorker
from sklearn.pipeline import make_pipeline

from fewlabel._files import check_writable
from fewlabel._runtime import count_threads, running
from fewlabel._typing import Array
from fewlabel.cli._copier import Copier
from fewlabel.cli._folder import Folder, Piece, check_new_folder, publish, scratch_beside
from fewlabel.cli._options import make_model
from fewlabel.cli._output import class_column, column_readings, save_model
from fewlabel.cli._summary import Summary
from fewlabel.columns import ColumnEncoder
from fewlabel.distributed._codebook import fit_codebook
from fewlabel.distributed._partitions import Extent, Partitions, finite_features
from fewlabel.distributed._predict import for_workers
from fewlabel.distributed._tasks import each, gather, total
from fewlabel.prototypes import BatchCodebook
from fewlabel.tables import (
    RESULTS,
    Records,
    Target,
    TypedColumns,
    name_results,
    read_features,
    read_features_as,
)
from fewlabel.tables._cells import Column, distinct, some, stripped
from fewlabel.tables._names import find_column, split_lists, unique_names
from fewlabel.tables._parquet import from_arrow
from fewlabel.tables._target import MAX_CLASSES, read_classes


def run(options: argparse.Namespace) -> None:
    _check_paths(options)
    learner = make_model(BatchCodebook, options).set_params(scaling="none")  # the encoder scales
    folder, summary = Folder.survey(options.table), Summary()
    header = folder.schemas[0].names
    names = unique_names(header)
    name = find_column(options.target, names)
    heading, results = header[names.index(name)], name_results(name, RESULTS, names)
    skipped = {name, *(find_column(ignored, names) for ignored in split_lists(options.ignore, names))}

    with scratch_beside(options.output) as scratch:
        with _workers(options.scheduler, options.jobs):
            y, classes, notes = _read_target(folder, heading, options.unlabeled)
            model, features, frame_of = _fit(learner, folder, y, skipped, options.decimal)
            upcoming = learner.suggest(options.next)
            copier = Copier(for_workers(model), frame_of, _typed(classes, folder, heading), results, scratch)
            copies = gather(each(copier.copy, folder.files, folder.firsts.tolist(), upcoming=upcoming))
        written, counts, confidences = zip(*copies, strict=True)
        if options.model:
            save_model(model, options.model, name, classes, features)
        publish(folder, written, scratch, options.output)

    size, known = sum(folder.sizes), len(learner._given)
    line = f"Read {size:,} rows, {known:,} of them labelled (files: {len(folder.files):,})."
    summary.add(line, rows=size, labeled=known, files=len(folder.files))
    summary.note(*notes)
    summary.add_columns(column_readings(model) | features.set_aside)
    summary.add_class_counts(classes, np.bincount(learner._given).tolist(), np.sum(counts, axis=0).tolist())
    if size > known:
        confidence = sum(confidences) / (size - known)
        summary.add(f"Mean confidence of the new labels: {confidence:.0%}.", mean_confidence=confidence)
    suspects = learner.label_issues()["row"]
    _add_rows(summary, folder, "suspect", f"Labels that look wrong ({results[2]})", suspects)
    _add_rows(summary, folder, "next", f"Label these next, then run again ({results[3]})", upcoming)
    summary.add_files(output=options.output, model=options.model)
    summary.show(options.json)


def _check_paths(options: argparse.Namespace) -> None:
    if not options.table.is_dir():
        raise ValueError(f"--scheduler labels a folder of Parquet files, and {options.table} is no folder.")
    check_new_folder(options.output, options.table)
    if options.model:
        check_writable(options.model)
        folders = options.table.resolve(), options.output.resolve()
        if any(map(options.model.resolve().is_relative_to, folders)):
            raise ValueError("--model must lie outside the table's folder and --output.")


def _fit(
    learner: BatchCodebook, folder: Folder, y: Any, skipped: set[str], decimal_mark: str | None
) -> tuple[Any, TypedColumns, Callable[[pa.Table], pd.DataFrame]]:
    """The model, how a sample's columns were read, and the function that reads all rows in that way."""
    sizes = [piece.rows for piece in folder.pieces]
    extents = list(map(Extent, (np.cumsum(sizes) - sizes).tolist(), sizes))
    rows = Partitions(each(_read, folder.pieces, columns=folder.schemas[0].names), extents)
    try:
        sample = rows.sample(learner.random_state)
    except pa.ArrowTypeError as error:
        raise ValueError(f"The files in {folder.root} differ in a column's type. {error}") from error
    features = read_features(Records.of(from_arrow(folder.root, sample)), skipped, decimal_mark)
    encoder = ColumnEncoder().fit(features.frame)
    frame_of = partial(_frame, path=folder.root, kinds=features.kinds, mark=decimal_mark)
    encoded = rows.through(frame_of, encoder.transform, finite_features)
    with running(learner.n_jobs, learner.verbose) as progress:
        fit_codebook(learner, encoded, encoder.transform(features.frame[:1]), progress, y)
    return make_pipeline(encoder, learner), features, frame_of


@contextmanager
def _workers(scheduler: str | None, jobs: int | None) -> Iterator[None]:
    if scheduler is None:
        with dask.config.set(scheduler="threads", num_workers=count_threads(jobs)):
            yield
        return
    with Client(scheduler) as client:
        if not client.nthreads():
            warnings.warn(f"{scheduler} has no worker yet. Waiting for one.", stacklevel=1)
        try:
            yield
        except KilledWorker as error:
            raise ValueError(
                "The workers keep dying, as they do when a row group does not fit in their memory. Give them "
                "more, or write the files with smaller row groups."
            ) from error


def _read_target(
    folder: Folder, heading: str, unlabeled: list[str] | None
) -> tuple[Any, list[str], list[str]]:
    """The labels as a Dask array, the classes, and notes. They are settled from the counts in all files."""
    counts = total(each(_count_labels, folder.pieces, heading=heading))
    code_of, classes, notes = read_classes(heading, counts, unlabeled)
    if len(classes) < 2:
        raise ValueError(f"Column {heading!r} needs a label of at least two classes.")
    parts = each(_labels, folder.pieces, heading=heading, code_of=code_of, classes=classes)
    arrays = [da.from_delayed(part, (np.nan,), object) for part in parts]
    return da.concatenate(arrays), classes, notes


def _typed(classes: list[str], folder: Folder, heading: str) -> Column:
    """The classes in the label column's own type, if the files agree on one."""
    kinds = {schema.field(heading).type for schema in folder.schemas} - {pa.null()}
    kinds = {getattr(kind, "value_type", kind) for kind in kinds}
    if len(kinds) == 1:
        with suppress(pa.ArrowException):
            return pa.array(classes).cast(kinds.pop())
    return class_column(classes, np.arange(len(classes)), Path("classes.parquet"))


def _add_rows(summary: Summary, folder: Folder, key: str, title: str, rows: Any) -> None:
    places = [folder.place(row) for row in rows]
    line = f"{title}: {some([f'{name} row {row}' for name, row in places], 4)}."
    summary.add(line if places else None, **{key: [{"file": name, "row": row} for name, row in places]})


# ---- On the workers


def _read(piece: Piece, columns: list[str]) -> pa.Table:
    """A column without a value loses its type, which its writer had to guess."""
    table = piece.read()
    return pa.table(
        {
            name: pa.nulls(len(table)) if table[name].null_count == len(table) else table[name]
            for name in columns
        }
    )


def _frame(table: pa.Table, path: Path, kinds: dict[str, str], mark: str | None) -> pd.DataFrame:
    return read_features_as(Records.of(from_arrow(path, table)), kinds, mark).frame


def _label_cells(piece: Piece, heading: str) -> tuple[list[str], Array]:
    return distinct(stripped(piece.read([heading])[heading].combine_chunks()))


def _count_labels(piece: Piece, heading: str) -> Counter[str]:
    values, positions = _label_cells(piece, heading)
    counts = Counter(dict(zip(values, np.bincount(positions).tolist(), strict=True)))
    if len(counts) > 10 * MAX_CLASSES:  # refuses a measurement before all its values are sent
        read_classes(heading, counts, [])
    return counts


def _labels(piece: Piece, heading: str, code_of: dict[str, int], classes: list[str]) -> Array:
    values, positions = _label_cells(piece, heading)
    return Target(classes, np.array([code_of.get(value, -1) for value in values])[positions], []).y
