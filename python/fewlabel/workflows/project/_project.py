"""What a person can do to a project. Each step is checked, then stored, and only then takes effect."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from typing import Self
from unicodedata import category

import numpy as np

from fewlabel._utils import Array, check_integer
from fewlabel.auto import AutoClassifier
from fewlabel.columns import PADDING, distinct, plain
from fewlabel.verification import write_record
from fewlabel.workflows._guard import file_state
from fewlabel.workflows._label_table import picture_encoder
from fewlabel.workflows._options import TargetOptions
from fewlabel.workflows._target import MAX_CLASSES, label_cells, read_answers, read_named
from fewlabel.workflows.project._answers import Answers
from fewlabel.workflows.project._exports import export_paths
from fewlabel.workflows.project._journal import Journal, Step
from fewlabel.workflows.project._learner import Learner, Snapshot, read_project
from fewlabel.workflows.project._process import LearnerProcess
from fewlabel.workflows.project._rows import Rows, checksum, fingerprint
from fewlabel.workflows.project._store import Store

_LONGEST_NAME = 200
_STALE = "Perhaps another tab did that."
_OUTDATED = (
    "The model has changed since the check was drawn. Its figures and thresholds are of the earlier "
    "predictions, and not of those in this export."
)


class Project:
    """Any thread may call it. A step that is refused raises a ValueError, and changes nothing."""

    def __init__(self, options: TargetOptions, tell: Callable[[str], None] = print) -> None:
        """`tell` gets the warnings."""
        options.make_learner(AutoClassifier)  # refuses wrong options now
        if options.table.is_dir():
            options = replace(options, table=options.table.resolve())
        elif options.table.exists() and not options.table.is_file():
            raise ValueError(f"{options.table} is not a regular file, so no answers can be kept beside it.")
        self.read = read = read_project(options)
        if options.table.is_dir():
            options = replace(options, encoder=picture_encoder(options.table, options.encoder))
        self.rows, self.seed = Rows.of(read, options), options.seed
        self._fingerprint, self._opened = fingerprint(read.records), file_state(options.table)
        cells, sheet = label_cells(read.records, read.name), read.records.table.sheet
        markers = distinct(cells.filter(read.target.codes < 0))[0]
        self._markers = set(map(plain, [*markers, *(options.unlabeled or [])]))
        self.lock = threading.Condition()
        self.revision, self.fitted_revision = 0, -1  # of the answers; and of those that the snapshot knows
        self.snapshot, self.error, self._closed = Snapshot(), "", False
        with ExitStack() as stack:
            self.store = Store(options.table, *[sheet.title] if sheet else [], read.name)
            stack.callback(self.store.close)
            self.journal = Journal(self.store, self.rows, cells)
            self.answers = self._replay()
            self.warnings = self.store.notes + self.journal.notes
            named = read_named(options.classes)
            if new := {name: named[name] for name in named if self._is_news(name, named[name])}:
                self.add_classes(new)
            self._learner = LearnerProcess(options, self._fingerprint, tell)
            self._refits = threading.Thread(target=self._refit, daemon=True)
            self._refits.start()
            stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_learning()
        with self.lock:
            self.store.close()

    def stop_learning(self) -> None:
        """Also ends a draw or an export that is under way."""
        with self.lock:
            self._closed = True
            self.lock.notify_all()
        self._learner.close()
        self._refits.join()

    def wait(self, seconds: float | None = None) -> bool:
        """Until the model knows every answer."""
        with self.lock:
            return self.lock.wait_for(lambda: self.fitted_revision == self.revision, seconds)

    @property
    def open_rows(self) -> Array:
        """Whether each row may be offered for labelling. A check's rows must meet no prediction."""
        rows = (self.answers.codes < 0) & ~self.read.records.hidden
        rows[self.answers.checking.waiting if self.answers.checking else []] = False
        return rows

    def add_classes(self, named: dict[str, str]) -> None:
        """With their descriptions. A class that exists only gets the description."""
        with self.lock:
            classes = dict(self.answers.classes)
            for name, text in named.items():
                name = self._spelled(name, list(classes))
                classes[name] = text.strip() or classes.get(name, "")
            if changed := {
                name: text for name, text in classes.items() if self.answers.classes.get(name) != text
            }:
                self._record({"kind": "classes", "named": changed})

    def rename(self, old: str, new: str, description: str) -> None:
        with self.lock:
            others = [name for name in self.answers.classes if name != self._existing(old)]
            if (new := self._spelled(new, others)) in others:
                raise ValueError(f"There is a class {new!r} already. To join the two, merge them.")
            if (new, description.strip()) != (old, self.answers.classes[old]):
                self._record({"kind": "rename", "old": old, "new": new, "description": description.strip()})

    def merge(self, old: str, new: str | None) -> None:
        """Without `new`, a class that has no label is removed."""
        with self.lock:
            code = list(self.answers.classes).index(self._existing(old))
            if old == new or (new is None and self.answers.counts[code]):
                raise ValueError(f"Choose another class for the rows of {old!r}.")
            self._record({"kind": "merge", "old": old, "new": new and self._existing(new)})

    def label(
        self, rows: list[int], label: str, is_new: bool = False, passed: list[int] | None = None
    ) -> None:
        """`passed` are rows that were offered with them, and are not of the class."""
        with self.lock:
            self._require_open(rows)
            passed = [row for row in self._checked(passed or []) if row not in rows]
            self._record(
                {"kind": "label", "rows": rows, "label": self._class(label, is_new), "passed": passed}
            )

    def skip(self, row: int) -> None:
        with self.lock:
            self._require_open([row])
            self._record({"kind": "skip", "rows": [row]})

    def review(self, row: int, was: str, label: str, is_new: bool = False) -> None:
        """Keep or correct the label that a row `was` given. It is then not doubted again."""
        with self.lock:
            if self.answers.codes[self._checked([row])[0]] < 0 or self.answers.label_of(row) != was:
                raise ValueError(f"That row's label has changed, so nothing was saved. {_STALE}")
            self._record({"kind": "review", "rows": [row], "label": self._class(label, is_new)})

    def undo(self, key: int) -> list[int]:
        """Take back the last step, which must have this key. Gives its rows."""
        with self.lock:
            if key != next(reversed(self.journal.steps), None):
                raise ValueError(f"Something else has been done since, so nothing was undone. {_STALE}")
            step = self.journal.undo()
            self.answers = self._replay()
            self._changed()
            return step.get("rows", [])

    def draw_check(self, size: int) -> None:
        with self.lock:
            if self.answers.checking and self.answers.checking.waiting:
                raise ValueError("A check is under way. Finish it first.")
            revision, lesson, seed = self.revision, self.answers.all_labels(), self.seed + self.answers.checks
        check = self._learner.call(Learner.draw, lesson, check_integer("size", size, 1), seed)
        with self.lock:
            if revision != self.revision:
                raise ValueError(f"Something changed while the sample was drawn. {_STALE}")
            record = {"record": write_record(check), "fingerprint": self._fingerprint}
            self._record({"kind": "check", "rows": check.rows.tolist()} | record)

    def answer(self, row: int, label: str | None, is_new: bool = False) -> None:
        """For a row of the check; None skips it."""
        with self.lock:
            if not self.answers.checking or row not in self.answers.checking.waiting:
                raise ValueError(f"That row no longer awaits an answer. {_STALE}")
            name = None if label is None else self._class(label, is_new)
            self._record({"kind": "answer", "rows": [row], "label": name})

    def export(self) -> tuple[dict[str, str], list[str]]:
        """The files' paths, by their kind, and notes on them."""
        with self.lock:
            answers, table = self.answers, self.read.records.table
            paths = export_paths(table, answers.classes, self.store.exports())
            cautions = [_OUTDATED] * bool(answers.checking and not answers.measured)
            job = answers.lesson(), answers.all_labels().target, deepcopy(answers.checking), paths, cautions
        written, notes = self._learner.call(Learner.export, *job)
        for kind in paths.keys() - written.keys():  # of an earlier export, and no longer true
            try:
                paths[kind].unlink(missing_ok=True)
            except OSError as error:
                notes.append(f"{paths[kind].name} is out of date, but cannot be deleted: {error.strerror}.")
        checksums = {path.name: checksum(path) for path in written.values()}
        with self.lock:
            self.store.add_exports(checksums)
        if file_state(table.path) != self._opened:
            advice = "To take that in, run the command again"
            notes.insert(0, f"{table.path.name} has changed since it was opened. {advice}.")
        return {kind: str(path.absolute()) for kind, path in written.items()}, cautions + notes

    def _replay(self) -> Answers:
        return Answers(self.read.target, self._fingerprint, self.journal.steps.values())

    def _record(self, step: Step) -> None:
        self.journal.add(step)
        self.answers.apply(step)
        self._changed()

    def _changed(self) -> None:
        self.revision += 1
        self.lock.notify_all()

    def _refit(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._closed or self.fitted_revision < self.revision)
                if self._closed:
                    return
                revision, free = self.revision, self.open_rows
                free[list(self.answers.skipped)] = False
                job = self.answers.lesson(), free, set(self.answers.reviewed)
            try:
                snapshot, error = self._learner.call(Learner.advise, *job), ""
                with self.lock:
                    if snapshot.estimate and snapshot.estimate != self.snapshot.estimate:
                        self.store.add_estimate(snapshot.labels, *snapshot.estimate[:2])
            except ValueError as cause:
                snapshot, error = Snapshot(), str(cause)
            with self.lock:
                self.snapshot, self.error, self.fitted_revision = snapshot, error, revision
                self.lock.notify_all()

    def _is_news(self, name: str, description: str) -> bool:
        """Whether --classes adds anything. A class that has been renamed since does not come back."""
        name = self._spelled(name, sorted(self.answers.ever_named))
        return name not in self.answers.ever_named or (
            bool(description) and self.answers.classes.get(name) == ""
        )

    def _checked(self, rows: list[int]) -> list[int]:
        if not all(0 <= row < len(self.read.records) for row in rows):
            raise ValueError("The table has no such row.")
        return rows

    def _require_open(self, rows: list[int]) -> None:
        if not np.all(self.open_rows[self._checked(rows)]):
            raise ValueError(f"A row has a label by now, or awaits the check, so nothing was saved. {_STALE}")

    def _existing(self, name: str) -> str:
        if name not in self.answers.classes:
            raise ValueError(f"The class {name!r} has been renamed or merged. {_STALE}")
        return name

    def _class(self, name: str, is_new: bool) -> str:
        return self._spelled(name, list(self.answers.classes)) if is_new else self._existing(name)

    def _spelled(self, name: str, classes: list[str]) -> str:
        """A typed name as the class that a file's reader would take it for, or else as a new one."""
        name = " ".join(name.strip(PADDING).split())
        if not name or len(name) > _LONGEST_NAME or {"Cc", "Cs"} & set(map(category, name)):
            raise ValueError(
                f"A class needs a name of 1 to {_LONGEST_NAME} characters, none of them a control."
            )
        if plain(name) in self._markers:
            raise ValueError(f"{name!r} marks an unlabelled row in this table, so it cannot name a class.")
        (code,), names = read_answers([name], classes, [], False)
        if len(names) > MAX_CLASSES:
            raise ValueError(f"There can be at most {MAX_CLASSES:,} classes.")
        return names[code]
