"""The members' scores, and the weights with which they are added up."""

from fewlabel.auto.stacking._scores import Scores, score_members
from fewlabel.auto.stacking._stack import Stack, fit_stack

__all__ = ["Scores", "Stack", "fit_stack", "score_members"]
