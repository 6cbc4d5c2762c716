"""The codebook learner for a table that can be read more than once, in any order."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._stats import fade_far_rows, list_label_issues
from fewlabel._utils import (
    Array,
    RowsInMemory,
    RowSource,
    Run,
    Seed,
    Table,
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    running,
)
from fewlabel.labels import Labels
from fewlabel.prototypes._anchors import Anchors, Tally
from fewlabel.prototypes._spreading import spread_labels, suggest_rows


@with_parameters
class BatchCodebook(FewLabelClassifier):
    """Label spreading over anchors that k-means places: the learner for tables too large for one machine.

    As in `OnlineCodebook`, anchors that are often near the same row are linked, and the labels spread along
    the links. Here the anchors are fixed first, so the links are a sum over the rows, which
    `fewlabel.distributed.fit` takes partition by partition. The model keeps no rows.

    Parameters
    ----------
    n_anchors : int
        More are slower and usually more accurate. Small tables get fewer. At most 50,000.
    n_components : int
        Wider rows are reduced to this many leading directions. At most 2,000.
    smoothing : float
        How strongly linked anchors are made to agree, against fitting the labels.
    scaling : "auto", "columns" or "none"
        "columns" gives dense columns equal spreads and damps their tails. "auto" does so unless they seem to
        share a unit, as pixels and principal components do.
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
        A label for each training row. A given label is kept unless it is probably wrong.
    label_distributions_ : array of shape (rows, classes)
        Probabilities, calibrated on held-out labels.
    labeled_rows_ : array of shape (labels,)
        The positions of the training rows that have a label.
    labeled_distributions_ : array of shape (labels, classes)
        The probabilities of their true classes, given their labels. A distributed fit sets these two as well.
    n_anchors_ : int
    unlabeled_ : None or a value
        The marker that `fit` settled on.

    Notes
    -----
    4,096 rows fix the directions, and 64,000 the anchors, so a class too rare to appear among those gets no
    anchor of its own. `suggest` chooses among the anchors' nearest unlabelled rows.

    References
    ----------
    Liu, He and Chang (2010), as for `OnlineCodebook`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import BatchCodebook
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 5 == 0 else None for row, label in enumerate(truth)]
    >>> model = BatchCodebook().fit(X, y)
    >>> model.transduction_[[1, 61, 122]].tolist()
    [0, 1, 2]
    """

    n_anchors: int = 4000
    _: KW_ONLY
    n_components: int = 50
    smoothing: float = 4.0
    scaling: str = "auto"
    unlabeled: Any = "auto"
    random_state: Seed = 0
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        features, labels = self._check_training_data(X, y)
        assert_all_finite(features, input_name="X")
        rows, labeled, seed = (
            RowsInMemory(features),
            np.flatnonzero(labels.known),
            draw_seed(self.random_state),
        )
        with running(self.n_jobs, self.verbose) as run:
            anchors = place_anchors(self, rows, seed, run)
            codes = anchors(features, run)
            tally = Tally.of(codes, len(anchors), 0, labeled)
            fit_tally(self, X, rows, labels, labeled, anchors, tally, seed, run)
        self.label_distributions_ = self._predictor(codes=codes, distance=np.zeros(1))
        self.label_distributions_[labeled] = self.labeled_distributions_
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def predict_proba(self, X: Table) -> Array:
        """From each row's nearest anchors. Confidence is low far from them, and where no label reaches."""
        return self._evaluate(X)

    def label_issues(self) -> pd.DataFrame:
        """The training rows whose label was overruled as probably wrong, worst first.

        The columns are `row` (a position), `given`, `suggested`, and the `probability` that `given` is wrong.
        """
        check_is_fitted(self)
        overruled = self.labeled_distributions_.argmax(axis=1) != self._given
        rows, posteriors = self.labeled_rows_[overruled], self.labeled_distributions_[overruled]
        return list_label_issues(rows, self._given[overruled], posteriors, self.classes_)

    def suggest(self, n: int = 10) -> Array:
        """The positions of `n` training rows to label next, best first: at most one an anchor, and 1,000."""
        check_is_fitted(self)
        return self._suggestions[: check_integer("n", n, 0)].copy()


def place_anchors(model: BatchCodebook, rows: RowSource, seed: int, run: Run) -> Anchors:
    """The first half of a fit, which checks the parameters."""
    most = check_integer("n_anchors", model.n_anchors, 2, 50_000)
    width = check_integer("n_components", model.n_components, 1, 2000)
    check_real("smoothing", model.smoothing, 1e-3, 1e3, "[]")
    scaling = check_choice("scaling", model.scaling, ("auto", "columns", "none"))
    return Anchors.place(rows, most, width, scaling, seed, run)


def fit_tally(
    model: BatchCodebook,
    X: Table,
    rows: RowSource,
    labels: Labels,
    labeled: Array,
    anchors: Anchors,
    tally: Tally,
    seed: int,
    run: Run,
) -> None:
    """The second half, but for the attributes by row. Only the columns of `X` are read, and `labeled` gives
    the positions of the rows that `labels` knows."""
    given = labels.codes[labels.known]
    predictor, posteriors = spread_labels(anchors, tally, given, float(model.smoothing), seed, run)
    model._record_input(X, labels)
    model.labeled_rows_, model.labeled_distributions_ = labeled, posteriors
    model._given, model._suggestions = given, suggest_rows(predictor, anchors, tally, seed)
    model._predictor = fade_far_rows(predictor, None if anchors.space.sparse else rows)
    model.n_anchors_ = len(anchors)
