"""Labels that were copied along with their rows, as by a join or by oversampling."""

from dataclasses import replace

import numpy as np

from fewlabel._utils import Array
from fewlabel.labels import UNLABELED, Labels


def without_repeats(labels: Labels, points: Array) -> Labels:
    """`labels` with one label on each point whose labels agree, if they are copies. Equal rows have
    the same number in `points`.

    A copy vouches for a label that is left out, which favours the fit that memorises. In discrete data that
    is fair: there an unlabelled row equals a labelled one as often as another labelled row does.
    """
    size = points.max() + 1
    if size == len(labels.codes) or labels.known.all() or not labels.known.any():
        return labels
    rows = np.flatnonzero(labels.known)
    own, codes = points[rows], labels.codes[rows]
    counts = np.bincount(own, minlength=size)
    by_chance = np.mean(counts[points[~labels.known]] > 0)
    if np.mean(counts[own] > 1) <= 2 * by_chance + 0.2:
        return labels
    _, firsts, groups = np.unique(own, return_index=True, return_inverse=True)
    repeated = np.bincount(groups, codes != codes[firsts][groups])[groups] == 0
    repeated[firsts] = False
    kept = labels.codes.copy()
    kept[rows[repeated]] = UNLABELED
    return replace(labels, codes=kept)
