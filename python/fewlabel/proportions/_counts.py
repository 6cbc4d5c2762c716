"""The default bag learner: softmax regression under the likelihood of the bags' counts."""

from typing import Any

from fewlabel._utils import Seed, check_real
from fewlabel.proportions._base import BagClassifier, Fit, Problem


class ProportionClassifier(BagClassifier):
    """Classifies single rows, given only each bag's class shares. The recommended bag learner.

    A bag's count of a class is a sum of independent draws, one a row, and is treated as normal. The weights
    of a softmax model maximise that likelihood, together with that of any labelled rows.

    Parameters
    ----------
    alpha : float or None
        The ridge penalty. By default 0.01, or 0.05 with the linear kernel.
    kernel : "auto", "rbf" or "linear"
        "auto" is linear for wide sparse rows, such as text, and Gaussian otherwise.
    n_components : int or None
        The Gaussian kernel's landmarks, and the directions kept of wide sparse rows. By default five for each
        class, within 300 to 1,000.
    gamma : float or None
        The kernel is exp(-gamma d^2), on rows scaled to a mean squared length of 1. By default it follows the
        distance between neighbours.
    smoothing : float
        How strongly neighbouring rows are asked to agree, under the Gaussian kernel; 0 turns that off.
    scaling : "auto", "columns" or "none"
        "columns" gives dense columns equal spreads and damps their tails. "auto" does so unless they seem to
        share a unit, as pixels and principal components do.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    tol : float
        A run of the solver stops once an iteration gains less than this share of the objective.
    max_iter : int
        Or after this many iterations. That is a budget rather than a fault, so it raises no warning.
    random_state : int, generator or None
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array
    transduction_ : array
        A label for each training row. Given labels are kept, and each bag gets its known counts.
    label_distributions_ : array
        Each training row's probabilities, given its bag's counts as well as its features.
    n_iter_ : int
        The iterations of the solver's last run.
    """

    _fits_likelihood = True

    def __init__(
        self,
        *,
        alpha: float | None = None,
        kernel: str = "auto",
        n_components: int | None = None,
        gamma: float | None = None,
        smoothing: float = 1.0,
        scaling: str = "auto",
        unlabeled: Any = "auto",
        tol: float = 1e-7,
        max_iter: int = 100,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.n_components = n_components
        self.gamma = gamma
        self.smoothing = smoothing
        self.scaling = scaling
        self.unlabeled = unlabeled
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.alpha is not None:
            check_real("alpha", self.alpha, 1e-9, 1e9, "[]")

    def _learn(self, problem: Problem) -> Fit:
        penalties = problem.penalties(self.alpha or (0.05 if problem.features.linear else 0.01))
        # A bag's counts sum to its size, so they are one observation fewer than the classes.
        classes = problem.groups.counts.shape[1]
        descend = problem.descent(penalties, 1 - 1 / classes, self.tol, self.max_iter)
        direct = descend(problem.zero_weights(), False)
        if problem.groups.mixed == 0:
            return direct
        # The objective is not convex. The divergence is nearly so, and often leads to a better minimum.
        guided = descend(descend(problem.zero_weights(), True).weights, False)
        return min(direct, guided, key=lambda fit: fit.objective)
