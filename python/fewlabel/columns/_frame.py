"""A whole data frame as blocks of numbers, flags and words."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._typing import Array, Sparse
from fewlabel.columns._column import Column
from fewlabel.columns._reading import read_column


class Blocks(NamedTuple):
    """Each has a row for each row of the frame, and no columns if the frame has nothing of its kind."""

    numbers: Array  # unscaled, with missing values filled in; may be a read-only view of the frame
    flags: Sparse  # float32, 0 or 1: categories, booleans and missing values
    words: Sparse  # float32 counts, the free-text columns side by side


@dataclass(frozen=True)
class Columns:
    """How each column of a data frame is read. It holds only text and numbers, so it can be stored."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> "Columns":
        if 0 in frame.shape:
            raise ValueError(
                f"The table has {frame.shape[0]} rows and {frame.shape[1]} columns to learn from."
            )
        _refuse_repeats(frame, set(map(str, frame.columns)))
        fitted = cls(
            tuple(
                read_column(int(name) if isinstance(name, Integral) else str(name), column)
                for name, column in frame.items()
            )
        )
        if not fitted.used:
            reasons = _some([f"{column.name!r} was {column.reading}" for column in fitted.columns], "; ")
            raise ValueError(f"The table has no column to learn from. {reasons}.")
        return fitted

    @property
    def readings(self) -> dict[str | int, str]:
        """For each column, a short phrase on how it is read or why it was set aside."""
        return {column.name: column.reading for column in self.columns}

    @property
    def used(self) -> list[Column]:
        """The columns that were not set aside, which are all that new rows need."""
        return [column for column in self.columns if column.kind != "unused"]

    def blocks(self, frame: pd.DataFrame) -> Blocks:
        """The features of these rows. Columns are found by name, and any others are ignored."""
        used, frame = self.used, self._select(frame)
        nothing = sp.csr_array((len(frame), 0), dtype=np.float32)
        plain = all(column.kind == "number" and not column.levels for column in used)
        if plain and set(frame.dtypes) <= {np.dtype(np.float32), np.dtype(np.float64)}:
            array = frame.to_numpy()
            if array.size == 0 or np.isfinite([array.min(), array.max()]).all():
                return Blocks(array, nothing, nothing)

        encoded = [column.encode(cells) for column, (_, cells) in zip(used, frame.items(), strict=True)]
        numbers = [part for parts, _, _ in encoded for part in parts]
        flags = [part for _, part, _ in encoded if part is not None]
        words = [part for _, _, part in encoded if part is not None]
        return Blocks(
            np.stack(numbers).T if numbers else np.empty((len(frame), 0)),
            sp.hstack(flags, format="csr") if flags else nothing,
            sp.hstack(words, format="csr") if words else nothing,
        )

    def _select(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(
                f"The model was fitted on a data frame, so it needs one with the same column names, "
                f"not {type(frame).__name__}."
            )
        wanted = [str(column.name) for column in self.used]
        names = list(map(str, frame.columns))
        if names == wanted:
            return frame
        _refuse_repeats(frame, set(wanted))
        place = {name: position for position, name in enumerate(names)}
        if absent := [name for name in wanted if name not in place]:
            others = place.keys() - {str(column.name) for column in self.columns}
            near = get_close_matches(absent[0], others, n=1)
            raise ValueError(
                f"The table lacks {'columns' if absent[1:] else 'a column'} that the model was fitted on: "
                f"{_some(list(map(repr, absent)))}."
                + (f" Is {near[0]!r} meant as {absent[0]!r}?" if near else "")
            )
        return frame.iloc[:, [place[name] for name in wanted]]


def _refuse_repeats(frame: pd.DataFrame, wanted: set[str]) -> None:
    counts = Counter(map(str, frame.columns))
    if repeated := [repr(name) for name, count in counts.items() if count > 1 and name in wanted]:
        raise ValueError(f"Several columns share a name: {_some(repeated)}. Give each a name of its own.")


def _some(items: list[str], separator: str = ", ") -> str:
    return separator.join(items[:8]) + (f" and {len(items) - 8:,} more" if items[8:] else "")
