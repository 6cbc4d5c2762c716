"""A raw data frame as features."""

from fewlabel.columns._column import Column
from fewlabel.columns._encoder import ColumnEncoder as ColumnEncoder  # no classifier, so not in __all__
from fewlabel.columns._frame import Blocks, Columns

__all__ = ["Blocks", "Column", "Columns"]
