"""The Markov chain that chooses a subsample."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from fewlabel._utils import Array, Run, Seed, check_integer, core, draw_seed, warn

_RARE_GROUP_ROWS = 10


class MarkovSample(NamedTuple):
    """The chosen `rows`, and how many `proposals` the chain made and `accepted`."""

    rows: Array  # distinct positions, rising
    proposals: int
    accepted: int
    filled: int  # rows drawn directly, because the chain had not found enough

    @property
    def acceptance_rate(self) -> float:
        """The share of proposals that were accepted; 1 if all rows were kept and none was needed."""
        return self.accepted / self.proposals if self.proposals else 1.0


def markov_sample(
    energies: Any, size: int, *, stratify: Any = None, burn_in: int = 100, random_state: Seed = 0
) -> MarkovSample:
    """Choose `size` distinct rows, favouring those of low energy, after Gong, Chen and Xu.

    The chain proposes a uniformly random row and moves to it with probability
    min(1, exp(current energy - its energy)). After `burn_in` proposals it collects the rows that it moves to.
    If 200 proposals a row do not find enough, it warns and draws the rest with weights exp(-energy).

    Parameters
    ----------
    energies : array of shape (rows,)
        Finite numbers, such as a pilot model's losses. See `margin_energies` and `density_energies`.
    size : int
        With no more rows than this, all are kept.
    stratify : array of shape (rows,) or None
        Each row's group, usually its class. Every group then gets a chain of its own and its share of the
        rows, a rare one up to ten. Without it, a class that the pilot gets wrong can vanish.
    burn_in : int
    random_state : int, generator or None

    Returns
    -------
    MarkovSample
        The chosen `rows`, and the chain's `acceptance_rate`.
    """
    energies = np.asarray(energies, dtype=np.float64)
    if energies.ndim != 1 or len(energies) == 0:
        raise ValueError(f"energies must hold one number for each row, not have shape {energies.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(energies))):
        raise ValueError(f"energies must be finite, but row {bad[0]} has {energies[bad[0]]}.")
    size, burn_in = check_integer("size", size, 1), check_integer("burn_in", burn_in, 0)
    groups = np.zeros(len(energies), dtype=np.intp)
    if stratify is not None:
        if np.shape(stratify) != energies.shape:
            raise ValueError(f"stratify has shape {np.shape(stratify)}, but energies has {energies.shape}.")
        groups, distinct = pd.factorize(np.asarray(stratify), use_na_sentinel=False)
        if size < len(distinct):
            raise ValueError(f"size={size} cannot hold a row of each of the {len(distinct)} groups.")
    sample = run_chains(energies, groups, size, burn_in, np.random.default_rng(draw_seed(random_state)))
    if sample.filled:
        warn(
            f"The chain accepted {sample.acceptance_rate:.1%} of its proposals and found too few rows, so "
            f"{sample.filled} were drawn directly. Scale the energies down, or ask for fewer rows.",
            ConvergenceWarning,
        )
    return sample


def run_chains(
    energies: Array, groups: Array, size: int, burn_in: int, rng: np.random.Generator
) -> MarkovSample:
    """One chain for each of the `groups`, which are numbered from 0."""
    samples = []
    for members, quota in _strata(groups, size):
        counts = [0, 0, 0]
        if quota < len(members):
            positions, *counts = core.run_chain(energies[members], quota, burn_in, draw_seed(rng), Run(1))
            members = members[positions]
        samples.append(MarkovSample(members, *counts))
    return join_samples(samples)


def join_samples(samples: list[MarkovSample]) -> MarkovSample:
    rows, *counts = zip(*samples, strict=True)
    return MarkovSample(np.sort(np.concatenate(rows)), *map(sum, counts))


def draw_evenly(groups: Array, size: int, rng: np.random.Generator) -> Array:
    """Uniformly random positions, rising, in the same proportions as `run_chains` takes."""
    draws = [rng.choice(members, quota, replace=False) for members, quota in _strata(groups, size)]
    return np.sort(np.concatenate(draws))


def _strata(groups: Array, size: int) -> list[tuple[Array, int]]:
    """Each group's members and quota: one row, and the rest in proportion by largest remainder.

    A rare group is topped up from the largest, as one or two rows would not teach a model its class.
    """
    quotas = sizes = np.bincount(groups)
    if size < len(groups):
        quotas, remainders = np.divmod((sizes - 1) * (size - len(sizes)), len(groups) - len(sizes))
        quotas += 1
        quotas[np.argsort(-remainders, kind="stable")[: size - quotas.sum()]] += 1
        floors = np.minimum(sizes, min(_RARE_GROUP_ROWS, size // (4 * len(sizes))))
        quotas = np.maximum(quotas, floors)
        for _ in range(quotas.sum() - size):
            quotas[quotas.argmax()] -= 1
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    return list(zip(members, quotas.tolist(), strict=True))
