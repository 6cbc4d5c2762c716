"""The arrays that the core updates in place. cpp/include/fewlabel/prototypes.hpp describes their fields."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from fewlabel._utils import Array

EUCLIDEAN, STANDARDIZED, ADAPTIVE, COSINE = range(4)
MAX_COORDINATES = 2**29  # 2 GiB
_MAX_COLUMNS = 2**24  # their running statistics then take 1 GB
_PADDING = 16
_QUEUE = 256
_CACHE_LINE = 64


class Store(NamedTuple):
    geometry: int
    coordinates: Array
    columns: Array
    centers: Array
    lengths: Array
    totals: Array

    @classmethod
    def empty(cls, geometry: int, width: int) -> Self:
        if width > _MAX_COLUMNS:
            raise ValueError(f"X has {width:,} columns, and a stream learner's limit is {_MAX_COLUMNS:,}.")
        coordinates = _zeros(_coordinate_shape(geometry, 0, width), np.float32)
        return cls(
            geometry, coordinates, _zeros((7, width)), _zeros((0, width + 1)), _zeros((0, 3)), _zeros((6,))
        )

    @property
    def size(self) -> int:
        """How many prototypes have been placed."""
        return int(self.totals[0])

    def with_classes(self, classes: int) -> Self:
        if self.geometry in (EUCLIDEAN, COSINE):
            return self
        return self._replace(centers=_grown(self.centers, (classes, self.centers.shape[1])))

    def with_capacity(self, capacity: int, parameter: str) -> Self:
        width = self.columns.shape[1]
        if capacity * max(width, _PADDING) > MAX_COORDINATES:
            raise ValueError(
                f"{capacity} prototypes of {width} columns exceed the limit of {MAX_COORDINATES} numbers. "
                f"Lower {parameter}, or use fewer columns."
            )
        return self._replace(
            coordinates=_grown(self.coordinates, _coordinate_shape(self.geometry, capacity, width)),
            lengths=_grown(self.lengths, (capacity, 3)),
        )


class LvqState(NamedTuple):
    store: Store
    owners: Array
    tallies: Array
    totals: Array

    @classmethod
    def empty(cls, store: Store) -> Self:
        return cls(store, _zeros((0,), np.int32), _zeros((0, 3)), _zeros((8,)))

    def with_classes(self, classes: int, per_class: int) -> Self:
        capacity = classes * per_class
        if capacity == len(self.owners):
            return self
        return self._replace(
            store=self.store.with_capacity(capacity, "prototypes_per_class").with_classes(classes),
            owners=_grown(self.owners, (capacity,)),
            tallies=_grown(self.tallies, (capacity, 3)),
        )


class CodebookState(NamedTuple):
    store: Store
    links: Array
    labeled_links: Array
    votes: Array
    tallies: Array
    queued_anchors: Array
    queued_weights: Array
    queued_classes: Array
    totals: Array

    @classmethod
    def empty(cls, store: Store, anchors: int, neighbors: int) -> Self:
        return cls(
            store=store.with_capacity(anchors, "n_anchors"),
            links=_zeros((anchors, anchors)),
            labeled_links=_zeros((anchors, anchors)),
            votes=_zeros((anchors, 0)),
            tallies=_zeros((anchors, 3)),
            queued_anchors=_zeros((_QUEUE, neighbors + 1), np.int32),
            queued_weights=_zeros((_QUEUE, neighbors + 1)),
            queued_classes=_zeros((_QUEUE,), np.int32),
            totals=_zeros((10,)),
        )

    @property
    def revision(self) -> float:
        """Rises whenever the sums change."""
        return float(self.totals[0])

    def with_classes(self, classes: int) -> Self:
        return self._replace(
            store=self.store.with_classes(classes), votes=_grown(self.votes, (len(self.votes), classes))
        )


def copy_state(state: Any) -> Any:
    """A copy whose arrays are writeable and aligned, whatever loaded the original."""
    if isinstance(state, tuple):
        return type(state)(*map(copy_state, state))
    if not isinstance(state, np.ndarray):
        return state
    copy = _zeros(state.shape, state.dtype.type)
    copy[...] = state
    return copy


def _coordinate_shape(geometry: int, capacity: int, width: int) -> tuple[int, int]:
    return (width, capacity) if geometry == COSINE else (capacity, -(-width // _PADDING) * _PADDING)


def _zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _grown(array: Array, shape: tuple[int, ...]) -> Array:
    if array.shape == shape:
        return array
    grown = _zeros(shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown
