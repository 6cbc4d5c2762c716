"""Kernel ridge regression on one-hot labels, for the members that build on it."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fewlabel._utils import Array

MOST_LABELS = 1500  # the cost is cubic; the others are as good as held out


def ridge(gram: Array, codes: Array, classes: int, penalty: float) -> tuple[Array, Array]:
    """The dual weights A = H T and leave-one-out fits T_i - A_i / H_ii, with H = (K + penalty mean(K_ii)
    I)^-1.

    A class's targets are divided by the square root of its count, halfway to weighing all classes alike.
    """
    targets = np.eye(classes)[codes] / np.sqrt(np.maximum(np.bincount(codes, minlength=classes), 1))
    targets -= targets.mean(axis=1, keepdims=True)
    identity = np.eye(len(gram))
    inverse = cho_solve(cho_factor(gram + (penalty * gram.diagonal().mean() + 1e-4) * identity), identity)
    dual = inverse @ targets
    return dual.astype(np.float32), targets - dual / inverse.diagonal()[:, None]
