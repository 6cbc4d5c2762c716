"""Threads, seeds, progress and warnings."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from fewlabel._utils._typing import Seed

_MAX_THREADS = 1024


class Run(NamedTuple):
    """How a core call runs. `progress` is given the current stage and the fraction of it that is done."""

    threads: int
    progress: Callable[[str, float], None] | None = None


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    threads = n_jobs if n_jobs > 0 else joblib.cpu_count() + 1 + n_jobs
    return int(min(max(threads, 1), _MAX_THREADS))


@contextmanager
def running(n_jobs: int | None, verbose: bool = False) -> Iterator[Run]:
    """A `Run` that, if `verbose`, draws a progress bar on standard error while the block lasts."""
    threads = count_threads(n_jobs)
    if not verbose:
        yield Run(threads)
        return
    with tqdm(total=1.0, desc="Working", bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}") as bar:

        def show(stage: str, fraction: float) -> None:
            if stage:
                bar.n = min(fraction, 1.0)
                bar.set_description_str(stage)

        yield Run(threads, show)
        show("Done", 1.0)


def draw_seed(random_state: Seed) -> int:
    """The one integer from which everything random in a fit derives."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("fewlabel."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
