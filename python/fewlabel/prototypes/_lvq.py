"""Online semi-supervised learning vector quantisation."""

from dataclasses import KW_ONLY
from typing import Any

from sklearn.utils.validation import check_is_fitted

from fewlabel._base import with_parameters
from fewlabel._utils import Array, Run, check_choice, check_integer, check_real, core
from fewlabel.prototypes._base import StreamClassifier
from fewlabel.prototypes._state import LvqState, Store
from fewlabel.prototypes._turns import in_turn

# In the order of the core's enumerations.
_CRITERIA = ("none", "gmm", "ng")
_MODULATIONS = ("adaptive", "counts", "gradients")


@with_parameters
class OnlineLVQ(StreamClassifier):
    """One-pass learning vector quantisation from partly labelled rows, after Shen et al. (2020).

    Each class owns a few prototypes. A labelled row pulls those of its class and pushes their rivals; an
    unlabelled row pulls the nearest ones.

    Parameters
    ----------
    prototypes_per_class : int
        A class's first distinct labelled rows become its prototypes.
    criterion : "gmm", "ng" or "none"
        How an unlabelled row shares its pull: as a Gaussian mixture, by rank as a neural gas, or not at all.
    modulation : "adaptive", "counts" or "gradients"
        What all the unlabelled rows together are worth. "adaptive" uses only clear-cut rows and values them
        at six labels a class. "counts" values them as the labels so far, and "gradients" matches the two
        criteria's running gradient sizes; both can cost accuracy.
    unlabeled_weight : float
        Multiplies that worth.
    learning_rate : float
        Scales the steps, which shrink as a prototype learns.
    alpha : float
        The extra pull of a labelled row on its own class, which keeps prototypes near their rows. 0 is the
        plain conditional log-likelihood.
    half_life : float or None
        Rows after which the past counts half, for streams that drift. None never forgets.
    metric : "auto", "euclidean" or "cosine"
        "auto" is cosine if the stream begins with sparse rows of over 1,000 columns, and Euclidean otherwise.
    standardize : "auto", True or False
        Whether Euclidean distances divide each column by its running spread, and weigh it by how much it
        tells about the class. "auto" does so where the spreads show mixed units.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks. "auto" is -1, unless `classes` lists it.
    n_jobs : int or None
        Threads for prediction; all cores by default. Learning takes one.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        Those seen or declared so far, sorted.
    prototypes_ : array of shape (prototypes, columns)
        In the units of `X`; with the cosine metric, of its rows scaled to length 1.
    prototype_labels_ : array of shape (prototypes,)
    unlabeled_ : None or a value
        The marker in use.

    Notes
    -----
    Prototype j lies at squared distance d_j from the row x, and moves by `learning_rate` lambda g_j (x - w_j)
    / a_j^(3/4), where a_j sums its past lambda abs(g_j). S is the running mean of the gap between a row's
    nearest two classes.

    - On a labelled row, lambda = 1 and g = (1 + `alpha`) Q - P, where P = softmax(-d / tau) and Q is the same
      within the row's class: the gradient of robust soft LVQ. A class's probability is its sum of P. tau
      starts at S / 4, and follows the gradient of the log loss.
    - On an unlabelled row, lambda = min(1, worth / unlabelled rows so far). g is softmax(-d / 0.1 S) for
      "gmm", and for "ng" softmax(-rank / 0.3) over the nearest four, as in Martinetz and Schulten's neural
      gas.
    - "adaptive" uses a row only once there are two labels a class, if its gap is at least S and its winner is
      nearer than usual.

    References
    ----------
    Shen, Zhang, Zhang and Liu (2020). Online semi-supervised learning with learning vector quantization.
    Neurocomputing 399, 467-478. Only its outline was read, so the equations are reconstructed.

    Examples
    --------
    >>> from fewlabel import OnlineLVQ
    >>> model = OnlineLVQ()
    >>> for celsius, state in [(21.0, "dry"), (12.5, "rain"), (13.0, None), (22.5, None)]:
    ...     model.learn_one({"celsius": celsius}, state)
    >>> model.predict_one({"celsius": 12.0})
    'rain'
    """

    _FIXED_PARAMETERS = (*StreamClassifier._FIXED_PARAMETERS, "prototypes_per_class")

    prototypes_per_class: int = 10
    criterion: str = "gmm"
    _: KW_ONLY
    modulation: str = "adaptive"
    unlabeled_weight: float = 1.0
    learning_rate: float = 0.9
    alpha: float = 0.2

    @property
    def prototypes_(self) -> Array:
        return self._positions()

    @property
    @in_turn
    def prototype_labels_(self) -> Array:
        check_is_fitted(self)
        return self.classes_[self._class_positions[self._state.owners[: self._state.store.size]]]

    def _check_options(self) -> tuple[Any, ...]:
        return (
            check_integer("prototypes_per_class", self.prototypes_per_class, 1),
            _CRITERIA.index(check_choice("criterion", self.criterion, _CRITERIA)),
            _MODULATIONS.index(check_choice("modulation", self.modulation, _MODULATIONS)),
            check_real("learning_rate", self.learning_rate, 0, 100, "(]"),
            check_real("alpha", self.alpha, 0, 100, "[]"),
            check_real("unlabeled_weight", self.unlabeled_weight, 0, 1e9, "[]"),
            self._retention(),
        )

    def _new_state(self, store: Store) -> LvqState:
        return LvqState.empty(store)

    def _with_classes(self, state: LvqState, classes: int) -> LvqState:
        return state.with_classes(classes, int(self.prototypes_per_class))

    def _learn(self, state: LvqState, options: tuple[Any, ...], rows: Any, codes: Array, run: Run) -> None:
        core.lvq_learn(state, options, rows, codes, run)

    def _probabilities(self, rows: Any, run: Run) -> tuple[Array, Array]:
        return core.lvq_probabilities(self._state, len(self._labels.seen), rows, run)
