"""Classification when labels are scarce."""

from importlib.metadata import version

from fewlabel import datasets, graph, model_selection
from fewlabel._core import CPU_LEVEL
from fewlabel.auto import AutoClassifier
from fewlabel.lapsvm import LapSVM, MarkovLapSVM
from fewlabel.mixtures import GaussianEM, NaiveBayesEM
from fewlabel.particles import ParticleCompetition
from fewlabel.propagation import LLGC, LaplaceLearning, PoissonLearning
from fewlabel.proportions import InverseCalibration, MeanMap, ProportionClassifier, SparseSimplexALM
from fewlabel.prototypes import BatchCodebook, OnlineCodebook, OnlineLVQ, evaluate_stream
from fewlabel.storage import load, save
from fewlabel.wrappers import CoEM, CoTraining, SelfTraining

__version__ = version("fewlabel")

__all__ = [
    "CPU_LEVEL",
    "LLGC",
    "AutoClassifier",
    "BatchCodebook",
    "CoEM",
    "CoTraining",
    "GaussianEM",
    "InverseCalibration",
    "LapSVM",
    "LaplaceLearning",
    "MarkovLapSVM",
    "MeanMap",
    "NaiveBayesEM",
    "OnlineCodebook",
    "OnlineLVQ",
    "ParticleCompetition",
    "PoissonLearning",
    "ProportionClassifier",
    "SelfTraining",
    "SparseSimplexALM",
    "datasets",
    "evaluate_stream",
    "graph",
    "load",
    "model_selection",
    "save",
]
