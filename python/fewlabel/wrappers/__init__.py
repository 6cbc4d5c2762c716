"""Learners that teach any scikit-learn classifier with its own predictions."""

from fewlabel.wrappers._co_em import CoEM
from fewlabel.wrappers._co_training import CoTraining
from fewlabel.wrappers._defaults import as_documents, as_numbers, as_texts
from fewlabel.wrappers._self_training import SelfTraining

__all__ = ["CoEM", "CoTraining", "SelfTraining", "as_documents", "as_numbers", "as_texts"]
