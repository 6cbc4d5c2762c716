"""From refined logits to probabilities that mean what they say."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fewlabel._operators import Favor, Mix, squared_distances
from fewlabel._stats import match_confidence, match_shares
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._audit import among_equal_rows
from fewlabel.auto._refinement import Refinement
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack, rare_class_margins

_SAMPLE, _CONFIDENCE_SAMPLE, _MOST_LABELS = 20_000, 4000, 2000


@dataclass(frozen=True)
class Calibrated:
    inverse_temperature: float
    logits: Array  # by node, as are the next two
    unreached: Array
    trust: Array  # how far the probabilities can be believed; the rest is spread evenly
    favor: Favor
    mix: Mix
    of_labels: Array  # the probabilities of each label's own row

    @property
    def probabilities(self) -> Array:
        """Of an unlabelled row at each node."""
        return self.mix(self.favor(self.logits), self.trust)


def calibrate(stack: Stack, refined: Refinement, task: Task) -> Calibrated:
    """The refinement has no held-out labels of its own, so its confidence is set from the stack's."""
    logits, sample = refined.logits, (task.hidden if len(task.hidden) else task.labeled)[:_SAMPLE]
    if task.class_prior is not None:
        logits = logits + match_shares(logits[sample], np.ones(len(sample)), task.class_prior)
    judged = (
        logits[sample[:_CONFIDENCE_SAMPLE]]
        if len(task.hidden)
        else stack.posterior.logits(stack.scores.held_out)
    )
    inverse_temperature = match_confidence(judged, _expected_accuracy(stack, task))
    logits = inverse_temperature * logits
    margins = rare_class_margins(logits[sample], stack.class_sizes) * (task.class_prior is None)
    of_labels, votes = among_equal_rows(refined.audit, task)
    logits[task.labeled] = np.log(votes + 1e-6) - margins
    unreached = _unreached(refined, task)
    favor, mix = Favor(margins, c.TOSS_UP), Mix(1 / task.classes, least_trust=c.LEAST_TRUST)
    return Calibrated(inverse_temperature, logits, unreached, _trust(unreached, task), favor, mix, of_labels)


def _expected_accuracy(stack: Stack, task: Task) -> float:
    """The stack's own, moved by two things that it cannot see.

    Wrong labels scatter over more than two classes, and are then outvoted in the refinement. And a few labels
    hardly tell easy data from hard, while the unlabelled rows do: where unlike members agree, they tend to be
    right.
    """
    scores, components = stack.scores, task.features.views["components"].shape[1]
    own = scores.sample(task) + scores.scales[:, None, None] * scores.means
    agrees = own.argmax(axis=1) == np.tensordot(stack.weights, own, 1).argmax(axis=0)
    agreement = np.clip(np.average(agrees.mean(axis=1), weights=stack.weights), 0.3, 0.97)
    surplus = logit(agreement) - logit(c.USUAL_AGREEMENT) - c.AGREEMENT_EASE * np.log(max(50 / components, 1))
    mended = c.MENDED_NOISE * stack.posterior.noise.mean() * (1 - 2 / task.classes)
    eased = c.AGREEMENT_WEIGHT * np.sqrt(min(10 / len(task.codes), 1)) * surplus
    return float(expit(logit(stack.accuracies.mean()) + mended + eased))


def _unreached(refined: Refinement, task: Task) -> Array:
    """Whether each node is linked to no label in any graph. In the coarse one, ranks hide distances."""
    unreached = np.ones(task.nodes, bool)
    for graph in [refined.graph, *(graph for view, graph in task.graphs.items() if view != "coarse")]:
        components = graph.components()
        unreached &= ~np.isin(components, components[task.labeled])
    return unreached


def _trust(unreached: Array, task: Task) -> Array:
    """No held-out label speaks for unreached nodes, which may even be a class of their own."""
    trust, components = np.ones(len(unreached), np.float32), task.features.views["components"]
    labeled = components[task.labeled[:_MOST_LABELS]]

    def squared_gaps(points: Array) -> Array:
        parts = np.array_split(points, len(points) // 1000 + 1)
        return np.concatenate([squared_distances(part, labeled).min(axis=1) for part in parts])

    if unreached.any():
        usual = np.quantile(squared_gaps(components[~unreached][:_MOST_LABELS]), c.USUAL_GAP)
        trust[unreached] = np.clip(usual / (squared_gaps(components[unreached]) + 1e-30), *c.UNREACHED_TRUST)
    return trust
