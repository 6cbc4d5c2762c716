"""A Bayesian average of candidate logits, weighted by how well they predict held-out, noisy labels.

A candidate gives the true class the probabilities p = softmax(inverse temperature x logits). A fraction
`noise` of the labels is drawn evenly from all C classes, so label y has the likelihood
(1 - noise) p_y + noise / C.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax

from fewlabel._operators import Mix
from fewlabel._stats import noisy_likelihoods, posterior_means, posterior_of_class, typical_lead
from fewlabel._utils import Array
from fewlabel.particles._folds import Folds
from fewlabel.particles._smoothing import Candidate

_MAX_HELD_OUT = 2000  # more labels would not change the weights

# The priors. Labels can hardly tell vague logits from sharp ones with wrong labels; classes are taken to be
# clusters, so the typical lead of a row's best class is large: log-normal around 6.
_DEVIATIONS = np.linspace(-3, 2, 6)
_LEADS = 6 * np.exp(_DEVIATIONS / 2)
_NOISES = np.linspace(0.01, 0.95, 16) ** 2  # equally likely
_LOG_PRIOR = log_softmax(-(_DEVIATIONS**2) / 2)[:, None] - np.log(len(_NOISES))
_DEFAULT_NOISE = 0.1  # assumed where no candidate is informative
# Beyond this, the graph is ever more likely to be at fault than the labels.
_PLAUSIBLE_NOISE, _PLAUSIBLE_SPREAD = 0.6, 0.05
# People err towards similar classes, which many labels would explain as vague logits and no wrong label. So
# the fit for labelled nodes asks only whether each label names the best class, and counts at most this many.
_AGREEMENT_LABELS = 100

# A candidate's log weight is its log evidence over _TEMPERATURE, as candidates are many and held-out labels
# few, less a penalty. With few labels, each level of smoothing is penalised. With many, the second graph,
# which is narrow, is penalised for the noise seen on the first.
_TEMPERATURE = 2
_LEVEL_PENALTY, _NOISE_PENALTY = 0.5, 10
_FEW_LABELS = 20
_NEGLIGIBLE = np.log(0.01)


@dataclass(frozen=True)
class Component:
    """A candidate's part in the average. Each fit is an inverse temperature and a level of noise."""

    candidate: Candidate
    evidence: float  # log likelihood of the held-out labels, over that of guessing
    log_weight: float
    unlabeled_fit: tuple[float, float]
    labeled_fit: tuple[float, float]


class ModelAverage:
    """Takes the candidates of each graph, and keeps those that predict well."""

    def __init__(self, folds: Folds) -> None:
        self._tested = folds.tested
        self._stride = len(self._tested) // _MAX_HELD_OUT + 1
        self._codes = folds.codes[self._tested[:: self._stride]]
        self._components: list[Component] = []

    def add(self, levels: Iterable[Iterable[Candidate]], reached: Array) -> None:
        """Evaluate one graph's ever smoother candidates, until they fall far behind its best."""
        few = _FEW_LABELS / (_FEW_LABELS + len(self._codes))
        penalty = 0.0
        if self._components:
            _, noise = max(self._components, key=lambda part: part.log_weight).unlabeled_fit
            penalty = _NOISE_PENALTY * noise * (1 - few)
        best = -np.inf
        for level, candidates in enumerate(levels):
            latest = [self._fit(each, reached, penalty + level * _LEVEL_PENALTY * few) for each in candidates]
            components = self._components + latest
            least = max(part.log_weight for part in components) + _NEGLIGIBLE
            self._components = [part for part in components if part.log_weight >= least]
            weight = max(part.log_weight for part in latest)
            best = max(best, weight)
            if weight < best + _NEGLIGIBLE:
                break

    def distributions(self, votes: Array) -> Array:
        """Each node's probabilities of its true class. `votes` counts its given labels, by class."""
        classes, tested, parts = votes.shape[1], self._tested, self._components
        distributions, held_out = np.zeros(votes.shape), np.zeros((len(tested), classes))
        weights = softmax([part.log_weight for part in parts])
        for weight, part in zip(weights, parts, strict=True):
            distributions += weight * _probabilities(part.candidate.logits, part.unlabeled_fit[0])
            held_out += weight * _probabilities(part.candidate.held_out, part.labeled_fit[0])
        noise = weights @ [part.unlabeled_fit[1] for part in parts]
        # The chance that the candidates are no better than guessing. They then cannot overrule a label.
        implausibility = (max(noise - _PLAUSIBLE_NOISE, 0) / _PLAUSIBLE_SPREAD) ** 2 / 2
        uninformative = expit(implausibility - weights @ [part.evidence for part in parts])
        doubt = uninformative / 2 + 1 / (len(tested) + _FEW_LABELS)
        distributions = Mix(1 / classes, 1 - doubt)(distributions)

        # A labelled node's own particle defends it, so only the run that held its label out counts.
        labeled = votes.any(axis=1)
        wrong = 1 - 1 / classes  # the fraction of evenly drawn labels that are wrong
        distributions[labeled] = posterior_of_class(np.ones(classes), votes[labeled], wrong * _DEFAULT_NOISE)
        noise = weights @ [part.labeled_fit[1] for part in parts]
        posterior = posterior_of_class(held_out, votes[tested], wrong * noise)
        distributions[tested] = Mix(posterior, uninformative)(distributions[tested])
        return distributions

    def _fit(self, candidate: Candidate, reached: Array, penalty: float) -> Component:
        held_out = candidate.held_out[:: self._stride]
        rows, classes = held_out.shape
        agrees = (held_out.argmax(axis=1) == self._codes)[:, None]
        inverse_temperatures = _LEADS / typical_lead(candidate.logits[reached])
        # Log likelihoods of the labels themselves, and of whether each names the best class.
        of_labels, of_agreement = np.empty((2, len(_LEADS), len(_NOISES)))
        for i, inverse_temperature in enumerate(inverse_temperatures):
            probabilities = _probabilities(held_out, inverse_temperature)
            given = noisy_likelihoods(probabilities[np.arange(rows), self._codes], _NOISES, classes)
            best = noisy_likelihoods(probabilities.max(axis=1), _NOISES, classes)
            of_labels[i] = np.log(classes * given).sum(axis=0)
            of_agreement[i] = np.log(np.where(agrees, best, 1 - best)).sum(axis=0)
        of_agreement *= _AGREEMENT_LABELS / max(rows, _AGREEMENT_LABELS)
        evidence = logsumexp(of_labels + _LOG_PRIOR)
        fits = (
            posterior_means(of + _LOG_PRIOR, inverse_temperatures, _NOISES)
            for of in (of_labels, of_agreement)
        )
        return Component(candidate, evidence, evidence / _TEMPERATURE - penalty, *fits)


def _probabilities(logits: Array, inverse_temperature: float) -> Array:
    return softmax(np.multiply(logits, inverse_temperature, dtype=np.float64), axis=1)
