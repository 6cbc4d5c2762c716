"""Labels that were copied along with their rows, as by a join or by oversampling."""

from dataclasses import replace

import numpy as np

from fewlabel._utils import Array
from fewlabel.labels import UNLABELED, Labels

_ENOUGH_UNLABELED, _RARE_CLASHES, _FEW_POINTS = 30, 0.05, 5  # rows; a share of the points; for each class


def without_repeats(labels: Labels, points: Array) -> Labels:
    """`labels` with one label on each point whose labels agree, if they are copies. Equal rows have
    the same number in `points`.

    A copy vouches for a label that is left out, which favours the fit that memorises. In discrete data that
    is fair: there an unlabelled row equals a labelled one as often as another labelled row does. With
    too few unlabelled rows to tell, discrete data shows in few points, or in many whose labels differ.
    """
    size, rows = points.max() + 1, np.flatnonzero(labels.known)
    if size == len(labels.codes) or not len(rows):
        return labels
    own, codes = points[rows], labels.codes[rows]
    _, firsts, groups, counts = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
    clashes = np.bincount(groups, codes != codes[firsts][groups]) > 0
    if len(points) - len(rows) >= _ENOUGH_UNLABELED:
        copied = np.mean(counts[groups] > 1) > 2 * np.mean(np.isin(points[~labels.known], own))
    else:
        copied = clashes.sum() <= _RARE_CLASHES * len(firsts) and len(firsts) >= _FEW_POINTS * len(
            labels.classes
        )
    if not copied:
        return labels
    repeated = ~clashes[groups]
    repeated[firsts] = False
    kept = labels.codes.copy()
    kept[rows[repeated]] = UNLABELED
    return replace(labels, codes=kept)
