"""Fits every member, and gathers their scores on one scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array, each
from fewlabel.auto import _constants as c
from fewlabel.auto._task import Task
from fewlabel.auto.features import evaluate_in_batches
from fewlabel.auto.members import Member, Output


@dataclass(frozen=True)
class Scores:
    """Members by classes by nodes. Each member's have a mean of 0 either way, and a mean square of 1."""

    members: list[Member]
    programs: dict[int, Program]  # of those that can score a new row, by their position
    everywhere: Array
    held_out: Array  # of the labels
    means: Array  # that were taken from each member's own scores
    scales: Array  # by which they were then multiplied


def score_members(task: Task) -> Scores:
    features = task.features
    own = {step.output for step in features.program.steps}  # the views that a new row has too
    if unknown := {view for one in c.MEMBERS for view in one.view} - own - {"linked"}:
        raise KeyError(f"A member asks for a view that does not exist: {unknown}")
    members = [one for one in c.MEMBERS if own.union(features.views).issuperset(one.view) and one.suits(task)]
    light = [member for member in members if not member.multithreaded]
    fitted = dict(
        zip(light, each(lambda one: one.fit(task), light, "Fitting the members", task.run), strict=True)
    )
    outputs: list[Output] = [fitted.get(member) or member.fit(task) for member in members]
    members = [replace(one, prior=one.prior * out.prior) for one, out in zip(members, outputs, strict=True)]

    programs = {
        at: output.scores.named(f"member {at}")
        for at, output in enumerate(outputs)
        if isinstance(output.scores, Program)
    }
    whole, names = sum(programs.values(), features.program), [f"member {at}" for at in programs]
    computed = evaluate_in_batches(
        whole, names, features.dataset.blocks, features.rows, task.run, known=features.views
    )
    by_node: dict[int, Any] = dict(zip(programs, computed, strict=True))
    everywhere = np.array([np.transpose(by_node.get(at, one.scores)) for at, one in enumerate(outputs)], "f")
    # A label that a member did not learn from is as good as held out.
    held_out = everywhere[:, :, task.labeled]
    for held, output in zip(held_out, outputs, strict=True):
        held[:, : len(output.held_out)] = output.held_out.T

    means = everywhere.mean(axis=2, keepdims=True)
    for scores in (everywhere, held_out):
        scores -= means
        scores -= scores.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("mcr,mcr->m", everywhere, everywhere, dtype=np.float64) / everywhere[0].size)
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6).astype(np.float32)
    everywhere *= scales[:, None, None]
    portable = {at: program for at, program in programs.items() if own.issuperset(members[at].view)}
    return Scores(members, portable, everywhere, held_out * scales[:, None, None], means, scales)
