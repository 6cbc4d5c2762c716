"""Gaussian mixtures with EM."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.utils import Tags, assert_all_finite

from fewlabel._base import with_parameters
from fewlabel._operators import Program
from fewlabel._stats import fade_far_rows
from fewlabel._utils import (
    Array,
    Features,
    RowsInMemory,
    RowSource,
    Run,
    Table,
    check_choice,
    check_real,
    core,
    core_rows,
)
from fewlabel.mixtures._base import MixtureClassifier
from fewlabel.mixtures._em import Mixture, Supervision, owners_of, run_em
from fewlabel.mixtures._normal import GaussianMixture, GaussianSteps, LocalRows, Rows

_MAX_COLUMNS = 3000  # of a covariance matrix, whose factorisation cannot be interrupted
_LARGEST = 1e140  # squares of numbers up to this do not overflow
_FARTHEST = 1e100  # in units of the training rows' spread
_MOST_COPIED = 2**22  # values; more are standardised anew in each pass


@dataclass(frozen=True)
class Standardizer:
    """(X - centre) / scale in double precision, with one scale for all columns."""

    centre: Array
    scale: float

    def __call__(self, X: Features) -> Features:
        rows = X.astype(np.float64) if sp.issparse(X) and not self.centre.any() else X - self.centre
        rows *= 1 / self.scale
        return rows


@dataclass(frozen=True)
class _Lazy:
    """Standardised rows, computed when they are asked for."""

    X: Array
    standardize: Standardizer

    @property
    def shape(self) -> tuple[int, ...]:
        return self.X.shape

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.standardize(self.X[rows])


@dataclass(frozen=True)
class Standardized:
    """The training rows, at a size of about 1. Sparse rows are not centred."""

    rows: Rows
    standardize: Standardizer
    variances: Array

    @classmethod
    def of(cls, source: RowSource, hold: Callable[[Standardizer], Rows]) -> "Standardized":
        """`hold` gives the source's rows after a standardiser."""
        first = source.take(np.zeros(1, np.intp))
        # Measured from a row, a constant column becomes exactly 0.
        origin = np.zeros(first.shape[1]) if sp.issparse(first) else first[0].astype(np.float64)
        scale = max(source.max(lambda X: abs(Standardizer(origin, 1.0)(X))), 1 / _LARGEST**2)
        means, squares = source.sum(lambda X: column_sums(Standardizer(origin, scale)(X))) / len(source)
        standardize = Standardizer(origin if sp.issparse(first) else origin + scale * means, scale)
        variances = np.maximum(squares - means**2, 0)
        return cls(hold(standardize), standardize, variances + (variances.max() <= 1e-12 / len(source)))


def column_sums(X: Features) -> Array:
    """Of the values, and below them of their squares."""
    squares = X.multiply(X).sum(axis=0) if sp.issparse(X) else np.einsum("ij,ij->j", X, X)
    return np.array([X.sum(axis=0), squares])


@with_parameters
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

    Notes
    -----
    Our prior, worth d + 2 rows for d columns, draws the covariance towards the columns' variances, so it
    stays invertible with any number of labels. It adds a hundredth of a typical column's variance to each,
    which mutes columns far narrower than most. The products run on NumPy's BLAS and its threads.

    References
    ----------
    Nigam, McCallum, Thrun and Mitchell (2000). Text classification from labeled and unlabeled documents using
    EM. Machine Learning 39.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import GaussianEM
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = GaussianEM().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    _: KW_ONLY
    covariance_type: str = "tied"
    unlabeled_weight: float = 1.0

    def _check_new_rows(self, X: Table) -> Features:
        return _checked(super()._check_new_rows(X), np.ndim(self.covariances_) == 0)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("covariance_type", self.covariance_type, ("tied", "full", "spherical"))
        check_real("unlabeled_weight", self.unlabeled_weight, 0, 1, "[]")

    def _values_per_component(self, shape: tuple[int, int]) -> int:
        matrices = 2 * shape[1] ** 2 if self.covariance_type == "full" else 0
        return max(*shape, matrices)

    def _prepare(self, X: Features) -> Standardized:
        def hold(standardize: Standardizer) -> Rows:
            copied = sp.issparse(X) or X.size <= _MOST_COPIED
            return LocalRows(standardize(X) if copied else _Lazy(X, standardize))

        return Standardized.of(RowsInMemory(check_gaussian_rows(X, self.covariance_type)), hold)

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

    def _store(self, data: Standardized, mixture: Mixture, rows: RowSource) -> None:
        gaussians, centre, scale = mixture.components, data.standardize.centre, data.standardize.scale
        parts = gaussians.means, gaussians.slopes, gaussians.offsets + mixture.log_weights
        operator = GaussianMixture(centre, scale, _FARTHEST, *parts, mixture.supervision.owners)
        self._predictor = fade_far_rows(Program().then("posteriors", operator, "X"), rows)
        self.means_ = centre + scale * gaussians.means
        self.covariances_: Array = scale**2 * gaussians.covariances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.covariance_type == "spherical"
        return tags


def check_gaussian_rows(X: Features, covariance_type: str) -> Features:
    if covariance_type != "spherical" and X.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]} columns, and a {covariance_type} covariance is limited to "
            f'{_MAX_COLUMNS}. Reduce them first, as with PCA, or use covariance_type="spherical".'
        )
    return _checked(X, covariance_type == "spherical")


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
