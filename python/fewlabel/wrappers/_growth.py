"""Growing the labelled set, a few sure rows at a time."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from fewlabel._utils import Array, Run, check_integer, check_real
from fewlabel.wrappers._base import History, class_shares
from fewlabel.wrappers._learner import Learner, combine, joint_row_ids, log_odds


@dataclass(frozen=True)
class Schedule:
    growth: float  # rows a round, or their share of the unlabelled rows
    max_iter: int | None
    pool_size: int | None = None
    jointly: bool = False  # whether a row is ranked by its less sure view, and not by each view in turn
    cautious: bool = False  # whether a view objects to any class under half as probable as its first choice

    def check(self) -> None:
        if isinstance(self.growth, Integral):
            check_integer("growth, as a count,", self.growth, 1)
        else:
            check_real("growth, as a share,", self.growth, 0, 1, "(]")
        for name in ("max_iter", "pool_size"):
            if getattr(self, name) is not None:
                check_integer(f"{name}, unless None,", getattr(self, name), 1)


def grow(
    learners: list[Learner], codes: Array, schedule: Schedule, rng: np.random.Generator, run: Run
) -> History:
    """Each round fits the learners and labels the surest rows of each class, for good."""
    codes, labeled_in = codes.copy(), np.where(codes >= 0, 0, -1)
    waiting = np.flatnonzero(codes < 0)
    if schedule.pool_size is not None:
        waiting = rng.permutation(waiting)
    else:
        # Ties go to the earlier row, and in a table sorted by class the earliest are another class's rows.
        # So the rows are shuffled; equal ones, which are interchangeable, keep their order.
        waiting = waiting[
            np.argsort(rng.permutation(len(codes))[joint_row_ids(learners)[waiting]], kind="stable")
        ]
    unlabeled = len(waiting)
    step = schedule.growth * (1 if isinstance(schedule.growth, Integral) else unlabeled)
    pickers = 1 if schedule.jointly else len(learners)
    quotas = np.maximum(1, np.round(step / pickers * class_shares(codes)))

    rounds = 0
    while True:
        known = np.flatnonzero(codes >= 0)
        for learner in learners:
            learner.fit(known, codes[known])
        if len(waiting) == 0 or rounds == schedule.max_iter:
            return History(rounds, labeled_in, class_shares(codes))
        pool = waiting[: schedule.pool_size]
        scores = [learner.predict(pool) for learner in learners]
        picked, predicted = _pick(scores, class_shares(codes), quotas, schedule)
        rounds += 1
        codes[pool[picked]], labeled_in[pool[picked]] = predicted, rounds
        waiting = waiting[codes[waiting] < 0]
        if run.progress:
            run.progress(
                "Labelling", max(1 - len(waiting) / unlabeled, rounds / (schedule.max_iter or np.inf))
            )


def _pick(scores: list[Array], shares: Array, quotas: Array, schedule: Schedule) -> tuple[Array, Array]:
    """Positions in the pool, and their classes.

    The views settle each row's class together, so no two picks conflict. A row waits while a view
    objects, unless all would: every round adds at least one.
    """
    predicted = combine(scores, shares).argmax(axis=1)
    disputed = np.any([_objects(one, predicted, schedule.cautious) for one in scores], axis=0)
    rows = np.flatnonzero(~disputed | disputed.all())
    rankings = [log_odds(one[rows], predicted[rows]) for one in scores]
    if schedule.jointly:
        rankings = [np.min(rankings, axis=0)]
    picked = rows[np.concatenate([_surest(predicted[rows], ranking, quotas) for ranking in rankings])]
    return picked, predicted[picked]


def _objects(scores: Array, codes: Array, cautious: bool) -> Array:
    """A view may be overruled in favour of its second choice; if `cautious`, only of a close one."""
    least = scores.max(axis=1) - np.log(2) if cautious else np.partition(scores, -2, axis=1)[:, -2]
    return scores[np.arange(len(codes)), codes] < least


def _surest(predicted: Array, confidences: Array, quotas: Array) -> Array:
    """The positions of each class's most confident rows, up to its quota. Ties go to the earlier row."""
    order = np.lexsort((-confidences, predicted))
    classes = predicted[order]
    ranks = np.arange(len(order)) - np.searchsorted(classes, classes)
    return order[ranks < quotas[classes]]
