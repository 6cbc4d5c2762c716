"""What the steps so far amount to: the classes, the labels and the random check."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array
from fewlabel.verification import Check, CheckResult, read_record
from fewlabel.workflows._target import Target, model_labels
from fewlabel.workflows.project._journal import Step


class Lesson(NamedTuple):
    """What a model is fitted on."""

    target: Target
    named: dict[str, str]  # the classes that have a description or no label, as --classes gives them

    def equals(self, other: "Lesson") -> bool:
        alike = self.named == other.named and self.target.classes == other.target.classes
        return alike and np.array_equal(self.target.codes, other.target.codes)


@dataclass
class Checking:
    check: Check
    answers: dict[int, str | None] = field(default_factory=dict)  # by row; None for one that was skipped

    @property
    def waiting(self) -> list[int]:
        return [row for row in self.check.rows.tolist() if row >= 0 and row not in self.answers]

    def result(self) -> CheckResult | None:
        """Once it is complete, unless every row was skipped."""
        given = [self.answers.get(row) for row in self.check.rows.tolist()]
        if self.waiting or not any(given):
            return None
        names = list(dict.fromkeys([*self.check.classes.tolist(), *filter(None, given)]))
        return self.check.score_codes(np.array([names.index(one) if one else -1 for one in given]), names)


class Answers:
    """Each kind of step is the method of its name. A step on a row that is gone has no effect on the row."""

    def __init__(self, given: Target, fingerprint: str, steps: Iterable[Step]) -> None:
        self.classes = dict.fromkeys(given.classes, "")  # with descriptions, in the order of their making
        self.codes = given.codes.copy()  # positions among them
        self.ever_named = set(given.classes)
        self.skipped: dict[int, None] = {}  # the latest last
        self.passed: dict[int, set[str]] = {}  # rows that were unticked, and for which classes
        self.reviewed: set[int] = set()
        self.checking: Checking | None = None
        self.checks = 0  # that were drawn
        # The model that a check measures stays as it was, until something else is taught.
        self.measured: Lesson | None = None
        self._fingerprint = fingerprint
        for step in steps:
            self.apply(step)

    def apply(self, step: Step) -> None:
        getattr(self, f"_{step['kind']}")(**{key: value for key, value in step.items() if key != "kind"})

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]

    def label_of(self, row: int) -> str:
        return list(self.classes)[self.codes[row]]

    def all_labels(self) -> Lesson:
        names = [name for _, name in sorted(zip(model_labels(list(self.classes)), self.classes, strict=True))]
        places = {name: code for code, name in enumerate(names)}
        codes = np.array([*map(places.get, self.classes), -1])[self.codes]
        sizes = dict(zip(self.classes, self.counts, strict=True))
        named = {name: text for name, text in self.classes.items() if text or not sizes[name]}
        return Lesson(Target(names, codes, []), named)

    def lesson(self) -> Lesson:
        return self.measured or self.all_labels()

    def _code(self, name: str) -> int:
        self.classes.setdefault(name, "")
        self.ever_named.add(name)
        return list(self.classes).index(name)

    def _classes(self, named: dict[str, str]) -> None:
        self.classes |= named
        self.ever_named |= set(named)
        self.measured = None

    def _label(self, rows: list[int], label: str, passed: Iterable[int] = ()) -> None:
        code, rows = self._code(label), _present(rows)
        if np.any(self.codes[rows] != code):
            self.codes[rows], self.measured = code, None
        for row in _present(passed):
            self.passed.setdefault(row, set()).add(label)

    def _review(self, rows: list[int], label: str) -> None:
        self._label(rows, label)
        self.reviewed.update(_present(rows))

    def _skip(self, rows: list[int]) -> None:
        for row in _present(rows):
            self.skipped[row] = self.skipped.pop(row, None)

    def _rename(self, old: str, new: str, description: str) -> None:
        self._code(old)
        if new != old and new in self.classes:  # the file has gained that class since
            self._merge(old, new)
            return
        renamed = {old: new}
        self.classes = {renamed.get(name, name): text for name, text in self.classes.items()}
        self._classes({new: description})
        self.passed = {row: {renamed.get(one, one) for one in own} for row, own in self.passed.items()}
        if checking := self.checking:
            names = np.array([renamed.get(name, name) for name in checking.check.classes], object)
            answers = {row: one and renamed.get(one, one) for row, one in checking.answers.items()}
            self.checking = Checking(replace(checking.check, classes=names), answers)

    def _merge(self, old: str, new: str | None) -> None:
        """Without `new`, the class is removed. A check measured other classes, so it ends."""
        code = self._code(old)
        if new is not None:
            self.codes[self.codes == code] = self._code(new)
        elif self.counts[code]:  # the file has gained such labels since
            return
        self.codes[self.codes > code] -= 1
        del self.classes[old]
        self.checking = self.measured = None

    def _check(self, rows: list[int], record: list[str], fingerprint: str) -> None:
        self.checks += 1
        self.checking = Checking(replace(read_record(record)[0], rows=np.array(rows)))
        self.measured = self.all_labels() if fingerprint == self._fingerprint else None

    def _answer(self, rows: list[int], label: str | None) -> None:
        if label is not None:
            self.codes[_present(rows)] = self._code(label)
        if self.checking:
            self.checking.answers |= dict.fromkeys(_present(rows), label)


def _present(rows: Iterable[int]) -> list[int]:
    return [row for row in rows if row >= 0]
