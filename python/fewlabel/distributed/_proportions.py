"""`ProportionClassifier`: rows move once to join their bags, and then each step adds up the gradient."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from fewlabel._utils import Array, Features, Run, Table, check_shape, core, spread_sample, stack_rows
from fewlabel.distributed._partitions import Partitions, blocks_of, is_lazy
from fewlabel.distributed._points import RemotePoints
from fewlabel.distributed._tasks import Lazy, each, gather, keep, total
from fewlabel.graph import Embedding, Points, Space, as_points, input_space
from fewlabel.proportions import (
    PANEL,
    FeatureMap,
    Fit,
    Groups,
    Objective,
    Problem,
    ProportionClassifier,
    Stop,
    column_squares,
    fit_bags,
)

_CURVATURE = 0.02  # a typical q (1 - q), as in the core's preconditioner
_SHARD_ITEMS = 2**25  # features in one task's design, unless a bag alone has more


def fit_proportions(
    model: ProportionClassifier,
    X: Partitions,
    first_row: Table,
    run: Run,
    y: Any,
    *,
    bags: Any = None,
    proportions: Any = None,
    sample_sizes: Any = None,
) -> None:
    check_shape((len(X),))
    y, bags = (stack_rows(gather(blocks_of(column))) if is_lazy(column) else column for column in (y, bags))
    fit_bags(model, first_row, X, (y, bags, proportions, sample_sizes), RemoteProblem, run)


@dataclass(frozen=True)
class RemoteObjective:
    shards: list[Lazy]  # an `Objective` each
    squares: Array  # each feature's sum of them

    def gradient(self, weights: Array, divergence: bool, run: Run) -> tuple[Array, float]:
        return total(
            each(Objective.gradient, self.shards, weights=weights, divergence=divergence, run=Run(1))
        )

    def minimize(self, penalties: Array, start: Array, divergence: bool, stop: Stop, run: Run) -> Fit:
        def penalized(weights: Array) -> tuple[Array, float]:
            gradient, loss = self.gradient(weights, divergence, run)
            return gradient + penalties * weights, loss + np.vdot(penalties * weights, weights) / 2

        units = 1 / np.sqrt(_CURVATURE * self.squares + penalties)
        return Fit(*core.minimize_weights(penalized, units, start, *stop, run))


class RemoteProblem(Problem):
    @staticmethod
    def locate(rows: Partitions, width: int, run: Run) -> tuple[Space, Points]:
        space = input_space(spread_sample(rows), width)
        return space, RemotePoints.of(rows, space)

    def objective(self, bag_weight: float) -> Any:
        shards = self._shards(bag_weight)
        # The core's preconditioner also counts the copies of the last row that pad its one design.
        last = self.features(as_points(self.points.matrix.take(self.groups.rows[-1:])), self.run)[0]
        return RemoteObjective(
            shards, total(each(_squares, shards)) + (-len(self.groups.rows) % PANEL) * last**2
        )

    def _shards(self, bag_weight: float) -> list[Lazy]:
        """Kept on the workers. A bag's loss needs all its rows in one place."""
        X: Partitions = self.points.matrix
        size = min(X.largest, _SHARD_ITEMS // len(self.features.transform) + 1)
        shards = cut_groups(self.groups, size)
        width = self.features.embedding.width
        blocks = X.each(_embed, embedding=self.features.embedding)
        embedded = da.concatenate(
            [
                da.from_delayed(block, (extent.size, width), np.float32)
                for block, extent in zip(blocks, X.extents, strict=True)
            ]
        )
        moved = embedded[np.concatenate([shard.rows for shard in shards])]
        moved = moved.rechunk((tuple(len(shard.rows) for shard in shards), width))
        parts = [shard.parts for shard in shards]
        return keep(
            each(_objective, moved.to_delayed().ravel(), parts, features=self.features, bag_weight=bag_weight)
        )


def cut_groups(groups: Groups, size: int) -> list[Groups]:
    """Shards of about `size` rows, of whole bags from near each other. Labelled rows can be cut anywhere."""
    cuts = groups.starts
    starts = np.union1d(cuts, np.arange(cuts[groups.mixed], cuts[-1], size))
    parents, sizes = np.searchsorted(cuts, starts[:-1], side="right") - 1, np.diff(starts)
    counts = groups.counts[parents] * (sizes / groups.sizes[parents])[:, None]
    order = np.argsort(groups.rows[starts[:-1] + sizes // 2], kind="stable")
    numbers = (np.cumsum(sizes[order]) - sizes[order]) // size
    shards = []
    for pieces in map(np.sort, np.split(order, np.flatnonzero(np.diff(numbers)) + 1)):
        own = np.concatenate([[0], np.cumsum(sizes[pieces])])
        rows = groups.rows[np.arange(own[-1]) + np.repeat(starts[pieces] - own[:-1], sizes[pieces])]
        bags = pieces[pieces < groups.mixed]
        shards.append(
            Groups(
                rows, own, counts[pieces], groups.variances[parents[pieces]], len(bags), groups.sampled[bags]
            )
        )
    return shards


def _embed(X: Features, embedding: Embedding) -> Array:
    return embedding.apply(as_points(X))


def _objective(embedded: Array, groups: Any, features: FeatureMap, bag_weight: float) -> Objective:
    rows = np.arange(len(embedded), dtype=np.int32)
    return Objective(features.design_of(np.ascontiguousarray(embedded), rows, Run(1)), groups, bag_weight)


def _squares(shard: Objective) -> Array:
    return column_squares(shard.design, shard.groups[0][-1])
