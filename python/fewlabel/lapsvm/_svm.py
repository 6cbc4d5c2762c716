"""The Laplacian SVM on all rows."""

from typing import Any, Self

from fewlabel._stats import fade_far_rows, without_repeats
from fewlabel._utils import RowsInMemory, Table, draw_seed, in_blocks, running
from fewlabel.graph import Space
from fewlabel.lapsvm._base import ManifoldClassifier, calibrate, check_settings
from fewlabel.lapsvm._solver import KnownLabels, solve


class LapSVM(ManifoldClassifier):
    """A kernel SVM whose scores also vary slowly along the neighbour graph, after Melacci and Belkin (2011).

    For each class against the rest, with y = +-1 and f = K alpha + b, it minimises

        sum_labelled max(0, 1 - y f)^2 + gamma (alpha^T K alpha + graph_weight (L f)^T L f),

    where L is the graph's Laplacian, scaled to a mean degree of 1.

    Parameters
    ----------
    kernel : "rbf" or "linear"
    kernel_width : "auto" or float
        sigma in exp(-d^2 / sigma^2). "auto" follows the data's spread and the neighbours' distance.
    graph_weight : "auto", float in [0, 1e10], or a list of them
        0 is a plain SVM on the labelled rows. Leave-one-out chooses among several; "auto" offers 0, 1e2, 1e4
        and 1e6.
    ridge : "auto", float in [1e-6, 1e10], or a list of them
        gamma, as a multiple of the labelled rows' variance in feature space. "auto" offers 0.01, 0.1, 1, 10.
    n_neighbors : int
        Links from each row; fewer if there are not that many other distinct rows.
    metric : "auto", "euclidean" or "cosine"
        With "cosine", graph and kernel see rows of unit length. "auto" is cosine for a sparse matrix that is
        under 10% full.
    solver : "auto", "exact" or "nystrom"
        "exact" takes memory quadratic in the rows and "nystrom" linear. "auto" is exact up to 4,000 distinct
        rows and labels together.
    n_landmarks : "auto" or int
        The Nystrom solver's centres. "auto" is 400 more than the labels, up to 1,000.
    smoothing : "auto" or int
        How often the Nystrom solver averages its features over the graph, unless the graph weight is 0.
        "auto" is the number of rows to a label, kept within 8 and 256.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    random_state : int, generator or None
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    transduction_ : array of shape (rows,)
        A label for each training row. Given labels are kept.
    label_distributions_ : array of shape (rows, classes)
        Probabilities, calibrated on labels that were left out in turn.
    solver_ : "exact" or "nystrom"
    kernel_width_, graph_weight_, ridge_, gamma_ : float
        The values used.
    support_ : array of shape (centres,)
        The training rows in the kernel expansion. Empty after smoothing, when a new row takes the weighted
        mean of its nearest training rows' scores instead.
    dual_coef_, intercept_ : arrays of shapes (outputs, centres) and (outputs,)
        alpha and b. Two classes have one output.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    n_iter_ : int
        Newton steps, for the class that took most.

    Notes
    -----
    The graph, the defaults, the search and the Nystrom solver are ours.

    - Graph: A holds exp(-4 d^2 / rho^2) to each row's neighbours, rho being the distance to the last, and
      W_ij = sqrt(A_ij A_ji) + (A_ij + A_ji) / 10, so one-way links count little. Equal rows are one node.
    - Kernel: sigma^2 is the lesser of the centres' mean squared distance and 4 mean(rho^2), with outliers
      clipped. The linear kernel is x . x' over the first of these.
    - Search: the least squared hinge of the least-squares fit's leave-one-out scores, which have a closed
      form. Beyond 500 labels it follows the loss downhill instead of trying all 16 pairs. If half the labels
      are alone in their class, it takes 1e4 and 0.1.
    - Labels that were copied with their rows, as by a join, count once, or they would vouch for each other.
      They are taken for copies if the share of labelled rows that equal another exceeds 20% plus twice that
      share among the unlabelled rows. With no unlabelled row every label counts, so drop copies first.
    - The exact solver takes at most 8 (n^2 + 3 (n + l)^2 + 4 l^2) bytes for n rows and l labels. It reduces
      each graph weight to one partial Cholesky factorisation, shared by all classes, ridges and Newton steps.
    - The Nystrom solver takes about 4 (n + l) bytes a landmark, and fewer landmarks, down to 200, to stay
      within 1.6 GB. With more labels than landmarks it solves for the features' weights and tests 2,000 of
      the labels, so time is linear in the labels too.

    References
    ----------
    Melacci and Belkin (2011). Laplacian support vector machines trained in the primal. JMLR 12. The objective
    and Newton's method follow Melacci's program; of the paper, only the abstract was read.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import LapSVM
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = LapSVM().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    def fit(self, X: Table, y: Any) -> Self:
        """Fit to the rows that `y` labels, along the graph of all rows of `X`."""
        settings = check_settings(self)
        features, labels = self._check_training_data(X, y)
        space = Space.of(features, self.metric)
        seed = draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            points = space.points(features, run, training=True).shuffled(seed)
            used = without_repeats(labels, points.of_row)
            given = KnownLabels(points.of_row[used.known], used.codes[used.known], len(labels.classes))
            solution = solve(space, points, given, settings, seed, run)
        calibration = calibrate(solution.held_out, given.codes[solution.tested], solution.scores)
        rows = None if space.metric == "cosine" else RowsInMemory(features)
        self._record_fit(X, labels, solution, points.rows, fade_far_rows(solution.scorer + calibration, rows))
        distributions = in_blocks(lambda block: calibration(scores=block), solution.scores)[points.of_row]
        labels.impose(distributions)
        self._record_rows(distributions)
        return self
