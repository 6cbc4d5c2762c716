"""What the commands do. Each workflow takes its options, writes its files, and returns an `Outcome`."""

from fewlabel.workflows._label import label
from fewlabel.workflows._options import (
    LabelOptions,
    PredictOptions,
    ProportionOptions,
    StreamOptions,
    VerifyOptions,
)
from fewlabel.workflows._outcome import Outcome, Place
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
    "VerifyOptions",
    "label",
    "label_by_proportions",
    "label_stream",
    "predict",
    "verify",
]
