"""A check on the pool's class sizes, from the gaps between clusters."""

from dataclasses import replace

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto._confidence import rare_class_reach
from fewlabel.auto._panel import SHARES, Scores
from fewlabel.auto._pool import Posterior

_CLEANER = 1.5  # the graph's own cut is always somewhat the smaller
_CLEAN = 0.01  # cuts below this are all alike
_SAY = 2.0


def respect_clusters(posterior: Posterior, expected: Array, scores: Scores, codes: Array) -> Posterior | None:
    """With very few labels the pool leans to classes of like size, and may split a large cluster to get them.

    The graph's shares, uncentred, suit any sizes. They are added to the pool if they cut far fewer links than
    it does, and cost no held-out label. Otherwise the result is None.
    """
    member, classes = list(SHARES).index("graph: shares"), scores.everywhere.shape[1]
    scale, means = scores.scales[member], scores.means[member]
    logits = posterior.logits(scores.everywhere)
    pooled, alone = (
        scores.graphs[0].cut(each.argmax(axis=1), classes)
        for each in (
            logits + rare_class_reach(logits, expected),
            (scores.everywhere[member] + scale * means).T,
        )
    )
    say = _SAY * np.clip(pooled / (alone + _CLEAN) - _CLEANER, 0, 1)
    if say == 0 or scale == 0:
        return None
    weights = posterior.weights.copy()
    weights[:, member] += say / scale
    moved = replace(posterior, weights=weights, offsets=posterior.offsets + np.float32(say) * means[:, 0])
    tested = np.bincount(codes)[codes] > 1
    hits = [
        np.sum((each.logits(scores.held_out).argmax(axis=1) == codes)[tested]) for each in (posterior, moved)
    ]
    return moved if hits[1] >= hits[0] else None
