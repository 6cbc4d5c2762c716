"""The ways of reading class scores from the teams' territories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._stats import typical_lead
from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import GraphSolver
from fewlabel.labels import UNLABELED
from fewlabel.particles._lineup import Lineup

# The mean length of each smoothing walk. None is longer than _REACH times the nodes per label.
_LENGTHS = 2 * 4 ** np.arange(8)
_REACH = 100
_LEAST_CONTRAST = 0.05  # of the territories' own; below it the walks have forgotten where they began
_TOLERANCE, _MAX_ITERATIONS = 1e-3, 1000
_SOLVED_TOGETHER = 32  # columns; more would take memory and save no time
_FLOOR = 0.1  # of an even share, added before taking logarithms

# Balancing: its sample of nodes, its softmax's sharpness per typical lead, and its Sinkhorn iterations.
_SAMPLE, _SHARPNESS, _ITERATIONS = 1000, 4, 10
_EVEN_LABELS = 20  # added to each class's count, since few and noisy labels say little about class sizes


@dataclass(frozen=True)
class Reading:
    """Logits of every node from all runs, and of each tested node from the run that hid its label."""

    logits: Array
    held_out: Array


def read_territories(
    domination: Array, arena: Sparse, narrow: Sparse, lineup: Lineup, reached: Array, run: Run
) -> Iterator[tuple[Reading, Reading]]:
    """A plain and a balanced reading of `domination` (runs x nodes x classes), smoothed ever more widely.

    Where labels are sparse a wrong one keeps an island, which only a wider view outvotes. The first smoothing
    follows the `arena` that the runs were on, and the longer ones the `narrow` graph.
    """
    tested = lineup.tested
    folds = lineup.folds[tested]
    counts = np.bincount(lineup.codes[lineup.codes != UNLABELED], minlength=domination.shape[2])
    shares = (counts + _EVEN_LABELS) / np.sum(counts + _EVEN_LABELS)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(reached))[:_SAMPLE]
    # Leads over an even share are 0 where no particle came, and are what the solver's tolerance should bound.
    leads = np.ascontiguousarray(domination.transpose(1, 0, 2))
    leads -= leads.mean(axis=2, keepdims=True)
    contrast = leads[sample].std(axis=0).mean()
    for level, length in enumerate(_LENGTHS[_REACH * len(leads) / counts.sum() >= _LENGTHS]):
        _smooth(leads, narrow if level else arena, length, run)
        if level and leads[sample].std(axis=0).mean() <= _LEAST_CONTRAST * contrast:
            return
        plain = Reading(_logits(leads.mean(axis=1)), _logits(leads[tested, folds]))
        offsets = _balance(leads[sample], shares)
        yield plain, Reading(plain.logits + offsets.mean(axis=0), plain.held_out + offsets[folds])


def _smooth(leads: Array, weights: Sparse, length: int, run: Run) -> None:
    """Replace V by the solution of V' = (1 - a) V + a D^-1 W V', where a = 1 - 1 / length."""
    size, runs, classes = leads.shape
    solver = GraphSolver(run, _TOLERANCE, _MAX_ITERATIONS)
    degrees = weights.sum(axis=1)
    degrees[degrees == 0] = 1
    for block in np.array_split(leads, min(runs * classes // _SOLVED_TOGETHER + 1, runs), axis=1):
        inflow = block.reshape(size, -1) * (degrees / (length - 1))[:, None]
        block[:] = solver.solve(weights, degrees * length / (length - 1), inflow).reshape(block.shape)


def _logits(leads: Array) -> Array:
    return np.log(np.maximum(leads.shape[-1] * leads + 1, 0) + _FLOOR)


def _balance(leads: Array, shares: Array) -> Array:
    """Offsets for each run and class that move the territories' sizes towards `shares`.

    Smoothing favours the largest team, and under heavy noise one team can take another's whole cluster.
    """
    centres = _logits(leads.mean(axis=0))
    logits = (_logits(leads) - centres).astype(np.float64)
    sharpness = _SHARPNESS / typical_lead(logits.reshape(-1, len(shares)))
    masses = softmax(sharpness * logits, axis=2) + 1e-12
    scales = np.ones(centres.shape)
    for _ in range(_ITERATIONS):
        totals = np.einsum("nrc,rc->nr", masses, scales)
        scales = shares * len(masses) / np.einsum("nrc,nr->rc", masses, 1 / totals)
    return (np.log(scales) / sharpness - centres).astype(np.float32)
