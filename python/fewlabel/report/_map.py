"""A sample of the rows, laid out in two dimensions."""

from collections.abc import Iterator
from unicodedata import east_asian_width

import numpy as np
import pandas as pd

from fewlabel._utils import Array, Run, core, sparse_parts
from fewlabel.graph import knn_graph

WIDTH, HEIGHT, _MARGIN = 720, 600, 26
MAX_POINTS = 2000
_GIVEN, _PER_CLASS = 200, 8  # places kept for rows with a given label, and for each class
_FEWEST_FOR_TSNE, _NEIGHBORS = 12, 30
_PHASES = (12, 0.5, 100), (1, 0.8, 250)  # the exaggeration, the momentum and the steps
_ALWAYS_NAMED, _HOME = 10, 0.25  # a later class is named only where it has this share of the points
_LETTER, _LINE, _PIN = 8.4, 24, 10  # room for a name on the map, and the radius of a marker


def sample_rows(codes: Array, known: Array, marked: Array) -> Array:
    """The `marked` rows, a few of each class, some with given labels, and the rest at random."""
    order = np.random.default_rng(0).permutation(len(codes))
    place_in_class = pd.Series(order).groupby(codes[order]).cumcount().to_numpy()
    of_each = order[place_in_class < _PER_CLASS][: MAX_POINTS // 2]
    wanted = np.concatenate([marked, of_each, order[known[order]][:_GIVEN], order[:MAX_POINTS]])
    return np.sort(pd.unique(wanted)[:MAX_POINTS])


def lay_out(embedding: Array) -> Array:
    """Positions on the canvas, with similar rows close together."""
    points, which, copies = np.unique(embedding, axis=0, return_inverse=True, return_counts=True)
    points = points.astype(np.float64) - np.median(points, axis=0)
    points /= np.abs(points).max() or 1
    if len(points) >= _FEWEST_FOR_TSNE and points.shape[1] > 2:
        points = _embed(points)
    # Turn the longest direction to lie across the page.
    points = np.pad(points - points.mean(axis=0), [(0, 0), (0, 1)])
    points = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, :-3:-1]
    spans = np.ptp(points, axis=0)
    spans = np.maximum(spans, spans.max() / 3) if spans.any() else np.ones(2)
    room = np.array([WIDTH, HEIGHT]) - 2 * _MARGIN
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    places = ((points - centre) / spans * room)[which] + [WIDTH / 2, HEIGHT / 2]
    # Equal rows form a small disc, in place of one point that hides the others.
    turn = pd.Series(which).groupby(which).cumcount().to_numpy()
    return places + _spiral(turn) * np.minimum(3, (_MARGIN - 6) / np.sqrt(copies[which, None]))


def _embed(points: Array) -> Array:
    """t-SNE of the graph of neighbours, from the principal components, with a gain for each coordinate."""
    affinities = knn_graph(points, min(_NEIGHBORS, len(points) // 3))
    starts, columns, values, size = sparse_parts(affinities / affinities.sum())
    centred = points - points.mean(axis=0)
    places = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -2:].T @ centred.T
    places = (1e-4 * places / places.std()).astype(np.float32)
    velocity, gains = np.zeros_like(places), np.ones_like(places)
    for exaggeration, momentum, steps in _PHASES:
        graph = starts, columns, exaggeration * values, size
        for _ in range(steps):
            gradient = core.layout_gradient(graph, places, Run(1))
            gains = np.where(gradient * velocity < 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
            velocity = momentum * velocity - size / exaggeration * gains * gradient
            places = places + velocity
    return places.T.astype(np.float64)


def place_pins(wanted: Array) -> Array:
    """Each marker at its row, or if an earlier one is there, at the nearest free spot."""
    pins, nearby = np.empty((0, 2)), 4 * _spiral(np.arange(1000))
    for place in wanted:
        spots = np.clip(place + nearby, _PIN, [WIDTH - _PIN, HEIGHT - _PIN])
        free = (np.abs(spots[:, None] - pins).max(axis=2) >= 2 * _PIN).all(axis=1)
        pins = np.vstack([pins, spots[free.argmax()]])
    return pins


def place_names(
    places: Array, codes: Array, names: dict[int, str], pins: Array
) -> Iterator[tuple[int, str, Array, float]]:
    """Class, text, place and half-width: where the class is thick and unmixed, and nothing is covered."""
    taken = np.column_stack([pins, np.full(len(pins), _PIN)])
    for place, (code, text) in enumerate(names.items()):
        own = places[codes == code][:200]
        near = np.linalg.norm(own[:, None] - places, axis=2) < 45
        alike = near[:, codes == code].sum(axis=1)
        merit = alike**2 / near.sum(axis=1)
        if place >= _ALWAYS_NAMED and np.all(alike < np.maximum(_HOME * near.sum(axis=1), _PER_CLASS)):
            continue
        half = 8 + sum(_LETTER * (1 + (east_asian_width(letter) == "W")) for letter in text) / 2
        # Above or below the thickest spot if that is empty, so as to hide few points.
        best = own[np.argsort(-merit, kind="stable")[:5]]
        spots = (best + np.multiply.outer([0, -1, 1, -1.7, 1.7], [0, _LINE])[:, None]).reshape(-1, 2)
        spots = np.clip(spots, [half, _LINE], [WIDTH - half, HEIGHT - _LINE])
        gaps = np.abs(spots[:, None] - taken[:, :2])
        spots = spots[((gaps[..., 0] > half + taken[:, 2]) | (gaps[..., 1] > _LINE)).all(axis=1)]
        if len(spots):
            covered = (np.abs(spots[:, None] - places) < [half, _LINE / 2]).all(axis=2)
            spot = spots[np.argmin(covered @ np.where(codes == code, 1, 3))]
            taken = np.vstack([taken, [*spot, half]])
            yield code, text, spot, half


def _spiral(turns: Array) -> Array:
    """Points that fill a disc evenly from its centre, as a sunflower's seeds do."""
    return np.sqrt(turns)[:, None] * np.column_stack([np.cos(2.4 * turns), np.sin(2.4 * turns)])
