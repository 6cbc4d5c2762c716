"""The confidence above which predictions may be accepted, by fixed-sequence testing.

Each threshold has a test of "too many of its rows are wrong". They are tested in an order that is fixed
before the answers are seen, up to the first failure, so the chance of any false claim is that of one test.
After Angelopoulos et al. (2021), Learn then Test.
"""

import numpy as np
from scipy.special import pdtr
from scipy.stats import hypergeom

from fewlabel._utils import Array
from fewlabel.verification._design import Design

# These three order the tests, so they bear on how many rows are accepted, and never on the promise.
# `bench/verification.py sequence` derives them.
START, LEAP, DOUBT = 0.9, 0.7, 0.1


def safe_cut(design: Design, wrong: Array, accuracy: float, level: float) -> int | None:
    """The place among the design's cuts of the lowest one that passes."""
    allowed = _errors_allowed(design, accuracy, level)
    passes = design.sums_by_cut(wrong) <= allowed
    if len(wrong) == design.strata.rows:  # nothing was left to chance
        passed = np.flatnonzero(passes)
    else:
        order = _sequence(design, allowed, accuracy)
        passed = order[np.logical_and.accumulate(passes[order])]
    return int(passed[-1]) if len(passed) else None


def _errors_allowed(design: Design, accuracy: float, level: float) -> Array:
    """For each cut, the most errors in the sample that pass; -1 if even none would prove too little.

    The errors might all lie where the sample is thinnest. So the test is that of a plain sample, at the
    lowest rate among the strata that the cut reaches.
    """
    strata = design.strata
    ends = np.cumsum(strata.sizes)
    last = np.searchsorted(ends, design.accepted)
    drawn = np.rint(np.minimum.accumulate(strata.counts / strata.sizes) * ends)[last]
    too_many = np.floor((1 - accuracy) * design.accepted + 1e-9) + 1
    errors = np.arange((1 - accuracy) * len(design.codes) + 1, dtype=int)[:, None]
    p_values = np.cumsum(np.exp(hypergeom.logpmf(errors, ends[last], too_many, drawn)), axis=0)
    return np.sum(p_values <= 1 - level, axis=0) - 1


def _sequence(design: Design, allowed: Array, accuracy: float) -> Array:
    """The cuts to test, chosen from the model's own expectations.

    A test is likeliest to pass at a step, where one more error is first allowed. The sequence starts at the
    first step that is nearly as likely to pass as any, and leaps from step to step while hope lasts.
    """
    steps = np.flatnonzero(np.diff(np.maximum.accumulate(allowed), prepend=-1))
    if not len(steps):
        return steps
    hopes = pdtr(allowed[steps], _expected_errors(design, accuracy)[steps])
    first = np.argmax(hopes >= START * hopes.max())
    tested = np.repeat(np.r_[hopes[1:] <= LEAP * hopes[:-1], True], np.diff(steps, append=len(allowed)))
    order = np.union1d(steps, steps[0] + np.flatnonzero(tested))
    return order[(order >= steps[first]) & (allowed[order] >= 0)]


def _expected_errors(design: Design, accuracy: float) -> Array:
    """In the sample, by cut. No row is taken to be surer than `DOUBT` of the error that is allowed."""
    strata, rows = design.strata, np.diff(design.accepted, prepend=0)
    doubts = np.maximum(1 - np.diff(design.expected_right, prepend=0) / rows, DOUBT * (1 - accuracy))
    drawn = np.interp(design.accepted, *(np.r_[0, np.cumsum(each)] for each in (strata.sizes, strata.counts)))
    return np.cumsum(doubts * np.diff(drawn, prepend=0))
