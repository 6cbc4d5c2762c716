"""What the classes' names add to a fit, and what they give where a class has no label."""

from fewlabel.auto.names._fit import fit_with_names
from fewlabel.auto.names._phrases import phrases, read_classes
from fewlabel.auto.names._probabilities import confidence_figures
from fewlabel.auto.names._scores import score_names

__all__ = ["confidence_figures", "fit_with_names", "phrases", "read_classes", "score_names"]
