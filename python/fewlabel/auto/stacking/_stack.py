"""The weighted sum of the members' scores, checked against the classes' likely sizes."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._task import Task
from fewlabel.auto.stacking._posterior import Posterior, sample_posterior
from fewlabel.auto.stacking._scores import Scores

_MOST_LABELS = 2000


@dataclass(frozen=True)
class Stack:
    scores: Scores
    posterior: Posterior
    class_sizes: Array  # the expected shares of the unlabelled rows
    accuracies: Array  # of its best guesses there, under each draw of the posterior

    @classmethod
    def of(cls, scores: Scores, posterior: Posterior, task: Task) -> "Stack":
        draws = posterior.probabilities(scores.sample(task))
        mean = draws.mean(axis=0)
        accuracies = draws[:, mean.argmax(axis=0), np.arange(mean.shape[1])].mean(axis=1)
        return cls(scores, posterior, mean.mean(axis=1), accuracies)

    @property
    def weights(self) -> Array:
        return self.posterior.weights.mean(axis=0)

    @property
    def weights_by_name(self) -> dict[str, float]:
        """They sum to 1."""
        totals: dict[str, float] = {}
        for member, weight in zip(self.scores.members, self.weights / self.weights.sum(), strict=True):
            name = member.name.partition(":")[0]
            totals[name] = totals.get(name, 0) + float(weight)
        return totals


def fit_stack(scores: Scores, task: Task) -> Stack:
    stack = Stack.of(scores, fit_posterior(scores, task, slice(None)), task)
    if task.class_prior is None and (moved := _respect_clusters(stack, task)):
        # Clusters need not be classes, so both accuracies stay possible.
        return replace(
            other := Stack.of(scores, moved, task), accuracies=np.r_[stack.accuracies, other.accuracies]
        )
    return stack


def fit_posterior(scores: Scores, task: Task, members: Array | slice) -> Posterior:
    held_out, codes = scores.held_out[:, :, :_MOST_LABELS][members], task.codes[:_MOST_LABELS]
    sample, priors = scores.sample(task)[members], scores.prior_weights(task)[members]
    return sample_posterior(
        held_out, codes, sample, priors, task.class_prior, np.random.default_rng(task.seed)
    )


def rare_class_margins(logits: Array, class_sizes: Array) -> Array:
    """For each class, by how much its logit may trail a row's best while it still takes the row.

    Where a rare class is nowhere the likeliest, the best guess for every row gives it up. It is then given
    the
    rows where it comes closest, up to part of its expected share of these.
    """
    gaps = np.sort(logits.max(axis=1, keepdims=True) - logits, axis=0)
    wanted = np.minimum((c.LEAST_SHARE * class_sizes * len(logits)).astype(np.intp), len(logits) - 1)
    return gaps[wanted, np.arange(len(wanted))] * (class_sizes < 1 / len(wanted))


def _respect_clusters(stack: Stack, task: Task) -> Posterior | None:
    """With very few labels the stack leans to classes of like size, and may split a large cluster to get
    them.

    One member's scores, uncentred, suit any sizes. They get more weight if they cut far fewer links than the
    stack does, and cost no held-out label. Otherwise the result is None.
    """
    scores, posterior = stack.scores, stack.posterior
    if (member := scores.position(c.SIZE_MEMBER)) is None or not (scale := scores.scales[member]):
        return None
    graph, means = task.graphs[scores.members[member].view[0]], scores.means[member]
    logits = posterior.logits(scores.everywhere)
    stacked = graph.cut((logits + rare_class_margins(logits, stack.class_sizes)).argmax(axis=1), task.classes)
    alone = graph.cut((scores.everywhere[member] + scale * means).argmax(axis=0), task.classes)
    if not (added := c.CUT_WEIGHT * np.clip(stacked / (alone + c.CLEAN_CUT) - c.CLEANER_CUT, 0, 1)):
        return None
    weights = posterior.weights.copy()
    weights[:, member] += added / scale
    moved = replace(posterior, weights=weights, offsets=posterior.offsets + np.float32(added) * means[:, 0])
    before, after = (one.logits(scores.held_out).argmax(axis=1) == task.codes for one in (posterior, moved))
    return moved if after[task.testable].sum() >= before[task.testable].sum() else None
