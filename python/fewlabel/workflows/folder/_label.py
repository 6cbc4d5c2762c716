"""The steps of labelling a folder, and the reading of its labels."""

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
from fewlabel.columns import Arrow, some
from fewlabel.distributed import each, gather, total
from fewlabel.tables import RESULTS, find_column, name_results, split_lists, unique_names
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._options import LabelOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows._output import class_cells, column_readings, save_model, spellings_of
from fewlabel.workflows._target import (
    MAX_CLASSES,
    Classes,
    class_parameter,
    count_cells,
    read_classes,
    read_named,
)
from fewlabel.workflows.folder._copier import Copier
from fewlabel.workflows.folder._files import Folder, Piece, check_new_folder, publish, scratch_beside
from fewlabel.workflows.folder._fit import FolderRows, fit_every_row, fit_sample


def label_folder(options: LabelOptions) -> Outcome:
    _check_paths(options)
    learner, folder = options.make_learner(AutoClassifier), Folder.survey(options.table)
    sampled = isinstance(learner, AutoClassifier)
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
            y, (_, classes, notes) = _read_target(folder, heading, options)
            if sampled:
                learner.set_params(classes=class_parameter(classes, read_named(options.classes)))
            fit = fit_sample if sampled else fit_every_row
            source = FolderRows.of(folder, heading, skipped, options)
            model, features, labelling = fit(learner, source, y, options.next)
            copier = Copier(labelling, classes, _typed(classes, folder, heading), results, scratch)
            copies, totals, marked = zip(
                *gather(each(copier.copy, folder.files, folder.firsts.tolist())), strict=True
            )
        if options.model:
            sources = [path.stat() for path in (folder.root, *folder.files)]
            save_model(model, options.model, sources, name, spellings_of(classes))
        publish(folder, list(copies), scratch, options.output)

    if keys := [key for key in folder.keys if key != heading]:
        notes.append(f"Only in the names of folders, so not learned from: {some(keys)}.")
    return Outcome(
        rows=len(source.rows),
        labeled=len(labelling.given),
        files=len(folder.files),
        sample=features.frame.rows if sampled and features.frame.rows < len(source.rows) else None,
        notes=notes,
        written={"output": options.output, "model": options.model},
        added=results,
        model=model,
        columns=column_readings(model) | features.set_aside,
        totals=sum(totals),
        unreached=sum(marked),
        suspects=list(map(folder.place, labelling.advice.suspects)),
        upcoming=list(map(folder.place, labelling.advice.upcoming)),
    )


def _check_paths(options: LabelOptions) -> None:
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


def _read_target(folder: Folder, heading: str, options: LabelOptions) -> tuple[Any, Classes]:
    """The labels as a Dask array, and the classes, which are settled from the counts in all files."""
    counts = total(each(_count_labels, folder.pieces, heading=heading))
    classes = read_classes(heading, counts, options.unlabeled, named=options.classes)
    if len(classes.names) < 2:
        raise ValueError(f"Column {heading!r} needs a label of at least two classes.")
    parts = each(_labels, folder.pieces, heading=heading, classes=classes)
    return da.concatenate([da.from_delayed(part, (np.nan,), object) for part in parts]), classes


def _typed(classes: list[str], folder: Folder, heading: str) -> Arrow:
    """The classes in the label column's own type, if the files agree on one."""
    kinds = {getattr(kind, "value_type", kind) for kind in folder.kinds(heading)}
    if len(kinds) == 1:
        with suppress(pa.ArrowException):
            return pa.array(classes).cast(kinds.pop())
    return class_cells(classes, Path("classes.parquet"))


# ---- On the workers


def _count_labels(piece: Piece, heading: str) -> Counter[str]:
    counts = count_cells(piece.labels(heading))
    if len(counts) > 10 * MAX_CLASSES:  # refuses a measurement before all its values are sent
        read_classes(heading, counts, [])
    return counts


def _labels(piece: Piece, heading: str, classes: Classes) -> Array:
    return classes.of(piece.labels(heading)).y
