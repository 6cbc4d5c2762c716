"""The members' scores, and the weights with which they are added up."""

from fewlabel.auto.stacking._posterior import Posterior
from fewlabel.auto.stacking._scores import Scores, score_members
from fewlabel.auto.stacking._stack import Stack, fit_posterior, fit_stack, rare_class_margins

__all__ = [
    "Posterior",
    "Scores",
    "Stack",
    "fit_posterior",
    "fit_stack",
    "rare_class_margins",
    "score_members",
]
