"""Partly labelled tasks, on which the members have been run, for training the later networks."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import habits
from fewlabel._utils import Run
from fewlabel.auto._task import Task
from fewlabel.auto.features import Dataset, Representation
from fewlabel.auto.stacking import Scores, score_members
from fewlabel.labels import read_labels
from habits import Generator, Table
from train_data import log_uniform

# How often each habit is drawn, in the order of `HABITS`. The networks take these for the odds in real use.
# Labels accepted in bulk are left out: they look like known cases, but call for the opposite correction.
ODDS = np.array([54, 7, 7, 3, 4, 4, 12, 3.5, 2, 0, 3.5])
SHUFFLED, LINKED = (
    0.03,
    0.06,
)  # shares of the tasks whose labels mean nothing; and of the tables with a graph


@dataclass
class Example:
    name: str
    habit: str
    task: Task
    scores: Scores
    truth: np.ndarray  # of each row of `task.hidden`; -1 for a class that has no label
    true_codes: np.ndarray  # of each label
    later: tuple[Any, ...] = ()  # the results of later steps


def make_examples(table: Table, draws: int, rng: Generator, odds: np.ndarray = ODDS) -> Iterator[Example]:
    run, linked, made = Run(1), rng.random() < LINKED, {}
    for _ in range(draws):
        habit, classes = rng.choice(habits.HABITS, p=odds / odds.sum()), table.truth.max() + 1
        count = (
            classes * rng.integers(1, 4)
            if rng.random() < 0.1
            else log_uniform(rng, 15, rng.choice([150, 500, 1500], p=[0.45, 0.48, 0.07]))
        )
        count = max(count, 2 * classes) if habit in habits.HABITS[:2] or count > 30 else 40 + count
        source = table._replace(truth=rng.permutation(table.truth)) if rng.random() < SHUFFLED else table
        own, known = habit(source, int(min(count, len(table.truth) * 0.6)), rng)
        truth, named = own.truth, np.unique(own.truth[known])
        if len(named) < 2 or known.all():
            continue
        truth = np.where(np.isin(truth, named), np.searchsorted(named, truth), -1)
        labels = read_labels(np.where(known, _with_mistakes(truth, known, rng), -1), -1)
        plan = Representation.plan_for(len(named), 0)
        if own.X is not table.X or plan not in made:
            dataset = Dataset.read(own.X, _random_links(own.truth, rng) if linked else None)
            features = Representation.of(dataset, plan, run).linked(run)
        features = made.setdefault(plan, features) if own.X is table.X else features
        task = Task.of(features, labels, None, run)
        true_codes = np.zeros(len(task.codes), int)
        true_codes[task.stand_ins] = truth[known]
        yield Example(
            table.name,
            habit.__name__,
            task,
            replace(score_members(task), programs={}),
            truth[task.hidden_rows],
            true_codes,
        )


def _with_mistakes(truth: np.ndarray, known: np.ndarray, rng: Generator) -> np.ndarray:
    """A wrong label names any other class, or at times always the same one. Each class keeps a right
    label."""
    classes, rows = truth.max() + 1, np.flatnonzero(known)
    odds = [0.37, 0.18, 0.45] if len(rows) > 35 else [0.85, 0, 0.15]
    rate = rng.choice(
        [0, 1.5 / len(rows), rng.uniform(0.1, 0.56) ** 2], p=odds
    )  # none, a slip or two, or many
    wrong = rng.random(len(truth)) < rate
    wrong[rows[np.unique(truth[rows], return_index=True)[1]]] = False
    steps = (
        rng.integers(1, classes, len(truth))
        if rng.random() < 0.8
        else rng.integers(1, classes, classes)[truth]
    )
    return (truth + wrong * steps) % classes


def _random_links(truth: np.ndarray, rng: Generator) -> sp.csr_array:
    """A few links from each row, of which none to nearly all keep within its class."""
    starts = np.repeat(np.arange(len(truth)), rng.poisson(rng.uniform(1, 5), len(truth)))
    order, sizes = np.argsort(truth), np.bincount(truth)
    alike = order[(np.cumsum(sizes) - sizes)[truth[starts]] + rng.integers(sizes[truth[starts]])]
    ends = np.where(
        rng.random(len(starts)) < rng.uniform(-0.2, 0.9), alike, rng.integers(len(truth), size=len(starts))
    )
    return sp.csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(truth),) * 2)


def store(examples: Iterable[Example], path: Path) -> None:
    examples = list(examples)
    for example in examples:
        example.task._shared.clear()
    path.write_bytes(pickle.dumps(examples))


def stored(paths: Iterable[Path]) -> Iterator[Example]:
    return (one for path in sorted(paths) for one in pickle.loads(path.read_bytes()))
