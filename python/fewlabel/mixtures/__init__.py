"""Generative mixtures, fitted by EM on labelled and unlabelled rows together."""

from fewlabel.mixtures._base import fit_mixture
from fewlabel.mixtures._em import Supervision
from fewlabel.mixtures._gaussian import (
    GaussianEM,
    Standardized,
    check_gaussian_rows,
    column_sums,
)
from fewlabel.mixtures._multinomial import Corpus, Multinomials, Smoothing, as_documents
from fewlabel.mixtures._naive_bayes import NaiveBayesEM
from fewlabel.mixtures._normal import LocalRows

__all__ = [
    "Corpus",
    "GaussianEM",
    "LocalRows",
    "Multinomials",
    "NaiveBayesEM",
    "Smoothing",
    "Standardized",
    "Supervision",
    "as_documents",
    "check_gaussian_rows",
    "column_sums",
    "fit_mixture",
]
