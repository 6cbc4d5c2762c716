"""What a workflow found and wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fewlabel.verification import Check, CheckResult, expected_totals

NEXT_LABELS = 50


def measured_facts(result: CheckResult, wanted: float) -> dict[str, Any]:
    """As plain values, for JSON."""
    names = "checked", "skipped", "level", "accuracy", "accuracy_interval"
    return {name: getattr(result, name) for name in names} | {
        "predicted_rows": result.rows,
        "classes": result.classes.astype(object).where(result.classes.notna(), None).to_dict("index"),
        "confusion": {name: row[row > 0].to_dict() for name, row in result.confusion.iterrows()},
        "wanted_accuracy": wanted,
        "threshold": result.threshold(wanted),
        "accepted_share": result.accepted_share(wanted),
    }


class Place(NamedTuple):
    file: str | None  # within a folder
    row: int  # as a spreadsheet shows the output; in Parquet, from 1


class Estimate(NamedTuple):
    accuracy: float
    interval: tuple[float, float]
    gain: float  # over the labelled rows alone

    @classmethod
    def of(cls, model: Any) -> "Estimate":
        low, high = map(float, model.accuracy_interval_)
        return cls(float(model.estimated_accuracy_), (low, high), float(model.gain_))


class StreamFacts(NamedTuple):
    classes: list[str]
    accuracy: float | None  # on labelled rows, before they were learned
    sample: int | None  # the first rows, by which alone the columns were read


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A fact is None where the run has no such thing."""

    rows: int
    notes: Sequence[str] = ()  # the decisions taken, as sentences
    written: dict[str, Path | None]  # by the name of their option
    added: Sequence[str] = ()  # the names of the result columns
    model: Any = None  # takes a raw frame
    labeled: int | None = None
    files: int | None = None  # of a folder
    sample: int | None = None  # the rows learned from, if not all
    bags: int | None = None
    bagged: int | None = None  # the rows in them
    bad: int | None = None  # the rows of a stream that could not be read
    columns: Mapping[Any, str] | None = None  # how each was read
    totals: pd.DataFrame | None = None  # by class: "given" and "new" labels, and sums over the new
    checks_labels: bool = True
    suspects: list[Place] | None = None  # worst first
    upcoming: list[Place] | None = None  # the rows to label next, best first
    unreached: int | None = None  # rows that no label speaks for, which the column of that name marks
    stream: StreamFacts | None = None
    check: Check | None = None  # that was drawn
    to_check: list[Place] | None = None  # its rows
    measured: tuple[CheckResult, float] | None = None  # with the accuracy that the threshold is to promise

    @property
    def cautions(self) -> list[str] | None:
        return getattr(self.model, "cautions_", None)

    @property
    def estimate(self) -> Estimate | None:
        return Estimate.of(self.model) if hasattr(self.model, "estimated_accuracy_") else None

    @property
    def expected(self) -> pd.DataFrame | None:
        """The totals of the unlabelled rows, if the model is one whose probabilities are calibrated."""
        if not self.estimate or self.labeled is None or self.labeled == self.rows or self.totals is None:
            return None
        sums, variances = self.totals[["sum", "variance"]].to_numpy().T
        return expected_totals(sums, variances, self.rows - self.labeled, self.labeled, self.totals.index)

    @property
    def next_gain(self) -> tuple[int, float] | None:
        """A number of further labels, and roughly what they would add to the accuracy."""
        more = min(NEXT_LABELS, self.rows - (self.labeled or 0))
        return (more, self.model.expected_gain(more)) if self.estimate and more else None

    @property
    def mean_confidence(self) -> float | None:
        """Of the new labels, for want of an estimate."""
        if self.estimate or self.totals is None or not self.totals["new"].any():
            return None
        return float(self.totals["confidence"].sum() / self.totals["new"].sum())
