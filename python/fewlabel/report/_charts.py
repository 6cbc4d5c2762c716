"""The totals, the curve and the confusion table as plain values, for both pages."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_MOST_TOTALS, _MOST_CONFUSED = 35, 12
PLOT = 480, 240  # the width and height inside the axes


def largest(table: pd.DataFrame, column: str) -> list[Any]:
    """Its rows, or those with the largest `column` if there are too many."""
    return list((table.nlargest(_MOST_TOTALS, column) if len(table) > _MOST_TOTALS else table).itertuples())


def most_confused(confusion: pd.DataFrame) -> pd.DataFrame:
    """Without empty lines, and if there are too many, for the classes with the most mistakes."""
    table = confusion.loc[confusion.any(axis=1), confusion.any(axis=0)]
    wrong = table * (table.index.to_numpy(object)[:, None] != table.columns.to_numpy(object))
    kept = wrong.sum(axis=1).add(wrong.sum(axis=0), fill_value=0).nlargest(_MOST_CONFUSED).index
    return table.loc[table.index.isin(kept), table.columns.isin(kept)]


class Plot(NamedTuple):
    """Accuracy against the share of rows accepted."""

    curve: pd.DataFrame  # as `CheckResult.curve`, or only its `share` and `estimated`
    bottom: float  # of the axis

    @classmethod
    def of(cls, curve: pd.DataFrame, wanted: float = 1) -> "Plot":
        # The first few rows have a wide interval, which would squash the rest.
        lowest = min(curve.filter(["estimated", "accuracy_low"]).iloc[-1].min(), wanted)
        return cls(
            curve, next(bottom for bottom in (0.9, 0.8, 0.6, 0.2, 0) if bottom <= max(lowest - 0.02, 0))
        )

    def y(self, accuracy: Any) -> Any:
        return np.round(PLOT[1] * np.minimum((1 - accuracy) / (1 - self.bottom), 1), 1)

    def points(self, column: str, step: int = 1) -> str:
        """For an SVG polyline; with `step=-1`, backwards."""
        known = self.curve.dropna()
        shares = np.r_[0, known["share"]] if len(known) == 1 else known["share"]
        pairs = zip(PLOT[0] * shares, np.resize(self.y(known[column]), len(shares)), strict=True)
        return " ".join([f"{x:.1f},{y}" for x, y in pairs][::step])
