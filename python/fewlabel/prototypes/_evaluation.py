"""Test-then-train evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from fewlabel._utils import Array, Table, check_features, column_names, in_row_order
from fewlabel.labels import UNLABELED, as_column, read_more_labels
from fewlabel.prototypes._base import StreamClassifier


@dataclass(frozen=True)
class StreamEvaluation:
    """The `predictions` of each row before it was learned, and whether each was `correct`."""

    predictions: Array  # of each row, before it was learned; None while the model had nothing to say
    correct: Array  # 1 or 0 for each row, and NaN where its class is unknown

    @property
    def accuracy(self) -> float:
        """The share of the rows of known class that were predicted correctly."""
        return float(np.nanmean(self.correct))

    def rolling_accuracy(self, window: int = 1000) -> Array:
        """For each row, the accuracy over the `window` rows that end with it."""
        return pd.Series(self.correct).rolling(window, min_periods=1).mean().to_numpy()


def evaluate_stream(model: StreamClassifier, X: Table, y: Any, truth: Any = None) -> StreamEvaluation:
    """Predict each row in turn and then learn from it. `model` is trained in place.

    The model is shown the labels in `y`. Predictions are scored against `truth`, or else against `y`, on the
    rows that have a label there. A row that gets no prediction counts as wrong.
    """
    features = check_features(X)
    y = as_column(in_row_order(X, y))
    truth = y if truth is None else as_column(in_row_order(X, truth, "truth"))
    check_consistent_length(features, y, truth)
    labels, codes = model._labels_so_far().read(y)
    if labels.doubt:
        raise ValueError(labels.doubt)
    answers = read_more_labels(truth, labels.classes, labels.marker, labels.automatic)
    if not answers.known.any():
        raise ValueError("There is no labelled row to score the predictions against.")
    answer = answers.classes.tolist()[0]
    if labels.seen and isinstance(answer, str) != isinstance(labels.seen[0], str):
        raise ValueError(
            f"truth holds labels like {answer!r}, but the classes are {labels.classes.tolist()}."
        )
    # A stream that began without names takes a frame's columns by position, as `partial_fit` does.
    names = column_names(X) if model._keys is not None or not hasattr(model, "_state") else None
    # Rows that held a marker are shown it, so that the stream remembers having skipped it.
    markers = np.where(pd.isna(y), np.array(None), np.array(y, dtype=object))
    given = np.where(codes == UNLABELED, markers, np.array([*labels.seen, None], dtype=object)[codes])
    predictions = np.full(features.shape[0], None)
    for position, label in enumerate(given):
        row = features[position : position + 1] if hasattr(features, "tocsr") else features[position]
        if names is not None and isinstance(row, np.ndarray):
            row = dict(zip(names, row.tolist(), strict=True))
        predictions[position] = model.predict_one(row)
        model.learn_one(row, label)
    right = predictions == answers.classes.astype(object)[answers.codes]
    return StreamEvaluation(predictions, np.where(answers.known, right, np.nan))
