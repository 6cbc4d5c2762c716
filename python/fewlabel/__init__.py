"""Classification when labels are scarce."""

from importlib.metadata import version

from fewlabel import datasets, graph, model_selection
from fewlabel._core import CPU_LEVEL
from fewlabel.lapsvm import LapSVM, MarkovLapSVM
from fewlabel.particles import ParticleCompetition
from fewlabel.propagation import LLGC, LaplaceLearning, PoissonLearning
from fewlabel.proportions import InverseCalibration, MeanMap, ProportionClassifier, SparseSimplexALM
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ, evaluate_stream

__version__ = version("fewlabel")

__all__ = [
    "CPU_LEVEL",
    "LLGC",
    "InverseCalibration",
    "LapSVM",
    "LaplaceLearning",
    "MarkovLapSVM",
    "MeanMap",
    "OnlineCodebook",
    "OnlineLVQ",
    "ParticleCompetition",
    "PoissonLearning",
    "ProportionClassifier",
    "SparseSimplexALM",
    "datasets",
    "evaluate_stream",
    "graph",
    "model_selection",
]
