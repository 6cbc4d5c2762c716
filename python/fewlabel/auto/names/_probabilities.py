"""From the names' scores to probabilities, with the little that any labels can tell of them."""

import numpy as np
from scipy.special import log_softmax, softmax

from fewlabel._stats import match_shares
from fewlabel._utils import Array
from fewlabel.auto import _constants as c

_SAMPLE, _OFFSET_STEPS = 5000, 10
_FACTORS = np.linspace(-3, 1, 41)  # logarithms


def confidence_figures(scores: Array) -> Array:
    """How well the rows fall into one group for each name; how well they would by chance; and 1."""
    return np.array([softmax(2 * scores[:_SAMPLE], axis=1).max(axis=1).mean(), 1 / scores.shape[1], 1])


def name_logits(scores: Array, labeled: Array, codes: Array, rows: Array, shares: Array | None) -> Array:
    """For each node. `labeled` and `rows` are the nodes of the labels and the other rows, in random order."""
    rows, labeled, codes = rows[:_SAMPLE], labeled[:_SAMPLE], codes[:_SAMPLE]
    logits = scores * np.exp(confidence_figures(scores) @ c.NAME_CONFIDENCE)
    taught, places = np.unique(codes, return_inverse=True)
    if len(taught) > 1:  # the likeliest temperature, among the classes that have labels
        among, own = logits[labeled][:, taught], (np.arange(len(codes)), places)
        likelihoods = np.array([log_softmax(np.exp(each) * among, axis=1)[own].sum() for each in _FACTORS])
        logits *= np.exp(_FACTORS[np.argmax(likelihoods - (_FACTORS / c.NAME_CONFIDENCE_SPREAD) ** 2 / 2)])
    if not len(rows):
        return logits
    if shares is not None:
        return logits + match_shares(logits[rows], np.ones(len(rows)), shares)
    return logits + _offsets(logits[rows], logits[labeled], np.isin(np.arange(logits.shape[1]), taught))


def _offsets(rows: Array, labeled: Array, taught: Array) -> Array:
    """That give each class without a label its share s of the rows, by adjusted counting (Forman 2008).

    Its mean probability is s a + (1 - s) b, where a is the mean over its own rows and b over the others. The
    labelled rows are all of other classes, so they measure b; the more it exceeds what the probabilities
    imply, the rarer the class.
    """
    probabilities, weight = softmax(rows, axis=1), c.NAME_PRIOR_LABELS * len(taught)
    mean, square = probabilities.mean(axis=0) + 1e-9, np.mean(probabilities**2, axis=0)
    implied = (mean - square) / (1 - mean)
    measured = (softmax(labeled, axis=1).sum(axis=0) + weight * implied) / (len(labeled) + weight)
    shares = np.clip((mean - measured) / np.maximum(square / mean - measured, 1e-9), mean / 20, mean)
    offsets = np.zeros(len(taught))
    for _ in range(_OFFSET_STEPS):
        offsets += ~taught * np.log(shares / (softmax(rows + offsets, axis=1).mean(axis=0) + 1e-9))
    return offsets
