"""Multinomial naive Bayes with EM."""

from dataclasses import KW_ONLY
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewlabel._base import with_parameters
from fewlabel._operators import Program
from fewlabel._stats import fade_far_rows
from fewlabel._utils import (
    Array,
    Features,
    RowSource,
    Run,
    check_choice,
    check_integer,
    check_real,
    is_auto,
)
from fewlabel.mixtures._base import MixtureClassifier
from fewlabel.mixtures._em import Mixture, Supervision, by_class, owners_of, run_em
from fewlabel.mixtures._multinomial import (
    LARGEST_COUNT,
    Corpus,
    Documents,
    MultinomialMixture,
    MultinomialSteps,
    as_documents,
)

_WEIGHTS = (1.0, 0.1, 0.01, 0.0)  # that "auto" tries, in order of preference
_LUCKY_HITS = 1  # a lead of so few left-out rows is no reason to turn unlabelled rows down


@with_parameters
class NaiveBayesEM(MixtureClassifier):
    """Naive Bayes on word counts that also learns from unlabelled documents, after Nigam et al. (2000).

    Parameters
    ----------
    n_components : int, sequence, mapping or "auto"
        Components a class: one number, one for each of `classes_`, or a mapping from some classes. Give a
        class several if it is a union of topics. "auto" chooses by cross-validation, at up to 21 times the
        cost.
    unlabeled_weight : "auto" or float in [0, 1]
        What an unlabelled row counts for, beside a labelled one; 0 is plain naive Bayes. "auto" takes the
        best of 0, 0.01, 0.1 and 1 by leave-one-out accuracy, and keeps 1 unless it trails by two rows.
    alpha : float
        The mean pseudo-count of a word.
    prior : "corpus" or "uniform"
        "corpus" shares the pseudo-counts out by each word's frequency and each class's number of labels.
        "uniform" gives `alpha` to all, as textbooks do, which can ruin EM on a large vocabulary.
    doc_length : float or None
        Rows are rescaled to this sum, in `fit` and `predict`. None leaves them as they are.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks.
    tol, max_iter : float, int
        EM stops when the objective gains less than `tol` for each unit of row weight, or after `max_iter`
        iterations.
    random_state : int, generator or None
        Fixes the start of several components a class, and the folds, whatever `n_jobs` is.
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
        The model's posteriors. They are overconfident, since words are not independent. An empty row gets
        the classes' weights.
    n_components_ : array of shape (classes,)
        Components are ordered by class.
    weights_ : array of shape (components,)
    feature_log_prob_ : array of shape (components, words)
    unlabeled_weight_ : float
    objectives_ : array of shape (n_iter_ + 1,)
        The log posterior at the start and after each iteration, up to a constant. It never falls.
    unlabeled_ : None or a value
        The marker that `fit` settled on.
    n_iter_ : int

    References
    ----------
    Nigam, McCallum, Thrun and Mitchell (2000). Text classification from labeled and unlabeled documents using
    EM. Machine Learning 39. The E and M steps, several components a class and the leave-one-out short cut are
    theirs; the defaults and the stopping rule are ours.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from fewlabel import NaiveBayesEM
    >>> posts = ["rocket reaches orbit", "striker scores goal", "rocket engine test", "keeper saves goal"]
    >>> counts = CountVectorizer().fit_transform(posts)
    >>> NaiveBayesEM().fit(counts, ["space", "sport", None, None]).transduction_.tolist()
    ['space', 'sport', 'space', 'sport']
    """

    _: KW_ONLY
    unlabeled_weight: float | str = "auto"
    alpha: float = 0.3
    prior: str = "corpus"
    doc_length: float | None = 30
    n_jobs: int | None = None

    @property
    def feature_log_prob_(self) -> Array:
        check_is_fitted(self)
        return cast(MultinomialMixture, self._predictor.steps[0].operator).log_words.T

    def top_words(self, n: int = 10, feature_names: Any = None) -> pd.DataFrame:
        """The `n` most telling words of each class, best first, in a column for each class.

        Words are ranked by sqrt(P(w | c)) log(P(w | c) / P(w | other classes)), which passes over both stop
        words and rare ones. They are named by `feature_names`, such as a vectoriser's
        `get_feature_names_out()`, or else by the training frame's columns, or else by position.
        """
        check_is_fitted(self)
        check_integer("n", n, 1)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        names = np.asarray(feature_names)
        if names.shape != (self.n_features_in_,):
            raise ValueError(f"feature_names must name {self.n_features_in_} columns, not {names.size}.")
        joint = by_class(np.exp(self.feature_log_prob_.T) * self.weights_, owners_of(self.n_components_))
        rest = np.maximum(joint.sum(axis=1, keepdims=True) - joint, np.finfo(float).eps * joint)
        inside, outside = joint / joint.sum(axis=0), rest / rest.sum(axis=0)
        order = np.argsort(-np.sqrt(inside) * np.log(inside / outside), axis=0, kind="stable")
        return pd.DataFrame(names[order[:n]], columns=self.classes_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not is_auto(self.unlabeled_weight):
            check_real('unlabeled_weight, unless "auto",', self.unlabeled_weight, 0, 1, "[]")
        check_real("alpha", self.alpha, 1 / LARGEST_COUNT, LARGEST_COUNT)
        check_choice("prior", self.prior, ("corpus", "uniform"))
        if self.doc_length is not None:
            check_real("doc_length, unless None,", self.doc_length, 0, LARGEST_COUNT)

    def _prepare(self, X: Features) -> Corpus:
        return Corpus.of(as_documents(X, self.doc_length))

    def _fit_mixture(self, data: Documents, codes: Array, counts: Array, seed: int, run: Run) -> Mixture:
        known, owners = np.flatnonzero(codes >= 0), owners_of(counts)
        if self.prior == "corpus":
            sizes = (np.bincount(codes[known]) / counts)[owners]
            smoothing = self.alpha * data.frequencies, sizes / sizes.mean()
        else:
            smoothing = np.full(len(data.frequencies), float(self.alpha)), np.ones(len(owners))
        steps = MultinomialSteps(data, smoothing, run)

        # Each labelled row is spread at random over its class's components.
        spread = (1 - np.random.default_rng(seed).random((len(known), len(owners)))) * (
            codes[known, None] == owners
        )
        start = np.zeros((len(codes), len(owners)))
        start[known] = spread / spread.sum(axis=1, keepdims=True)

        def fit(weight: float) -> Mixture:
            return run_em(steps, Supervision(codes, owners, weight), start, self.tol, self.max_iter, run)

        def hits(mixture: Mixture) -> int:
            return int(np.sum(steps.left_out_posteriors(mixture, known).argmax(axis=1) == codes[known]))

        if not is_auto(self.unlabeled_weight):
            return fit(float(self.unlabeled_weight))
        best = fit(_WEIGHTS[0])
        to_beat = hits(best) + _LUCKY_HITS if len(known) < data.size else len(known)
        for weight in _WEIGHTS[1:]:
            if to_beat >= len(known):
                break
            mixture = fit(weight)
            if (found := hits(mixture)) > to_beat:
                best, to_beat = mixture, found
        return best

    def _store(self, data: Documents, mixture: Mixture, rows: RowSource) -> None:
        parts = mixture.components.log_words, mixture.log_weights, mixture.supervision.owners
        predictor = Program().then("posteriors", MultinomialMixture(self.doc_length, *parts), "X", "run")
        self._predictor = fade_far_rows(predictor, rows if self.doc_length is None else None)
        self.unlabeled_weight_ = mixture.supervision.unlabeled_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's test data, which are not counts
        return tags
