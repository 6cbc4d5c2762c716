"""The default classifier, which combines several learners and has nothing to tune."""

from fewlabel.auto._classifier import AutoClassifier
from fewlabel.auto._constants import MOST_NODES
from fewlabel.auto.names import TooFewLabels

__all__ = ["MOST_NODES", "AutoClassifier", "TooFewLabels"]
