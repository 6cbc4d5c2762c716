"""The weighted sum of the members' scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel._operators import Softmax
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._networks import trained
from fewlabel.auto._task import Task
from fewlabel.auto.stacking._evidence import MOST_LABELS, gather_evidence, skill_z_scores
from fewlabel.auto.stacking._scores import Scores
from fewlabel.auto.stacking._shares import fit_shift
from fewlabel.auto.stacking._weights import combine, fit_weights, member_identities


@dataclass(frozen=True)
class Stack:
    """Logits are rows by classes."""

    scores: Scores
    weights: Array
    noise: float
    figures: Array  # of the task
    unskilled: bool  # whether there are labels enough to test, and they are predicted no better than chance
    logits: Array  # of an unlabelled row at each node
    held_out: Array  # of each label, among rows such as the labelled ones
    shift: Array  # from the latter rows' logits to the former's
    baseline: Array  # of each node, by the supervised members alone
    baseline_held_out: Array

    @cached_property
    def probabilities(self) -> Array:
        return Softmax()(self.logits)

    @property
    def weights_by_name(self) -> dict[str, float]:
        """They sum to 1."""
        totals: dict[str, float] = {}
        for member, weight in zip(self.scores.members, self.weights / self.weights.sum(), strict=True):
            name = member.name.partition(":")[0]
            totals[name] = totals.get(name, 0) + float(weight)
        return totals


def fit_stack(scores: Scores, task: Task) -> Stack:
    net, evidence = trained("stacker"), gather_evidence(scores, task)
    identities = member_identities(net, [member.name for member in scores.members])
    supervised = evidence.priors * [member.supervised for member in scores.members]
    fitted, alone = (
        fit_weights(net, one, identities) for one in (evidence, evidence._replace(priors=supervised))
    )
    shift = fit_shift(net, evidence, fitted)

    def logits(weights: Array, offsets: Array, of: Array) -> Array:
        return combine(net, weights.astype(np.float32), offsets.astype(np.float32), of).T

    held_out, baseline_held_out = (
        np.vstack([one.held_out.T, logits(one.weights, one.offsets, scores.held_out[:, :, MOST_LABELS:])])
        for one in (fitted, alone)
    )
    return Stack(
        scores,
        fitted.weights,
        float(fitted.noise[0]),
        evidence.task,
        task.testable.sum() >= c.ENOUGH_TESTS and bool(np.all(skill_z_scores(scores, task) < c.SKILL_Z)),
        logits(fitted.weights, fitted.offsets + shift, scores.everywhere),
        held_out,
        shift,
        logits(alone.weights, alone.offsets, scores.everywhere),
        baseline_held_out,
    )
