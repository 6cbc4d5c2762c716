"""Classification when labels are scarce."""

from importlib.metadata import version

from fewlabel import graph, model_selection
from fewlabel._core import CPU_LEVEL
from fewlabel.propagation import LLGC, LaplaceLearning, PoissonLearning
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ, evaluate_stream

__version__ = version("fewlabel")

__all__ = [
    "CPU_LEVEL",
    "LLGC",
    "LaplaceLearning",
    "OnlineCodebook",
    "OnlineLVQ",
    "PoissonLearning",
    "evaluate_stream",
    "graph",
    "model_selection",
]
