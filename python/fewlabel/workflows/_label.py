"""Fill in a table's partly blank label column."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import Pipeline, make_pipeline

from fewlabel._stats import choose_rows, list_label_issues, margin_doubt
from fewlabel._utils import replacing, single_threaded_blas
from fewlabel.auto import AutoClassifier, TooFewLabels
from fewlabel.columns import TEXT, Arrow, ColumnEncoder, as_text
from fewlabel.lapsvm import MarkovLapSVM
from fewlabel.particles import ParticleCompetition
from fewlabel.prototypes import BatchCodebook
from fewlabel.report import write_report
from fewlabel.tables import CHECK, RESULTS, Table, read_picture_folder
from fewlabel.verification import Check
from fewlabel.workflows import _check
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._label_table import LabelTable, picture_encoder
from fewlabel.workflows._options import LabelOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows._output import Output, class_cells, column_readings
from fewlabel.workflows._predictions import Advice, Predictions
from fewlabel.workflows._target import Target, class_parameter, read_named

_CHECK_LABELS = (AutoClassifier, ParticleCompetition, MarkovLapSVM, BatchCodebook)
_COMPONENTS = 50  # of sparse features, in which the rows to label next are spread out


def label(options: LabelOptions) -> Outcome:
    """Label every row of a file, of a folder of pictures, or of a folder of Parquet files."""
    if options.classes and options.estimator not in (None, AutoClassifier):
        raise ValueError("--classes needs --method auto. Leave out one of the two.")
    if options.scheduler is None and not options.table.is_dir():
        return _label_file(options)
    if options.scheduler is None and (
        table := read_picture_folder(options.table, options.target.strip(), options.output.parent)
    ):
        return _label_file(replace(options, encoder=picture_encoder(options.table, options.encoder)), table)
    if options.estimator not in (None, AutoClassifier, BatchCodebook) or options.report or options.check:
        raise ValueError(
            "--report, --check and a --method other than auto or codebook are for a single file."
        )
    try:
        from fewlabel.workflows.folder import label_folder
    except ImportError as error:
        extra = "dask[array,dataframe,distributed]"
        raise ValueError(f'Labelling a folder needs Dask. Run: pip install "{extra}"') from error
    return label_folder(options)


def _label_file(options: LabelOptions, table: Table | None = None) -> Outcome:
    check_paths({"table": options.table}, options.written, options.overwrite)
    learner = options.make_learner(AutoClassifier)
    if options.report and not isinstance(learner, AutoClassifier):
        raise ValueError("--report needs the estimates of --method auto. Leave out one of the two.")
    read = LabelTable.read(options, table)
    records, name, target = read.records, read.name, read.target
    if options.check and target.labeled == len(records):
        raise ValueError(f"Every row of column {name!r} has a label, so --check has no prediction to check.")
    output = Output.plan(records, options, name, RESULTS + CHECK * bool(options.check and target.classes[1:]))
    if target.labeled == len(records) and not np.ptp(target.codes):
        only = target.classes[target.codes[0]]
        raise ValueError(f"Every row of column {name!r} is {only!r}. Blank the unknown ones.")
    if len(target.classes) < 2:
        note = "--classes names only one class. Put commas between names; one with a description comes alone."
        return ask_for_labels(options, read, output, *[note] * bool(options.classes))
    try:
        model, advice = _fit(learner, read, options)
    except TooFewLabels:
        note = "To start from --classes alone takes free text, an encoder, and names that mean something."
        return ask_for_labels(options, read, replace(output, names=output.names[: len(RESULTS)]), note)
    check = _check.draw(predictions_of(learner, target), target.classes, options.check, options)
    return write_results(options, read, output, model, advice, check)


def predictions_of(learner: Any, target: Target) -> Predictions:
    codes = pd.Index(learner.classes_).get_indexer(learner.transduction_)
    return Predictions.of(target.codes, learner.label_distributions_, codes)


def write_results(
    options: LabelOptions, read: LabelTable, output: Output, model: Any, advice: Advice, check: Check | None
) -> Outcome:
    """The table, the model and the report. The model was fitted on `read.target`, and takes the raw frame."""
    records, name, target, features = read.records, read.name, read.target, read.features
    learner, rows = model[-1] if isinstance(model, Pipeline) else model, np.arange(len(records))
    predictions = predictions_of(learner, target)
    unreached = getattr(learner, "unreached_", features.frame.broken)
    results = *predictions.columns(_typed_classes(output, target)), *advice.columns(rows), pa.array(unreached)
    results += _check.columns(check, rows) if check else ()
    notes = _first_notes(read) + _check.notes(check, records, name)
    notes += output.write(features, *results, classes=target.classes)
    output.save_model(model, target.classes)
    if options.report:
        names, frame = [f"row {place.row}" for place in output.places(rows)], features.frame.to_pandas()
        with replacing(options.report, output.sources) as scratch:
            report = partial(write_report, scratch, learner, frame, target.y, title=options.table.name)
            report(target=name, row_names=names, next_rows=advice.upcoming, source=features.frame.source)
    if target.labeled == len(records):
        notes.append("No row was unlabelled. If one of the classes means 'unknown', pass it as --unlabeled.")
    return output.outcome(
        notes,
        options.written,
        labeled=target.labeled,
        model=model,
        columns=column_readings(model) | features.set_aside,
        totals=predictions.totals(target.classes),
        checks_labels=isinstance(learner, _CHECK_LABELS),
        suspects=output.places(advice.suspects),
        upcoming=output.places(advice.upcoming),
        unreached=int(unreached.sum()),
        check=check,
        to_check=output.places(check.rows[check.rows >= 0]) if check else None,
    )


def _first_notes(read: LabelTable) -> list[str]:
    hidden = read.records.hidden.sum()
    note = f"Hidden rows are labelled too, but not named to label next: {hidden:,}."
    return read.target.notes + [note] * bool(hidden)


def ask_for_labels(options: LabelOptions, read: LabelTable, output: Output, *more_notes: str) -> Outcome:
    """With fewer than two classes, there are only the rows to label next."""
    size, name, target, features = len(read.records), read.name, read.target, read.features
    only, y = (target.classes[target.codes.max()], target.y) if target.labeled else (None, None)
    learner = replace(options, estimator=None).make_learner(AutoClassifier)
    upcoming = learner.suggest(options.next, features.frame, y, among=~output.records.hidden)
    blanks = (pa.nulls(size, kind) for kind in (TEXT, pa.float64(), pa.bool_()))
    _, ranks = Advice(upcoming[:0], upcoming).columns(np.arange(size))
    notes = [*_first_notes(read), *more_notes]
    notes += output.write(features, *blanks, ranks, pa.nulls(size, pa.bool_()), classes=target.classes)
    found = f"only one class, {only!r}" if target.labeled else "no label yet"
    notes.append(f"Column {name!r} has {found}, so nothing was predicted: that takes two classes.")
    if options.report or options.model:
        notes.append("For the same reason, no report or model was written.")
    if options.check:
        notes.append("Without predictions, no check was drawn.")
    places = output.places(upcoming)
    return output.outcome(notes, {"output": options.output}, labeled=target.labeled, upcoming=places)


def advice_of(model: AutoClassifier, read: LabelTable, options: LabelOptions) -> Advice:
    suspects = model.label_issues()["row"].to_numpy()
    return Advice(suspects, model.suggest(options.next, among=~read.records.hidden))


def _fit(learner: Any, read: LabelTable, options: LabelOptions) -> tuple[Any, Advice]:
    """Fit the learner. The model that is returned takes the raw frame."""
    frame, target = read.features.frame, read.target
    if isinstance(learner, AutoClassifier):
        learner.set_params(classes=class_parameter(target.classes, read_named(options.classes)))
        return learner, advice_of(learner.fit(frame, target.y), read, options)

    encoder = ColumnEncoder(options.encoder)
    points = encoder.fit_transform(frame, target.codes)
    try:
        learner.fit(points, target.y)
    except ValueError as error:  # its advice is for Python
        raise ValueError(f"This --method cannot label the table, so try another. {error}") from error
    known, probabilities = target.codes >= 0, learner.label_distributions_
    checked = np.flatnonzero(known & isinstance(learner, _CHECK_LABELS))
    issues = list_label_issues(checked, target.codes[checked], probabilities[checked], learner.classes_)
    doubt, rng = margin_doubt(probabilities), np.random.default_rng(options.seed)
    with single_threaded_blas():
        if sp.issparse(points):
            svd = TruncatedSVD(_COMPONENTS, random_state=options.seed)
            points = svd.fit_transform(points) if min(points.shape) > _COMPONENTS else points.toarray()
        eligible = ~known & ~read.records.hidden
        upcoming = choose_rows(points, doubt, known, eligible, np.zeros_like(known), options.next, rng)
    return make_pipeline(encoder, learner), Advice(issues["row"].to_numpy(), upcoming)


def _typed_classes(output: Output, target: Target) -> Arrow:
    """In the label column's own type, if the file has types."""
    if output.records.table.dialect:
        return class_cells(target.classes, output.options.output)
    column, classes = output.records.column(output.subject), pa.array(target.classes, TEXT)
    examples = pc.index_in(classes, as_text(column))  # null if a class only occurs with spaces around it
    return classes if examples.null_count else column.take(examples)
