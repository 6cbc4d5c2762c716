"""Generative mixtures, fitted by EM on labelled and unlabelled rows together."""

from fewlabel.mixtures._gaussian import GaussianEM
from fewlabel.mixtures._naive_bayes import NaiveBayesEM

__all__ = ["GaussianEM", "NaiveBayesEM"]
