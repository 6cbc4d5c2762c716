"""Test, then train, on rows of text. The results depend on the rows alone, not on how they were batched."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from fewlabel._typing import Features
from fewlabel.columns._stream import StreamEncoder
from fewlabel.tables._numbers import evident_mark
from fewlabel.tables._stream import Cells

# At these counts of rows, the columns are read afresh from all rows so far, which are then learned again.
READINGS = (1, 2, 4, 8, 16, 32, 128, 512, 2048)
_SLICE = 8192  # rows encoded at a time
# Rows are learned in blocks, so that most are predicted many at a time. A block ends with a new class, or
# when it exceeds this share of the labels so far or of the half-life, or at this many rows.
_SHARE, _MOST_ROWS = 0.02, 2048


@dataclass(slots=True)
class Example:
    line: int
    cells: list[str]  # of the features
    label: str | None
    fault: str | None = None
    predicted: str | None = None
    confidence: float | None = None


@dataclass
class StreamLearner:
    learner: Any
    names: list[str]
    given_mark: str | None  # of decimals, by the user
    usual_mark: str  # where the cells do not show one
    encoder: Any = None
    kinds: dict[str, str] = field(default_factory=dict)
    mark: str = "."
    gaps: list[str] = field(default_factory=list)  # words that stand for a missing number
    rows: int = 0
    labels: int = 0
    first: list[Example] = field(default_factory=list)  # until the last reading

    def __post_init__(self) -> None:
        self.late: list[Example] = []  # rows in which a later reading found a fault
        self.notes: dict[str, str] = {}  # for the user, by subject
        self._waiting: list[Features] = []
        self._waiting_labels: list[str | None] = []
        self._classes = set(getattr(self.learner, "classes_", []))

    def process(self, examples: list[Example]) -> None:
        """Give each its prediction or its fault, and learn from it."""
        start = 0
        while start < len(examples):
            room = min([_SLICE, *(count - 1 - self.rows for count in READINGS if count > self.rows + 1)])
            part = examples[start : start + room]
            if self.rows + 1 in READINGS:
                self._read_afresh([*self.first, part[0]])
            self._test_then_train(*self._encode(part))
            self.rows += len(part)
            self.first = self.first + list(map(copy.copy, part)) if self.rows < READINGS[-1] else []
            start += len(part)

    def finish(self) -> None:
        """A short stream's columns are read from all of it."""
        if self.first and self.rows not in READINGS:
            self._read_afresh(self.first)

    def model(self) -> Pipeline:
        """With every row so far learned. The stream's own blocks are not disturbed."""
        learner = copy.deepcopy(self.learner)
        if self._waiting:
            learner.partial_fit(_stack(self._waiting), np.array(self._waiting_labels, object))
        return make_pipeline(self.encoder, learner)

    def _read_afresh(self, sample: list[Example]) -> None:
        cells = Cells.of([example.cells for example in sample], self.names)
        evident = self.given_mark or evident_mark(cells.flat)
        self.mark = evident or self.usual_mark
        self.kinds = cells.kinds(self.mark)
        self.gaps = cells.gaps(self.kinds, self.mark)
        for word in self.gaps:
            self.notes[f"word {word}"] = f"{word[:40]!r} recurs among numbers, so it is read as missing."
        if not evident and cells.are_ambiguous(self.kinds, self.mark):
            self.notes["mark"] = f"{self.mark!r} is taken for the decimal mark. If it is not, pass --decimal."
        self.encoder = StreamEncoder().fit(cells.frame(self.kinds, self.mark, self.gaps)[0])
        self.learner, self._waiting, self._waiting_labels = clone(self.learner), [], []
        self._classes = set()
        sound = [example for example in self.first if example.fault is None]
        kept, features = self._encode(self.first)
        self.late += [example for example in sound if example.fault]
        self.labels = 0
        if kept:
            self._waiting, self._waiting_labels = [features], [example.label for example in kept]
            self._learn()

    def _encode(self, examples: list[Example]) -> tuple[list[Example], Features]:
        """Those without a fault, and their features."""
        if not examples:
            return [], None
        cells = Cells.of([example.cells for example in examples], self.names)
        frame, faults = cells.frame(self.kinds, self.mark, self.gaps)
        for place, fault in faults.items():
            examples[place].fault = fault
        kept = [example for place, example in enumerate(examples) if place not in faults]
        frame = frame.drop(index=list(faults))
        for name, unreadable in self.encoder.unreadable(frame).items():
            place = unreadable.argmax()
            self.notes.setdefault(
                f"column {name}",
                f"line {kept[place].line}: {frame[name].iloc[place][:40]!r} is unlike the rest of column "
                f"{name!r}. It is read as missing, as any more will be.",
            )
        return kept, self.encoder.transform(frame) if kept else None

    def _test_then_train(self, examples: list[Example], features: Features) -> None:
        start, rows = 0, len(self._waiting_labels)
        most = min(_MOST_ROWS, _SHARE * (self.learner.half_life or np.inf))
        labels = rows - self._waiting_labels.count(None)
        for stop, example in enumerate(examples, 1):
            rows += 1
            due = rows >= most
            if example.label is not None:
                labels += 1
                due |= labels > _SHARE * self.labels or example.label not in self._classes
            if due or stop == len(examples):
                self._predict(examples[start:stop], block := features[start:stop])
                self._waiting.append(block)
                self._waiting_labels += [example.label for example in examples[start:stop]]
                start = stop
            if due:
                self._learn()
                rows = labels = 0

    def _predict(self, examples: list[Example], features: Features) -> None:
        if self._classes:
            shares = self.learner.predict_proba(features)
            best = self.learner.classes_[shares.argmax(axis=1)].tolist()
            for example, label, share in zip(examples, best, shares.max(axis=1).tolist(), strict=True):
                example.predicted, example.confidence = label, share

    def _learn(self) -> None:
        self.learner.partial_fit(_stack(self._waiting), np.array(self._waiting_labels, object))
        self.labels += len(self._waiting_labels) - self._waiting_labels.count(None)
        self._waiting, self._waiting_labels, self._classes = [], [], set(self.learner.classes_)


def _stack(blocks: list[Features]) -> Features:
    if len(blocks) == 1:
        return blocks[0]
    return sp.vstack(blocks, "csr") if sp.issparse(blocks[0]) else np.vstack(blocks)
