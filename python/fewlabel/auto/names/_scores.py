"""How well each row fits each class's name, without any label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from fewlabel._operators import Select, unit_rows
from fewlabel._utils import Array, Run
from fewlabel.auto import _constants as c
from fewlabel.auto.features import Representation


def score_names(features: Representation, texts: Sequence[str] | None, run: Run) -> Array | None:
    """Nodes by classes, standardised; None without names, or without text that an encoder has read.

    The first score is the cosine of row and name, each about its own kind's mean. As in k-means, it is then
    mixed in turn with the cosine to each class's mean row; and each time it is smoothed over the graph.
    """
    if texts is None or not (columns := features.dataset.sentences):
        return None
    names = np.hstack([column.encoder.embed(texts, run).vectors for column in columns.values()])
    (rows,) = features.view(["centred"], np.arange(len(features.rows)))
    rows = Select(np.flatnonzero(np.isin(features.dataset.sources("vectors"), list(columns))))(rows)
    fine, graph = features.views["fine"], features.graphs["fine"]

    def likeness(rows: Array, centres: Array) -> Array:
        return _standardised(unit_rows(rows) @ unit_rows(centres - centres.mean(axis=0)).T)

    first = likeness(rows, names)
    scores = _standardised(graph.smooth(first, c.NAME_ALPHA, run))
    for _ in range(c.NAME_ROUNDS):
        own = likeness(fine, unit_rows(softmax(c.NAME_SHARPNESS * scores, axis=1).T @ fine))
        scores = _standardised(graph.smooth(first + c.NAME_DRIFT * (own - first), c.NAME_ALPHA, run))
    return scores


def _standardised(scores: Array) -> Array:
    scores = scores - scores.mean(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / max(scores.std(), np.float32(1e-6))
