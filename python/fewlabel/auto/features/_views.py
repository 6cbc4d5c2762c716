"""The views in which the members see a row, as a program from its numbers, flags, words and vectors.

columns     scaled numbers, each with a variance of about 1, and the common flags
centred     the vectors, each about its mean
rare flags  the other flags; sparse
terms       the words' tf-idf weights; sparse
topics      their leading singular directions
components  the leading principal components of the columns, vectors and topics together
fine        those, halfway to equal variances
coarse      a few components; of the numbers' ranks, if the table is narrow
informative 0 for a row that is blank, or has nothing but unknown words
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import (
    Affine,
    Concatenate,
    NonZero,
    Normalize,
    Operator,
    PiecewiseLinear,
    Program,
    Select,
    TfIdf,
)
from fewlabel._stats import fit_scaling, rank_knots
from fewlabel._utils import Array, Features, Sparse
from fewlabel.auto import _constants as c
from fewlabel.auto.features._dataset import Dataset, dense, take
from fewlabel.graph import leading_directions

_SAMPLE, _TEXT_SAMPLE = 3500, 20_000  # rows that settle the scales and the axes; words need more


def fit_views(dataset: Dataset, rows: Array, widths: tuple[int, int], rng: np.random.Generator) -> Program:
    """From distinct `rows` in random order. `widths` are the most components of the fine and coarse views."""
    blocks, program = dataset.blocks, Program()
    values: dict[str, Any] = take(blocks, _sample(blocks.numbers, rows)) | {"dtype": np.float32}

    def add(name: str, operator: Operator, *inputs: str) -> Features:
        nonlocal program
        program, values[name] = program.then(name, operator, *inputs), operator(*map(values.get, inputs))
        return values[name]

    width, common = blocks.numbers.shape[1], _common_flags(dataset)
    if width:
        _add_scaling(add, values["numbers"])
    add("common flags", Select(np.flatnonzero(common)), "flags")
    add("rare flags", Select(np.flatnonzero(~common)), "flags")
    add("columns", Concatenate(), "dtype", "scaled" if width else "numbers", "common flags")

    tf_idf = _fit_tf_idf(words) if (words := blocks.words[rows[:_TEXT_SAMPLE]]).nnz else None
    embedded, parts = blocks.vectors.shape[1] > 0, ["columns"] * bool(width + common.sum())
    if dataset.schema is not None and embedded:
        centering = dataset.schema.fit_centering(values["vectors"], tf_idf.length if tf_idf else 0)
        add("centred", centering, "vectors")
        parts.append("centred")
    else:
        add("centred", Select(np.empty(0, int)), "vectors")
    if tf_idf:
        add("terms", tf_idf, "words")
        axes = _principal_axes(tf_idf(words), c.TOPICS + 1, rng)[0]
        # The first direction is only what all texts share, unless there are hardly any others.
        add("topics", _some_axes(axes, slice(int(np.size(axes.bias) > c.FEW_TOPICS), None)), "terms")
        add("topics", Concatenate(), "dtype", "topics")
        add("topics", Normalize(tf_idf.length), "topics")
        parts.append("topics")
    else:
        add("terms", Select(np.empty(0, int)), "words")
        add("topics", Select(np.empty(0, int)), "columns")

    joined = add("joined", Concatenate(), "dtype", *parts or ["columns"])
    add("informative", NonZero(), "filled", "terms", "vectors")
    axes, spreads = _principal_axes(joined, c.FINE_COMPONENTS[2] if embedded else widths[0], rng)
    add("components", axes, "joined")
    add("fine", Affine((spreads**-c.WHITENING,)), "components")
    if 0 < width <= c.MOST_RANKED:
        standardised = np.array([[1], [np.sqrt(12)]])
        knots = tuple(standardised * rank_knots(column) for column in joined[:, :width].T)
        ranked = add("ranked", PiecewiseLinear(knots), "joined")
        add("coarse", _principal_axes(ranked, widths[1], rng)[0], "ranked")
    else:
        add("coarse", Select(np.arange(min(widths[1], len(spreads)))), "components")
    for view in ["fine", "coarse"] * (len(spreads) >= c.SPHERICAL):
        add(view, Normalize(), view)
    return program


def _sample(numbers: Features, rows: Array) -> Array:
    """The first rows, and one more for each column that varies only in others, as a rare class's may."""
    first = rows[:_SAMPLE]
    if len(rows) == len(first) or not numbers.shape[1]:
        return first
    idle = np.flatnonzero(np.ptp(sample := dense(numbers[first]), axis=0) == 0)
    moved = dense(Select(idle)(numbers)) != sample[0, idle]
    return np.r_[first, np.setdiff1d(moved.argmax(axis=0)[moved.any(axis=0)], first)]


def _common_flags(dataset: Dataset) -> Array:
    sources = dataset.sources("flags")
    order = np.lexsort((-np.bincount(dataset.blocks.flags.indices, minlength=len(sources)), sources))
    return (np.arange(len(sources)) - np.searchsorted(sources, sources))[np.argsort(order)] < c.COMMON_FLAGS


def column_sources(dataset: Dataset) -> Array:
    """For each feature of the view "columns", the position of the table's column that it comes from."""
    return np.r_[dataset.sources("numbers"), dataset.sources("flags")[_common_flags(dataset)]]


def _add_scaling(add: Callable[..., Features], numbers: Array) -> None:
    scaling = fit_scaling(numbers)
    if numbers.dtype == np.float32 and scaling.units.min() > 1e-30 and np.abs(numbers).max() < 1e30:
        parts = {key: part.astype(np.float32) for key, part in vars(scaling).items() if np.ndim(part)}
        scaling = replace(scaling, **parts)  # which is several times as fast
    if scaling.weights is not None:
        add("scaled", scaling, "numbers")
        return
    # Columns that share a unit keep their relative sizes.
    variances = scaling(numbers).clip(-c.FURTHEST, c.FURTHEST).var(axis=0, dtype=np.float64)
    factor = float(variances[variances > 0].mean() ** -0.5) if variances.any() else 1.0
    add("scaled", replace(scaling, units=scaling.units / factor, bound=c.FURTHEST * factor), "numbers")


def _fit_tf_idf(sample: Sparse) -> TfIdf:
    used, frequencies = np.unique(sample.indices, return_counts=True)
    order = np.argsort(-frequencies, kind="stable")[: c.MOST_WORDS]
    order = np.sort(order[frequencies[order] >= min(2, frequencies.max())])
    sizes = np.abs(sample.data)
    multiples = sizes / sizes.min()
    # Anything but counts has been weighted by its maker.
    counts = multiples.max() < 1e5 and np.allclose(multiples, np.round(multiples), rtol=1e-5)
    idf = 1 + counts * np.log((1 + sample.shape[0]) / (1 + frequencies[order]))
    length = np.sqrt(min(sample.nnz / sample.shape[0], c.TOPICS) / c.WORDS_TO_A_COLUMN)
    return TfIdf(used[order], float(sizes.min() if counts else sizes.max()), idf, float(length))


def _principal_axes(sample: Features, count: int, rng: np.random.Generator) -> tuple[Affine, Array]:
    """The centred projection on at most `count` of them, and its spreads. Sparse rows are not centred
    first."""
    rows = sample if sp.issparse(sample) else sample - sample.mean(axis=0)
    narrow = rows.shape[1] <= 5 * count
    basis = np.eye(rows.shape[1], dtype=np.float32) if narrow else leading_directions(rows, count + 20, rng)
    reduced = (rows @ basis).astype(np.float64)
    values, vectors = np.linalg.eigh(reduced.T @ reduced)
    directions = (
        basis @ vectors[:, ::-1][:, : np.clip(np.count_nonzero(values > 1e-6 * values[-1]), 1, count)]
    )
    # An eigenvector's sign is arbitrary, and rounding can flip it.
    directions = (directions * np.where(np.sum(directions**3, axis=0) < 0, -1, 1)).astype(np.float32)
    projected = sample @ directions
    spreads = projected.std(axis=0)
    return Affine((directions,), -projected.mean(axis=0)), np.where(spreads > 1e-5, spreads, 1)


def _some_axes(axes: Affine, kept: slice) -> Affine:
    return Affine((np.asarray(axes.weights[0])[:, kept].copy(),), np.asarray(axes.bias)[kept])
