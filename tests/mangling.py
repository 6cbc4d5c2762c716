"""Spoiling a core call's arguments, one at a time."""

import numpy as np


def mangled(value):
    """Copies of `value`, which may be a nested tuple, with one thing wrong in each."""
    if isinstance(value, tuple):
        for i, item in enumerate(value):
            yield from ((*value[:i], bad, *value[i + 1 :]) for bad in mangled(item))
    elif isinstance(value, np.ndarray) and value.size:
        yield from (value[:0].copy(), value[:-1].copy(), value[..., :-1].copy(), value[::-1].copy())
        for bad in (-(2**31), -1, 0, 2**31 - 1) if value.dtype.kind == "i" else (np.nan, np.inf, -3e38, 0):
            for place in (0, value.size // 2, -1, slice(None)):
                spoiled = value.copy()
                spoiled.reshape(-1)[place] = bad
                yield spoiled
    elif isinstance(value, int):
        yield from (-(2**62), -1, 0, 1, value + 1, 2**31, 2**62)
    elif isinstance(value, float):
        yield from (np.nan, np.inf, -1.0, 0.0)


def assert_survives_mangling(function, arguments, run):
    function(*arguments, run)
    refused = 0
    for spoiled in mangled(arguments):
        try:
            function(*spoiled, run)
        except (ValueError, TypeError):
            refused += 1
    # A call that takes only values, and no ids or sizes, has nothing to refuse.
    assert refused or len(arguments) == 1
