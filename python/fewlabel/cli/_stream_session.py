"""One run of `fewlabel stream`: its labels, its output, its checkpoints and its summary."""

import argparse
import csv
import io
import json
import os
import sys
from collections import Counter
from contextlib import redirect_stdout
from typing import Any

import pyarrow as pa

from fewlabel._utils import replacing
from fewlabel.cli._messages import tell
from fewlabel.cli._options import make_model
from fewlabel.cli._stream_learner import READINGS, Example, StreamLearner
from fewlabel.cli._summary import Summary
from fewlabel.columns import PADDING, TEXT, fold, plain
from fewlabel.labels import MARKER, is_blank
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ
from fewlabel.storage import load, read_about, save
from fewlabel.tables import (
    Row,
    RowReader,
    find_column,
    find_heading,
    inert,
    is_nameless,
    split_lists,
    unique_names,
)
from fewlabel.workflows import (
    MAX_CLASSES,
    RESULTS,
    headless_width,
    name_results,
    result_columns,
    used_columns,
)

METHODS = {"codebook": OnlineCodebook, "lvq": OnlineLVQ}
_KEPT = ("mark", "gaps", "rows", "labels")  # of a `StreamLearner`, in a checkpoint


class Session:
    def __init__(self, options: argparse.Namespace, reader: RowReader, sources: list[os.stat_result]) -> None:
        self._options, self._reader, self._sources = options, reader, sources
        self._counts = Counter[str]()
        self._saved = True
        self._told: set[str] = set()  # the subjects of the learner's notes
        self._names: list[str] = []  # of the input's columns, once its header has come
        self._labels: dict[str, str | None] = {}  # what each cell seen in the target means to the model
        self._spellings: dict[str, str] = {}  # of the model's classes
        self._cells: dict[str, str] = {}  # the same, as they are written
        self._unlabeled: list[str] | None = options.unlabeled
        self._earlier_rows, self._skipped_minus_one = 0, False
        self._earlier_width: int | None = None
        self._learner = self._resume() if options.model.exists() else None

    def _resume(self) -> StreamLearner:
        options, about = self._options, read_about(self._options.model)
        if "stream" not in about:
            raise ValueError(f"{options.model} was not written by fewlabel stream. Name another --model.")
        kept, (encoder, learner) = about["stream"], load(options.model)
        afresh = "To start afresh, name another --model."
        if fold(options.target) not in (fold(about["target"]), about["target"].removeprefix("column")):
            raise ValueError(f"{options.model} predicts {about['target']!r}. {afresh}")
        if options.method in METHODS and METHODS[options.method].__name__ != type(learner).__name__:
            raise ValueError(f"{options.model} was begun with another --method. {afresh}")
        learner.set_params(n_jobs=options.jobs, half_life=options.half_life or learner.half_life)
        self._spellings, self._earlier_rows = about["spellings"], kept["rows_read"]
        self._unlabeled = kept["unlabeled"] if options.unlabeled is None else options.unlabeled
        self._skipped_minus_one, self._earlier_width = kept["skipped_minus_one"], about.get("width")
        first = [Example(0, cells, label, "reported") for cells, label in kept["first_rows"]]
        tell(f"Resuming from {options.model}, after {self._earlier_rows:,} rows.")
        return StreamLearner(
            learner, list(kept["kinds"]), options.decimal or kept["given_mark"], kept["mark"], encoder,
            first=first, erased=kept.get("erased", {}), **{key: kept[key] for key in _KEPT},
        )  # fmt: skip

    def _begin(self) -> StreamLearner:
        """Match the header to the options and the model, and write it out."""
        options, header = self._options, self._reader.header
        self._names = names = unique_names(header)
        self._target = find_heading(options.target, header)
        ignored = {find_column(name, names) for name in split_lists(options.ignore, names)}
        if (learner := self._learner) is None:
            left_out = {self._target, *ignored, *result_columns(names)}
            used = [
                name
                for name, given in zip(names, header, strict=True)
                if not is_nameless(given) and name not in left_out
            ]
            if not used:
                raise ValueError("The input has no column left to learn from.")
            model = make_model(METHODS.get(options.method, OnlineCodebook), options)
            model.set_params(verbose=False, half_life=options.half_life)
            learner = StreamLearner(
                model, used, options.decimal, "," if self._reader.delimiter == ";" else "."
            )
        elif both := ignored & set(learner.names):
            raise ValueError(f"{options.model} learns from {both.pop()!r}, so that cannot be ignored now.")
        elif self._earlier_width not in (None, headless_width(names)):
            raise ValueError(
                f"{options.model} needs --no-header and {self._earlier_width} columns, as before."
            )
        self._places = [names.index(find_column(name, names)) for name in learner.names]
        results = name_results(self._target, RESULTS[:2], names)
        added = [name for name in results if name not in names]
        self._result_places, self._padding = (
            [(names + added).index(name) for name in results],
            [""] * len(added),
        )
        if not (options.json or options.no_header):
            self._write_csv([header + _inert(added)])
        return learner

    def take(self, rows: list[Row]) -> None:
        """Predict, print and learn."""
        if self._reader.header and not self._names:
            self._learner = self._begin()
        if not rows or self._learner is None:
            return
        target, withheld = self._names.index(self._target), []
        examples = [
            Example(row.line, [row.cells[place] for place in self._places], None, row.fault) for row in rows
        ]
        for row, example in zip(rows, examples, strict=True):
            if not row.fault:
                cell = row.cells[target]
                example.label = (
                    self._labels[cell] if cell in self._labels else self._read_label(cell, row.line)
                )
            if self._is_in_doubt:
                withheld.append(example)
        self._learner.process([example for example in examples if not example.fault])
        for example in withheld:
            example.predicted = example.confidence = None
        self._saved = False
        self._tally(examples)
        self._print(rows, examples)

    @property
    def _is_in_doubt(self) -> bool:
        """Whether -1 may have been meant as the second of two classes."""
        return self._skipped_minus_one and self._unlabeled is None and self._spellings.keys() == {"1"}

    def _read_label(self, cell: str, line: int) -> str | None:
        """A stream cannot count its blanks first, so the usual markers are unlabelled by default."""
        spelling = cell.strip(PADDING)
        value = plain(spelling)
        label: str | None = repr(value) if is_blank(value) else value  # estimators take "nan" for a blank
        if not value or value in [plain(marker.strip()) for marker in self._unlabeled or []]:
            label = None
        elif self._unlabeled is None and MARKER.fullmatch(value):
            tell(f"line {line}: {value!r} is read as unlabelled. If it is a class, pass --unlabeled=''.")
            label, self._skipped_minus_one = None, self._skipped_minus_one or value == "-1"
        elif label is not None and label not in self._spellings:
            if len(self._spellings) == MAX_CLASSES:
                raise ValueError(
                    f"line {line}: column {self._target!r} has over {MAX_CLASSES:,} different values, so it "
                    "looks like a measurement or an identifier."
                )
            if alike := [known for known in self._spellings.values() if fold(known) == fold(value)]:
                tell(f"line {line}: {spelling!r} is a new class, although it looks like {alike[0]!r}.")
            self._spellings[label] = spelling
        self._labels[cell] = label
        return label

    def _tally(self, examples: list[Example]) -> None:
        labelled = [example for example in examples if example.label is not None and not example.fault]
        self._counts.update(
            rows=len(examples),
            labelled=len(labelled),
            correct=sum(example.predicted == example.label for example in labelled),
        )
        self._report([example for example in examples if example.fault])

    def _report(self, bad: list[Example]) -> None:
        assert self._learner is not None
        for subject, note in self._learner.notes.items():
            if subject not in self._told:
                self._told.add(subject)
                tell(note)
        late, self._learner.late = self._learner.late, []
        for example in sorted([*late, *bad], key=lambda example: example.line):
            tell(f"line {example.line}: {example.fault}. The row is not learned.")
            self._counts["bad"] += 1

    def _print(self, rows: list[Row], examples: list[Example]) -> None:
        assert self._learner is not None
        mark = "," if self._learner.mark == "," != self._reader.delimiter else "."
        if self._options.json:
            self._write(
                "".join(json.dumps(_as_json(example, self._spellings)) + "\n" for example in examples)
            )
            return
        first, second = self._result_places
        if len(self._cells) < len(self._spellings):
            self._cells = dict(zip(self._spellings, _inert(list(self._spellings.values())), strict=True))
        for row, example in zip(rows, examples, strict=True):
            row.cells += self._padding
            if example.predicted is None:
                row.cells[first] = row.cells[second] = ""
            else:
                row.cells[first] = self._cells[example.predicted]
                row.cells[second] = f"{example.confidence:.3f}".replace(".", mark)
        self._write_csv([row.cells for row in rows])

    def _write_csv(self, rows: list[list[str]]) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self._reader.delimiter, lineterminator="\n").writerows(rows)
        self._write(text.getvalue())

    def _write(self, text: str) -> None:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it ends
            self.save()
            raise ValueError(
                f"Standard output was closed. {self._options.model} has what was learned."
            ) from error

    def save(self) -> bool:
        """Write a checkpoint, if there is anything new."""
        learner = self._learner
        if self._saved or learner is None or learner.encoder is None:
            return False
        model, (first_rows, erased) = learner.model(), learner.for_checkpoint()
        about = {
            "target": self._target,
            "columns": used_columns(model),
            "spellings": self._spellings,
            "width": headless_width(self._names),
            "stream": {
                "rows_read": self._earlier_rows + self._counts["rows"],
                "unlabeled": self._unlabeled,
                "skipped_minus_one": self._skipped_minus_one,
                "given_mark": learner.given_mark,
                "first_rows": first_rows,
                "erased": erased,
                "kinds": dict(learner.encoder.columns_),
                **{key: getattr(learner, key) for key in _KEPT},
            },
        }
        with replacing(self._options.model, self._sources) as scratch:
            save(model, scratch, about=about)
        self._saved = True
        return True

    def finish(self) -> None:
        """The last checkpoint, and the summary."""
        counts, readings = self._counts, {}
        if self._learner is not None and counts["rows"] and self._learner.encoder is not None:
            self._learner.finish()
            self._report([])
            self._saved, readings = False, self._learner.encoder.columns_
            self.save()
        if self._is_in_doubt:
            raise ValueError(
                "The labels were only -1 and 1, and -1 was read as unlabelled. If it is a class, start "
                "again with a new --model and --unlabeled=''; if not, pass --unlabeled=-1."
            )
        accuracy = counts["correct"] / counts["labelled"] if counts["labelled"] else None
        summary = Summary()
        summary.add(
            f"Read {counts['rows']:,} rows: {counts['labelled']:,} labelled, {counts['bad']:,} bad.",
            rows=counts["rows"], labeled=counts["labelled"], bad=counts["bad"],
        )  # fmt: skip
        if readings:
            summary.add_columns(readings)
            if self._learner and not self._learner.first:
                summary.add(f"  (as in the first {READINGS[-1]:,} rows)")
        line = (
            None
            if accuracy is None
            else f"Labelled rows predicted right before they were learned: {accuracy:.1%}."
        )
        summary.add(line, accuracy=accuracy, classes=sorted(self._spellings.values()))
        if readings:
            summary.add_files(model=self._options.model)
        with redirect_stdout(sys.stderr):
            summary.show(self._options.json)


def _inert(texts: list[str]) -> list[str]:
    return inert(pa.array(texts, TEXT)).to_pylist()


def _as_json(example: Example, spellings: dict[str, str]) -> dict[str, Any]:
    confidence = None if example.confidence is None else round(example.confidence, 3)
    result = {
        "line": example.line,
        "predicted": spellings.get(example.predicted or ""),
        "confidence": confidence,
    }
    return result | {"error": example.fault} if example.fault else result
