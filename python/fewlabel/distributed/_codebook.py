"""`BatchCodebook`: the anchors come from a sample, and one pass adds up the partitions' tallies."""

from typing import Any

from fewlabel._utils import Array, Features, Run, Table, draw_seed
from fewlabel.distributed._labels import read_labeled
from fewlabel.distributed._partitions import Partitions
from fewlabel.distributed._tasks import total
from fewlabel.prototypes import Anchors, BatchCodebook, Tally, fit_tally, place_anchors


def fit_codebook(model: BatchCodebook, X: Partitions, first_row: Table, run: Run, y: Any) -> None:
    labeled, labels = read_labeled(y, model.unlabeled, len(X))
    seed = draw_seed(model.random_state)
    anchors = place_anchors(model, X, seed, run)
    tally = total(X.each(_tally, X.firsts, X.split(labeled), anchors=anchors))
    fit_tally(model, first_row, X, labels, labeled, anchors, tally, seed, run)


def _tally(X: Features, first: int, labeled: Array, anchors: Anchors) -> Tally:
    return Tally.of(anchors(X, Run(1)), len(anchors), first, labeled)
