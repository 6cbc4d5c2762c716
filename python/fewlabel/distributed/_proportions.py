"""`ProportionClassifier`: rows move once to join their bags, and then each step adds up the gradient."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from fewlabel._utils import Array, Features, Run, Table, check_shape, core, draw_seed
from fewlabel.distributed._lbfgs import Iterate, minimize
from fewlabel.distributed._partitions import Partitions, blocks_of, is_lazy, stack
from fewlabel.distributed._points import RemotePoints, spread_sample
from fewlabel.distributed._tasks import Lazy, each, gather, keep, total
from fewlabel.graph import Embedding, as_points, input_space
from fewlabel.proportions import PANEL, FeatureMap, Fit, Groups, Problem, ProportionClassifier, column_squares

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
    model._check_parameters()
    check_shape((len(X),))
    y, bags = (stack(gather(blocks_of(column))) if is_lazy(column) else column for column in (y, bags))
    labels, groups = model._read_targets(len(X), y, bags, proportions, sample_sizes)
    groups.check_informative(labels.classes)
    options, seed = model._feature_options(labels), draw_seed(model.random_state)
    space = input_space(spread_sample(X), options.n_components)
    points = RemotePoints.of(X, space)
    features = FeatureMap.fit(space, points, options, seed, run)
    fit = model._learn(RemoteProblem(features, points, groups, seed, run))
    model._record_model(first_row, labels, groups, features.followed_by(fit.weights), 1.0, fit)


class RemoteProblem(Problem):
    def descent(
        self, penalties: Array, bag_weight: float, tol: float, max_iter: int
    ) -> Callable[[Array, bool], Fit]:
        shards = self._shards()
        # The core's preconditioner also counts the copies of the last row that pad its one design.
        last = self.features.values(as_points(self.points.matrix.take(self.groups.rows[-1:])), self.run)[0]
        squares = total(each(_squares, shards)) + (-len(self.groups.rows) % PANEL) * last**2
        units = 1 / np.sqrt(_CURVATURE * squares + penalties)

        def descend(start: Array, divergence: bool) -> Fit:
            def evaluate(position: Array) -> Iterate:
                weights = position * units
                terms = each(_gradient, shards, weights=weights, bag_weight=bag_weight, divergence=divergence)
                gradient, loss = total(terms)
                ridge = penalties * weights
                return Iterate(position, loss + np.vdot(ridge, weights) / 2, (gradient + ridge) * units)

            best, iterations, converged = minimize(evaluate, start / units, tol, max_iter, self.run)
            return Fit(best.position * units, best.value, iterations, converged)

        return descend

    def _shards(self) -> list[Lazy]:
        """Designs and their groups, kept on the workers. A bag's loss needs all its rows in one place."""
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
        return keep(each(_design, moved.to_delayed().ravel(), parts, features=self.features))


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


def _design(embedded: Array, groups: Any, features: FeatureMap) -> tuple[Array, Any]:
    rows = np.arange(len(embedded), dtype=np.int32)
    return features.design_of(np.ascontiguousarray(embedded), rows, Run(1)), groups


def _squares(shard: tuple[Array, Any]) -> Array:
    design, (starts, *_) = shard
    return column_squares(design, starts[-1])


def _gradient(shard: tuple[Array, Any], weights: Array, bag_weight: float, divergence: bool) -> Any:
    problem = (*shard, np.zeros(weights.shape[1]), bag_weight, divergence)
    return core.softmax_gradient(problem, weights, Run(1))[:2]
