"""What a check has measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fewlabel._utils import Array, check_real
from fewlabel.verification._design import Design
from fewlabel.verification._intervals import share_low
from fewlabel.verification._threshold import safe_cut


@dataclass(frozen=True, repr=False, eq=False)
class CheckResult:
    """Measurements of the rows that a check was drawn from. `Check.score` makes one.

    An estimate takes the skipped rows to be like the answered ones. Its limits allow them any class.

    Attributes
    ----------
    accuracy, accuracy_interval : float, (float, float)
    classes : data frame
        By class, the rows `predicted` as it; and the `count` of those that truly are of it, its `precision`
        and its `recall`, each with `_low` and `_high`. A share that no answer bears on is NaN.
    confusion : data frame
        The answered rows, by true class and, in the columns, predicted class. Doubtful rows are oversampled.
    curve : data frame
        By least `confidence`, the `share` of the rows that have it, their `accuracy` with `_low` and `_high`,
        and the accuracy that the model `estimated`. Each interval holds alone, so choose with `threshold`.
    level : float
        The chance that an interval holds the truth.
    rows, checked, skipped : int
        How many rows the figures are of; and of the sample, how many were answered and how many were not.
    """

    _design: Design
    _names: list[Any]  # the model's classes, then those that only the answers have
    _answers: Array  # positions among them, or -1
    level: float

    @property
    def rows(self) -> int:
        return self._design.strata.rows

    @property
    def checked(self) -> int:
        return int(self._answered.sum())

    @property
    def skipped(self) -> int:
        return len(self._answers) - self.checked

    @cached_property
    def accuracy(self) -> float:
        return self._design.strata.subset(self._answered).share(self._right[self._answered])

    @cached_property
    def accuracy_interval(self) -> tuple[float, float]:
        count_low = partial(self._design.strata.count_low, level=self.level)
        low, high = count_low(self._right), self.rows - count_low(self._answered & ~self._right)
        return min(low / self.rows, self.accuracy), max(high / self.rows, self.accuracy)

    @cached_property
    def classes(self) -> pd.DataFrame:
        size, answered = len(self._names), self._answered
        by_prediction = partial(np.bincount, self._design.codes, minlength=size)

        def by_answer(values: Array) -> Array:
            return np.bincount(self._answers[answered], values[answered], size)

        def by_other_predictions(values: Array) -> Array:
            return np.maximum(values.sum() - by_prediction(values), 0)

        predicted = self._widened(self._design.predicted)
        precision = self._shares(by_prediction, by_prediction, by_prediction)
        recall = self._shares(by_answer, by_other_predictions, by_prediction)
        recall[2][predicted == 0] = 0
        figures = {"count": self._totals(), "precision": precision, "recall": recall}
        return pd.DataFrame(
            {"predicted": predicted} | _with_limits(figures), pd.Index(self._names, name="class")
        )

    @cached_property
    def confusion(self) -> pd.DataFrame:
        counts = np.zeros((len(self._names), len(self._design.predicted)), int)
        np.add.at(counts, (self._answers[self._answered], self._design.codes[self._answered]), 1)
        predicted = pd.Index(self._names[: counts.shape[1]], name="predicted")
        return pd.DataFrame(counts, pd.Index(self._names, name="true"), predicted)

    @cached_property
    def curve(self) -> pd.DataFrame:
        design = self._design
        accuracy = self._shares(design.sums_by_cut, design.sums_by_cut, design.sums_by_cut)
        columns = {"confidence": design.cuts, "share": design.accepted / self.rows}
        estimated = design.expected_right / design.accepted
        return pd.DataFrame(columns | _with_limits({"accuracy": accuracy}) | {"estimated": estimated})

    def threshold(self, accuracy: float = 0.95) -> float | None:
        """The rows with at least this confidence have at least that `accuracy`, with the certainty `level`.

        None if the check proves it of no threshold. Skipped rows count as wrong.
        """
        cut = self._cut(accuracy)
        return None if cut is None else float(self._design.cuts[cut])

    def accepted_share(self, accuracy: float = 0.95) -> float:
        """The share of the rows that `threshold(accuracy)` accepts."""
        cut = self._cut(accuracy)
        return 0.0 if cut is None else float(self._design.accepted[cut] / self.rows)

    def rows_needed(self, margin: float) -> int:
        """About how many rows a new check needs, for an interval of the accuracy plus or minus `margin`."""
        return self._design.rows_needed(
            np.where(self._answered, self._right, self.accuracy), margin, self.level
        )

    def __repr__(self) -> str:
        low, high = self.accuracy_interval
        return (
            f"<CheckResult: accuracy {self.accuracy:.1%} ({100 * self.level:g}% interval: {low:.1%} to "
            f"{high:.1%}); {self.checked:,} of {self.rows:,} rows checked, {self.skipped:,} skipped>"
        )

    @property
    def _answered(self) -> Array:
        return self._answers >= 0

    @property
    def _right(self) -> Array:
        return self._answers == self._design.codes

    def _cut(self, accuracy: float) -> int | None:
        return safe_cut(self._design, ~self._right, check_real("accuracy", accuracy, 0, 1, "(]"), self.level)

    def _widened(self, by_class: Array) -> Array:
        """With zeros for the classes that the model lacks."""
        added = np.zeros((*by_class.shape[:-1], len(self._names) - by_class.shape[-1]), by_class.dtype)
        return np.concatenate([by_class, added], axis=-1)

    def _totals(self) -> list[Array]:
        design, answered = self._design, self._answered
        hits = self._answers[:, None] == np.arange(len(self._names))
        guesses, sums = self._widened(design.probabilities), self._widened(design.expected)
        total, low, high = design.strata.subset(answered).totals(
            hits[answered], guesses[answered], sums, self.level
        )
        if self.skipped:
            low = np.minimum(low, design.strata.totals(hits, guesses, sums, self.level)[1])
            high = np.maximum(
                high, design.strata.totals(hits | ~answered[:, None], guesses, sums, self.level)[2]
            )
        # The rows that were not seen are shared out so that the totals add up.
        seen = hits.sum(axis=0)
        total = seen + (total - seen) * (self.rows - self.checked) / (np.sum(total - seen) or 1)
        return [total, np.minimum(np.floor(low), total), np.maximum(np.ceil(high), total)]

    def _shares(self, *sums: Callable[[Array], Array]) -> list[Array]:
        """The share of right rows in some groups, and Wilson's limits at Kish's effective sample size.

        Each of `sums` adds up a value of the sampled rows by group: over the answered rows in it, over the
        skipped ones that may be wrong in it, and over those that may be right in it.
        """
        weights, answered = self._design.strata.weights, self._answered
        squares, (of_answered, *of_skipped) = weights * (weights - 1), sums
        size, lows = of_answered(weights * answered), []
        for hits, of_worst in zip([self._right, answered & ~self._right], of_skipped, strict=True):
            worst = size + of_worst(weights * ~answered)
            spread = of_answered(squares * answered) + of_worst(squares * ~answered)
            worst[worst == 0] = 1
            lows.append(share_low(of_answered(weights * hits) / worst, spread / worst**2, self.level))
        share = of_answered(weights * self._right) / np.where(size > 0, size, np.nan)
        return [share, np.fmin(lows[0], share), np.fmax(1 - lows[1], share)]


def _with_limits(figures: dict[str, list[Array]]) -> dict[str, Array]:
    ends = "", "_low", "_high"
    return {name + end: each for name in figures for end, each in zip(ends, figures[name], strict=True)}
