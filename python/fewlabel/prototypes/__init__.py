"""Learners that summarise the rows by prototypes: in one pass over a stream, or partition by partition."""

from fewlabel.prototypes._anchors import Anchors, Tally
from fewlabel.prototypes._batch import BatchCodebook
from fewlabel.prototypes._codebook import OnlineCodebook
from fewlabel.prototypes._evaluation import StreamEvaluation, evaluate_stream
from fewlabel.prototypes._lvq import OnlineLVQ

__all__ = [
    "Anchors",
    "BatchCodebook",
    "OnlineCodebook",
    "OnlineLVQ",
    "StreamEvaluation",
    "Tally",
    "evaluate_stream",
]
