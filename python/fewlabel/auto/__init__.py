"""The default classifier, which combines several learners and has nothing to tune."""

from fewlabel.auto._classifier import AutoClassifier

__all__ = ["AutoClassifier"]
