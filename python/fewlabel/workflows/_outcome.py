"""What a workflow found and wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd


class Place(NamedTuple):
    file: str | None  # within a folder
    row: int  # as a spreadsheet shows the output; in Parquet, from 1


class Estimate(NamedTuple):
    accuracy: float
    interval: tuple[float, float]
    gain: float  # over the labelled rows alone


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
    totals: pd.DataFrame | None = None  # by class: "given" and "new" labels, and new "confidence" summed
    checks_labels: bool = True
    suspects: list[Place] | None = None  # worst first
    upcoming: list[Place] | None = None  # the rows to label next, best first
    unreached: int | None = None  # rows that no label speaks for, which the last of the added columns marks
    stream: StreamFacts | None = None

    @property
    def cautions(self) -> list[str] | None:
        return getattr(self.model, "cautions_", None)

    @property
    def estimate(self) -> Estimate | None:
        if not hasattr(self.model, "estimated_accuracy_"):
            return None
        low, high = map(float, self.model.accuracy_interval_)
        return Estimate(float(self.model.estimated_accuracy_), (low, high), float(self.model.gain_))

    @property
    def mean_confidence(self) -> float | None:
        """Of the new labels, for want of an estimate."""
        if self.estimate or self.totals is None or not self.totals["new"].any():
            return None
        return float(self.totals["confidence"].sum() / self.totals["new"].sum())
