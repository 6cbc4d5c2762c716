"""The default classifier, which combines several learners and has nothing to tune."""

from fewlabel.auto._classifier import AutoClassifier
from fewlabel.auto._constants import MOST_NODES

__all__ = ["MOST_NODES", "AutoClassifier"]
