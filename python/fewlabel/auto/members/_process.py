"""A Gaussian process whose hyperparameters are set by trained networks, which suits ordinary tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewlabel._operators import Affine, GaussianKernel, Log, Softmax
from fewlabel._utils import Array
from fewlabel.auto._networks import Networks, Tensor, trained
from fewlabel.auto.members._base import Member, Output, Problem
from fewlabel.auto.members._basis import FEATURES_OF_A_NUMBER, Basis, fit_basis

_ROUNDS, _MOST_LABELS, _SAMPLE = 3, 1000, 1500
_MOST_FEATURES, _MOST_REDUNDANT = 800, 100  # of the basis; and columns
_START = np.array([0, -1, -0.5, 0.7, 0, -0.5], np.float32)  # the log weight of each kind of feature
_VOTE_FLOOR = 0.05  # of each class's share


class Solution(NamedTuple):
    """logits(x) = bias + x `linear` + exp(-|`scales` (x - A)|^2) `dual` + `vote_weight` log(vote + `floor`),
    where the vote is softmax(-|`vote_scales` (x - A)|^2) Y, for labelled rows A and their one-hot labels
    Y."""

    bias: Tensor
    linear: Tensor
    scales: Tensor
    dual: Tensor
    vote_scales: Tensor
    vote_weight: Tensor
    floor: Tensor
    held_out: Tensor


@dataclass(frozen=True, kw_only=True)
class Process(Member):
    supervised: bool = True
    uses_distances: bool = False

    holds_out_fully = False  # every label has a part in weighing the columns

    def suits(self, problem: Problem) -> bool:
        """Not where many columns repeat one another, as pixels do: no single one of those means much."""
        if (width := len(np.unique(problem.sources))) <= _MOST_REDUNDANT:
            return width > 0
        columns, components = (each[:_SAMPLE].var(axis=0).sum() for each in problem.sample(self.view))
        return bool(components < 0.7 * columns or np.bincount(problem.sources).max() > 1)

    def fit(self, problem: Problem) -> Output:
        (columns, components), codes = problem.labels(self.view, _MOST_LABELS)
        sample, one_hot = (
            [each[:_SAMPLE] for each in problem.sample(self.view)],
            np.eye(problem.classes)[codes],
        )
        kept = _screen(columns, one_hot, sample[0])
        program, basis = fit_basis(sample[0], problem.sources, sample[1], kept)
        labeled = program(columns=columns, components=components, dtype=np.float64)
        solution = solve(trained("process"), basis, labeled, one_hot)
        singles = (np.asarray(each, np.float32) for each in solution)
        bias, linear, scales, dual, vote_scales, weight, floor, held_out = singles
        labeled = labeled.astype(np.float32)
        program = (
            program.then("similarities", Affine((scales,)))
            .then("similarities", GaussianKernel(labeled * scales, 1.0))
            # The squared length of x itself drops out of the softmax.
            .then(
                "vote", Affine(((2 * vote_scales**2 * labeled).T,), -(labeled**2) @ vote_scales**2), "basis"
            )
            .then("vote", Softmax())
            .then("vote", Affine((one_hot.astype(np.float32),), floor))
            .then("vote", Log(0.0))
            .then("scores", Affine((linear, dual, float(weight)), bias), "basis", "similarities", "vote")
        )
        return Output(program, held_out)


def solve(net: Networks, basis: Basis, labeled: Tensor, one_hot: Tensor) -> Solution:
    """In each round the networks weigh the features by the evidence so far, and turn each label into a
    Gaussian observation, as expectation propagation would; a label that seems wrong gets a weak one. The
    kernel is sum_d a_d x_d x'_d + amplitude exp(-sum_d b_d (x_d - x'_d)^2) + level.
    """
    xp, (count, classes), width = net.xp, one_hot.shape, len(basis.features_of)
    counts, identity = one_hot.sum(axis=0), xp.eye(count)
    shares = (counts + 0.5) / (count + classes / 2)
    mean = xp.log(shares) - xp.log(shares).mean()
    evenness = 3 * float(-shares @ xp.log(shares)) / np.log(classes) - 2.5
    size = np.log([np.clip(count, 4, 800) / 80, min(classes, 30) / 2, width / 20])
    size, marginal = net.constant(np.r_[size, evenness].astype("f")), _marginal(net, basis, labeled, one_hot)
    start = basis.descriptors[:, :6] @ net.constant(_START) - np.log(width)

    state, evidence, progress = 0, xp.zeros((labeled.shape[1], 5)), xp.zeros(11)
    latent, variances, held_out = 0 * one_hot, xp.ones(count), 0 * one_hot + shares
    given, prior = (held_out * one_hot).sum(axis=1), one_hot @ mean
    for at in range(_ROUNDS):
        task = xp.concatenate([size, progress])
        state = state / 2 + net.hidden(f"feature {at}", 32, basis.descriptors, marginal, evidence, task)
        columns = xp.amax(state[basis.features_of], 1)
        overall = net(f"table {at}", 32, 8, columns.mean(axis=0), xp.amax(columns, 0), task)
        own = net(f"weights {at}", 32, 3, state, columns[basis.column], columns.mean(axis=0))
        a, b, c = xp.exp(xp.clip(start[:, None] + overall[:3] + 2 * own, -20, 4)).T
        scales, (amplitude, level, sharpness, gain, vote_weight) = (
            xp.sqrt(b / 4),
            xp.exp(xp.clip(overall[3:], -5, 5)),
        )
        smooth = amplitude * xp.exp(-_squared_distances(labeled * scales))

        curvature = (1 - (held_out**2).sum(axis=1)) / (classes - 1)
        label = net.stack(2 * given - 1, xp.log(given + 0.02), classes * curvature, xp.log(variances), prior)
        spread, step = xp.exp(xp.clip(net(f"label {at}", 16, 2, label, task), -5, 5)).T
        noise = spread / (curvature + 0.3 / classes)
        targets = latent + (step * noise)[:, None] * (one_hot - held_out)
        inverse = xp.linalg.inv((labeled * a) @ labeled.T + smooth + 0.3 * level + identity * (noise + 0.02))
        dual, diagonal = inverse @ targets, inverse.diagonal()
        latent, variances = targets - dual / diagonal[:, None], xp.clip(1 / diagonal - noise, 0.02, None)
        held_out = net.softmax(sharpness * (mean + latent) / xp.sqrt(1 + 0.2 * variances)[:, None])
        given, best = (held_out * one_hot).sum(axis=1), xp.amax(held_out, 1)
        if at == _ROUNDS - 1:
            break

        skill = (xp.log(given + 0.02) - one_hot @ xp.log(shares)).mean()
        excess = (best - 1.0 * (given == best)).mean()
        gaps = xp.log(1.02 - best) + 1, 2 * (best - given)
        label = net.stack(2 * given - 1, xp.log(given + 0.02), *gaps, xp.log(variances), prior)
        summary = 4 * net(f"progress {at}", 16, 8, label, size).mean(axis=0)
        progress = xp.concatenate(
            [net.stack(4 * skill, xp.asinh(skill * count / 4) / 2, 5 * excess), summary]
        )
        evidence = _evidence(net, basis, labeled, *map(net.constant, (a, b, smooth, inverse, dual)))

    floor, vote_weight = _VOTE_FLOOR * shares, 0.2 * vote_weight
    bias = mean - vote_weight * xp.log(shares)
    vote = net.softmax(-_squared_distances(labeled * xp.sqrt(c)) - 1e9 * identity) @ one_hot
    return Solution(
        bias + gain * 0.3 * level * dual.sum(axis=0),
        gain * (labeled * a).T @ dual,
        scales,
        gain * amplitude * dual,
        xp.sqrt(c),
        vote_weight,
        floor,
        bias + gain * latent + vote_weight * xp.log(vote + floor),
    )


def _marginal(net: Networks, basis: Basis, labeled: Tensor, one_hot: Tensor) -> Tensor:
    """How far each feature alone tells the classes apart, and how much it varies among the labelled rows."""
    xp, (count, classes) = net.xp, one_hot.shape
    ratio, squares = _f_ratios(labeled, one_hot, basis.variances)
    spread = xp.log(squares / (count * basis.variances + 1e-6) + 0.05)
    return net.stack(xp.log1p(ratio), 2 * xp.sqrt(ratio * (classes - 1) / count), spread)


def _f_ratios(labeled: Tensor, one_hot: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's variance between the classes over its whole variance, and its sum of squares."""
    (count, classes), centred = one_hot.shape, labeled - labeled.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    between = ((centred.T @ one_hot) ** 2 / (one_hot.sum(axis=0) + 1e-9)).sum(axis=1)
    return between / ((squares + variances + 1e-9) / count) / (classes - 1), squares


def _evidence(net: Networks, basis: Basis, labeled: Tensor, *fitted: Tensor) -> Tensor:
    """What the marginal likelihood says of each feature's two weights: the terms of Tipping and Faul (2003)
    for the linear one, and the gradient for the other."""
    xp, (a, b, smooth, inverse, dual) = net.xp, fitted
    sparsity = ((inverse @ labeled) * labeled).sum(axis=0)
    quality = ((labeled.T @ dual) ** 2).sum(axis=1) / (dual.shape[1] - 1)
    used = xp.clip(a * sparsity, 0, 0.98)
    pulls = (dual @ dual.T / (dual.shape[1] - 1) - inverse) * smooth
    gradient = 2 * ((pulls @ labeled) * labeled).sum(axis=0) - 2 * pulls.sum(axis=0) @ labeled**2
    return net.stack(
        xp.log1p(quality / (xp.clip(sparsity, 1e-9, None) * (1 - used))),
        xp.log(a**2 * quality * basis.variances + 1e-4) / 3 + 1.5,
        2 * used,
        xp.asinh(b * gradient),
        xp.asinh(5 * gradient / (len(labeled) * basis.variances + 1e-6)),
    )


def _squared_distances(rows: Tensor) -> Tensor:
    lengths = (rows**2).sum(axis=1)
    return lengths[:, None] + lengths - 2 * rows @ rows.T


def _screen(labeled: Array, one_hot: Array, sample: Array) -> Array:
    """The columns that alone tell the classes apart best, if there are too many."""
    order = np.argsort(-_f_ratios(labeled, one_hot, sample.var(axis=0))[0], kind="stable")
    two_valued = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
    return np.sort(order[np.cumsum(np.where(two_valued, 1, FEATURES_OF_A_NUMBER)[order]) <= _MOST_FEATURES])
