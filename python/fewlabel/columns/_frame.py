"""A table from any source as named columns of cells."""

import difflib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils import Array, Table, as_arrow
from fewlabel.columns._arrow import PADDING, some
from fewlabel.columns._cells import Cells, fold
from fewlabel.encoders import Choice


@dataclass(frozen=True)
class Source:
    """What is known of where the cells come from. It never changes the value of a cell that can be read."""

    strict: bool = True  # whether a cell that cannot be read is an error, or else missing
    mark: str | None = None  # the decimal mark, if the user named it
    usual_mark: str = "."  # where nothing shows one
    doubtful_marks: str = ""  # those for which `usual_mark` must not be assumed
    piecemeal: bool = False  # whether this is a batch of a stream, which must not sway how a row is read
    largest: float = math.inf  # numbers from this size on count as infinite
    place: Callable[[int], str] = "position {}".format  # of a row, for a message
    base: Path = Path()  # from which a picture's relative path starts; or else from one of the `folders`
    folders: tuple[Path, ...] = ()  # in which pictures must lie, if any are named


@dataclass
class Frame:
    names: list[Any]
    rows: int
    fetch: Callable[[int], Cells]  # by position; a wide table of floats never needs it
    source: Source = Source()
    native: pd.DataFrame | None = None
    only_row: list[Any] | None = None  # of such a frame, if it has one: Python values come sooner than series
    labeled: Array | None = None  # whether each row has a label
    shown: dict[int, str] = field(default_factory=dict)  # the notation that a column showed in training
    encoders: Choice | None = None  # for free text and pictures, in training
    n_jobs: int | None = None  # of the encoders, as is the next
    verbose: bool = False
    _cells: dict[int, Cells] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Table, source: Source | None = None) -> "Frame | None":
        """None if `X` is no data frame."""
        if isinstance(X, Frame):
            return X
        if isinstance(X, pd.DataFrame):  # whose names may repeat, and whose cells may be of any type
            return cls.of_pandas(X, source)
        if not isinstance(table := as_arrow(X), pa.Table):
            return None
        return cls.of_columns(dict(zip(table.column_names, table.columns, strict=True)), len(table), source)

    @classmethod
    def of_any(cls, X: Table, source: Source | None = None) -> "Frame":
        """Also of an array, whose columns are named by position."""
        if sp.issparse(X):
            raise ValueError("ColumnEncoder reads data frames. Give a sparse matrix to the estimator itself.")
        return cls.of(X, source) or cls.of_pandas(pd.DataFrame(X), source)

    @classmethod
    def of_pandas(cls, X: pd.DataFrame, source: Source | None = None) -> "Frame":
        names = [
            int(name) if isinstance(name, int | np.integer) else str(name) for name in X.columns.tolist()
        ]
        row = None
        with suppress(OverflowError, NotImplementedError, ValueError):  # a date that Python cannot hold
            row = X.to_numpy(object)[0].tolist() if len(X) == 1 else None
        return cls(names, len(X), lambda at: Cells(names[at], X.iloc[:, at]), source or Source(), X, row)

    @classmethod
    def of_columns(cls, columns: dict[str, Any], rows: int, source: Source | None = None) -> "Frame":
        cells = [Cells(name, column) for name, column in columns.items()]
        return cls(list(columns), rows, cells.__getitem__, source or Source())

    def __getitem__(self, place: int) -> Cells:
        if place not in self._cells:
            self._cells[place] = self.fetch(place)
        return self._cells[place]

    @property
    def columns(self) -> list[Cells]:
        return [self[place] for place in range(len(self.names))]

    @property
    def visited(self) -> list[Cells]:
        """The columns that have been looked at one by one."""
        return [self._cells[place] for place in sorted(self._cells)]

    def find(self, wanted: Sequence[Any], known: Sequence[Any] = ()) -> list[int]:
        """The positions of these columns. Letter case and spacing matter only where they tell two apart.

        `known` names other columns, which are no mistypings of these.
        """
        if list(wanted) == self.names and len(set(map(str, wanted))) == len(wanted):
            return list(range(len(wanted)))
        exact, alike, others = defaultdict(list), defaultdict(list), set(map(str, [*known, *wanted]))
        for place, name in enumerate(map(str, self.names)):
            exact[name].append(place)
            if name not in others:
                alike[fold_name(name)].append(place)
        places = {name: exact.get(name) or alike[fold_name(name)] for name in map(str, wanted)}
        if repeated := [repr(name) for name, found in places.items() if found[1:]]:
            raise ValueError(f"Several columns share a name: {some(repeated)}. Give each a name of its own.")
        if absent := [name for name, found in places.items() if not found]:
            near = closest(absent[0], [name for name in exact if name not in others])
            raise ValueError(
                f"The table lacks {'columns' if absent[1:] else 'a column'} that the model was fitted on: "
                f"{some([*map(repr, absent)])}."
                + (f" Did you mean {near!r}? Then rename it {absent[0]!r}." if near else "")
            )
        return [found[0] for found in places.values()]

    def filled(self, place: int) -> Array | bool:
        """Which rows have anything in this column."""
        if self.only_row and type(value := self.only_row[place]) in (int, float):
            return bool(value == value)
        return self[place].filled

    def floats(self, places: list[int]) -> Array | None:
        """These columns as one array, without a copy if possible, if they are all finite numbers."""
        if self.native is None:
            return None
        chosen = self.native if places == [*range(len(self.names))] else self.native.iloc[:, places]
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(chosen.dtypes)):
            return None
        array = chosen.to_numpy(np.float32 if set(chosen.dtypes) == {np.dtype(np.float32)} else np.float64)
        largest = max(-float(array.min(initial=0)), float(array.max(initial=0)))
        return array if largest < self.source.largest else None

    def agreed(self, evidence: Callable[[Cells], str], news: bool = False) -> str:
        """The notation on which the columns that show one agree, or else nothing.

        With `news`, only if none of them showed it in training: then the whole table is written another way.
        """
        places = self.shown or range(len(self.names))
        shown = {place: found for place in places if (found := self[place].once(evidence))}
        if len(set(shown.values())) != 1 or (news and any(self.shown.get(at) == shown[at] for at in shown)):
            return ""
        return shown.popitem()[1]

    def to_pandas(self) -> pd.DataFrame:
        """To show the cells."""
        return pd.DataFrame({cells.name: pd.Series(_shown(cells)) for cells in self.columns})

    @property
    def broken(self) -> Array:
        """Once it has been encoded: the rows with a picture that could not be read."""
        rows = [row for cells in self.visited if cells.faults for row in cells.unreadable]
        return np.bincount(np.array(rows, np.intp), minlength=self.rows) > 0


def _shown(cells: Cells) -> Any:
    if cells.lists is not None:
        return [f"[{length:,} numbers]" if length else "" for length in cells.lists.lengths]
    return cells.typed[1] if cells.mark and cells.typed else cells.text


@lru_cache(maxsize=2**15)
def fold_name(name: str) -> str:
    return fold(name.strip(PADDING))


def closest(name: str, names: Sequence[str], likeness: float = 0.7) -> str | None:
    """The one of `names` of which `name` may be a mistyping."""
    by_fold = {fold_name(known): known for known in names}
    close = difflib.get_close_matches(fold_name(name), by_fold, n=1, cutoff=likeness)
    return by_fold[close[0]] if close else None
