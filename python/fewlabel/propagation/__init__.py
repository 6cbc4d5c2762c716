"""Learners that spread labels over a graph."""

from fewlabel.propagation._laplace import LaplaceLearning
from fewlabel.propagation._llgc import LLGC
from fewlabel.propagation._poisson import PoissonLearning

__all__ = ["LLGC", "LaplaceLearning", "PoissonLearning"]
