"""Online semi-supervised learning vector quantisation."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from fewlabel._core import core
from fewlabel._runtime import Run
from fewlabel._typing import Array
from fewlabel._validation import check_choice, check_integer, check_real
from fewlabel.prototypes._base import StreamClassifier
from fewlabel.prototypes._state import LvqState, Store

# In the order of the core's enumerations.
_CRITERIA = ("none", "gmm", "ng")
_MODULATIONS = ("adaptive", "counts", "gradients")


class OnlineLVQ(StreamClassifier):
    """DOC"""

    _FIXED_PARAMETERS = (*StreamClassifier._FIXED_PARAMETERS, "prototypes_per_class")

    def __init__(
        self,
        prototypes_per_class: int = 10,
        criterion: str = "gmm",
        *,
        modulation: str = "adaptive",
        unlabeled_weight: float = 1.0,
        learning_rate: float = 0.9,
        alpha: float = 0.2,
        half_life: float | None = None,
        metric: str = "auto",
        standardize: bool | str = "auto",
        unlabeled: Any = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.criterion = criterion
        self.modulation = modulation
        self.unlabeled_weight = unlabeled_weight
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.half_life = half_life
        self.metric = metric
        self.standardize = standardize
        self.unlabeled = unlabeled
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def prototypes_(self) -> Array:
        return self._positions()

    @property
    def prototype_labels_(self) -> Array:
        check_is_fitted(self)
        return self.classes_[self._class_positions[self._state.owners[: self._state.store.size]]]

    def _parameters(self) -> tuple[Any, ...]:
        return (
            self.prototypes_per_class,
            self.criterion,
            self.modulation,
            self.unlabeled_weight,
            self.learning_rate,
            self.alpha,
            self.half_life,
            self.metric,
            self.standardize,
            str(self.unlabeled),
        )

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

    def _probabilities(self, rows: Any, run: Run) -> Array:
        return core.lvq_probabilities(self._state, len(self._labels.seen), rows, run)
