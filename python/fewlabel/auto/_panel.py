"""Fits every member, and gathers their scores on one scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from fewlabel._utils import Array, Run, each
from fewlabel.auto._axes import unit_rows
from fewlabel.auto._clusters import Clusters
from fewlabel.auto._diffusion import Graph
from fewlabel.auto._input import take
from fewlabel.auto._members import Forest, Kernel, Linear, ridge
from fewlabel.auto._nodes import Nodes
from fewlabel.auto._views import Rows, Views
from fewlabel.columns import Blocks

Direct = Linear | Kernel | Forest | Clusters

# Each score's name and its prior share of the weight. The first three see only the labelled rows.
SHARES = {
    "linear": 0.08,
    "kernel": 0.11,
    "trees": 0.16,
    "clusters": 0.08,
    "coarse clusters": 0.05,
    "graph: vote": 0.27,
    "graph: shares": 0.13,
    "coarse graph: vote": 0.05,
    "coarse graph: shares": 0.33,
    "given graph: vote": 0.3,
    "given graph: shares": 0.2,
    "given graph: linear": 0.3,
    "given graph: clusters": 0.3,
}
SUPERVISED = 3
BY_COLUMN = ("linear", "trees")  # the members that measure no distances

_SAMPLE = 4096
_MOST_IN_RIDGE, _MOST_IN_FOREST = 1500, 20_000  # labels; the rest are as good as held out
_LOOSE, _FIRM = 0.05, 0.25  # the labels' weight in a clustering
_BLOCK_ITEMS = 2**19
_LINK_ALPHA = 0.8
_USUAL_LIKENESS = 0.7  # a correlation between scores


@dataclass(frozen=True)
class Panel:
    """The members that need no graph."""

    views: Views
    members: tuple[Direct, ...]

    def assess(self, blocks: Blocks, rows: Array, dtype: DTypeLike = np.float32) -> tuple[Rows, Array]:
        """The views of a few rows, and their scores as members by classes by rows."""
        encoded = self.views.apply(take(blocks, rows), dtype)
        return encoded, np.array([member.scores(encoded).T for member in self.members], dtype)


@dataclass(frozen=True)
class Scores:
    """Members by classes by nodes. Each member's have a mean of 0 either way, and a mean square of 1."""

    panel: Panel
    components: Array
    graphs: tuple[Graph, ...]  # that show what a label reaches; in the coarse one, ranks hide distances
    everywhere: Array
    held_out: Array  # of the labels
    means: Array  # that were taken from each member's own scores
    scales: Array  # by which they were then multiplied

    def prior_shares(self) -> Array:
        """`SHARES`, moved by what can be known without testing a label."""
        (_, classes, nodes), labels = self.everywhere.shape, self.held_out.shape[2]
        shares, names = np.array(list(SHARES.values())[: len(self.scales)]), list(SHARES)
        # Supervised members learn from labels, and the graph from the rows between them.
        shares[:SUPERVISED] *= np.sqrt(min(labels / classes / 5, 10))
        shares[names.index("graph: shares")] *= np.clip(nodes / labels / 200, 0.1, 50)
        # Where labels spread evenly, the graph has no shape to follow, and classes are more like clouds.
        shares[names.index("clusters")] *= np.clip(self.scales[names.index("graph: shares")], 0.7, 10) ** 1.3
        # With one label a class the vote is the best guide. With more, the labels alone suggest the classes,
        # and clusters or graphs that go against that have likely found other groups.
        trust = min((labels / classes - 1) / 4, 1)
        shares[names.index("graph: vote")] *= 3 ** (1 - trust)
        sample = self.everywhere[: names.index("given graph: vote"), :, :_SAMPLE]
        taught = sample[:SUPERVISED].mean(axis=0)
        likeness = np.tensordot(sample[SUPERVISED:], taught) / (taught.size * taught.std() + 1e-30)
        shares[SUPERVISED : len(sample)] *= (np.clip(likeness, 0.1, 1) / _USUAL_LIKENESS) ** (3 * trust)
        return shares

    def agreement(self, sample: Array, weights: Array) -> float:
        """How often a member, drawn by its weight, gives a row of `sample` the class that all together do."""
        own = sample + self.scales[:, None, None] * self.means
        agrees = own.argmax(axis=1) == np.tensordot(weights, own, 1).argmax(axis=0)
        return float(np.average(agrees.mean(axis=1), weights=weights))

    def raw_logits(self, weights: Array, nodes: Array) -> Array:
        """The first members' weighted scores at some nodes, with their means left in."""
        first = slice(len(weights))
        centred = np.tensordot(weights, self.everywhere[first], 1).T[nodes]
        return centred + (weights * self.scales[first]) @ self.means[first, :, 0]


def in_blocks(blocks: Blocks, rows: Array) -> list[Array]:
    """`rows` in parts whose dense form stays in the cache."""
    step = int(np.clip(_BLOCK_ITEMS // (blocks.numbers.shape[1] + blocks.flags.shape[1] + 1), 16, 1024))
    return [rows[first : first + step] for first in range(0, len(rows), step)]


def score_nodes(blocks: Blocks, nodes: Nodes, given: Graph | None, seed: int, run: Run) -> Scores:
    panel, held_out = _fit_panel(blocks, nodes, seed, run)

    def assess(rows: Array) -> tuple[Array, ...]:
        encoded, scores = panel.assess(blocks, rows)
        return encoded.components, encoded.fine, encoded.coarse, scores.T

    parts = each(assess, in_blocks(blocks, nodes.rows), "Scoring rows", run)
    components, fine, coarse, direct = map(np.concatenate, zip(*parts, strict=True))
    del parts
    pairs = []
    for scores, held in zip(direct.transpose(2, 0, 1), held_out, strict=True):
        pairs.append((scores, np.vstack([held, scores[nodes.labeled[len(held) :]]])))
    graphs = [Graph.of_view(view, seed, run)[0] for view in (fine, coarse)] + ([given] if given else [])
    for graph in graphs:
        pairs += graph.vote(nodes.labeled, nodes.codes, nodes.classes, run)
    if given is not None:
        pairs += _score_smoothed(unit_rows(given.smooth(components, _LINK_ALPHA, run)), nodes)

    everywhere, held = (np.array([pair[side].T for pair in pairs], np.float32) for side in (0, 1))
    means = everywhere.mean(axis=2, keepdims=True)
    for scores in (everywhere, held):
        scores -= means
        scores -= scores.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("mcr,mcr->m", everywhere, everywhere, dtype=np.float64) / everywhere[0].size)
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6).astype(np.float32)
    everywhere *= scales[:, None, None]
    return Scores(
        panel, components, (graphs[0], *graphs[2:]), everywhere, held * scales[:, None, None], means, scales
    )


def _fit_panel(blocks: Blocks, nodes: Nodes, seed: int, run: Run) -> tuple[Panel, list[Array]]:
    """The panel, and each member's held-out scores for as many of the first labels as it learned from."""
    views = Views.fit(take(blocks, nodes.sample_rows(blocks)), nodes.classes, np.random.default_rng(seed))
    sample = views.apply(take(blocks, nodes.rows[:_SAMPLE]))
    many = views.apply(take(blocks, nodes.rows[nodes.labeled[:_MOST_IN_FOREST]]))
    forest = Forest.fit(many, nodes.codes[:_MOST_IN_FOREST], nodes.classes, seed, run)
    few = Rows(*(part[:_MOST_IN_RIDGE] for part in many))
    onehot = np.eye(nodes.classes)[nodes.codes[:_MOST_IN_RIDGE]]
    fits: list[Callable[[], tuple[Direct, Array]]] = [
        partial(Linear.fit, few, onehot, sample),
        partial(Kernel.fit, few, onehot, sample),
        lambda: forest,
        partial(Clusters.fit, "components", few.components, onehot, sample.components, _LOOSE),
        partial(Clusters.fit, "coarse", few.coarse, onehot, sample.coarse, _FIRM),
    ]
    members, held_out = zip(*each(lambda fit: fit(), fits, "Fitting the members", run), strict=True)
    return Panel(views, members), list(held_out)


def _score_smoothed(smoothed: Array, nodes: Nodes) -> list[tuple[Array, Array]]:
    """A linear model and a clustering, on components that were averaged over the given graph."""
    smoothed = smoothed - smoothed.mean(axis=0)
    labeled = smoothed[nodes.labeled[:_MOST_IN_RIDGE]]
    onehot = np.eye(nodes.classes)[nodes.codes[:_MOST_IN_RIDGE]]
    dual, held_linear = ridge(labeled @ labeled.T, onehot, 1.0)
    clusters, held_clusters = Clusters.fit("", labeled, onehot, smoothed, _FIRM)
    pairs = [(smoothed @ (labeled.T @ dual), held_linear), (clusters.of(smoothed), held_clusters)]
    return [(scores, np.vstack([held, scores[nodes.labeled[len(held) :]]])) for scores, held in pairs]
