"""One run over a stream: its labels, its output, its checkpoints and its outcome."""

import csv
import errno
import io
import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TextIO

import pyarrow as pa

from fewlabel import tables
from fewlabel.columns import PADDING, TEXT, fold, plain
from fewlabel.labels import MARKER, is_blank
from fewlabel.prototypes import OnlineCodebook
from fewlabel.storage import load, read_about
from fewlabel.tables import RESULTS, Row, RowReader
from fewlabel.workflows._options import StreamOptions
from fewlabel.workflows._outcome import Outcome, StreamFacts
from fewlabel.workflows._output import save_model
from fewlabel.workflows._target import MAX_CLASSES
from fewlabel.workflows.stream._learner import READINGS, Example, StreamLearner

_KEPT = ("mark", "gaps", "rows", "labels")  # of a `StreamLearner`, in a checkpoint


@dataclass
class Session:
    _options: StreamOptions
    _reader: RowReader
    _sources: list[os.stat_result]
    _sink: TextIO
    _tell: Callable[[str], None]

    def __post_init__(self) -> None:
        self._counts = Counter[str]()
        self._saved = True
        self._told: set[str] = set()  # the subjects of the learner's notes
        self._names: list[str] = []  # of the input's columns, once its header has come
        self._labels: dict[str, str | None] = {}  # what each cell seen in the target means to the model
        self._spellings: dict[str, str] = {}  # of the model's classes
        self._unlabeled: list[str] | None = self._options.unlabeled
        self._earlier_rows, self._skipped_minus_one = 0, False
        self._earlier_width: int | None = None
        self._learner = self._resume() if self._options.model.exists() else None

    def _resume(self) -> StreamLearner:
        options, about = self._options, read_about(self._options.model)
        if "stream" not in about:
            raise ValueError(f"{options.model} was not written by fewlabel stream. Name another --model.")
        kept, (encoder, learner) = about["stream"], load(options.model)
        afresh = "To start afresh, name another --model."
        if fold(options.target) not in (fold(about["target"]), about["target"].removeprefix("column")):
            raise ValueError(f"{options.model} predicts {about['target']!r}. {afresh}")
        if options.estimator not in (None, type(learner)):
            raise ValueError(f"{options.model} was begun with another --method. {afresh}")
        if (options.encoder or encoder.encoder or "none") != (encoder.encoder or "none"):
            raise ValueError(f"{options.model} was begun with another --encoder. {afresh}")
        learner.set_params(n_jobs=options.jobs, half_life=options.half_life or learner.half_life)
        self._spellings, self._earlier_rows = about["spellings"], kept["rows_read"]
        self._unlabeled = kept["unlabeled"] if options.unlabeled is None else options.unlabeled
        self._skipped_minus_one, self._earlier_width = kept["skipped_minus_one"], about.get("width")
        self._tell(f"Resuming from {options.model}, after {self._earlier_rows:,} rows.")
        state = {key: kept[key] for key in _KEPT} | {"erased": kept.get("erased", {})}
        state["first"] = [Example(0, cells, label, "reported") for cells, label in kept["first_rows"]]
        given_mark = options.reading.decimal_mark or kept["given_mark"]
        options = replace(options, encoder=encoder.encoder)
        return StreamLearner(
            learner, list(kept["kinds"]), given_mark, kept["mark"], options, encoder, **state
        )

    def _begin(self) -> StreamLearner:
        """Match the header to the options and the model, and write it out."""
        options, header = self._options, self._reader.header
        self._names = names = tables.unique_names(header)
        self._target = tables.find_heading(options.target, header)
        ignored = {tables.find_column(name, names) for name in tables.split_lists(options.ignore, names)}
        if (learner := self._learner) is None:
            left_out = {self._target, *ignored, *tables.result_columns(names)}
            named = [name for name, given in zip(names, header, strict=True) if not tables.is_nameless(given)]
            used = [name for name in named if name not in left_out]
            if not used:
                raise ValueError("The input has no column left to learn from.")
            model = options.make_learner(OnlineCodebook)
            model.set_params(verbose=False, half_life=options.half_life)
            usual_mark = "," if self._reader.delimiter == ";" else "."
            learner = StreamLearner(model, used, options.reading.decimal_mark, usual_mark, options)
        elif both := ignored & set(learner.names):
            raise ValueError(f"{options.model} learns from {both.pop()!r}, so that cannot be ignored now.")
        elif self._earlier_width not in (None, tables.headless_width(names)):
            raise ValueError(f"{options.model} needs --no-header and {self._earlier_width} columns again.")
        self._places = [names.index(tables.find_column(name, names)) for name in learner.names]
        results = tables.name_results(self._target, RESULTS[:2], names)
        added = [name for name in results if name not in names]
        self._result_places = [(names + added).index(name) for name in results]
        self._padding = [""] * len(added)
        if options.reading.has_header and not options.json:
            self._write_csv([header + _inert(*added)])
        return learner

    def take(self, rows: list[Row]) -> None:
        """Predict, print and learn."""
        if self._reader.header and not self._names:
            self._learner = self._begin()
        if not rows or self._learner is None:
            return
        target, examples, withheld = self._names.index(self._target), [], []
        for row in rows:
            cell, cells = row.cells[target], [row.cells[place] for place in self._places]
            if not (row.fault or cell in self._labels):
                self._labels[cell] = self._read_label(cell, row.line)
            examples.append(Example(row.line, cells, None if row.fault else self._labels[cell], row.fault))
            if self._is_in_doubt:
                withheld.append(examples[-1])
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
            self._tell(f"line {line}: {value!r} is read as unlabelled. For a class, pass --unlabeled=''.")
            label, self._skipped_minus_one = None, self._skipped_minus_one or value == "-1"
        elif label is not None and label not in self._spellings:
            if len(self._spellings) == MAX_CLASSES:
                raise ValueError(
                    f"line {line}: column {self._target!r} has over {MAX_CLASSES:,} different values, so it "
                    "looks like a measurement or an identifier."
                )
            if alike := [known for known in self._spellings.values() if fold(known) == fold(value)]:
                self._tell(f"line {line}: {spelling!r} is a new class, although it looks like {alike[0]!r}.")
            self._spellings[label] = spelling
        return label

    def _tally(self, examples: list[Example]) -> None:
        labelled = [example for example in examples if example.label is not None and not example.fault]
        correct = sum(example.predicted == example.label for example in labelled)
        self._counts.update(rows=len(examples), labelled=len(labelled), correct=correct)
        self._report([example for example in examples if example.fault])

    def _report(self, bad: list[Example]) -> None:
        assert self._learner is not None
        for subject, note in self._learner.notes.items():
            if subject not in self._told:
                self._told.add(subject)
                self._tell(note)
        late, self._learner.late = self._learner.late, []
        for example in sorted([*late, *bad], key=lambda example: example.line):
            self._tell(f"line {example.line}: {example.fault}. The row is not learned.")
            self._counts["bad"] += 1

    def _print(self, rows: list[Row], examples: list[Example]) -> None:
        assert self._learner is not None
        mark = "," if self._learner.mark == "," != self._reader.delimiter else "."
        if self._options.json:
            self._write("".join(json.dumps(_as_json(each, self._spellings)) + "\n" for each in examples))
            return
        first, second = self._result_places
        written = dict(zip(self._spellings, _inert(*self._spellings.values()), strict=True))
        for row, example in zip(rows, examples, strict=True):
            row.cells += self._padding
            if example.predicted is None:
                row.cells[first] = row.cells[second] = ""
            else:
                row.cells[first] = written[example.predicted]
                row.cells[second] = f"{example.confidence:.3f}".replace(".", mark)
        self._write_csv([row.cells for row in rows])

    def _write_csv(self, rows: list[list[str]]) -> None:
        delimiter = self._reader.delimiter
        text = "\n".join(map(delimiter.join, rows)) + "\n"
        if '"' in text or "\r" in text or text.count(delimiter) + text.count("\n") > sum(map(len, rows)):
            csv.writer(quoted := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
            text = quoted.getvalue()
        self._write(text)

    def _write(self, text: str) -> None:
        try:
            self._sink.write(text)
            self._sink.flush()
        except OSError as error:
            self.save()
            if error.errno == errno.EINVAL:  # how Windows reports a closed pipe
                raise BrokenPipeError from error
            raise

    def save(self) -> bool:
        """Write a checkpoint, if there is anything new."""
        learner = self._learner
        if self._saved or learner is None or learner.encoder is None:
            return False
        model, (first_rows, erased) = learner.model(), learner.for_checkpoint()
        state = {
            "rows_read": self._earlier_rows + self._counts["rows"],
            "unlabeled": self._unlabeled,
            "skipped_minus_one": self._skipped_minus_one,
            "given_mark": learner.given_mark,
            "first_rows": first_rows,
            "erased": erased,
            "kinds": dict(learner.encoder.columns_),
            **{key: getattr(learner, key) for key in _KEPT},
        }
        path, width = self._options.model, tables.headless_width(self._names)
        save_model(model, path, self._sources, self._target, self._spellings, width=width, stream=state)
        self._saved = True
        return True

    def finish(self) -> Outcome:
        """Write the last checkpoint."""
        counts, learner, readings, sample = self._counts, self._learner, None, None
        if learner is not None and counts["rows"] and learner.encoder is not None:
            learner.finish()
            self._report([])
            self._saved, readings = False, dict(learner.encoder.columns_)
            sample = None if learner.first else READINGS[-1]
            self.save()
        if self._is_in_doubt:
            raise ValueError(
                "The labels were only -1 and 1, and -1 was read as unlabelled. If it is a class, start "
                "again with a new --model and --unlabeled=''; if not, pass --unlabeled=-1."
            )
        accuracy = counts["correct"] / counts["labelled"] if counts["labelled"] else None
        return Outcome(
            rows=counts["rows"],
            labeled=counts["labelled"],
            bad=counts["bad"],
            written={"model": self._options.model if readings else None},
            columns=readings,
            stream=StreamFacts(sorted(self._spellings.values()), accuracy, sample),
        )


@lru_cache(maxsize=1)
def _inert(*texts: str) -> list[str]:
    return tables.inert(pa.array(texts, TEXT)).to_pylist()


def _as_json(example: Example, spellings: dict[str, str]) -> dict[str, Any]:
    confidence = None if example.confidence is None else round(example.confidence, 3)
    predicted = spellings.get(example.predicted or "")
    result = {"line": example.line, "predicted": predicted, "confidence": confidence}
    return result | {"error": example.fault} if example.fault else result
