"""Rows far from all training rows, on which a model's certainty is only extrapolation."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._operators import Distance, Fade, Program
from fewlabel._utils import Array, Features, RowSource, spread_sample

FADE = Fade(span=2.0)  # for the distances of `fit_distance`
_SAMPLE = 512


def fade_far_rows(predictor: Program, rows: RowSource | None) -> Program:
    """With "probabilities" that fade to even shares where "X" is far from these training rows."""
    program = predictor.then("distance", fit_distance(rows), "X")
    return program.then("probabilities", FADE, predictor.output, "distance")


def fit_distance(rows: RowSource | None) -> Distance:
    """A distance that is at most 1 for each of the rows. Without any, as for a model that rescales every row
    to one length, it is always 0."""
    if rows is None:
        return Distance(np.zeros(1), np.full(1, np.inf))
    sample = spread_sample(rows, _SAMPLE)
    if sp.issparse(sample):  # by sums, so that no document is far just because its weight lies on few words
        return Distance(np.zeros(1), np.full(1, rows.max(_absolute_sums) or 1.0))
    frame = pd.DataFrame(sample, dtype=np.float64).replace([-np.inf, np.inf], np.nan)
    centre, ranges = frame.median().fillna(0).to_numpy(), (frame.max() - frame.min()).fillna(0).to_numpy()
    # A column that seldom varies, such as a pixel at the border, may not have shown its range yet.
    usual = np.median(ranges[ranges > 0]) if ranges.any() else 1.0
    seldom = (np.mean(sample == centre, axis=0) > 0.5) | (ranges == 0)
    units = np.where(seldom, np.maximum(ranges, usual), ranges)
    units[frame.count() == 0] = np.inf  # as for text
    return Distance(centre.copy(), units * (rows.max(Distance(centre, units)) or 1))


def _absolute_sums(rows: Features) -> Array:
    return abs(rows).sum(axis=1, dtype=np.float64)
