"""What the classes' names add to a fit, and what they give where a class has no label."""

from fewlabel.auto.names._fit import TooFewLabels, fit_with_names, require_labels_or_names
from fewlabel.auto.names._phrases import phrases, read_classes
from fewlabel.auto.names._probabilities import confidence_figures
from fewlabel.auto.names._scores import score_names

__all__ = [
    "TooFewLabels",
    "confidence_figures",
    "fit_with_names",
    "phrases",
    "read_classes",
    "require_labels_or_names",
    "score_names",
]
