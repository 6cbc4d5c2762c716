"""The program that labels rows which were not nodes of the fit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fewlabel._operators import Affine, Below, Nearness, NonZero, Product, Program, Select
from fewlabel._utils import Array, Run, each
from fewlabel.auto import _constants as c
from fewlabel.auto._calibration import Calibrated
from fewlabel.auto._task import Task
from fewlabel.auto.features import Blocks, Representation, batch_rows, evaluate_in_batches, joined
from fewlabel.auto.stacking import Stack
from fewlabel.graph import LinkMean, Proximity

_BATCHES, _TURNS = 8, 8  # in one thread's turn, which are searched together; and for each thread, in one part


def build_predictor(stack: Stack, calibrated: Calibrated, task: Task) -> Program:
    """A row's logits are the weighted scores of the members that can give them, plus what the rest of the fit
    added to its neighbours'."""
    scores, shares, classes = stack.scores, stack.weights / stack.weights.sum(), np.arange(task.classes)
    least = min(c.LEAST_WEIGHT, max(shares[list(scores.programs)]))
    direct = [at for at in scores.programs if shares[at] >= least]
    weights = calibrated.stack_weight * stack.weights[direct]
    factors = weights * scores.scales[direct]
    own = sum(weight * scores.everywhere[at] for at, weight in zip(direct, weights, strict=True))
    added = calibrated.logits - np.transpose(own) - factors @ scores.means[direct, :, 0]
    program = (
        sum(scores.programs.values(), neighborhood(task.features, task.blanks_are_labeled))
        .then("direct", Affine(tuple(factors.tolist())), *(scores.programs[at].output for at in direct))
        .then("nearby", neighbors_mean(task.features, np.c_[added, calibrated.trust]), "neighbors")
        .then("added", Select(classes), "nearby")
        .then("trust", Select(classes[-1:] + 1), "nearby")
        .then("trust", Product(), "trust", "proximity")
        .then("unreached", Below(c.UNREACHED))
        .then("logits", Affine((1.0, 1.0)), "direct", "added")
        .then("probabilities", calibrated.tilt)
        .then("probabilities", calibrated.mix, "probabilities", "trust")
    )
    return program.needed_for(["probabilities", "unreached"])


def neighborhood(features: Representation, blanks_count: bool = False) -> Program:
    """To a row's views, its "neighbors", and its "proximity": from 0 to 1, how like the nodes it is."""
    program = features.program.then("neighbors", features.searches["fine"], "fine", "run")
    program, factors = program.then("nearest", Proximity(features.radii, c.TRUSTED_SPAN)), ["nearest"]
    components, blocks = features.views["components"][: c.LANDMARKS], features.dataset.blocks
    if components.shape[1] >= c.SPHERICAL:  # then the fine view does not show a row's length
        radius = c.TRUSTED_SPAN * float(np.quantile(np.linalg.norm(components, axis=1), 0.999))
        program, factors = program.then("length", Nearness(radius), "components"), [*factors, "length"]
    if blocks.words.shape[1] and blocks.vectors.shape[1]:
        wordless = np.diff(blocks.words.indptr)[features.rows] + blocks.filled[features.rows, 0] == 0
        if np.mean(wordless * features.views["informative"]) < c.RARELY_WORDLESS:
            program = program.then("worded", NonZero(), "filled", "words")
            program = program.then("worded", Affine((1 - c.WORDLESS_TRUST,), c.WORDLESS_TRUST))
            factors.append("worded")
    return program.then("proximity", Product(), *factors, *["informative"] * (not blanks_count))


def neighbors_mean(features: Representation, values: Array) -> LinkMean:
    """Of `values` at the nodes."""
    vertices = features.searches["fine"].index.points.rows
    return LinkMean(values[vertices].astype(np.float32), features.radii, c.NEW_DECAY, c.NEW_ONE_WAY)


def predict(
    program: Program, outputs: Sequence[str], blocks: Blocks, rows: Array, dtype: Any, run: Run
) -> list[Array]:
    """In single precision, the last digits depend on which rows are worked on together."""
    return joined([found for _, found in predict_in_parts(program, outputs, blocks, rows, dtype, run)])


def predict_in_parts(
    program: Program, outputs: Sequence[str], blocks: Blocks, rows: Array, dtype: Any, run: Run
) -> Iterator[tuple[slice, list[Array]]]:
    """Each thread works through a few batches, and then searches for all their rows at once."""
    step, early = batch_rows(blocks), program.inputs_beside_run
    turn = step * min(len(rows) // (4 * step * run.threads) + 1, _BATCHES)

    def work(first: int) -> list[Array]:
        values = evaluate_in_batches(program, early, blocks, rows[first : first + turn], Run(1), dtype)
        return program.evaluate({"run": Run(1), **dict(zip(early, values, strict=True))}, *outputs)

    for first in range(0, len(rows), size := turn * _TURNS * run.threads):
        turns = range(first, min(first + size, len(rows)), turn)
        yield slice(first, first + size), joined(each(work, turns, "Labelling rows", run))
