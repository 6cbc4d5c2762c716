"""Fits every member, and gathers their scores on one scale."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array, each
from fewlabel.auto import _constants as c
from fewlabel.auto._task import Task
from fewlabel.auto.features import evaluate_in_batches
from fewlabel.auto.members import Member, Output

_SAMPLE, _MOST_LABELS = 1000, 2000
_CORRELATION_SAMPLE = 4096


@dataclass(frozen=True)
class Scores:
    """Members by classes by nodes. Each member's have a mean of 0 either way, and a mean square of 1."""

    members: list[Member]
    programs: dict[int, Program]  # of those that can score a new row, by their position
    everywhere: Array
    held_out: Array  # of the labels
    means: Array  # that were taken from each member's own scores
    scales: Array  # by which they were then multiplied

    def sample(self, task: Task) -> Array:
        """Those of some unlabelled rows, or failing that of held-out labels."""
        return (
            self.everywhere[:, :, task.hidden[:_SAMPLE]]
            if len(task.hidden)
            else self.held_out[:, :, :_MOST_LABELS]
        )

    def position(self, name: str) -> int | None:
        return next((at for at, member in enumerate(self.members) if member.name == name), None)

    @property
    def supervised(self) -> Array:
        return np.array([member.supervised for member in self.members])

    def prior_weights(self, task: Task) -> Array:
        """The members' priors, moved by what can be known without testing a label."""
        priors, supervised = np.array([member.prior_for(task) for member in self.members]), self.supervised
        priors[supervised] *= min(task.labels_per_class / c.LABELS_FOR_SUPERVISED, 10) ** c.SUPERVISED_POWER
        # Where labels spread evenly, the graph has no shape to follow, and classes are more like clouds.
        if None not in (pair := (self.position(c.CLOUD_MEMBER), self.position(c.SIZE_MEMBER))):
            priors[pair[0]] *= np.clip(self.scales[pair[1]], 0.7, 10) ** c.CLOUD_POWER
        # The labels alone suggest the classes. Clusters or graphs that go against that have likely found
        # other
        # groups, unless the user gave the graph.
        sample = self.everywhere[:, :, :_CORRELATION_SAMPLE]
        taught = sample[supervised].mean(axis=0)
        correlations = np.clip(np.tensordot(sample, taught) / (taught.size * taught.std() + 1e-30), 0.1, 1)
        judged = ~supervised & [member.view != ("linked",) for member in self.members]
        return priors * (correlations / c.USUAL_CORRELATION) ** (
            c.CORRELATION_POWER * task.testability * judged
        )


def score_members(task: Task) -> Scores:
    features = task.features
    own = {step.output for step in features.program.steps}  # the views that a new row has too
    members = [member for member in c.MEMBERS if own.union(features.views).issuperset(member.view)]
    light = [member for member in members if not member.multithreaded]
    fitted = dict(
        zip(light, each(lambda one: one.fit(task), light, "Fitting the members", task.run), strict=True)
    )
    outputs: list[Output] = [fitted.get(member) or member.fit(task) for member in members]

    programs = {
        at: output.scores.named(f"member {at}")
        for at, output in enumerate(outputs)
        if isinstance(output.scores, Program)
    }
    whole, names = sum(programs.values(), features.program), [f"member {at}" for at in programs]
    computed = evaluate_in_batches(
        whole, names, features.dataset.blocks, features.rows, task.run, known=features.views
    )
    by_node = dict(zip(programs, computed, strict=True))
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
