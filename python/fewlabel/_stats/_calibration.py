"""Turning scores into probabilities that mean what they say, from very few labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._operators import Mix, Program, Softmax
from fewlabel._utils import Array

_MAX_HELD_OUT = 2000  # more would not move two parameters
# The prior: log(inverse_temperature x the best class's typical lead) is normal, and so is logit(noise).
_LEAD, _LEAD_SPREAD = 1.4, 1.0
_NOISE, _NOISE_SPREAD = 0.03, 1.5


@dataclass(frozen=True)
class Calibration:
    """p = (1 - noise) softmax(inverse_temperature x logits) + noise / classes. It changes no label."""

    inverse_temperature: float
    noise: float

    @classmethod
    def fit(cls, held_out: Array, codes: Array, logits: Array) -> "Calibration":
        """The posterior mean, given the `held_out` logits of rows whose true classes are `codes`.

        The `logits` of all rows set the scale, so that with no held-out row the prior alone is sensible.
        """
        steps = np.linspace(-3, 3, 25)  # in prior standard deviations
        inverse_temperatures = _LEAD / typical_lead(logits) * np.exp(_LEAD_SPREAD * steps)
        noises = 1 / (1 + (1 / _NOISE - 1) * np.exp(-_NOISE_SPREAD * steps))

        rows = np.arange(0, len(codes), len(codes) // _MAX_HELD_OUT + 1)
        held_out, truth = held_out[rows], (np.arange(len(rows)), codes[rows])
        log_posterior = -(steps[:, None] ** 2 + steps**2) / 2
        for i, inverse_temperature in enumerate(inverse_temperatures if len(rows) else []):
            hits = softmax(inverse_temperature * held_out, axis=1)[truth]
            log_posterior[i] += np.log(noisy_likelihoods(hits, noises, logits.shape[1])).sum(axis=0)
        return cls(*posterior_means(log_posterior, inverse_temperatures, noises))

    def program(self, classes: int) -> Program:
        """From "logits" to "probabilities"."""
        program = Program().then("softmax", Softmax(float(self.inverse_temperature)), "logits")
        return program.then("probabilities", Mix(1 / classes, 1 - float(self.noise)))

    def apply(self, logits: Array) -> Array:
        return np.ascontiguousarray(self.program(logits.shape[1])(logits=logits))


def noisy_likelihoods(probabilities: Array, noises: Array, classes: int) -> Array:
    """Rows x noises: the chance of a label whose class has that probability, if that fraction of all labels
    is drawn evenly from the classes."""
    return (1 - noises) * probabilities[:, None] + noises / classes


def posterior_means(log_posterior: Array, inverse_temperatures: Array, noises: Array) -> tuple[float, float]:
    """On a grid of the two: the geometric mean of the inverse temperature, and the mean noise."""
    posterior = softmax(log_posterior)
    return np.exp(posterior.sum(axis=1) @ np.log(inverse_temperatures)), posterior.sum(axis=0) @ noises


def typical_lead(logits: Array) -> float:
    """The median gap between a row's two highest logits; 1 if every row is a tie."""
    top = np.partition(logits[:: len(logits) // 10_000 + 1], -2, axis=1)
    leads = top[:, -1] - top[:, -2]
    leads = leads[leads > 1e-9]
    return float(np.median(leads)) if len(leads) else 1.0
