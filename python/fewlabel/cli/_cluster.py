"""`fewlabel label FOLDER`: label Parquet files that need not fit in memory, here or on a Dask cluster."""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
from dask.distributed import Client, KilledWorker

from fewlabel._utils import Array, count_threads
from fewlabel.auto import AutoClassifier
from fewlabel.cli._copier import Copier
from fewlabel.cli._folder import Folder, Piece, check_new_folder, publish, scratch_beside
from fewlabel.cli._folder_fit import Source, fit_every_row, fit_sample
from fewlabel.cli._options import make_model
from fewlabel.cli._summary import Summary
from fewlabel.columns import Arrow, distinct, some, stripped
from fewlabel.distributed import each, gather, total
from fewlabel.prototypes import BatchCodebook
from fewlabel.tables import find_column, split_lists, unique_names
from fewlabel.workflows import (
    MAX_CLASSES,
    RESULTS,
    Target,
    check_paths,
    class_column,
    column_readings,
    name_results,
    read_classes,
    save_model,
)


def run(options: argparse.Namespace) -> None:
    _check_paths(options)
    sampled = options.method == "auto"
    learner = make_model(AutoClassifier if sampled else BatchCodebook, options)
    folder, summary = Folder.survey(options.table), Summary()
    header = folder.header + folder.keys
    names = unique_names(header)
    name = find_column(options.target, names)
    heading, results = header[names.index(name)], name_results(name, RESULTS, names)
    skipped = {name, *(find_column(ignored, names) for ignored in split_lists(options.ignore, names))}
    if folder.header in ([], [heading]):
        raise ValueError(f"{folder.root} has no column left to learn from.")

    with scratch_beside(options.output) as scratch:
        with _workers(options.scheduler, options.jobs):
            gather(each(Piece.check, folder.pieces))
            y, classes, notes = _read_target(folder, heading, options.unlabeled)
            fit = fit_sample if sampled else fit_every_row
            source = Source.of(folder, heading, skipped, options.decimal)
            model, features, labelling = fit(learner, source, y, options.next)
            copier = Copier(labelling, _typed(classes, folder, heading), results, scratch)
            copies = gather(each(copier.copy, folder.files, folder.firsts.tolist()))
        written, counts, confidences = zip(*copies, strict=True)
        if options.model:
            save_model(
                model, options.model, [path.stat() for path in (folder.root, *folder.files)], name, classes
            )
        publish(folder, written, scratch, options.output)

    size, known = sum(folder.sizes), len(labelling.given)
    line = f"Read {size:,} rows, {known:,} of them labelled (files: {len(folder.files):,})."
    summary.add(line, rows=size, labeled=known, files=len(folder.files))
    if sampled and features.frame.rows < size:
        summary.add(f"Learned from a sample of {features.frame.rows:,} rows.", sample=features.frame.rows)
    summary.note(*notes)
    if keys := [key for key in folder.keys if key != heading]:
        summary.note(f"Only in the names of folders, so not learned from: {some(keys)}.")
    summary.add_columns(column_readings(model) | features.set_aside)
    summary.add_class_counts(classes, np.bincount(labelling.given).tolist(), np.sum(counts, axis=0).tolist())
    if sampled:
        summary.add_estimates(learner, any_unlabeled=size > known)
    elif size > known:
        confidence = sum(confidences) / (size - known)
        summary.add(f"Mean confidence of the new labels: {confidence:.0%}.", mean_confidence=confidence)
    _add_rows(summary, folder, "suspect", f"Labels that look wrong ({results[2]})", labelling.suspects)
    _add_rows(summary, folder, "next", f"Label these next, then run again ({results[3]})", labelling.upcoming)
    summary.add_files(output=options.output, model=options.model)
    summary.show(options.json)


def _check_paths(options: argparse.Namespace) -> None:
    if not options.table.is_dir():
        raise ValueError(f"--scheduler labels a folder of Parquet files, and {options.table} is no folder.")
    check_new_folder(options.output, options.table)
    if options.model:
        check_paths({}, {"model": options.model}, options.overwrite)
        folders = options.table.resolve(), options.output.resolve()
        if any(map(options.model.resolve().is_relative_to, folders)):
            raise ValueError("--model must lie outside the table's folder and --output.")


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
                "The workers keep dying, as they do when the model and a row group do not fit in their "
                "memory. Give them more, write smaller row groups, or try --method codebook."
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


def _typed(classes: list[str], folder: Folder, heading: str) -> Arrow:
    """The classes in the label column's own type, if the files agree on one."""
    kinds = {getattr(kind, "value_type", kind) for kind in folder.kinds(heading)}
    if len(kinds) == 1:
        with suppress(pa.ArrowException):
            return pa.array(classes).cast(kinds.pop())
    return class_column(classes, np.arange(len(classes)), Path("classes.parquet"))


def _add_rows(summary: Summary, folder: Folder, key: str, title: str, rows: Any) -> None:
    places = [folder.place(row) for row in rows]
    line = f"{title}: {some([f'{name} row {row}' for name, row in places], 4)}."
    summary.add(line if places else None, **{key: [{"file": name, "row": row} for name, row in places]})


# ---- On the workers


def _label_cells(piece: Piece, heading: str) -> tuple[list[str], Array]:
    return distinct(stripped(piece.labels(heading)))


def _count_labels(piece: Piece, heading: str) -> Counter[str]:
    values, positions = _label_cells(piece, heading)
    counts = Counter(dict(zip(values, np.bincount(positions).tolist(), strict=True)))
    if len(counts) > 10 * MAX_CLASSES:  # refuses a measurement before all its values are sent
        read_classes(heading, counts, [])
    return counts


def _labels(piece: Piece, heading: str, code_of: dict[str, int], classes: list[str]) -> Array:
    values, positions = _label_cells(piece, heading)
    return Target(classes, np.array([code_of.get(value, -1) for value in values])[positions], []).y
