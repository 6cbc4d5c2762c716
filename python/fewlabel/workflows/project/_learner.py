"""The model of a project, and all that is asked of it. It lives in a process of its own."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewlabel._stats import nearest_rows
from fewlabel._utils import Array, replacing
from fewlabel.auto import AutoClassifier, TooFewLabels
from fewlabel.report import write_check_report
from fewlabel.tables import CHECK, RESULTS, read_picture_folder
from fewlabel.verification import Check
from fewlabel.workflows import _check
from fewlabel.workflows._label import advice_of, ask_for_labels, predictions_of, write_results
from fewlabel.workflows._label_table import LabelTable
from fewlabel.workflows._options import LabelOptions, TargetOptions
from fewlabel.workflows._outcome import NEXT_LABELS, Estimate
from fewlabel.workflows._output import Output
from fewlabel.workflows._target import Target, class_parameter
from fewlabel.workflows.project._answers import Checking, Lesson
from fewlabel.workflows.project._rows import fingerprint

_QUEUE, _FIRST_QUEUE = 20, 100  # rows to label next; and the same before there is a model
_LIKELIEST, _SUSPECTS, _NEIGHBORS = 9, 100, 3


class Suspect(NamedTuple):
    row: int
    given: str
    probability: float
    neighbors: list[int]  # the nearest labelled rows


@dataclass(frozen=True)
class Snapshot:
    """What one fit says. Without a model, there is only the queue."""

    queue: Array = field(default_factory=lambda: np.empty(0, int))
    classes: list[str] = field(default_factory=list)
    likeliest: Array = field(default_factory=lambda: np.empty((0, 0), int))  # each row's classes, in order
    chances: Array = field(default_factory=lambda: np.empty((0, 0)))  # of those
    unreached: Array = field(default_factory=lambda: np.empty(0, int))  # rows; the best to label lead
    suspects: list[Suspect] = field(default_factory=list)
    labels: int = 0
    estimate: Estimate | None = None
    next_gain: tuple[int, float] | None = None
    totals: dict[str, list[float]] = field(
        default_factory=dict
    )  # expected among the unlabelled, low and high
    cautions: list[str] = field(default_factory=list)
    columns: dict[Any, str] = field(default_factory=dict)  # how each was read
    notes: list[str] = field(default_factory=list)


def read_project(options: TargetOptions) -> LabelTable:
    """Paths of pictures start from the folder above theirs, into which the exports go."""
    table, options = None, replace(options, classes=())
    if options.table.is_dir():
        table = read_picture_folder(options.table, options.target.strip(), options.table.parent)
        if table is None:
            raise ValueError(f"{options.table} is a folder, but not one of pictures. Name one table in it.")
    return LabelTable.read(options, table)


class Learner:
    def __init__(self, options: TargetOptions, expected: str) -> None:
        self._options, self._read = options, read_project(options)
        if fingerprint(self._read.records) != expected:
            raise ValueError(f"{options.table} changed while it was being opened. Run the command again.")
        self._model: AutoClassifier = options.make_learner(AutoClassifier)
        self._lesson: Lesson | None = None  # of the model as it is fitted
        self._first_queue: Array | None = None

    def _fit(self, lesson: Lesson) -> bool:
        """Whether there is a model."""
        if self._lesson and self._lesson.equals(lesson):
            return True
        if len(lesson.target.classes) < 2:
            return False
        model = self._model.set_params(classes=class_parameter(lesson.target.classes, lesson.named))
        try:
            model.update(lesson.target.y) if self._lesson else model.fit(
                self._read.features.frame, lesson.target.y
            )
        except TooFewLabels:
            return False
        self._lesson, model.verbose = lesson, False
        return True

    def advise(self, lesson: Lesson, free: Array, reviewed: set[int]) -> Snapshot:
        """Only `free` rows are named to label next."""
        model, (target, _), features = self._model, lesson, self._read.features
        if not self._fit(lesson):
            if self._first_queue is None:
                self._first_queue = model.suggest(_FIRST_QUEUE, features.frame, among=free)
            return Snapshot(self._first_queue)

        probabilities, labeled = model.label_distributions_, np.flatnonzero(target.codes >= 0)
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :_LIKELIEST]
        issues = model.label_issues()
        issues = issues[~issues["row"].isin(reviewed)][:_SUSPECTS]
        neighbors = nearest_rows(model.embedding_, issues["row"], labeled, _NEIGHBORS)
        hidden, unreached = len(probabilities) - len(labeled), model.unreached_ & (target.codes < 0)
        more = min(NEXT_LABELS, hidden)
        totals = model.expected_totals().to_numpy().tolist() if hidden and len(labeled) else []
        return Snapshot(
            queue=model.suggest(_QUEUE, among=free),
            classes=target.classes,
            likeliest=likeliest.astype(np.int16),
            chances=np.take_along_axis(probabilities, likeliest, axis=1).astype(np.float32),
            unreached=np.r_[model.suggest(_QUEUE, among=free & unreached), np.flatnonzero(unreached)],
            suspects=[
                Suspect(int(row), target.classes[target.codes[row]], float(chance), near)
                for row, chance, near in zip(issues["row"], issues["probability"], neighbors, strict=True)
            ],
            labels=len(labeled),
            estimate=Estimate.of(model),
            next_gain=(more, model.expected_gain(more)) if more else None,
            totals=dict(zip(target.classes, totals, strict=False)),
            cautions=model.cautions_,
            columns=(model.columns_ or {}) | features.set_aside,
            notes=features.notes(),
        )

    def draw(self, lesson: Lesson, size: int, seed: int) -> Check | None:
        if not self._fit(lesson):
            raise ValueError("There are no predictions to check yet. Label rows of two classes first.")
        return _check.draw(
            predictions_of(self._model, lesson.target),
            lesson.target.classes,
            size,
            replace(self._options, seed=seed),
        )

    def export(
        self,
        lesson: Lesson,
        labels: Target,
        checking: Checking | None,
        paths: dict[str, Path],
        cautions: list[str],
    ) -> tuple[dict[str, Path], list[str]]:
        """Gives the files, and notes. The table gets all the `labels`, and the model its lesson.

        The `cautions` are for the check's report.
        """
        given = {each.name: getattr(self._options, each.name) for each in fields(self._options)}
        files: dict[str, Any] = {name: paths[name] for name in ("output", "report", "model")}
        options = LabelOptions(**given, **files, overwrite=True)
        read = replace(
            self._read.with_cells(labels), target=replace(lesson.target, notes=self._read.target.notes)
        )
        if not self._fit(lesson):
            outcome = ask_for_labels(options, read, Output.plan(read.records, options, read.name, RESULTS))
            return {"output": options.output}, list(outcome.notes)
        output = Output.plan(read.records, options, read.name, RESULTS + CHECK * bool(checking))
        advice = advice_of(self._model, read, options)
        notes = write_results(
            options, read, output, self._model, advice, checking.check if checking else None
        ).notes
        if checking and (result := checking.result()):
            with replacing(files.setdefault("check", paths["check"]), output.sources) as scratch:
                write_check_report(
                    scratch, result, target=read.name, title=options.table.name, notes=cautions
                )
        return files, list(notes)
