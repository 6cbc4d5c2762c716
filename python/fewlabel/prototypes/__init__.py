"""Learners that summarise the rows by prototypes: in one pass over a stream, or partition by partition."""

from fewlabel.prototypes._anchors import Anchors, Tally
from fewlabel.prototypes._batch import BatchCodebook, fit_tally, place_anchors
from fewlabel.prototypes._codebook import OnlineCodebook
from fewlabel.prototypes._evaluation import StreamEvaluation, evaluate_stream
from fewlabel.prototypes._lvq import OnlineLVQ
from fewlabel.prototypes._state import CodebookState, LvqState, Store

__all__ = [
    "Anchors",
    "BatchCodebook",
    "CodebookState",
    "LvqState",
    "OnlineCodebook",
    "OnlineLVQ",
    "Store",
    "StreamEvaluation",
    "Tally",
    "evaluate_stream",
    "fit_tally",
    "place_anchors",
]
