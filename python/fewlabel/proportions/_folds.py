"""Cross-validation over bags."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from fewlabel._utils import Array, Seed, Table, check_integer, draw_seed, require_row_order
from fewlabel.proportions._reading import factorize_bags, means_no_bag


class BagKFold(BaseCrossValidator):
    """Folds that test on whole bags. Rows outside any bag always train.

    Under scikit-learn's metadata routing it takes `bags` as its `groups`.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    random_state : int, generator or None
        Fixes how the bags are dealt to the folds.
    """

    __metadata_request__split = {"groups": "bags"}  # noqa: RUF012

    def __init__(self, n_splits: int = 5, *, random_state: Seed = 0) -> None:
        self.n_splits = check_integer("n_splits", n_splits, 2)
        self.random_state = random_state

    def get_n_splits(self, X: Table = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Table, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the positions of each fold's training rows and test rows. `groups` gives each row's bag."""
        if groups is None:
            raise ValueError(
                "BagKFold was not given the bags. Call split(X, groups=bags), or let scikit-learn pass them "
                "on, with sklearn.set_config(enable_metadata_routing=True)."
            )
        require_row_order(X, y)
        require_row_order(X, groups, "bags")
        positions, ids = factorize_bags(groups, X.shape[0] if hasattr(X, "shape") else len(X))
        bags = np.flatnonzero([not means_no_bag(name) for name in ids])
        if len(bags) < self.n_splits:
            raise ValueError(f"n_splits={self.n_splits} needs that many bags, but there are {len(bags)}.")
        folds = np.full(len(ids) + 1, -1)  # the extra entry serves missing ids
        order = np.random.default_rng(draw_seed(self.random_state)).permutation(bags)
        folds[order] = np.arange(len(bags)) % self.n_splits
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds[positions] != fold), np.flatnonzero(folds[positions] == fold)
