"""Classification when labels are scarce."""

from importlib.metadata import version

from fewlabel import graph, model_selection
from fewlabel._core import CPU_LEVEL
from fewlabel.propagation import LLGC, LaplaceLearning, PoissonLearning

__version__ = version("fewlabel")

__all__ = [
    "CPU_LEVEL",
    "LLGC",
    "LaplaceLearning",
    "PoissonLearning",
    "graph",
    "model_selection",
]
