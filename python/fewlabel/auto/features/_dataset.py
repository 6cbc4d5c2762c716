"""Arrays, sparse matrices and data frames as blocks of numbers, flags and words."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import hypergeom

from fewlabel._operators import Program, Select
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Sparse,
    Table,
    as_pandas,
    check_features,
    each,
    header_of,
    no_columns,
    single_threaded_blas,
)
from fewlabel.auto import _constants as c
from fewlabel.columns import Frame, Schema, Sentence
from fewlabel.graph import Space, check_graph

_BATCH_ITEMS = 2**19
_LEAK = "it is filled only where the label is"


class Blocks(NamedTuple):
    """A program's first values: a schema's blocks, and whether a row has any number or category."""

    numbers: Features  # left sparse if X is, and made dense a few rows at a time
    flags: Sparse
    words: Sparse
    vectors: Array
    filled: Array


@dataclass(frozen=True)
class Dataset:
    """The training rows. An array is not copied, so `fingerprint` tells whether its owner has changed it."""

    schema: Schema | None  # of a data frame
    as_words: bool  # of a matrix
    blocks: Blocks
    gaps: dict[
        int, Array
    ]  # for each of a frame's columns that has blanks, by position: which rows are filled
    header: pd.DataFrame  # the columns' names, without rows
    index: pd.DataFrame | None  # a pandas frame's index, without columns
    adjacency: Sparse | None
    fingerprint: Array
    broken: Array  # whether each row names a picture that could not be read
    encoder: Any = None  # the parameter with which it was read

    @classmethod
    def read(cls, X: Table, adjacency: Table = None, encoder: Any = None, **work: Any) -> "Dataset":
        """`work` may give the encoders' `n_jobs` and `verbose`."""
        frame, header = (frame := Frame.of(X)) and replace(frame, **work), header_of(X)
        index = pd.DataFrame(index=X.index) if isinstance(X, pd.DataFrame) else None
        if frame is None or (_is_wide_and_numeric(header) and _holds_counts(as_pandas(X).to_numpy())):
            matrix = _check_matrix(X)
            schema, as_words, gaps = None, _holds_counts(matrix), {}
            blocks, broken = read_blocks(matrix, None, as_words), np.zeros(matrix.shape[0], bool)
            names = list(getattr(header, "columns", range(matrix.shape[1])))
        else:
            # Any row may come to have a label, so each category that recurs gets a flag.
            schema, as_words, names = (
                Schema.fit(frame, np.ones(frame.rows, bool), encoder),
                False,
                frame.names,
            )
            blocks, gaps, broken = read_blocks(frame, schema, as_words), schema.gaps(frame), frame.broken
        links = None if adjacency is None else _check_adjacency(adjacency, len(blocks.filled))
        header = _header(names, frame is not None)
        return cls(
            schema, as_words, blocks, gaps, header, index, links, _fingerprint(blocks), broken, encoder
        )

    def __len__(self) -> int:
        return len(self.blocks.filled)

    @property
    def names(self) -> list[Any]:
        """Of the table's columns; their positions, if it has none."""
        if self.schema is not None:
            return list(self.schema.readings)
        return list(getattr(self.header, "columns", range(self.header.shape[1])))

    @property
    def words(self) -> list[Any]:
        """What each feature of the block of words stands for."""
        if self.schema is None:
            return self.names if self.as_words else []
        return [word for column in self.schema.used for word in getattr(column, "vocabulary", ())]

    @property
    def sentences(self) -> dict[int, Sentence]:
        """The columns of text that an encoder reads, by position."""
        columns = self.schema.columns if self.schema else ()
        return {at: column for at, column in enumerate(columns) if isinstance(column, Sentence)}

    def sources(self, block: str) -> Array:
        """For each feature of a block, the position of the table's column that it comes from."""
        if self.schema is None:
            return np.arange(getattr(self.blocks, block).shape[1])
        sizes = [len(column.feature_names().get(block, [])) for column in self.schema.columns]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def is_mostly_categories(self) -> bool:
        categories = sum(column.kind == "category" for column in self.schema.columns) if self.schema else 0
        numbers, _, words, vectors, _ = (block.shape[1] for block in self.blocks)
        return categories >= max(numbers, c.MANY_CATEGORIES) and not words + vectors

    def leaks(self, known: Array) -> tuple[int, ...]:
        """The columns that were filled in along with the label, and so tell nothing of the other rows."""
        if self.schema is None:
            return ()
        _, _, words, vectors, filled = self.blocks
        others = ~known & ((filled[:, 0] > 0) | (np.diff(words.indptr) > 0) | vectors.any(axis=1))
        labels, rows = known.sum(), others.sum()
        counts = {at: (filled[known].sum(), filled[others].sum()) for at, filled in self.gaps.items()}
        found = tuple(
            at
            for at, (inside, outside) in counts.items()
            if outside * labels <= c.LEAK_RATIO * inside * rows
            and hypergeom.cdf(outside, labels + rows, inside + outside, rows) < c.LEAK_CHANCE
        )
        return found if len(found) < len(self.schema.used) else ()

    def without(self, leaks: tuple[int, ...]) -> "Dataset":
        if self.schema is None or not leaks:
            return self
        schema, gaps = (
            self.schema.setting_aside(leaks, _LEAK),
            {at: self.gaps[at] for at in self.gaps.keys() - leaks},
        )
        numbers, flags, words, vectors = (
            Select(np.flatnonzero(~np.isin(self.sources(name), leaks)))(block)
            for name, block in zip(Blocks._fields[:-1], self.blocks, strict=False)
        )
        filled = schema.has_values(lambda at: gaps.get(at, True), len(self))
        return replace(self, schema=schema, gaps=gaps, blocks=Blocks(numbers, flags, words, vectors, filled))

    def check_unchanged(self) -> None:
        if not np.array_equal(self.fingerprint, _fingerprint(self.blocks), equal_nan=True):
            raise ValueError("X has been changed since the model was fitted. Call fit(X, y).")


def as_frame(X: Table, schema: Schema) -> Frame:
    return Frame.of(X) or Frame.of_pandas(_named(X, schema))


def read_blocks(X: Table, schema: Schema | None, as_words: bool) -> Blocks:
    if schema is not None:
        frame = as_frame(X, schema)
        blocks, places = schema.blocks(frame), schema.places(frame)
        return Blocks(*blocks, schema.has_values(lambda at: frame.filled(places[at]), frame.rows))
    matrix = check_features(X)
    nothing, filled = no_columns(rows := matrix.shape[0]), np.full((rows, 1), not as_words, np.float32)
    numbers, words = (nothing, sp.csr_array(matrix)) if as_words else (matrix, nothing)
    return Blocks(numbers, nothing, words, np.empty((rows, 0), np.float32), filled)


def take(blocks: Blocks, rows: Array, names: Container[str] = Blocks._fields) -> dict[str, Features]:
    """Some rows as a program's first values, with dense numbers."""

    def rows_of(block: Any) -> Features:
        if sp.issparse(block) and block.shape[0] == len(rows) == 1:  # SciPy is slow to index
            return block
        return no_columns(len(rows)) if sp.issparse(block) and not block.shape[1] else block[rows]

    values = {name: rows_of(block) for name, block in blocks._asdict().items() if name in names}
    return {name: dense(block) if name == "numbers" else block for name, block in values.items()}


def dense(rows: Any) -> Array:
    return rows.toarray() if sp.issparse(rows) else rows


def evaluate_in_batches(
    program: Program, outputs: Sequence[str], blocks: Blocks, rows: Array, run: Run, dtype: Any = np.float32,
    known: Mapping[str, Array] | None = None,
) -> list[Array]:  # fmt: skip
    """Dense `outputs` for many rows, in batches that stay in the cache. `known` has values for each of
    them."""
    step, known = batch_rows(blocks), known or {}
    names = {*outputs, *program.needed_for(outputs, known).inputs}

    def evaluate(first: int) -> list[Array]:
        batch = slice(first, first + step)
        values = take(blocks, rows[batch], names) | {name: whole[batch] for name, whole in known.items()}
        return program.evaluate(values | {"dtype": dtype}, *outputs)

    return joined(each(evaluate, range(0, len(rows), step), "Scoring rows", run))


def batch_rows(blocks: Blocks) -> int:
    width = blocks.numbers.shape[1] + min(blocks.flags.shape[1], 2000) + blocks.vectors.shape[1]
    return min(max(_BATCH_ITEMS // (width + 1), 16), 2048)


def joined(batches: list[list[Array]]) -> list[Array]:
    """Each output, from those of each batch."""
    return list(map(np.concatenate, zip(*batches, strict=True))) if batches[1:] else batches[0]


def distinct_rows(blocks: Blocks, run: Run) -> Array:
    """A number for each row, the same for equal rows. Values that are not finite are refused."""
    numbers = np.zeros(len(blocks.filled), np.int64)
    parts = blocks[: 4 + (blocks.filled.min() < blocks.filled.max())]
    for X in (block for block in parts if block.shape[1] and (len(numbers) > 1 or block is not blocks.flags)):
        X = sp.csr_array(X).sorted_indices() if sp.issparse(X) else np.ascontiguousarray(X)
        space = Space("euclidean", X.shape[1], sp.issparse(X), np.dtype(float) if sp.issparse(X) else X.dtype)
        points = space.points(X, run)
        if numbers.any():
            numbers = pd.factorize(numbers * len(points) + points.of_row)[0]
        else:  # the points are numbered by first appearance already
            numbers = points.of_row.astype(np.int64)
    return numbers


def _fingerprint(blocks: Blocks) -> Array:
    """A weighted sum of each row of the blocks that may be the user's own memory."""
    shared: Any = blocks.numbers if blocks.numbers.shape[1] else blocks.words
    with np.errstate(all="ignore"), single_threaded_blas():  # more threads would round it otherwise
        if sp.issparse(shared):
            return np.r_[shared.data @ np.cos(shared.indices), shared.sum(axis=1)]
        return shared @ np.cos(np.arange(shared.shape[1]), dtype=shared.dtype)


def _header(names: Sequence[Any], is_frame: bool) -> Table:
    """For scikit-learn, which refuses names of mixed types."""
    if not is_frame:
        return sp.csr_array((0, len(names)))
    return pd.DataFrame(np.empty((0, len(names))), columns=names if len({*map(type, names)}) == 1 else None)


def _named(X: Table, schema: Schema) -> pd.DataFrame:
    names = list(schema.readings)
    if np.isscalar(X) or X is None:
        example = {schema.used[0].name: [X]}
        raise ValueError(
            f"X must be a data frame, not one value. For one row, pass pandas.DataFrame({example!r:.80})."
        )
    frame = pd.DataFrame(sp.csr_array(X).toarray() if sp.issparse(X) else as_pandas(X))
    if frame.shape[1] != len(names):
        raise ValueError(f"X has {frame.shape[1]} columns, but the model was fitted on {len(names)}.")
    return frame.set_axis(names, axis=1)


def _check_matrix(X: Table) -> Features:
    try:
        return check_features(X)
    except ValueError as error:
        cells = np.asarray(X, dtype=object) if isinstance(X, list | tuple | pd.Series) else X
        if (
            isinstance(cells, np.ndarray)
            and cells.dtype.kind in "OUT"
            and any(isinstance(x, str) or (isinstance(X, pd.Series) and np.ndim(x)) for x in cells.flat)
        ):
            raise ValueError(
                "X holds text or vectors, which are read only from a data frame, not from "
                f"{type(X).__name__}. Pass pandas.DataFrame(X)."
            ) from error
        raise


def _check_adjacency(adjacency: Table, rows: int) -> Sparse:
    links = check_features(adjacency)
    if links.shape != (rows, rows):
        raise ValueError(
            f"adjacency needs a row and a column for each of X's {rows} rows, not {links.shape}."
        )
    return check_graph(links)


def _is_wide_and_numeric(header: Table) -> bool:
    wide = isinstance(header, pd.DataFrame) and header.shape[1] > c.WORDS_FROM_WIDTH
    return wide and all(map(pd.api.types.is_any_real_numeric_dtype, set(header.dtypes)))


def _holds_counts(X: Features) -> bool:
    """Whether a matrix is so wide and empty that it is read as words, in whatever container it comes."""
    sample = X if sp.issparse(X) else X[:: len(X) // 2000 + 1]
    if X.shape[1] <= c.WORDS_FROM_WIDTH or (not sp.issparse(X) and pd.isna(sample).any()):
        return False
    filled = sample.nnz if sp.issparse(X) else np.count_nonzero(sample)
    return bool(filled < c.WORDS_BELOW_FILL * sample.shape[0] * sample.shape[1])
