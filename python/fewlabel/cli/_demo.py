"""`fewlabel demo`: the main job on data that ships with scikit-learn."""

import argparse
import time
from collections.abc import Callable

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from fewlabel.propagation import LLGC

_LABELS_PER_CLASS = 3


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "label handwritten digits from a few examples, beside a labelled-only baseline"
    add_parser("demo", help=summary, description=summary).set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    X, truth = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    hidden = np.ones(len(truth), dtype=bool)
    for digit in range(10):
        hidden[rng.choice(np.flatnonzero(truth == digit), _LABELS_PER_CLASS, replace=False)] = False

    start = time.perf_counter()
    model = LLGC().fit(X, np.where(hidden, -1, truth))
    seconds = time.perf_counter() - start
    baseline = LogisticRegression(max_iter=1000).fit(X[~hidden], truth[~hidden])

    ours = np.mean(model.transduction_[hidden] == truth[hidden])
    confidence = model.label_distributions_[hidden].max(axis=1).mean()
    print(f"{len(X):,} handwritten digits: {np.sum(~hidden)} labels kept, {np.sum(hidden):,} hidden.")
    print("Accuracy on the hidden labels:")
    print(f"  {baseline.score(X[hidden], truth[hidden]):.1%}  labelled rows only (logistic regression)")
    print(f"  {ours:.1%}  fewlabel (LLGC), in {seconds:.2f} s, with a mean confidence of {confidence:.1%}")
    print("On your own table: fewlabel label TABLE.csv --target COLUMN --output labelled.csv")
