"""The EM loop, for any kind of component."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewlabel._utils import Array, Run, core


class Supervision(NamedTuple):
    """What is known of the rows, as the core takes it."""

    codes: Array  # each row's class, or -1
    owners: Array  # each component's class, rising
    unlabeled_weight: float

    @classmethod
    def none(cls, rows: int, owners: Array) -> "Supervision":
        return cls(np.full(rows, -1, np.int32), owners, 1.0)

    @property
    def row_weights(self) -> Array:
        return np.where(self.codes >= 0, 1.0, self.unlabeled_weight)

    def total_weight(self, rows: int) -> float:
        """Of that many rows. Those that `codes` leaves out are unlabelled."""
        labeled = int(np.count_nonzero(self.codes >= 0))
        return labeled + self.unlabeled_weight * (rows - labeled)


class Components(Protocol):
    @property
    def sizes(self) -> Array:
        """Each component's mass."""

    @property
    def log_prior(self) -> float:
        """The part of the objective that the E step leaves out, other than the prior on the weights."""


class Steps(Protocol):
    """EM on one set of rows. Masses are responsibilities times row weights, rows by components."""

    @property
    def size(self) -> int:
        """The number of rows."""

    def maximize(self, masses: Array, previous: Any) -> Components: ...

    def expect(self, components: Any, log_weights: Array, supervision: Supervision) -> tuple[Array, float]:
        """The masses, and the weighted log-likelihood."""


@dataclass(frozen=True)
class Mixture:
    steps: Steps
    supervision: Supervision
    components: Any
    log_weights: Array
    masses: Array  # those from which `components` were made
    objectives: Array
    converged: bool

    def posteriors(self, rows: Array | slice = slice(None)) -> Array:
        """These training rows' class probabilities, as if they had no label."""
        blind = Supervision.none(len(self.supervision.codes), self.supervision.owners)
        return by_class(self.steps.expect(self.components, self.log_weights, blind)[0][rows], blind.owners)


def run_em(
    steps: Steps, supervision: Supervision, start: Array, tol: float, max_iter: int, run: Run
) -> Mixture:
    """An M step on the masses `start`, then iterations until one gains under `tol` a unit of weight."""
    least_gain = tol * supervision.total_weight(steps.size)
    masses, components, objectives = start, None, list[float]()
    while True:
        components = steps.maximize(masses, components)
        log_weights = np.log((1 + components.sizes) / (1 + components.sizes).sum())
        next_masses, log_likelihood = steps.expect(components, log_weights, supervision)
        objectives.append(log_likelihood + components.log_prior + log_weights.sum())
        converged = len(objectives) > 1 and objectives[-1] - objectives[-2] < least_gain
        if converged or len(objectives) > max_iter:
            return Mixture(
                steps, supervision, components, log_weights, masses, np.array(objectives), converged
            )
        masses = next_masses
        if run.progress:
            run.progress(f"EM at weight {supervision.unlabeled_weight:g}", len(objectives) / max_iter)


def owners_of(counts: Array) -> Array:
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def by_class(masses: Array, owners: Array) -> Array:
    """Sums over each class's components, which are the columns."""
    return np.add.reduceat(masses, np.flatnonzero(np.diff(owners, prepend=-1)), axis=1)


def class_posteriors(scores: Array, owners: Array, run: Run) -> Array:
    """From the logarithms of the components' joint probabilities with each row."""
    return by_class(core.expect_from_scores(scores, Supervision.none(len(scores), owners), run)[0], owners)
