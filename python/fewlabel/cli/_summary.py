"""What a command tells its user, in words or as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto import AutoClassifier
from fewlabel.cli._messages import printable
from fewlabel.columns import some

_LONGEST_LIST = 30


class Summary:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._facts: dict[str, Any] = {"notes": []}

    def add(self, line: str | None = None, **facts: Any) -> None:
        """A line for people, and the same for programs."""
        self._lines += [line] if line else []
        self._facts |= facts

    def note(self, *notes: str) -> None:
        self._lines += notes
        self._facts["notes"] += notes

    def add_columns(self, readings: Mapping[Any, str]) -> None:
        """How each column was read, those alike together."""
        alike: dict[str, list[str]] = {}
        for name, reading in readings.items():
            alike.setdefault(reading, []).append(name)
        self.add("Columns:", columns=dict(readings))
        lines = [f"  {some(names)}: {reading.replace(': ', ', ')}" for reading, names in alike.items()]
        self._add_list(lines)

    def add_classes(self, classes: Sequence[str], given: Array, predicted: Array) -> None:
        """Both hold codes; `given` has -1 where a row had no label."""
        old, new = (
            np.bincount(codes, minlength=len(classes)).tolist()
            for codes in (given[given >= 0], predicted[given < 0])
        )
        self.add_class_counts(classes, old, new)

    def add_class_counts(self, classes: Sequence[str], old: Sequence[int], new: Sequence[int]) -> None:
        counts = {label: {"given": a, "new": b} for label, a, b in zip(classes, old, new, strict=True)}
        shown = ["given", "new"] if any(old) else ["new"]
        self.add("".join(f"{key:>10}" for key in shown) + "  class", classes=counts)
        self._add_list(
            ["".join(f"{count[key]:10,}" for key in shown) + f"  {label}" for label, count in counts.items()]
        )

    def add_estimates(self, learner: AutoClassifier, *, any_unlabeled: bool) -> None:
        accuracy, gain = float(learner.estimated_accuracy_), float(learner.gain_)
        low, high = map(float, learner.accuracy_interval_)
        subject = "of the new labels" if any_unlabeled else "on new rows"
        line = f"Estimated accuracy {subject}: {accuracy:.0%} (90% interval: {low:.0%} to {high:.0%})."
        self.add(line, estimated_accuracy=accuracy, accuracy_interval=[low, high])
        self.add(f"Estimated gain over the labelled rows alone: {100 * gain:+.1f} points.", gain=gain)

    def _add_list(self, lines: list[str]) -> None:
        self._lines += lines[:_LONGEST_LIST]
        if len(lines) > _LONGEST_LIST:
            self._lines.append(f"  and {len(lines) - _LONGEST_LIST:,} more, which --json lists")

    def add_files(self, **paths: object) -> None:
        written = {name: str(path) for name, path in paths.items() if path is not None}
        self.add(f"Wrote {', '.join(written.values())}.", **written)

    def show(self, as_json: bool) -> None:
        print(json.dumps(self._facts, indent=2) if as_json else "\n".join(map(printable, self._lines)))
