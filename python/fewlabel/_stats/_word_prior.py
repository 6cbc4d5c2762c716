"""How naive Bayes shares its pseudo-counts out among the words."""

import numpy as np

from fewlabel._utils import Array

_RARE_WORD = 0.01  # added to each word's total


def word_frequencies(totals: Array) -> Array:
    """In proportion to each word's total in the corpus, and summing to the number of words in use.

    Adding one to every word of a large vocabulary would drown a few labels. Unused columns, of which hashing
    leaves many, add nothing to the strength of the prior.
    """
    used = max(int(np.count_nonzero(totals)), 1)
    totals = totals + _RARE_WORD * used / len(totals)
    return totals * (used / totals.sum())
