"""The codebook learner for a table that can be read more than once, in any order."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fewlabel._base import FewLabelClassifier
from fewlabel._utils import (
    Array,
    Features,
    Run,
    Seed,
    Table,
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    row_blocks,
    running,
)
from fewlabel.labels import Labels
from fewlabel.prototypes._anchors import Anchors, RowSource, Tally
from fewlabel.prototypes._spreading import Spreading

_LIMITS = {"n_anchors": (2, 50_000), "n_components": (1, 2000)}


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
    n_anchors_ : int
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    """

    def __init__(
        self,
        n_anchors: int = 4000,
        *,
        n_components: int = 50,
        smoothing: float = 4.0,
        scaling: str = "auto",
        unlabeled: Any = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_anchors = n_anchors
        self.n_components = n_components
        self.smoothing = smoothing
        self.scaling = scaling
        self.unlabeled = unlabeled
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Table, y: Any) -> Self:
        """Label every row of `X` from the rows that `y` labels."""
        self._check_parameters()
        features, labels = self._check_training_data(X, y)
        assert_all_finite(features, input_name="X")
        labeled, seed = np.flatnonzero(labels.known), draw_seed(self.random_state)

        def take(rows: Array, transform: Callable[[Features], Features] | None = None) -> Features:
            if transform is None:
                return features[rows]
            width = 1 if sp.issparse(features) else features.shape[1]
            return np.vstack([transform(features[rows[block]]) for block in row_blocks(len(rows), width)])

        with running(self.n_jobs, self.verbose) as run:
            anchors = self._place_anchors(take, features.shape[0], seed, run)
            codes = anchors.encode(features, run)
            self._learn(X, labels, labeled, anchors, Tally.of(codes, len(anchors), 0, labeled), seed, run)
        self.label_distributions_ = self._spreading.probabilities(codes)
        self.label_distributions_[labeled] = self._posteriors
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def predict_proba(self, X: Table) -> Array:
        """From each row's nearest anchors. Confidence is low far from them, and where no label reaches."""
        features = self._check_new_rows(X)
        with running(self.n_jobs, self.verbose) as run:
            return self._spreading.probabilities(self._spreading.anchors.encode(features, run))

    def label_issues(self) -> pd.DataFrame:
        """The training rows whose label is probably wrong, worst first.

        The columns are `row` (a position), `given`, `suggested`, and the `probability` that `given` is wrong.
        """
        check_is_fitted(self)
        noise = 1 - self._posteriors[np.arange(len(self._given)), self._given]
        best = self._posteriors.argmax(axis=1)
        suspect = np.flatnonzero(best != self._given)
        suspect = suspect[np.argsort(-noise[suspect], kind="stable")]
        given, suggested = self.classes_[self._given[suspect]], self.classes_[best[suspect]]
        return pd.DataFrame(
            {
                "row": self._labeled[suspect],
                "given": given,
                "suggested": suggested,
                "probability": noise[suspect],
            }
        )

    def suggest(self, n: int = 10) -> Array:
        """The positions of `n` training rows to label next, best first: at most one an anchor, and 1,000."""
        check_is_fitted(self)
        return self._suggestions[: check_integer("n", n, 0)].copy()

    @property
    def labeled_rows_(self) -> Array:
        return self._labeled

    @property
    def labeled_distributions_(self) -> Array:
        return self._posteriors

    def _check_parameters(self) -> None:
        for name, (lowest, highest) in _LIMITS.items():
            if check_integer(name, getattr(self, name), lowest) > highest:
                raise ValueError(f"{name} must be at most {highest}, not {getattr(self, name)}.")
        check_real("smoothing", self.smoothing, 1e-3, 1e3, "[]")
        check_choice("scaling", self.scaling, ("auto", "columns", "none"))

    def _place_anchors(self, take: RowSource, rows: int, seed: int, run: Run) -> Anchors:
        return Anchors.place(take, rows, int(self.n_anchors), int(self.n_components), self.scaling, seed, run)

    def _learn(
        self, X: Table, labels: Labels, labeled: Array, anchors: Anchors, tally: Tally, seed: int, run: Run
    ) -> None:
        """`labeled` gives the positions of the rows that `labels` knows."""
        given = labels.codes[labels.known]
        spreading, posteriors = Spreading.fit(anchors, tally, given, float(self.smoothing), seed, run)
        suggestions = spreading.suggestions(tally)
        self._record_input(X, labels)
        self._spreading, self._suggestions = spreading, suggestions
        self._labeled, self._given, self._posteriors = labeled, given, posteriors
        self.n_anchors_ = len(anchors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
