"""The distinct rows on which a fit works, their views, and the graphs that link them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewlabel._operators import Program, unit_rows
from fewlabel._utils import Array, Features, Run
from fewlabel.auto import _constants as c
from fewlabel.auto._graph import Graph
from fewlabel.auto.features._dataset import Dataset, distinct_rows, evaluate_in_batches, take
from fewlabel.auto.features._linking import Linked, neighbor_graph
from fewlabel.auto.features._views import fit_views
from fewlabel.graph import Neighbors

_HOPS = 3
_KEPT_VIEWS = ("topics", "components", "fine", "coarse", "informative")  # the others are as wide as the table


@dataclass(frozen=True)
class Representation:
    """Nodes are in random order, so that the first few are a sample and no tie follows the table's order."""

    dataset: Dataset
    plan: tuple[int, ...]  # all that it depends on but for the rows
    order: Array  # of all rows, at random
    distinct: Array  # a number for each row, the same for equal ones
    rows: Array  # each node's row
    program: Program  # from a row to its views
    views: dict[str, Array]  # of the nodes
    graphs: dict[str, Graph]  # by the view that they link
    landmarks: dict[str, Graph]  # likewise, on the first nodes, whose vertices the others share
    searches: dict[str, Neighbors]  # among each graph's vertices
    radii: Array  # of the fine graph's vertices

    @staticmethod
    def plan_for(classes: int, seed: int) -> tuple[int, ...]:
        """The seed, the most nodes, and the views' widths; the same for up to ten classes."""
        widths = (
            int(np.clip(each * classes, least, most))
            for each, least, most in (c.FINE_COMPONENTS, c.COARSE_COMPONENTS)
        )
        return seed, min(c.MOST_NODES, c.MOST_SCORES // max(classes, 1)), *widths

    @classmethod
    def of(cls, dataset: Dataset, plan: tuple[int, ...], run: Run) -> "Representation":
        """Without graphs."""
        seed, most, fine, coarse = plan
        distinct, rng = distinct_rows(dataset.blocks, run), np.random.default_rng(seed)
        most = min(most, c.MOST_NODES_OF_CATEGORIES) if dataset.is_mostly_categories else most
        if dataset.adjacency is not None:  # equal rows may have different links
            distinct, most = np.arange(len(dataset)), len(dataset)
        order = rng.permutation(len(dataset))
        rows = order[np.sort(_firsts(distinct[order]))[:most]]
        program = fit_views(dataset, rows, (fine, coarse), np.random.default_rng(seed))
        views = dict(
            zip(
                _KEPT_VIEWS, evaluate_in_batches(program, _KEPT_VIEWS, dataset.blocks, rows, run), strict=True
            )
        )
        return cls(dataset, plan, order, distinct, rows, program, views, {}, {}, {}, np.empty(0))

    def linked(self, run: Run) -> "Representation":
        """With graphs. A given one also yields the view "linked": the components, averaged over it."""
        seed, views = self.plan[0], dict(self.views)
        built = {name: neighbor_graph(views[name], seed, run) for name in ("fine", "coarse")}
        graphs = {name: one.graph for name, one in built.items()}
        searches = {name: one.search for name, one in built.items()}
        landmarks = {name: _on_landmarks(one, views[name], seed, run) for name, one in built.items()}
        if self.dataset.adjacency is not None:
            graphs["linked"] = Graph(self.dataset.adjacency, self.rows)
            smoothed = unit_rows(graphs["linked"].smooth(views["components"], c.LINK_ALPHA, run))
            views["linked"] = smoothed - smoothed.mean(axis=0)
        index = searches["fine"].index
        points = replace(index.points, matrix=compact(index.points.matrix).astype(np.float32))
        searches["fine"], radii = Neighbors(replace(index, points=points)), built["fine"].radii
        return replace(self, views=views, graphs=graphs, landmarks=landmarks, searches=searches, radii=radii)

    def including(self, wanted: Array, run: Run) -> "Representation":
        """With a node for each of the `wanted` rows. In a graph, a new one shares its nearest one's
        vertex."""
        rows = self.order[(wanted & (self.node_of_row < 0))[self.order]]
        if not len(rows := rows[np.sort(_firsts(self.distinct[rows]))]):
            return self
        added = evaluate_in_batches(self.program, _KEPT_VIEWS, self.dataset.blocks, rows, run)
        new = dict(zip(_KEPT_VIEWS, added, strict=True))
        nearest = {
            name: find.index.points.rows[find(new[name], run)[0][:, 0]]
            for name, find in self.searches.items()
        }
        graphs, landmarks = (
            {
                name: Graph(one.weights, np.r_[one.vertices, one.vertices[nearest[name]]])
                for name, one in kind.items()
            }
            for kind in (self.graphs, self.landmarks)
        )
        views = {name: np.concatenate([view, new[name]]) for name, view in self.views.items()}
        return replace(self, rows=np.r_[self.rows, rows], views=views, graphs=graphs, landmarks=landmarks)

    @cached_property
    def node_of_row(self) -> Array:
        """-1 where there is none."""
        numbers = np.full(self.distinct.max() + 1, -1)
        numbers[self.distinct[self.rows]] = np.arange(len(self.rows))
        return numbers[self.distinct]

    @cached_property
    def others(self) -> tuple[Array, Array]:
        """The distinct rows that the graphs were not built on; and each row's place among the nodes that they
        were built on, followed by those."""
        built, firsts = len(self.searches["fine"].index.points.matrix), _firsts(self.distinct)
        places = np.full(len(firsts), -1, np.int32)
        places[self.distinct[self.rows[:built]]] = np.arange(built)
        others = firsts[places < 0]
        places[places < 0] = built + np.arange(len(others))
        return others, places[self.distinct]

    def view(self, names: Sequence[str], nodes: Array) -> list[Features]:
        values = {name: view[nodes] for name, view in self.views.items() if name in names}
        values |= take(self.dataset.blocks, self.rows[nodes], self.program.needed_for(names, values).inputs)
        return self.program.evaluate(values | {"dtype": np.float32}, *names)


def compact(fine: Array) -> Array:
    """The fine view as a model keeps it. Rows of length 1 in many dimensions need only half precision."""
    return fine.astype(np.float16) if fine.shape[1] >= c.SPHERICAL else fine


def _firsts(numbers: Array) -> Array:
    """Where each number first occurs."""
    places = np.full(numbers.max(initial=0) + 1, len(numbers))
    np.minimum.at(places, numbers, np.arange(len(numbers)))
    return places[places < len(numbers)]


def _on_landmarks(linked: Linked, view: Array, seed: int, run: Run) -> Graph:
    """A node takes its nearest neighbour's landmark, or searches for one if none is within a few links."""
    if len(view) <= 2 * c.LANDMARKS:
        return linked.graph
    small, vertices = neighbor_graph(view[: c.LANDMARKS], seed, run), linked.graph.vertices
    landmarks = np.full(len(linked.ids), -1, np.int32)
    landmarks[vertices[: c.LANDMARKS]] = small.graph.vertices
    for _ in range(_HOPS):
        if len(rest := np.flatnonzero(landmarks < 0)):
            near = landmarks.take(linked.ids[rest])
            landmarks[rest] = near[np.arange(len(rest)), np.argmax(near >= 0, axis=1)]
    if len(rest := np.flatnonzero(landmarks < 0)):
        landmarks[rest] = small.search(linked.search.index.points.take(rest), run)[0][:, 0]
    return Graph(small.graph.weights, landmarks[vertices])
