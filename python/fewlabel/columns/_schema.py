"""How each column of a table is read. A model stores it, and every way into the model goes through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Centering
from fewlabel._stats import fit_centering
from fewlabel._utils import Array, Caching, Sparse, Table, no_columns
from fewlabel.columns._arrow import some
from fewlabel.columns._cells import Cells
from fewlabel.columns._frame import Frame
from fewlabel.columns.kinds import KINDS, Column, Number, Sentence, Unused, one_hot
from fewlabel.encoders import Choice

_SENTENCE_LENGTH = 2  # of the embedded text, in lengths of its words' weights; `bench/encoders.py constants`
_NO_VALUES = ("text", "sentence", "picture", "vector", "unused")  # kinds of column
_MOST_COLUMNS = 50  # any other vector weighs as its numbers would, but as no more than these


class Blocks(NamedTuple):
    """Each has a row for each row of the frame, and no columns if the frame has nothing of its kind."""

    numbers: Array  # unscaled, with missing values filled in; may be a read-only view of the frame
    flags: Sparse  # float32, 0 or 1: categories, booleans and missing values
    words: Sparse  # float32 counts, the free-text columns side by side
    vectors: Array  # float32 embeddings, side by side; zeros for one that is missing


@dataclass(frozen=True)
class Schema(Caching):
    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, X: Table, labeled: Array | None = None, encoder: Any = None) -> "Schema":
        """`labeled` marks the rows that have a label, whose categories are kept however many there are."""
        frame = replace(_as_frame(X), labeled=labeled, shown={}, encoders=Choice.of(encoder))
        if not (frame.rows and frame.names):
            raise ValueError(f"The table has {frame.rows} rows and {len(frame.names)} columns to learn from.")
        frame.find(frame.names)  # refuses a name that repeats
        schema = cls(tuple(read_column(cells, frame) for cells in frame.columns))
        if not schema.used:
            reasons = some([f"{column.name!r} was {column.reading}" for column in schema.columns])
            raise ValueError(f"The table has no column to learn from. {reasons}.")
        return schema

    @cached_property
    def readings(self) -> dict[str | int, str]:
        """For each column, a short phrase on how it is read or why it was set aside."""
        return {column.name: column.reading for column in self.columns}

    @cached_property
    def used(self) -> list[Column]:
        """The columns that were not set aside, which are all that new rows need."""
        return [column for column in self.columns if not isinstance(column, Unused)]

    def feature_names(self) -> list[str]:
        names = [column.feature_names() for column in self.used]
        return [name for block in Blocks._fields for own in names for name in own.get(block, [])]

    @property
    def embedded(self) -> list[Any]:
        """The columns that make up the block of vectors. Each has a `width`."""
        return [column for column in self.columns if hasattr(column, "width")]

    def fit_centering(self, vectors: Array, words_length: float) -> Centering:
        """From some rows of the block of vectors. `words_length` is that of a row's weighted words, or 0."""
        texts = sum(isinstance(column, Sentence) for column in self.embedded)
        lengths = [
            _SENTENCE_LENGTH * words_length / np.sqrt(texts)
            if isinstance(column, Sentence) and words_length
            else np.sqrt(min(column.width, _MOST_COLUMNS))
            for column in self.embedded
        ]
        return fit_centering(vectors, [column.width for column in self.embedded], lengths)

    def setting_aside(self, places: Sequence[int], reason: str) -> "Schema":
        return Schema(
            tuple(Unused.because(one, reason) if at in places else one for at, one in enumerate(self.columns))
        )

    def places(self, frame: Frame) -> dict[int, int]:
        """For each column in use, by its position in the schema: that in the frame."""
        used = {at: column.name for at, column in enumerate(self.columns) if not isinstance(column, Unused)}
        return dict(zip(used, frame.find(list(used.values()), list(self.readings)), strict=True))

    def gaps(self, frame: Frame) -> dict[int, Array]:
        """For each column in use that has blanks, by its position in the schema: which rows are filled."""
        if frame.floats(list((places := self.places(frame)).values())) is not None:
            return {}
        filled = {at: frame[place].filled for at, place in places.items()}
        return {at: rows for at, rows in filled.items() if not rows.all()}

    def has_values(self, filled: Callable[[int], Array | bool], rows: int) -> Array:
        """A column of 1 for each row with any number or category, from the rows that each column fills."""
        found = np.zeros(rows, bool)
        for at, column in enumerate(self.columns):
            if column.kind not in _NO_VALUES and (found := found | filled(at)).all():
                break
        return found[:, None].astype(np.float32)

    def blocks(self, X: Table) -> Blocks:
        """The features of these rows. Columns are found by name, and any others are ignored."""
        used, frame = self.used, _as_frame(X)
        places = list(self.places(frame).values())
        nothing, no_vectors = no_columns(frame.rows), np.empty((frame.rows, 0), np.float32)
        plain = all(isinstance(column, Number) and column.is_plain for column in used)
        if plain and (floats := frame.floats(places)) is not None:
            return Blocks(floats, nothing, nothing, no_vectors)

        pairs = dict(zip(places, used, strict=True))
        frame = replace(frame, shown={place: getattr(column, "shown", "") for place, column in pairs.items()})
        parts: dict[str, list[Any]] = {block: [] for block in Blocks._fields}
        for place, column in pairs.items():
            usual = frame.only_row and column.encode_usual(frame.only_row[place], frame)
            for block, features in (usual or column.encode(frame[place], frame)).items():
                parts[block].append(features)
        numbers, flags, words, vectors = parts.values()
        return Blocks(
            np.concatenate([part.T for part in numbers]).T if numbers else np.empty((frame.rows, 0)),
            one_hot(flags) if flags else nothing,
            sp.hstack(words, format="csr") if words[1:] else [*words, nothing][0],
            vectors[0] if len(vectors) == 1 else np.hstack([no_vectors, *vectors]),
        )


def read_column(cells: Cells, frame: Frame) -> Column:
    column = next(filter(None, (kind.fit(cells, frame) for kind in KINDS.values())))
    return replace(column, reading=f"{column.reading}; {cells.remark}") if cells.remark else column


def _as_frame(X: Table) -> Frame:
    if (frame := Frame.of(X)) is None:
        needs = "so it needs one with the same column names"
        raise ValueError(f"The model was fitted on a data frame, {needs}, not {type(X).__name__}.")
    return frame
