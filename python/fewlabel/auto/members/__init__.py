"""The base learners whose scores are stacked. `MEMBERS` in auto/_constants.py lists those in use."""

from fewlabel.auto.members._base import Member, Output, Problem
from fewlabel.auto.members._clusters import Clusters
from fewlabel.auto.members._diffusion import Diffusion
from fewlabel.auto.members._kernel import Kernel
from fewlabel.auto.members._linear import Linear
from fewlabel.auto.members._names import NamedRidge, Names
from fewlabel.auto.members._process import Process
from fewlabel.auto.members._trees import Trees

__all__ = [
    "Clusters",
    "Diffusion",
    "Kernel",
    "Linear",
    "Member",
    "NamedRidge",
    "Names",
    "Output",
    "Problem",
    "Process",
    "Trees",
]
