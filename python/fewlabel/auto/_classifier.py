"""The estimator: its checks, its attributes and its advice."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._base import FewLabelClassifier
from fewlabel._stats import choose_rows, resolve_prior
from fewlabel._utils import (
    Array,
    Seed,
    Table,
    check_features,
    check_integer,
    draw_seed,
    each,
    in_row_order,
    require_room_for_scores,
    running,
    single_threaded_blas,
)
from fewlabel.auto._diffusion import Graph
from fewlabel.auto._fit import fit_all
from fewlabel.auto._input import Reader, distinct_rows, take
from fewlabel.auto._nodes import Nodes
from fewlabel.auto._panel import in_blocks
from fewlabel.auto._views import Views
from fewlabel.columns import Blocks, Frame
from fewlabel.graph import check_graph
from fewlabel.labels import Labels, read_labels, require_entry_per_row

_SUSPECT = 0.5  # a label is listed if it is more likely wrong than right


class AutoClassifier(FewLabelClassifier):
    """Labels every row, with nothing to tune; points at wrong labels; and names the rows to label next.

    Linear, kernel, tree, cluster and graph learners are weighted by how well each predicts labels that it has
    not seen, allowing for some labels being wrong. `X` is an array, a sparse matrix, or a raw data frame with
    numbers, categories, dates, text and missing values.

    Parameters
    ----------
    class_prior : None, "estimate", "uniform", array or mapping
        The classes' shares among the unlabelled rows, if you know them. An array follows `classes_`.
        "estimate" takes them from the labels alone. By default they are inferred from labels and rows.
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
        A label for each training row. A given label is replaced where another class is likelier.
    label_distributions_ : array of shape (rows, classes)
        Calibrated probabilities.
    label_noise_ : array of shape (rows,)
        The probability that the row's given label is wrong; NaN if it has none.
    noise_rate_ : float
        The estimated share of wrong labels.
    estimated_accuracy_, accuracy_interval_ : float, (float, float)
        The share of the unlabelled rows that is right, and its 90% interval. If all rows are labelled, the
        same for new rows.
    gain_ : float
        By how much that is expected to exceed the accuracy of the members that learn from labels alone.
    weights_ : dict
        Each member's share of the vote.
    unreached_ : array of shape (rows,)
        True where no label reaches the row through the graphs. Its confidence is lowered.
    embedding_ : array of shape (rows, at most 100)
        The rows in a space where those of one class lie close together.
    columns_ : dict or None
        For a data frame, how each column was read.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    """

    def __init__(
        self,
        *,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Table, y: Any, *, adjacency: Table = None) -> Self:
        """Label every row of `X` from the rows that `y` labels.

        `adjacency` is an optional square matrix of non-negative weights that link rows, as citations do.
        """
        reader, blocks, labels = self._read(X, y)
        try:
            labels.require_two_classes()
        except ValueError as error:
            raise ValueError(f"{error} AutoClassifier().suggest(n, X) names rows to start with.") from None
        require_room_for_scores(len(labels.codes), len(labels.classes))
        prior, seed = resolve_prior(self.class_prior, labels), draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run, single_threaded_blas():
            distinct, rng, given = distinct_rows(blocks, run), np.random.default_rng(seed), None
            if adjacency is None:
                nodes = Nodes.choose(distinct, labels, rng)
            else:  # equal rows may have different links
                nodes = Nodes.choose(np.arange(len(distinct)), labels, rng, every=True)
                given = Graph(_check_adjacency(adjacency, len(distinct)), nodes.rows)
            outcome = fit_all(blocks, labels, nodes, given, prior, seed, run)

        if reader.columns is not None:  # scikit-learn refuses names of mixed types
            names = list(reader.columns.readings)
            X = pd.DataFrame(
                np.empty((0, len(names))), columns=names if {*map(type, names)} == {str} else None
            )
        self._record_input(X, labels)
        self._reader, self._predictor, self._codes, self._seed = reader, outcome.predictor, labels.codes, seed
        self.label_distributions_ = outcome.distributions
        self.transduction_ = labels.classes[outcome.distributions.argmax(axis=1)]
        kept = np.take_along_axis(outcome.distributions, labels.codes[:, None], axis=1)[:, 0]
        self.label_noise_ = np.where(labels.known, np.maximum(1 - kept, 0), np.nan)
        self.noise_rate_, self.gain_, self.weights_ = outcome.noise, outcome.gain, outcome.weights
        self.estimated_accuracy_, self.accuracy_interval_ = outcome.accuracy, outcome.interval
        self.unreached_, self.embedding_ = outcome.unreached, outcome.embedding
        self.columns_ = None if reader.columns is None else reader.columns.readings
        return self

    def predict_proba(self, X: Table) -> Array:
        """Each row's probabilities. A data frame's columns are found by name, in any order."""
        check_is_fitted(self)
        X = self._match_columns(X) if self._reader.columns is None else X
        blocks = self._reader.blocks(X)
        if self._reader.columns is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        with running(self.n_jobs, self.verbose) as run, single_threaded_blas():
            distinct = distinct_rows(blocks, run)
            firsts = np.unique(distinct, return_index=True)[1]
            return self._predictor.predict(blocks, firsts, np.float64, run)[0][distinct]

    def label_issues(self) -> pd.DataFrame:
        """The labels that are probably wrong, worst first.

        The columns are the `row`'s position, its `given` label, the likeliest other class as `suggested`, and
        the `probability` that the given one is wrong.
        """
        check_is_fitted(self)
        rows = np.flatnonzero(self.label_noise_ > _SUSPECT)
        rows = rows[np.argsort(-self.label_noise_[rows], kind="stable")]
        others = self.label_distributions_[rows]
        others[np.arange(len(rows)), self._codes[rows]] = -1
        return pd.DataFrame(
            {
                "row": rows,
                "given": self.classes_[self._codes[rows]],
                "suggested": self.classes_[others.argmax(axis=1)],
                "probability": self.label_noise_[rows],
            }
        )

    def suggest(self, n: int, X: Table = None, y: Any = None, *, among: Any = None) -> Array:
        """The positions of the `n` unlabelled rows that are best labelled next, best first; all, if fewer.

        Before there are labels to fit on, pass `X`, and `y` if there are any at all. No fit is then used, and
        the rows are chosen to cover `X`. `among` has a truth value for each row: whether it may be chosen.
        """
        n, among = check_integer("n", n, 0), None if among is None else np.asarray(among, bool)
        with single_threaded_blas():
            if X is not None:
                return self._suggest_first(n, X, y, among)
            check_is_fitted(
                self, msg="Fit this %(name)s first, or before there are labels use suggest(n, X)."
            )
            top = np.partition(self.label_distributions_, -2, axis=1)
            doubt, rng = 1 - (top[:, -1] - top[:, -2]), np.random.default_rng(self._seed)
            known = self._codes >= 0
            free = ~known if among is None else ~known & among
            return choose_rows(self.embedding_, doubt, known, free, self.unreached_, n, rng)

    def summary(self) -> str:
        """What the fit found, in a few lines."""
        check_is_fitted(self)
        rows, labeled = len(self._codes), np.count_nonzero(self._codes >= 0)
        low, high = self.accuracy_interval_
        weights = sorted(self.weights_.items(), key=lambda item: -item[1])
        lines = [
            f"{rows:,} rows, {labeled:,} of them labelled, in {len(self.classes_):,} classes.",
            f"Estimated accuracy on {'the unlabelled' if labeled < rows else 'new'} rows: "
            f"{self.estimated_accuracy_:.0%} (90% interval: {low:.0%} to {high:.0%}).",
            f"Estimated gain over the labelled rows alone: {100 * self.gain_:+.1f} points.",
            f"Wrong labels: about {self.noise_rate_:.0%} ({len(self.label_issues()):,} suspect).",
            f"Weights: {', '.join(f'{name} {share:.0%}' for name, share in weights)}.",
        ]
        if self.unreached_.any():
            lines.append(f"Rows far from every label, and so only guessed: {self.unreached_.sum():,}.")
        if self.columns_:
            lines += ["Columns:", *(f"  {name}: {reading}" for name, reading in self.columns_.items())]
        return "\n".join(lines)

    def _read(self, X: Table, y: Any) -> tuple[Reader, Blocks, Labels]:
        labels, frame = read_labels(in_row_order(X, y), self.unlabeled), Frame.of(X)
        if frame is not None:
            require_entry_per_row(labels.codes, frame.rows)
        reader, blocks = Reader.fit(X, labels.known)
        require_entry_per_row(labels.codes, blocks.numbers.shape[0])
        return reader, blocks, labels

    def _suggest_first(self, count: int, X: Table, y: Any, among: Array | None) -> Array:
        _, blocks, labels = self._read(X, np.full(_count_rows(X), np.nan) if y is None else y)
        rows, taken = len(labels.codes), labels.known if among is None else labels.known | ~among
        rng = np.random.default_rng(draw_seed(self.random_state))
        with running(self.n_jobs, self.verbose) as run:
            nodes = Nodes.choose(distinct_rows(blocks, run), labels, rng)
            views = Views.fit(take(blocks, nodes.sample_rows(blocks)), 0, rng)
            parts = in_blocks(blocks, nodes.rows)
            points = np.vstack(
                each(lambda part: views.apply(take(blocks, part)).fine, parts, "Reading rows", run)
            )
        known = np.isin(np.arange(len(points)), nodes.labeled)
        free = ~known & ~taken[nodes.rows]
        chosen = nodes.rows[
            choose_rows(points, np.ones(len(points)), known, free, np.zeros_like(known), count, rng)
        ]
        copies = np.flatnonzero(~taken & ~np.isin(np.arange(rows), chosen))
        return np.r_[chosen, copies][:count]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _count_rows(X: Table) -> int:
    return frame.rows if (frame := Frame.of(X)) else X.shape[0] if hasattr(X, "shape") else len(X)


def _check_adjacency(adjacency: Table, rows: int) -> sp.csr_array:
    links = check_features(adjacency)
    if links.shape != (rows, rows):
        raise ValueError(
            f"adjacency needs a row and a column for each of X's {rows} rows, not {links.shape}."
        )
    return check_graph(links)
