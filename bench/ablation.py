"""What each member and each correction of `AutoClassifier` earns, on data that the networks have not seen.

    python bench/train.py --data FOLDER --work SCRATCH --fold 0     # and 1
    python bench/ablation.py --data FOLDER

Each array set is fitted with the networks of the fold that leaves it out; no ordinary table is trained on.
The labels are gathered by all the habits, and are partly wrong in some tasks.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import softmax

from common import load_ordinary, show
from fewlabel._utils import single_threaded_blas
from fewlabel.auto import _constants, _fit, _readings, _refinement
from fewlabel.auto._coverage import measure_coverage
from fewlabel.auto._refinement import refine
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Scores, _stack, score_members
from folds import FOLD_OF, FOLDS, use_fold
from habits import Table
from train_data import array_table
from train_tasks import Example, make_examples

# Like members make up for one another, so these are also left out together.
GROUPS = [
    ("linear", "kernel"),
    ("clusters", "coarse clusters"),
    ("graph: vote", "graph: shares"),
    ("coarse graph: vote", "coarse graph: shares"),
    ("coarse graph: vote", "coarse graph: shares", "coarse clusters"),
    ("graph: vote", "graph: shares", "coarse graph: vote", "coarse graph: shares"),
]


def without_members(scores: Scores, names: tuple[str, ...]) -> Scores:
    kept = np.array([member.name not in names for member in scores.members])
    parts = {key: getattr(scores, key)[kept] for key in ("everywhere", "held_out", "means", "scales")}
    return replace(scores, members=[one for one in scores.members if one.name not in names], **parts)


def unrefined(stack: Any, task: Task) -> Any:
    """With the stack's own opinion in place of the surroundings'."""
    own, floor = (
        {"others": stack.held_out, "surroundings": stack.logits},
        _constants.REFINE_FLOOR / task.classes,
    )
    return replace(refine(stack, task), **{name: np.log(softmax(own[name], 1) + floor) for name in own})


def uncovered(*arguments: Any) -> Any:
    return type(found := measure_coverage(*arguments))(*(0 * part for part in found))


CORRECTIONS = {
    "class shares": patch.object(_stack, "fit_shift", lambda _, __, fitted: 0 * fitted.offsets),
    "surroundings": patch.object(_fit, "refine", unrefined),
    "learned metric": patch.object(_refinement, "_graph_in", lambda _, task: task.graphs["fine"]),
    "coverage": patch.object(_fit, "measure_coverage", uncovered),
    "paired mistakes": patch.object(
        _readings, "paired_mistakes", lambda logits, *_: np.zeros(logits.shape[1:] * 2)
    ),
    "floor of the interval": patch.object(_constants, "CHECKS_TO_A_LABEL", 1000),
    "rare classes": patch.object(_constants, "RARITY_POWER", 0),
}


def measure(one: Example, task: Task, scores: Scores) -> dict[str, float]:
    with patch.object(_fit, "score_members", lambda _: scores):
        result = _fit.fit(task)
    known, shares, named = task.labels_by_row.known, result.distributions[task.hidden_rows], one.truth >= 0
    accuracy = np.mean(shares.argmax(axis=1) == one.truth)
    mended = result.distributions[known][np.arange(known.sum()), one.true_codes[one.task.stand_ins]]
    return {
        "accuracy": 100 * accuracy,
        "balanced": 100
        * pd.Series(shares.argmax(axis=1) == one.truth)[named].groupby(one.truth[named]).mean().mean(),
        "log loss x 100": -100 * np.log(shares[named, one.truth[named]] + 1e-3).mean(),
        "labels' log loss x 100": -100 * np.log(mended + 1e-3).mean(),
        "below interval": 100.0 * (accuracy < result.estimates.interval[0]),
        "estimate's error": 100 * abs(result.estimates.accuracy - accuracy),
    }


def variants(one: Example) -> Iterator[tuple[str, dict[str, float]]]:
    whole = measure(one, one.task, one.scores)
    yield "nothing", whole
    names = [member.name for member in one.scores.members]
    for group in [*((name,) for name in names), *GROUPS]:
        yield " + ".join(group), measure(one, one.task, without_members(one.scores, group))
    for name, change in CORRECTIONS.items():
        with change:
            yield name, measure(one, one.task, one.scores)
    with patch.object(_constants, "LEAST_COPIES", 2):
        task = Task.of(one.task.features, one.task.labels_by_row, None, one.task.run)
    yield "near-copies", measure(one, task, score_members(task)) if one.task.near_copies else whole


def main(data: Path, draws: int) -> None:
    runs, rng = [], np.random.default_rng(2)
    for fold in range(FOLDS):
        use_fold(fold)
        tables = [("arrays", array_table(data, name, rng)) for name, own in FOLD_OF.items() if own == fold]
        tables += [
            ("tables", Table(*each).take(np.arange(min(len(each[2]), 1500)))) for each in load_ordinary(data)
        ][fold::FOLDS]
        for kind, table in tables:
            for one in (one for one in make_examples(table, draws, rng) if np.sum(one.truth >= 0) >= 30):
                found = dict(variants(one))
                for name, own in found.items():
                    runs.append(
                        {"kind": kind, "set": table.name, "without": name}
                        | {key: own[key] - found["nothing"][key] for key in own}
                    )
    for kind, own in pd.DataFrame(runs).groupby("kind"):
        by_set = (
            own.drop(columns="kind")
            .groupby(["without", "set"], sort=False)
            .mean()
            .groupby("without", sort=False)
        )
        print(
            f"\n{kind}: the mean change without each part, and the standard error of the first over the sets"
        )
        show(by_set.mean().assign(error=by_set.sem()["accuracy"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=6, help="tasks from each set")
    with single_threaded_blas():
        main(**vars(parser.parse_args()))
