"""Given labels that may be wrong."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from fewlabel._utils import Array

_SUSPECT = 0.5  # a label is listed if it is more likely wrong than right


def posterior_of_class(prior: Array, codes: Array, noise: Array | float) -> Array:
    """Bayes' rule: each row's probabilities once its label is seen, from `prior` ones in any scale.

    `noise` is P(label | class), classes by labels, or else the rate of uniform noise. With a rate, `codes`
    may also count several labels of each row, as rows by classes.
    """
    if codes.ndim == 2:  # in logarithms, as the product over many labels would underflow
        log_odds = np.log((1 - noise) * (codes.shape[1] - 1) / noise)
        return softmax(np.log(np.maximum(prior, np.finfo(float).tiny)) + log_odds * codes, axis=1)
    if np.ndim(noise):
        joint = prior * np.asarray(noise).T[codes]
    else:  # without a table of classes by classes
        joint = prior * np.where(
            codes[:, None] == np.arange(prior.shape[1]), 1 - noise, noise / (prior.shape[1] - 1)
        )
    return joint / joint.sum(axis=1, keepdims=True)


def list_label_issues(rows: Array, codes: Array, posteriors: Array, classes: Array) -> pd.DataFrame:
    """Those of the labelled `rows` whose label is probably wrong, worst first, with the likeliest other
    class."""
    wrong = np.maximum(1 - posteriors[np.arange(len(rows)), codes], 0)
    worst = np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong > _SUSPECT)]
    others = np.where(codes[worst, None] == np.arange(len(classes)), -1, posteriors[worst])
    columns = rows[worst], classes[codes[worst]], classes[others.argmax(axis=1)], wrong[worst]
    return pd.DataFrame(dict(zip(["row", "given", "suggested", "probability"], columns, strict=True)))
