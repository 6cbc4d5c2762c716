"""`fewlabel label`: fill in a table's partly blank label column."""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel._utils import Array, replacing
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
from fewlabel.cli._summary import Summary
from fewlabel.columns import TEXT, Arrow, ColumnEncoder, Frame, as_text, some
from fewlabel.report import write_report
from fewlabel.tables import Records, read_table, split_lists
from fewlabel.workflows import (
    RESULTS,
    Features,
    Output,
    Target,
    check_paths,
    class_column,
    column_readings,
    confidence_column,
    headless_width,
    read_target,
    save_model,
    with_target,
)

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
    written = {"output": options.output, "report": options.report, "model": options.model}
    check_paths({"table": options.table}, written, options.overwrite)
    if options.report and options.method != "auto":
        raise ValueError("--report needs the estimates of --method auto. Leave out one of the two.")
    learner = make_model(METHODS[options.method], options)
    table, name = with_target(read_table(options.table, [options.target], reading(options)), options.target)
    records = Records.of(table)
    target = read_target(records, name, options.unlabeled)
    ignored = map(table.find, split_lists(options.ignore, table.names))
    features = Features.to_learn(records, {name, *ignored}, options.decimal)
    output = Output.plan(
        records,
        options.output,
        name,
        RESULTS,
        reading(options),
        overwrite=options.overwrite,
        unlabeled=options.unlabeled,
    )

    summary, known, visible = Summary(), int(np.sum(target.codes >= 0)), ~records.hidden
    summary.add(f"Read {len(records):,} rows, {known:,} of them labelled.", rows=len(records), labeled=known)
    summary.note(*records.notes, *target.notes)
    if not visible.all():
        summary.note(f"Hidden rows are labelled too, but not named to label next: {np.sum(~visible):,}.")

    def write(*results: Arrow) -> None:
        summary.note(
            *features.notes(), *output.write(features, *results, target=name, classes=target.classes)
        )

    if len(target.classes) < 2:
        if known == len(records):
            raise ValueError(
                f"Every row of column {name!r} is {target.classes[0]!r}. Blank the unknown ones."
            )
        y = target.y if known else None
        upcoming = make_model(fewlabel.AutoClassifier, options).suggest(
            options.next, features.frame, y, among=visible
        )
        write(
            *(pa.nulls(len(records), kind) for kind in (TEXT, pa.float64(), pa.bool_())),
            _ranks(upcoming, len(records)),
        )
        found = f"only one class, {target.classes[0]!r}" if known else "no label yet"
        summary.note(f"Column {name!r} has {found}, so nothing was predicted: that takes two classes.")
        if options.report or options.model:
            summary.note("For the same reason, no report or model was written.")
        _add_upcoming(summary, output, upcoming)
        summary.add_files(output=options.output)
    else:
        result = _fit(learner, features.frame, target, options.next, visible)
        write(
            _predicted(output, name, target, result.codes),
            confidence_column(learner.label_distributions_, result.codes),
            pa.array(np.isin(np.arange(len(records)), result.suspects)),
            _ranks(result.upcoming, len(records)),
        )
        if options.model:
            save_model(
                result.model, options.model, output.sources, name, target.classes, headless_width(table.names)
            )
        if options.report:
            places = [f"row {row}" for row in output.rows(np.arange(len(records))).tolist()]
            shown, title = features.frame.to_pandas(), options.table.name
            with replacing(options.report, output.sources) as scratch:
                write_report(scratch, learner, shown, target.y, target=name, title=title, row_names=places)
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


def _fit(learner: Any, frame: Frame, target: Target, count: int, visible: Array) -> _Labelling:
    if isinstance(learner, fewlabel.AutoClassifier):
        learner.fit(frame, target.y)
        suspects = learner.label_issues()["row"].to_numpy()
        return _Labelling(learner, learner, _codes(learner), suspects, learner.suggest(count, among=visible))

    # A single method gives no advice, so its probabilities stand in: against the given label, and closest.
    encoder = ColumnEncoder()
    features = encoder.fit_transform(frame, target.codes)
    try:
        learner.fit(features, target.y)
    except ValueError as error:  # its advice is for Python
        raise ValueError(f"This --method cannot label the table, so try another. {error}") from error
    codes, shares = _codes(learner), learner.label_distributions_
    suspects = np.flatnonzero((target.codes >= 0) & (codes != target.codes))
    suspects = suspects[np.argsort(shares[suspects, target.codes[suspects]], kind="stable")]
    unknown = np.flatnonzero((target.codes < 0) & visible)
    margins = np.diff(np.sort(shares[unknown], axis=1)[:, -2:], axis=1)[:, 0]
    upcoming = unknown[np.argsort(margins, kind="stable")[:count]]
    return _Labelling(make_pipeline(encoder, learner), learner, codes, suspects, upcoming)


def _codes(learner: Any) -> Array:
    return pd.Index(learner.classes_).get_indexer(learner.transduction_)


def _predicted(output: Output, name: str, target: Target, codes: Array) -> Arrow:
    """In the label column's own type, if the file has types."""
    records = output.records
    if records.table.dialect:
        return class_column(target.classes, codes, output.path)
    column, classes = records.column(name), pa.array(target.classes, TEXT)
    examples = pc.index_in(classes, as_text(column))  # null if a class only occurs with spaces around it
    return (classes if examples.null_count else column.take(examples)).take(codes)


def _ranks(positions: Array, rows: int) -> Arrow:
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
