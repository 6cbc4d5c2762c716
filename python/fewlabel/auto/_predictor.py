"""The program that labels rows which were not nodes of the fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel._operators import Affine, Below, Program
from fewlabel._utils import Array, Run
from fewlabel.auto import _constants as c
from fewlabel.auto._calibration import Calibrated
from fewlabel.auto._refinement import Refinement
from fewlabel.auto._task import Task
from fewlabel.auto.features import Blocks, evaluate_in_batches
from fewlabel.auto.stacking import Stack
from fewlabel.graph import NeighborMean, Proximity

_BATCH = 2**16


def build_predictor(stack: Stack, refined: Refinement, calibrated: Calibrated, task: Task) -> Program:
    """A row's logits are the weighted scores of the members that can give them, plus what the rest of the fit
    added to its neighbours'."""
    scores, nodes = stack.scores, refined.search.index.points.rows
    direct = list(scores.programs)
    weights = calibrated.stack_weight * stack.weights[direct]
    factors = weights * scores.scales[direct]
    own = np.tensordot(weights, scores.everywhere[direct], 1).T[nodes] + factors @ scores.means[direct, :, 0]
    trusts = ["trust", "proximity", *["informative"] * (not task.blanks_are_labeled)]
    program = (
        sum(scores.programs.values(), task.features.program)
        .then("direct", Affine(tuple(factors.tolist())), *(each.output for each in scores.programs.values()))
        .then("embedding", Affine((refined.metric,)), "components")
        .then("neighbors", refined.search, "embedding", "run")
        .then("added", NeighborMean((calibrated.logits[nodes] - own).astype(np.float32)), "neighbors")
        .then("trust", NeighborMean(calibrated.trust[nodes].astype(np.float32)), "neighbors")
        .then("proximity", Proximity(refined.radii, c.TRUSTED_SPAN), "neighbors")
        .then("unreached", Below(c.UNREACHED), *trusts)
        .then("logits", Affine((1.0, 1.0)), "direct", "added")
        .then("probabilities", calibrated.tilt)
        .then("probabilities", calibrated.mix, "probabilities", *trusts)
    )
    return program.needed_for(["probabilities", "unreached"])


def predict(
    program: Program, outputs: Sequence[str], blocks: Blocks, rows: Array, dtype: Any, run: Run
) -> list[Array]:
    """In single precision, the last digits depend on which rows are worked on together."""
    early, results = program.inputs_beside("run"), []
    for batch in np.array_split(rows, len(rows) // _BATCH + 1):
        # Operators with threads of their own take many rows at once, and the others few, side by side.
        values = dict(zip(early, evaluate_in_batches(program, early, blocks, batch, run, dtype), strict=True))
        results.append(program.evaluate(values | {"run": run}, *outputs))
    return list(map(np.concatenate, zip(*results, strict=True)))
