"""Values such as -999 that stand for a missing reading."""

import numpy as np

from fewlabel._utils import Array

# A column's least or greatest value is a sentinel, such as -999, if it lies this many times the range of the
# others away from them, and they fill at least this many rows.
_SENTINEL_GAP, _FEWEST_OTHERS = 10, 20


def sentinel_limits(sample: Array) -> Array | None:
    """Lower and upper limits that bring sentinels to just outside their columns' other values, or None.

    Left alone, one would set its column's unit, and the other values would all look the same. Each
    column of the `sample` is sorted.
    """
    least, most, columns = sample[0], sample[-1], np.arange(sample.shape[1])
    below, above = np.count_nonzero(sample < most, axis=0), np.count_nonzero(sample > least, axis=0)
    next_least, next_most = sample[-above, columns], sample[below - 1, columns]
    limits = np.full((2, sample.shape[1]), [[-np.inf], [np.inf]])
    # The others' range and rows, if the sentinel is the greatest value, the least, or both.
    for low, high, others in [
        (least, next_most, below),
        (next_least, most, above),
        (next_least, next_most, below + above - len(sample)),
    ]:
        span, gaps = high - low, np.array([low - least, most - high])
        found = ((gaps == 0) | (gaps / _SENTINEL_GAP > span)).all(axis=0) & (span > 0)
        found &= others >= _FEWEST_OTHERS
        limits = np.where(found & (gaps > 0), [low - span / 2, high + span / 2], limits)
    return limits if np.isfinite(limits).any() else None
