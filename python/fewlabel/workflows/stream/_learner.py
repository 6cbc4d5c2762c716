"""Test, then train, on rows of text. The results depend on the rows alone, not on how they were batched."""

import copy
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from fewlabel._utils import Features
from fewlabel.columns import SET_ASIDE, STREAM, TEXT, Arrow, Source, StreamEncoder, rows_as_frame, shown_mark
from fewlabel.workflows._options import StreamOptions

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
    options: StreamOptions
    encoder: Any = None
    mark: str = "."
    gaps: list[str] = field(default_factory=list)  # words that stand for a missing number
    erased: dict[str, int] = field(default_factory=dict)  # by column, the first rows that lost its cell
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

    def for_checkpoint(self) -> tuple[list[list[Any]], dict[str, int]]:
        """The first rows without their cells in set-aside columns, which may name people; and `erased`."""
        aside = [name for name in self.names if self.encoder.columns_[name].startswith(SET_ASIDE)]
        kept = [name not in aside for name in self.names]
        rows = [[np.where(kept, np.array(one.cells, object), "").tolist(), one.label] for one in self.first]
        return rows, self.erased | dict.fromkeys(aside, len(rows)) if rows else {}

    @property
    def _source(self) -> Source:
        base = self.options.table.parent if self.options.table else Path()
        folders = base, *self.options.pictures
        return replace(STREAM, mark=self.given_mark, usual_mark=self.mark, base=base, folders=folders)

    def _read_afresh(self, sample: list[Example]) -> None:
        flat = _flatten(sample)
        shown = rows_as_frame(flat, self.names, STREAM).agreed(shown_mark)
        self.mark = self.given_mark or shown or self.usual_mark
        frame = replace(rows_as_frame(flat, self.names, self._source), n_jobs=self.options.jobs)
        self.encoder = StreamEncoder(self.options.encoder).fit(frame, erased=self.erased)
        numeric = [cells for cells in frame.columns if cells.mark]
        strays = Counter(word for cells in numeric for word in cells.text.take(cells.unreadable).to_pylist())
        self.gaps = sorted(word for word, count in strays.items() if count > 1)
        if any(cells.assumed for cells in numeric):
            self.notes["mark"] = f"{self.mark!r} is taken for the decimal mark. If it is not, pass --decimal."
        for word in [*self.gaps, *self.encoder.flagged_words]:
            note = f"{word[:40]!r} recurs among numbers, so it is no slip, and stands for a missing one."
            self.notes[f"word {word}"] = note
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
        frame = self.encoder.frame_of(_flatten(examples), self.names, self._source)
        features = self.encoder.transform(replace(frame, n_jobs=self.options.jobs))
        sound = np.ones(len(examples), bool)
        for cells in frame.visited:
            for place in cells.unreadable.tolist():
                example, word = examples[place], cells.text[place].as_py()
                if cells.faults:
                    example.fault, sound[place] = (
                        f"{word!r:.200} gives no picture ({cells.faults[word]})",
                        False,
                    )
                elif not cells.mark:
                    fault = f"line {example.line}: {word[:40]!r} is unlike the rest of column {cells.name!r}"
                    self.notes.setdefault(f"column {cells.name}", f"{fault}. Such cells are read as missing.")
                elif sound[place] and word not in self.gaps:
                    example.fault = f"{word[:40]!r} in column {cells.name!r} is no number"
                    sound[place] = False
        return list(compress(examples, sound)), features if sound.all() else features[sound]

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
            probabilities = self.learner.predict_proba(features)
            best = self.learner.classes_[probabilities.argmax(axis=1)].tolist()
            for example, label, most in zip(examples, best, probabilities.max(axis=1).tolist(), strict=True):
                example.predicted, example.confidence = label, most

    def _learn(self) -> None:
        self.learner.partial_fit(_stack(self._waiting), np.array(self._waiting_labels, object))
        self.labels += len(self._waiting_labels) - self._waiting_labels.count(None)
        self._waiting, self._waiting_labels, self._classes = [], [], set(self.learner.classes_)


def _flatten(examples: list[Example]) -> Arrow:
    return pa.array(list(chain.from_iterable(example.cells for example in examples)), TEXT)


def _stack(blocks: list[Features]) -> Features:
    if len(blocks) == 1:
        return blocks[0]
    return sp.vstack(blocks, "csr") if sp.issparse(blocks[0]) else np.vstack(blocks)
