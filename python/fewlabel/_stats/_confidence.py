"""Temperature scaling without held-out labels."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from fewlabel._utils import Array

_LOG_RANGE = -4.0, 0.5


def match_confidence(logits: Array, accuracy: float) -> float:
    """The inverse temperature at which the rows' mean confidence is `accuracy`, or as near as it can come."""

    def excess(power: float) -> float:
        return float(softmax(np.exp(power) * logits, axis=1).max(axis=1).mean() - accuracy)

    low, high = _LOG_RANGE
    if excess(low) >= 0 or excess(high) <= 0:
        return float(np.exp(low if excess(low) >= 0 else high))
    return float(np.exp(brentq(excess, low, high, xtol=1e-5)))
