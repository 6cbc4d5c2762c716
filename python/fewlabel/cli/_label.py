"""`fewlabel label`: fill in a table's partly blank label column."""

import argparse
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel._typing import Array
from fewlabel.cli._options import (
    AddParser,
    add_learning_options,
    add_model_option,
    add_table_options,
    integer,
    make_model,
    path,
    reading,
)
from fewlabel.cli._output import (
    Output,
    check_paths,
    class_column,
    column_readings,
    confidence_column,
    save_model,
)
from fewlabel.cli._summary import Summary
from fewlabel.columns import ColumnEncoder
from fewlabel.columns._arrow import TEXT, Column, among, as_text, some, to_numpy
from fewlabel.report import write_report
from fewlabel.tables import RESULTS, Reading, Records, Target, read_features, read_table, read_target
from fewlabel.tables._names import split_lists
from fewlabel.tables._results import headless_width
from fewlabel.tables._target import plain

METHODS = {
    "auto": fewlabel.AutoClassifier,
    "llgc": fewlabel.LLGC,
    "laplace": fewlabel.LaplaceLearning,
    "poisson": fewlabel.PoissonLearning,
    "particles": fewlabel.ParticleCompetition,
    "lapsvm": fewlabel.LapSVM,
    "markov-lapsvm": fewlabel.MarkovLapSVM,
    "gaussian-em": fewlabel.GaussianEM,
    "self-training": fewlabel.SelfTraining,
    "co-training": fewlabel.CoTraining,
    "co-em": fewlabel.CoEM,
    "codebook": fewlabel.BatchCodebook,
}
_CHECK_LABELS = (
    fewlabel.AutoClassifier,
    fewlabel.ParticleCompetition,
    fewlabel.MarkovLapSVM,
    fewlabel.BatchCodebook,
)


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "label",
        usage="%(prog)s TABLE --target COLUMN --output FILE [options]",
        help="label every row of a table from the rows that have a label",
        description="Copies TABLE to FILE with four more columns: COLUMN_predicted, COLUMN_confidence, "
        "COLUMN_suspect (the given label looks wrong) and COLUMN_next (1 for the row best labelled next). "
        "Fill in those rows' labels in FILE, and run the command on it for a better result.",
        epilog="example: fewlabel label wines.xlsx --target kind --output labelled.xlsx --report report.html",
    )
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
    add_table_options(parser)
    parser.add_argument("--report", metavar="FILE", type=path, help="also write a report, as one HTML page")
    add_model_option(parser)
    parser.add_argument(
        "--next", metavar="N", type=integer(1), default=20, help="rows to name for labelling (default: 20)"
    )
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask scheduler, whose workers label TABLE if it is a folder of Parquet files",
    )
    add_learning_options(parser, METHODS)
    parser.set_defaults(run=run)


@dataclass(frozen=True)
class _Labelling:
    model: Any  # takes the raw frame
    learner: Any  # the model without its encoder
    codes: Array
    suspects: Array  # positions, worst first
    upcoming: Array  # positions, best first


def run(options: argparse.Namespace) -> None:
    if options.scheduler is not None or options.table.is_dir():
        _run_on_folder(options)
        return
    check_paths(options, written=["report", "model"])
    if options.report and options.method != "auto":
        raise ValueError("--report needs the estimates of --method auto. Leave out one of the two.")
    learner = make_model(METHODS[options.method], options)
    table = read_table(options.table, [options.target], reading(options))
    name = table.find(options.target)
    records = Records.of(table)
    output = Output.plan(records, options.output, name, RESULTS)
    target = read_target(records, name, options.unlabeled)
    ignored = map(table.find, split_lists(options.ignore, table.names))
    features = read_features(records, {name, *ignored}, options.decimal)

    summary, known = Summary(), int(np.sum(target.codes >= 0))
    if not options.overwrite and _labels_if_edited(output, name, options) - _count(target):
        raise ValueError(
            f"Labels were edited since {output.path} was written, and would be lost. Run the command on "
            "that file, name another --output, or add --overwrite."
        )
    summary.add(f"Read {len(records):,} rows, {known:,} of them labelled.", rows=len(records), labeled=known)
    summary.note(*records.notes, *features.notes, *target.notes)
    if len(target.classes) < 2:
        y = target.y if known else None
        upcoming = make_model(fewlabel.AutoClassifier, options).suggest(options.next, features.frame, y)
        if not len(upcoming):
            raise ValueError(
                f"Every row of column {name!r} is {target.classes[0]!r}. Blank the unknown ones."
            )
        nothing = [pa.nulls(len(records), kind) for kind in (pa.string(), pa.float64(), pa.bool_())]
        output.write(features, *nothing, _ranks(upcoming, len(records)))
        found = f"only one class, {target.classes[0]!r}" if known else "no label yet"
        summary.note(f"Column {name!r} has {found}, so nothing was predicted: that takes two classes.")
        if options.report or options.model:
            summary.note("For the same reason, no report or model was written.")
        _add_upcoming(summary, output, upcoming)
        summary.add_files(output=options.output)
    else:
        result = _fit(learner, features.frame, target, options.next)
        output.write(
            features,
            _predicted(output, name, target, result.codes),
            confidence_column(learner.label_distributions_, result.codes),
            pa.array(np.isin(np.arange(len(records)), result.suspects)),
            _ranks(result.upcoming, len(records)),
        )
        if options.model:
            save_model(
                result.model, options.model, name, target.classes, features, headless_width(table.names)
            )
        if options.report:
            places = [f"row {row}" for row in output.rows(np.arange(len(records))).tolist()]
            title = options.table.name
            write_report(
                options.report, learner, features.frame, target.y, target=name, title=title, row_names=places
            )
        summary.add_columns(column_readings(result.model) | features.set_aside)
        _add_outcome(summary, output, target, result)
        summary.add_files(output=options.output, report=options.report, model=options.model)
    summary.show(options.json)


def _run_on_folder(options: argparse.Namespace) -> None:
    if options.method not in ("auto", "codebook") or options.report:
        raise ValueError("--report, and a --method other than auto or codebook, are for a single file.")
    try:
        from fewlabel.cli import _cluster
    except ImportError as error:
        raise ValueError(
            'Labelling a folder needs Dask. Run: pip install "dask[array,dataframe,distributed]"'
        ) from error
    _cluster.run(options)


def _labels_if_edited(output: Output, name: str, options: argparse.Namespace) -> Counter[str]:
    """The labels in an earlier output at that path, if someone has followed its advice; else none."""
    try:
        earlier = Records.of(read_table(output.path, output.names, Reading(encoding=options.encoding)))
        given, predicted, _, suspect, rank = (
            earlier.cells(earlier.table.find(each)) for each in (name, *output.names)
        )
        target = read_target(earlier, earlier.table.find(name), options.unlabeled)
    except (OSError, ValueError):  # there is no file, or it is no such output
        return Counter()
    filled = (target.codes >= 0) & ~among(rank, [""])
    corrected = among(suspect, ["true", "TRUE", "True"]) & to_numpy(pc.equal(given, predicted))
    return _count(target) if (filled | corrected).any() else Counter()


def _count(target: Target) -> Counter[str]:
    sizes = np.bincount(target.codes[target.codes >= 0]).tolist()
    return Counter(dict(zip(map(plain, target.classes), sizes, strict=True)))


def _fit(learner: Any, frame: pd.DataFrame, target: Target, count: int) -> _Labelling:
    if isinstance(learner, fewlabel.AutoClassifier):
        learner.fit(frame, target.y)
        suspects = learner.label_issues()["row"].to_numpy()
        return _Labelling(learner, learner, _codes(learner), suspects, learner.suggest(count))

    # A single method gives no advice, so its probabilities stand in: against the given label, and closest.
    encoder = ColumnEncoder()
    features = encoder.fit_transform(frame)
    try:
        learner.fit(features, target.y)
    except ValueError as error:  # its advice is for Python
        raise ValueError(f"This --method cannot label the table, so try another. {error}") from error
    codes, shares = _codes(learner), learner.label_distributions_
    suspects = np.flatnonzero((target.codes >= 0) & (codes != target.codes))
    suspects = suspects[np.argsort(shares[suspects, target.codes[suspects]], kind="stable")]
    unknown = np.flatnonzero(target.codes < 0)
    margins = np.diff(np.sort(shares[unknown], axis=1)[:, -2:], axis=1)[:, 0]
    upcoming = unknown[np.argsort(margins, kind="stable")[:count]]
    return _Labelling(make_pipeline(encoder, learner), learner, codes, suspects, upcoming)


def _codes(learner: Any) -> Array:
    return pd.Index(learner.classes_).get_indexer(learner.transduction_)


def _predicted(output: Output, name: str, target: Target, codes: Array) -> Column:
    """In the label column's own type, if the file has types."""
    records = output.records
    if records.table.dialect:
        return class_column(target.classes, codes, output.path)
    column, classes = records.column(name), pa.array(target.classes, TEXT)
    examples = pc.index_in(classes, as_text(column))  # null if a class only occurs with spaces around it
    return (classes if examples.null_count else column.take(examples)).take(codes)


def _ranks(positions: Array, rows: int) -> Column:
    ranks = np.zeros(rows, dtype=np.int64)
    ranks[positions] = np.arange(len(positions)) + 1
    return pa.array(ranks, mask=ranks == 0)


def _add_outcome(summary: Summary, output: Output, target: Target, result: _Labelling) -> None:
    learner, unknown = result.learner, target.codes < 0
    summary.add_classes(target.classes, target.codes, result.codes)
    if not unknown.any():
        summary.note(
            "No row was unlabelled. If one of these classes means 'unknown', pass it as --unlabeled."
        )
    if isinstance(learner, fewlabel.AutoClassifier):
        summary.add_estimates(learner, any_unlabeled=bool(unknown.any()))
    elif unknown.any():
        confidence = float(learner.label_distributions_[unknown].max(axis=1).mean())
        summary.add(f"Mean confidence of the new labels: {confidence:.0%}.", mean_confidence=confidence)
    if len(far := output.rows(np.flatnonzero(getattr(learner, "unreached_", [])))):
        summary.note(f"Far from every label, so only guessed: row {some(far)}.")
    rows = output.rows(result.suspects).tolist()
    found = f"Labels that look wrong ({output.names[2]}): row {some(rows)}."
    if not isinstance(learner, _CHECK_LABELS):
        found = "This --method does not check the given labels. The default does."
    elif not rows:
        found = "No given label looks wrong."
    summary.add(found, suspect=rows)
    _add_upcoming(summary, output, result.upcoming)


def _add_upcoming(summary: Summary, output: Output, upcoming: Array) -> None:
    rows = output.rows(upcoming).tolist()
    advice = f"Label these next in {output.path}, and run again on it ({output.names[3]}): row {some(rows)}."
    summary.add(advice if rows else None, next=rows)
