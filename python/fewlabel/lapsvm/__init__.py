"""The Laplacian SVM, and Markov subsampling for it or for any other model."""

from fewlabel.lapsvm._base import check_settings
from fewlabel.lapsvm._energies import density_energies, margin_energies
from fewlabel.lapsvm._markov import MarkovLapSVM, Training, fit_subsample
from fewlabel.lapsvm._sampler import MarkovSample, markov_sample
from fewlabel.lapsvm._svm import LapSVM

__all__ = [
    "LapSVM",
    "MarkovLapSVM",
    "MarkovSample",
    "Training",
    "check_settings",
    "density_energies",
    "fit_subsample",
    "margin_energies",
    "markov_sample",
]
