"""Classifiers for single rows, learned from the class shares of groups of rows, or bags."""

from fewlabel.proportions._alm import SparseSimplexALM
from fewlabel.proportions._base import Fit, Objective, Problem, Stop, fit_bags
from fewlabel.proportions._baselines import InverseCalibration, MeanMap
from fewlabel.proportions._counts import ProportionClassifier
from fewlabel.proportions._features import PANEL, FeatureMap, column_squares
from fewlabel.proportions._folds import BagKFold
from fewlabel.proportions._groups import Groups
from fewlabel.proportions._reading import NO_BAG, read_bags

__all__ = [
    "NO_BAG",
    "PANEL",
    "BagKFold",
    "FeatureMap",
    "Fit",
    "Groups",
    "InverseCalibration",
    "MeanMap",
    "Objective",
    "Problem",
    "ProportionClassifier",
    "SparseSimplexALM",
    "Stop",
    "column_squares",
    "fit_bags",
    "read_bags",
]
