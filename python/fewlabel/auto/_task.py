"""The labels, laid on the nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel._stats import without_repeats
from fewlabel._utils import Array, Run
from fewlabel.auto import _constants as c
from fewlabel.auto.features import Representation, column_sources, index_of
from fewlabel.auto.members import Problem
from fewlabel.graph import Neighbors
from fewlabel.labels import Labels

_SAMPLE, _ENOUGH_ROWS, _THINNINGS = 2000, 20, 4


@dataclass(frozen=True, kw_only=True)
class Task(Problem):
    """What the members are given, and what the later steps need besides.

    Labels that are copies or near-copies of one another would vouch for each other when held out. So one of
    them stands for all, and only that one is among the problem's labels.
    """

    features: Representation
    labels_by_row: Labels
    stand_ins: Array  # for each labelled row, the position of the label that stands for it
    near_copies: int  # labels that were left out, but for exact copies
    hidden_rows: Array  # the unlabelled rows that have nodes and are not blank, in random order
    class_prior: Array | None
    blank_rows: int = 0  # of the unlabelled ones

    @classmethod
    def of(cls, features: Representation, labels: Labels, class_prior: Array | None, run: Run) -> "Task":
        features, order, seed = features.including(labels.known, run), features.order, features.plan[0]
        nodes, stand_in = features.node_of_row, np.arange(len(order))
        distinct = without_repeats(labels, features.distinct).known
        hidden = order[~labels.known[order] & (nodes[order] >= 0)]
        # If every label comes k times, so does every row, and k copies are no more evidence than one.
        if (copies := labels.known.sum() // max(distinct.sum(), 1)) > 1:
            hidden = hidden[pd.Series(hidden).groupby(nodes[hidden]).cumcount() % copies == 0]
        blank = _blank_nodes(features, labels)[nodes[hidden]]
        hidden = hidden[~blank]

        rows, label_at = order[distinct[order]], np.empty(len(features.rows), np.intp)
        label_at[nodes[rows]] = rows
        stand_in[labels.known & ~distinct] = label_at[nodes[labels.known & ~distinct]]
        view = features.views["components"]
        # Labels that are merely far from the unlabelled rows must not set the thinning off.
        tight = c.COPY_SPREAD * np.sqrt(2 * view[nodes[rows]].var(axis=0).sum())
        for bound in (tight, *[np.inf] * (_THINNINGS - 1)):
            labeled, unlabeled = view[nodes[rows]], view[nodes[hidden[:_SAMPLE]]]
            originals = _originals(labeled, labels.codes[rows], unlabeled, bound, seed, run)
            if (kept := originals == np.arange(len(rows))).all():
                break
            stand_in[rows], rows = rows[originals], rows[kept]
        while np.any(stand_in != (further := stand_in[stand_in])):
            stand_in = further

        # Each class's first two labels lead, so that any first few cover every class.
        places = pd.Series(rows).groupby(labels.codes[rows]).cumcount().to_numpy()
        rows = rows[np.argsort(np.minimum(places, 2), kind="stable")]
        return cls(
            view=features.view,
            graphs=features.graphs,
            sources=column_sources(features.dataset),
            nodes=len(features.rows),
            labeled=nodes[rows],
            codes=labels.codes[rows],
            classes=len(labels.classes),
            seed=seed,
            run=run,
            features=features,
            labels_by_row=labels,
            stand_ins=pd.Index(rows).get_indexer(stand_in[labels.known]),
            near_copies=int(distinct.sum()) - len(rows),
            hidden_rows=hidden,
            class_prior=class_prior,
            blank_rows=int(blank.sum()),
        )

    @cached_property
    def hidden(self) -> Array:
        """The nodes of `hidden_rows`, with repeats."""
        return self.features.node_of_row[self.hidden_rows]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=self.classes)

    @cached_property
    def blank(self) -> Array:
        return _blank_nodes(self.features, self.labels_by_row)

    @property
    def blanks_are_labeled(self) -> bool:
        return _blanks_are_labeled(self.features, self.labels_by_row)

    @cached_property
    def testable(self) -> Array:
        """Whether each label has another of its class to speak for it."""
        return self.counts[self.codes] > 1


def _blank_nodes(features: Representation, labels: Labels) -> Array:
    """Whether each node says nothing at all, and has too few labels to make that a case of its own."""
    return (features.views["informative"] == 0) & (not _blanks_are_labeled(features, labels))


def _blanks_are_labeled(features: Representation, labels: Labels) -> bool:
    informative = features.views["informative"][features.node_of_row[labels.known]]
    return bool(np.sum(informative == 0) >= c.BLANK_LABELS)


def _originals(labeled: Array, codes: Array, unlabeled: Array, bound: float, seed: int, run: Run) -> Array:
    """For each label, an earlier one of which it is a near-copy, or else itself.

    A held-out label should be as far from the other labels as an unlabelled row of its class is, after Mila
    et al. (2022). Nothing is a near-copy unless most labels are far nearer than that, and than `bound`.
    """
    own = np.arange(len(codes))
    if len(unlabeled) < _ENOUGH_ROWS or len(codes) < _ENOUGH_ROWS:
        return own
    index = index_of(labeled, seed, run)
    search, label_of = Neighbors(index), index.points.rows
    ids, distances = search(unlabeled, run)
    gaps, counts = pd.Series(distances[:, 0]).groupby(codes[label_of[ids[:, 0]]]), np.bincount(codes)
    limits, sizes = np.zeros((2, len(counts)))
    limits[gaps.size().index], sizes[gaps.size().index] = gaps.quantile(c.COPY_QUANTILE), gaps.size()
    limits *= sizes >= np.maximum(
        _ENOUGH_ROWS, counts * len(unlabeled) / (len(unlabeled) + 4 * len(codes)) / 2
    )

    ids, distances = search(labeled, run)
    others = label_of[ids]
    near = (distances < limits[codes, None]) & (codes[others] == codes[:, None]) & (others != own[:, None])
    if np.any(near & (distances < bound), axis=1).mean() < c.LEAST_COPIES:
        return own
    return np.minimum(np.where(near, others, own[:, None]).min(axis=1), own)
