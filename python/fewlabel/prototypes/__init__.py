"""Learners for streams: one pass, constant memory."""

from fewlabel.prototypes._codebook import OnlineCodebook
from fewlabel.prototypes._evaluation import StreamEvaluation, evaluate_stream
from fewlabel.prototypes._lvq import OnlineLVQ

__all__ = ["OnlineCodebook", "OnlineLVQ", "StreamEvaluation", "evaluate_stream"]
