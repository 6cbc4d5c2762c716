"""The EM steps for Gaussian components. Their loops are matrix products, so BLAS runs them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, cholesky, solve_triangular

from fewlabel._core import core
from fewlabel._runtime import Run
from fewlabel._typing import Array, Features
from fewlabel.mixtures._em import Supervision

_LEAST_MASS = 1e-10  # a lighter component keeps its mean
_VARIANCE_FLOOR = 0.01  # of the usual variance, added to each column's in the prior
_MOST_MEDIANS = 4  # the usual variance is the mean, up to this many medians
_BLOCK_VALUES = 2**20  # bounds temporary arrays, and the wait for Ctrl-C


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
    for rows in _blocks(X):
        if slopes.ndim == 2:
            scores[rows] = X[rows] @ slopes.T
            continue
        for j, (mean, whitener) in enumerate(zip(means, slopes, strict=True)):
            white = (X[rows] - mean) @ whitener
            scores[rows, j] = -0.5 * np.einsum("ij,ij->i", white, white)
    scores += offsets
    return scores


class GaussianSteps:
    """Each covariance has a prior worth nu = d + 2 rows, centred on the columns' variances."""

    def __init__(self, X: Features, variances: Array, kind: str, supervision: Supervision, run: Run) -> None:
        self._X, self._kind, self._run = X, kind, run
        self._strength = X.shape[1] + 2
        floor = 0 if kind == "spherical" else _VARIANCE_FLOOR * _usual_variance(variances)
        self._prior = self._strength * (variances + floor)
        # With a shared covariance, the second moments about 0 of the weighted rows are all that is needed,
        # and EM does not change them. Only the first M step, which sees labelled rows alone, has others.
        self._moments = None if kind == "full" else self._second_moments(supervision.row_weights)
        self._total = supervision.row_weights.sum() + self._strength

    def maximize(self, masses: Array, previous: Gaussians | None) -> Gaussians:
        sizes = masses.sum(axis=0)
        sums = sum(masses[rows].T @ self._X[rows] for rows in _blocks(self._X))
        means = sums / np.maximum(sizes, _LEAST_MASS)[:, None]
        if previous is not None:
            means = np.where(sizes[:, None] < _LEAST_MASS, previous.means, means)
        if self._kind == "full":
            return self._separate(masses, sizes, means)
        return self._shared(
            sizes, means, self._second_moments(masses.sum(axis=1)) if previous is None else None
        )

    def expect(
        self, components: Gaussians, log_weights: Array, supervision: Supervision
    ) -> tuple[Array, float]:
        scores = log_densities(self._X, components.means, components.slopes, components.offsets + log_weights)
        return core.expect_from_scores(scores, supervision, self._run)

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
        covariances, whiteners = np.empty((2, count, width, width))
        for j in range(count):
            covariances[j] = self._second_moments(masses[:, j], means[j]) / (sizes[j] + self._strength)
            whiteners[j] = solve_triangular(cholesky(covariances[j], lower=True), np.eye(width), lower=True).T
        offsets = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)  # -log det / 2
        traces = np.einsum("jab,jab->a", whiteners, whiteners) @ self._prior
        return Gaussians(
            sizes, means, covariances, whiteners, offsets, self._strength * offsets.sum() - traces / 2
        )

    def _second_moments(self, weights: Array, centre: Array | float = 0.0) -> Array:
        """sum_i w_i (x_i - centre)(x_i - centre)^T plus the prior's; if spherical, its trace about 0."""
        X = self._X
        if self._kind == "spherical":
            squares = X.multiply(X).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
            return weights @ squares + self._prior.sum()
        moments = np.diag(self._prior)
        for rows in _blocks(X):
            used = weights[rows] > 0
            deviations = (X[rows][used] - centre) * np.sqrt(weights[rows][used, None])
            moments += deviations.T @ deviations
        return moments


def _usual_variance(variances: Array) -> float:
    """A column in large units, or with a wild value, would set the mean alone and drown all the others."""
    median = np.quantile(variances[variances > 0], 0.5, method="lower")
    return float(min(variances.mean(), _MOST_MEDIANS * median))


def _blocks(X: Features) -> Iterator[slice]:
    step = X.shape[0] if sp.issparse(X) else max(_BLOCK_VALUES // X.shape[1], 1)
    return (slice(first, first + step) for first in range(0, X.shape[0], step))
