"""Dates, and durations or times of day."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import _times
from fewlabel.columns._arrow import TEXT, matching
from fewlabel.columns._cells import Cells
from fewlabel.columns._frame import Frame
from fewlabel.columns.kinds._base import Column
from fewlabel.columns.kinds._quantity import Quantity

_DAY = _times.SECONDS_A_DAY
_PLAIN_ORDER = "whose order was plain, like 2024-12-31"
_CYCLES = {"time of day": 1, "weekday": 7, "season": 365}  # in days


@dataclass(frozen=True)
class Duration(Quantity, kind="duration", rank=20):
    @classmethod
    def probe(cls, cells: Cells) -> Array:
        return ~np.isnan([_times.read_duration(text) for text in cells.sample[0].to_pylist()])

    def parse(self, cells: Cells, frame: Frame) -> Array:
        return cells.once(_durations)

    def complete(self, cells: Cells, values: Array, sample: Array) -> Column:
        return replace(self, reading="time or duration", parts=("duration",))


@dataclass(frozen=True)
class Date(Quantity, kind="date", rank=30):
    @classmethod
    def probe(cls, cells: Cells) -> Array:
        return cells.once(_like_dates)

    @classmethod
    def notice(cls, cells: Cells, frame: Frame) -> Self:
        if cells.typed or not (likely := _times.likely_order(cells.once(_texts))):
            return cls(cells.name, "")
        own = cells.once(_shown_order)
        return cls(cells.name, "", own or frame.agreed(_shown_order) or likely, own)

    def parse(self, cells: Cells, frame: Frame) -> Array:
        if not self.notation and not np.isnan(cells.once(_dates, "")[cells.filled]).any():
            return cells.once(_dates, "")  # no order is needed, so the other columns are not asked
        # An assumed order stays: rows that go against it show that the training rows were misread.
        assumed = self.notation and not self.shown
        return cells.once(_dates, self.notation if assumed else self.settle(cells, frame, _shown_order))

    def complete(self, cells: Cells, values: Array, sample: Array) -> Column:
        """The date itself, and its place in each cycle that the column spans at least twice and varies in."""
        cycles = [part for part, days in _CYCLES.items() if np.ptp(sample) >= 2 * days * _DAY]
        parts = [part for part in cycles if np.ptp(_part(sample, part)) > 1]
        order = f" ({self.notation}{'' if self.shown else ', assumed'})" if self.notation else ""
        reading = f"date{order}" + f" with {', '.join(parts)}" * bool(parts)
        return replace(self, reading=reading, parts=("date", *parts))

    def split(self, values: Array) -> list[Array]:
        return [_part(values, part) for part in self.parts]

    @property
    def expected(self) -> str:
        return "dates " + (f"in the order {self.notation}" if self.notation else _PLAIN_ORDER)


def _part(seconds: Array, part: str) -> Array:
    """Days since 1970, or a place in the day, the week (from Monday) or the year."""
    days = seconds / _DAY
    if part == "time of day":
        return seconds % _DAY / 3600
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    return days % 365.2425 if part == "season" else days


def _like_dates(cells: Cells) -> Array:
    texts = cells.sample[0]
    if not (short := matching(texts, r"(?s).{0,30}[0-9\x{ff10}-\x{ff19}].{0,80}")).any():
        return short
    return ~np.isnan(np.fmax(*(_times.read_dates(texts, order) for order in _times.ORDERS)))


def _texts(cells: Cells) -> pa.Array:
    return pa.array(cells.distinct[0], TEXT)


def _shown_order(cells: Cells) -> str:
    return "" if cells.typed or not Date.probe(cells).any() else _times.evident_order(cells.once(_texts))


def _dates(cells: Cells, order: str) -> Array:
    return _times.read_dates(cells.once(_texts), order)[cells.distinct[1]]


def _durations(cells: Cells) -> Array:
    texts, codes = cells.distinct
    return np.array([_times.read_duration(text) for text in texts], np.float64)[codes]
