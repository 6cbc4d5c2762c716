"""The distinct rows on which a fit works, their views, and the graphs that link them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel._operators import Program, unit_rows
from fewlabel._utils import Array, Features, Run
from fewlabel.auto import _constants as c
from fewlabel.auto._graph import Graph
from fewlabel.auto.features._dataset import Dataset, distinct_rows, evaluate_in_batches, take
from fewlabel.auto.features._views import fit_views
from fewlabel.graph import Neighbors, PointIndex, Space, drop_self, link, remote_links, symmetrize

_KEPT_VIEWS = ("topics", "components", "fine", "coarse")  # the others are as wide as the table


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
    searches: dict[str, Neighbors]  # likewise, if some rows are no nodes

    @staticmethod
    def plan_for(classes: int, seed: int) -> tuple[int, ...]:
        """The seed, the most nodes, and the views' widths. Up to ten classes, their number changes
        nothing."""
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
        if dataset.adjacency is not None:  # equal rows may have different links
            distinct, most = np.arange(len(dataset)), len(dataset)
        order = rng.permutation(len(dataset))
        rows = order[~pd.Series(distinct[order]).duplicated().to_numpy()][:most]
        program = fit_views(dataset, rows, (fine, coarse), np.random.default_rng(seed))
        views = dict(
            zip(
                _KEPT_VIEWS, evaluate_in_batches(program, _KEPT_VIEWS, dataset.blocks, rows, run), strict=True
            )
        )
        return cls(dataset, plan, order, distinct, rows, program, views, {}, {})

    def linked(self, run: Run) -> "Representation":
        """With graphs. A given one also yields the view "linked": the components, averaged over it."""
        built = {name: neighbor_graph(self.views[name], self.plan[0], run) for name in ("fine", "coarse")}
        graphs, views = {name: graph for name, (graph, _, _) in built.items()}, dict(self.views)
        if self.dataset.adjacency is not None:
            graphs["linked"] = Graph(self.dataset.adjacency, self.rows)
            smoothed = unit_rows(graphs["linked"].smooth(views["components"], c.LINK_ALPHA, run))
            views["linked"] = smoothed - smoothed.mean(axis=0)
        searches = {name: search for name, (_, search, _) in built.items() if self.node_of_row.min() < 0}
        return replace(self, views=views, graphs=graphs, searches=searches)

    def including(self, wanted: Array, run: Run) -> "Representation":
        """With a node for each of the `wanted` rows. In a graph, a new one shares its nearest one's
        vertex."""
        rows = self.order[(wanted & (self.node_of_row < 0))[self.order]]
        if not len(rows := rows[~pd.Series(self.distinct[rows]).duplicated().to_numpy()]):
            return self
        added = evaluate_in_batches(self.program, _KEPT_VIEWS, self.dataset.blocks, rows, run)
        new = dict(zip(_KEPT_VIEWS, added, strict=True))
        graphs = {
            name: Graph(graph.weights, np.r_[graph.vertices, self.searches[name](new[name], run)[0][:, 0]])
            for name, graph in self.graphs.items()
        }
        views = {name: np.vstack([view, new[name]]) for name, view in self.views.items()}
        return replace(self, rows=np.r_[self.rows, rows], views=views, graphs=graphs)

    @cached_property
    def node_of_row(self) -> Array:
        """-1 where there is none."""
        numbers = np.full(self.distinct.max() + 1, -1)
        numbers[self.distinct[self.rows]] = np.arange(len(self.rows))
        return numbers[self.distinct]

    def view(self, names: Sequence[str], nodes: Array) -> list[Features]:
        values = {name: view[nodes] for name, view in self.views.items() if name in names}
        if len(values) < len(names):
            values |= take(self.dataset.blocks, self.rows[nodes])
        return self.program.evaluate(values | {"dtype": np.float32}, *names)


def neighbor_graph(view: Array, seed: int, run: Run) -> tuple[Graph, Neighbors, Array]:
    """The graph of mostly mutual neighbours, the search among its vertices, and their neighbourhoods'
    radii."""
    points = Space("euclidean", view.shape[1], False, view.dtype).points(view, run)
    index = PointIndex.build(points, int(np.clip(len(points) // 4, 1, c.NEIGHBORS)), seed, run)
    ids, distances = drop_self(*index.search(None, run))
    # In many dimensions all neighbours are about as far, so what counts is the excess over the nearest.
    excess = distances**2 - distances[:, :1] ** 2
    weights = np.exp(-c.NEIGHBOR_DECAY * excess / np.maximum(excess[:, -1:], 1e-30))
    weights /= weights.sum(axis=1, keepdims=True)
    weights[remote_links(ids, distances, c.REMOTE)] = 0
    graph = Graph(symmetrize(link(ids, weights, len(points)), c.ONE_WAY), points.of_row)
    return graph, Neighbors(index), distances.max(axis=1, initial=0)
