"""`fewlabel demo`: the main job on data that ships with scikit-learn."""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from fewlabel.auto import AutoClassifier

_LABELS_PER_CLASS = 3


def demo() -> None:
    X, truth = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    hidden = np.ones(len(truth), dtype=bool)
    for digit in range(10):
        hidden[rng.choice(np.flatnonzero(truth == digit), _LABELS_PER_CLASS, replace=False)] = False

    start = time.perf_counter()
    model = AutoClassifier(verbose=sys.stderr.isatty()).fit(X, np.where(hidden, -1, truth))
    seconds = time.perf_counter() - start
    baseline = LogisticRegression(max_iter=1000).fit(X[~hidden], truth[~hidden])

    ours = np.mean(model.transduction_[hidden] == truth[hidden])
    low, high = model.accuracy_interval_
    print(f"{len(X):,} handwritten digits: {np.sum(~hidden)} labels kept, {np.sum(hidden):,} hidden.")
    print("Accuracy on the hidden labels:")
    print(f"  {baseline.score(X[hidden], truth[hidden]):.1%}  labelled rows only (logistic regression)")
    print(f"  {ours:.1%}  fewlabel, in {seconds:.1f} s")
    print(
        f"Without seeing them, fewlabel estimated {model.estimated_accuracy_:.0%} ({low:.0%} to {high:.0%})."
    )
    print("On your own table: fewlabel label TABLE.csv --target COLUMN --output labelled.csv")
