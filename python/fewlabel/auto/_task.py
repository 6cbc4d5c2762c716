"""The labels, laid on the nodes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel._stats import without_repeats
from fewlabel._utils import Array, Run
from fewlabel.auto.features import Representation
from fewlabel.auto.members import Problem
from fewlabel.labels import Labels


@dataclass(frozen=True, kw_only=True)
class Task(Problem):
    """What the members are given, and what the later steps need besides."""

    features: Representation
    labels_by_row: Labels
    label_rows: Array  # each label's row; mere copies of a label are left out
    hidden: Array  # the nodes of the unlabelled rows, in random order and with repeats
    class_prior: Array | None

    @classmethod
    def of(cls, features: Representation, labels: Labels, class_prior: Array | None, run: Run) -> "Task":
        features, order = features.including(labels.known, run), features.order
        rows = order[without_repeats(labels, features.distinct).known[order]]
        # Each class's first two labels lead, so that any first few cover every class.
        places = pd.Series(rows).groupby(labels.codes[rows]).cumcount().to_numpy()
        rows = rows[np.argsort(np.minimum(places, 2), kind="stable")]
        hidden = features.node_of_row[order[~labels.known[order]]]
        return cls(
            view=features.view,
            graphs=features.graphs,
            nodes=len(features.rows),
            labeled=features.node_of_row[rows],
            codes=labels.codes[rows],
            classes=len(labels.classes),
            seed=features.plan[0],
            run=run,
            features=features,
            labels_by_row=labels,
            label_rows=rows,
            hidden=hidden[hidden >= 0],
            class_prior=class_prior,
        )

    @property
    def testable(self) -> Array:
        """Whether each label has another of its class to speak for it."""
        return np.bincount(self.codes)[self.codes] > 1
