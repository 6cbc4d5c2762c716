"""The EM steps for Gaussian components. Their loops are matrix products, so BLAS runs them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, cholesky, solve_triangular

from fewlabel._operators import Operator
from fewlabel._utils import Array, Features, Run, blocks_of_rows, core, in_blocks
from fewlabel.mixtures._em import Supervision, class_posteriors

_LEAST_MASS = 1e-10  # a lighter component keeps its mean
_VARIANCE_FLOOR = 0.01  # of the usual variance, added to each column's in the prior
_MOST_MEDIANS = 4  # the usual variance is the mean, up to this many medians


@dataclass(frozen=True)
class Gaussians:
    """Component j scores offsets[j] + x . slopes[j] if all share a covariance, whose quadratic term is then
    common to all and left out; and offsets[j] - |(x - means[j]) slopes[j]|^2 / 2 if not."""

    sizes: Array
    means: Array
    covariances: Array
    slopes: Array
    offsets: Array
    log_prior: float


def log_densities(X: Features, means: Array, slopes: Array, offsets: Array) -> Array:
    """Rows by components, up to a term for each row."""
    scores = np.empty((X.shape[0], len(means)))
    for rows in blocks_of_rows(X):
        if slopes.ndim == 2:
            scores[rows] = X[rows] @ slopes.T
            continue
        block = X[rows]
        for j, (mean, whitener) in enumerate(zip(means, slopes, strict=True)):
            white = (block - mean) @ whitener
            scores[rows, j] = -0.5 * np.einsum("ij,ij->i", white, white)
    scores += offsets
    return scores


@dataclass(frozen=True)
class GaussianMixture(Operator):
    """The posterior of each class, which `owners` gives for each component. The components score as in
    `Gaussians`, on (x - `centre`) / `scale`, held within +-`bound`."""

    centre: Array
    scale: float
    bound: float
    means: Array
    slopes: Array
    offsets: Array
    owners: Array

    def __call__(self, X: Features) -> Array:
        return in_blocks(self._posteriors, X)

    def _posteriors(self, X: Features) -> Array:
        limit, offsets = self.bound * self.scale, self.offsets
        if sp.issparse(X):
            rows = X.astype(np.float64)
            rows.data = np.clip(rows.data, -limit, limit) / self.scale
            offsets = offsets - self.slopes @ (self.centre / self.scale)
        else:
            rows = np.clip(X - self.centre, -limit, limit) / self.scale
        return class_posteriors(log_densities(rows, self.means, self.slopes, offsets), self.owners, Run(1))


class Rows(Protocol):
    """All that EM asks of the rows. The answers add up, so the rows can also lie on other machines."""

    @property
    def size(self) -> int: ...

    def take(self, rows: Array) -> Features: ...

    def sums(self, masses: Any) -> tuple[Array, Array]:
        """Each component's mass, and its weighted sum of the rows."""

    def moments(self, supervision: Supervision, spherical: bool) -> Array:
        """sum_i w_i x_i x_i^T under the rows' weights; if spherical, its trace."""

    def scatters(self, masses: Any, means: Array) -> Array:
        """For each component, sum_i m_i (x_i - mean)(x_i - mean)^T."""

    def expect(
        self, means: Array, slopes: Array, offsets: Array, supervision: Supervision, run: Run
    ) -> tuple[Any, float]: ...


@dataclass(frozen=True)
class LocalRows:
    """`Rows` on this machine. Dense ones are only ever read by indexing, a block at a time."""

    X: Features

    @property
    def size(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array) -> Features:
        return self.X[rows]

    def sums(self, masses: Array) -> tuple[Array, Any]:
        return masses.sum(axis=0), sum(masses[rows].T @ self.X[rows] for rows in blocks_of_rows(self.X))

    def moments(self, supervision: Supervision, spherical: bool) -> Array:
        X, weights = self.X, supervision.row_weights
        if not spherical:
            return self._scatter(weights, 0.0)
        return weights @ np.concatenate([_squared_lengths(X[rows]) for rows in blocks_of_rows(X)])

    def scatters(self, masses: Array, means: Array) -> Array:
        scatters = np.empty((*means.shape, means.shape[1]))
        for j, mean in enumerate(means):
            scatters[j] = self._scatter(masses[:, j], mean)
        return scatters

    def expect(
        self, means: Array, slopes: Array, offsets: Array, supervision: Supervision, run: Run
    ) -> tuple[Array, float]:
        return core.expect_from_scores(log_densities(self.X, means, slopes, offsets), supervision, run)

    def _scatter(self, weights: Array, centre: Array | float) -> Array:
        scatter = np.zeros((self.X.shape[1],) * 2)
        for rows in blocks_of_rows(self.X):
            used = weights[rows] > 0
            deviations = (self.X[rows][used] - centre) * np.sqrt(weights[rows][used, None])
            scatter += deviations.T @ deviations
        return scatter


class GaussianSteps:
    """Each covariance has a prior worth nu = d + 2 rows, centred on the columns' variances."""

    def __init__(self, rows: Rows, variances: Array, kind: str, supervision: Supervision, run: Run) -> None:
        self._rows, self._kind, self._run = rows, kind, run
        self.size = rows.size
        self._strength = len(variances) + 2
        floor = 0 if kind == "spherical" else _VARIANCE_FLOOR * _usual_variance(variances)
        self._prior = self._strength * (variances + floor)
        # With a shared covariance, the second moments about 0 of the weighted rows are all that is needed,
        # and EM does not change them. Only the first M step, which sees labelled rows alone, has others.
        self._moments = None if kind == "full" else self._second_moments(supervision)
        self._labels_alone = supervision._replace(unlabeled_weight=0.0)
        self._total = supervision.total_weight(rows.size) + self._strength

    def maximize(self, masses: Array, previous: Gaussians | None) -> Gaussians:
        sizes, sums = self._rows.sums(masses)
        means = sums / np.maximum(sizes, _LEAST_MASS)[:, None]
        if previous is not None:
            means = np.where(sizes[:, None] < _LEAST_MASS, previous.means, means)
        if self._kind == "full":
            return self._separate(masses, sizes, means)
        return self._shared(
            sizes, means, self._second_moments(self._labels_alone) if previous is None else None
        )

    def expect(
        self, components: Gaussians, log_weights: Array, supervision: Supervision
    ) -> tuple[Array, float]:
        offsets = components.offsets + log_weights
        return self._rows.expect(components.means, components.slopes, offsets, supervision, self._run)

    def _shared(self, sizes: Array, means: Array, first_moments: Array | None) -> Gaussians:
        """Sigma = (A - sum_j N_j mu_j mu_j^T) / (N + nu), where A holds the second moments and the prior."""
        moments = self._moments if first_moments is None else first_moments
        total, width = sizes.sum() + self._strength, means.shape[1]
        if self._kind == "spherical":
            covariance = (moments - sizes @ (means**2).sum(axis=1)) / (total * width)
            slopes, log_determinant = means / covariance, width * np.log(covariance)
            trace = self._moments / covariance
        else:
            covariance = (moments - (means.T * sizes) @ means) / total
            factor = cholesky(covariance, lower=True)
            slopes, log_determinant = cho_solve((factor, True), means.T).T, 2 * np.log(np.diag(factor)).sum()
            if first_moments is None:  # tr(Sigma^-1 A) follows from Sigma's own equation
                trace = total * width + sizes @ (slopes * means).sum(axis=1)
            else:
                trace = np.trace(cho_solve((factor, True), self._moments))
        # The rows' common terms, which the scores leave out, are counted here with the prior.
        log_prior = -(self._total * log_determinant + trace) / 2
        return Gaussians(sizes, means, covariance, slopes, -(slopes * means).sum(axis=1) / 2, log_prior)

    def _separate(self, masses: Array, sizes: Array, means: Array) -> Gaussians:
        count, width = means.shape
        covariances, whiteners = self._rows.scatters(masses, means), np.empty((count, width, width))
        for j in range(count):
            covariances[j] = (covariances[j] + np.diag(self._prior)) / (sizes[j] + self._strength)
            whiteners[j] = solve_triangular(cholesky(covariances[j], lower=True), np.eye(width), lower=True).T
        offsets = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)  # -log det / 2
        traces = np.einsum("jab,jab->a", whiteners, whiteners) @ self._prior
        return Gaussians(
            sizes, means, covariances, whiteners, offsets, self._strength * offsets.sum() - traces / 2
        )

    def _second_moments(self, supervision: Supervision) -> Array:
        """The rows' and the prior's together."""
        spherical = self._kind == "spherical"
        prior = self._prior.sum() if spherical else np.diag(self._prior)
        return self._rows.moments(supervision, spherical) + prior


def _usual_variance(variances: Array) -> float:
    """A column in large units, or with a wild value, would set the mean alone and drown all the others."""
    median = np.quantile(variances[variances > 0], 0.5, method="lower")
    return float(min(variances.mean(), _MOST_MEDIANS * median))


def _squared_lengths(X: Features) -> Array:
    return X.multiply(X).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
