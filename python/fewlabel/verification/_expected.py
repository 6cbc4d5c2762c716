"""Class totals before any check."""

from typing import Any

import numpy as np
import pandas as pd

from fewlabel._utils import Array
from fewlabel.verification._intervals import score_margin


def moments(probabilities: Array) -> tuple[Array, Array]:
    """The mean and the variance of each class's count, were the rows independent. Both add up over rows."""
    sums = probabilities.sum(axis=0, dtype=np.float64)
    return sums, np.maximum(sums - np.einsum("ij,ij->j", probabilities, probabilities, dtype=np.float64), 0)


def expected_totals(sums: Array, variances: Array, rows: int, labels: int, classes: Any) -> pd.DataFrame:
    """Each class's `expected` count among so many `rows`, with `_low` and `_high`.

    `sums` and `variances` are their `moments`. The 90% range is that of a calibrated model whose class shares
    rest on so many random `labels`, plus the luck of the rows.
    """
    margin = score_margin(variances * (1 + rows / max(labels, 1)), 0, 0.9)
    low, high = np.floor(np.maximum(sums - margin, 0)), np.ceil(np.minimum(sums + margin, rows))
    return pd.DataFrame(
        {"expected": sums, "expected_low": low, "expected_high": high}, pd.Index(classes, name="class")
    )
