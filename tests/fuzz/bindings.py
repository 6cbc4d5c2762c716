"""Fuzzes the compiled core. Run it through `make fuzz`, where a stray read or write ends the process.

The calls that the small models of tests/stored_models.py make are recorded. Each case spoils a few arguments
of one call, which must then answer or raise; one that runs long must let itself be interrupted.
"""

import copy
import pickle
import random
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import scipy.sparse as sp

sys.path.insert(0, str(Path(__file__).parents[1]))

from loader import FLOATS, INTEGERS, spoil_array
from running import fuzz

import fewlabel
import samples
import stored_models
from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel.report._map import lay_out

FUNCTIONS = {name: value for name, value in vars(core).items() if callable(value) and name[0] != "_"}


class TooLong(Exception):
    pass


def use_everything():
    for name in stored_models.MODELS:
        model, rows, labels = stored_models.fitted(name)
        stored_models.outcome(model, rows, labels)
        getattr(model, "prototypes_", None)
        yield
    for X in samples.curved(3000, 90), sp.random_array((500, 400), density=0.03, random_state=0).rint():
        index = fewlabel.graph.NeighborIndex(X, 3, method="approximate", recall=0.5)
        index.query()
        yield
    fewlabel.graph.knn(np.arange(40.0)[:, None] // 3, 4)
    lay_out(samples.curved(40, 5))
    pickle.loads(
        pickle.dumps(fewlabel.graph.NeighborIndex(samples.curved(3000, 90), 3, method="approximate"))
    ).query()
    core.minimize_weights(lambda at: (2 * at, np.vdot(at, at)), np.ones(3), np.ones((2, 3)), 1e-7, 9, Run(1))
    core.run_chain(np.arange(40.0) / 10, 5, 10, 0, Run(1))
    yield


def record():
    """By function, the arguments of the first call that each use makes."""
    calls, fresh = defaultdict(list), {}

    def recorder(name):
        def call(*arguments):
            if name not in fresh:
                fresh[name] = copy.deepcopy(arguments)
            return FUNCTIONS[name](*arguments)

        return call

    vars(core).update({name: recorder(name) for name in FUNCTIONS})
    for _ in use_everything():
        while fresh:
            name, arguments = fresh.popitem()
            calls[name].append(arguments)
    vars(core).update(FUNCTIONS)
    return calls


def leaves(value):
    if isinstance(value, tuple | list) and not isinstance(value, Run):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def with_leaves(value, source):
    """`value`, with its leaves taken in turn from an iterator."""
    if isinstance(value, tuple | list) and not isinstance(value, Run):
        return tuple(with_leaves(item, source) for item in value)
    return next(source)


def spoil(value, rng):
    if isinstance(value, np.ndarray):
        return spoil_array(value, rng).copy() if value.size else value
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, int | np.integer):
        return rng.choice([int(value) + 1, int(value) - 1, 2 * int(value), -(2**63), *INTEGERS])
    return rng.choice(FLOATS) if isinstance(value, float) else value


def run_case(number, calls):
    rng, end = random.Random(number), time.monotonic() + 0.2

    def stop_when_late(*_):
        if time.monotonic() > end:
            raise TooLong

    name = rng.choice(sorted(calls))
    arguments = rng.choice(calls[name])
    values = [value.copy() if isinstance(value, np.ndarray) else value for value in leaves(arguments)]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at = rng.randrange(len(values))
        values[at] = spoil(values[at], rng)
    if rng.random() < 0.2:
        # Shapes are mostly checked against each other, so one size changes wherever it occurs.
        old = rng.choice([size for value in values for size in getattr(value, "shape", ())])
        new = rng.choice([0, 1, 2, max(old - 1, 0), old + 1])
        values = [resized(value, old, new) for value in values]
    values = [Run(rng.choice([1, 3]), stop_when_late) if isinstance(one, Run) else one for one in values]
    try:
        FUNCTIONS[name](*with_leaves(arguments, iter(values)))
    except (ValueError, TypeError, MemoryError):
        return "refused"
    except TooLong:
        return "interrupted"
    return "answered"


def resized(value, old, new):
    if isinstance(value, np.ndarray):
        return np.resize(value, [new if size == old else size for size in value.shape]).copy()
    return new if type(value) is int and value == old else value


def prepare():
    calls = record()
    missed = ", ".join(sorted(FUNCTIONS.keys() - calls.keys()))
    print(f"{len(calls)} functions; not reached: {missed or 'none'}")
    return lambda number: run_case(number, calls)


if __name__ == "__main__":
    fuzz(__doc__, prepare)
