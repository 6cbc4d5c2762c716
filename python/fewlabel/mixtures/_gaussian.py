"""Gaussian mixtures with EM."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.utils import Tags, assert_all_finite

from fewlabel._utils import (
    Array,
    Features,
    Run,
    Seed,
    Table,
    check_choice,
    check_real,
    core,
    core_rows,
    in_blocks,
    row_blocks,
)
from fewlabel.mixtures._base import MixtureClassifier
from fewlabel.mixtures._em import Mixture, Supervision, by_class, owners_of, run_em
from fewlabel.mixtures._normal import GaussianSteps, LocalRows, Rows, log_densities

_MAX_COLUMNS = 3000  # of a covariance matrix, whose factorisation cannot be interrupted
_LARGEST = 1e140  # squares of numbers up to this do not overflow
_FARTHEST = 1e100  # in units of the training rows' spread
_MOST_COPIED = 2**22  # values; more are standardised anew in each pass


@dataclass(frozen=True)
class _Shifted:
    """(X - centre) / scale in double precision, computed for the rows that are asked for."""

    X: Array
    centre: Array
    scale: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.X.shape

    def __getitem__(self, rows: Array | slice) -> Array:
        shifted = self.X[rows] - self.centre
        shifted *= 1 / self.scale
        return shifted


@dataclass(frozen=True)
class Standardized:
    """The training rows, less `centre` and over one `scale` for all columns. Sparse rows are not centred."""

    rows: Rows
    centre: Array
    scale: float
    variances: Array

    @classmethod
    def of(cls, X: Features) -> "Standardized":
        size, width = X.shape
        if sp.issparse(X):
            rows = X.astype(np.float64)
            scale = cls.scale_for(max(rows.max(), -rows.min()))
            rows /= scale
            return cls(LocalRows(rows), np.zeros(width), scale, cls.variances_from(*column_sums(rows), size))
        blocks = list(row_blocks(size, width))
        origin = X[0].astype(np.float64)  # measured from a row, a constant column becomes exactly 0
        centre = origin + sum((X[block] - origin).sum(axis=0) for block in blocks) / size
        scale = cls.scale_for(np.maximum(X.max(axis=0) - centre, centre - X.min(axis=0)).max())
        rows = _Shifted(X, centre, scale)
        sums, squares = np.sum([column_sums(rows[block]) for block in blocks], axis=0)
        kept = rows[:] if X.size <= _MOST_COPIED else rows
        return cls(LocalRows(kept), centre, scale, cls.variances_from(sums, squares, size))

    @staticmethod
    def scale_for(largest: float) -> float:
        return max(largest, 1 / _LARGEST**2)

    @staticmethod
    def variances_from(sums: Array, squares: Array, rows: int) -> Array:
        variances = np.maximum(squares / rows - (sums / rows) ** 2, 0)
        return variances if variances.max() > 1e-12 / rows else variances + 1


def column_sums(X: Features) -> tuple[Array, Array]:
    """Of the values, and of their squares."""
    return X.sum(axis=0), X.multiply(X).sum(axis=0) if sp.issparse(X) else np.einsum("ij,ij->j", X, X)


class GaussianEM(MixtureClassifier):
    """A Gaussian mixture for each class, fitted by EM on labelled and unlabelled rows.

    Parameters
    ----------
    n_components : int, sequence, mapping or "auto"
        As for `NaiveBayesEM`. Components start from k-means on a class's labelled rows, so a class gets no
        more of them than it has distinct labelled rows.
    covariance_type : "tied", "full" or "spherical"
        One matrix for all components, one for each, or a single variance. "full" needs many rows for each
        column. Only "spherical" takes a sparse matrix, or more than 3,000 columns.
    unlabeled_weight : float in [0, 1]
        What an unlabelled row counts for, beside a labelled one.
    unlabeled, tol, max_iter, random_state, verbose
        As for `NaiveBayesEM`.

    Attributes
    ----------
    means_ : array of shape (components, columns)
    covariances_ : array of shape (columns, columns), (components, columns, columns) or ()
    classes_, transduction_, label_distributions_, n_components_, weights_, objectives_, unlabeled_, n_iter_
        As for `NaiveBayesEM`.
    """

    def __init__(
        self,
        n_components: Any = 1,
        *,
        covariance_type: str = "tied",
        unlabeled_weight: float = 1.0,
        unlabeled: Any = "auto",
        tol: float = 1e-3,
        max_iter: int = 200,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.unlabeled_weight = unlabeled_weight
        self.unlabeled = unlabeled
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def predict_proba(self, X: Table) -> Array:
        """Each class's posterior."""
        return in_blocks(self._posteriors, _checked(self._check_new_rows(X), np.ndim(self.covariances_) == 0))

    def _posteriors(self, features: Features) -> Array:
        limit = _FARTHEST * self._scale
        if sp.issparse(features):
            rows = features.astype(np.float64)
            rows.data = np.clip(rows.data, -limit, limit) / self._scale
            offsets = self._offsets - self._slopes @ (self._centre / self._scale)
        else:
            rows, offsets = np.clip(features - self._centre, -limit, limit) / self._scale, self._offsets
        scores = log_densities(rows, self._means, self._slopes, offsets + np.log(self.weights_))
        masses, _ = core.expect_from_scores(scores, Supervision.none(len(scores), self._owners), Run(1))
        return by_class(masses, self._owners)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("covariance_type", self.covariance_type, ("tied", "full", "spherical"))
        check_real("unlabeled_weight", self.unlabeled_weight, 0, 1, "[]")

    def _values_per_component(self, shape: tuple[int, int]) -> int:
        matrices = 2 * shape[1] ** 2 if self.covariance_type == "full" else 0
        return max(*shape, matrices)

    def _prepare(self, X: Features) -> Standardized:
        return Standardized.of(self._check_rows(X))

    def _check_rows(self, X: Features) -> Features:
        spherical = self.covariance_type == "spherical"
        if not spherical and X.shape[1] > _MAX_COLUMNS:
            raise ValueError(
                f"X has {X.shape[1]} columns, and a {self.covariance_type} covariance is limited to "
                f'{_MAX_COLUMNS}. Reduce them first, as with PCA, or use covariance_type="spherical".'
            )
        return _checked(X, spherical)

    def _fit_mixture(self, data: Standardized, codes: Array, counts: Array, seed: int, run: Run) -> Mixture:
        members = [np.flatnonzero(codes == code) for code in range(len(counts))]
        clusters = [
            _cluster(data.rows.take(rows), count, seed) if count > 1 else np.zeros(len(rows), np.intp)
            for rows, count in zip(members, counts, strict=True)
        ]
        owners = owners_of(np.array([cluster.max() + 1 for cluster in clusters]))
        start = np.zeros((len(codes), len(owners)))
        for code, (rows, cluster) in enumerate(zip(members, clusters, strict=True)):
            start[rows, np.searchsorted(owners, code) + cluster] = 1
        supervision = Supervision(codes, owners, float(self.unlabeled_weight))
        steps = GaussianSteps(data.rows, data.variances, self.covariance_type, supervision, run)
        return run_em(steps, supervision, start, self.tol, self.max_iter, run)

    def _store(self, data: Standardized, mixture: Mixture) -> None:
        gaussians = mixture.components
        self._centre, self._scale = data.centre, data.scale
        self._means, self._slopes, self._offsets = gaussians.means, gaussians.slopes, gaussians.offsets
        self.means_ = data.centre + data.scale * gaussians.means
        self.covariances_ = data.scale**2 * gaussians.covariances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.covariance_type == "spherical"
        return tags


def _checked(X: Features, spherical: bool) -> Features:
    if sp.issparse(X) and not spherical:
        raise ValueError(
            'X is sparse, which only covariance_type="spherical" takes. Pass X.toarray(), or for word counts '
            "use NaiveBayesEM."
        )
    assert_all_finite(X, input_name="X")
    if max(float(X.max()), -float(X.min())) > _LARGEST:
        raise ValueError(f"X contains a value beyond the limit of {_LARGEST:g}. Divide X by a constant.")
    return X


def _cluster(rows: Features, count: int, seed: int) -> Array:
    """Each row's cluster, numbered without gaps. A random spread would give almost equal means."""
    first_copies, _ = core.survey_rows(core_rows(rows), Run(1))
    count = min(count, len(np.unique(first_copies)))
    if count == 1:
        return np.zeros(rows.shape[0], np.intp)
    found = KMeans(count, n_init=3, random_state=seed % 2**32).fit_predict(rows)
    return np.unique(found, return_inverse=True)[1]
