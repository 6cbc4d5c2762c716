"""Why a fit's figures may not hold, and what to label to mend it. Each reason has a test of its own, which
labels drawn at random seldom fail."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from fewlabel._operators import squared_distances
from fewlabel._stats import margin_doubt
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._calibration import Calibrated
from fewlabel.auto._coverage import Coverage
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack

_SAMPLE, _ENOUGH_ROWS = 2000, 20


def find_cautions(
    stack: Stack, metric: Array, coverage: Coverage, calibrated: Calibrated, task: Task
) -> list[str]:
    cautions = [_no_skill(stack), _near_copies(task)]
    if len(task.hidden) >= _ENOUGH_ROWS:
        cautions += [_uneven(coverage), _other_shares(stack, calibrated, task), _easy(stack, metric, task)]
    return [caution for caution in cautions if caution]


def _no_skill(stack: Stack) -> str | None:
    if not stack.unskilled:
        return None
    return (
        "Held-out labels are predicted no better than chance, as far as so few can tell. The columns may say "
        "nothing of the classes. Check that the labels are on the right rows, and label more."
    )


def _near_copies(task: Task) -> str | None:
    if not task.near_copies:
        return None
    return (
        f"{task.near_copies:,} labelled rows are near-copies of others, as when whole customers are "
        f"labelled, so only {len(task.codes):,} labels count. Label unlike rows, such as the suggested ones."
    )


def cautions_of_rows(unreached: Array, broken: Array, known: Array) -> list[str]:
    """From each row's final mark, and whether its picture could not be read."""
    return [caution for caution in (_unreached(unreached[~known]), _broken(broken[known])) if caution]


def _broken(broken: Array) -> str | None:
    if not broken.any():
        return None
    return (
        f"The pictures of {broken.sum():,} of the {len(broken):,} labelled rows could not be read, so those "
        "labels teach little or nothing. Mend their paths, or label other rows."
    )


def _unreached(unreached: Array) -> str | None:
    if len(unreached) < _ENOUGH_ROWS or unreached.mean() < c.MANY_UNREACHED:
        return None
    return (
        f"No label speaks for {unreached.sum():,} rows ({unreached.mean():.0%} of the unlabelled ones). They "
        "may be a class that has no label, or be blank or junk. Label a few of the rows marked as unreached."
    )


def _uneven(coverage: Coverage) -> str | None:
    if coverage.z_scores.mean() < c.COVERAGE_Z:
        return None
    return (
        "The labelled rows lie in only part of the data, as when the top of a sorted file is labelled. "
        "Label the suggested rows, or rows drawn at random."
    )


def _other_shares(stack: Stack, calibrated: Calibrated, task: Task) -> str | None:
    labeled, others = softmax(stack.held_out, axis=1).mean(axis=0), calibrated.shares
    pooled = (labeled + others) / 2
    errors = np.sqrt(pooled * (1 - pooled) * (1 / len(task.codes) + 1 / len(task.hidden)))
    z_scores = np.abs(others - labeled) / (errors + 0.01)
    at = np.argmax(z_scores if task.classes > 2 else labeled - others)
    if task.class_prior is not None or z_scores[at] < c.SHARES_Z:
        return None
    name, share = task.labels_by_row.classes.tolist()[at], task.counts[at] / len(task.codes)
    return (
        f"The class {name!r} has {share:.0%} of the labels, but seems to have {others[at]:.0%} of the other "
        "rows. That is allowed for, but only roughly. Label some rows drawn at random."
    )


def _easy(stack: Stack, metric: Array, task: Task) -> str | None:
    """By the ranks of the rows' margins within each class: the stack's, and those of a nearest-mean rule."""
    held_out, hidden = stack.held_out[:_SAMPLE], task.hidden[:_SAMPLE]
    labeled = np.arange(len(held_out) + len(hidden)) < len(held_out)
    nodes = np.r_[task.labeled[:_SAMPLE], hidden]
    points, shares = task.features.views["fine"][nodes] @ metric, stack.probabilities[nodes]
    opinions = (
        np.vstack([held_out, stack.logits[hidden] - stack.shift]),
        -squared_distances(points, (shares / shares.sum(axis=0)).T @ points),
    )
    ranks = [pd.Series(-margin_doubt(each)).groupby(each.argmax(axis=1)).rank(pct=True) for each in opinions]
    excess = max(each[labeled].mean() - each[~labeled].mean() for each in ranks)
    if excess < 0.08 or excess * np.sqrt(12 * labeled.sum() * (1 - labeled.mean())) < c.EASY_Z:
        return None
    return (
        "The labelled rows are clearer cases than the others, as when doubtful rows are skipped, so they "
        "make the task look easy. Label the suggested rows, or rows drawn at random."
    )
