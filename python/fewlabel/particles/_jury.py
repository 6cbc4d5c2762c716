"""Weighing readings by how well they predict hidden labels, some of which are wrong.

A reading gives the true class the probabilities p = softmax(sharpness x logits). A share `scramble` of the
labels is drawn evenly from all C classes, so a label y has likelihood (1 - scramble) p_y + scramble / C.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax

from fewlabel._stats import typical_lead
from fewlabel._utils import Array
from fewlabel.particles._lineup import Lineup
from fewlabel.particles._readings import Reading

_MAX_JUDGES = 2000  # more labels would not change the weights

# The priors. Labels can hardly tell a vague reading from a sharp one with wrong labels; classes are taken to
# be clusters, so the typical lead of a row's best class is large: log-normal around 6.
_DEVIATIONS = np.linspace(-3, 2, 6)
_LEADS = 6 * np.exp(_DEVIATIONS / 2)
_SCRAMBLES = np.linspace(0.01, 0.95, 16) ** 2  # equally likely
_LOG_PRIOR = log_softmax(-(_DEVIATIONS**2) / 2)[:, None] - np.log(len(_SCRAMBLES))
_BLIND_SCRAMBLE = 0.1  # assumed where no reading says anything
# Beyond this, the graph is ever more likely to be at fault than the labels.
_PLAUSIBLE_SCRAMBLE, _PLAUSIBLE_SPREAD = 0.6, 0.05
# People err towards similar classes, which many labels would explain as a vague reading and no wrong label.
# So the audit of labels asks only whether each names the best class, and counts at most this many.
_AUDIT_LABELS = 100

# A reading's log weight is its log evidence over _TEMPERATURE, as readings are many and hidden labels few,
# less a cost. With few labels, each level of smoothing costs. With many, the second arena, which is narrow,
# pays for the noise seen on the first.
_TEMPERATURE = 2
_LEVEL_COST, _NOISE_COST = 0.5, 10
_FEW_LABELS = 20
_NEGLIGIBLE = np.log(0.01)


@dataclass(frozen=True)
class Fit:
    """Posterior means of the two parameters."""

    sharpness: float
    scramble: float

    @classmethod
    def of(cls, log_likelihoods: Array, sharpnesses: Array) -> "Fit":
        posterior = softmax(log_likelihoods + _LOG_PRIOR)
        return cls(np.exp(posterior.sum(axis=1) @ np.log(sharpnesses)), posterior.sum(axis=0) @ _SCRAMBLES)


@dataclass(frozen=True)
class Verdict:
    reading: Reading
    evidence: float  # log likelihood of the hidden labels, over that of guessing
    log_weight: float
    forecast: Fit  # for unlabelled nodes
    audit: Fit  # for labelled ones


class Jury:
    """Hears the readings of each arena, and pools those that predict well."""

    def __init__(self, lineup: Lineup) -> None:
        self._tested = lineup.tested
        self._stride = len(self._tested) // _MAX_JUDGES + 1
        self._codes = lineup.codes[self._tested[:: self._stride]]
        self._verdicts: list[Verdict] = []

    def hear(self, levels: Iterable[Iterable[Reading]], reached: Array) -> None:
        """Judge one arena's ever smoother readings, until they fall far behind its best."""
        few = _FEW_LABELS / (_FEW_LABELS + len(self._codes))
        cost = 0.0
        if self._verdicts:
            scramble = max(self._verdicts, key=lambda verdict: verdict.log_weight).forecast.scramble
            cost = _NOISE_COST * scramble * (1 - few)
        best = -np.inf
        for level, readings in enumerate(levels):
            latest = [self._judge(reading, reached, cost + level * _LEVEL_COST * few) for reading in readings]
            verdicts = self._verdicts + latest
            least = max(verdict.log_weight for verdict in verdicts) + _NEGLIGIBLE
            self._verdicts = [verdict for verdict in verdicts if verdict.log_weight >= least]
            weight = max(verdict.log_weight for verdict in latest)
            best = max(best, weight)
            if weight < best + _NEGLIGIBLE:
                break

    def decide(self, votes: Array) -> Array:
        """Each node's probabilities of its true class. `votes` counts its given labels, by class."""
        classes = votes.shape[1]
        labeled = votes.any(axis=1)
        distributions, held_out = np.zeros(votes.shape), np.zeros((len(self._tested), classes))
        weights = softmax([verdict.log_weight for verdict in self._verdicts])
        for weight, verdict in zip(weights, self._verdicts, strict=True):
            distributions += weight * _probabilities(verdict.reading.logits, verdict.forecast.sharpness)
            held_out += weight * _probabilities(verdict.reading.held_out, verdict.audit.sharpness)
        scramble = weights @ [verdict.forecast.scramble for verdict in self._verdicts]
        # The chance that the readings are no better than guessing. They then have no case against a label.
        implausibility = (max(scramble - _PLAUSIBLE_SCRAMBLE, 0) / _PLAUSIBLE_SPREAD) ** 2 / 2
        blind = expit(implausibility - weights @ [verdict.evidence for verdict in self._verdicts])
        doubt = blind / 2 + 1 / (len(self._tested) + _FEW_LABELS)
        distributions = (1 - doubt) * distributions + doubt / classes

        # A labelled node's own particle defends it, so only the run that hid its label counts.
        distributions[labeled] = _update(1.0, votes[labeled], _BLIND_SCRAMBLE)
        judged = _update(
            held_out, votes[self._tested], weights @ [verdict.audit.scramble for verdict in self._verdicts]
        )
        distributions[self._tested] = blind * distributions[self._tested] + (1 - blind) * judged
        return distributions

    def _judge(self, reading: Reading, reached: Array, cost: float) -> Verdict:
        held_out = reading.held_out[:: self._stride]
        rows, classes = held_out.shape
        agrees = (held_out.argmax(axis=1) == self._codes)[:, None]
        sharpnesses = _LEADS / typical_lead(reading.logits[reached])
        # Log likelihoods of the labels themselves, and of whether each names the best class.
        of_labels, of_agreement = np.empty((2, len(_LEADS), len(_SCRAMBLES)))
        for i, sharpness in enumerate(sharpnesses):
            probabilities = _probabilities(held_out, sharpness)
            given, best = (
                (1 - _SCRAMBLES) * chosen[:, None] + _SCRAMBLES / classes
                for chosen in (probabilities[np.arange(rows), self._codes], probabilities.max(axis=1))
            )
            of_labels[i] = np.log(classes * given).sum(axis=0)
            of_agreement[i] = np.log(np.where(agrees, best, 1 - best)).sum(axis=0)
        evidence = logsumexp(of_labels + _LOG_PRIOR)
        return Verdict(
            reading,
            evidence,
            log_weight=evidence / _TEMPERATURE - cost,
            forecast=Fit.of(of_labels, sharpnesses),
            audit=Fit.of(of_agreement * _AUDIT_LABELS / max(rows, _AUDIT_LABELS), sharpnesses),
        )


def _probabilities(logits: Array, sharpness: float) -> Array:
    return softmax(np.multiply(logits, sharpness, dtype=np.float64), axis=1)


def _update(prior: Array | float, votes: Array, scramble: float) -> Array:
    """Bayes' rule: each given label multiplies its class's odds by the same factor."""
    factor = 1 + votes.shape[1] * (1 - scramble) / scramble
    return softmax(np.log(np.maximum(prior, np.finfo(float).tiny)) + np.log(factor) * votes, axis=1)
