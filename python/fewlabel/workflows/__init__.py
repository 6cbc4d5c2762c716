"""What the commands do. Each workflow takes its options, writes its files, and returns an `Outcome`.

The exception is `project`, which stays open while a person labels.
"""

from fewlabel.workflows._label import label
from fewlabel.workflows._options import (
    LabelOptions,
    PredictOptions,
    ProportionOptions,
    StreamOptions,
    TargetOptions,
    VerifyOptions,
)
from fewlabel.workflows._outcome import Outcome, Place, measured_facts
from fewlabel.workflows._predict import predict
from fewlabel.workflows._proportions import label_by_proportions
from fewlabel.workflows._verify import verify
from fewlabel.workflows.stream import label_stream

__all__ = [
    "LabelOptions",
    "Outcome",
    "Place",
    "PredictOptions",
    "ProportionOptions",
    "StreamOptions",
    "TargetOptions",
    "VerifyOptions",
    "label",
    "label_by_proportions",
    "label_stream",
    "measured_facts",
    "predict",
    "verify",
]
