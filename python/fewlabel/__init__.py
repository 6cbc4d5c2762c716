"""Classification when labels are scarce."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewlabel import datasets, encoders, graph, model_selection
    from fewlabel._utils import CPU_LEVEL
    from fewlabel.auto import AutoClassifier
    from fewlabel.lapsvm import LapSVM, MarkovLapSVM
    from fewlabel.mixtures import GaussianEM, NaiveBayesEM
    from fewlabel.particles import ParticleCompetition
    from fewlabel.propagation import LLGC, LaplaceLearning, PoissonLearning
    from fewlabel.proportions import InverseCalibration, MeanMap, ProportionClassifier, SparseSimplexALM
    from fewlabel.prototypes import BatchCodebook, OnlineCodebook, OnlineLVQ, evaluate_stream
    from fewlabel.storage import load, save
    from fewlabel.wrappers import CoEM, CoTraining, SelfTraining

    __version__: str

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
    "encoders",
    "evaluate_stream",
    "graph",
    "load",
    "model_selection",
    "save",
]

# Each is imported on first use (PEP 562), so that the command can answer Ctrl-C from its start.
_EXPORTS = {
    "_utils": ["CPU_LEVEL"],
    "auto": ["AutoClassifier"],
    "lapsvm": ["LapSVM", "MarkovLapSVM"],
    "mixtures": ["GaussianEM", "NaiveBayesEM"],
    "particles": ["ParticleCompetition"],
    "propagation": ["LLGC", "LaplaceLearning", "PoissonLearning"],
    "proportions": ["InverseCalibration", "MeanMap", "ProportionClassifier", "SparseSimplexALM"],
    "prototypes": ["BatchCodebook", "OnlineCodebook", "OnlineLVQ", "evaluate_stream"],
    "storage": ["load", "save"],
    "wrappers": ["CoEM", "CoTraining", "SelfTraining"],
}

if not TYPE_CHECKING:  # a type checker would accept any misspelled name

    def __getattr__(name: str) -> object:
        from importlib.metadata import version
        from importlib.util import find_spec

        if home := next((module for module, names in _EXPORTS.items() if name in names), None):
            value = getattr(import_module(f"fewlabel.{home}"), name)
        elif name == "__version__":
            value = version("fewlabel")
        elif name.isidentifier() and not name.startswith("__") and find_spec(f"fewlabel.{name}"):
            value = import_module(f"fewlabel.{name}")
        else:
            raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_EXPORTS, "__version__"})
