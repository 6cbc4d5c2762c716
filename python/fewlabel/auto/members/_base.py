"""What a member is given, and what it returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array, Features, Run
from fewlabel.auto._graph import Graph

T = TypeVar("T")

_SAMPLE = 4096


@dataclass(frozen=True)
class Problem:
    """Nodes are distinct rows in random order. So are the labels, but any first few cover every class."""

    view: Callable[[Sequence[str], Array], list[Features]]  # some views of some nodes
    graphs: Mapping[str, Graph]  # by the view that they link
    sources: Array  # for each feature of the view "columns", the table's column that it comes from
    nodes: int
    labeled: Array  # each label's node
    codes: Array  # and its class
    classes: int
    seed: int
    run: Run
    name_scores: Array | None = None  # nodes by classes: how well each fits each name
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def labels(self, view: Sequence[str], most: int) -> tuple[list[Features], Array]:
        """The first labelled nodes in these views, and their classes."""
        return self.view(view, self.labeled[:most]), self.codes[:most]

    def sample(self, view: Sequence[str]) -> list[Features]:
        """Some random nodes in these views."""
        return self.view(view, np.arange(min(self.nodes, _SAMPLE)))

    def once(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """work(self, *arguments), for members that share it."""
        if (key := (work, *arguments)) not in self._shared:
            self._shared[key] = work(self, *arguments)
        return self._shared[key]


class Output(NamedTuple):
    """Scores have a column for each class, and any scale."""

    scores: Program | Array  # from the member's views to any row's scores; or else just those of the nodes
    held_out: Array  # of as many of the first labels as it learned from, each without its own label
    prior: float = 1.0  # a further factor on the member's, for this problem


@dataclass(frozen=True)
class Member:
    name: str
    view: tuple[str, ...]  # what it sees of a row; auto/features/_views.py lists the choices
    prior: float = 1.0  # a factor on the weight that the stacker would give it before any label is tested
    _: KW_ONLY
    supervised: bool = False  # whether it learns from the labelled rows alone
    uses_distances: bool = True  # whether it takes near rows to be alike

    multithreaded: ClassVar[bool] = False  # whether it uses `problem.run`, or may be fitted beside others
    holds_out_fully: ClassVar[bool] = True  # whether a label has no part at all in its own held-out scores

    def fit(self, problem: Problem) -> Output:
        raise NotImplementedError

    def suits(self, problem: Problem) -> bool:
        """Whether it is worth fitting, given that its views exist."""
        return True
