"""The estimator: its checks, its attributes and its advice."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel._base import FewLabelClassifier, all_or_nothing
from fewlabel._stats import (
    choose_rows,
    find_rows,
    list_label_issues,
    margin_doubt,
    nearest_rows,
    resolve_prior,
)
from fewlabel._utils import (
    Array,
    Seed,
    Table,
    check_integer,
    draw_seed,
    in_row_order,
    is_auto,
    require_room_for_scores,
    running,
    single_threaded_blas,
)
from fewlabel.auto._cautions import cautions_of_rows
from fewlabel.auto._explanation import Explainer, telling_words
from fewlabel.auto._placement import Placement
from fewlabel.auto._predictor import predict
from fewlabel.auto._stopping import expected_gain
from fewlabel.auto.features import Dataset, Representation, as_frame, distinct_rows, read_blocks
from fewlabel.auto.names import fit_with_names, phrases, read_classes, require_labels_or_names
from fewlabel.labels import Labels, read_labels, require_entry_per_row
from fewlabel.verification import Check, draw_check, expected_totals, moments


class AutoClassifier(FewLabelClassifier):
    """Labels every row, with nothing to tune; points at wrong labels; and names the rows to label next.

    Linear, kernel, tree, Gaussian-process, cluster and graph learners are weighted by how well each predicts
    labels that it has not seen, allowing for labels that are wrong or are no random sample. `X` is an array,
    a sparse matrix, or a raw data frame with numbers, categories, dates, text, pictures' paths, vectors and
    missing values.

    Parameters
    ----------
    classes : None, list, or dict of descriptions
        Classes that `y` may lack. With free text and an encoder their names are enough, so `y` may be all
        blank. A dict gives each a line that says what it means.
    encoder : "auto", None, str, path or object
        What turns free text and pictures into vectors. "auto" chooses pretrained models, and downloads them
        once; if the extra `pretrained` or the download is lacking, it warns and counts words, as None does.
        Or a model's name or folder, an encoder of `fewlabel.encoders`, or any object with `encode` or
        `transform`.
    class_prior : None, "estimate", "uniform", array or mapping
        The classes' shares among the unlabelled rows, if you know them. An array follows `classes_`.
        "estimate" takes them from the labels alone. By default they are inferred from the rows.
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
        By how much that is expected to exceed the accuracy of the members that learn from labels alone;
        negative for a loss.
    cautions_ : list of str
        Why these figures may not hold, and what to label to mend it. Empty when all is well.
    column_importances_ : dict
        Each column's share in the predictions, largest first.
    class_words_ : dict
        For a table with text, the words that mark each class's rows.
    weights_ : dict
        Each member's share of the vote.
    unreached_ : array of shape (rows,)
        True where no label speaks for the row: it may be of a class without labels, blank, junk or far from
        all others. Its probabilities fall back towards the classes' shares. Also where its picture is broken.
    embedding_ : array of shape (rows, at most 100)
        The rows in a space where those of one class lie close together.
    columns_ : dict or None
        For a data frame, how each column was read.
    unlabeled_ : None or a value
        The marker that `fit` settled on.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori
    probabilities. Neural Computation 14.

    Lipton, Wang and Smola (2018). Detecting and correcting for label shift with black box predictors. ICML.

    Bae, Oliveira and Sutherland (2025). Uncertainty herding: one active learning method for all label
    budgets. ICLR.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import AutoClassifier
    >>> X, truth = load_iris(return_X_y=True)
    >>> y = [label if row % 3 == 0 else None for row, label in enumerate(truth)]
    >>> y[0] = 2  # a mistake
    >>> model = AutoClassifier().fit(X, y)
    >>> model.transduction_[[0, 61, 122]].tolist()
    [0, 1, 2]
    >>> bool(model.label_noise_[0] > 0.5)
    True
    >>> [y[row] for row in model.suggest(3)]
    [None, None, None]
    """

    _embedding: Array | None = None  # made when it is first wanted

    def __init__(
        self,
        *,
        classes: Any = None,
        encoder: Any = "auto",
        class_prior: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.classes = classes
        self.encoder = encoder
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Table, y: Any = None, *, adjacency: Table = None) -> Self:
        """Label every row of `X` from the rows that `y` labels.

        `adjacency` is an optional square matrix of non-negative weights that link rows, as citations do.
        """
        with single_threaded_blas():
            return self._fit(self._read(X, adjacency), y, draw_seed(self.random_state), None)

    @all_or_nothing
    def update(self, y: Any) -> Self:
        """Fit the same rows with other labels: the result of `fit`, with the features and graphs reused.

        The model refers to the `X` that it was fitted on, which must not have changed. A saved, pickled or
        copied model no longer does, and needs `fit`.
        """
        features = self._rows("update")
        if self.encoder != self._dataset.encoder:
            raise ValueError("encoder has been changed since the model was fitted. Call fit(X, y).")
        with single_threaded_blas():
            seed = draw_seed(self.random_state) if isinstance(self.random_state, Integral) else self._seed
            return self._fit(self._dataset, y, seed, features)

    def _rows(self, purpose: str) -> Representation:
        check_is_fitted(self)
        if not hasattr(self, "_features"):
            raise ValueError(
                f"{purpose} needs the rows, which a loaded or copied model lacks. Call fit(X, y)."
            )
        self._dataset.check_unchanged()
        return self._features

    def _fit(self, dataset: Dataset, y: Any, seed: int, features: Representation | None) -> Self:
        descriptions = read_classes(self.classes)
        given = self._read_labels(dataset, [None] * len(dataset) if y is None and descriptions else y)
        labels = given.including(descriptions)
        names = phrases(labels.classes.tolist(), descriptions)
        require_labels_or_names(given, labels, names, dataset)
        require_room_for_scores(len(dataset), len(labels.classes))
        class_prior, plan = (
            resolve_prior(self.class_prior, labels),
            Representation.plan_for(len(labels.classes), seed),
        )
        used = dataset.without(dataset.leaks(labels.known))
        with running(self.n_jobs, self.verbose) as run:
            if features is None or (features.plan, features.dataset.schema) != (plan, used.schema):
                features = Representation.of(used, plan, run).linked(run)
            result = fit_with_names(features, labels, names, class_prior, run)

        self._record_input(dataset.header, labels)
        self._dataset, self._features = dataset, features
        self._explainer = Explainer.of(result.predictor, used, features.order)
        self._importances: dict[Any, float] | None = None
        self._schema, self._as_words = used.schema, used.as_words
        self._predictor, self._codes, self._seed = result.predictor, labels.codes, seed
        self.label_distributions_ = result.distributions
        self.transduction_ = labels.classes[result.distributions.argmax(axis=1)]
        kept = np.take_along_axis(result.distributions, labels.codes[:, None], axis=1)[:, 0]
        self.label_noise_ = np.where(labels.known, np.maximum(1 - kept, 0), np.nan)
        self.estimated_accuracy_, self.accuracy_interval_, self.gain_ = result.estimates
        self.noise_rate_ = float(np.nanmean(self.label_noise_)) if labels.known.any() else 0.0
        self.weights_ = result.weights
        self.unreached_ = result.unreached | dataset.broken
        self._placement, self._embedding = tuple(result.placement), None
        self.cautions_ = result.cautions + cautions_of_rows(self.unreached_, dataset.broken, labels.known)
        words = telling_words(used, features.order, result.distributions)
        self.class_words_ = {
            name: own for name, own in zip(labels.classes.tolist(), words, strict=False) if own
        }
        self.columns_ = None if used.schema is None else dict(used.schema.readings)
        return self

    def predict_proba(self, X: Table, *, return_unreached: bool = False) -> Any:
        """Each row's probabilities. A data frame's columns are found by name, in any order.

        With `return_unreached`, also whether no label speaks for each row, as `unreached_` says in training.
        """
        check_is_fitted(self)
        if self._schema is None:
            X = self._match_columns(X)
        else:
            X = replace(as_frame(X, self._schema), n_jobs=self.n_jobs, verbose=self.verbose)
        blocks = read_blocks(X, self._schema, self._as_words)
        if self._schema is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        found = [np.empty((0, len(self.classes_))), np.empty(0, bool)]
        if rows := len(blocks.filled):
            # Counting the cores would take a tenth of one row's time.
            with running(self.n_jobs if rows > 1 else 1, self.verbose) as run, single_threaded_blas():
                _, firsts, distinct = np.unique(distinct_rows(blocks, run), True, True)
                found = predict(
                    self._predictor, ["probabilities", "unreached"], blocks, firsts, np.float64, run
                )
            found = [each[distinct] for each in found]
            found[1] |= self._schema is not None and X.broken
        return tuple(found) if return_unreached else found[0]

    def label_issues(self) -> pd.DataFrame:
        """The labels that are probably wrong, worst first.

        The columns are the `row`'s position, its `given` label, the likeliest other class as `suggested`, and
        the `probability` that the given one is wrong.
        """
        check_is_fitted(self)
        rows = np.flatnonzero(self._codes >= 0)
        return list_label_issues(rows, self._codes[rows], self.label_distributions_[rows], self.classes_)

    @property
    def embedding_(self) -> Array:
        check_is_fitted(self)
        if self._embedding is None:
            with single_threaded_blas():
                self._embedding = Placement(*self._placement).embed()
        return self._embedding

    @embedding_.deleter
    def embedding_(self) -> None:
        del self._placement
        self._embedding = None

    @property
    def column_importances_(self) -> dict[Any, float]:
        check_is_fitted(self)
        if self._importances is None:  # it can take as long as the fit, so it waits until it is wanted
            with running(self.n_jobs) as run, single_threaded_blas():
                self._importances = self._explainer.importances(run)
        return self._importances

    def explain(self, rows: Any, n: int = 5) -> pd.DataFrame:
        """Why the training rows at these positions have their classes. It needs the rows, as `update` does.

        Each has its `row`, `label` and `confidence`; its `neighbors`, the positions of the `n` nearest
        labelled rows; and `reasons`, a dict of up to `n` columns or words, with how far each raises the log
        odds of the label.
        """
        n, dataset = check_integer("n", n, 1), self._rows("explain").dataset
        if (rows := np.atleast_1d(rows)).size and (rows.dtype.kind not in "iu" or rows.ndim > 1):
            raise ValueError(
                f"rows must be positions among the training rows, not {rows.dtype} of shape {rows.shape}."
            )
        if len(outside := rows[(rows < 0) | (rows >= len(dataset))]):
            raise ValueError(f"rows must be positions from 0 to {len(dataset) - 1:,}, not {outside[0]}.")
        rows, labeled = rows.astype(np.intp), np.flatnonzero(self._codes >= 0)
        codes = self.label_distributions_[rows].argmax(axis=1)
        with running(self.n_jobs) as run, single_threaded_blas():
            reasons = self._explainer.reasons(dataset, rows, codes, n, run)
        neighbors = nearest_rows(self.embedding_, rows, labeled, n)
        found = rows, self.classes_[codes], self.label_distributions_[rows, codes], neighbors, reasons
        return pd.DataFrame(
            dict(zip(["row", "label", "confidence", "neighbors", "reasons"], found, strict=True))
        )

    def suggest(
        self, n: int, X: Table = None, y: Any = None, *, among: Any = None, find: Any = None
    ) -> Array:
        """The positions of the `n` unlabelled rows that are best labelled next, best first; all, if fewer.

        Before there are labels to fit on, pass `X`, and `y` if there are any at all. No fit is then used, and
        the rows are chosen to cover `X`. `among` has a truth value for each row: whether it may be chosen.
        With `find`, the name of a class, they are instead the rows likeliest to be of it, without
        near-copies.
        """
        n = check_integer("n", n, 0)
        with single_threaded_blas():
            if X is not None:
                if find is not None:
                    raise ValueError(
                        "find needs a fitted model: call fit(X, y), then suggest(n, find=...) without X."
                    )
                return self._suggest_first(n, self._read(X), y, among)
            check_is_fitted(
                self, msg="Fit this %(name)s first, or before there are labels use suggest(n, X)."
            )
            known, doubt = self._codes >= 0, margin_doubt(self.label_distributions_)
            rng = np.random.default_rng(self._seed)
            if find is not None:
                if find not in (classes := self.classes_.tolist()):
                    raise ValueError(f"find must be one of the classes {classes!r:.300}, not {find!r}.")
                chances = self.label_distributions_[:, classes.index(find)]
                return find_rows(self.embedding_, chances, _allowed(known, among), n, rng)
            return choose_rows(self.embedding_, doubt, known, _allowed(known, among), self.unreached_, n, rng)

    def check(self, n: int = 100, random_state: Seed = 0) -> Check:
        """Draw `n` of the unlabelled rows at random, or all if there are fewer, to measure the predictions.

        Find the true label of each of `check.rows`, and call `check.score(labels)`. Its figures hold however
        wrong the model is. The labels may then be added to `y`.
        """
        check_is_fitted(self)
        among = self._codes < 0
        check = draw_check(
            self.label_distributions_, self.classes_, n, among=among, random_state=random_state
        )
        return replace(check, marker=self.unlabeled_, automatic=is_auto(self.unlabeled))

    def expected_totals(self) -> pd.DataFrame:
        """By class, its `expected` count among the unlabelled rows, and a 90% range from `_low` to `_high`.

        This is the model's own estimate, which takes the labels for a random sample. `check` measures it.
        """
        check_is_fitted(self)
        hidden = self.label_distributions_[self._codes < 0]
        return expected_totals(*moments(hidden), len(hidden), len(self._codes) - len(hidden), self.classes_)

    def expected_gain(self, n: int = 50) -> float:
        """Roughly how much the accuracy would rise if the next `n` rows of `suggest` were labelled."""
        check_is_fitted(self)
        labeled = int(np.sum(self._codes >= 0))
        more = min(check_integer("n", n, 0), len(self._codes) - labeled)
        return expected_gain(self.estimated_accuracy_, len(self.classes_), labeled, more)

    def summary(self) -> str:
        """What the fit found, in a few lines. Its figures are estimates; `check` measures."""
        check_is_fitted(self)
        rows, labeled = len(self._codes), int(np.sum(self._codes >= 0))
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
        if labeled < rows:
            more = min(50, rows - labeled)
            gain = 100 * self.expected_gain(more)
            lines.append(f"Estimated gain from the next {more} labels: roughly {gain:.1f} points.")
            lines.append("Estimated totals among the unlabelled rows (90% range):")
            totals = self.expected_totals().itertuples()
            lines += ["  {}: {:,.0f} ({:,.0f} to {:,.0f})".format(*total) for total in totals]
            lines.append("None of this is measured. check(100) draws a random sample for that.")
        if self.unreached_.any():
            lines.append(f"Rows that no label speaks for, and so only guessed: {self.unreached_.sum():,}.")
        lines += [f"Caution: {caution}" for caution in self.cautions_]
        if self.columns_:
            lines += ["Columns:", *(f"  {name}: {reading}" for name, reading in self.columns_.items())]
        return "\n".join(lines)

    def _read(self, X: Table, adjacency: Table = None) -> Dataset:
        return Dataset.read(X, adjacency, self.encoder, n_jobs=self.n_jobs, verbose=self.verbose)

    def _read_labels(self, dataset: Dataset, y: Any) -> Labels:
        labels = read_labels(in_row_order(dataset.index, y), self.unlabeled)
        require_entry_per_row(labels.codes, len(dataset))
        return labels

    def _suggest_first(self, count: int, dataset: Dataset, y: Any, among: Any) -> Array:
        known = np.zeros(len(dataset), bool) if y is None else self._read_labels(dataset, y).known
        allowed, seed = _allowed(known, among), draw_seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            features = Representation.of(dataset, Representation.plan_for(0, seed), run).including(known, run)
        rows, nodes = features.rows, features.node_of_row
        covered = np.isin(np.arange(len(rows)), nodes[known])
        doubt, free, rng = np.ones(len(rows)), ~covered & allowed[rows], np.random.default_rng(seed)
        chosen = rows[
            choose_rows(features.views["fine"], doubt, covered, free, np.zeros_like(free), count, rng)
        ]
        return np.r_[chosen, np.setdiff1d(np.flatnonzero(allowed), chosen)][:count]  # then copies of those

    def __getstate__(self) -> dict[str, Any]:
        """Without the user's rows, so what needs them is worked out first."""
        state = super().__getstate__() | (
            {"_importances": self.column_importances_} if hasattr(self, "_explainer") else {}
        )
        if not isinstance(self.classes, list | tuple | dict | np.ndarray | None) and hasattr(
            self, "classes_"
        ):
            state["classes"] = read_classes(self.classes)  # a column, or a view of a dict, cannot be saved
        return {
            name: value
            for name, value in state.items()
            if name not in ("_dataset", "_features", "_explainer", "_embedding")
        }


def _allowed(known: Array, among: Any) -> Array:
    if among is not None and (np.shape(among) != known.shape or np.asarray(among).dtype != bool):
        raise ValueError(f"among must hold True or False for each of the {len(known):,} rows.")
    return ~known if among is None else ~known & np.asarray(among)
