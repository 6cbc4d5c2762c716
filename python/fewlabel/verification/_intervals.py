"""Score intervals. `level` is the chance that an interval holds the truth."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from fewlabel._utils import Array

_CENSUS = 1e-12  # the reciprocal of the effective size of a sample that holds every row


def normal_quantile(level: float) -> float:
    return float(ndtri((1 + level) / 2))


def share_low(share: Any, inverse_size: Any, level: float) -> Array:
    """Wilson's lower limit, given 1 / the effective sample size. The upper is 1 - that of 1 - share.

    After very few events it is too high, and the one-sided exact limit replaces it (after Brown, Cai and
    DasGupta 2001).
    """
    share, size = np.clip(share, 0, 1), 1 / np.maximum(inverse_size, _CENSUS)
    pull = normal_quantile(level) ** 2 * inverse_size
    wilson = (share + pull / 2 - np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    exact = betaincinv(np.maximum(share * size, _CENSUS), (1 - share) * size + 1, 1 - level)
    return np.clip(np.where(inverse_size > 0, np.minimum(wilson, exact), share), 0, share)


def score_margin(variance: Any, slope: Any, level: float) -> Array:
    """How far the truth may lie from an estimate whose variance would grow with the distance d.

    It solves d^2 = z^2 (variance + slope d), so it is not 0 when the sample has missed a rare class.
    """
    squared = normal_quantile(level) ** 2
    return squared * slope / 2 + np.sqrt(squared * variance + (squared * slope / 2) ** 2)
