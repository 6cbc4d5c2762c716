"""Predict each row as it arrives, then learn from it."""

from fewlabel.workflows.stream._label import label_stream

__all__ = ["label_stream"]
