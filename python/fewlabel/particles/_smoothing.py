"""Candidate logits from the teams' domination: smoothed by random walks, and balanced by class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._stats import typical_lead
from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import GraphSolver
from fewlabel.labels import UNLABELED
from fewlabel.particles._folds import Folds

# The mean length of each smoothing walk. None is longer than _MAX_LENGTH_FACTOR times the nodes per label.
_LENGTHS = 2 * 4 ** np.arange(8)
_MAX_LENGTH_FACTOR = 100
_LEAST_CONTRAST = 0.05  # of the domination's own; below it the walks have forgotten where they began
_TOLERANCE, _MAX_ITERATIONS = 1e-3, 1000
_SOLVED_TOGETHER = 32  # columns; more would take memory and save no time
_FLOOR = 0.1  # of an even share, added before taking logarithms

# Balancing: its sample of nodes, its inverse temperature per typical lead, and its Sinkhorn iterations.
_SAMPLE, _INVERSE_TEMPERATURE, _ITERATIONS = 1000, 4, 10
_EVEN_LABELS = 20  # added to each class's count, since few and noisy labels say little about class sizes


@dataclass(frozen=True)
class Candidate:
    """Logits of every node from all runs, and of each tested node from the run that held its label out."""

    logits: Array
    held_out: Array


def smoothed_candidates(
    domination: Array, weights: Sparse, narrow: Sparse, folds: Folds, reached: Array, run: Run
) -> Iterator[tuple[Candidate, Candidate]]:
    """A plain and a balanced candidate from `domination` (runs x nodes x classes), smoothed ever more widely.

    Where labels are sparse a wrong one keeps an island, which only a wider view outvotes. The first smoothing
    follows the `weights` that the runs were on, and the longer ones the `narrow` graph.
    """
    tested = folds.tested
    runs = folds.of_node[tested]
    counts = np.bincount(folds.codes[folds.codes != UNLABELED], minlength=domination.shape[2])
    prior = (counts + _EVEN_LABELS) / np.sum(counts + _EVEN_LABELS)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(reached))[:_SAMPLE]
    # The excess over an even share is 0 where no particle came, and is what the tolerance should bound.
    excess = np.ascontiguousarray(domination.transpose(1, 0, 2))
    excess -= excess.mean(axis=2, keepdims=True)
    contrast = excess[sample].std(axis=0).mean()
    for level, length in enumerate(_LENGTHS[_MAX_LENGTH_FACTOR * len(excess) / counts.sum() >= _LENGTHS]):
        _smooth(excess, narrow if level else weights, length, run)
        if level and excess[sample].std(axis=0).mean() <= _LEAST_CONTRAST * contrast:
            return
        plain = Candidate(_logits(excess.mean(axis=1)), _logits(excess[tested, runs]))
        offsets = _balance(excess[sample], prior)
        yield plain, Candidate(plain.logits + offsets.mean(axis=0), plain.held_out + offsets[runs])


def _smooth(excess: Array, weights: Sparse, length: int, run: Run) -> None:
    """Replace V by the solution of V' = (1 - a) V + a D^-1 W V', where a = 1 - 1 / length."""
    size, runs, classes = excess.shape
    solver = GraphSolver(run, _TOLERANCE, _MAX_ITERATIONS)
    degrees = weights.sum(axis=1)
    degrees[degrees == 0] = 1
    for block in np.array_split(excess, min(runs * classes // _SOLVED_TOGETHER + 1, runs), axis=1):
        inflow = block.reshape(size, -1) * (degrees / (length - 1))[:, None]
        block[:] = solver.solve(weights, degrees * length / (length - 1), inflow).reshape(block.shape)


def _logits(excess: Array) -> Array:
    return np.log(np.maximum(excess.shape[-1] * excess + 1, 0) + _FLOOR)


def _balance(excess: Array, prior: Array) -> Array:
    """Offsets for each run and class that move the territories' sizes towards `prior`.

    Smoothing favours the largest team, and under heavy noise one team can take another's whole cluster.
    """
    centres = _logits(excess.mean(axis=0))
    logits = (_logits(excess) - centres).astype(np.float64)
    inverse_temperature = _INVERSE_TEMPERATURE / typical_lead(logits.reshape(-1, len(prior)))
    masses = softmax(inverse_temperature * logits, axis=2) + 1e-12
    scales = np.ones(centres.shape)
    for _ in range(_ITERATIONS):
        totals = np.einsum("nrc,rc->nr", masses, scales)
        scales = prior * len(masses) / np.einsum("nrc,nr->rc", masses, 1 / totals)
    return (np.log(scales) / inverse_temperature - centres).astype(np.float32)
