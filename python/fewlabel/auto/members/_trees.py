"""Extremely randomised trees, which suit mixed tables, rules and idle columns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Concatenate, Forest, Log, Program, Select
from fewlabel._utils import core
from fewlabel.auto.members._base import Member, Output, Problem

_MOST_LABELS, _MOST_IN_A_TREE, _MOST_SPARSE_COLUMNS = 20_000, 5000, 2000


@dataclass(frozen=True, kw_only=True)
class Trees(Member):
    rounds: int  # each grows a tree without each of four folds
    share_tried: float  # of the columns at a split, up to three times their square root
    floor: float  # of an even share, added to the votes so that no class is vetoed
    supervised: bool = True
    uses_distances: bool = False

    multithreaded = True

    def fit(self, problem: Problem) -> Output:
        parts, codes = problem.labels(self.view, _MOST_LABELS)
        program, names = Program(), list(self.view)
        for at, part in enumerate(parts):
            if sp.issparse(part) and part.shape[1]:  # only the columns that the labels can teach
                used, counts = np.unique(part.indices, return_counts=True)
                kept, names[at] = (
                    used[np.argsort(-counts, kind="stable")[:_MOST_SPARSE_COLUMNS]],
                    f"taught {at}",
                )
                program = program.then(names[at], Select(np.sort(kept)), self.view[at])
        program = program.then("table", Concatenate(), "dtype", *names)
        table = program(dtype=np.float32, **dict(zip(self.view, parts, strict=True)))
        tries = int(np.ceil(min(self.share_tried * table.shape[1], 3 * np.sqrt(table.shape[1]))))
        options, log = (self.rounds, tries, _MOST_IN_A_TREE, problem.seed), Log(self.floor / problem.classes)
        trees, held_out = core.grow_forest(table, codes, problem.classes, options, problem.run)
        return Output(program.then("votes", Forest(trees)).then("scores", log), log(held_out))
