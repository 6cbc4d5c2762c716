"""Classifiers for single rows, learned from the class shares of groups of rows, or bags."""

from fewlabel.proportions._alm import SparseSimplexALM
from fewlabel.proportions._baselines import InverseCalibration, MeanMap
from fewlabel.proportions._counts import ProportionClassifier
from fewlabel.proportions._folds import BagKFold

__all__ = ["BagKFold", "InverseCalibration", "MeanMap", "ProportionClassifier", "SparseSimplexALM"]
